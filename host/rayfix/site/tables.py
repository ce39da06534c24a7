"""Read named columns from a CSV file, a workbook or a data frame, and write tables that read back the same."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import union_categoricals

from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix.site.cells import Cells
from rayfix.site.csv_file import CsvFile
from rayfix.site.headers import Fitness, column_key
from rayfix.site.workbook import split_sheet
from rayfix.text import to_cell

TableSource = str | Path | pd.DataFrame
NAME_COLUMNS = ("tag", "anchor", "floor", "zone", "health")


@dataclass(frozen=True)
class RawTable:
    """A file or a data frame whose header has been found."""

    titles: Sequence[str]
    headers: Mapping[str, Sequence[str]]
    """Where each header is, and its titles. Files that were joined end to end have several."""
    chunks: Callable[[list[int]], Iterator[pd.DataFrame]]
    """Gives the rows, with the columns numbered from 0. Those listed stay text."""
    cells: Cells

    @property
    def where(self) -> str:
        return next(iter(self.headers))


def open_table(source: TableSource, fitness: Fitness, example: str, numbered: bool = False) -> RawTable:
    """Find the header. `example` shows one in messages. If `numbered`, its titles may all be numbers."""
    if isinstance(source, pd.DataFrame):
        titles, cells = list(map(str, source.columns)), Cells("the data frame", "row")
        rows = source.set_axis(range(len(titles)), axis=1).reset_index(drop=True).dropna(how="all")
        return RawTable(titles, {cells.origin: titles}, lambda _: iter([rows]), cells)
    path = Path(source)
    if not split_sheet(path)[0].is_file():
        raise RayfixError(f"{path} isn't a file: name a CSV file or a workbook, with columns such as {example}")
    file = CsvFile.open(path, fitness)
    if file.headers[0].holds_rssi or not (numbered or re.search(r"[^\W\d]", "".join(file.titles))):
        raise RayfixError(f"{path} has no header: add a first line that names each column, such as {example}")
    if len(file.titles) == 1 and len(file.titles[0].split()) > 2:
        raise RayfixError(f"{path} has one column: separate its cells with commas, semicolons or tabs, not spaces")
    headers = {f"{path}, line {header.line}": header.titles for header in file.headers}
    return RawTable(
        file.titles, headers, file.chunks, Cells(str(path), "line", file.delimiter, file.has_rounded_numbers)
    )


def read_table(
    source: TableSource, required: Sequence[str], optional: Sequence[str] = ()
) -> tuple[pd.DataFrame, Cells]:
    """Return the columns, typed and indexed by line, and the means to complain of a cell. Blank cells are NaN."""
    wanted = {*required, *optional}
    table = open_table(source, lambda titles: len(set(map(column_key, titles)) & wanted), ",".join(required))
    return typed_columns(table, required, optional), table.cells


def typed_columns(table: RawTable, required: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    for where, titles in table.headers.items():
        _find(titles, required, optional, where)
    places = _find(table.titles, required, optional, table.where)
    chunks = table.chunks([place for name, place in places.items() if name in NAME_COLUMNS])
    parts = [_typed(chunk, places, table.cells) for chunk in chunks]
    return _joined(parts or [_typed(pd.DataFrame(columns=list(places.values())), places, table.cells)])


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write CSV in which no name is taken for a spreadsheet formula."""
    with replacing(path) as draft:
        _write(table, draft)


@contextmanager
def writing_tables(folder: Path, tables: Mapping[str, pd.DataFrame]) -> Iterator[None]:
    """Write drafts of all the tables first, and put them in place only if the block ends well too."""
    with ExitStack() as drafts:
        for name, table in tables.items():
            _write(table, drafts.enter_context(replacing(folder / name)))
        yield


def _write(table: pd.DataFrame, path: Path) -> None:
    names = table.select_dtypes(exclude=["number", "bool"])
    cells = {column: names[column].astype("category").map(to_cell, na_action="ignore") for column in names.columns}
    table.assign(**cells).to_csv(path, index=False, lineterminator="\n", encoding="utf-8")


def _find(titles: Sequence[str], required: Sequence[str], optional: Sequence[str], where: str) -> dict[str, int]:
    keys = [column_key(title) for title in titles]
    if missing := [name for name in required if name not in keys]:
        raise RayfixError(
            f"{where}: no column {', '.join(missing)} among {', '.join(titles)[:200]!r}: the header must name "
            f"{', '.join(required)}. To make a site of a table of scans, use `rayfix init DIR --from-table FILE`"
        )
    wanted = [name for name in (*required, *optional) if name in keys]
    if repeated := [name for name in wanted if keys.count(name) > 1]:
        raise RayfixError(f"{where}: two columns are called {repeated[0]}: rename or remove one")
    return {name: keys.index(name) for name in wanted}


def _typed(chunk: pd.DataFrame, places: dict[str, int], cells: Cells) -> pd.DataFrame:
    rows = pd.DataFrame({name: chunk[place] for name, place in places.items()})
    readers: dict[str, Any] = {"time": cells.times, **dict.fromkeys(NAME_COLUMNS, cells.names)}
    return pd.DataFrame({name: readers.get(name, cells.numbers)(rows[name]) for name in places}).dropna(how="all")


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    index = parts[0].index.append([part.index for part in parts[1:]])
    columns: dict[str, Any] = {}
    for name in parts[0].columns:
        pieces = [part.pop(name) for part in parts]
        joined = union_categoricals(pieces, sort_categories=True) if name in NAME_COLUMNS else pd.concat(pieces).array
        columns[name] = pd.Series(joined, index, copy=False)
    return pd.DataFrame(columns, copy=False)
