"""The network in floating point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rayfix.methods.base import State
from rayfix.methods.following.inputs import Inputs
from rayfix.methods.following.listening import Heard, Listener
from rayfix.methods.radiomap.map import RadioMap
from rayfix_codegen.mlp.network import Network
from rayfix_codegen.storage import Array, Stored


@dataclass(frozen=True, eq=False)
class MlpFollower(Stored):
    map: RadioMap
    period_s: float
    inputs: Inputs
    network: Network
    """Its outputs are x, y, the radius, a score for each floor that has cells, and one for any outside."""
    typical_inputs: Array
    radius_range_m: tuple[float, float]

    @property
    def floors(self) -> Array:
        return np.unique(self.map.grid.floor)

    @property
    def bounds_m(self) -> Array:
        """Return the least x, y and radius, then the greatest."""
        grid = self.map.grid
        corners = [grid.xy.min(axis=0) - grid.cell_m / 2, grid.xy.max(axis=0) + grid.cell_m / 2]
        return np.column_stack([corners, self.radius_range_m])

    @cached_property
    def _listener(self) -> Listener:
        return self.map.listener(self.period_s)

    def outputs(self, heard: Heard) -> Array:
        return self.network.predict(self.inputs.of(self._listener, heard))

    def start(self, tags: int) -> State:
        return {"outputs": np.zeros((tags, self.network.shape[-1]))}

    def step(self, state: State, heard: Heard) -> Array:
        outputs = state["outputs"] = np.where(heard.any[:, None], self.outputs(heard), state["outputs"])
        x, y, radius_m = outputs[:, :3].clip(*self.bounds_m).T
        floor = self.floors[outputs[:, 3 : 3 + len(self.floors)].argmax(axis=1)]
        return np.column_stack([x, y, floor, np.full(len(x), -1), radius_m])
