"""Split a CSV file into cells, whichever way it was saved."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path
from typing import TextIO

import pandas as pd

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.site import workbook
from rayfix.site.headers import (
    TITLE_LINES,
    Fitness,
    Header,
    column_places,
    first_header,
    rarest_words,
    row_above,
    splits,
)

CHUNK_ROWS = 250_000
_BLOCK_CHARACTERS = 2**18
_ROUNDED = re.compile(r"(?<![\d.])\d([.,]\d{1,8})?e\+(0?9|1\d)\b")


@dataclass(frozen=True)
class CsvFile:
    """Files that were joined end to end are one table, with the columns of all their headers."""

    path: Path
    headers: tuple[Header, ...]
    has_rounded_numbers: bool
    """Whether any is written as 1.58125E+09."""
    sheet: str | None = None
    """A workbook's cells, as CSV."""

    @classmethod
    def open(cls, path: Path, fitness: Fitness) -> "CsvFile":
        """Take as the header the line, and the delimiter, whose cells `fitness` rates highest."""
        file, sheet_name = workbook.split_sheet(path)
        if file.stat().st_size > limits.TABLE_BYTES:
            raise RayfixError(f"{path} is larger than the limit of {limits.TABLE_BYTES >> 30} GB: split it")
        sheet = workbook.sheet_text(file, sheet_name, fitness) if file.suffix.lower() in workbook.SUFFIXES else None
        with _opened(path, sheet) as text:
            lines = _first_lines(path, text)
            if not (first := first_header(lines, fitness)):
                raise RayfixError(f"{path} is empty")
            if not first.holds_rssi and (line := row_above(first, lines)):
                raise RayfixError(f"{path}, line {line}: a row comes before the header: move line {first.line} up")
            text.seek(0)
            later, has_rounded_numbers = _scan(text, first, rarest_words(first, lines, fitness))
        return cls(path, (first, *later), has_rounded_numbers, sheet)

    @property
    def delimiter(self) -> str:
        return self.headers[0].delimiter

    @property
    def header_line(self) -> int:
        return self.headers[0].line

    @property
    def titles(self) -> tuple[str, ...]:
        return tuple(self._columns[0])

    @cached_property
    def _columns(self) -> tuple[list[str], list[list[int]]]:
        return column_places(self.headers)

    def chunks(self, text_columns: list[int]) -> Iterator[pd.DataFrame]:
        """Give the rows that hold anything, indexed by line, with columns numbered as `titles` are."""
        columns, is_text = range(len(self.titles)), set(text_columns)
        with _opened(self.path, self.sheet) as text:
            for (header, part), places in zip(self._parts(text), self._columns[1], strict=True):
                own_text = [number for number, place in enumerate(places) if place in is_text]
                for chunk in self._part_chunks(header, part, own_text):
                    yield chunk if places == list(columns) else chunk.set_axis(places, axis=1).reindex(columns=columns)

    def _parts(self, text: TextIO) -> Iterator[tuple[Header, TextIO]]:
        """Give each header with the lines below it, less the next file's title."""
        for _ in range(self.header_line):
            text.readline()
        for header, following in zip_longest(self.headers, self.headers[1:]):
            if following is None:
                yield header, text
                return
            lines = list(islice(iter(text.readline, ""), following.line - header.line))[:-1]
            for _ in range(self.header_line - 1):
                if lines and header.delimiter not in lines[-1].strip().rstrip(header.delimiter):
                    lines.pop()
            yield header, io.StringIO("".join(lines))

    def _part_chunks(self, header: Header, part: TextIO, text_columns: list[int]) -> Iterator[pd.DataFrame]:
        spare = len(header.titles)  # catches a row with a cell too many
        try:
            for chunk in _reader(part, header.delimiter, spare + 1, text_columns):
                if not isinstance(chunk.index, pd.RangeIndex):  # pandas made an index of the first row's extra cells
                    raise self._ragged(header, header.line + 1)
                chunk.index += header.line + 1
                if (line := chunk[spare].first_valid_index()) is not None:
                    raise self._ragged(header, line)
                yield chunk.drop(columns=spare).dropna(how="all")
        except pd.errors.ParserError as error:
            if found := re.search(r"Expected \d+ fields in line (\d+)", str(error)):
                raise self._ragged(header, header.line + int(found[1])) from error
            raise RayfixError(f"{self.path} can't be read as CSV; look for an unclosed quote: {error}") from error

    def _ragged(self, header: Header, line: object) -> RayfixError:
        return RayfixError(
            f"{self.path}, line {line}: more cells than the header's {len(header.titles)}: "
            f"put quotes round a value that holds {header.delimiter!r}"
        )


@contextmanager
def _opened(path: Path, sheet: str | None) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") if sheet is None else io.StringIO(sheet) as text:
            yield text
    except UnicodeDecodeError as error:
        raise RayfixError(f'{path} isn\'t UTF-8 text: save it again as "CSV UTF-8"') from error


def _first_lines(path: Path, text: TextIO) -> list[str]:
    lines = [text.readline(limits.LINE_CHARACTERS + 1) for _ in range(TITLE_LINES)]
    for number, line in enumerate(lines, 1):
        if len(line) > limits.LINE_CHARACTERS:
            raise RayfixError(f"{path}, line {number}: longer than the limit of {limits.LINE_CHARACTERS:,} characters")
    return lines


def _scan(text: TextIO, first: Header, words: list[str]) -> tuple[list[Header], bool]:
    """Return the later headers, which hold one of the `words`, and whether any number was rounded."""
    headers, has_rounded_numbers, start = [], False, 1
    while block := text.read(_BLOCK_CHARACTERS) + text.readline():
        lowered = block.lower()
        has_rounded_numbers = has_rounded_numbers or (
            "+" in block and "e+" in lowered and bool(_ROUNDED.search(lowered))
        )
        held = [word for word in words if all(part in lowered for part in (*word, word))]  # a letter is found quickest
        for number, line in enumerate(block.split("\n") if held else (), start):
            if number > first.line and any(word in line.lower() for word in held):
                headers += [split for split in splits(number, line) if split.repeats(first)][:1]
        start += block.count("\n")
    return headers, has_rounded_numbers


def _reader(part: TextIO, delimiter: str, columns: int, text_columns: list[int]) -> Iterator[pd.DataFrame]:
    with pd.read_csv(
        part,
        sep=delimiter,
        names=range(columns),
        dtype=dict.fromkeys(text_columns, object),  # as a category, pandas 3.1 would read "007" as 7
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        chunksize=max(1000, CHUNK_ROWS * 5 // columns),
    ) as reader:
        for chunk in reader:
            for column in text_columns:
                codes, names = pd.factorize(chunk[column].to_numpy())
                chunk[column] = pd.Categorical.from_codes(codes, pd.Index(names, dtype=object), validate=False)
            yield chunk
