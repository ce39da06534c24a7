"""Fixes in packed blocks: making them, and reading them back. Times here are milliseconds, and lengths centimetres."""

import json
import math
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby, pairwise, repeat
from typing import Any, NamedTuple

from rayfix.log import packing
from rayfix.log.numbering import TAG_NUMBER
from rayfix.records import Fix

MOST_ROWS = 512
FOR_EVER_MS = 2**62

Row = tuple[str, int, str, str | None, int, int | None, int | None, int | None, int]
"""A fix's tag, time, floor, zone, run, x, y, radius and age."""

RANGES = "x, x_span, y, y_span, radius, radius_span, age, age_span"
COLUMNS = f"tag, floor, zone, run, first, step, count, codes, {RANGES}"
_RECENT = """SELECT tag, {}, floor, zone, run, x, y, radius, age
    FROM recent_fixes CROSS JOIN tag_numbers USING (tag_number) CROSS JOIN places USING (place)"""
_LISTED = "tag IN (SELECT value FROM json_each(:tags))"


class Block(NamedTuple):
    tag: str
    floor: str
    zone: str | None
    run: int
    first: int
    step: int
    size: int
    codes: bytes
    ranges: packing.Ranges

    @classmethod
    def of_columns(cls, row: Sequence[Any]) -> "Block":
        """Make one from a query's `COLUMNS`."""
        return cls._make((*row[:8], row[8:]))

    @property
    def times(self) -> range:
        return range(self.first, self.first + self.size * self.step, self.step)

    @property
    def last(self) -> int:
        return self.first + (self.size - 1) * self.step

    def between(self, after: int, until: int) -> "Block":
        """Return the part after one time and up to another, which may be empty."""
        if after < self.first and self.last <= until:
            return self
        start = max(0, (after - self.first) // self.step + 1)
        stop = max(start, min(self.size, (until - self.first) // self.step + 1))
        width = len(self.codes) // self.size
        codes = self.codes[start * width : stop * width]
        return self._replace(first=self.first + start * self.step, size=stop - start, codes=codes)

    def values(self) -> list[list[Any]]:
        """Return the columns x, y, radius and age."""
        return packing.unpack(self.ranges, self.codes, self.size)

    def rows(self) -> Iterator[Row]:
        same = repeat(self.floor), repeat(self.zone), repeat(self.run)
        return zip(repeat(self.tag), self.times, *same, *self.values(), strict=False)

    def row_at(self, time: int) -> Row:
        """Return the newest fix that is no later than `time`, without unpacking the others."""
        tag, floor, zone, run, first, step, size, codes, (x, x_span, y, y_span, radius, radius_span, age, _) = self
        index, width = min(size - 1, (time - first) // step), len(codes) // size
        if code := int.from_bytes(codes[index * width : (index + 1) * width], "little"):
            if x is not None:
                x += code % x_span
            if y is not None:
                y += code // x_span % y_span
            if radius is not None:
                radius += code // (x_span * y_span) % radius_span
            age += code // (x_span * y_span * radius_span)
        return tag, first + index * step, floor, zone, run, x, y, radius, age


def to_row(fix: Sequence[Any], run: int) -> Row:
    time, tag, x, y, floor, zone, radius, age = fix
    return tag, round(1000 * time), floor, zone, run, _cm(x), _cm(y), _cm(radius), round(1000 * age)


def to_fix(row: Row) -> Fix:
    tag, time, floor, zone, _, x, y, radius, age = row
    return Fix(time / 1000, tag, _metres(x), _metres(y), floor, zone, _metres(radius), age / 1000)


def to_ms(seconds: float) -> int:
    """Return the last whole millisecond that isn't later. Any time will do, even an infinite one."""
    if abs(seconds) > FOR_EVER_MS / 1000:
        return int(math.copysign(FOR_EVER_MS, seconds))
    nearest = round(1000 * seconds)
    return nearest - (nearest / 1000 > seconds)


def make_blocks(rows: Iterable[Row]) -> Iterator[Block]:
    """Pack fixes that are in order of tag and time."""
    for _, group in groupby(rows, lambda row: (row[0], row[2:5], row[5] is None, row[6] is None, row[7] is None)):
        alike = list(group)
        steps = [after[1] - before[1] for before, after in pairwise(alike)]
        least = min(steps, default=1)
        gaps = [index for index, step in enumerate(steps, 1) if step != least]
        for start, stop in pairwise([0, *gaps, len(alike)]):
            yield from packing.in_blocks(alike[start:stop], _block, MOST_ROWS)


def stored_blocks(
    database: sqlite3.Connection, tags: Collection[str] | None, after: int, until: int
) -> Iterator[Block]:
    """Yield, whole and by tag and time, the blocks that reach into a period. With None, those of every tag."""
    query = f"""
        SELECT {COLUMNS} FROM tag_numbers CROSS JOIN fix_blocks USING (tag_number) CROSS JOIN places USING (place)
        WHERE {_among(tags)} AND first + (count - 1) * step > :after AND first BETWEEN ifnull(
            (SELECT max(first) FROM fix_blocks WHERE tag_number = tag_numbers.tag_number AND first <= :after), :after
        ) AND :until ORDER BY tag, first"""
    return map(Block.of_columns, database.execute(query, _values(tags, after, until)))


def recent_rows(
    database: sqlite3.Connection, tags: Collection[str] | None, after: int = -FOR_EVER_MS, until: int = FOR_EVER_MS
) -> list[Row]:
    """Return the fixes that have yet to be packed, by tag and time. They are later than all of their tag's blocks."""
    numbers = f"tag_number IN (SELECT tag_number FROM tag_numbers WHERE {_LISTED})"
    query = f"{_RECENT.format('time')} WHERE time > :after AND time <= :until AND {'TRUE' if tags is None else numbers}"
    rows = database.execute(query, _values(tags, after, until))
    return sorted({row[:2]: row for row in rows}.values())  # two programs may have logged one tag


def blocks_between(
    database: sqlite3.Connection, tags: Collection[str] | None, after: int, until: int
) -> Iterator[Block]:
    """Yield all the fixes of a period, each tag's in order of time."""
    for block in stored_blocks(database, tags, after, until):
        if (part := block.between(after, until)).size:
            yield part
    yield from make_blocks(recent_rows(database, tags, after, until))


def newest_rows(database: sqlite3.Connection, tag: str | None) -> dict[str, Row]:
    """Return each tag's newest fix, or one tag's."""
    only = _only(tag)
    last = "SELECT id FROM fix_blocks WHERE tag_number = tag_numbers.tag_number ORDER BY first DESC LIMIT 1"
    stored = f"""SELECT {COLUMNS} FROM (SELECT tag, ({last}) AS id FROM tag_numbers WHERE {only})
        CROSS JOIN fix_blocks USING (id) CROSS JOIN places USING (place)"""
    newest = {row[0]: Block.of_columns(row).row_at(FOR_EVER_MS) for row in database.execute(stored, {"tag": tag})}
    recent = database.execute(f"{_RECENT.format('max(time)')} WHERE {only} GROUP BY tag_number", {"tag": tag})
    return newest | {row[0]: row for row in recent}


def spans(database: sqlite3.Connection, tag: str | None) -> dict[str, tuple[int, int]]:
    """Return the times of each tag's first and last fix, or of one tag's."""
    only = _only(tag)
    edge = "(SELECT {} FROM fix_blocks WHERE tag_number = tag_numbers.tag_number ORDER BY first {} LIMIT 1)".format
    stored = f"SELECT tag, {edge('first', 'ASC')}, {edge('first + (count - 1) * step', 'DESC')} FROM tag_numbers"
    found = {row[0]: row[1:] for row in database.execute(f"{stored} WHERE {only}", {"tag": tag}) if row[1] is not None}
    recent = "SELECT tag, min(time), max(time) FROM recent_fixes CROSS JOIN tag_numbers USING (tag_number)"
    for name, first, last in database.execute(f"{recent} WHERE {only} GROUP BY tag_number", {"tag": tag}):
        found[name] = found.get(name, (first,))[0], last
    return found


def last_time(database: sqlite3.Connection, tag: str, until: int) -> int:
    """Return the time of a tag's last fix up to a time, or one long ago."""
    packed = next(sampled_rows(database, tag, range(until, until + 1)), None)
    recent = f"SELECT max(time) FROM recent_fixes WHERE tag_number = {TAG_NUMBER} AND time <= ?"
    if not (packed and packed[1] == until) and (found := database.execute(recent, (tag, until)).fetchone()[0]):
        return int(found)
    return packed[1] if packed else -FOR_EVER_MS


def sampled_rows(database: sqlite3.Connection, tag: str, times: range) -> Iterator[Row]:
    """Yield, for each of the times, the tag's newest packed fix that is no later. Each costs one seek."""
    query = f"""
        WITH RECURSIVE samples(at) AS (SELECT :start UNION ALL SELECT at + :step FROM samples WHERE at + :step < :stop)
        SELECT at, {COLUMNS} FROM tag_numbers CROSS JOIN samples CROSS JOIN fix_blocks ON id = (
            SELECT id FROM fix_blocks WHERE tag_number = tag_numbers.tag_number AND first <= at
            ORDER BY first DESC LIMIT 1
        ) CROSS JOIN places USING (place) WHERE tag = :tag"""
    for row in database.execute(query, {"tag": tag, "start": times.start, "stop": times.stop, "step": times.step}):
        yield Block.of_columns(row[1:]).row_at(row[0])


def _block(rows: Sequence[Row]) -> Block:
    tag, first, floor, zone, run = rows[0][:5]
    ranges, codes = packing.pack(list(zip(*rows, strict=True))[5:])
    return Block(tag, floor, zone, run, first, rows[1][1] - first if rows[1:] else 1, len(rows), codes, ranges)


def _only(tag: str | None) -> str:
    return "TRUE" if tag is None else "tag_number = (SELECT tag_number FROM tag_numbers WHERE tag = :tag)"


def _among(tags: Collection[str] | None) -> str:
    return "TRUE" if tags is None else _LISTED


def _values(tags: Collection[str] | None, after: int, until: int) -> dict[str, object]:
    return {"tags": json.dumps(list(tags or ()), ensure_ascii=False), "after": after, "until": until}


def _cm(metres: float | None) -> int | None:
    return None if metres is None else round(100 * metres)


def _metres(cm: int | None) -> float | None:
    return None if cm is None else cm / 100
