"""The classifier behind the interface of every method, and as integer operations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rayfix.methods.base import State
from rayfix.methods.following.buffers import ARRIVED, COUNT, FIX, scalar, table
from rayfix.methods.following.inputs import INPUT_DB, Inputs
from rayfix.methods.following.listening import COUNT_SILENCE, MOVING_STEPS, Heard, Listener, by_moving
from rayfix.methods.following.locator import StagedLocator
from rayfix.methods.following.reporting import Reporter
from rayfix.methods.rooms.nearest import SCORE_DB, Scoring
from rayfix_codegen.mlp.network import Network
from rayfix_codegen.mlp.quantise import quantise
from rayfix_codegen.ops.network_io import ChooseLabels
from rayfix_codegen.program import Buffer, Op
from rayfix_codegen.storage import Array

STEP = 1 / 64
"""What one step of an integer logit is worth."""
MOVING_BONUS = 0.55
RESTING_BONUS = 4.0
"""The log odds by which another room must be likelier, to take a tag over."""
DB_PER_NAT = 3
"""What the log odds count for, beside the levels at the rooms' own anchors."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Rooms(StagedLocator):
    name = "classifier"

    has_position: bool = False
    period_s: float
    used: Array
    enough_levels: int
    inputs: Inputs
    network: Network
    """It gives a logit for each row of `labels`, unless `scoring` says which share one."""
    labels: Array
    """Rows of a floor and a zone. The first is for a tag that is in no room."""
    typical_inputs: Array
    scoring: Scoring | None = None
    """None if the survey has taught the network when a tag changes room, so that each period's logits can decide."""

    @cached_property
    def listener(self) -> Listener:
        return Listener(self.period_s, tuple(self.used.tolist()))

    @property
    def _logits(self) -> Buffer:
        return Buffer("logits", "int32", self.network.shape[-1])

    @property
    def _step(self) -> float:
        return SCORE_DB / DB_PER_NAT if self.scoring else STEP

    def core(self, origin_m: tuple[int, int]) -> list[Op]:
        gather, scales = self.inputs.op(self.listener), {"input_scale": INPUT_DB, "output_scale": self._step}
        return [gather, *quantise(self.network, self.typical_inputs, gather.inputs, self._logits, **scales)]

    def run_core(self, state: State, heard: Heard) -> None:
        heard.memory[self._logits] = np.rint(self.network.predict(self.inputs.of(self.listener, heard)) / self._step)

    def reporting(self, origin_m: tuple[int, int]) -> list[Op]:
        return [*self._choosing(), Reporter(self.period_s, self.enough_levels).withholding(), COUNT_SILENCE]

    def _choosing(self) -> list[Op]:
        if self.scoring:
            return self.scoring.ops(self.listener, self.labels, self._logits)
        bonus = by_moving("bonus", "uint16", np.interp(MOVING_STEPS, (0, 1), (RESTING_BONUS, MOVING_BONUS)) / STEP)
        labels = table("room_labels", "int16", self.labels)
        return [
            bonus,
            ChooseLabels(COUNT, self._logits, 0, bonus.result, labels, scalar("room", "state"), ARRIVED, FIX),
        ]
