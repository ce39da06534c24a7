"""What each anchor heard, beside what it should have heard, going by where the other anchors put the tags."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rayfix.methods.learning.beliefs import blind_beliefs
from rayfix.methods.learning.scans import Scans
from rayfix.methods.learning.walking import Walker
from rayfix.methods.radiomap.map import RadioMap
from rayfix.methods.radiomap.stays import number, totals
from rayfix_codegen.storage import Array

PIECE_STEPS = 6
"""Steps that are closer together share their errors, so they count as one piece of evidence."""
FEWEST_PIECES = 12
SPOT_M = 3.0
FEWEST_SPOTS = 8
"""In fewer, a shadow can pass for any change."""
RATES = (0.6, 1.5)
"""How much steeper than a map the levels may fall."""
LEAST_VARIANCE = 2.0
NEAR_DB = 20.0
"""A tag is near an anchor where its map is within this much of its loudest."""


@dataclass(frozen=True, eq=False)
class Hearing:
    """One anchor's, in pieces, oldest first."""

    anchor: int
    passes: Array
    """The scans at which a tag was near its place, whether or not it heard them."""
    scan: Array
    """The first of each piece."""
    spot: Array
    weight: Array
    dbm: Array
    expected_dbm: Array
    """[pieces, maps]: by each anchor's map, and then by some others."""

    @property
    def spots(self) -> int:
        return len(np.unique(self.spot))

    @cached_property
    def variances(self) -> Array:
        """[pieces, maps]: of the levels from each piece on, about each map with any gain."""
        levels, expected = (self.dbm - self.dbm.mean())[:, None], self.expected_dbm - self.dbm.mean()
        level, expectation = self._mean(levels), self._mean(expected)
        spread, together = self._mean(expected**2) - expectation**2, self._mean(levels * expected) - level * expectation
        rate = (together / spread.clip(1e-6)).clip(*RATES)
        variances: Array = self._mean(levels**2) - level**2 - 2 * rate * together + rate**2 * spread + LEAST_VARIANCE
        return variances

    @cached_property
    def weight_since(self) -> Array:
        return np.cumsum(self.weight[::-1])[::-1, None]

    def since(self, piece: int) -> int:
        """Return the first scan after a change at this piece. One at the first is older than all the traffic."""
        return int(self.scan[piece]) if piece else 0

    def misfit(self, piece: int, other: int) -> float:
        """Return how many times the variance about another anchor's map is that about its own, from this piece on."""
        return float(self.variances[piece, self.anchor] / self.variances[piece, other])

    def gains_db(self, piece: int = 0) -> Array:
        """Return how much louder than each map the pieces from this one on are."""
        gains_db: Array = np.average((self.dbm[:, None] - self.expected_dbm)[piece:], 0, self.weight[piece:])
        return gains_db

    @cached_property
    def is_comparable(self) -> Array:
        """For each piece, whether enough spots were heard both before it and from it on."""
        is_comparable: Array = self._compared.clip(max=1).sum(axis=1) >= FEWEST_SPOTS
        return is_comparable

    def step(self) -> tuple[int, float, float]:
        """Return the scan at which the gain seems to have changed, by how much, and the log odds that it did.

        Only levels from the same spot are compared, since the map's own errors differ from one to the next.
        """
        at_spot, balance = self._at_spot, self._compared.sum(axis=1)
        whole, residual_db = at_spot.sum(axis=0) + 1e-9, self.dbm - self.expected_dbm[:, self.anchor]
        residual_db -= (at_spot > 0) @ (residual_db @ at_spot / whole)
        steps_db = (self._mean(residual_db[:, None]) * self.weight_since)[:, 0] / balance.clip(1)
        piece = int((explained := balance * steps_db**2 * self.is_comparable).argmax())
        freedom = max(whole.sum() * (1 - len(whole) / len(self.dbm)), 1)
        variance = (self.weight @ residual_db**2 - explained[piece]) / freedom + LEAST_VARIANCE
        return int(self.scan[piece]), float(steps_db[piece]), float(explained[piece] / 2 / variance)

    @cached_property
    def _at_spot(self) -> Array:
        """[pieces, spots]: each piece's weight, at its own spot."""
        at_spot: Array = (self.spot[:, None] == np.unique(self.spot)) * self.weight[:, None]
        return at_spot

    @cached_property
    def _compared(self) -> Array:
        """[pieces, spots]: the weight of the difference between the levels before each piece, and from it on."""
        before, whole = self._at_spot.cumsum(axis=0) - self._at_spot, self._at_spot.sum(axis=0) + 1e-9
        compared: Array = before * (whole - before) / whole
        return compared

    def _mean(self, values: Array) -> Array:
        means: Array = np.cumsum((self.weight[:, None] * values)[::-1], axis=0)[::-1] / self.weight_since
        return means


def hearings(radio_map: RadioMap, scans: Scans, walker: Walker, other_dbm: Array) -> list[Hearing]:
    """`other_dbm` is [cells, maps]. An anchor that heard little is left out."""
    starts = scans.step % PIECE_STEPS == 0
    starts |= np.diff(scans.number, prepend=-1) > 0
    piece, maps_dbm, found = np.cumsum(starts) - 1, np.hstack([radio_map.dbm, other_dbm]), []
    steps, weight = np.bincount(piece), np.bincount(piece, scans.weight / PIECE_STEPS + ~scans.walking).clip(max=1)
    for group, beliefs in blind_beliefs(radio_map, scans, walker):
        cells = (totals(piece, beliefs.cells) / steps[:, None]).astype(np.float32)
        expected_dbm, floor = cells @ maps_dbm, radio_map.grid.floor[cells.argmax(axis=1)]
        spot = number(np.round(cells @ radio_map.grid.xy / SPOT_M), floor)
        for anchor in group.tolist():
            heard = np.bincount(piece, scans.heard[:, anchor])
            summed = np.bincount(piece, scans.heard[:, anchor] * (scans.dbm[:, anchor] - beliefs.strength_db))
            own = heard > steps / 2
            if weight @ own >= FEWEST_PIECES and len(np.unique(spot[own])) >= FEWEST_SPOTS:
                parts = np.flatnonzero(starts), spot, weight, summed / heard.clip(1e-9), expected_dbm
                is_near = expected_dbm[:, anchor] > radio_map.dbm[:, anchor].max() - NEAR_DB
                found.append(Hearing(anchor, parts[0][is_near], *(part[own] for part in parts)))
    return found
