"""The log's list of changes that have yet to reach its copy in PostgreSQL.

A change names a stretch of time and holds no rows. It is written in the transaction that writes those rows, and
removed once the copy has them, so a crash can only have something sent again.
"""

import contextlib
import hashlib
import sqlite3
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rayfix.log.database import explained, open_log, snapshot, transaction

PAST_STEP_MS = 3_600_000
"""A log's past is listed in stretches of about this length."""

_PAST = f"""
    INSERT INTO changes (kind, run, first, last, count)
    SELECT 'fixes', run, min(first) / 1000.0, max(first + (count - 1) * step) / 1000.0, sum(count)
        FROM fix_blocks GROUP BY run, first / {PAST_STEP_MS}
    UNION ALL SELECT 'fixes', run, min(time) / 1000.0, max(time) / 1000.0, count(*) FROM recent_fixes GROUP BY run
    UNION ALL SELECT 'events', run, min(time), max(time), count(*)
        FROM events GROUP BY run, CAST(time * 1000 / {PAST_STEP_MS} AS INTEGER)
    UNION ALL SELECT 'alerts', NULL, min(time), max(time), count(*) FROM alerts GROUP BY active
    ORDER BY 3"""


class Change(NamedTuple):
    id: int
    kind: str
    """fixes, events, alerts or erasure."""
    run: int | None
    first: float
    last: float
    rows: int
    tag_hash: bytes | None


class Copy(NamedTuple):
    address: str
    since: float
    """It also tells this log from one that takes its place."""


def start_copy(path: Path, address: str) -> None:
    """Have changes listed from now on. A database that is new to the log is also due all that the log holds."""
    with contextlib.closing(open_log(path)) as database, explained(path), transaction(database):
        if (copy := copy_of(database)) is None or copy.address != address:
            database.execute("DELETE FROM copied_to")
            database.execute("INSERT INTO copied_to VALUES (?, ?)", (address, time.time()))
            database.execute("DELETE FROM changes WHERE kind != 'erasure'")  # it may be the same one by a new name
            database.execute(_PAST)


def copy_of(database: sqlite3.Connection) -> Copy | None:
    return next(map(Copy._make, database.execute("SELECT address, since FROM copied_to").fetchall()), None)


def note_rows(database: sqlite3.Connection, kind: str, run: int | None, times: list[float]) -> None:
    statement = "INSERT INTO changes (kind, run, first, last, count) VALUES (?, ?, ?, ?, ?)"
    database.execute(statement, (kind, run, min(times), max(times), len(times)))


def note_erasure(database: sqlite3.Connection, tag: str) -> None:
    """Only a hash is kept, since the tag's id must leave the file."""
    statement = "INSERT INTO changes (kind, count, tag_hash) SELECT 'erasure', 1, ? FROM copied_to"
    database.execute(statement, [hashlib.sha256(tag.encode(errors="surrogateescape")).digest()])


def oldest(database: sqlite3.Connection, enough_rows: int) -> list[Change]:
    """Return the oldest changes, until they come to enough rows. An erasure can only be the first of them."""
    found: list[Change] = []
    with contextlib.closing(database.execute("SELECT * FROM changes ORDER BY id")) as cursor:
        for change in map(Change._make, cursor):
            if enough_rows <= 0 or (found and change.kind == "erasure"):
                break
            found.append(change)
            enough_rows -= change.rows
    return found


def has_after(database: sqlite3.Connection, change: Change) -> bool:
    return bool(database.execute("SELECT max(id) > ? FROM changes", [change.id]).fetchone()[0])


def merged(changes: Iterable[Change]) -> list[Change]:
    """Join each run's stretches. Alerts stay apart, since one that is acknowledged may be weeks old."""
    joined: dict[tuple[str, int], Change] = {}
    for change in changes:
        key = change.kind, change.id if change.run is None else change.run
        if before := joined.get(key):
            change = change._replace(first=min(before.first, change.first), last=max(before.last, change.last))
        joined[key] = change
    return list(joined.values())


def remove(path: Path, copy: Copy, last_id: int) -> None:
    """Strike off what the copy now has. It is one statement, so that the log's writer hardly waits."""
    with contextlib.closing(open_log(path)) as database, explained(path):
        database.execute(
            "DELETE FROM changes WHERE id <= ? AND ? IN (SELECT since FROM copied_to)", (last_id, copy.since)
        )


def waiting_rows(path: Path) -> int | None:
    """Return how many rows the copy is due, or None if the log has no copy."""
    with snapshot(path) as database:
        total = database.execute("SELECT ifnull(sum(count), 0) FROM changes").fetchone()[0]
        return int(total) if copy_of(database) else None
