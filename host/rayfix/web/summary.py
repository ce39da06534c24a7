"""Where the time went in a period of history: by zone, by visit, and as a heat map."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rayfix.log.fix_blocks import Block, Row
from rayfix.log.history import History, Period
from rayfix.site.outside import Outlines
from rayfix.site.schema import Site
from rayfix.web.grids import floor_grids
from rayfix_codegen.storage import Array

SAMPLES = 30_000
"""What a period with too many fixes is thinned to."""
LONGEST_GAP_PERIODS = 2.5
"""A visit goes on across one missing fix."""
FINEST_CELL_M = 0.5
MOST_CELLS_ACROSS = 150


class Place(NamedTuple):
    zone: str | None
    outside: bool = False


class Stay(NamedTuple):
    """Fixes in one place, one period after another. Times are milliseconds."""

    place: Place
    start: int
    end: int
    period: int


def summarise(history: History, period: Period, site: Site, now: float) -> dict[str, Any]:
    """One tag's zones and visits are always exact. With too many fixes, the rest comes from samples."""
    periods_ms = defaultdict(lambda: round(1000 * site.period), history.run_periods_ms())
    outlines = Outlines(site)
    spans, blocks, step_s = history.overlaps(period), history.few_blocks(period), None
    if blocks is None:
        step_s = max(site.period, math.ceil(sum(span.last - span.first for span in spans) / SAMPLES))
        fixes = _sampled_table(history.samples(period, step_s, site.period), step_s)
    else:
        fixes = _table(blocks, periods_ms)
    if period.tag is None:
        visits, gaps, totals = [], [], _totals(fixes, outlines)
    else:
        stays = list(_stays(history.blocks(period) if blocks is None else blocks, periods_ms, outlines))
        visits, totals = _visits(stays), defaultdict(float)
        for stay in stays:
            totals[stay.place] += (stay.end - stay.start) / 1000
        gaps = _gaps(history, period._replace(end=min(period.end, now)), visits, site.period)
    zones: defaultdict[str | None, float] = defaultdict(float)
    for place, seconds in totals.items():
        zones[place.zone] += seconds
    return {
        "seconds": round(sum(totals.values()), 3),
        "step": step_s,
        "zones": [{"zone": zone, "seconds": round(zones[zone], 3)} for zone in sorted(zones, key=lambda z: -zones[z])],
        "outside": round(totals.get(Place(None, outside=True), 0), 3),
        "visits": [{**place._asdict(), "start": start / 1000, "end": end / 1000} for place, start, end, _ in visits],
        "gaps": gaps,
        "heat": _heat(fixes.dropna(subset=["x", "y"])),
    }


def _table(blocks: Sequence[Block], periods_ms: dict[int, int]) -> pd.DataFrame:
    """Return each fix's floor, zone, x and y in metres, and the seconds that it stands for."""
    shared = [(block.floor, block.zone or "", periods_ms[block.run] / 1000) for block in blocks]
    table = pd.DataFrame(shared, columns=["floor", "zone", "seconds"]).astype({"floor": "category", "zone": "category"})
    values = [block.values() for block in blocks]
    x, y = (_metres(list(chain.from_iterable(columns[axis] for columns in values))) for axis in (0, 1))
    return table.take(np.repeat(range(len(blocks)), [block.size for block in blocks]).astype(int)).assign(x=x, y=y)


def _sampled_table(rows: Sequence[Row], step_s: float) -> pd.DataFrame:
    table = pd.DataFrame([(row[2], row[3] or "") for row in rows], columns=["floor", "zone"])
    return table.assign(seconds=step_s, x=_metres([row[5] for row in rows]), y=_metres([row[6] for row in rows]))


def _metres(centimetres: Sequence[int | None]) -> Array:
    return np.asarray(np.array(centimetres, float) / 100)


def _totals(fixes: pd.DataFrame, outlines: Outlines) -> dict[Place, float]:
    outside = np.zeros(len(fixes), bool)
    for floor in outlines.by_floor:
        here = ((fixes["floor"] == floor) & (fixes["zone"] == "")).to_numpy()
        outside[here] = outlines.beyond(floor, fixes["x"].to_numpy()[here], fixes["y"].to_numpy()[here])
    totals = fixes.assign(outside=outside).groupby(["zone", "outside"], observed=True, as_index=False)["seconds"].sum()
    return {Place(zone or None, bool(out)): float(seconds) for zone, out, seconds in totals.itertuples(index=False)}


def outside_of_block(block: Block, outlines: Outlines) -> list[bool]:
    """Say of each of its fixes whether it is outside."""
    if block.zone is not None or block.floor not in outlines.by_floor:
        return [False] * block.size
    return list(outlines.beyond(block.floor, *np.array(block.values()[:2], float) / 100).tolist())


def _stays(blocks: Iterable[Block], periods_ms: dict[int, int], outlines: Outlines) -> Iterator[Stay]:
    for block in blocks:
        period, times = periods_ms[block.run], block.times
        for out, same in groupby(outside_of_block(block, outlines)):
            count = len(list(same))
            part, times, place = times[:count], times[count:], Place(block.zone, out)
            if block.step > LONGEST_GAP_PERIODS * period:
                yield from (Stay(place, time - period, time, period) for time in part)
            else:
                yield Stay(place, part[0] - period, part[-1], period)


def _visits(stays: Iterable[Stay]) -> list[Stay]:
    visits: list[Stay] = []
    for stay in stays:
        last = visits[-1] if visits else None
        if last and last.place == stay.place and stay.start - last.end <= (LONGEST_GAP_PERIODS - 1) * stay.period:
            visits[-1] = last._replace(end=stay.end)
        else:
            visits.append(stay)
    return visits


def _gaps(history: History, period: Period, visits: Sequence[Stay], site_period_s: float) -> list[dict[str, Any]]:
    """Return the times with no fix, since the tag's first. In each it was `away`, or else nothing was recording it."""
    gaps = []
    for span in history.spans(period.tag):
        starts = [max(period.start, span.first), *(visit.end / 1000 for visit in visits)]
        ends = [*(visit.start / 1000 for visit in visits), period.end]
        found = [(start, end) for start, end in zip(starts, ends, strict=True) if end - start > 2 * site_period_s]
        for (start, end), left in zip(found, history.went_away(span.tag, found), strict=True):
            left = end if left is None else start if left - start <= 2 * site_period_s else left
            parts = (start, left, False), (left, end, True)
            gaps += [{"start": start, "end": end, "away": away} for start, end, away in parts if start < end]
    return gaps


def _heat(fixes: pd.DataFrame) -> list[dict[str, Any]]:
    if fixes.empty:
        return []
    xy = fixes[["x", "y"]].to_numpy(float)
    cell_m = max(FINEST_CELL_M, round(float(np.ptp(xy, axis=0).max()) / MOST_CELLS_ACROSS, 1))
    column, row = np.floor(xy / cell_m).astype(int).T
    by_cell = fixes.assign(column=column, row=row).groupby(["floor", "column", "row"], observed=True, as_index=False)
    cells = by_cell["seconds"].sum()
    centres = (cells[["column", "row"]].to_numpy() + 0.5) * cell_m
    return floor_grids(cell_m, centres, cells["floor"].to_numpy(object), cells["seconds"].to_numpy(float))
