"""Split a CSV file into cells, whichever way it was saved."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rayfix import limits
from rayfix.errors import RayfixError

DELIMITERS = ",;\t|"
TITLE_LINES = 50
CHUNK_ROWS = 250_000
_UNIT = re.compile(r"[ _]*[(\[_](s|dbm|m)[)\]]?$")


def column_key(title: str) -> str:
    """Read " RSSI (dBm)" as "rssi"."""
    return _UNIT.sub("", title.strip('\ufeff "#').strip().lower())


@dataclass(frozen=True)
class CsvFile:
    path: Path
    delimiter: str
    header_line: int
    titles: tuple[str, ...]

    @classmethod
    def open(cls, path: Path, fitness: Callable[[list[str]], float]) -> "CsvFile":
        """Take as the header the line, and the delimiter, whose cells `fitness` rates highest."""
        if path.stat().st_size > limits.TABLE_BYTES:
            raise RayfixError(f"{path} is larger than the limit of {limits.TABLE_BYTES >> 30} GB: split it")
        candidates = [
            cls(path, delimiter, number, tuple(cell.strip() for cell in cells))
            for number, line in enumerate(_first_lines(path), 1)
            for delimiter in DELIMITERS
            for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
            if any(cells)
        ]
        if not candidates:
            raise RayfixError(f"{path} is empty")
        return max(candidates, key=lambda candidate: fitness(list(candidate.titles)))

    def chunks(self, text_columns: list[int]) -> Iterator[pd.DataFrame]:
        """Give the rows that hold anything, indexed by line, with columns numbered from 0."""
        spare = len(self.titles)  # catches a row with a cell too many
        try:
            for chunk in self._reader(spare + 1, text_columns):
                if not isinstance(chunk.index, pd.RangeIndex):  # pandas made an index of the first row's extra cells
                    raise self._ragged(self.header_line + 1)
                chunk.index += self.header_line + 1
                if (line := chunk[spare].first_valid_index()) is not None:
                    raise self._ragged(line)
                yield chunk.drop(columns=spare).dropna(how="all")
        except UnicodeDecodeError as error:
            raise _not_text(self.path) from error
        except pd.errors.ParserError as error:
            if found := re.search(r"Expected \d+ fields in line (\d+)", str(error)):
                raise self._ragged(found[1]) from error
            raise RayfixError(f"{self.path} can't be read as CSV; look for an unclosed quote: {error}") from error

    def _reader(self, columns: int, text_columns: list[int]) -> Iterator[pd.DataFrame]:
        with pd.read_csv(
            self.path,
            sep=self.delimiter,
            encoding="utf-8-sig",
            skiprows=self.header_line,
            names=range(columns),
            dtype=dict.fromkeys(text_columns, object),  # as a category, pandas 3.1 would read "007" as 7
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=max(1000, CHUNK_ROWS * 5 // columns),
        ) as reader:
            yield from reader

    def _ragged(self, line: object) -> RayfixError:
        return RayfixError(
            f"{self.path}, line {line}: more cells than the header's {len(self.titles)}: "
            f"put quotes round a value that holds {self.delimiter!r}"
        )


def _first_lines(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = [file.readline(limits.LINE_CHARACTERS + 1) for _ in range(TITLE_LINES)]
    except UnicodeDecodeError as error:
        raise _not_text(path) from error
    for number, line in enumerate(lines, 1):
        if len(line) > limits.LINE_CHARACTERS:
            raise RayfixError(f"{path}, line {number}: longer than the limit of {limits.LINE_CHARACTERS:,} characters")
    return lines


def _not_text(path: Path) -> RayfixError:
    return RayfixError(f'{path} isn\'t UTF-8 text: save it again as "CSV UTF-8"')
