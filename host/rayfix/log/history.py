"""Queries of a log's past: fixes, readings, battery levels and alerts."""

import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rayfix.errors import RayfixError
from rayfix.log import fix_blocks, reading_blocks
from rayfix.log.database import reading_any_version, snapshot
from rayfix.log.fix_blocks import Block, Row, to_fix, to_ms
from rayfix.records import Alert, Fix, Reading

MOST_FIXES = 200_000
"""In one answer. An export has no limit."""


class Period(NamedTuple):
    """A fix carries the end of its time, so a period holds those after `start`, up to and including `end`."""

    tag: str | None
    start: float
    end: float

    @property
    def selection(self) -> tuple[list[str] | None, int, int]:
        """The tags, start and end, as `fix_blocks` takes them."""
        return None if self.tag is None else [self.tag], to_ms(self.start), to_ms(self.end)


class Span(NamedTuple):
    tag: str
    first: float
    last: float


class History:
    """Each query opens the log anew, so any thread may ask."""

    def __init__(self, log: Path) -> None:
        self.log = log

    def tags(self) -> set[str]:
        return {tag for (tag,) in self._rows("SELECT tag FROM tags")}

    def erasures(self) -> int:
        return int(self._rows("SELECT count(*) FROM erasures")[0][0])

    def names(self) -> dict[str, str]:
        """Return the name that each tag had when it was last logged."""
        return dict(self._rows("SELECT tag, name FROM tag_numbers WHERE name NOT NULL"))

    def spans(self, tag: str | None = None) -> list[Span]:
        with snapshot(self.log) as database:
            spans = fix_blocks.spans(database, tag)
        return sorted(Span(tag, first / 1000, last / 1000) for tag, (first, last) in spans.items())

    def overlaps(self, period: Period) -> list[Span]:
        """Return the part of the period that each tag's history reaches into."""
        spans = self.spans(period.tag)
        clipped = [Span(tag, max(first, period.start), min(last, period.end)) for tag, first, last in spans]
        return [span for span in clipped if span.first <= span.last]

    def newest_fixes(self, tag: str | None = None, live_only: bool = False) -> list[Fix]:
        """Return each tag's newest fix, or one tag's. With `live_only`, leave it out if it is a replay's."""
        with snapshot(self.log) as database:
            replays = {
                run for (run,) in database.execute("SELECT id FROM runs WHERE replay NOT NULL AND ?", [live_only])
            }
            return [to_fix(row) for row in fix_blocks.newest_rows(database, tag).values() if row[4] not in replays]

    def blocks(self, period: Period) -> Iterator[Block]:
        """Yield the period's fixes, each tag's in order of time. The read lasts until the last is taken."""
        with snapshot(self.log) as database:
            yield from fix_blocks.blocks_between(database, *period.selection)

    def few_blocks(self, period: Period) -> list[Block] | None:
        """Return the period's fixes, or None if there are more than `MOST_FIXES`."""
        blocks, count = [], 0
        for block in self.blocks(period):
            blocks.append(block)
            count += block.size
            if count > MOST_FIXES:
                return None
        return blocks

    def fixes(self, period: Period) -> list[Fix]:
        """Return every fix of the period, by tag and then time."""
        if (blocks := self.few_blocks(period)) is None:
            raise _too_many()
        return [to_fix(row) for block in sorted(blocks, key=lambda block: block.tag) for row in block.rows()]

    def samples(self, period: Period, step_s: float, reach_s: float) -> list[Row]:
        """Every `step_s`, take each tag's newest fix if it is less than `reach_s` old. They are by tag and time."""
        spans = self.overlaps(period)
        if sum(span.last - span.first for span in spans) / step_s > MOST_FIXES:
            raise _too_many()
        (tags, after, until), step, reach = period.selection, to_ms(step_s), to_ms(reach_s)
        taken: dict[tuple[str, int], Row] = {}
        with snapshot(self.log) as database:
            for tag, first, last in spans:
                times = range(to_ms(first) + -to_ms(first) % step, to_ms(last) + reach, step)
                for row in fix_blocks.sampled_rows(database, tag, times) if times else ():
                    taken[tag, -(-row[1] // step)] = row
            for row in fix_blocks.recent_rows(database, tags, after, until + step):
                taken[row[0], -(-row[1] // step)] = row
        return sorted(row for row in taken.values() if after < row[1] <= until and -row[1] % step < reach)

    def run_periods_ms(self) -> dict[int, int]:
        return dict(self._rows("SELECT id, json_extract(legend, '$.period_ms') FROM runs WHERE legend NOT NULL"))

    def went_away(self, tag: str, gaps: Iterable[tuple[float, float]]) -> list[float | None]:
        """For each start and end of a time with no fixes, return when the tag went away since its last, if it did."""
        query = "SELECT time FROM events WHERE time BETWEEN ? AND ? AND tag = ? AND kind = 'away' ORDER BY time LIMIT 1"
        with snapshot(self.log) as database:
            since_last = ((fix_blocks.last_time(database, tag, to_ms(start)) / 1000, end, tag) for start, end in gaps)
            return [(database.execute(query, values).fetchone() or [None])[0] for values in since_last]

    def readings(self, period: Period) -> list[Reading]:
        with snapshot(self.log) as database:
            return reading_blocks.of_tag(database, period.tag or "", period.start, period.end)

    def battery(self, tag: str) -> tuple[int | None, int | None]:
        query = "SELECT millivolts, percent FROM batteries WHERE tag = :tag ORDER BY time DESC LIMIT 1"
        return next(iter(self._rows(query, {"tag": tag})), (None, None))

    def alerts(self, period: Period, most: int) -> list[Alert]:
        """Return the period's alerts, the newest first."""
        clauses = "WHERE time > :start AND time <= :end AND (:tag IS NULL OR tag = :tag) ORDER BY time DESC LIMIT :most"
        with snapshot(self.log) as database:
            return logged_alerts(database, clauses, {**period._asdict(), "most": most})

    def last_gateway(self) -> list[str]:
        """Return the name of the gateway of the last live run, if there was one."""
        query = "SELECT gateway FROM runs WHERE replay IS NULL ORDER BY id DESC LIMIT 1"
        with reading_any_version(self.log) as database:  # it is asked before a writer has upgraded the log
            return [name for (name,) in database.execute(query)]

    def _rows(self, query: str, values: dict[str, Any] | None = None) -> list[Any]:
        with snapshot(self.log) as database:
            return database.execute(query, values or {}).fetchall()


def logged_alerts(database: sqlite3.Connection, clauses: str, values: dict[str, object]) -> list[Alert]:
    rows = database.execute(f"SELECT {', '.join(Alert._fields)} FROM alerts {clauses}", values)
    return [Alert(time, kind, message, bool(active), *subjects) for time, kind, message, active, *subjects in rows]


def _too_many() -> RayfixError:
    return RayfixError(f"that is more than {MOST_FIXES:,} fixes: ask for a shorter period, a longer step, or the CSV")
