"""What a network is told of a tag."""

from dataclasses import dataclass

from rayfix.methods.following.buffers import MOVING, table
from rayfix.methods.following.listening import Heard, Listener
from rayfix_codegen.ops.network_io import GatherInputs
from rayfix_codegen.ops.rest import FRACTION_BITS
from rayfix_codegen.program import Buffer
from rayfix_codegen.storage import Array, Stored

INPUT_DB = 2.0**-FRACTION_BITS
"""What one step of an integer input is worth."""


@dataclass(frozen=True, eq=False)
class Inputs(Stored):
    """For each anchor, some of its peak's running mean, its level and its reading, in dB from the typical."""

    typical_dbm: Array
    faintest_dbm: int
    rows: tuple[int, int]
    """Where they start and stop, among those three."""

    @property
    def size(self) -> int:
        return len(range(*self.rows)) * len(self.typical_dbm)

    def op(self, listener: Listener) -> GatherInputs:
        hold, typical = listener.hold, table("typical_levels", "int8", self.typical_dbm)
        inputs = Buffer("inputs", "int16", self.size)
        return GatherInputs(
            listener.usual,
            hold.levels,
            hold.values,
            hold.live,
            MOVING,
            typical,
            self.faintest_dbm,
            self.rows[0],
            inputs,
        )

    def of(self, listener: Listener, heard: Heard) -> Array:
        """Return [tags, inputs] dB."""
        op = self.op(listener)
        op.run(heard.memory)
        return heard.memory[op.inputs] * INPUT_DB
