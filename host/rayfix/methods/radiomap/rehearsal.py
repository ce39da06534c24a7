"""Tracks with known positions on which to tune and judge a method: held out of the survey, or simulated."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from rayfix.methods.following.listening import Heard, Listener, hold_periods
from rayfix.methods.radiomap.fitting import Fitted
from rayfix.methods.radiomap.locator import Follower
from rayfix.methods.radiomap.map import DRIFT_DB, Grid, RadioMap
from rayfix.site.samples import Samples
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.storage import Array

SPEEDS_M_S = (0.3, 1.5)
SHADOW_M = 3.0
FADING_M = 0.3
"""Half of the map's error changes over each of these distances."""
OTHER_TAGS = 0.3
OTHER_TAG_DB = 5.0
"""This share of tags isn't of the surveyed kind, and differs by about that much."""
OUTER_WALL_DB = 6.0
DESTINATIONS = 48
HELD_OUT_PERIODS = 15
REPEATED_PERIODS = 5


@dataclass(frozen=True, eq=False)
class Tracks:
    levels: Array
    """int8 [periods, tags, anchors]"""
    truth: Array
    """[periods, tags, 3]: x, y and floor. NaN where it isn't known."""
    single_scans: bool = False
    """Whether most tags were heard just once."""

    @property
    def moved_m(self) -> Array:
        """[periods - 1, tags]"""
        moved_m: Array = np.linalg.norm(np.diff(self.truth, axis=0), axis=2)
        return moved_m

    def heard(self, listener: Listener) -> list[Heard]:
        """Return what the first stage makes of each period. Tuning asks many times, so it is kept."""
        if listener not in self._heard:
            self._heard[listener] = list(listener.without_holding().replay(self.levels))
        return self._heard[listener]

    @cached_property
    def _heard(self) -> dict[Listener, list[Heard]]:
        return {}

    def resting(self) -> "Tracks":
        tags = ~(self.moved_m > 0).any(axis=0)
        return replace(self, levels=self.levels[:, tags], truth=self.truth[:, tags])


def errors_m(estimates: Array, truth: Array) -> Array:
    errors: Array = np.hypot(*(estimates[:, :2] - truth[:, :2]).T)
    return errors


def play(follower: Follower, tracks: Tracks) -> tuple[Array, Array]:
    """Return the estimate and the truth for every period in which a tag's place is known."""
    state, periods = follower.start(tracks.levels.shape[1]), tracks.heard(follower.map.listener(follower.period_s))
    estimates = np.array([follower.step(state, heard) for heard in periods])
    known = ~np.isnan(tracks.truth[..., 0])
    return estimates[known], tracks.truth[known]


