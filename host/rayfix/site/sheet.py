"""A CSV file as text cells, to change some of them and write it back in its own layout."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from rayfix.site.csv_file import CsvFile
from rayfix.site.headers import column_key
from rayfix.site.readings import READING_COLUMNS
from rayfix.site.survey import PLACE_COLUMNS

COLUMNS = (*READING_COLUMNS, *PLACE_COLUMNS)


def open_csv(path: Path) -> CsvFile:
    """Find the header of a survey, or of a trial's readings or truth."""
    return CsvFile.open(path, lambda titles: len(set(map(column_key, titles)) & set(COLUMNS)))


def csv_lines(rows: Iterable[Sequence[str]], delimiter: str, ending: str = "\n") -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows(rows)
    return text.getvalue().encode()


class Sheet:
    """A CSV file's cells, with the rows indexed by line, as those of `read_table` are."""

    def __init__(self, path: Path) -> None:
        file = open_csv(path)
        self._titles, self._delimiter = list(file.titles), file.delimiter
        with path.open(encoding="utf-8", newline="") as text:
            *preamble, header = islice(text, file.header_line)
        self._mark = "\ufeff" if header.startswith("\ufeff") else ""  # without it, Excel misreads names
        self._preamble, self._ending = "".join(preamble), "\r\n" if header.endswith("\r\n") else "\n"
        chunks = [chunk.astype(object) for chunk in file.chunks(list(range(len(file.titles))))]
        self._rows = pd.concat(chunks) if chunks else pd.DataFrame(columns=range(len(file.titles)))

    def __len__(self) -> int:
        return len(self._rows)

    def column(self, title: str, filler: str | None = None) -> int:
        """Return a column's number, adding the column, full of `filler`, if it is missing."""
        keys = [column_key(known) for known in self._titles]
        if column_key(title) in keys:
            return keys.index(column_key(title))
        self._titles.append(title)
        self._rows[len(keys)] = pd.Series(filler, self._rows.index, dtype=object)
        return len(keys)

    def write_cells(self, title: str, cells: "pd.Series[Any]") -> None:
        column = self.column(title)
        self._rows.loc[cells.index, column] = cells.astype(object)

    def cut(self, lines: "pd.Index[Any]") -> bytes:
        """Take rows out, and return them as a file of their own."""
        taken, self._rows = self._rows.loc[lines], self._rows.drop(lines)
        return self._table(taken)

    def prepend(self, other: "Sheet") -> None:
        rows = other._rows.set_axis([self.column(title) for title in other._titles], axis=1)
        self._rows = pd.concat([rows.loc[:, ~rows.columns.duplicated()], self._rows])[self._rows.columns]

    def content(self) -> bytes:
        return (self._mark + self._preamble).encode() + self._table(self._rows)

    def _table(self, rows: pd.DataFrame) -> bytes:
        cells = zip(*(rows[column].to_numpy(object, na_value="") for column in rows), strict=True)
        return b"".join(csv_lines(part, self._delimiter, self._ending) for part in ([self._titles], cells))
