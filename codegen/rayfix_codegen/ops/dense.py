"""A fully connected layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rayfix_codegen.errors import CodegenError
from rayfix_codegen.mlp.kernels import dense_function
from rayfix_codegen.mlp.layer import ACCUMULATOR_MAX, MAX_SHIFT, Layer, worst_sums
from rayfix_codegen.mlp.tanh import REACH, STEP, STEP_BITS, interpolate
from rayfix_codegen.program import Buffer, CFunction, Ints, Memory, Op
from rayfix_codegen.targets import Target


@dataclass(frozen=True)
class Dense(Op):
    """Each output is (bias + weights . inputs) >> shift, through its activation. No input can overflow the sum."""

    inputs: Buffer
    outputs: Buffer
    weights: Buffer
    """One row of int8 or int16 for each output."""
    biases: Buffer
    """The shift rounds down, so a bias includes half of the step that it leaves."""
    shifts: Buffer
    relu: bool = False
    segments: Buffer | None = None
    """For tanh units: `mlp.tanh.tanh_segments()`. Other outputs saturate."""

    def __post_init__(self) -> None:
        name = self.outputs.name
        if {self.inputs.dtype, self.weights.dtype} - {"int8", "int16"} or self.outputs.dtype.startswith("u"):
            raise CodegenError(f"layer {name} needs int8 or int16 inputs and weights, and signed outputs")
        if self.curved and (self.relu or self.outputs.dtype != "int16"):
            raise CodegenError(f"layer {name} has tanh units, so it needs int16 outputs and no ReLU")
        layer = self.layer
        if worst_sums(layer.weights, layer.biases, self.inputs.dtype).max() > ACCUMULATOR_MAX:
            raise CodegenError(f"layer {name} could overflow 32 bits: quantise its weights more coarsely")
        if layer.shifts.min() < 0 or layer.shifts.max() > MAX_SHIFT:
            raise CodegenError(f"layer {name} has a shift outside 0 to {MAX_SHIFT}")

    @property
    def layer(self) -> Layer:
        weights = np.asarray(self.weights.data).reshape(self.outputs.size, self.inputs.size)
        biases, shifts = np.asarray(self.biases.data), np.asarray(self.shifts.data)
        segments = self.segments.data if self.segments else None
        return Layer(self.inputs, self.outputs, weights, biases, shifts, self.low, self.high, segments)

    @property
    def curved(self) -> bool:
        return self.segments is not None

    @property
    def low(self) -> int:
        return 0 if self.relu else -self.high - 1

    @property
    def high(self) -> int:
        return int(np.iinfo(self.outputs.dtype).max)

    @property
    def narrow(self) -> bool:
        return self.outputs.dtype != "int32"

    def run(self, memory: Memory) -> None:
        layer = self.layer
        # Doubles hold these sums exactly, and NumPy multiplies them many times faster than integers.
        sums = (memory[self.inputs].astype(float) @ layer.weights.T.astype(float) + layer.biases).astype(np.int32)
        if layer.segments is None:
            memory[self.outputs] = np.clip(sums >> layer.shifts, self.low, self.high)
        else:
            memory[self.outputs] = interpolate(layer.segments, sums >> layer.shifts)

    @staticmethod
    def kernel(
        inputs: Ints,
        outputs: Ints,
        weights: Ints,
        biases: Ints,
        shifts: Ints,
        segments: Ints,
        curved: bool,
        relu: bool,
        narrow: bool,
        low: int,
        high: int,
    ) -> None:
        weight = 0
        for unit in range(len(outputs)):
            total = biases[unit]
            for index in range(len(inputs)):
                total += weights[weight] * inputs[index]
                weight += 1
            total >>= shifts[unit]
            if curved:
                total = max(-REACH, min(total, REACH - 1)) + REACH
                segment = segments[total >> STEP_BITS]
                total = segment + ((segment >> 16) * (total & (STEP - 1)) >> STEP_BITS)
            elif narrow:
                total = max(low, min(total, high))
            elif relu:
                total = max(0, total)
            outputs[unit] = total

    def fused_c_function(self, following: Sequence[Op], name: str, target: Target) -> CFunction | None:
        layers = [self.layer]
        for op in following:
            if not isinstance(op, Dense) or op.inputs != layers[-1].outputs:
                break
            layers.append(op.layer)
        return dense_function(layers, name, target)