def tuning_tracks(fitted: Fitted, most_tags: int, rng: np.random.Generator) -> list[tuple[RadioMap, Tracks]]:
    """Return each fold's tracks, with a map that was fitted without their levels."""
    if fitted.levels is None or fitted.fold is None or fitted.fold_dbm is None or not fitted.fold.any():
        return []
    folds, parts = np.unique(fitted.fold), []
    for fold in folds:
        tracks = cut_tracks(fitted.levels[fitted.fold == fold], most_tags // len(folds), rng)
        parts.append((replace(fitted.map, dbm=fitted.fold_dbm[fold]), tracks))
    return parts


def cut_tracks(levels: Samples, most_tags: int, rng: np.random.Generator) -> Tracks:
    """Return the start of each unbroken recording at a place."""
    begins = np.append(True, (np.diff(levels.track) != 0) | (np.diff(levels.place) != 0))
    run = np.cumsum(begins) - 1
    tag = rng.permutation(run[-1] + 1)[run]
    step = levels.period - levels.period[begins][run]
    kept = (step < HELD_OUT_PERIODS) & (tag < most_tags)
    shape = step[kept].max() + 1, tag[kept].max() + 1
    tracks = Tracks(np.full((*shape, levels.rssi.shape[1]), NOT_HEARD, np.int8), np.full((*shape, 3), np.nan))
    tracks.levels[step[kept], tag[kept]] = levels.rssi[kept]
    tracks.truth[step[kept], tag[kept]] = np.column_stack([levels.xy, levels.floor])[kept]
    # A survey of single scans says nothing of how a fix settles, unless each is heard again, as a resting tag's is.
    repeats = REPEATED_PERIODS if len(tracks.levels) == 1 else 1
    single_scans = bool(np.median(np.bincount(run)) == 1)
    return Tracks(tracks.levels.repeat(repeats, axis=0), tracks.truth.repeat(repeats, axis=0), single_scans)


def aged(tracks: Tracks, rng: np.random.Generator) -> Tracks:
    """Return the tracks as they might be heard months later, and from other tags."""
    heard = tracks.levels != NOT_HEARD
    return replace(tracks, levels=_as_levels(tracks.levels + _change_db(tracks.levels[0], rng), heard))


def simulate(
    radio_map: RadioMap,
    period_s: float,
    periods: int,
    tags: int,
    rng: np.random.Generator,
    apart_m: Array | None = None,
) -> Tracks:
    """A third of the tags rest, a third walk, and a third set off or stop on the way.

    Given the distances between the anchors, near ones share their errors, as two radios of one access point do.
    """
    routes = _Routes(radio_map.grid, rng)
    known = np.column_stack([radio_map.grid.places, radio_map.dbm])
    along = np.stack([routes.follow(known, _distances_m(tag, period_s, periods, rng)) for tag in range(tags)], axis=1)
    return _with_noise(radio_map, along[periods:, :, :3], along[:periods, :, 3:].astype(float), rng, apart_m)


def simulate_outside(radio_map: RadioMap, periods: int, tags: int, rng: np.random.Generator) -> Tracks:
    """Tags rest beyond the nearest ring of places outside. Their truth is the nearest cell."""
    assert radio_map.outside
    places_m, grid = radio_map.outside.places_m, radio_map.grid
    beyond = np.flatnonzero(radio_map.outside.rings)
    floor, place = np.divmod(rows := rng.choice(beyond, tags), len(places_m))
    truth = np.column_stack([grid.xy[KDTree(grid.xy).query(places_m[place, :2])[1]], np.unique(grid.floor)[floor]])
    dbm = radio_map.outside.dbm[rows] - rng.uniform(0, OUTER_WALL_DB, (tags, 1))
    return _with_noise(radio_map, np.tile(truth, (periods, 1, 1)), np.tile(dbm, (periods, 1, 1)), rng)


def _with_noise(
    radio_map: RadioMap, truth: Array, dbm: Array, rng: np.random.Generator, apart_m: Array | None = None
) -> Tracks:
    """`dbm` is [periods, tags, anchors]: what the map expects."""
    noise, tags = radio_map.noise, dbm.shape[1]
    moved_m = np.linalg.norm(np.diff(truth, axis=0, prepend=truth[:1]), axis=2, keepdims=True)
    for length_m in (SHADOW_M, FADING_M):
        errors = _wander(np.exp(-moved_m / length_m), dbm.shape, rng)
        if apart_m is not None:
            errors = errors @ np.linalg.cholesky(np.exp(-apart_m / length_m) + 1e-6 * np.eye(len(apart_m))).T
        dbm += noise.map_db / np.sqrt(2) * errors
    dbm += _change_db(dbm[0], rng) + rng.normal(0, noise.offset_db, (tags, 1))
    heard = (rng.random(dbm.shape) < noise.chance_heard(dbm)) & radio_map.used
    dbm += noise.rest_db * _wander(np.full_like(moved_m, noise.rest_correlation), dbm.shape, rng)
    return Tracks(_as_levels(dbm, heard), truth)


def _as_levels(dbm: Array, heard: Array) -> Array:
    return np.where(heard, np.round(dbm).clip(NOT_HEARD + 1, -1), NOT_HEARD).astype(np.int8)


def _change_db(levels: Array, rng: np.random.Generator) -> Array:
    tags, anchors = levels.shape
    other_tag_db = rng.normal(0, OTHER_TAG_DB, (tags, 1)) * (rng.random((tags, 1)) < OTHER_TAGS)
    change: Array = rng.normal(0, DRIFT_DB, (tags, anchors)) + other_tag_db
    return change


def _wander(correlation: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return standard normal noise with this correlation between each period and the one before."""
    values = rng.standard_normal(shape)
    for period in range(1, len(values)):
        values[period] *= np.sqrt(1 - correlation[period] ** 2)
        values[period] += correlation[period] * values[period - 1]
    return values


def _distances_m(tag: int, period_s: float, periods: int, rng: np.random.Generator) -> Array:
    """Return how far a tag has gone at the middle of each period's hold, and then at each period's end."""
    walking = np.full(periods, tag % 3 > 0)
    if tag % 3 == 2:
        walking = (np.arange(periods) < rng.uniform(0.25, 0.75) * periods) == (tag % 2 == 0)
    ends_m = (np.cumsum(walking) + walking[0] * hold_periods(period_s)) * rng.uniform(*SPEEDS_M_S) * period_s
    return np.append(np.interp(np.arange(periods) - hold_periods(period_s) / 2, np.arange(periods), ends_m), ends_m)


class _Routes:
    """The easiest ways over the grid to some destinations: through doors and round furniture."""

    def __init__(self, grid: Grid, rng: np.random.Generator) -> None:
        self.grid, self.rng = grid, rng
        self.walked_on = (grid.free**4 + 1e-3) / (grid.free**4 + 1e-3).sum()
        self.rested_on = (grid.free + 0.3) / (grid.free + 0.3).sum()
        cell, side = np.nonzero(grid.neighbours != np.arange(len(grid))[:, None])
        beside = grid.neighbours[cell, side]
        effort = (1 + 10 * (1 - grid.free[beside])) * rng.uniform(1, 1.3, len(cell))
        links = csr_array((effort, (cell, beside)), shape=(len(grid), len(grid)))
        destinations = rng.choice(len(grid), DESTINATIONS, p=self.walked_on)
        self.towards = dijkstra(links, indices=destinations, return_predecessors=True)[1]

    def follow(self, known: Array, distances_m: Array) -> Array:
        """Return the rows of `known`, which start with x and y, at these distances along a random route."""
        route = [int(self.rng.choice(len(self.grid), p=self.walked_on if distances_m[0] else self.rested_on))]
        while len(route) < 2 * distances_m[-1] / self.grid.cell_m + 1 and (self.towards[:, route[-1]] >= 0).any():
            towards = self.towards[self.rng.choice(np.flatnonzero(self.towards[:, route[-1]] >= 0))]
            while towards[route[-1]] >= 0:
                route.append(int(towards[route[-1]]))
        # Averaging turns a staircase of cells into a diagonal.
        rows = uniform_filter1d(known[[*route, route[-1]]], 2, axis=0, mode="nearest")
        reached_m = np.append(0, np.cumsum(np.hypot(*np.diff(rows[:, :2], axis=0).T)))
        position = np.interp(distances_m, reached_m, np.arange(len(rows)))
        before, part = position.astype(int), (position % 1)[:, None]
        between: Array = rows[before] * (1 - part) + rows[np.minimum(before + 1, len(rows) - 1)] * part
        return between
