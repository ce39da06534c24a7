"""Raw readings in packed blocks: adding, reading back and deleting them. Times here are microseconds."""

import math
import sqlite3
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from rayfix.log import numbering, packing
from rayfix.records import Reading

LONGEST_US = 60_000_000
"""Of one block, so that the blocks of a period can be found by their ids."""
BLOCK_BYTES = 150
"""What a block costs besides its codes, with the room that it leaves unused in a page."""
PAGE_BLOCKS = 64
FOR_EVER_US = 2**62

Row = tuple[int, int, int, int]
"""A reading's time, the numbers of its tag and anchor, and its RSSI."""

_COLUMNS = "id, run, count, tick_us, codes, tag, tag_span, anchor, anchor_span, rssi, rssi_span, tick, tick_span"


class Block(NamedTuple):
    id: int
    run: int | None
    size: int
    tick_us: int
    codes: bytes
    ranges: packing.Ranges

    def rows(self) -> list[Row]:
        tags, anchors, levels, ticks = packing.unpack(self.ranges, self.codes, self.size)
        return list(zip([tick * self.tick_us for tick in ticks], tags, anchors, levels, strict=True))


def add(database: sqlite3.Connection, readings: Sequence[Sequence[Any]], run: int | None, only_new: bool) -> None:
    """Store a run's readings, whose tags are registered. With `only_new`, leave out those that the log has."""
    times, tags, anchors, levels = zip(*readings, strict=True)
    tag_numbers = numbering.tag_numbers(database, set(tags))
    anchor_numbers = numbering.anchor_numbers(database, set(anchors))
    numbered = map(tag_numbers.__getitem__, tags), map(anchor_numbers.__getitem__, anchors)
    rows = sorted(dict.fromkeys(zip([round(1e6 * time) for time in times], *numbered, levels, strict=True)))
    if only_new:
        stored = {row for block in overlapping(database, rows[0][0], rows[-1][0]) for row in block.rows()}
        rows = [row for row in rows if row not in stored]
    for _, minute in groupby(rows, lambda row: row[0] // LONGEST_US):
        some = list(minute)
        for block in packing.in_blocks(some, _block, _best_size(some)):
            _insert(database, block._replace(run=run))
    _count(database, len(rows))


def in_order(database: sqlite3.Connection, run: int | None) -> Iterator[tuple[float, str, str, int]]:
    """Yield the readings that there are now, or one run's, by time, tag and anchor. No read lasts between them."""
    (last,) = database.execute("SELECT max(id) FROM reading_blocks").fetchone()
    page = f"WHERE id > ? AND id <= ? AND {of_run(run)} ORDER BY id LIMIT {PAGE_BLOCKS}"
    after, pending = -FOR_EVER_US, []
    while True:
        with database:
            database.execute("BEGIN")
            blocks = list(_select(database, page, after, last))
            pending += _named(database, [row for block in blocks for row in block.rows()])
        pending.sort()
        after = blocks[-1].id if blocks else FOR_EVER_US
        ready = bisect_left(pending, (after / 1e6,))  # a later block has no reading before its id
        yield from pending[:ready]
        del pending[:ready]
        if not blocks:
            return


def of_tag(database: sqlite3.Connection, tag: str, start: float, end: float) -> list[Reading]:
    number = numbering.tag_numbers(database, [tag]).get(tag)
    blocks = overlapping(database, math.floor(1e6 * start), math.ceil(1e6 * end))
    rows = [row for block in blocks for row in block.rows() if row[1] == number and start <= row[0] / 1e6 <= end]
    return sorted(map(Reading._make, _named(database, rows)))


def newest_time(database: sqlite3.Connection, run: int | None) -> float | None:
    for last in list(_select(database, f"WHERE {of_run(run)} ORDER BY id DESC LIMIT 1")):
        blocks = overlapping(database, last.id, FOR_EVER_US)
        return max(block.rows()[-1][0] for block in blocks if run in (None, block.run)) / 1e6
    return None


def total(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT readings FROM totals").fetchone()[0])


def delete_oldest(database: sqlite3.Connection, count: int, exactly: bool) -> None:
    """Unless `exactly`, stop short of the block that would have to be rewritten."""
    while count > 0:
        (block,) = _select(database, "ORDER BY id LIMIT 1")
        if count < block.size and not exactly:
            return
        count -= _keep(database, block, packing.to_codes(block.codes, block.size)[count:] if count < block.size else ())


def delete_before(database: sqlite3.Connection, cutoff: float) -> None:
    cutoff_us = round(1e6 * max(cutoff, -FOR_EVER_US / 2e6))
    long_before = f"FROM reading_blocks WHERE id < {cutoff_us - 2 * LONGEST_US}"
    _count(database, -database.execute(f"SELECT ifnull(sum(count), 0) {long_before}").fetchone()[0])
    database.execute(f"DELETE {long_before}")
    for block in list(_select(database, "WHERE id < ?", cutoff_us)):
        _keep(database, block, packing.to_codes(block.codes, block.size)[bisect_left(block.rows(), (cutoff_us,)) :])


def delete_tag(database: sqlite3.Connection, number: int) -> int:
    """Return how many readings the tag had."""
    ids = database.execute("SELECT id FROM reading_blocks WHERE ? BETWEEN tag AND tag + tag_span - 1", [number])
    deleted = 0
    for (block_id,) in ids.fetchall():
        (block,) = _select(database, "WHERE id = ?", block_id)
        digit, span = number - block.ranges[0], block.ranges[1]
        others = [code for code in packing.to_codes(block.codes, block.size) if code % span != digit]
        deleted += _keep(database, block, others)
    return deleted


def _best_size(rows: Sequence[Row]) -> int:
    """Return how many rows to put in a block. A shorter one spans fewer ticks, which may save a byte of each code."""
    times, *others = zip(*rows, strict=True)
    ticks = (times[-1] - times[0]) // (math.gcd(*times) or 1) + 1
    codes = ticks * math.prod(max(column) - min(column) + 1 for column in others)

    def total_bytes(blocks: int) -> int:
        return blocks * BLOCK_BYTES + len(rows) * packing.width_for(codes * 5 // 4 // blocks)  # some span more

    fewest = math.ceil(len(rows) / packing.MOST_ROWS)
    return math.ceil(len(rows) / min(range(fewest, 16 * fewest), key=total_bytes))


def _block(rows: Sequence[Row]) -> Block:
    times, *others = zip(*rows, strict=True)
    tick_us = math.gcd(*times) or 1  # a gateway's times are whole milliseconds
    ranges, codes = packing.pack([*others, [time // tick_us for time in times]])
    return Block(times[0], None, len(rows), tick_us, codes, ranges)


def _insert(database: sqlite3.Connection, block: Block) -> None:
    statement = f"INSERT OR IGNORE INTO reading_blocks ({_COLUMNS}) VALUES (?{', ?' * 12})"
    while not database.execute(statement, (*block[:-1], *block.ranges)).rowcount:
        block = block._replace(id=block.id - 1)


def _keep(database: sqlite3.Connection, block: Block, codes: Sequence[int]) -> int:
    """Leave a block with only some of its codes, and return how many went."""
    if not codes:
        database.execute("DELETE FROM reading_blocks WHERE id = ?", [block.id])
    elif len(codes) < block.size:
        data = packing.to_bytes(codes, len(block.codes) // block.size)
        database.execute("UPDATE reading_blocks SET count = ?, codes = ? WHERE id = ?", (len(codes), data, block.id))
    _count(database, len(codes) - block.size)
    return block.size - len(codes)


def _select(database: sqlite3.Connection, clauses: str, *values: object) -> Iterator[Block]:
    rows = database.execute(f"SELECT {_COLUMNS} FROM reading_blocks {clauses}", values)
    return (Block._make((*row[:5], row[5:])) for row in rows)


def overlapping(database: sqlite3.Connection, start: int, end: int) -> Iterator[Block]:
    clauses = "WHERE id BETWEEN ? AND ? AND (tick + tick_span - 1) * tick_us >= ?"
    return _select(database, clauses, start - 2 * LONGEST_US, end, start)


def _named(database: sqlite3.Connection, rows: Sequence[Row]) -> list[tuple[float, str, str, int]]:
    numbers = ", ".join(map(str, {row[1] for row in rows}))
    tags = dict(database.execute(f"SELECT tag_number, tag FROM tag_numbers WHERE tag_number IN ({numbers})"))
    anchors = dict(database.execute("SELECT anchor_number, anchor FROM anchor_numbers"))
    return [(time / 1e6, tags[tag], anchors[anchor], rssi) for time, tag, anchor, rssi in rows]


def of_run(run: int | None) -> str:
    """Return the SQL condition for one run's rows, or with None for every run's."""
    return "TRUE" if run is None else f"run = {run:d}"


def _count(database: sqlite3.Connection, change: int) -> None:
    database.execute("UPDATE totals SET readings = readings + ?", [change])
