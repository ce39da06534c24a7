"""A survey as methods learn from it: one row for each period in which a tag was heard."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from rayfix.errors import RayfixError
from rayfix.site.schema import Site
from rayfix.site.stream import NOT_HEARD, Stream
from rayfix_codegen.storage import Array

STRETCH_S = 15
"""A walk is held out in stretches of this length, and so is a room that has no coordinates."""
RUNNING_M_S = 4.0


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows are in order of track, then period."""

    rssi: Array
    """int8 [rows, anchors]: the period's strongest reading, or NOT_HEARD."""
    xy: Array
    """[rows, 2] metres; NaN where only the room is known."""
    floor: Array
    zone: Array
    """The zone that the survey names, or -1."""
    period: Array
    track: Array
    """An unbroken recording of one tag: a stay at a point, or a walk. In periods that it skips, nothing was heard."""
    place: Array
    """A surveyed point, whoever stood there, or a stretch of a walk: what is held out as one."""
    tag: Array
    moved_rssi: Array
    """The columns of `rssi` for the anchors in `Site.move_times`, as surveyed. In `rssi`, one that moved after any
    of the survey is never heard: its older rows are of another place, and without them it would seem deaf there."""

    @classmethod
    def of(cls, site: Site, survey: pd.DataFrame) -> "Samples":
        """Fold what `read_survey` returned. The site must list the survey's zones."""
        stream = Stream.of(survey, site.period_ms)
        zones = pd.Index(site.zone_names, dtype=object).get_indexer(pd.Index(survey["zone"].astype(object)))
        rows = pd.DataFrame({"tag": stream.tag, "period": stream.period, "zone": zones}, survey.index)
        rows[["x", "y"]] = survey[["x", "y"]].round(3)
        rows["floor"] = survey["floor"].cat.codes.astype(int)
        # A tag may stand at two points within one period, in a survey whose times are made up.
        spot = rows.groupby(["x", "y", "floor", "zone"], dropna=False).ngroup()
        in_period = rows.assign(spot=spot).groupby(["tag", "period"])
        spread = in_period[["x", "y"]].transform("max") - in_period[["x", "y"]].transform("min")
        spread_m = np.hypot(spread["x"], spread["y"])
        rows["part"] = spot.where(spread_m > RUNNING_M_S * site.period, -1)
        groups = rows.groupby(["tag", "part", "period", "floor", "zone"])
        table = groups[["x", "y"]].mean().round(3).reset_index()
        rssi = np.full((len(table), stream.anchors), NOT_HEARD, np.int8)
        np.maximum.at(rssi, (groups.ngroup().to_numpy(), stream.anchor), stream.rssi)
        floor, zone, period, tag = (table[name].to_numpy() for name in ("floor", "zone", "period", "tag"))
        moved = np.array([site.anchor_ids.index(anchor) for anchor in site.move_times], int)
        labels = table[["x", "y"]].to_numpy(), floor, zone, period, *_tracks_and_places(table, site), tag
        samples = cls(rssi, *labels, rssi[:, moved])
        rssi[:, moved[period.min() * site.period < np.array(list(site.move_times.values()))]] = NOT_HEARD
        if not (heard := (rssi != NOT_HEARD).any(axis=1)).any():
            raise RayfixError("every anchor of the survey has moved since: start it afresh, or train with --no-survey")
        return samples if heard.all() else samples[heard]

    @classmethod
    def joined(cls, *parts: "Samples") -> "Samples":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.period)

    def __getitem__(self, rows: Array | slice) -> "Samples":
        return Samples(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def placed(self) -> Array:
        """Which rows have coordinates."""
        placed: Array = ~np.isnan(self.xy[:, 0])
        return placed

    def folds(self, count: int = 5, seed: int = 0) -> Iterator[tuple["Samples", "Samples"]]:
        """Give (training, held out) pairs that hold each place out once. With one place there are none."""
        places, place = np.unique(self.place, return_inverse=True)
        if (count := min(count, len(places))) < 2:
            return
        fold = np.random.default_rng(seed).permutation(len(places))[place] % count
        for held_out in range(count):
            yield self[fold != held_out], self[fold == held_out]

    def digest(self) -> str:
        """Return a hash that changes when the survey does."""
        columns = self.rssi, self.xy, self.floor, self.zone, self.period, self.track, self.place, self.moved_rssi
        parts = (np.asarray(column, "<f8").tobytes() for column in columns)
        return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def _tracks_and_places(table: pd.DataFrame, site: Site) -> tuple[Array, Array]:
    gap = table["period"].diff()
    moved_m = np.hypot(table["x"].diff(), table["y"].diff())
    labels = table[["tag", "part", "floor", "zone"]]
    broken = (labels != labels.shift()).any(axis=1) | (gap > site.away_periods)
    stayed = ~broken & (moved_m == 0)
    standing = stayed | stayed.shift(-1, fill_value=False)
    carried = (moved_m > 0) & standing & standing.shift(fill_value=False) & ((gap > 1) | (moved_m > 0.5))
    track = (broken | carried | (moved_m > RUNNING_M_S * site.period * gap)).cumsum() - 1
    periods = table["period"].groupby(track)
    at_point = (table.groupby(track)[["x", "y"]].transform("nunique") == 1).all(axis=1)
    stretch = (table["period"] - periods.transform("min")) * site.period // STRETCH_S
    point = table.groupby(["x", "y", "floor"], dropna=False).ngroup()
    keys = pd.DataFrame({"walk": track.where(~at_point, -1), "part": stretch.where(~at_point, point)})
    return track.to_numpy(), keys.groupby(["walk", "part"]).ngroup().to_numpy()
