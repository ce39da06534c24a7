"""A radio map as a model keeps it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rayfix.methods.following.listening import CALM_DB, Listener
from rayfix.methods.following.reporting import enough_levels
from rayfix_codegen.storage import Array, Stored

QUIETEST_DBM = -120
LOUDEST_DBM = -5
DRIFT_DB = 2.0
"""What a survey can't show: how far an anchor's level moves as furniture, people and tags change."""
CALM_PER_REST_DB = 0.45
"""Where resting tags' levels waver more than usual, their unrest is up to this share of that."""


def tidy(dbm: Array) -> Array:
    quarters: Array = np.round(dbm.clip(QUIETEST_DBM, LOUDEST_DBM) * 4).astype(np.float32, "C") / 4
    return quarters


@dataclass(frozen=True, eq=False)
class Grid(Stored):
    """The square cells in which a tag may be, in order of floor."""

    cell_m: float
    corner_m: tuple[float, float]
    """The centre of the cell in column 0 and row 0."""
    column_row: Array
    floor: Array
    neighbours: Array
    """[cells, 4]. Where a wall or the floor's edge is in the way, a cell is its own neighbour."""
    free: Array
    """How much of each cell people can be expected to walk on, from 0 to 1."""

    def __len__(self) -> int:
        return len(self.floor)

    @property
    def xy(self) -> Array:
        xy: Array = self.column_row * self.cell_m + self.corner_m
        return xy

    @property
    def places(self) -> Array:
        """Return [cells, 3]: x, y and floor."""
        return np.column_stack([self.xy, self.floor])


@dataclass(frozen=True)
class Noise(Stored):
    """How levels differ from the map. The defaults are typical of 2.4 GHz radios indoors."""

    map_db: float = 5.5
    """The part that stays while a tag does: shadows and reflections that the map has missed."""
    rest_db: float = 2.5
    """The part that changes with time."""
    rest_correlation: float = 0.6
    """Of that part, from one period to the next."""
    skew: float = 0.15
    """How much wider the weak side is than the mean of both sides, as a fraction."""
    offset_db: float = 10.0
    """How much the surveyed tags differed in strength."""
    strongest_dbm: tuple[float, float] = (-70.0, -64.0)
    """The usual range of a period's strongest level."""
    threshold_dbm: float = -95.0
    softness_db: float = 4.0
    best_chance: float = 0.9
    """The chance of being heard rises to this, along a logistic curve with that middle and width."""

    @property
    def sigma_db(self) -> float:
        return float(np.sqrt(self.map_db**2 + self.rest_db**2 + DRIFT_DB**2))

    def chance_heard(self, dbm: Array) -> Array:
        chance: Array = self.best_chance * (1 + np.tanh((dbm - self.threshold_dbm) / (2 * self.softness_db))) / 2
        return chance


@dataclass(frozen=True, eq=False)
class Outside(Stored):
    """Some places around the building."""

    places_m: Array
    """Rows of x, y, and the radius of a fix there."""
    dbm: Array
    """[floors times places, anchors]: the expected level at each, beside each floor in turn."""

    @property
    def rings(self) -> Array:
        """Return the ring that each row of `dbm` is in. The one nearest to the building is 0."""
        return np.resize(np.unique(self.places_m[:, 2], return_inverse=True)[1], len(self.dbm))

    def beside(self, floors: Array) -> Array:
        """Return the x, y and floor of each row of `dbm`."""
        return np.vstack([np.insert(self.places_m[:, :2], 2, floor, axis=1) for floor in floors])

    def ring(self, number: int) -> Array:
        places_m: Array = self.places_m[self.rings[: len(self.places_m)] == number]
        return places_m


@dataclass(frozen=True, eq=False)
class RadioMap(Stored):
    grid: Grid
    dbm: Array
    """[cells, anchors]: the expected level."""
    used: Array
    """False for an anchor of which nothing is known."""
    noise: Noise = field(default_factory=Noise)
    outside: Outside | None = None

    @property
    def places(self) -> Array:
        """Return the x, y and floor of each cell, and then of each place outside."""
        outside = [self.outside.beside(np.unique(self.grid.floor))] if self.outside else []
        return np.vstack([self.grid.places, *outside])

    @property
    def every_dbm(self) -> Array:
        """Return [places, anchors], as a copy."""
        return np.vstack([self.dbm, *([self.outside.dbm] if self.outside else [])])

    def with_dbm(self, every_dbm: Array) -> "RadioMap":
        """Return the map with these levels at its `places`."""
        dbm, outside_dbm = np.split(tidy(every_dbm), [len(self.grid)])
        return replace(self, dbm=dbm, outside=self.outside and replace(self.outside, dbm=outside_dbm))

    def listener(self, period_s: float) -> Listener:
        return Listener(period_s, tuple(self.used.tolist()), max(CALM_DB, CALM_PER_REST_DB * self.noise.rest_db))

    @property
    def enough_levels(self) -> int:
        return enough_levels(self.noise.chance_heard(self.dbm[:, self.used]).sum(axis=1))

    @cached_property
    def mean_level_range_dbm(self) -> Array:
        """[2, anchors]: the range over the cells of the mean of the strongest level, the two strongest, and so on."""
        strongest_first = -np.sort(-self.dbm, axis=1)
        means = strongest_first.cumsum(axis=1) / np.arange(1, len(self.used) + 1)
        return np.percentile(means, [2, 98], axis=0)
