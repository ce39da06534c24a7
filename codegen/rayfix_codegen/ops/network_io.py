"""What goes into a network that follows levels over time, and what comes out of it."""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.ops.levels import ABSENT, active
from rayfix_codegen.ops.rest import FRACTION_BITS
from rayfix_codegen.program import Buffer, Ints, Memory, Op


@dataclass(frozen=True)
class GatherInputs(Op):
    """Write rows of distances from the typical levels, in sixteenths: the running means, the levels, the values.

    What is missing from a row is taken from the one before, and from the first it counts as `faintest`. The less the
    item moves, the more each row is like the first. An input that isn't live is typical.
    """

    usual: Buffer
    levels: Buffer
    values: Buffer
    live: Buffer
    moving: Buffer
    typical: Buffer
    faintest: int
    skipped: int
    inputs: Buffer
    """int16: whole rows, after those that are skipped."""

    def run(self, memory: Memory) -> None:
        faintest = self.faintest << FRACTION_BITS
        rows = [np.maximum(memory[self.usual].astype(np.int32) + (ABSENT << FRACTION_BITS), faintest)]
        for newer in memory[self.levels].astype(np.int32), memory[self.values].astype(np.int32):
            change = (np.maximum(newer << FRACTION_BITS, faintest) - rows[0]) * memory[self.moving] >> 8
            rows.append(np.where(newer == ABSENT, rows[-1], rows[0] + change))
        typical = memory[self.typical].astype(np.int32) << FRACTION_BITS
        inputs = np.hstack([(row - typical) * memory[self.live] for row in rows[self.skipped :]])
        memory[self.inputs] = inputs[:, : self.inputs.size]

    @staticmethod
    def kernel(
        usual: Ints, levels: Ints, values: Ints, live: Ints, moving: Ints, typical: Ints, faintest: int,
        skipped: int, inputs: Ints,
    ) -> None:  # fmt: skip
        for index in range(len(levels)):
            first = max(usual[index] + ABSENT * (1 << FRACTION_BITS), faintest * (1 << FRACTION_BITS))
            value = first
            for row in range(skipped + len(inputs) // len(levels)):
                newer = levels[index] if row == 1 else values[index]
                if row and newer != ABSENT:
                    value = first + ((max(newer, faintest) * (1 << FRACTION_BITS) - first) * moving[0] >> 8)
                if row >= skipped:
                    distance = value - typical[index] * (1 << FRACTION_BITS)
                    inputs[(row - skipped) * len(levels) + index] = distance * live[index]


@dataclass(frozen=True)
class ChooseLabels(Op):
    """Give a point the layer and the label of the best score, and no lengths. The last best gets a bonus."""

    count: Buffer
    outputs: Buffer
    first: int
    """Where the scores start in `outputs`."""
    bonus: Buffer
    labels: Buffer
    """A layer and a label for each score."""
    chosen: Buffer
    """State: the score's number plus 1."""
    arrived: Buffer
    """Receives 1 if the choice has changed, or else 0."""
    point: Buffer

    def run(self, memory: Memory) -> None:
        rows, numbers = active(memory, self.count), np.arange(1, self.labels.size // 2 + 1)
        before = memory[self.chosen][rows]
        scores = memory[self.outputs][rows][:, self.first + numbers - 1]
        chosen = numbers[(scores + memory[self.bonus][rows] * (numbers == before)).argmax(axis=1, keepdims=True)]
        memory[self.chosen][rows], memory[self.arrived][rows] = chosen, chosen != before
        memory[self.point][:] = 0
        memory[self.point][:, 2:4] = memory[self.labels].reshape(-1, 2)[np.maximum(memory[self.chosen][:, 0] - 1, 0)]

    @staticmethod
    def kernel(
        count: Ints, outputs: Ints, first: int, bonus: Ints, labels: Ints, chosen: Ints, arrived: Ints, point: Ints
    ) -> None:
        best = max(chosen[0] - 1, 0)
        if count[0]:
            highest = 0
            for number in range(len(labels) // 2):
                score = outputs[first + number] + (bonus[0] if number + 1 == chosen[0] else 0)
                if number == 0 or score > highest:
                    highest = score
                    best = number
            arrived[0] = 0 if chosen[0] == best + 1 else 1
            chosen[0] = best + 1
        for index in range(len(point)):
            point[index] = 0
        point[2] = labels[2 * best]
        point[3] = labels[2 * best + 1]


@dataclass(frozen=True)
class ReadOutputs(Op):
    """Give a point the first three outputs as its x, y and radius, within bounds, and pass on the last."""

    outputs: Buffer
    lowest: Buffer
    highest: Buffer
    point: Buffer
    last: Buffer

    def run(self, memory: Memory) -> None:
        memory[self.point][:, [0, 1, 4]] = memory[self.outputs][:, :3].clip(memory[self.lowest], memory[self.highest])
        memory[self.last] = memory[self.outputs][:, -1]

    @staticmethod
    def kernel(outputs: Ints, lowest: Ints, highest: Ints, point: Ints, last: Ints) -> None:
        for axis in range(3):
            # Squared, the axis is 0, 1 or 4: x, y or the radius.
            point[axis * axis] = max(lowest[axis], min(outputs[axis], highest[axis]))
        last[0] = outputs[len(outputs) - 1]
