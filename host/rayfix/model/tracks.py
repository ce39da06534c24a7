"""The states of the tags that a running host follows, each in a numbered slot."""

import numpy as np

from rayfix.methods.visits import Stepper
from rayfix_codegen.program import Program
from rayfix_codegen.storage import Array


class Tracks:
    """On NumPy."""

    def __init__(self, stepper: Stepper, slots: int) -> None:
        self._stepper = stepper
        self._state, self._start = stepper.start(slots), stepper.start(1)

    def step(self, slots: list[int], rssi: Array, up: Array) -> Array:
        """Return each slot's five integers."""
        state = {name: values[slots] for name, values in self._state.items()}
        fixes = self._stepper.step(state, rssi, up)
        for name, values in state.items():
            self._state[name][slots] = values
        return fixes

    def forget(self, slot: int) -> None:
        for name, values in self._start.items():
            self._state[name][slot] = values[0]


class CompiledTracks:
    """The same, on the program's own C. Raises CodegenError if that can't run here."""

    def __init__(self, program: Program, slots: int) -> None:
        from rayfix_codegen.wasm import CompiledProgram

        self._compiled = CompiledProgram(program, slots)
        self._afresh = np.zeros(slots, bool)

    def step(self, slots: list[int], rssi: Array, up: Array) -> Array:
        afresh, self._afresh[slots] = self._afresh[slots], False
        return self._compiled.run(afresh, np.array(slots), rssi=rssi, up=up)["fix"]

    def forget(self, slot: int) -> None:
        self._afresh[slot] = True
