"""The tracker behind the interface of every method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rayfix.methods.base import RADIUS, State, X, Y
from rayfix.methods.following.buffers import ARRIVED, FIX, MARGIN
from rayfix.methods.following.listening import Heard
from rayfix.methods.following.reporting import Reporter
from rayfix.methods.radiomap.locator import MapLocator
from rayfix.methods.tracker.atlas import Atlas
from rayfix.methods.tracker.filter import Filter
from rayfix.methods.tracker.lowering import CELL, listening_ops, outside_ops, tracker_ops
from rayfix.methods.tracker.model import TrackerModel
from rayfix.methods.tracker.smoothing import smooth_visits
from rayfix_codegen.program import Op
from rayfix_codegen.storage import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Tracker(MapLocator):
    name = "tracker"

    model: TrackerModel

    @cached_property
    def follower(self) -> Filter:
        return Filter(self.model)

    @cached_property
    def atlas(self) -> Atlas:
        return Atlas(self.model)

    @cached_property
    def _trying_outside(self) -> list[Op]:
        return outside_ops(self.model, self.listener)

    def start(self, tags: int) -> State:
        return super().start(tags) | self.follower.start(tags)

    def listening(self) -> list[Op]:
        return listening_ops(self.atlas, self.listener)

    def core(self, origin_m: tuple[int, int]) -> list[Op]:
        return tracker_ops(self.atlas, self.listener, origin_m if self.has_position else (0, 0))

    def run_core(self, state: State, heard: Heard) -> None:
        estimates, memory = self.follower.step(state, heard), heard.memory
        estimates[:, [X, Y, RADIUS]] = 100 * (estimates[:, [X, Y, RADIUS]] - (*self.middle_m, 0))
        memory[FIX], memory[ARRIVED], memory[CELL] = np.rint(estimates), state["arrived"], state["cell"]
        memory[MARGIN] = np.rint(100 * self.follower.margin_m(state))
        for op in self._trying_outside:
            op.run(memory)

    def reporting(self, origin_m: tuple[int, int]) -> list[Op]:
        model, outside = self.model, self.model.map.outside
        places_m = outside.places_m if outside else None
        return Reporter(model.period_s, self.atlas.enough_levels, model.borders, places_m, MARGIN).ops(origin_m)

    def smooth(self, rssi: Array, up: Array, bounds: Array) -> Array:
        return smooth_visits(self.follower, rssi, (up != 0) & self.model.map.used, bounds)
