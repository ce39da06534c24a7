"""Rows of a table of readings that would mislead: those of a reader as a tag, or from where it no longer is."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from rayfix.site.cells import EPOCH_SECONDS
from rayfix.site.names import mac_key
from rayfix.site.schema import Site


def reader_names(readings: pd.DataFrame, anchors: Mapping[str, str], tags: Sequence[str]) -> dict[str, str]:
    """Return the anchor that each name in the column `tag` stands for. `anchors` is as `Site.anchor_addresses`.

    Tags may share the anchors' names by chance, above all where both are numbered. But no reader hears itself, and
    readers hear each other both ways.
    """
    listed = set(tags)
    unlisted = (name for name in readings["tag"].cat.categories if name not in listed)
    if not (names := {name: anchors[mac_key(name)] for name in unlisted if mac_key(name) in anchors}):
        return {}
    rows = readings.loc[readings["tag"].isin(list(names)), ["tag", "anchor"]].drop_duplicates()
    pairs = {(names[tag], anchor) for tag, anchor in rows.itertuples(index=False)}
    if any(sender == anchor for sender, anchor in pairs):
        return {}
    is_mutual = any(pair[::-1] in pairs for pair in pairs)
    return {name: anchor for name, anchor in names.items() if is_mutual or not name.isdecimal()}


def without_readers(readings: pd.DataFrame, anchors: Mapping[str, str], tags: Sequence[str]) -> pd.DataFrame:
    if not (names := list(reader_names(readings, anchors, tags))):
        return readings
    rest = readings[~readings["tag"].isin(names)]
    return rest.assign(tag=rest["tag"].cat.remove_categories(names))


def is_before(times: "pd.Series[float]", moved_s: float) -> "pd.Series[bool]":
    """Return which readings are known to be older than a move. Times from another epoch don't tell."""
    return times.between(EPOCH_SECONDS[0], moved_s, inclusive="left") & math.isfinite(moved_s)


def since_moves(site: Site, readings: pd.DataFrame) -> pd.DataFrame:
    """Return the readings with each anchor down until its move."""
    for anchor, moved_s in site.move_times.items():
        if (older := is_before(readings["time"], moved_s)).any():
            times = [readings["time"].min(), moved_s]
            health = pd.DataFrame({"time": times, "anchor": anchor, "health": ["down", "up"]})
            health = health.reindex(columns=[*dict.fromkeys([*readings, "health"])])
            health = health.astype({column: readings[column].dtype for column in ("tag", "anchor", "rssi")})
            readings = pd.concat([readings[~(older & (readings["anchor"] == anchor))], health], ignore_index=True)
    return readings
