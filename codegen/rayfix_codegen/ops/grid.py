"""A Bayes filter over cells. Belief is a byte of cost for each cell, of which the least is 0.

COSTS_PER_BIT more cost halves a probability. An operation does nothing to an item whose `count` of levels is 0.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from rayfix_codegen.errors import CodegenError
from rayfix_codegen.ops.levels import ABSENT, active
from rayfix_codegen.program import Buffer, Ints, Memory, Op
from rayfix_codegen.storage import Array

COSTS_PER_BIT = 11
COSTS_PER_NAT = COSTS_PER_BIT / np.log(2)
MOST_COST = 255
MOST_CELLS = 32_768

CERTAIN = 500_000
"""The probability of a cell with no cost. Five of these, times FIFTH, stay under 2^30."""
FIFTH = 204
"""In 1,024ths, rounded down so that no probability ever grows past CERTAIN."""
BLURS_LIMIT = 255
MOST_GAP_BLURS = 3
LOGARITHM_BITS = 9
COARSER_BITS = 5
"""A probability too large for the table of logarithms loses this many bits, once or twice."""

LARGEST_OFFSET = 40
LEVEL_ROWS = 2 * (128 + LARGEST_OFFSET)
EXCESS_PER_LEVEL = 4
MOST_EXCESS = 63
LEVELS_AT_ONCE = 64
HOPELESS = 16_000 << 16
"""After each LEVELS_AT_ONCE the least cost is taken off all sums, and one above this becomes this, with no excess.
So many more costs then fit in 15 bits."""


def logarithm_table() -> Array:
    return np.round(COSTS_PER_BIT * np.log2(CERTAIN / (np.arange(1 << LOGARITHM_BITS) + 0.5)))


@cache
def _every_cost() -> Array:
    """The kernel's logarithm of every probability."""
    probability = np.arange(1 << (LOGARITHM_BITS + 2 * COARSER_BITS))
    steps = np.searchsorted([1 << LOGARITHM_BITS, 1 << (LOGARITHM_BITS + COARSER_BITS)], probability, "right")
    costs: Array = logarithm_table()[probability >> (COARSER_BITS * steps)] - COSTS_PER_BIT * COARSER_BITS * steps
    return costs.astype(np.int16)


