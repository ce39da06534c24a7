"""A second point that trails behind the first, so that wavering across a border doesn't count as crossing it."""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.program import Buffer, Ints, Memory, Op


@dataclass(frozen=True)
class TrailPoint(Op):
    """Drag `trail` just enough to keep it within some slack of the point along each axis, and on its layer."""

    point: Buffer
    """x, y, layer, label, radius."""
    shift: Buffer
    """What is added to x and y for the trail."""
    travel: Buffer
    share: int
    """The slack is the radius times this and times `travel`, both in 256ths."""
    rested: Buffer
    resting_share: int
    longest_rest: int
    """Or, if that is more, the radius times `resting_share` in 256ths, in proportion as `rested` nears this."""
    trail: Buffer
    """State: x, y, layer, label."""

    def run(self, memory: Memory) -> None:
        point, trail = memory[self.point], memory[self.trail]
        slack = (point[:, [4]] * self.share >> 8) * memory[self.travel] >> 8
        slack = np.maximum(slack, point[:, [4]] * (self.resting_share * memory[self.rested] // self.longest_rest) >> 8)
        here = point[:, :2] + memory[self.shift]
        trail[:, :2] = np.clip(trail[:, :2], here - slack, here + slack)
        trail[:, 2] = point[:, 2]

    @staticmethod
    def kernel(
        point: Ints, shift: Ints, travel: Ints, share: int, rested: Ints, resting_share: int, longest_rest: int,
        trail: Ints,
    ) -> None:  # fmt: skip
        slack = (point[4] * share >> 8) * travel[0] >> 8
        resting = point[4] * (resting_share * rested[0] // longest_rest) >> 8
        slack = max(slack, resting)
        for axis in range(2):
            here = point[axis] + shift[axis]
            trail[axis] = max(here - slack, min(trail[axis], here + slack))
        trail[2] = point[2]


@dataclass(frozen=True)
class TakeLabel(Op):
    """Give the point its trail's label."""

    trail: Buffer
    point: Buffer

    def run(self, memory: Memory) -> None:
        memory[self.point][:, 3] = memory[self.trail][:, 3]

    @staticmethod
    def kernel(trail: Ints, point: Ints) -> None:
        point[3] = trail[3]
