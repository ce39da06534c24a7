"""What the filter believes about radios and movement, in floating point. `lowering` rounds these to tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rayfix.methods.following.borders import Borders
from rayfix.methods.radiomap.map import Noise, RadioMap
from rayfix_codegen.storage import Array, Stored

TAILS = 16.0
"""Degrees of freedom of the Student's t that levels follow: a wild one costs far less than under a normal law."""
MISS_CHANCES = (0.02, 0.99)
"""However sure the map is, one silent anchor can only count for so much."""
LEAST_MISS_TRUST = 0.1
"""How much silence counts where the radios' range isn't known, or a reader may have gone deaf."""
OUTER_WALL_DB = 3.0
"""What a building's shell typically takes, beyond any walls that are drawn."""
OUTSIDE_SHADOW_DB = 3.0
"""The shadows out there, which no survey has seen."""
RING_COST = 1.2
"""Each ring of places outside is less likely than the one within it, by these log odds."""
FARTHER_COST = 2.5
"""However faint a tag is, it may just be further away than the last ring. That costs this much."""
OUTSIDE_COST = 1.5
SHAPELY_LEVELS = 6
MOST_LEVELS = 12
LEVEL_COST = 0.55
FEW_LEVELS_COST = 0.6
FURNITURE_SHARE = 0.15
"""How likely a tag is to be on furniture, against being on open floor."""
RESTING_FURNITURE = 0.375
"""People walk round furniture, but tags are left on it: at rest it counts only this much."""
JUMPS_PER_S = 0.003
SILENT_JUMPS_PER_S = 0.02
"""How often a tag turns up somewhere else altogether, while it is heard and while it isn't."""
BLUR_VARIANCE = 0.4
"""What one averaging of each cell with its four neighbours adds along each axis, in cells squared."""
MOST_BLURS = 16
RESTING_LOYALTY = 16.0
"""A resting tag changes group only for one that is this many times likelier."""
BRISK_M_S = (0.45, 0.95)
BRISK_LINGERING = 0.2
"""Between those speeds, the belief that lingers falls to this share of its usual amount."""
RESTING_LINGERING = 0.9
MOVING_MEMORY_S = 10.0
LONGEST_STRIDE_M_S = 2.0
HASTE_S = 0.5
"""The radius grows by the way that the tag goes in this time, since it may stop or turn."""
PACE_MEMORY_S = 15.0
"""A tag's pace is its longest stride in about this long."""


def outside_handicap(levels: Array) -> Array:
    """Return the log odds by which so many levels must favour the outside.

    The map is smooth out there, so it fits each level fairly wherever the real one has gone stale. And a few levels
    fit some place there whatever they are, so with those a weak tag would count as a distant one.
    """
    beyond = np.minimum(levels, MOST_LEVELS) - SHAPELY_LEVELS
    handicap: Array = OUTSIDE_COST + np.maximum(LEVEL_COST * beyond, -FEW_LEVELS_COST * beyond)
    return handicap


@dataclass(frozen=True)
class Settings(Stored):
    """What tuning chooses."""

    trust: float = 0.7
    """How much a second's levels count, against independent ones."""
    miss_trust: float = 0.3
    """How much an anchor's silence counts, against a level."""
    caution: float = 1.0
    """The power to which belief is raised before its mean is taken."""
    resting_memory_s: float = 2.0
    """The map's error at a place is the same every second, so a resting tag's evidence is forgotten this soon."""
    speed_m_s: float = 1.2
    """How fast the belief of a moving tag spreads along each axis."""
    lingering: float = 0.5
    """The share of a moving tag's belief that stays where it is for another second: its stay probability."""
    lead_s: float = 0.7
    """Levels are always a little old, so the fix of a brisk tag is put this far ahead."""
    furniture: float = 1.0
    """How much each second on furniture counts against a cell, for a tag that moves."""


@dataclass(frozen=True)
class Widening(Stored):
    """How the radius depends on movement. The defaults are what a model from 0.1.0 has."""

    untravelled: float = 0.8
    """The map's errors average out along a path. Until a tag has made one, its radius is larger by this fraction."""
    pace_s: float = 0.0
    """It also grows by the way that the tag goes in this time at its pace. A fix lags most as a walker turns or sets
    off again, which is just when its stride is short."""

    def factor(self, travel: Array | float) -> Array | float:
        return 1 + self.untravelled * (1 - travel)


