"""Refuse times whose pattern shows that they aren't seconds, or have lost their last digits."""

import logging

import numpy as np
import pandas as pd

from rayfix.site.cells import EPOCH_SECONDS, Cells
from rayfix_codegen.storage import Array

logger = logging.getLogger(__name__)

DAY_NUMBERS = ((30_000, 70_000), (723_900, 764_000), (2_445_000, 2_485_000))
"""How a spreadsheet, MATLAB and the Julian date number the days from 1982 to 2091."""
SHORTEST_INTERVAL_S = 0.015
"""Under BLE's shortest advertising interval, which is 20 ms."""
SAMPLE_ROWS = 10_000


def check_days(rows: pd.DataFrame, cells: Cells, alike_in: list[str]) -> None:
    """Refuse times that count days. Rows that are `alike_in` these columns repeat one measurement."""
    # Of files that were joined end to end, one may have been through a spreadsheet.
    is_small = ~rows["time"].between(*EPOCH_SECONDS)
    times = rows["time"][is_small]
    is_date = any(low <= times.min() and times.max() <= high for low, high in DAY_NUMBERS)
    if not (is_date or (times.min() >= 0 and times.max() < 1)):
        return
    sample = rows[is_small].iloc[:SAMPLE_ROWS]
    moments, gaps = np.unique(sample["time"]), _gaps(sample, alike_in)
    fine = moments[~_are_whole(moments * 1000, 1e-4)]
    if (gaps > 0).any():
        is_doubtful = gaps[gaps > 0].median() < (SHORTEST_INTERVAL_S if is_date else 2e-4)
    else:
        is_doubtful = is_date and (len(fine) > 0 or 0 < np.ptp(moments) < 1)
    # Days that are finer than a thousandth, and whole minutes or seconds: no clock of seconds gives those.
    is_clock = len(fine) >= 5 and (_are_whole(fine * 1440, 0.08).all() or _are_whole(fine * 86_400, 0.005).all())
    if is_doubtful or is_clock or (is_date and not is_small.all()):
        kind = "day number" if is_date else "time of day"
        raise cells.error(
            times.index[0],
            f"time {times.iloc[0]:.12g} looks like a spreadsheet's {kind}: give seconds, or ISO 8601 "
            "(the cell format yyyy-mm-dd hh:mm:ss.000). If they are seconds already, write them as ISO 8601",
        )


def check_milliseconds(rows: pd.DataFrame, cells: Cells) -> None:
    """Refuse readings whose rhythm is that of milliseconds, or warn if it may be that of a tag that sleeps."""
    rows = rows.iloc[:SAMPLE_ROWS]
    if rows["time"].between(*EPOCH_SECONDS).any():
        return
    gaps = _gaps(rows, ["tag", "anchor"])
    if len(gaps) < 50 or gaps.median() < 100:
        return
    doubt = cells.error(
        rows.index[0],
        f"an anchor's readings of a tag are about {gaps.median():.0f} apart, so the times look like milliseconds: "
        "give them in seconds. If they are seconds already, write them as ISO 8601",
    )
    # A tag may sleep for minutes, but its anchors then hear each packet within a second of one another.
    if (rows["time"] % 1 == 0).all() or _gaps(rows, ["tag"]).between(1, 60).mean() > 1 / 3:
        raise doubt
    logger.warning("%s", doubt)


def check_resolution(rows: pd.DataFrame, cells: Cells) -> None:
    """Refuse dates that were cut to whole minutes or to a few digits, so that most readings share one."""
    rows = rows.iloc[:SAMPLE_ROWS]
    is_round = rows["time"].between(*EPOCH_SECONDS) & (rows["time"] % 10 == 0)
    if is_round.all() and rows.duplicated(["time", "tag", "anchor"]).mean() > 0.5:
        raise cells.error(
            rows.index[0],
            "the times have lost their seconds, as when a spreadsheet saves them, so most readings share one: "
            "use the original file, or the workbook itself. A table of scans can do without them, with --lone-scans",
        )


def _gaps(rows: pd.DataFrame, alike_in: list[str]) -> "pd.Series[float]":
    return rows.sort_values("time").groupby(alike_in, observed=True)["time"].diff().dropna()


def _are_whole(numbers: Array, tolerance: float) -> Array:
    are_whole: Array = np.abs(numbers - numbers.round()) < tolerance
    return are_whole
