"""The compiled model, with a block of state for each slot."""

from array import array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

FIX_NUMBERS = 6
"""x, y, floor, zone, radius, and room for the age."""


class Locator:
    """`stride` is how many tags it locates before the gateway's inputs get another turn."""

    def __init__(self, program: "Callable[..., None]", slots: int, state_bytes: int, work_bytes: int, stride: int):
        self.stride = stride
        self.atlas: Any = None
        """The flash and its pages, for a program that reads its atlas there."""
        self._program = program
        self._states = [bytearray(state_bytes) for _ in range(slots)]
        self._fresh = bytes(state_bytes)
        self._work = bytearray(work_bytes)
        self._numbers = array("i", bytes(4 * FIX_NUMBERS * stride))
        self._fixes = [memoryview(self._numbers)[FIX_NUMBERS * index :] for index in range(stride)]

    def locate(self, slots: "list[int]", rows: memoryview, up: bytearray) -> "array[int]":
        """Step each slot on its row of readings, and return their fixes, end to end."""
        program, atlas, states, work, anchors = self._program, self.atlas, self._states, self._work, len(up)
        for index in range(len(slots)):  # `zip` would allocate for each
            rssi, fix, state = rows[slots[index] * anchors :], self._fixes[index], states[slots[index]]
            if atlas:
                program(rssi, up, fix, atlas[0], atlas[1], state, work)
            else:
                program(rssi, up, fix, state, work)
        return self._numbers

    def forget(self, slot: int) -> None:
        self._states[slot][:] = self._fresh
