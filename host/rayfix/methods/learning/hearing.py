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


@dataclass(frozen=True, eq=False)
class Hearing:
    """One anchor's, in pieces, oldest first."""

    anchor: int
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

    def gain_db(self, which: int, since: int = 0) -> float:
        """Return how much louder than that map the pieces from this one on are."""
        return float(np.average((self.dbm - self.expected_dbm[:, which])[since:], weights=self.weight[since:]))

    def step(self) -> tuple[int, float, float]:
        """Return the scan at which the gain seems to have changed, by how much, and the log odds that it did.

        Only levels from the same spot are compared, since the map's own errors differ from one to the next.
        """
        at_spot = (self.spot[:, None] == np.unique(self.spot)) * self.weight[:, None]
        before, whole = at_spot.cumsum(axis=0) - at_spot, at_spot.sum(axis=0) + 1e-9
        residual_db = self.dbm - self.expected_dbm[:, self.anchor]
        residual_db -= (at_spot > 0) @ (residual_db @ at_spot / whole)
        compared = before * (whole - before) / whole
        balance, is_wide = compared.sum(axis=1), compared.clip(max=1).sum(axis=1) >= FEWEST_SPOTS
        steps_db = (self._mean(residual_db[:, None]) * self.weight_since)[:, 0] / balance.clip(1)
        piece = int((explained := balance * steps_db**2 * is_wide).argmax())
        freedom = max(whole.sum() * (1 - len(whole) / len(self.dbm)), 1)
        variance = (self.weight @ residual_db**2 - explained[piece]) / freedom + LEAST_VARIANCE
        return int(self.scan[piece]), float(steps_db[piece]), float(explained[piece] / 2 / variance)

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
                found.append(Hearing(anchor, *(part[own] for part in parts)))
    return found