@dataclass(frozen=True)
class SpreadBelief(Op):
    """Let belief flow to neighbouring cells, and a little of it to all, and return the costs after that."""

    count: Buffer
    belief: Buffer
    retained: Buffer
    """The 256ths of each cost that are kept."""
    chances: Buffer
    """For each cost, its probability: at most CERTAIN."""
    neighbours: Buffer
    """Four for each cell: in the next column, the previous one, the next row and the previous one."""
    lean: Buffer
    """Towards later columns, and later rows: how many more 1,024ths come from behind. At most FIFTH either way."""
    blurs: int
    silence: Buffer
    """Each run without levels before this one adds as many blurs again, to a limit."""
    lingering: Buffer
    """The 256ths of belief that don't flow."""
    jumping: Buffer
    """What each cell gets, in 65,536ths of the mean probability."""
    logarithms: Buffer
    flowing: Buffer
    """Scratch: twice as many int32 as there are cells."""
    costs: Buffer

    def __post_init__(self) -> None:
        if not 0 <= self.blurs <= BLURS_LIMIT:
            raise CodegenError(f"belief can be blurred 0 to {BLURS_LIMIT} times, not {self.blurs}")

    def run(self, memory: Memory) -> None:
        rows = active(memory, self.count)
        kept = np.ascontiguousarray(memory[self.belief][rows].T) * memory[self.retained][rows, 0].astype(np.uint16)
        before = flowed = memory[self.chances].take((kept + 128) >> 8)
        blurs = self.blurs * np.minimum(memory[self.silence][rows, 0].astype(int) + 1, MOST_GAP_BLURS)
        sides = memory[self.neighbours].reshape(-1, 4).T
        across, along = memory[self.lean][rows].T
        shares = FIFTH - across, FIFTH + across, FIFTH - along, FIFTH + along
        for done in range(blurs.max(initial=0)):
            total = flowed * FIFTH
            for share, side in zip(shares, sides, strict=True):
                total += flowed.take(side, axis=0) * share
            total >>= 10
            flowed = total if done < blurs.min() else np.where(done < blurs, total, flowed)
        mean = (before >> 4).sum(axis=0, dtype=np.int32) // self.belief.size
        anywhere = (mean * memory[self.jumping][rows, 0]) >> 12
        mixed = flowed + (((before - flowed) * memory[self.lingering][rows, 0]) >> 8) + anywhere
        memory[self.costs][rows] = _every_cost().take(np.minimum(mixed, CERTAIN)).T

    @staticmethod
    def kernel(
        count: Ints, belief: Ints, retained: Ints, chances: Ints, neighbours: Ints, lean: Ints, blurs: int,
        silence: Ints, lingering: Ints, jumping: Ints, logarithms: Ints, flowing: Ints, costs: Ints,
    ) -> None:  # fmt: skip
        if count[0] == 0:
            return
        total = 0
        kept = retained[0]
        for cell in range(len(belief)):
            costs[cell] = (belief[cell] * kept + 128) >> 8
            chance = chances[costs[cell]]
            flowing[cell] = chance
            total += chance >> 4
        anywhere = ((total // len(belief)) * jumping[0]) >> 12
        across = lean[0]
        along = lean[1]
        source = 0
        remaining = blurs * min(silence[0] + 1, MOST_GAP_BLURS)
        while remaining:
            target = len(belief) - source
            for cell in range(len(belief)):
                ahead = flowing[source + neighbours[4 * cell]]
                behind = flowing[source + neighbours[4 * cell + 1]]
                total = flowing[source + cell] + ahead + behind
                drift = (behind - ahead) * across
                ahead = flowing[source + neighbours[4 * cell + 2]]
                behind = flowing[source + neighbours[4 * cell + 3]]
                flowing[target + cell] = ((total + ahead + behind) * FIFTH + drift + (behind - ahead) * along) >> 10
            source = target
            remaining -= 1
        stays = lingering[0]
        for cell in range(len(belief)):
            chance = flowing[source + cell]
            chance += (((chances[costs[cell]] - chance) * stays) >> 8) + anywhere
            if chance < 1 << LOGARITHM_BITS:
                costs[cell] = logarithms[chance]
            elif chance < 1 << (LOGARITHM_BITS + COARSER_BITS):
                costs[cell] = logarithms[chance >> COARSER_BITS] - COSTS_PER_BIT * COARSER_BITS
            else:
                costs[cell] = logarithms[min(chance, CERTAIN) >> 2 * COARSER_BITS] - 2 * COSTS_PER_BIT * COARSER_BITS


@dataclass(frozen=True)
class MatchLevels(Op):
    """Sum, for each cell, a table's entry for each level against the level expected there.

    An entry is a cost times 65,536 plus a signed excess, so that one addition sums both. No cost may pass
    MOST_COST, and the excesses of all the levels must fit in 15 bits.
    """

    count: Buffer
    levels: Buffer
    live: Buffer
    offset: Buffer
    """Added to every expected level; at most LARGEST_OFFSET either way."""
    expected: Buffer
    """uint8 [levels, cells], less ABSENT, from 0 to 127."""
    table: Buffer
    """LEVEL_ROWS entries by expected less actual level, with 0 in the middle. Then those for a missing level, by
    what was expected, from ABSENT - LARGEST_OFFSET up."""
    sums: Buffer

    def run(self, memory: Memory) -> None:
        if not len(rows := active(memory, self.count)):
            return
        levels, live = memory[self.levels][rows].astype(np.intp), memory[self.live][rows]
        starts = np.where(levels == ABSENT, LEVEL_ROWS + LARGEST_OFFSET, LEVEL_ROWS // 2 + ABSENT - levels.clip(max=0))
        starts = np.where(live, starts + memory[self.offset][rows], self.table.size)
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(memory[self.table], (0, 128)), 128)
        sums = np.zeros((self.sums.size, len(rows)), np.int32)
        for index, expected in enumerate(memory[self.expected].reshape(self.levels.size, -1)):
            if index and index % LEVELS_AT_ONCE == 0:
                sums = np.minimum(sums - (sums.min(axis=0) >> 16 << 16), HOPELESS)
            sums += np.ascontiguousarray(windows[starts[:, index]].T).take(expected, axis=0)
        memory[self.sums][rows] = sums.T

    @staticmethod
    def kernel(count: Ints, levels: Ints, live: Ints, offset: Ints, expected: Ints, table: Ints, sums: Ints) -> None:
        if count[0] == 0:
            return
        for cell in range(len(sums)):
            sums[cell] = 0
        for index in range(len(levels)):
            if len(levels) > LEVELS_AT_ONCE:  # noqa: SIM102 (a test on literals alone is settled at compile time)
                if index & (LEVELS_AT_ONCE - 1) == 0:
                    least = sums[0]
                    for cell in range(len(sums)):
                        least = min(least, sums[cell])
                    for cell in range(len(sums)):
                        sums[cell] = min(sums[cell] - (least >> 16 << 16), HOPELESS)
            if not live[index]:
                continue
            start = offset[0] + LEVEL_ROWS + LARGEST_OFFSET
            if levels[index] != ABSENT:
                start = offset[0] + LEVEL_ROWS // 2 + ABSENT - min(levels[index], 0)
            row = index * len(sums)
            for cell in range(len(sums)):
                sums[cell] += table[start + expected[row + cell]]


@dataclass(frozen=True)
class UpdateBelief(Op):
    """Add up each cell's costs, less what a change of offset would save there, and make the least 0."""

    count: Buffer
    costs: Buffer
    cell_costs: Buffer
    cell_weight: Buffer
    """The 256ths of `cell_costs` that count."""
    sums: Buffer
    """From MatchLevels. It is left holding the totals."""
    worth: Buffer
    """How many quarters of a level the offset is already known by."""
    saving: int
    """4,096 times the cost saved per summed excess and per unit by which the offset changes. At most 512."""
    belief: Buffer
    excess: Buffer
    """Receives each cell's summed excess."""

    def run(self, memory: Memory) -> None:
        rows = active(memory, self.count)
        sums = memory[self.sums][rows]
        excess = sums.astype(np.int16).astype(np.int32)
        share = 16_384 // (4 * memory[self.count][rows].astype(np.int32) + memory[self.worth][rows])
        change = np.minimum((np.abs(excess) * share) >> 12, MOST_EXCESS)
        totals = ((sums - excess) >> 16) - ((change * np.abs(excess) * self.saving) >> 12)
        totals += memory[self.costs][rows] + (memory[self.cell_costs] * memory[self.cell_weight][rows] >> 8)
        memory[self.belief][rows] = np.minimum(totals - totals.min(axis=1, keepdims=True), MOST_COST)
        memory[self.excess][rows] = excess

    @staticmethod
    def kernel(
        count: Ints, costs: Ints, cell_costs: Ints, cell_weight: Ints, sums: Ints, worth: Ints, saving: int,
        belief: Ints, excess: Ints,
    ) -> None:  # fmt: skip
        if count[0] == 0:
            return
        share = 16_384 // (4 * count[0] + worth[0])
        weight = cell_weight[0]
        least = 1 << 20
        for cell in range(len(belief)):
            cost = (sums[cell] + 32_768) >> 16
            summed = sums[cell] - (cost << 16)
            excess[cell] = summed
            summed = abs(summed)
            change = (summed * share) >> 12
            cost += costs[cell] + (cell_costs[cell] * weight >> 8)
            cost -= (min(change, MOST_EXCESS) * summed * saving) >> 12
            sums[cell] = cost
            least = min(least, cost)
        for cell in range(len(belief)):
            cost = sums[cell] - least
            belief[cell] = min(cost, MOST_COST)
