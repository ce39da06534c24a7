"""Links: how strongly each anchor hears the other anchors, and the tags that stay at fixed places."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

import pandas as pd

from rayfix import limits
from rayfix.site.fields import Placed
from rayfix.site.loading import LINKS_FILE
from rayfix.site.lookup import folder_of
from rayfix.site.names import Names
from rayfix.site.readers import is_before, reader_names
from rayfix.site.schema import Site
from rayfix.site.tables import read_table, write_table

COLUMNS = ("tag", "anchor", "rssi", "count", "first", "metres")
FEWEST_READINGS = 3
STALE_M = 0.5
"""A link whose length has changed by more than this was measured with one end elsewhere."""
CHANGED_DB = 2.0
MORE_LINKS = 1.2


class Level(NamedTuple):
    dbm: float
    """The median."""
    readings: int
    first_dbm: float
    """What it was when it was first heard."""


Links = Mapping[tuple[str, str], Level]
"""By the id of the anchor or fixed tag that sends, and that of the anchor that hears it."""
Place = tuple[float, float, int, float]
"""x, y, the floor's index and the height."""


def senders(site: Site) -> dict[str, Place]:
    """Return the place of each anchor and tag that has one. A tag hides an anchor of the same name."""
    tags = set(site.tag_ids)
    return _places(site, [anchor for anchor in site.anchors if anchor.id not in tags]) | _places(site, site.tags)


def _places(site: Site, radios: Iterable[Placed]) -> dict[str, Place]:
    return {
        one.id: (one.x, one.y, site.floor_index(one.floor), site.tag_height if one.z is None else one.z)
        for one in radios
        if one.x is not None and one.y is not None
    }


def lengths_m(site: Site, pairs: Iterable[tuple[str, str]]) -> dict[tuple[str, str], float]:
    """Return the length on the plan of each pair that is a link: two radios of the site that have places."""
    starts, ends = senders(site), _places(site, site.anchors)
    return {
        (sender, anchor): round(math.dist(starts[sender][:2], ends[anchor][:2]), 2)
        for sender, anchor in pairs
        if sender in starts and anchor in ends and sender != anchor
    }


def read_links(site: Site) -> Links:
    """Return those in the site's links.csv that still hold. With no such file there are none."""
    if not (site.folder and (path := site.folder / LINKS_FILE).exists()):
        return {}
    rows, cells = read_table(path, COLUMNS[:3], COLUMNS[3:])
    for column in COLUMNS[:3]:
        cells.require(rows[column])
    rows = rows.reindex(columns=list(COLUMNS)).fillna({"count": FEWEST_READINGS, "first": rows["rssi"]})
    for column in "rssi", "first":
        possible = rows[column].between(limits.WEAKEST_DBM, limits.STRONGEST_DBM)
        cells.refuse(rows[column], ~possible, "is no RSSI, which is in dBm and negative: correct it, or delete the row")
    cells.refuse(
        rows["count"], ~rows["count"].between(0, 1e12), "is no number of readings: correct it, or leave it out"
    )
    for column, ids in ("tag", [*dict.fromkeys(site.tag_ids + site.anchor_ids)]), ("anchor", site.anchor_ids):
        names, known = Names(ids), [*ids, None]
        rows[column] = [known[names.index(name)] for name in rows[column]]
    pairs = list(zip(rows["tag"], rows["anchor"], strict=True))
    now_m = pd.Series(map(lengths_m(site, pairs).get, pairs), rows.index, float)
    return _summary(site, rows[~((rows["metres"] - now_m).abs() > STALE_M)])


def write_links(site: Site, links: Links) -> None:
    rows = [(*pair, *links[pair], metres) for pair, metres in lengths_m(site, links).items()]
    write_table(pd.DataFrame(sorted(rows), columns=list(COLUMNS)).round(2), folder_of(site) / LINKS_FILE)


def split_links(site: Site, readings: pd.DataFrame) -> tuple[Links, pd.DataFrame]:
    """Return the links in what `read_readings` gave, and the rows of the tags that move."""
    fixed = {tag.id: tag.id for tag in site.tags if tag.x is not None}
    names = reader_names(readings, site.anchor_addresses, site.tag_ids) | fixed
    if not (is_link := readings["tag"].isin(list(names))).any():
        return {}, readings
    rows = readings[is_link].assign(tag=lambda rows: rows["tag"].map(names), count=1, first=lambda rows: rows["rssi"])
    for anchor, moved_s in site.move_times.items():
        rows = rows[~(((rows["tag"] == anchor) | (rows["anchor"] == anchor)) & is_before(rows["time"], moved_s))]
    return _summary(site, rows), readings[~is_link]


def _summary(site: Site, rows: pd.DataFrame) -> Links:
    table = rows.groupby(["tag", "anchor"], observed=True).agg({"rssi": "median", "count": "sum", "first": "median"})
    levels = map(Level, table["rssi"].tolist(), map(int, table["count"]), table["first"].tolist())
    return usable(site, dict(zip(table.index, levels, strict=True)))


def usable(site: Site, links: Links) -> dict[tuple[str, str], Level]:
    return {pair: links[pair] for pair in lengths_m(site, links) if links[pair].readings >= FEWEST_READINGS}


def unmoved(before: Site, after: Site, pairs: Collection[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return the links that an edit of the site has left as long as they were."""
    old_m, new_m = lengths_m(before, pairs), lengths_m(after, pairs)
    return [pair for pair in old_m.keys() & new_m.keys() if abs(old_m[pair] - new_m[pair]) <= STALE_M]


def differ(old: Links, new: Links) -> bool:
    """Whether a model should be trained again: links have come or gone, or an anchor's levels have shifted."""
    shared = old.keys() & new.keys()
    shifts_db = defaultdict(list)
    for pair in shared:
        shifts_db[pair[1]].append(new[pair].dbm - old[pair].dbm)
    return (
        max(len(old), len(new)) > MORE_LINKS * len(shared)
        or any(anchor not in shifts_db for _, anchor in new)
        or any(abs(fmean(own)) > CHANGED_DB * max(1, 2 / len(own) ** 0.5) for own in shifts_db.values())
    )


def links_revision(site: Site) -> int | None:
    """Return what changes with the site's links.csv, if it has one. A session rewrites it only when links `differ`."""
    try:
        return (folder_of(site) / LINKS_FILE).stat().st_mtime_ns
    except OSError:
        return None
