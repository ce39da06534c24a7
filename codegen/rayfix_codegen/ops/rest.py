"""Tell rest from motion by how the peaks of an item's levels change. Shares are in 256ths.

A resting source's levels scatter, and the more so the fewer packets make each. Their peak over several runs doesn't.
"""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.ops.levels import ABSENT, GAP_PARTS
from rayfix_codegen.program import Buffer, Ints, Memory, Op

FRACTION_BITS = 4
"""Running means, and unrest, are in sixteenths of a level."""
BLOCK_TICKS = 4
MEAN_TICKS = 8
LARGEST_CHANGE = 5 << FRACTION_BITS
"""A running mean is never further than this from its peak, so it soon settles, and one wild level counts little."""
FIRST_UNREST = 3 << FRACTION_BITS


@dataclass(frozen=True)
class MeasureUnrest(Op):
    """Keep each level's peak over the last one to two blocks of ticks, its running mean, and how far apart they are.

    A tick is a run with levels that comes at least `tick` runs after the last.
    """

    levels: Buffer
    count: Buffer
    silence: Buffer
    tick: int
    clock: Buffer
    """State: the ticks so far, less whole blocks once there are enough; and the runs since the last."""
    blocks: Buffer
    """State: each level's peak less ABSENT in this block, then in the one before."""
    usual: Buffer
    """State: each running mean less ABSENT, or 0."""
    unrest: Buffer

    def run(self, memory: Memory) -> None:
        heard, size = memory[self.count] != 0, self.levels.size
        ticks, runs = np.hsplit(memory[self.clock].astype(np.int32), 2)
        runs = runs + (memory[self.silence] + 1) * heard
        ticked = heard & ((runs >= self.tick) | (ticks == 0))
        newer, older = memory[self.blocks][:, :size], memory[self.blocks][:, size:]
        rolled = ticked & (ticks % BLOCK_TICKS == 0)
        older[:] = np.where(rolled, newer, older)
        newer[:] = np.maximum(newer * ~rolled, memory[self.levels].astype(np.int32) - ABSENT)
        peaks, usual = np.maximum(newer, older).astype(np.int32) << FRACTION_BITS, memory[self.usual]
        known = (peaks != 0) & (usual != 0)
        change = (peaks - usual).clip(-LARGEST_CHANGE, LARGEST_CHANGE) * known
        kept = 256 - 256 // np.minimum(ticks + 1, MEAN_TICKS)
        memory[self.usual] = np.where(ticked, peaks - (change * kept >> 8), usual)
        compared, unrest = known.sum(axis=1, keepdims=True), memory[self.unrest]
        mean = np.where(compared, np.abs(change).sum(axis=1, keepdims=True) // np.maximum(compared, 1), FIRST_UNREST)
        memory[self.unrest] = np.where(ticked, np.where(compared, (unrest + mean + 1) >> 1, mean), unrest)
        ticks = ticks + ticked
        memory[self.clock] = np.hstack([ticks - BLOCK_TICKS * (ticks == MEAN_TICKS + BLOCK_TICKS), runs * ~ticked])

    @staticmethod
    def kernel(
        levels: Ints, count: Ints, silence: Ints, tick: int, clock: Ints, blocks: Ints, usual: Ints, unrest: Ints
    ) -> None:
        if count[0] == 0:
            return
        ticks = clock[0]
        clock[1] += silence[0] + 1
        ticked = 1 if clock[1] >= tick or ticks == 0 else 0
        kept = 256 - 256 // min(ticks + 1, MEAN_TICKS)
        total = 0
        compared = 0
        for index in range(len(levels)):
            if ticked and ticks & (BLOCK_TICKS - 1) == 0:
                blocks[len(levels) + index] = blocks[index]
                blocks[index] = 0
            blocks[index] = max(blocks[index], levels[index] - ABSENT)
            if ticked:
                peak = max(blocks[index], blocks[len(levels) + index]) << FRACTION_BITS
                if peak and usual[index]:
                    change = peak - usual[index]
                    change = max(-LARGEST_CHANGE, min(change, LARGEST_CHANGE))
                    total += abs(change)
                    compared += 1
                    peak -= change * kept >> 8
                usual[index] = peak
        if ticked:
            unrest[0] = (unrest[0] + total // compared + 1) >> 1 if compared else FIRST_UNREST
            clock[0] = MEAN_TICKS if ticks + 1 == MEAN_TICKS + BLOCK_TICKS else ticks + 1
            clock[1] = 0


@dataclass(frozen=True)
class JudgeMotion(Op):
    """Turn unrest into how surely the item moves, and keep track of how long it has rested or travelled.

    An item is slow in proportion to its usual gap, and wholly so at a gap of `tick` runs.
    """

    count: Buffer
    unrest: Buffer
    calm: int
    """The unrest up to which an item rests."""
    ramp: int
    """With this much more, it moves."""
    allowance: int
    """What a slow item's unrest is higher by."""
    hysteresis: int
    """What `calm` is higher by after a rest of `most_runs`, which is at most 400."""
    most_runs: int
    gap: Buffer
    tick: int
    silence: Buffer
    """After more than `tick` silent runs, an item hasn't travelled by any known way."""
    moving: Buffer
    slow: Buffer
    travel: Buffer
    """State: a running mean of `moving`."""
    rested: Buffer
    """State: the runs with levels since the item moved, that one included, in sixteenths."""

    def run(self, memory: Memory) -> None:
        slow = np.minimum(memory[self.gap] * (256 // GAP_PARTS) // self.tick, 256)
        calm = self.calm + (self.allowance * slow >> 8) + self.hysteresis * memory[self.rested] // (16 * self.most_runs)
        moving = (memory[self.unrest] - calm).clip(0, self.ramp) * 256 // self.ramp
        rested = np.minimum((memory[self.rested] * (256 - (moving * moving >> 8)) >> 8) + 16, 16 * self.most_runs)
        memory[self.rested] = np.where(memory[self.count], rested, memory[self.rested])
        travel = (7 * memory[self.travel] + moving * (memory[self.silence] <= self.tick)) >> 3
        memory[self.travel] = np.where(memory[self.count], travel, memory[self.travel])
        memory[self.moving], memory[self.slow] = moving, slow

    @staticmethod
    def kernel(
        count: Ints, unrest: Ints, calm: int, ramp: int, allowance: int, hysteresis: int, most_runs: int, gap: Ints,
        tick: int, silence: Ints, moving: Ints, slow: Ints, travel: Ints, rested: Ints,
    ) -> None:  # fmt: skip
        share = gap[0] * (256 // GAP_PARTS) // tick
        slow[0] = min(share, 256)
        beyond = unrest[0] - calm - (allowance * slow[0] >> 8) - hysteresis * rested[0] // (16 * most_runs)
        moving[0] = max(0, min(beyond, ramp)) * 256 // ramp
        if count[0]:
            travel[0] = (7 * travel[0] + (moving[0] if silence[0] <= tick else 0)) >> 3
            rested[0] = min((rested[0] * (256 - (moving[0] * moving[0] >> 8)) >> 8) + 16, 16 * most_runs)


@dataclass(frozen=True)
class RaiseLevels(Op):
    """Raise each level towards its peak, in proportion as the item is both slow and at rest."""

    blocks: Buffer
    moving: Buffer
    slow: Buffer
    levels: Buffer

    def run(self, memory: Memory) -> None:
        levels = memory[self.levels].astype(np.int32)
        peaks = memory[self.blocks].reshape(memory.batch, 2, -1).max(axis=1).astype(np.int32) + ABSENT
        share = (256 - memory[self.moving]) * memory[self.slow] >> 8
        memory[self.levels] = levels + ((peaks - levels) * share >> 8) * (levels != ABSENT)

    @staticmethod
    def kernel(blocks: Ints, moving: Ints, slow: Ints, levels: Ints) -> None:
        share = (256 - moving[0]) * slow[0] >> 8
        for index in range(len(levels)):
            if share and levels[index] != ABSENT:
                peak = max(blocks[index], blocks[len(levels) + index]) + ABSENT
                levels[index] += (peak - levels[index]) * share >> 8
