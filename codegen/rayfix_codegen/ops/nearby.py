"""Pick the inputs and the cells that a grid filter attends to, so that its work doesn't grow with the site."""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.ops.atlas import EXPECTED, GUIDE_BITS, AtlasOp
from rayfix_codegen.ops.levels import ABSENT, active
from rayfix_codegen.program import Buffer, Ints, Memory, Op
from rayfix_codegen.storage import Array

INPUT_BITS = 9
"""A rank is a score, and then the input's number in so many bits, so no two are equal."""
SURPRISE = 6
"""A value scores this much less than an expected level, so that mere noise doesn't pick the inputs."""
LOYALTY = 3
TOP_SCORE = 512


@dataclass(frozen=True)
class FollowInputs(AtlasOp):
    """Give the channels to the inputs that score best, in any order, and pass on their values.

    An input scores its level in the likeliest cell or its value, and LOYALTY more if it has a channel. The strongest
    always gets one. One that isn't enabled and wanted scores nothing. A run with no values changes no channel.
    """

    values: Buffer
    enabled: Buffer
    wanted: Buffer
    known: Buffer
    """While this is 0, there is no likeliest cell."""
    cell: Buffer
    ranks: Buffer
    """Scratch: an int32 for each input."""
    inputs: Buffer
    """State: each channel's input, or all 0 before the first run."""
    recent: Buffer
    held: int
    blocks: Buffer
    usual: Buffer
    """State, in rows with an item for each channel, which is cleared when the channel changes its input."""
    channel_values: Buffer
    channel_enabled: Buffer

    def run(self, memory: Memory) -> None:
        channels, numbers = self.inputs.size, np.arange(self.values.size)
        live = (memory[self.enabled] != 0) & (memory[self.wanted] != 0)
        values = (memory[self.values].astype(np.int32) - ABSENT) * live
        inputs = np.where(memory[self.inputs].any(axis=1, keepdims=True), memory[self.inputs], np.arange(channels))
        expected = self.bytes_at(self.starts(memory[self.cell]) + EXPECTED + numbers) * (memory[self.known] != 0)
        scores = np.maximum(expected, values - SURPRISE) * live
        np.put_along_axis(scores, values.argmax(axis=1)[:, None], TOP_SCORE, axis=1)
        had = np.zeros(scores.shape, bool)
        np.put_along_axis(had, inputs, True, axis=1)
        ranks = (scores + LOYALTY * had) << INPUT_BITS | numbers
        has = np.where(values.any(axis=1, keepdims=True), ranks >= np.sort(ranks)[:, [-channels]], had)
        items, changed = np.nonzero(~np.take_along_axis(has, inputs, axis=1))
        inputs[items, changed] = np.nonzero(has & ~had)[1]
        for buffer, size in (self.recent, self.held), (self.blocks, 2 * channels), (self.usual, channels):
            memory[buffer][items[:, None], changed[:, None] + np.arange(0, size, channels)] = 0
        memory[self.inputs] = inputs
        memory[self.channel_values] = np.take_along_axis(memory[self.values], inputs, axis=1)
        memory[self.channel_enabled] = np.take_along_axis(live, inputs, axis=1)

    @staticmethod
    def kernel(
        atlas: Ints, pages: Ints, width: int, page_bits: int, values: Ints, enabled: Ints, wanted: Ints, known: Ints,
        cell: Ints, ranks: Ints, inputs: Ints, recent: Ints, held: int, blocks: Ints, usual: Ints, channel_values: Ints,
        channel_enabled: Ints,
    ) -> None:  # fmt: skip
        if inputs[0] == inputs[1]:
            for channel in range(len(inputs)):
                inputs[channel] = channel
        at = pages[cell[0] >> page_bits] + (cell[0] & (1 << page_bits) - 1) * width + EXPECTED
        mask = 255 if known[0] else 0
        strongest = 0
        most = 0
        for index in range(len(values)):
            score = 0
            if enabled[index] and wanted[index]:
                value = values[index] - ABSENT
                score = max(atlas[at + index] & mask, value - SURPRISE)
                if value > most:
                    most = value
                    strongest = index
            ranks[index] = score << INPUT_BITS | index
        if most:
            ranks[strongest] = TOP_SCORE << INPUT_BITS | strongest
            # An input with a channel has its rank negated.
            for channel in range(len(inputs)):
                ranks[inputs[channel]] = -ranks[inputs[channel]] - (LOYALTY << INPUT_BITS)
            least = 0
            weakest = -1
            for index in range(len(values)):
                if ranks[index] < least:
                    continue
                if weakest < 0:
                    least = 1 << 28
                    for channel in range(len(inputs)):
                        if -ranks[inputs[channel]] < least:
                            least = -ranks[inputs[channel]]
                            weakest = channel
                if ranks[index] > least:
                    ranks[index] = -ranks[index]
                    inputs[weakest] = index
                    at = weakest
                    while at < held:
                        recent[at] = 0
                        at += len(inputs)
                    blocks[weakest] = 0
                    blocks[len(inputs) + weakest] = 0
                    usual[weakest] = 0
                    weakest = -1
        for channel in range(len(inputs)):
            index = inputs[channel]
            channel_values[channel] = values[index]
            channel_enabled[channel] = 1 if enabled[index] and wanted[index] else 0


