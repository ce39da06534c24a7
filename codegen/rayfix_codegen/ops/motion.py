"""Follow the centres that a grid filter finds. Lengths are in PARTS of a cell, and shares are in 256ths."""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.ops.centres import PARTS
from rayfix_codegen.ops.grid import FIFTH
from rayfix_codegen.program import Buffer, Ints, Memory, Op


@dataclass(frozen=True)
class LearnStride(Op):
    """Keep a running mean of the step from one centre to the next, in proportion as the item moves.

    An item that has just arrived, or was silent for more than `patience` runs, has no stride.
    """

    count: Buffer
    centre: Buffer
    previous: Buffer
    """State: the last centre."""
    moving: Buffer
    arrived: Buffer
    silence: Buffer
    patience: int
    longest: int
    stride: Buffer
    """State: along columns, along rows, and its length."""

    def run(self, memory: Memory) -> None:
        heard, moving = memory[self.count] != 0, memory[self.moving]
        unbroken = (memory[self.arrived] == 0) & (memory[self.silence] <= self.patience) & (moving != 0)
        step = (memory[self.centre] - memory[self.previous]).clip(-self.longest, self.longest) * moving >> 8
        stride = ((5 * memory[self.stride][:, :2] + 3 * step + 4) >> 3) * unbroken
        length = np.abs(stride).max(axis=1) + (np.abs(stride).min(axis=1) * 3 >> 3)
        memory[self.stride] = np.where(heard, np.column_stack([stride, length]), memory[self.stride])
        memory[self.previous] = np.where(heard, memory[self.centre], memory[self.previous])

    @staticmethod
    def kernel(
        count: Ints, centre: Ints, previous: Ints, moving: Ints, arrived: Ints, silence: Ints, patience: int,
        longest: int, stride: Ints,
    ) -> None:  # fmt: skip
        if count[0] == 0:
            return
        unbroken = 1 if arrived[0] == 0 and silence[0] <= patience and moving[0] else 0
        for axis in range(2):
            step = max(-longest, min(centre[axis] - previous[axis], longest)) * moving[0] >> 8
            stride[axis] = ((5 * stride[axis] + 3 * step + 4) >> 3) * unbroken
            previous[axis] = centre[axis]
        across = abs(stride[0])
        along = abs(stride[1])
        stride[2] = max(across, along) + (min(across, along) * 3 >> 3)


