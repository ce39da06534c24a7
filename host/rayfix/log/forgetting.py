"""Taking things out of a log: what is too old, and all of one tag's history."""

import contextlib
import math
import sqlite3
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from rayfix.errors import RayfixError
from rayfix.log import changes, fix_store, reading_blocks
from rayfix.log.database import empty_write_ahead_log, explained, open_log, set_lock_patience, transaction
from rayfix.log.numbering import tag_numbers

PATIENCE_S = 30.0
"""How long erasing waits for the log's other users."""
TABLES_BY_TAG = ("replaced_fixes", "events", "batteries", "alerts")


def cutoffs(now: float, keep_days: float | None, keep_event_days: float | None) -> tuple[float, float]:
    """Return the oldest times that are kept: of fixes and readings, and of events and alerts."""
    return now - 86_400 * (keep_days or math.inf), now - 86_400 * (keep_event_days or math.inf)


def forget_before(database: sqlite3.Connection, cutoff: float, event_cutoff: float) -> None:
    """Delete events and alerts from before `event_cutoff`, and the rest from before `cutoff`.

    Each anchor's last change of health stays, since it still holds.
    """
    database.execute("PRAGMA secure_delete = ON")
    try:
        with transaction(database):
            fix_store.delete_before(database, cutoff)
            reading_blocks.delete_before(database, cutoff)
            for table, before in ("batteries", cutoff), ("events", event_cutoff), ("alerts", event_cutoff):
                database.execute(f"DELETE FROM {table} WHERE time < ?", [before])
            latest = "SELECT max(time), anchor FROM health WHERE time < ?1 GROUP BY anchor"
            database.execute(f"DELETE FROM health WHERE time < ?1 AND (time, anchor) NOT IN ({latest})", [cutoff])
            database.execute("DELETE FROM tag_numbers WHERE until < ?", [min(cutoff, event_cutoff) - 1])
    finally:
        database.execute("PRAGMA secure_delete = FAST")
    empty_write_ahead_log(database)  # until then, what was deleted stays in the file's bytes


def find_tag(path: Path, wanted: str, listed_names: Callable[[], Mapping[str, str]]) -> str:
    """Return the id of the tag with this id or name, or `wanted` if there is none. The site's names count too."""
    with contextlib.closing(open_log(path)) as database, explained(path):
        logged = dict(database.execute("SELECT tag, name FROM tag_numbers"))
    if wanted in logged:
        return wanted
    names = listed_names()
    for spell in str, str.casefold:
        called = [tag for tag in logged if spell(wanted) in map(spell, filter(None, (logged[tag], names.get(tag))))]
        if len(called) > 1:
            raise RayfixError(f"{len(called)} tags are called {wanted!r}: give one of their ids, {', '.join(called)}")
        if called:
            return str(called[0])
    return wanted


def erase_tag(path: Path, tag: str) -> int:
    """Remove every trace of a tag from the file's bytes, and return how many records there were."""
    with contextlib.closing(open_log(path)) as database, explained(path):
        set_lock_patience(database, PATIENCE_S)
        with transaction(database):
            if records := _delete_tag(database, tag):
                database.execute("INSERT INTO erasures VALUES (?)", [time.time()])
            changes.note_erasure(database, tag)  # the copy may have rows of an earlier log
        # Copies of a row can linger in free pages, in the slack of pages that were split, and in the write-ahead log.
        database.execute("VACUUM")
        set_lock_patience(database, 0.2)  # a checkpoint that waits for a reader holds up the writer
        deadline = time.monotonic() + PATIENCE_S
        while not empty_write_ahead_log(database):  # it fails at once during the writer's own checkpoint
            if time.monotonic() > deadline:
                raise RayfixError(
                    f"{path} is being read by another program, so old copies of the rows remain beside it: "
                    "close that program and erase the tag again"
                )
            time.sleep(0.1)
    return records


def _delete_tag(database: sqlite3.Connection, tag: str) -> int:
    records = sum(database.execute(f"DELETE FROM {table} WHERE tag = ?", [tag]).rowcount for table in TABLES_BY_TAG)
    for number in tag_numbers(database, [tag]).values():
        blocks = f"FROM fix_blocks WHERE tag_number = {number:d}"
        records += database.execute(f"SELECT ifnull(sum(count), 0) {blocks}").fetchone()[0]
        database.execute(f"DELETE {blocks}")
        records += database.execute("DELETE FROM recent_fixes WHERE tag_number = ?", [number]).rowcount
        records += reading_blocks.delete_tag(database, number)
    for table in "tags", "tag_numbers":
        database.execute(f"DELETE FROM {table} WHERE tag = ?", [tag])
    return records
