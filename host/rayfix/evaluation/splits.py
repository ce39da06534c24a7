"""What each method is trained on, and what it is tested on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from rayfix.errors import RayfixError
from rayfix.methods.visits import Visits
from rayfix.site.samples import Samples
from rayfix.site.schema import Site
from rayfix.site.stream import NOT_HEARD, Stream
from rayfix.site.survey import Trial
from rayfix_codegen.storage import Array

CROSS_VALIDATION = "cross-validation"
_SHORTEST_STAY_S = 3


@dataclass(frozen=True, eq=False)
class Holdout:
    """Readings that training never sees, and where their tags were."""

    split: str
    readings: pd.DataFrame
    truth: pd.DataFrame
    """time, tag, x, y, floor, zone; then `unit`, the point or walk that a row belongs to, and `walking`."""

    def as_samples(self, site: Site) -> tuple[Samples, pd.DataFrame]:
        """Fold the readings as a survey is, with no places. Also list each fix due: time, tag, its newest `sample`."""
        stream = Stream.of(self.readings, site.period_ms)
        visits = Visits.of(stream, site.away_periods)
        heard = visits.ages() == 0
        track = np.searchsorted(visits.bounds, np.flatnonzero(heard), side="right")
        rssi, unknown = visits.heard(0, len(heard))[heard], np.full(len(track), -1)
        nowhere = np.full((len(track), 2), np.nan)
        period, tag = visits.period[heard], visits.tag[heard]
        samples = Samples(rssi, nowhere, unknown, unknown, period, track, track, tag, rssi[:, :0])
        due = {
            "time": (visits.period + 1) * site.period_ms / 1000,
            "tag": np.array(stream.tags, object)[visits.tag],
            "sample": np.cumsum(heard) - 1,
        }
        return samples, pd.DataFrame(due)


@dataclass(frozen=True, eq=False)
class Fold:
    """One training, and every test of it."""

    training: Samples | None
    holdouts: tuple[Holdout, ...]


def trial_fold(site: Site, samples: Samples | None, trials: list[Trial]) -> Fold:
    holdouts = []
    for trial in trials:
        readings, truth = trial.read(site)
        _check_overlap(trial, readings, truth, site)
        holdouts.append(Holdout(trial.name, readings, describe_truth(site, truth)))
    return Fold(samples, tuple(holdouts))


def survey_folds(site: Site, samples: Samples, count: int, seed: int) -> list[Fold]:
    """Hold out each surveyed point, or stretch of a walk, once."""
    if count < 2:
        raise RayfixError(f"cross-validation needs at least 2 folds, not {count}")
    pairs = list(samples.folds(count, seed))
    if not pairs:
        raise RayfixError(f"site {site.name} has one surveyed place, so none can be held out: survey more places")
    return [Fold(training, (_as_trial(site, held_out),)) for training, held_out in pairs]


def describe_truth(site: Site, truth: pd.DataFrame) -> pd.DataFrame:
    """Fill in zones from the site's polygons, and group the rows into independent units."""
    rows = truth.astype({"tag": object, "floor": object, "zone": object}).sort_values(
        ["tag", "time"], ignore_index=True
    )
    rows["zone"] = rows["zone"].where(rows["zone"].notna(), zones_at(site, rows))
    arrived = (rows["tag"] != rows["tag"].shift()) | (rows["time"].diff() > site.away_after)
    visit = arrived.cumsum()
    spot = rows[["x", "y"]].round(2).assign(floor=rows["floor"])
    moved = arrived | (spot != spot.shift()).any(axis=1)

    # A tag that is carried from one point to the next mostly stays; a walk's positions mostly last one row.
    stays = rows.assign(visit=visit).groupby(moved.cumsum())
    stays_s = (stays["time"].max() - stays["time"].min()).groupby(stays["visit"].first())
    walking = visit.map((stays_s.size() > 1) & (stays_s.median() < _SHORTEST_STAY_S))
    at_point = ~walking & rows["x"].notna()

    start = rows["time"].groupby(visit).transform("first")
    visits = rows["tag"] + " at " + start.map("{:.0f} s".format)
    points = "(" + spot["x"].map("{:.2f}".format) + ", " + spot["y"].map("{:.2f}".format) + ") on " + spot["floor"]
    visited_once = visit.groupby(rows["tag"]).transform("nunique") == 1
    units = points.where(at_point, rows["tag"].where(visited_once, visits))
    return rows.assign(unit=units, walking=walking & rows["x"].notna())


def zones_at(site: Site, rows: pd.DataFrame) -> Array:
    names = np.full(len(rows), None, object)
    for zone in reversed(site.zones):  # Where zones overlap the first one wins, as on a gateway.
        if zone.polygon:
            inside = shapely.intersects_xy(shapely.Polygon(zone.polygon), rows["x"], rows["y"])
            names[inside & (rows["floor"] == site.floor_ids[site.floor_index(zone.floor)])] = zone.name
    return names


def _as_trial(site: Site, samples: Samples) -> Holdout:
    """Give each recording of each place a tag of its own, so that none starts with knowledge of another."""
    rows = pd.DataFrame({"track": samples.track, "place": samples.place, "period": samples.period})
    periods = (rows["period"] - rows.groupby(["track", "place"])["period"].transform("min")).to_numpy()
    tags = ("place " + rows["place"].astype(str) + "." + rows["track"].astype(str)).to_numpy()
    row, anchor = np.nonzero(samples.rssi != NOT_HEARD)
    readings = {
        "time": (periods[row] + 0.5) * site.period,
        "tag": pd.Categorical(tags[row]),
        "anchor": pd.Categorical.from_codes(anchor, pd.Index(site.anchor_ids, dtype=object)),
        "rssi": samples.rssi[row, anchor],
    }
    truth = {
        "time": (periods + 1) * site.period_ms / 1000,
        "tag": tags,
        "x": samples.xy[:, 0],
        "y": samples.xy[:, 1],
        "floor": np.array(site.floor_ids, object)[samples.floor],
        "zone": np.array([*site.zone_names, None], object)[samples.zone],
    }
    return Holdout(CROSS_VALIDATION, pd.DataFrame(readings), describe_truth(site, pd.DataFrame(truth)))


def _check_overlap(trial: Trial, readings: pd.DataFrame, truth: pd.DataFrame, site: Site) -> None:
    heard = readings.groupby(readings["tag"].astype(object))["time"]
    tags = truth["tag"].astype(object)
    if not truth["time"].between(tags.map(heard.min()), tags.map(heard.max()) + site.away_after).any():
        raise RayfixError(
            f"no row of {trial.truth_path} falls while its tag is heard in {trial.readings_path.name}: "
            "check that both files name the tags alike and use the same clock and time zone"
        )
