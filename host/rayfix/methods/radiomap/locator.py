"""What the methods that rest on a radio map have in common."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from rayfix.methods.base import State
from rayfix.methods.following.listening import Heard, Listener
from rayfix.methods.following.locator import StagedLocator
from rayfix.methods.radiomap.map import RadioMap
from rayfix_codegen.storage import Array


class Follower(Protocol):
    """A method's core in floating point."""

    @property
    def map(self) -> RadioMap: ...

    @property
    def period_s(self) -> float: ...

    def start(self, tags: int) -> State: ...

    def step(self, state: State, heard: Heard) -> Array:
        """Return [tags, 5] estimates."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MapLocator(StagedLocator):
    cell_error_m: Array | None = None
    """The mean error to expect in each of the map's cells."""

    @property
    @abstractmethod
    def follower(self) -> Follower: ...

    @cached_property
    def listener(self) -> Listener:
        return self.follower.map.listener(self.follower.period_s)

    @cached_property
    def middle_m(self) -> tuple[int, int]:
        x, y = self.follower.map.grid.xy.mean(axis=0)
        return round(x), round(y)