@dataclass(frozen=True)
class FindGuide(Op):
    """Find where the guide of the strongest level's input starts in the atlas. Of equals, the last input counts."""

    levels: Buffer
    inputs: Buffer
    """Of each level."""
    pages: Buffer
    first_page: int
    guided: int
    """How many numbers a guide has."""
    guide: Buffer

    def run(self, memory: Memory) -> None:
        ranks = (memory[self.levels].astype(np.int32) - ABSENT) << INPUT_BITS | memory[self.inputs]
        page, index = np.divmod(ranks.max(axis=1) % (1 << INPUT_BITS), 1 << GUIDE_BITS)
        memory[self.guide] = memory[self.pages][self.first_page + page] + 2 * self.guided * index

    @staticmethod
    def kernel(levels: Ints, inputs: Ints, pages: Ints, first_page: int, guided: int, guide: Ints) -> None:
        best = 0
        for channel in range(len(levels)):
            rank = (levels[channel] - ABSENT) << INPUT_BITS | inputs[channel]
            best = max(best, rank)
        best &= (1 << INPUT_BITS) - 1
        guide[0] = pages[first_page + (best >> GUIDE_BITS)] + 2 * guided * (best & (1 << GUIDE_BITS) - 1)


@dataclass(frozen=True)
class GatherCells(AtlasOp):
    """List the cells to try: those that were kept, those around them breadth first, and then those of the guide.

    The guide starts with as many different cells as there are slots, so every slot gets one.
    """

    count: Buffer
    known: Buffer
    """While this is 0, no cells were kept."""
    kept: Buffer
    guide: Buffer
    slots: Buffer
    """Scratch: a byte for each cell of the grid, which needn't be cleared."""
    cells: Buffer
    rows: Buffer
    """Receives where each cell's row starts."""
    near: Buffer
    """Receives how many of the cells aren't from the guide."""
    sides: Buffer
    """Receives the slots of their four neighbours, or their own for one that isn't among them. It limits them."""

    def run(self, memory: Memory) -> None:
        if not len(items := active(memory, self.count)):
            return
        most = self.sides.size // 4
        cells = np.where(memory[self.known][items], memory[self.kept][items].astype(np.int32), -1)
        before = cells[:, :0]
        while not np.array_equal(cells, before):
            before, cells = cells, self._firsts(np.hstack([cells, self._neighbours(cells)]), most)
            if (cells[:, -1] >= 0).all():
                break
        slots = np.full((len(items), self.slots.size + 1), -1)
        np.put_along_axis(slots, cells, np.arange(most)[None], axis=1)
        sides = np.take_along_axis(slots, self._neighbours(cells), axis=1)
        memory[self.sides][items] = np.where(sides < 0, np.arange(4 * most) >> 2, sides)
        memory[self.near][items, 0] = (cells >= 0).sum(axis=1)
        guided = self.words_at(memory[self.guide][items] + 2 * np.arange(self.cells.size))
        memory[self.cells][items] = cells = self._firsts(np.hstack([cells, guided]), self.cells.size)
        memory[self.rows][items] = self.starts(cells)

    def _neighbours(self, cells: Array) -> Array:
        neighbours = self.words_at(self.starts(cells.clip(0))[..., None] + np.arange(0, 8, 2))
        return np.where(cells[..., None] < 0, -1, neighbours).reshape(len(cells), -1)

    def _firsts(self, cells: Array, most: int) -> Array:
        """Return each row's first different cells, in order. -1 is none."""
        items, order = np.arange(len(cells))[:, None], np.arange(cells.shape[1], dtype=np.int16)
        first = np.full((len(cells), self.slots.size + 1), cells.shape[1], np.int16)
        np.minimum.at(first.ravel(), (items * first.shape[1] + cells + 1).ravel(), np.tile(order, len(cells)))
        is_first = (first[items, cells + 1] == order) & (cells >= 0)
        slots = is_first.cumsum(axis=1)
        found = np.full((len(cells), most + 1), -1, np.int32)
        found[items, np.where(is_first & (slots <= most), slots, 0)] = cells
        return found[:, 1:]

    @staticmethod
    def kernel(
        atlas: Ints, pages: Ints, width: int, page_bits: int, count: Ints, known: Ints, kept: Ints, guide: Ints,
        slots: Ints, cells: Ints, rows: Ints, near: Ints, sides: Ints,
    ) -> None:  # fmt: skip
        if count[0] == 0:
            return
        size = 0
        if known[0]:
            size = len(kept)
            for slot in range(len(kept)):
                cell = kept[slot]
                cells[slot] = cell
                slots[cell] = slot
        done = 0
        while done < size:
            cell = cells[done]
            at = pages[cell >> page_bits] + (cell & (1 << page_bits) - 1) * width
            rows[done] = at
            for side in range(4):
                cell = atlas[at + 2 * side] | atlas[at + 2 * side + 1] << 8
                other = slots[cell]
                if other >= size or cells[other] != cell:
                    other = done
                    if size < len(sides) // 4:
                        other = size
                        cells[size] = cell
                        slots[cell] = size
                        size += 1
                sides[4 * done + side] = other
            done += 1
        near[0] = size
        at = guide[0]
        while size < len(cells):
            cell = atlas[at] | atlas[at + 1] << 8
            at += 2
            other = slots[cell]
            if other >= done or cells[other] != cell:
                cells[size] = cell
                rows[size] = pages[cell >> page_bits] + (cell & (1 << page_bits) - 1) * width
                size += 1