@dataclass(frozen=True, eq=False)
class TrackerModel(Stored):
    map: RadioMap
    period_s: float
    group: Array
    """Of each cell. A fix lies in the likeliest group: a floor, or a room that has no polygon."""
    group_floor: Array
    group_zone: Array
    settings: Settings = Settings()
    radius_m: tuple[float, float] = (1.0, 1.5)
    """For a tag that strolls, the radius is the first plus the second times the belief's spread."""
    loyalty: float = 2.0
    """Another group must be this many times likelier to take a moving tag over: the hysteresis."""
    borders: Borders | None = None
    """The zones' polygons, unless the groups say which zone a tag is in."""
    widening: Widening = Widening()

    @property
    def noise(self) -> Noise:
        return self.map.noise

    @property
    def trust(self) -> float:
        return float(self.settings.trust * np.clip(self.period_s, 0.25, 1.5))

    @property
    def blurs(self) -> int:
        if (self.map.grid.neighbours == np.arange(len(self.map.grid))[:, None]).all():
            return 0
        stride = self.settings.speed_m_s * max(self.period_s, np.sqrt(self.period_s)) / self.map.grid.cell_m
        return int(np.clip(round(stride**2 / BLUR_VARIANCE), 1, MOST_BLURS))

    @property
    def pace_kept(self) -> float:
        """The share of a tag's pace that outlasts a period."""
        return PACE_MEMORY_S / (PACE_MEMORY_S + self.period_s)

    @property
    def information(self) -> float:
        """What one level says of a tag's strength, in 1 / dB squared."""
        return (TAILS + 1) / (TAILS + 3) * TAILS / (TAILS - 2) / self.noise.sigma_db**2

    @cached_property
    def cell_costs(self) -> Array:
        costs: Array = -np.log(FURNITURE_SHARE + (1 - FURNITURE_SHARE) * self.map.grid.free)
        return costs * self.settings.furniture * min(self.period_s, 1.5)

    def level_costs(self, excess_db: Array) -> tuple[Array, Array]:
        """Return the cost of a level that is this much above the map, and the tag strength that it argues for."""
        sigma_db, skew = self.noise.sigma_db, self.noise.skew
        from_mode_db = excess_db - 1.6 * skew * sigma_db
        width2 = (TAILS - 2) * (sigma_db * np.where(from_mode_db > 0, 1 - skew, 1 + skew)) ** 2
        cost = self.trust * (TAILS + 1) / 2 * np.log1p(from_mode_db**2 / width2)
        return cost, (TAILS + 1) * from_mode_db / (width2 + from_mode_db**2) / self.information

    def misfit_costs(self, misfit_db: Array, more_db: float) -> Array:
        """Return the cost of an independent level that is this far from the map, either way, with more noise."""
        costs: Array = (TAILS + 1) / 2 * np.log1p(misfit_db**2 / (self.noise.sigma_db**2 + more_db**2) / (TAILS - 2))
        return costs

    def miss_costs(self, expected_dbm: Array) -> Array:
        costs: Array = -np.log(np.clip(1 - self.noise.chance_heard(expected_dbm), *MISS_CHANCES))
        return costs * self.trust * self.settings.miss_trust

    def hysteresis(self, moving: Array) -> Array:
        """Return how many times likelier another group must be."""
        return RESTING_LOYALTY + (self.loyalty - RESTING_LOYALTY) * moving

    def memory(self, moving: Array) -> Array:
        """Return the power to which belief is raised each period."""
        resting, walking = np.exp(-self.period_s / np.array([self.settings.resting_memory_s, MOVING_MEMORY_S]))
        memory: Array = resting + (walking - resting) * moving
        return memory

    def lingering(self, moving: Array) -> Array:
        per_second = RESTING_LINGERING + (self.settings.lingering - RESTING_LINGERING) * moving
        lingering: Array = per_second ** max(self.period_s, 0.5)
        return lingering

    def lingering_factor(self, stride_m: Array) -> Array:
        """Return what the lingering share is multiplied by."""
        return np.interp(stride_m / self.period_s, BRISK_M_S, (1, BRISK_LINGERING))

    def lead(self, stride_m: Array) -> Array:
        """Return by how many strides a fix is put ahead."""
        return np.interp(stride_m / self.period_s, BRISK_M_S, (0, self.settings.lead_s / self.period_s))

    def obstacle_weight(self, moving: Array) -> Array:
        """Return how much the cells' own costs count."""
        return RESTING_FURNITURE + (1 - RESTING_FURNITURE) * moving

    def jump_chance(self, silence: Array) -> Array:
        """`silence` is the number of periods since the tag was last heard, not counting this one."""
        chance: Array = -np.expm1(-self.period_s * (JUMPS_PER_S + SILENT_JUMPS_PER_S * silence))
        return chance
