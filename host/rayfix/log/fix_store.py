"""Adding fixes to a log. They gather in `recent_fixes`, and are packed into each tag's blocks every few minutes."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from operator import itemgetter

from rayfix.log import fix_blocks
from rayfix.log.fix_blocks import RANGES, Block, Row
from rayfix.log.numbering import PLACE, TAG_NUMBER, register_places, tag_numbers

MOST_RECENT = 30_000
"""Queries scan them all."""
BULK = 30
"""So many fixes of one tag at once, as in a replay, are packed straight away."""


class FixStore:
    """Make one when no fixes are recent. Use it in a transaction, with the tags registered."""

    def __init__(self) -> None:
        self._newest_ms: dict[str, int] = {}

    def add(self, database: sqlite3.Connection, rows: Sequence[Row]) -> None:
        by_tag: defaultdict[str, list[Row]] = defaultdict(list)
        for row in rows:
            by_tag[row[0]].append(row)
        database.executemany("INSERT OR IGNORE INTO tags VALUES (?)", zip(by_tag))
        register_places(database, {row[2:4] for row in rows})
        is_new = {tag: self._advance(database, tag, [row[1] for row in own]) for tag, own in by_tag.items()}
        if urgent := {tag for tag, own in by_tag.items() if len(own) >= BULK or not is_new[tag]}:
            pack(database, urgent, [row for row in rows if row[0] in urgent])
        insert = f"INSERT INTO recent_fixes VALUES ({TAG_NUMBER}, ?, {PLACE}, ?, ?, ?, ?, ?)"
        database.executemany(insert, [row for row in rows if row[0] not in urgent])
        if database.execute("SELECT max(rowid) >= ? FROM recent_fixes", [MOST_RECENT]).fetchone()[0]:
            pack(database)

    def _advance(self, database: sqlite3.Connection, tag: str, times: list[int]) -> bool:
        """Note a tag's newest time, and return whether each of the times is later than all before it."""
        if tag not in self._newest_ms:
            last = f"SELECT first + (count - 1) * step FROM fix_blocks WHERE tag_number = {TAG_NUMBER}"
            found = database.execute(f"{last} ORDER BY first DESC LIMIT 1", [tag]).fetchone()
            self._newest_ms[tag] = found[0] if found else -fix_blocks.FOR_EVER_MS
        times.insert(0, self._newest_ms[tag])
        self._newest_ms[tag] = max(times)
        return all(map(int.__lt__, times, times[1:]))


def pack(database: sqlite3.Connection, tags: Collection[str] | None = None, more: Sequence[Row] = ()) -> None:
    """Move the recent fixes of some tags, or of all, into blocks, and `more` of theirs with them."""
    rows = fix_blocks.recent_rows(database, tags)
    if rows and tags is None:
        database.execute("DELETE FROM recent_fixes")
    elif rows and tags:
        numbers = ", ".join(map(str, tag_numbers(database, tags).values()))
        database.execute(f"DELETE FROM recent_fixes WHERE tag_number IN ({numbers})")
    for tag, own in groupby(sorted([*rows, *more], key=itemgetter(0)), itemgetter(0)):
        _merge(database, tag, list(own))


def delete_before(database: sqlite3.Connection, cutoff: float) -> None:
    pack(database)
    until = fix_blocks.to_ms(math.nextafter(cutoff, -math.inf))
    cut = fix_blocks.stored_blocks(database, None, until, until)
    rests = [row for block in cut for row in block.rows() if row[1] > until]
    every_tag = "tag_number IN (SELECT tag_number FROM tag_numbers)"  # so that the index is used
    database.execute(f"DELETE FROM fix_blocks WHERE {every_tag} AND first <= ?", [until])
    _insert_blocks(database, fix_blocks.make_blocks(rests))
    database.execute("DELETE FROM replaced_fixes WHERE tag IN (SELECT tag FROM tags) AND time < ?", [cutoff])
    database.execute(
        "DELETE FROM tags WHERE NOT EXISTS "
        "(SELECT 1 FROM tag_numbers JOIN fix_blocks USING (tag_number) WHERE tag_numbers.tag = tags.tag)"
    )


def _insert_blocks(database: sqlite3.Connection, blocks: Iterable[Block]) -> None:
    statement = f"""INSERT INTO fix_blocks (tag_number, place, run, first, step, count, codes, {RANGES})
        VALUES ({TAG_NUMBER}, {PLACE}{", ?" * 13})"""
    database.executemany(statement, [(*block[:-1], *block.ranges) for block in blocks])


def _merge(database: sqlite3.Connection, tag: str, rows: list[Row]) -> None:
    """Store a tag's fixes. Where one has the time of an earlier one, it takes its place."""
    times = [row[1] for row in rows]
    overlapped = list(fix_blocks.stored_blocks(database, [tag], min(times) - 1, max(times)))
    by_time = {row[1]: row for block in overlapped for row in block.rows()}
    for row in rows:
        if (old := by_time.get(row[1])) and old[4] != row[4]:
            _keep_replaced(database, old, row[4])
        by_time[row[1]] = row
    delete = f"DELETE FROM fix_blocks WHERE tag_number = {TAG_NUMBER} AND first = ?"
    database.executemany(delete, [(tag, block.first) for block in overlapped])
    _insert_blocks(database, fix_blocks.make_blocks(by_time[time] for time in sorted(by_time)))


def _keep_replaced(database: sqlite3.Connection, old: Row, new_run: int) -> None:
    fix = fix_blocks.to_fix(old)
    database.execute("DELETE FROM replaced_fixes WHERE tag = ? AND time = ? AND run = ?", (fix.tag, fix.time, new_run))
    columns = ", ".join(fix._fields)
    database.execute(f"REPLACE INTO replaced_fixes ({columns}, run) VALUES ({'?, ' * len(fix)}?)", (*fix, old[4]))
