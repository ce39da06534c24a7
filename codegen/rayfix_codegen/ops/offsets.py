"""Learn the offset by which all of an item's levels differ from those that a grid filter expects."""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.ops.atlas import EXPECTED, AtlasOp
from rayfix_codegen.ops.grid import EXCESS_PER_LEVEL, LARGEST_OFFSET, MOST_COST
from rayfix_codegen.ops.levels import ABSENT, active
from rayfix_codegen.program import Buffer, Ints, Memory, Op

MOST_SEEN = 255
MEAN_PER_LEVEL = 512
MOST_MEAN = LARGEST_OFFSET * MEAN_PER_LEVEL
WORTH_PER_SEEN = 13
"""In 64ths of a level: successive levels are alike, so each tells less than an independent one would."""
WEIGHTLESS = 160
"""A cell with this much tempered cost isn't worth weighing."""


@dataclass(frozen=True)
class ChooseOffset(AtlasOp):
    """Give the offset, and its worth, starting afresh for a new item or one whose levels have all stepped.

    A new item's offset is how far its mean level is outside the usual range.
    """

    count: Buffer
    levels: Buffer
    lowest: Buffer
    highest: Buffer
    """The usual range of the mean level less ABSENT, for each count from 1."""
    inputs: Buffer
    """Of each level."""
    cell: Buffer
    """The likeliest, in the last run that had levels."""
    least_step: int
    step_squared: int
    """A step is larger than `least_step`, and its square times the count is larger than this."""
    seen: Buffer
    mean: Buffer
    offset: Buffer
    worth: Buffer

    def run(self, memory: Memory) -> None:
        rows = active(memory, self.count)
        count, seen, mean = (memory[buffer][rows, 0] for buffer in (self.count, self.seen, self.mean))
        levels = memory[self.levels][rows].clip(max=0).astype(np.int32) - ABSENT
        expected = self.bytes_at(self.starts(memory[self.cell][rows]) + EXPECTED + memory.rows(self.inputs, rows))
        expected *= levels != 0
        total = levels.sum(axis=1) + (count >> 1)
        first = total // count - (total // count).clip(memory[self.lowest][count - 1], memory[self.highest][count - 1])
        now = np.where(seen == 0, first, (total - expected.sum(axis=1, dtype=np.int32)) // count)
        step = np.abs(now - ((mean + MEAN_PER_LEVEL // 2) >> 9))
        stepped = (seen != 0) & (step > self.least_step) & (step * step * count > self.step_squared)
        mean = np.where(stepped | (seen == 0), now.clip(-LARGEST_OFFSET, LARGEST_OFFSET) * MEAN_PER_LEVEL, mean)
        seen = np.where(stepped, 1, seen)
        memory[self.mean][rows, 0], memory[self.seen][rows, 0] = mean, seen
        memory[self.offset][rows, 0] = (mean + MEAN_PER_LEVEL // 2) >> 9
        memory[self.worth][rows, 0] = 1 + (seen * WORTH_PER_SEEN >> 4)

    @staticmethod
    def kernel(
        atlas: Ints, pages: Ints, width: int, page_bits: int, count: Ints, levels: Ints, lowest: Ints, highest: Ints,
        inputs: Ints, cell: Ints, least_step: int, step_squared: int, seen: Ints, mean: Ints, offset: Ints,
        worth: Ints,
    ) -> None:  # fmt: skip
        if count[0] == 0:
            return
        total = count[0] >> 1
        lacking = 0
        at = pages[cell[0] >> page_bits] + (cell[0] & (1 << page_bits) - 1) * width + EXPECTED
        for index in range(len(levels)):
            if levels[index] != ABSENT:
                total += min(levels[index], 0) - ABSENT
                lacking += 128 - atlas[at + inputs[index]]
        if seen[0]:
            now = (total + lacking) // count[0] - 128
            step = abs(now - ((mean[0] + MEAN_PER_LEVEL // 2) >> 9))
            if step > least_step and step * step * count[0] > step_squared:
                mean[0] = max(-LARGEST_OFFSET, min(now, LARGEST_OFFSET)) * MEAN_PER_LEVEL
                seen[0] = 1
        else:
            now = total // count[0]
            now -= max(lowest[count[0] - 1], min(now, highest[count[0] - 1]))
            mean[0] = max(-LARGEST_OFFSET, min(now, LARGEST_OFFSET)) * MEAN_PER_LEVEL
        offset[0] = (mean[0] + MEAN_PER_LEVEL // 2) >> 9
        worth[0] = 1 + (seen[0] * WORTH_PER_SEEN >> 4)


@dataclass(frozen=True)
class WeighCells(Op):
    """Weigh each cell by its tempered belief, and by how likely the offset is that it implies.

    That likelihood never enters the belief, so it counts once however long the item stays.
    """

    count: Buffer
    cells: Buffer
    belief: Buffer
    caution: int
    """The 256ths of the belief's costs that count."""
    offset: Buffer
    excess: Buffer
    """Each cell's summed excess. For a cell with any weight, it is left holding the mean."""
    penalties: Buffer
    """The cost of an offset, by half levels."""
    by_cost: Buffer
    """The weight of each cost. The cells' weights must add up to less than 2^22."""
    weights: Buffer
    cell: Buffer
    """State: the first of the heaviest."""

    def run(self, memory: Memory) -> None:
        rows = active(memory, self.count)
        costs = memory[self.belief][rows].astype(np.int16) * np.int32(self.caution) >> 8
        excess = (memory[self.excess][rows] * (16_384 // memory[self.count][rows]) + 8192) >> 14
        sizes = np.abs(EXCESS_PER_LEVEL * memory[self.offset][rows] + excess) >> 1
        penalties = memory[self.penalties].take(sizes, mode="clip")
        costs = np.where(costs < WEIGHTLESS, costs + penalties, 2 * MOST_COST + WEIGHTLESS)
        memory[self.weights][rows] = memory[self.by_cost].take(costs - costs.min(axis=1, keepdims=True), mode="clip")
        memory[self.cell][rows, 0] = memory[self.cells][rows, costs.argmin(axis=1)]
        memory[self.excess][rows] = excess

    @staticmethod
    def kernel(
        count: Ints, cells: Ints, belief: Ints, caution: int, offset: Ints, excess: Ints, penalties: Ints,
        by_cost: Ints, weights: Ints, cell: Ints,
    ) -> None:  # fmt: skip
        if count[0] == 0:
            return
        share = 16_384 // count[0]
        least = 2 * MOST_COST + WEIGHTLESS
        for index in range(len(belief)):
            cost = belief[index] * caution >> 8
            if cost < WEIGHTLESS:
                excess[index] = (excess[index] * share + 8192) >> 14
                size = abs(EXCESS_PER_LEVEL * offset[0] + excess[index]) >> 1
                cost += penalties[min(size, len(penalties) - 1)]
                if cost < least:
                    least = cost
                    cell[0] = cells[index]
            else:
                cost = 2 * MOST_COST + WEIGHTLESS
            weights[index] = cost
        for index in range(len(belief)):
            cost = weights[index] - least
            weights[index] = by_cost[min(cost, len(by_cost) - 1)]


@dataclass(frozen=True)
class LearnOffset(Op):
    """Fold this run's excess, averaged over the cells by weight, into the mean of the levels lately seen."""

    count: Buffer
    weights: Buffer
    excess: Buffer
    offset: Buffer
    seen: Buffer
    mean: Buffer

    def run(self, memory: Memory) -> None:
        rows = active(memory, self.count)
        count, mean = np.minimum(memory[self.count][rows, 0], MOST_SEEN), memory[self.mean][rows, 0]
        weights = memory[self.weights][rows].astype(np.int32)
        total, weight = np.einsum("ij,ij->i", weights, memory[self.excess][rows].astype(np.int32)), weights.sum(axis=1)
        now = np.sign(total) * (4 * np.abs(total) // weight) * (MEAN_PER_LEVEL // EXCESS_PER_LEVEL // 4)
        pull = (now + memory[self.offset][rows, 0] * MEAN_PER_LEVEL - mean) * count
        seen = np.minimum(memory[self.seen][rows, 0] + count, MOST_SEEN)
        memory[self.mean][rows, 0] = (mean + np.sign(pull) * (np.abs(pull) // seen)).clip(-MOST_MEAN, MOST_MEAN)
        memory[self.seen][rows, 0] = seen

    @staticmethod
    def kernel(count: Ints, weights: Ints, excess: Ints, offset: Ints, seen: Ints, mean: Ints) -> None:
        if count[0] == 0:
            return
        total = 0
        weight = 0
        for cell in range(len(weights)):
            if weights[cell]:
                total += weights[cell] * excess[cell]
                weight += weights[cell]
        now = (4 * abs(total) // weight) * (MEAN_PER_LEVEL // EXCESS_PER_LEVEL // 4)
        pull = ((-now if total < 0 else now) + offset[0] * MEAN_PER_LEVEL - mean[0]) * min(count[0], MOST_SEEN)
        seen[0] = min(seen[0] + count[0], MOST_SEEN)
        step = abs(pull) // seen[0]
        mean[0] = max(-MOST_MEAN, min(mean[0] + (-step if pull < 0 else step), MOST_MEAN))
