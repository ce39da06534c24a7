"""The error to expect at each place, and over the whole floor."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from rayfix.methods.radiomap.advice import Coverage
from rayfix.methods.radiomap.fitting import Fitted
from rayfix.methods.radiomap.locator import Follower
from rayfix.methods.radiomap.map import Noise
from rayfix.methods.radiomap.rehearsal import errors_m, play, simulate
from rayfix.methods.radiomap.stays import OTHER_FLOOR_M, number, totals
from rayfix_codegen.storage import Array

NEAR_M = 5.0
"""Held-out errors speak for the places within about this distance."""
DOUBTING_PLACES = 4
"""A wider mean counts as this many held-out places, against a narrower one."""
SIMULATED_TAGS = 120
SIMULATED_PERIODS = 12


@dataclass(frozen=True, eq=False)
class Expected:
    cell_m: Array
    mean_m: float | None
    """Over the whole floor. None unless some of the survey was held out."""


def expected_errors(
    follower: Follower, fitted: Fitted, coverage: Coverage, held_out: Array, rng: np.random.Generator
) -> Expected:
    """`held_out` has rows of a true x, y and floor, and the error there.

    Where the survey covers the floor, the error is that of the held-out places nearby. Elsewhere it is that of tags
    that are simulated in a building which differs from the map as an unsurveyed one does.
    """
    grid, scale = fitted.map.grid, np.array([1, 1, OTHER_FLOOR_M])
    uncovered_m = _unsurveyed_error_m(follower, fitted, rng)
    if not len(held_out):
        return Expected(np.full(len(grid), round(uncovered_m, 2), np.float32), None)
    place = number(np.round(held_out[:, :3]))
    places = totals(place, held_out) / np.bincount(place)[:, None]
    uncovered_m = max(uncovered_m, places[:, 3].mean())
    overall_m = (places[:, 3].sum() + DOUBTING_PLACES * uncovered_m) / (len(places) + DOUBTING_PLACES)
    near = np.exp(cdist(grid.places * scale, places[:, :3] * scale, "sqeuclidean") / (-2 * NEAR_M**2))
    covered_m = (near @ places[:, 3] + DOUBTING_PLACES * overall_m) / (near.sum(axis=1) + DOUBTING_PLACES)
    nearest = KDTree(np.column_stack([coverage.xy, coverage.floor]) * scale).query(grid.places * scale)[1]
    beyond = (coverage.distance_m[nearest] / coverage.reach_m - 0.5).clip(0, 1)
    cell_m = covered_m + beyond * np.maximum(uncovered_m - covered_m, 0)
    return Expected(cell_m.round(2).astype(np.float32), float(np.average(cell_m, weights=grid.free + 0.01)))


def _unsurveyed_error_m(follower: Follower, fitted: Fitted, rng: np.random.Generator) -> float:
    building = fitted.plausible
    building = replace(building, noise=replace(building.noise, map_db=max(building.noise.map_db, Noise.map_db)))
    tracks = simulate(building, follower.period_s, SIMULATED_PERIODS, SIMULATED_TAGS, rng)
    return float(errors_m(*play(follower, tracks)).mean())
