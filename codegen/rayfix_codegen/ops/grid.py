"""A Bayes filter over some cells of a grid: those that `nearby.GatherCells` lists, each in a slot.

Belief is a byte of cost for each of the likeliest cells. COSTS_PER_BIT more cost halves a probability. An operation
does nothing to an item whose `count` of levels is 0.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from rayfix_codegen.errors import CodegenError
from rayfix_codegen.ops.atlas import COST, EXPECTED, AtlasOp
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
IGNORED_ROW = LEVEL_ROWS + 128 + 2 * LARGEST_OFFSET
MOST_LEVELS = 64
"""The costs of so many fit in 15 bits, as do their excesses."""
RANK_BITS = 2
"""Cells are ranked by their costs without these low bits."""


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
    """Let belief flow between the near cells, and a little of it to all, and return the costs after that."""

    count: Buffer
    belief: Buffer
    """Of the cells that were kept, which have the first slots. The last is the least likely."""
    edge: int
    """Another near cell starts with this much more cost than that, and a cell that isn't near with MOST_COST."""
    retained: Buffer
    """The 256ths of each cost that are kept."""
    chances: Buffer
    """For each cost, its probability: at most CERTAIN."""
    near: Buffer
    sides: Buffer
    lean: Buffer
    """Towards later columns, and later rows: how many more 1,024ths come from behind. At most FIFTH either way."""
    blurs: int
    silence: Buffer
    """Each run without levels before this one adds as many blurs again, to a limit."""
    lingering: Buffer
    """The 256ths of belief that don't flow."""
    jumping: Buffer
    """What each cell gets, in 65,536ths of the mean probability of all `grid_cells`."""
    grid_cells: int
    logarithms: Buffer
    flowing: Buffer
    """Scratch: twice as many int32 as there can be near cells."""
    costs: Buffer

    def __post_init__(self) -> None:
        if not 0 <= self.blurs <= BLURS_LIMIT:
            raise CodegenError(f"belief can be blurred 0 to {BLURS_LIMIT} times, not {self.blurs}")

    def run(self, memory: Memory) -> None:
        rows, most = active(memory, self.count), self.sides.size // 4
        belief, is_near = (
            memory[self.belief][rows].astype(np.int32),
            np.arange(self.costs.size) < memory[self.near][rows],
        )
        costs = np.repeat(np.minimum(belief[:, -1:] + self.edge, MOST_COST), self.costs.size, axis=1)
        costs[:, : self.belief.size] = belief
        chances = memory[self.chances].take(
            (np.where(is_near, costs, MOST_COST) * memory[self.retained][rows] + 128) >> 8
        )
        before = flowed = chances[:, :most]
        blurs = self.blurs * np.minimum(memory[self.silence][rows].astype(int) + 1, MOST_GAP_BLURS)
        sides = memory[self.sides][rows].reshape(-1, most, 4).transpose(2, 0, 1) + most * np.arange(len(rows))[:, None]
        across, along = np.hsplit(memory[self.lean][rows], 2)
        shares = FIFTH - across, FIFTH + across, FIFTH - along, FIFTH + along
        for done in range(blurs.max(initial=0)):
            total = flowed * FIFTH
            for share, side in zip(shares, sides, strict=True):
                total += flowed.take(side) * share
            flowed = np.where(done < blurs, total >> 10, flowed)
        mean = (chances * is_near >> 4).sum(axis=1, dtype=np.int32, keepdims=True) // self.grid_cells
        mixed = flowed + (((before - flowed) * memory[self.lingering][rows]) >> 8)
        chances[:, :most] = np.where(is_near[:, :most], mixed, before)
        chances += (mean * memory[self.jumping][rows]) >> 12
        memory[self.costs][rows] = _every_cost().take(np.minimum(chances, CERTAIN))

    @staticmethod
    def kernel(
        count: Ints, belief: Ints, edge: int, retained: Ints, chances: Ints, near: Ints, sides: Ints, lean: Ints,
        blurs: int, silence: Ints, lingering: Ints, jumping: Ints, grid_cells: int, logarithms: Ints, flowing: Ints,
        costs: Ints,
    ) -> None:  # fmt: skip
        if count[0] == 0:
            return
        total = 0
        size = near[0]
        kept = retained[0]
        beyond = min(belief[len(belief) - 1] + edge, MOST_COST)
        for slot in range(size):
            cost = ((belief[slot] if slot < len(belief) else beyond) * kept + 128) >> 8
            costs[slot] = cost
            chance = chances[cost]
            flowing[slot] = chance
            total += chance >> 4
        anywhere = ((total // grid_cells) * jumping[0]) >> 12
        across = lean[0]
        along = lean[1]
        source = 0
        remaining = blurs * min(silence[0] + 1, MOST_GAP_BLURS)
        while remaining:
            target = len(flowing) // 2 - source
            for slot in range(size):
                ahead = flowing[source + sides[4 * slot]]
                behind = flowing[source + sides[4 * slot + 1]]
                total = flowing[source + slot] + ahead + behind
                drift = (behind - ahead) * across
                ahead = flowing[source + sides[4 * slot + 2]]
                behind = flowing[source + sides[4 * slot + 3]]
                flowing[target + slot] = ((total + ahead + behind) * FIFTH + drift + (behind - ahead) * along) >> 10
            source = target
            remaining -= 1
        stays = lingering[0]
        beyond = chances[(MOST_COST * kept + 128) >> 8]
        for slot in range(len(costs)):
            chance = beyond
            if slot < size:
                chance = flowing[source + slot]
                chance += ((chances[costs[slot]] - chance) * stays) >> 8
            chance += anywhere
            if chance < 1 << LOGARITHM_BITS:
                costs[slot] = logarithms[chance]
            elif chance < 1 << (LOGARITHM_BITS + COARSER_BITS):
                costs[slot] = logarithms[chance >> COARSER_BITS] - COSTS_PER_BIT * COARSER_BITS
            else:
                costs[slot] = logarithms[min(chance, CERTAIN) >> 2 * COARSER_BITS] - 2 * COSTS_PER_BIT * COARSER_BITS


@dataclass(frozen=True)
class MatchLevels(AtlasOp):
    """Sum, for each cell, a table's entry for each level against the level expected there.

    An entry is a cost times 65,536 plus a signed excess, so that one addition sums both. No cost may pass MOST_COST,
    and no excess MOST_EXCESS.
    """

    count: Buffer
    levels: Buffer
    live: Buffer
    inputs: Buffer
    """Of each level."""
    offset: Buffer
    """Added to every expected level; at most LARGEST_OFFSET either way."""
    rows: Buffer
    table: Buffer
    """LEVEL_ROWS entries by expected less actual level, with 0 in the middle. Then those for a missing level, by
    what was expected, from ABSENT - LARGEST_OFFSET up. Then, from IGNORED_ROW, 128 zeros."""
    firsts: Buffer
    """Scratch: an int32 for each level."""
    sums: Buffer

    def __post_init__(self) -> None:
        if self.levels.size > MOST_LEVELS:
            raise CodegenError(f"at most {MOST_LEVELS} levels can be matched, not {self.levels.size}")

    def run(self, memory: Memory) -> None:
        items = active(memory, self.count)
        levels, inputs = memory[self.levels][items].astype(np.int32), memory.rows(self.inputs, items)
        firsts = np.where(levels == ABSENT, LEVEL_ROWS + LARGEST_OFFSET, LEVEL_ROWS // 2 + ABSENT - levels.clip(max=0))
        firsts = np.where(memory[self.live][items], firsts + memory[self.offset][items], IGNORED_ROW)
        expected = self.bytes_at(memory[self.rows][items, None] + (inputs[..., None] + np.intp(EXPECTED)))
        memory[self.sums][items] = memory[self.table].take(expected + firsts[..., None]).sum(axis=1, dtype=np.int32)

    @staticmethod
    def kernel(
        atlas: Ints, count: Ints, levels: Ints, live: Ints, inputs: Ints, offset: Ints, rows: Ints, table: Ints,
        firsts: Ints, sums: Ints,
    ) -> None:  # fmt: skip
        if count[0] == 0:
            return
        for index in range(len(levels)):
            first = offset[0] + LEVEL_ROWS + LARGEST_OFFSET
            if levels[index] != ABSENT:
                first = offset[0] + LEVEL_ROWS // 2 + ABSENT - min(levels[index], 0)
            firsts[index] = first if live[index] else IGNORED_ROW
        for slot in range(len(sums)):
            at = rows[slot] + EXPECTED
            total = 0
            for index in range(len(levels)):
                total += table[firsts[index] + atlas[at + inputs[index]]]
            sums[slot] = total


@dataclass(frozen=True)
class UpdateBelief(AtlasOp):
    """Add up each cell's costs, less what a change of offset would save there, and make the least 0."""

    count: Buffer
    costs: Buffer
    rows: Buffer
    cell_weight: Buffer
    """The 256ths of a cell's own cost that count."""
    sums: Buffer
    """From MatchLevels."""
    worth: Buffer
    """How many quarters of a level the offset is already known by."""
    saving: int
    """4,096 times the cost saved per summed excess and per unit by which the offset changes. At most 512."""
    posterior: Buffer
    excess: Buffer
    """Receives each cell's summed excess."""

    def run(self, memory: Memory) -> None:
        items = active(memory, self.count)
        sums = memory[self.sums][items]
        excess = sums.astype(np.int16).astype(np.int32)
        share = 16_384 // (4 * memory[self.count][items].astype(np.int32) + memory[self.worth][items])
        change = np.minimum((np.abs(excess) * share) >> 12, MOST_EXCESS)
        totals = ((sums - excess) >> 16) - ((change * np.abs(excess) * self.saving) >> 12)
        own = self.bytes_at(memory[self.rows][items] + COST) * memory[self.cell_weight][items] >> 8
        totals += memory[self.costs][items] + own
        memory[self.posterior][items] = np.minimum(totals - totals.min(axis=1, keepdims=True), MOST_COST)
        memory[self.excess][items] = excess

    @staticmethod
    def kernel(
        atlas: Ints, count: Ints, costs: Ints, rows: Ints, cell_weight: Ints, sums: Ints, worth: Ints, saving: int,
        posterior: Ints, excess: Ints,
    ) -> None:  # fmt: skip
        if count[0] == 0:
            return
        share = 16_384 // (4 * count[0] + worth[0])
        weight = cell_weight[0]
        least = 1 << 20
        for slot in range(len(posterior)):
            cost = (sums[slot] + 32_768) >> 16
            summed = sums[slot] - (cost << 16)
            excess[slot] = summed
            summed = abs(summed)
            change = (summed * share) >> 12
            cost += costs[slot] + (atlas[rows[slot] + COST] * weight >> 8)
            cost -= (min(change, MOST_EXCESS) * summed * saving) >> 12
            sums[slot] = cost
            least = min(least, cost)
        for slot in range(len(posterior)):
            cost = sums[slot] - least
            posterior[slot] = min(cost, MOST_COST)


@dataclass(frozen=True)
class KeepBelief(Op):
    """Keep the likeliest cells and their costs, by rank and then in the order of their slots.

    The first of the likeliest cells that aren't near has the first rank, however unlikely it is. So the next run tries
    the cells around it, and evidence for a distant place can add up.
    """

    count: Buffer
    cells: Buffer
    near: Buffer
    posterior: Buffer
    places: Buffer
    """Scratch: a byte for each rank."""
    kept: Buffer
    belief: Buffer

    def run(self, memory: Memory) -> None:
        items, order = active(memory, self.count), np.arange(self.cells.size)
        posterior, is_far = memory[self.posterior][items], order >= memory[self.near][items]
        scout = np.where(is_far, posterior.astype(np.int32), MOST_COST + 1).argmin(axis=1, keepdims=True)
        ranks = np.where(is_far & (order == scout), 0, posterior >> RANK_BITS)
        slots = np.argsort(ranks, kind="stable")[:, : self.kept.size]
        memory[self.kept][items] = np.take_along_axis(memory[self.cells][items], slots, axis=1)
        memory[self.belief][items] = np.take_along_axis(posterior, slots, axis=1)

    @staticmethod
    def kernel(count: Ints, cells: Ints, near: Ints, posterior: Ints, places: Ints, kept: Ints, belief: Ints) -> None:
        if count[0] == 0:
            return
        scout = near[0]
        first = scout + 1
        for slot in range(first, len(cells)):
            if posterior[slot] < posterior[scout]:
                scout = slot
        for rank in range(len(places)):
            places[rank] = 0
        for slot in range(len(cells)):
            places[0 if slot == scout else posterior[slot] >> RANK_BITS] += 1
        total = 0
        for rank in range(len(places)):
            ranked = places[rank]
            places[rank] = total
            total += ranked
        for slot in range(len(cells)):
            index = 0 if slot == scout else posterior[slot] >> RANK_BITS
            place = places[index]
            if place < len(kept):
                places[index] = place + 1
                kept[place] = cells[slot]
                belief[place] = posterior[slot]
