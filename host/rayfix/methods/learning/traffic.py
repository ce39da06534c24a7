"""Traffic boiled down to the stretches that have something to teach."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rayfix.methods.following.listening import LONGEST_SILENCE, Heard, Listener, held_peaks
from rayfix.methods.visits import Visits
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.storage import Array

STRETCH_PERIODS = 40
MOST_LOOKED_AT = 4000
"""Stretches are drawn at random from a longer recording."""
SETTLING_PERIODS = 4
"""Until a tag has been heard this often, it seems to move whether it does or not."""
STAY_PERIODS = 2.0
"""However long a tag rests, it has shown one place. That counts as this many periods of walking."""
SAME_PLACE_DB = 2.0


@dataclass(frozen=True, eq=False)
class Traffic:
    """Stretches lie side by side, as [steps, stretches, ...]. A step is a period in which the tag was heard."""

    levels: Array
    """A stretch that has ended has none."""
    up: Array
    silences: Array
    """The periods that were left out before each step."""
    weights: Array
    """How much each step counts: 1 in motion, and little at rest."""

    def __len__(self) -> int:
        return int(self.levels.shape[1])

    def __getitem__(self, stretches: Array) -> "Traffic":
        return Traffic(*(values[:, stretches] for values in (self.levels, self.up, self.silences, self.weights)))

    def heard(self, listener: Listener) -> list[Heard]:
        return list(listener.without_holding().replay(self.levels, self.up, self.silences))


def informative_traffic(visits: Visits, listener: Listener, most: int, rng: np.random.Generator) -> Traffic:
    """Return up to `most` stretches: those in motion first, and only one for each place at which tags rest."""
    traffic = _stretches(visits, listener, rng)
    heard = traffic.heard(listener)
    moving, active = np.array([now.moving for now in heard]), np.array([now.any for now in heard])
    settled = active & (active.cumsum(axis=0) > SETTLING_PERIODS)
    moving = np.where(settled, moving, (moving * settled).sum(axis=0) / np.maximum(settled.sum(axis=0), 1))
    weights = (moving + (1 - moving) * STAY_PERIODS / np.maximum(active.sum(axis=0), STAY_PERIODS)) * active
    walks = (moving * active).sum(axis=0) > 0.25 * active.sum(axis=0)
    rests = _distinct(traffic.levels.max(axis=0), np.flatnonzero(~walks & active.any(axis=0)), most)
    kept = np.sort(np.append(np.flatnonzero(walks), rests)[:most]).astype(int)
    return Traffic(traffic.levels, traffic.up, traffic.silences, weights)[kept]


def _stretches(visits: Visits, listener: Listener, rng: np.random.Generator) -> Traffic:
    heard_rows = np.unique(visits.reading_row)
    pieces = [
        piece
        for start, stop in pairwise(np.searchsorted(heard_rows, visits.bounds))
        for piece in np.array_split(heard_rows[start:stop], -(-(stop - start) // STRETCH_PERIODS))
    ]
    pieces = [pieces[index] for index in rng.permutation(len(pieces))[:MOST_LOOKED_AT]]
    shape = max(map(len, pieces)), len(pieces), len(listener.used)
    levels, up, silences = np.full(shape, NOT_HEARD, np.int8), np.ones(shape, bool), np.zeros(shape[:2], int)
    for index, rows in enumerate(pieces):
        rssi = visits.heard(rows[0], rows[-1] + 1)[rows - rows[0]]
        levels[: len(rows), index] = held_peaks(rssi, rows, np.zeros(len(rows)), listener.period_s)
        up[: len(rows), index] = visits.up(rows)
        silences[1 : len(rows), index] = np.minimum(np.diff(rows) - 1, LONGEST_SILENCE)
    return Traffic(levels, up, silences, np.ones(shape[:2]))


def _distinct(peaks_dbm: Array, candidates: Array, most: int) -> Array:
    """Return the candidates whose peaks differ from those of all the earlier ones, whatever the tags' strengths."""
    kept: list[int] = []
    for candidate in candidates:
        both = (peaks_dbm[kept] != NOT_HEARD) & (peaks_dbm[candidate] != NOT_HEARD)
        apart_db = np.ma.array(peaks_dbm[kept] - peaks_dbm[candidate].astype(float), mask=~both)
        alike = np.abs(apart_db - apart_db.mean(axis=1, keepdims=True)).mean(axis=1).filled(np.inf) < SAME_PLACE_DB
        if not (alike & (2 * both.sum(axis=1) > (peaks_dbm[candidate] != NOT_HEARD).sum())).any():
            kept.append(candidate)
        if len(kept) == most:
            break
    return np.array(kept, int)
