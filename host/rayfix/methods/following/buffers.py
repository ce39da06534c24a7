"""The buffers that pass between the stages of a program."""

import numpy as np

from rayfix.methods.base import locating_arguments
from rayfix_codegen.program import Buffer, Dtype, Role, constant
from rayfix_codegen.storage import Array


def scalar(name: str, role: Role = "scratch") -> Buffer:
    return Buffer(name, "int32", 1, role)


def table(name: str, dtype: Dtype, values: Array) -> Buffer:
    return constant(name, dtype, np.round(values))


# From listening.
COUNT = scalar("level_count")
MOVING = scalar("moving")
TRAVEL = scalar("travel", "state")
RESTED = scalar("rested", "state")
SILENCE = scalar("silence", "state")
GAP = scalar("gap", "state")

# From the core.
FIX = locating_arguments(1)[2]
ARRIVED = scalar("arrived")
OUTSIDE_ODDS = scalar("outside_odds")
OUTSIDE_PLACE = scalar("outside_place")
MARGIN = scalar("margin")
