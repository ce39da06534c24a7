"""The network behind the interface of every method, and as integer operations."""

from dataclasses import dataclass

import numpy as np

from rayfix.methods.base import FLOOR, ZONE, State
from rayfix.methods.following.borders import Borders
from rayfix.methods.following.buffers import ARRIVED, COUNT, FIX, OUTSIDE_ODDS, OUTSIDE_PLACE, scalar, table
from rayfix.methods.following.inputs import INPUT_DB
from rayfix.methods.following.listening import MOVING_STEPS, Heard, by_moving
from rayfix.methods.following.reporting import Reporter, places_table
from rayfix.methods.mlp.follower import MlpFollower
from rayfix.methods.radiomap.locator import MapLocator
from rayfix_codegen.mlp.quantise import quantise
from rayfix_codegen.ops.network_io import ChooseLabels, ReadOutputs
from rayfix_codegen.ops.outside import NearestPlace
from rayfix_codegen.program import Buffer, Op
from rayfix_codegen.storage import Array

STEP = 0.01
"""What one step of an integer output is worth."""
SMOOTHING_S = 0.4
SLACK = 0.2
"""For `Borders`. It is less than the tracker's, as the network's fixes lag more and their radius is larger."""
MORE_LEVELS = 1.3
"""The network takes a missing level for a faint one, so a first zone needs this many times the tracker's levels."""
RESTING_BONUS = 0.25
"""A resting tag changes floor only for one whose score is higher by this share of the scores' range."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Mlp(MapLocator):
    name = "mlp"

    model: MlpFollower
    borders: Borders | None = None
    smoothing_s: float = SMOOTHING_S
    """A moving tag's estimates are averaged over this long."""

    @property
    def follower(self) -> MlpFollower:
        return self.model

    @property
    def _outputs(self) -> Buffer:
        return Buffer("outputs", "int32", self.model.network.shape[-1])

    def core(self, origin_m: tuple[int, int]) -> list[Op]:
        model, gather = self.model, self.model.inputs.op(self.listener)
        layers = quantise(
            model.network,
            model.typical_inputs,
            gather.inputs,
            self._outputs,
            input_scale=INPUT_DB,
            output_scale=STEP,
            output_offset=np.pad(origin_m, (0, self._outputs.size - 2)),
            tolerance=0.03,
        )
        return [gather, *layers]

    def run_core(self, state: State, heard: Heard) -> None:
        outputs = self.model.outputs(heard) - np.pad(self.middle_m, (0, self._outputs.size - 2))
        heard.memory[self._outputs] = np.rint(outputs / STEP)

    def rezoned(self, estimates: Array) -> Array:
        if self.borders:
            estimates[:, ZONE] = self.borders.zones(estimates[:, :2], estimates[:, FLOOR])
        return estimates

    def reporting(self, origin_m: tuple[int, int]) -> list[Op]:
        model, outputs = self.model, self._outputs
        lowest, highest = (model.bounds_m - (*origin_m, 0)) / STEP
        bounds = table("lowest", "int32", lowest), table("highest", "int32", highest)
        labels = table("floor_labels", "int16", np.column_stack([model.floors, np.full_like(model.floors, -1)]))
        score_range = np.ptp(model.network.predict(model.typical_inputs)[:, 3 : 3 + len(model.floors)])
        bonus = by_moving("bonus", "int32", RESTING_BONUS * score_range / STEP * (1 - MOVING_STEPS))
        ops = [
            bonus,
            ChooseLabels(COUNT, outputs, 3, bonus.result, labels, scalar("floor", "state"), ARRIVED, FIX),
            ReadOutputs(outputs, *bounds, FIX, OUTSIDE_ODDS),
        ]
        places_m = model.map.outside.ring(1) if model.map.outside else None
        if places_m is not None:
            ops.append(NearestPlace(FIX, places_table(places_m, origin_m), OUTSIDE_PLACE))
        enough = round(MORE_LEVELS * model.map.enough_levels)
        reporter = Reporter(model.period_s, enough, self.borders, places_m, None, self.smoothing_s)
        return [*ops, *reporter.ops(origin_m)]
