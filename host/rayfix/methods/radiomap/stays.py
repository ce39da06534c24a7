"""A survey boiled down to stays: what was heard of one tag while it was at one spot."""

from dataclasses import dataclass, replace

import numpy as np

from rayfix.methods.following.listening import held_peaks
from rayfix.methods.radiomap.area import spacing_m
from rayfix.site.samples import Samples
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.storage import Array

FOLDS = 5
OTHER_FLOOR_M = 1000.0
"""What a floor counts as in a search for near points."""
SPOT_M = 0.5
DENSE_M = 1.5
BLOCK_M = 5.0
"""Points that are closer together than DENSE_M share their errors, so they are held out in blocks of this side."""
LEAST_BLOCKS = 20
MOST_SPOTS = 600
"""For one anchor. The fit's time grows with the cube of this, so a denser survey gets wider spots."""


@dataclass(frozen=True, eq=False)
class Stays:
    samples: Samples
    """With levels in place of readings."""
    stay: Array
    """Of each sample."""
    spot: Array
    """Of each stay."""
    periods: Array
    times_heard: Array
    """[stays, anchors]"""
    mean_dbm: Array
    """[stays, anchors]; 0 where never heard."""
    places: Array
    """[spots, 3]: x, y and floor."""
    fold: Array
    """Of each spot."""

    @classmethod
    def of(cls, levels: Samples, rng: np.random.Generator) -> "Stays":
        heard = levels.rssi != NOT_HEARD
        spot_m = SPOT_M
        while True:
            fold = deal(levels, FOLDS, rng, spot_m)
            spot = number(np.round(levels.xy / spot_m), levels.floor, fold)
            if (totals(spot, heard) > 0).sum(axis=0).max() <= MOST_SPOTS:
                break
            spot_m *= 1.25
        stay = number(spot, levels.track)
        first = np.unique(stay, return_index=True)[1]
        times_heard = totals(stay, heard)
        mean_dbm = totals(stay, np.where(heard, levels.rssi, 0)) / np.maximum(times_heard, 1)
        places = totals(spot, np.column_stack([levels.xy, levels.floor])) / np.bincount(spot)[:, None]
        spot_fold = fold[np.unique(spot, return_index=True)[1]]
        return cls(levels, stay, spot[first], np.bincount(stay), times_heard, mean_dbm, places, spot_fold)

    @property
    def sample_spot(self) -> Array:
        spot: Array = self.spot[self.stay]
        return spot


def as_levels(samples: Samples, period_s: float) -> Samples:
    """Do to a survey what a gateway does to live readings."""
    return replace(samples, rssi=held_peaks(samples.rssi, samples.period, samples.track, period_s))


def standing(samples: Samples) -> Array:
    """Return which samples come from a place at which the tag didn't move."""
    spots_in_place = np.bincount(np.unique(np.column_stack([samples.place, samples.xy]), axis=0)[:, 0].astype(int))
    still: Array = spots_in_place[samples.place] == 1
    return still


def number(*keys: Array) -> Array:
    """Number the distinct rows from 0."""
    return np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()


def totals(group: Array, values: Array) -> Array:
    """Sum the rows of each group."""
    return np.column_stack([np.bincount(group, column) for column in values.T])


def deal(samples: Samples, folds: int, rng: np.random.Generator, spot_m: float = SPOT_M) -> Array:
    """Return each sample's fold. A fold holds whole surveyed points, and whole stretches of a walk."""
    still = standing(samples)
    block = number(np.round(samples.xy / max(spot_m, _block_m(samples[still]))), samples.floor)
    unit = number(np.where(still, block, -1 - samples.place))
    fold: Array = rng.permutation(unit.max() + 1)[unit] % folds
    return fold


def _block_m(samples: Samples) -> float:
    points = np.unique(np.column_stack([samples.xy, samples.floor * OTHER_FLOOR_M]), axis=0)
    step_m = spacing_m(points)
    return min(BLOCK_M, step_m * np.sqrt(len(points) / LEAST_BLOCKS)) if step_m < DENSE_M else 0.0
