"""Add to survey.csv in whatever layout it has, and take the last recording back."""

import csv
import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix.fixes import seconds
from rayfix.records import Reading
from rayfix.site.csv_file import CsvFile
from rayfix.site.headers import column_key
from rayfix.site.loading import SURVEY_FILE
from rayfix.site.moves import note_places
from rayfix.site.readings import READING_COLUMNS
from rayfix.site.schema import Site
from rayfix.site.sheet import COLUMNS, Sheet, csv_lines, open_csv
from rayfix.site.steps import set_aside_name
from rayfix.site.survey import PLACE_COLUMNS
from rayfix.site.transaction import append_lines, locked
from rayfix.text import from_cell, to_cell

UNDONE_FILE = set_aside_name(SURVEY_FILE)
SHORT_BYTES = 1000
REMEMBERED_ADDITIONS = 2000


class Place(NamedTuple):
    """Has x and y, or a zone."""

    floor: str
    x: float | None = None
    y: float | None = None
    zone: str | None = None


Row = tuple[Reading, Place]


class SurveyFile:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / SURVEY_FILE
        self._starts: list[int] = []
        """Where in the file each recording of this run begins."""
        self._table: CsvFile | None = None
        """The header, which takes a pass over the whole file to find."""
        self._left_as = ""
        self._additions: deque[tuple[str, Sequence[Row], str]] = deque(maxlen=REMEMBERED_ADDITIONS)
        """The latest rows that were appended, each lot between the revisions before and after it."""

    @property
    def revision(self) -> str:
        """Changes whenever the file does. Empty if there is no survey, or only its header."""
        try:
            stat = self.path.stat()
            is_empty = stat.st_size < SHORT_BYTES and len(self.path.read_bytes().strip().splitlines()) < 2
        except FileNotFoundError:
            return ""
        except OSError:
            return "unreadable"
        return "" if is_empty else f"{stat.st_mtime_ns}-{stat.st_size}"

    def added_between(self, earlier: str, later: str) -> list[Row] | None:
        """Return the rows that were appended from one revision to another, if it is known that nothing else changed."""
        rows: list[Row] = []
        for before, added, after in self._additions.copy():
            if before == earlier != later:
                rows += added
                earlier = after
        return rows if earlier == later else None

    def append(self, site: Site, rows: Sequence[Row], begins: bool) -> None:
        """Put the rows on the disk now. `begins` says that they are the first of a recording."""
        with locked(self.folder), _explained(self.path):
            self._forget_if_edited()
            before, records = self.revision, [_cells(reading, place) for reading, place in rows]
            if not (self.path.exists() and self.path.stat().st_size):
                with replacing(self.path) as draft:
                    draft.write_bytes(csv_lines([COLUMNS], ","))
            needed = [name for name in COLUMNS if records[0][name] and (name != "floor" or len(site.floors) > 1)]
            table = self._with_columns(needed, to_cell(site.floor_ids[0]))
            keys = [column_key(title) for title in table.titles]
            lines = csv_lines(([cells.get(key, "") for key in keys] for cells in records), table.delimiter)
            if begins:
                note_places(site.kept_in(self.folder), is_new_survey=not before)
            start = append_lines(self.path, lines)
            self._left_as = self.revision
        if begins:
            self._starts.append(start)
        self._additions.append((before, rows, self._left_as))

    def undo(self) -> tuple[int, str | None]:
        """Move the last recording to survey.undone.csv. Return how many readings it had, and its room if any."""
        with locked(self.folder), _explained(self.path):
            self._forget_if_edited()
            if not self.revision:
                raise RayfixError("there is nothing to undo")
            table, content = self._with_columns([], None), self.path.read_bytes()
            lines = content.splitlines(keepends=True)
            start = self._starts[-1] if self._starts else len(content) - _last_place_bytes(table, lines)
            if start == len(content):
                raise RayfixError("there is nothing to undo")
            append_lines(self.path.with_name(UNDONE_FILE), lines[table.header_line - 1] + content[start:])
            if content[sum(map(len, lines[: table.header_line])) : start].strip():
                os.truncate(self.path, start)
            else:
                self.path.unlink()
            self._left_as = self.revision
        del self._starts[-1:]
        self._additions.clear()
        undone = [line for line in content[start:].splitlines() if line.strip()]
        last = dict(zip(map(column_key, table.titles), _split(table, undone[-1]), strict=False))
        return len(undone), from_cell(last.get("zone", "")) or None

    def _forget_if_edited(self) -> None:
        if not self._left_as or self.revision != self._left_as:
            self._forget()

    def _forget(self) -> None:
        self._starts, self._table = [], None

    def _open(self) -> CsvFile:
        table = self._table = self._table or open_csv(self.path)
        if not set(READING_COLUMNS) <= set(map(column_key, table.titles)):
            raise RayfixError(
                f"{self.path} has no header naming {', '.join(READING_COLUMNS)}: mend it, or move it away"
            )
        return table

    def _with_columns(self, needed: list[str], first_floor: str | None) -> CsvFile:
        """Make it one table, with every column needed. Rows from before a second floor was added are on the first."""
        table = self._open()
        missing = [name for name in needed if name not in map(column_key, table.titles)]
        if not missing and len(table.headers) == 1:
            return table
        sheet = Sheet(self.path)
        for name in missing:
            sheet.column(name, first_floor if name == "floor" else None)
        with replacing(self.path) as draft:
            draft.write_bytes(sheet.content())
        self._forget()
        return self._open()


def _cells(reading: Reading, place: Place) -> dict[str, str]:
    names = {"tag": reading.tag, "anchor": reading.anchor, "floor": place.floor, "zone": place.zone or ""}
    metres = {axis: "" if value is None else f"{value:.2f}" for axis, value in (("x", place.x), ("y", place.y))}
    cells = {key: to_cell(name) for key, name in names.items()}
    return {"time": seconds(reading.time), "rssi": str(reading.rssi), **cells, **metres}


def _split(table: CsvFile, line: bytes) -> list[str]:
    return next(csv.reader([line.decode()], delimiter=table.delimiter), [])


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """The readings are written from the session's thread, which any other error would end."""
    try:
        yield
    except OSError as error:
        raise RayfixError(f"{error.filename or path}: can't be written: {error.strerror}") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise RayfixError(f'{path} can\'t be read: save it again as "CSV UTF-8"') from error


def _last_place_bytes(table: CsvFile, lines: list[bytes]) -> int:
    """Measure the rows at the end that share one tag and place: all that can be told of an earlier run's recordings."""
    columns = [index for index, title in enumerate(table.titles) if column_key(title) in ("tag", *PLACE_COLUMNS)]
    size, last = 0, None
    for line in reversed(lines[table.header_line :]):
        cells = _split(table, line)
        place = [cells[index] for index in columns if index < len(cells)]
        if any(place):
            if last not in (None, place):
                break
            last = place
        size += len(line)
    return size if last else 0
