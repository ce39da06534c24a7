"""A log's contents as CSV.

No read lasts while output is written: one that waited for a pager would make a running monitor's write-ahead log grow.
"""

import heapq
import json
import math
import sqlite3
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

from rayfix.errors import RayfixError
from rayfix.fixes import NAMES, SECONDS, Cells, write_header, write_rows
from rayfix.log import reading_blocks
from rayfix.log.database import reading, reading_any_version
from rayfix.log.fix_export import logged_fixes_csv
from rayfix.log.reading_blocks import of_run
from rayfix.records import Fix, Health, Reading

PAGE_ROWS = 10_000

_PLAIN = Cells(str)
_EXACT = Cells(lambda time: f"{time:.6f}".rstrip("0").rstrip("."))  # microseconds decide a reading's period
_READING_CELLS = (_EXACT, NAMES, NAMES, _PLAIN)


def fixes_csv(
    path: Path, tag: str | None = None, start: float = -math.inf, end: float = math.inf, run: int | None = None
) -> Iterator[str]:
    """Yield the fixes after `start` and up to `end`, a piece at a time."""
    with reading(path) as database:
        _check_run(database, path, run)
        yield ",".join(Fix._fields) + "\n"
        yield from logged_fixes_csv(database, run, tag, start, end)


def export_fixes(path: Path, stream: TextIO, run: int | None = None) -> None:
    stream.writelines(fixes_csv(path, run=run))


def export_events(path: Path, stream: TextIO, run: int | None = None) -> None:
    with reading_any_version(path) as database:
        _check_run(database, path, run)
        events = _events(database, run)
        write_header(("time", "tag", "event", "zone"), stream)
        write_rows(events, (SECONDS, NAMES, _PLAIN, NAMES), stream)


def export_runs(path: Path, stream: TextIO) -> None:
    kind = "CASE WHEN replay IS NULL THEN 'live' ELSE 'replay' END"
    with reading_any_version(path) as database:
        runs = database.execute(f"SELECT id, started, gateway, site, model, {kind}, drops FROM runs").fetchall()
    write_header(("run", "started", "gateway", "site", "model", "kind", "drops"), stream)
    write_rows(runs, (_PLAIN, SECONDS, NAMES, NAMES, NAMES, _PLAIN, Cells(_drops)), stream)


def export_readings(path: Path, stream: TextIO, run: int | None = None) -> None:
    """Write a file that `locate` turns into the logged fixes. It has a health column only if that takes one."""
    with reading(path) as database:
        if run is not None:
            _check_readings_of_run(database, path, run)
        changes = _health_changes(database, run)
        readings = reading_blocks.in_order(database, run)
        if not changes:
            return write_readings(readings, stream)
        health = ((time, "", anchor, "", "up" if up else "down") for time, anchor, up in changes)
        rows = heapq.merge(health, ((*row, "") for row in readings), key=itemgetter(0))
        write_header((*Reading._fields, "health"), stream)
        return write_rows(rows, (*_READING_CELLS, _PLAIN), stream)


def write_readings(readings: Iterable[tuple[float, str, str, int]], stream: TextIO, header: bool = True) -> None:
    if header:
        write_header(Reading._fields, stream)
    write_rows(readings, _READING_CELLS, stream)


def _check_run(database: sqlite3.Connection, path: Path, run: int | None) -> None:
    if run is not None and not database.execute("SELECT 1 FROM runs WHERE id = ?", (run,)).fetchone():
        raise RayfixError(f"{path} has no run {run}: `rayfix export {path} --runs` lists them")


def _check_readings_of_run(database: sqlite3.Connection, path: Path, run: int) -> None:
    _check_run(database, path, run)
    if database.execute("SELECT replay FROM runs WHERE id = ?", (run,)).fetchone()[0]:
        raise RayfixError(f"run {run} of {path} replayed a file: use that file, or leave out --run for all readings")
    if reading_blocks.newest_time(database, run) is None:
        raise RayfixError(
            f"{path} has no readings marked as run {run}'s (it heard none, they have been deleted, or rayfix 0.1.0 "
            "logged them): leave out --run for all readings"
        )


def _events(database: sqlite3.Connection, run: int | None) -> Iterator[Any]:
    """Yield the events that there are now, reading a page at once."""
    (last,) = database.execute("SELECT max(time) FROM events").fetchone()
    page_end = f"SELECT time FROM events WHERE time > ? ORDER BY time LIMIT 1 OFFSET {PAGE_ROWS}"
    page = f"""SELECT time, tag, kind, zone FROM events WHERE time > ? AND time <= ? AND {of_run(run)}
        ORDER BY time, tag, kind != 'leave', kind, zone"""
    start = -math.inf
    while last is not None and start < last:
        (end,) = database.execute(page_end, (start,)).fetchone() or (last,)
        yield from database.execute(page, (start, end)).fetchall()
        start = end


def _health_changes(database: sqlite3.Connection, run: int | None) -> list[Health]:
    changes = []
    state: dict[str, bool] = {}
    for time, anchor, up in database.execute(f"SELECT time, anchor, up FROM health WHERE {of_run(run)} ORDER BY time"):
        if state.get(anchor, True) != bool(up):
            state[anchor] = bool(up)
            changes.append(Health(time, anchor, bool(up)))
    closing = _closing_row(database, run)
    if closing and not (changes and changes[-1].time >= closing.time):
        changes.append(closing._replace(up=state.get(closing.anchor, True)))
    return changes


def _closing_row(database: sqlite3.Connection, run: int | None) -> Health | None:
    """A file's fixes stop at its last row. If the log's go on, a row that changes nothing carries it to their end."""
    last_fix = database.execute(
        f"""SELECT max(last), legend FROM (
            SELECT first + (count - 1) * step AS last, run FROM fix_blocks UNION ALL SELECT time, run FROM recent_fixes
        ) JOIN runs ON runs.id = run WHERE {of_run(run)} AND legend NOT NULL"""
    ).fetchone()
    last_reading = reading_blocks.newest_time(database, run)
    if last_fix[0] is None or last_reading is None:
        return None
    legend = json.loads(last_fix[1])
    period_start = (last_fix[0] - legend["period_ms"]) / 1000
    return Health(period_start, legend["anchors"][0], True) if last_reading < period_start else None


def _drops(counts: str) -> str:
    return " ".join(f"{cause}={count}" for cause, count in json.loads(counts).items())
