"""A locator in three stages. Only the middle one, its core, has a floating-point form of its own."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rayfix.methods.base import RADIUS, Locator, State, X, Y, locating_arguments
from rayfix.methods.following.buffers import FIX
from rayfix.methods.following.listening import Heard, Listener
from rayfix_codegen.program import Memory, Op, Program
from rayfix_codegen.storage import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class StagedLocator(Locator):
    decides_zones: bool = True

    @property
    @abstractmethod
    def listener(self) -> Listener: ...

    @property
    def middle_m(self) -> tuple[int, int]:
        """The origin of the integer stages, when the core runs in floating point."""
        return 0, 0

    def listening(self) -> Sequence[Op]:
        """Return the first stage, as the integer core needs it."""
        return self.listener.ops

    @abstractmethod
    def core(self, origin_m: tuple[int, int]) -> Sequence[Op]: ...

    @abstractmethod
    def run_core(self, state: State, heard: Heard) -> None:
        """Do in floating point what `core(middle_m)` does, and leave the results in `heard.memory`."""

    @abstractmethod
    def reporting(self, origin_m: tuple[int, int]) -> Sequence[Op]: ...

    def lower(self, origin_m: tuple[int, int]) -> Program:
        return self._program(*self.listening(), *self.core(origin_m), *self.reporting(origin_m))

    def start(self, tags: int) -> State:
        return self._integer_stages.start(tags)

    def step(self, state: State, rssi: Array, up: Array) -> Array:
        memory = Memory(len(rssi), {own.name: state[own.name] for own in self._integer_stages.having("state")})
        hold = self.listener.hold
        memory[hold.values], memory[hold.enabled] = rssi, up
        for op in self.listener.ops:
            op.run(memory)
        self.run_core(state, self.listener.heard(memory))
        for op in self._integer_stages.ops[len(self.listener.ops) :]:
            op.run(memory)
        estimates = memory[FIX].astype(float)
        estimates[:, [X, Y, RADIUS]] = estimates[:, [X, Y, RADIUS]] / 100 + np.append(self.middle_m, 0)
        return estimates

    @cached_property
    def _integer_stages(self) -> Program:
        return self._program(*self.listener.ops, *self.reporting(self.middle_m))

    def _program(self, *ops: Op) -> Program:
        return Program("locate", locating_arguments(len(self.listener.used)), ops)
