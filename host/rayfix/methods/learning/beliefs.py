"""The expectation step: where each scan was probably taken, and how strong its tag is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rayfix.methods.learning.scans import Scans
from rayfix.methods.learning.walking import Walker
from rayfix.methods.radiomap.map import Grid, RadioMap
from rayfix.methods.tracker.model import FURNITURE_SHARE, LEAST_MISS_TRUST, MISS_CHANCES, RESTING_FURNITURE
from rayfix_codegen.storage import Array

WALK_TRUST = 0.5
"""A step's levels share their errors with the last step's, so they count this much."""
SWAY_DB = 1.5
"""How much a carried tag's strength varies from step to step."""
STRENGTH_DB = 4.0
"""How much tags differ."""
LEAST_LIKELIHOOD = 1e-12
BLIND_GROUPS = 4


@dataclass(frozen=True)
class Prior:
    """What is assumed of a tag before its levels are seen."""

    strength_db: float = STRENGTH_DB
    resting_furniture: float = RESTING_FURNITURE


USUAL = Prior()
STRICT = Prior(STRENGTH_DB / 2, 1.0)
"""To a map that is still being guessed, a weak tag sounds like one beyond the anchors. So it takes tags to be more
alike than they are, and to rest on the likely floor."""


@dataclass(frozen=True, eq=False)
class Beliefs:
    cells: Array
    """[scans, cells]"""
    strength_db: Array
    """Of each scan's tag."""
    surprise: Array
    """Of each stretch: minus the log likelihood of its levels."""

    @classmethod
    def of(
        cls, radio_map: RadioMap, scans: Scans, walker: Walker, strength_db: Array | None = None, prior: Prior = USUAL
    ) -> "Beliefs":
        """`strength_db` is from an earlier round."""
        match, walking = _Match(radio_map, scans, prior), scans.walking
        if strength_db is None:
            strength_db = match.strength_db(_normalised(match.likelihood(0, STRENGTH_DB)[0]))
        cells, costs = match.likelihood(strength_db * walking, np.where(walking, SWAY_DB, prior.strength_db))
        costs -= np.where(walking, walker.smooth(cells, scans), np.log(cells.mean(axis=1)))
        cells = _normalised(cells)
        return cls(cells, match.strength_db(cells), scans.summed(costs))

    def places(self, grid: Grid) -> Array:
        """Return [scans, 3]: the mean x and y, and the likeliest floor."""
        return np.column_stack([self.cells @ grid.xy, grid.floor[self.cells.argmax(axis=1)]])


def levelled(radio_map: RadioMap, scans: Scans) -> RadioMap:
    """Return the map for a tag of the traffic's usual strength."""
    some = scans[np.arange(len(scans))[:: len(scans) // 300 + 1]]
    for _ in range(3):
        match = _Match(radio_map, some)
        strength_db = match.strength_db(_normalised(match.likelihood(0, 2 * STRENGTH_DB)[0]))
        radio_map = radio_map.with_dbm(radio_map.every_dbm + np.median(strength_db) * radio_map.used)
    return radio_map


def blind_beliefs(radio_map: RadioMap, scans: Scans, walker: Walker) -> Iterator[tuple[Array, Beliefs]]:
    """Yield each group of anchors, with beliefs that owe nothing to their levels."""
    used = np.flatnonzero(radio_map.used)
    for first in range(min(BLIND_GROUPS, len(used))):
        others = radio_map.used.copy()
        others[group := used[first::BLIND_GROUPS]] = False
        yield group, Beliefs.of(replace(radio_map, used=others), scans, walker)


class _Match:
    """Scans against cells. The errors are taken to be normal, which makes every sum a product of matrices."""

    def __init__(self, radio_map: RadioMap, scans: Scans, prior: Prior = USUAL) -> None:
        self.map, self.scans, self.prior = radio_map, scans, prior
        self.variance = radio_map.noise.sigma_db**2
        self.heard = (np.sqrt(scans.heard) * radio_map.used).astype(np.float32)
        self.count = self.heard.sum(axis=1)
        middle_dbm = np.float32(np.mean(radio_map.noise.strongest_dbm) - 10)  # small numbers keep their precision
        self.expected, self.levels = radio_map.dbm.astype(np.float32) - middle_dbm, scans.dbm - middle_dbm

    def likelihood(self, strength_db: Array | float, doubt_db: Array | float) -> tuple[Array, Array]:
        """Return [scans, cells], at most 1, and each scan's cost in its best cell."""
        scans, heard, expected, grid = self.scans, self.heard, self.expected, self.map.grid
        levels = (self.levels.T - strength_db).T
        trust = np.where(scans.walking, WALK_TRUST * np.minimum(scans.weight, 1), 1)[:, None]
        missing = -LEAST_MISS_TRUST * np.log(np.clip(1 - self.map.noise.chance_heard(self.map.dbm), *MISS_CHANCES))
        furniture = -np.log(FURNITURE_SHARE + (1 - FURNITURE_SHARE) * grid.free)[:, None]
        share = trust / (2 * self.variance)
        of_scans = [heard * share, -2 * heard * levels * share, scans.missed * self.map.used * trust]
        of_scans.append(np.where(scans.walking[:, None], trust / WALK_TRUST, self.prior.resting_furniture))
        of_cells = [expected**2, expected, missing, furniture]
        costs = np.hstack(of_scans, dtype=np.float32) @ np.hstack(of_cells, dtype=np.float32).T
        # In each cell, the tag's strength may be off by whatever suits that cell best, at a price.
        scale = np.sqrt(share / (self.count + self.variance / np.square(doubt_db))[:, None])
        excess = (heard * scale).astype(np.float32) @ expected.T
        excess -= (heard * scale * levels).sum(axis=1, keepdims=True).astype(np.float32)
        costs -= np.square(excess, out=excess)
        least = costs.min(axis=1)
        np.subtract(least[:, None], costs, out=costs)
        np.exp(np.maximum(costs, np.float32(np.log(LEAST_LIKELIHOOD)), out=costs), out=costs)
        return costs, least + (heard * levels**2 * share).sum(axis=1)

    def strength_db(self, cells: Array) -> Array:
        scans, counted = self.scans, self.heard * np.minimum(self.scans.weight, 1)[:, None]
        excess_db = scans.summed((counted * (self.levels - cells @ self.expected)).sum(axis=1))
        strength_db: Array = excess_db / (scans.summed(counted.sum(axis=1)) + self.variance / self.prior.strength_db**2)
        return strength_db[scans.number]


def _normalised(cells: Array) -> Array:
    cells /= cells.sum(axis=1, keepdims=True)
    return cells
