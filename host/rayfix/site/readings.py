"""Read and check a table of readings."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.site.cells import Cells, recode
from rayfix.site.headers import column_key
from rayfix.site.names import Names, exact_key
from rayfix.site.scans import readings_of_scans
from rayfix.site.tables import TableSource, open_table, typed_columns
from rayfix.site.time_units import check_days, check_milliseconds, check_resolution
from rayfix.site.titles import header_fitness, names_radios
from rayfix.text import counted

logger = logging.getLogger(__name__)

READING_COLUMNS = ("time", "tag", "anchor", "rssi")


def read_readings(
    source: TableSource, anchors: Sequence[str], tags: Sequence[str] = (), lone: bool = False
) -> pd.DataFrame:
    """Return the usable rows: time, tag, anchor, rssi. Anchors, and listed tags, take the site's spelling.

    A row with `health` (up or down) and no tag says that an anchor's health changed. A table of scans is read too.
    If `lone`, each scan is a tag of its own.
    """
    names = Names(anchors)

    def fitness(titles: list[str]) -> float:
        return header_fitness(titles) + 0.4 * sum(names.index(title) >= 0 for title in titles)

    table = open_table(source, fitness, ",".join(READING_COLUMNS), numbered=True)
    is_scans = _holds_scans(table.titles, names, lone)
    rows = readings_of_scans(table, anchors, lone) if is_scans else typed_columns(table, READING_COLUMNS, ["health"])
    return clean_readings(rows, table.cells, anchors, tags)


def _holds_scans(titles: Sequence[str], anchors: Names, lone: bool) -> bool:
    """Say whether it is a table of scans. Readings that only lack `tag` aren't, as their tags would merge."""
    keys = set(map(column_key, titles))
    if not keys.issuperset(READING_COLUMNS) and any(anchors.index(title) >= 0 for title in titles):
        return True
    is_ours = "anchor" in keys and ("time" in keys or "tag" not in keys)
    return names_radios(titles) and (lone or not is_ours)


def clean_readings(rows: pd.DataFrame, cells: Cells, anchors: Sequence[str], tags: Sequence[str]) -> pd.DataFrame:
    is_reading = rows["health"].isna() if "health" in rows else pd.Series(True, rows.index)
    cells.require(rows["time"])
    cells.require(rows["anchor"])
    cells.refuse(rows["tag"], is_reading & rows["tag"].isna(), "is missing: fill it in, or delete the row")
    if "health" in rows:
        cells.refuse(rows["health"], ~is_reading & ~rows["health"].isin(["up", "down"]), "is neither up nor down")
    _check_rssi_unit(rows, cells)
    check_days(rows, cells, ["tag", "anchor"])
    check_milliseconds(rows, cells)
    check_resolution(rows, cells)
    names = Names(anchors)
    codes = np.array([names.index(name) for name in rows["anchor"].cat.categories], np.int16)[rows["anchor"].cat.codes]
    rssi = rows["rssi"].round().astype(np.float32)
    unknown = pd.Series(codes < 0, rows.index)
    impossible = is_reading & ~unknown & ~rssi.between(limits.WEAKEST_DBM, limits.STRONGEST_DBM)
    skipped = _describe_skipped(rows, impossible, unknown, cells)
    rows["tag"] = recode(rows["tag"], one_spelling(list(rows["tag"].cat.categories), tags))
    rows["anchor"] = pd.Categorical.from_codes(codes, pd.Index(np.array(anchors, object), dtype=object))
    rows["rssi"] = rssi
    if not skipped:
        return rows
    if (impossible | unknown).all():
        raise RayfixError(f"{cells.origin}: no reading can be used: {skipped}. Check that the file is for this site")
    logger.warning("%s: skipped %s", cells.origin, skipped)
    return rows[~(impossible | unknown)]


def one_spelling(names: list[str], listed: Sequence[str]) -> list[str]:
    """Spell each MAC address and accent one way: as in `listed`, or else as it first comes in `names`."""
    spellings = {exact_key(name): name for name in reversed([*listed, *names])}
    return [spellings[exact_key(name)] for name in names]


def _check_rssi_unit(rows: pd.DataFrame, cells: Cells) -> None:
    positive = rows["rssi"] > 0
    if positive.sum() > (rows["rssi"] < 0).sum():
        cells.refuse(rows["rssi"], positive, "is positive, like most here: RSSI is in dBm, so add its minus sign")
    fraction = rows["rssi"].between(-1, 0, inclusive="neither")
    if 2 * fraction.sum() > len(rows):
        cells.refuse(rows["rssi"], fraction, "is a fraction, like most here: undo the scaling, since RSSI is in dBm")


def _describe_skipped(
    rows: pd.DataFrame, impossible: "pd.Series[bool]", unknown: "pd.Series[bool]", cells: Cells
) -> str:
    parts = []
    if impossible.any():
        first = f"first at {cells.row_word} {impossible.idxmax()}"
        parts.append(f"{counted(impossible.sum(), 'reading')} with an impossible RSSI ({first})")
    if unknown.any():
        strangers = list(rows["anchor"][unknown].unique())
        named = ", ".join(strangers[:5]) + (", ..." if len(strangers) > 5 else "")
        parts.append(f"{counted(unknown.sum(), 'reading')} from unknown anchors ({named})")
    return " and ".join(parts)