@dataclass(frozen=True)
class LeanAhead(Op):
    """Turn a stride into the lean of each of `blurs` blurs, and let less belief linger after a long one."""

    stride: Buffer
    blurs: int
    """At least 1."""
    factors: Buffer
    """By sixteenths of a cell of stride: the share of the lingering that is kept."""
    lean: Buffer
    lingering: Buffer

    def run(self, memory: Memory) -> None:
        stride = memory[self.stride]
        lean = np.minimum(np.abs(stride[:, :2]) * (512 // PARTS) // self.blurs, FIFTH)
        kept = memory[self.factors][np.minimum(stride[:, [2]] // (PARTS // 16), self.factors.size - 1)]
        memory[self.lean] = np.sign(stride[:, :2]) * lean
        memory[self.lingering] = memory[self.lingering] * kept >> 8

    @staticmethod
    def kernel(stride: Ints, blurs: int, factors: Ints, lean: Ints, lingering: Ints) -> None:
        for axis in range(2):
            size = abs(stride[axis]) * (512 // PARTS) // blurs
            lean[axis] = -min(size, FIFTH) if stride[axis] < 0 else min(size, FIFTH)
        sixteenths = stride[2] // (PARTS // 16)
        lingering[0] = lingering[0] * factors[min(sixteenths, len(factors) - 1)] >> 8


@dataclass(frozen=True)
class MeasurePace(Op):
    """Give a margin in proportion to the longest recent stride, which fades in each run that has a level."""

    count: Buffer
    stride: Buffer
    moving: Buffer
    """An item at rest has no pace."""
    kept: int
    """The share of the pace that outlasts a run."""
    per_stride: int
    """The margin for a pace of one cell."""
    pace: Buffer
    margin: Buffer

    def run(self, memory: Memory) -> None:
        longest = np.maximum(memory[self.stride][:, [2]], memory[self.pace] * self.kept >> 8)
        memory[self.pace] = np.where(memory[self.count], longest * (memory[self.moving] != 0), memory[self.pace])
        memory[self.margin] = memory[self.pace] * self.per_stride // PARTS

    @staticmethod
    def kernel(count: Ints, stride: Ints, moving: Ints, kept: int, per_stride: int, pace: Ints, margin: Ints) -> None:
        if count[0] != 0:
            pace[0] = max(stride[2], pace[0] * kept >> 8) if moving[0] else 0
        margin[0] = pace[0] * per_stride // PARTS


@dataclass(frozen=True)
class FindRadius(Op):
    """Give a radius that grows with the spread, with the stride, and the less the item has travelled."""

    spread: Buffer
    stride: Buffer
    travel: Buffer
    base: int
    per_cell: int
    untravelled: int
    """The share that is added with no travel."""
    per_stride: int
    """What is added for a stride of one cell."""
    radius: Buffer

    def run(self, memory: Memory) -> None:
        share = self.untravelled * (256 - memory[self.travel]) >> 8
        length = self.base + memory[self.spread] * self.per_cell // PARTS
        memory[self.radius] = length + (length * share >> 8) + memory[self.stride][:, [2]] * self.per_stride // PARTS

    @staticmethod
    def kernel(
        spread: Ints, stride: Ints, travel: Ints, base: int, per_cell: int, untravelled: int, per_stride: int,
        radius: Ints,
    ) -> None:  # fmt: skip
        share = untravelled * (256 - travel[0]) >> 8
        length = base + spread[0] * per_cell // PARTS
        radius[0] = length + (length * share >> 8) + stride[2] * per_stride // PARTS


@dataclass(frozen=True)
class WritePoint(Op):
    """Write x, y, the chosen group's two labels and a radius. The point is put some strides ahead, within the grid.

    Until a group is chosen, the first stands in.
    """

    centre: Buffer
    stride: Buffer
    leads: Buffer
    """By sixteenths of a cell of stride: the 256ths of it to add."""
    lowest: Buffer
    highest: Buffer
    """The bounds of a column and of a row, in PARTS."""
    cell_size: int
    corner: Buffer
    chosen: Buffer
    labels: Buffer
    radius: Buffer
    point: Buffer

    def run(self, memory: Memory) -> None:
        stride = memory[self.stride]
        lead = memory[self.leads][np.minimum(stride[:, [2]] // (PARTS // 16), self.leads.size - 1)]
        ahead = (memory[self.centre] + (stride[:, :2] * lead >> 8)).clip(memory[self.lowest], memory[self.highest])
        xy = ahead * self.cell_size // PARTS + memory[self.corner]
        labels = memory[self.labels].reshape(-1, 2)[np.maximum(memory[self.chosen][:, 0] - 1, 0)]
        memory[self.point] = np.hstack([xy, labels, memory[self.radius]])

    @staticmethod
    def kernel(
        centre: Ints, stride: Ints, leads: Ints, lowest: Ints, highest: Ints, cell_size: int, corner: Ints,
        chosen: Ints, labels: Ints, radius: Ints, point: Ints,
    ) -> None:  # fmt: skip
        sixteenths = stride[2] // (PARTS // 16)
        lead = leads[min(sixteenths, len(leads) - 1)]
        group = max(chosen[0] - 1, 0)
        for axis in range(2):
            ahead = centre[axis] + (stride[axis] * lead >> 8)
            point[axis] = max(lowest[axis], min(ahead, highest[axis])) * cell_size // PARTS + corner[axis]
            point[2 + axis] = labels[2 * group + axis]
        point[4] = radius[0]
