"""A log's fixes as CSV. They are stored tag by tag, and put in order of time a window at once."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator

from rayfix.fixes import METRES, NAMES, SECONDS, Cells
from rayfix.log import fix_blocks
from rayfix.log.fix_blocks import Block, to_ms

WINDOW_MS = 20_000_000
"""Shared among the window's tags: 200 s for 100 of them."""

FROM_MS = Cells(lambda ms: SECONDS[ms / 1000])
FROM_CM = Cells(lambda cm: METRES[None if cm is None else cm / 100])


def logged_fixes_csv(
    database: sqlite3.Connection, run: int | None, only_tag: str | None, start: float, end: float
) -> Iterator[str]:
    for window in windows(database, run, only_tag, start, end):
        by_time: defaultdict[int, list[str]] = defaultdict(list)
        for block in window:
            for time, text in zip(block.times, _after_time(block), strict=True):
                by_time[time].append(text)
        times = [(f"\n{FROM_MS[time]},", by_time[time]) for time in sorted(by_time)]
        yield "".join([prefix + prefix.join(texts) for prefix, texts in times])[1:] + "\n"


def windows(
    database: sqlite3.Connection, run: int | None, only_tag: str | None, start: float, end: float
) -> Iterator[list[Block]]:
    """Yield the fixes of a period a stretch of time at once, each in order of tag. No read lasts between them.

    A `run` also has the fixes that a later one replaced.
    """
    after, until = to_ms(start), to_ms(end)
    with database:
        database.execute("BEGIN")
        spans = fix_blocks.spans(database, only_tag)
    upcoming = sorted(((first, tag) for tag, (first, _) in spans.items() if first <= until), reverse=True)
    until = min(until, max((last for _, last in spans.values()), default=after))
    tags: list[str] = []
    while after < until and (upcoming or tags):
        if not tags:
            after = max(after, upcoming[-1][0] - 1)
        while upcoming and upcoming[-1][0] <= after + WINDOW_MS // (len(tags) + 1) + 1:
            tag = upcoming.pop()[1]
            tags += [tag] if spans[tag][1] > after else []
        stop = min(until, after + WINDOW_MS // (len(tags) + 1) + 1)
        with database:
            database.execute("BEGIN")
            blocks = list(fix_blocks.blocks_between(database, tags, after, stop))
            if not blocks:
                stop = max(stop, min([_next_time(database, tags, stop), *(first for first, _ in upcoming[-1:])]) - 1)
            elif run is not None:
                blocks = [block for block in blocks if block.run == run] + _replaced(database, tags, run, after, stop)
        if blocks:
            yield sorted(blocks, key=lambda block: block.tag)
        after = stop
        tags = [tag for tag in tags if spans[tag][1] > after]


def _next_time(database: sqlite3.Connection, tags: list[str], after: int) -> int:
    """Return the time of the tags' first fix after a time."""
    firsts = [row[1] for row in fix_blocks.recent_rows(database, tags, after)]
    for tag in tags:
        for block in fix_blocks.stored_blocks(database, [tag], after, fix_blocks.FOR_EVER_MS):
            firsts.append(block.between(after, block.last).first)
            break
    return min(firsts, default=fix_blocks.FOR_EVER_MS)


def _replaced(database: sqlite3.Connection, tags: list[str], run: int, after: int, until: int) -> list[Block]:
    query = """SELECT time, tag, x, y, floor, zone, radius, age FROM replaced_fixes
        WHERE tag IN (SELECT value FROM json_each(?)) AND time > ? AND time <= ? AND run = ? ORDER BY tag, time"""
    fixes = database.execute(query, (json.dumps(tags, ensure_ascii=False), after / 1000, until / 1000, run))
    return list(fix_blocks.make_blocks(fix_blocks.to_row(fix, run) for fix in fixes))


def _after_time(block: Block) -> list[str]:
    """Return each fix's line, without its time."""
    tag, place = NAMES[block.tag], f"{NAMES[block.floor]},{NAMES[block.zone]}"
    return [
        f"{tag},{FROM_CM[x]},{FROM_CM[y]},{place},{FROM_CM[radius]},{FROM_MS[age]}"
        for x, y, radius, age in zip(*block.values(), strict=True)
    ]
