"""Keep a resting item's point still, and its label back until there is evidence. Shares are in 256ths.

A point is x, y, layer, label and radius.
"""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.ops.levels import GAP_PARTS
from rayfix_codegen.program import Buffer, Ints, Memory, Op

LENGTHS = [0, 1, 4]
"""Where x, y and the radius are in a point. Kernels find these as the squares of 0, 1 and 2."""
LONGEST_LAG = 1 << 17
"""In sixteenths. It keeps the products within 32 bits."""


@dataclass(frozen=True)
class SteadyPoint(Op):
    """Average a point's lengths for as long as the item rests, and show the average once it has gone some way.

    That way grows with the time at rest. A point that leaps well beyond its radius starts the average afresh.
    """

    count: Buffer
    arrived: Buffer
    fewest_runs: int
    """In sixteenths: how many the average has in it even in motion, except on arrival."""
    most_runs: int
    leap: int
    """The share of the radius that makes a leap."""
    deadband: int
    """The share of the radius that the average must go, once it has `most_runs` in it."""
    runs: Buffer
    """How many to average, in sixteenths, or 0 before the first. It is set to one run when the item arrives."""
    average: Buffer
    """State: x, y and radius, in sixteenths."""
    shown: Buffer
    """State: x, y and radius."""
    point: Buffer
    waited: Buffer | None = None
    patience: int = 0
    """Those of a later WithholdLabel. The points of an item that still waits are too poor to stay in the average."""

    @property
    def waiting(self) -> bool:
        return self.waited is not None

    def run(self, memory: Memory) -> None:
        heard, point, before = memory[self.count] != 0, memory[self.point][:, LENGTHS], memory[self.runs]
        behind = (memory[self.average] - 16 * point).clip(-LONGEST_LAG, LONGEST_LAG)
        leapt = np.abs(behind[:, :2]).max(axis=1, keepdims=True) > (memory[self.average][:, [2]] >> 4) * self.leap >> 4
        afresh = (memory[self.arrived] != 0) | leapt | (memory[self.waited] <= self.patience if self.waited else False)
        runs = np.where(afresh, 16, np.maximum(before, 16))
        averaged = np.where(afresh, 16, np.maximum(before, self.fewest_runs))
        average = 16 * point + ((behind * (4096 - 65_536 // averaged) + 2048) >> 12)
        deadband = (average[:, [2]] * self.deadband >> 12) * (runs - 16) // (16 * self.most_runs)
        moved = np.abs((average >> 4) - memory[self.shown]).max(axis=1, keepdims=True) >= deadband
        memory[self.average] = np.where(heard, average, memory[self.average])
        memory[self.shown] = np.where(heard & moved, average >> 4, memory[self.shown])
        memory[self.runs] = np.where(heard, runs, before)
        memory[self.point][:, LENGTHS] = np.where(memory[self.runs], memory[self.shown], point)

    @staticmethod
    def kernel(
        count: Ints, arrived: Ints, fewest_runs: int, most_runs: int, leap: int, deadband: int, runs: Ints,
        average: Ints, shown: Ints, point: Ints, waited: Ints, waiting: bool, patience: int,
    ) -> None:  # fmt: skip
        if count[0]:
            kept = 4096 - 65_536 // max(runs[0], fewest_runs)
            afresh = arrived[0]
            if waiting:
                afresh = 1 if waited[0] <= patience else afresh
            for axis in range(2):
                behind = average[axis] - 16 * point[axis]
                if afresh or min(abs(behind), LONGEST_LAG) > (average[2] >> 4) * leap >> 4:
                    runs[0] = 16
                    kept = 0
            moved = 0
            for axis in range(3):
                newest = 16 * point[axis * axis]
                behind = average[axis] - newest
                average[axis] = newest + ((max(-LONGEST_LAG, min(behind, LONGEST_LAG)) * kept + 2048) >> 12)
                behind = abs((average[axis] >> 4) - shown[axis])
                moved = max(moved, behind)
            if moved >= (average[2] * deadband >> 12) * (runs[0] - 16) // (16 * most_runs):
                for axis in range(3):
                    shown[axis] = average[axis] >> 4
        if runs[0]:
            for axis in range(3):
                point[axis * axis] = shown[axis]


@dataclass(frozen=True)
class WithholdLabel(Op):
    """Give a new item no label until a run has `enough` levels and no doubt, or has any after `patience` runs."""

    count: Buffer
    enough: int
    unsure: Buffer | None
    patience: int
    silence: Buffer
    waited: Buffer
    """State: the runs from the first with levels to the latest, both included. Past `patience`, the wait is over."""
    point: Buffer

    @property
    def doubting(self) -> bool:
        return self.unsure is not None

    def run(self, memory: Memory) -> None:
        count, before = memory[self.count], memory[self.waited]
        sure = (count >= self.enough) & (memory[self.unsure] == 0 if self.unsure else True)
        waited = np.where(sure, self.patience + 1, before + 1 + memory[self.silence] * (before != 0))
        memory[self.waited] = np.where((count != 0) & (before <= self.patience), waited, before)
        memory[self.point][memory[self.waited][:, 0] <= self.patience, 3] = -1

    @staticmethod
    def kernel(
        count: Ints, enough: int, unsure: Ints, doubting: bool, patience: int, silence: Ints, waited: Ints, point: Ints
    ) -> None:
        if count[0] and waited[0] <= patience:
            waited[0] += 1 + silence[0] if waited[0] else 1
            if count[0] >= enough and (unsure[0] if doubting else 0) == 0:
                waited[0] = patience + 1
        if waited[0] <= patience:
            point[3] = -1


@dataclass(frozen=True)
class WidenPoint(Op):
    """Add to a point's radius a margin, and a length by how long it has been silent.

    A resting item is excused twice its usual gap, and two runs more.
    """

    margin: Buffer | None
    silence: Buffer
    gap: Buffer
    moving: Buffer
    by_silence: Buffer
    point: Buffer

    @property
    def has_margin(self) -> bool:
        return self.margin is not None

    def run(self, memory: Memory) -> None:
        excused = (memory[self.gap] // (GAP_PARTS // 2) + 2) * (256 - memory[self.moving]) >> 8
        grown = memory[self.by_silence].take(memory[self.silence] - excused, mode="clip")
        memory[self.point][:, 4:] += grown + (memory[self.margin] if self.margin else 0)

    @staticmethod
    def kernel(
        margin: Ints, has_margin: bool, silence: Ints, gap: Ints, moving: Ints, by_silence: Ints, point: Ints
    ) -> None:
        overdue = silence[0] - ((gap[0] // (GAP_PARTS // 2) + 2) * (256 - moving[0]) >> 8)
        point[4] += by_silence[max(0, min(overdue, len(by_silence) - 1))] + (margin[0] if has_margin else 0)
