"""Forward-backward smoothing of walks. People keep to a heading for a while, and don't pass through walls."""

import numpy as np
from scipy.sparse import block_diag, csr_array, eye_array
from scipy.sparse.linalg import matrix_power

from rayfix.methods.learning.scans import Scans
from rayfix.methods.radiomap.map import Grid
from rayfix.methods.tracker.model import JUMPS_PER_S
from rayfix_codegen.storage import Array

HEADINGS = ((0,), (1,), (2,), (3,), (0, 2), (0, 3), (1, 2), (1, 3))
"""As sides of a cell, crossed in turn. A tag that stands has a ninth."""
SPEEDS_M_S = (0.3, 0.5, 0.8, 1.2)
USUAL_SPEED_M_S = 0.6
TURNS_PER_S = 0.15
LONGEST_GAP = 6
"""In periods. A longer silence spreads the belief no further."""
AT_ONCE = 60_000
"""Cells times stretches. More would leave the processor's cache."""


class Walker:
    """Beliefs are [headings, cells, stretches]."""

    def __init__(self, grid: Grid, period_s: float, speed_m_s: float = USUAL_SPEED_M_S) -> None:
        self.cells = len(grid)
        self.jumping = np.full(self.cells, JUMPS_PER_S * period_s / self.cells, np.float32)
        self.turning = np.float32(-np.expm1(-TURNS_PER_S * period_s))
        staying = eye_array(self.cells, format="csr")
        strides = [_stride(grid, sides, speed_m_s * period_s) for sides in HEADINGS]
        self.onwards = block_diag([*strides, staying], "csr", np.float32)
        self.backwards = self.onwards.T.tocsr()

    def smooth(self, likelihood: Array, scans: Scans) -> Array:
        """Turn each walking scan's likelihood into its belief, in place. Return each scan's log evidence."""
        evidence = np.zeros(len(scans))
        walks = np.unique(scans.number[scans.walking])
        for some in np.array_split(walks, len(walks) * self.cells // AT_ONCE + 1) if len(walks) else ():
            rows = np.flatnonzero(np.isin(scans.number, some))
            step, walk = scans.step[rows], np.searchsorted(some, scans.number[rows])
            seen = np.ones((step.max() + 1, self.cells, len(some)), np.float32)
            silence = np.zeros((len(seen), len(some)), int)
            seen[step, :, walk], silence[step, walk] = likelihood[rows], scans.silence[rows]
            chances = self._smooth(seen, silence)
            likelihood[rows], evidence[rows] = seen[step, :, walk], np.log(chances[step, walk])
        return evidence

    def _smooth(self, seen: Array, silence: Array) -> Array:
        beliefs = np.empty((len(seen), len(HEADINGS) + 1, *seen.shape[1:]), np.float32)
        chances, belief = np.empty(silence.shape, np.float32), np.full_like(beliefs[0], 1 / beliefs[0, ..., 0].size)
        for step, likelihood in enumerate(seen):
            belief = self._moved(beliefs[step - 1], self.onwards, silence[step]) if step else belief
            chances[step] = (belief.sum(axis=0) * likelihood).sum(axis=0)
            np.multiply(belief, likelihood / chances[step], out=beliefs[step])
        later = np.ones_like(belief)
        for step in reversed(range(len(seen))):
            likelihood, seen[step] = seen[step] / chances[step], np.einsum("hcs,hcs->cs", beliefs[step], later)
            later = self._moved(later * likelihood, self.backwards, silence[step])
        seen /= seen.sum(axis=1, keepdims=True)
        return chances

    def _moved(self, belief: Array, strides: csr_array, silence: Array) -> Array:
        moved = self._period_later(belief, strides)
        for gone in range(min(silence.max(), LONGEST_GAP)):
            moved[..., silence > gone] = self._period_later(moved[..., silence > gone], strides)
        return moved

    def _period_later(self, belief: Array, strides: csr_array) -> Array:
        moved: Array = (strides @ belief.reshape(strides.shape[0], -1)).reshape(belief.shape)
        mean = moved.mean(axis=0)
        turned = self.turning * mean + self.jumping @ mean
        moved *= 1 - self.turning
        moved += turned
        return moved


def _stride(grid: Grid, sides: tuple[int, ...], length_m: float) -> csr_array:
    """Return [to, from]: the chance of each move in one period."""
    cells = ahead = np.arange(len(grid))
    for side in sides:
        ahead = grid.neighbours[ahead, side]
    crossed = length_m / (grid.cell_m * np.sqrt(len(sides)))
    hops = int(crossed / 0.8) + 1
    hop = csr_array((np.full(len(cells), crossed / hops), (ahead, cells)), (len(cells), len(cells)))
    return matrix_power(hop + (1 - crossed / hops) * eye_array(len(cells)), hops)
