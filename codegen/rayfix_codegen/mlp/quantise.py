"""Lower a float network to integer operations."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from rayfix_codegen.errors import CodegenError
from rayfix_codegen.mlp import tanh
from rayfix_codegen.mlp.layer import ACCUMULATOR_MAX, MAX_SHIFT, worst_sums
from rayfix_codegen.mlp.network import Network
from rayfix_codegen.mlp.rounding import round_weights
from rayfix_codegen.ops.dense import Dense
from rayfix_codegen.program import Buffer, Dtype, Memory, Op, constant
from rayfix_codegen.storage import Array

TOLERANCE = 0.01
HEADROOM = 4
"""A value saturates at this many times the largest that the sample gave it."""
TINY = 1e-30


def quantise(
    network: Network,
    sample: ArrayLike,
    source: Buffer,
    target: Buffer,
    *,
    input_scale: ArrayLike = 1.0,
    input_offset: ArrayLike = 0.0,
    output_scale: ArrayLike = 1.0,
    output_offset: ArrayLike = 0.0,
    tolerance: float = TOLERANCE,
) -> list[Op]:
    """Return operations that compute `network` from `source` to `target`, where real = integer * scale + offset.

    `sample` holds typical rows of real inputs. Weights have 8 bits. One layer after another gets 16 while any
    output's RMS error on the sample is above `tolerance` times its standard deviation.
    """
    if (source.size, target.size) != (network.shape[0], network.shape[-1]):
        raise CodegenError(f"a network of shape {network.shape} doesn't fit from {source.name} to {target.name}")
    per_step = 1 / np.asarray(output_scale, float)
    network = _without_logistic(network).rescaled(
        input_scale=input_scale,
        input_offset=input_offset,
        output_scale=per_step,
        output_offset=-np.asarray(output_offset) * per_step,
    )
    lowering = _Lowering(network, to_integers(sample, input_scale, input_offset, source.dtype), source, target)
    layers = range(len(network.weights))
    tried = [lowering.attempt(wide=frozenset())]
    while tried[-1].error > tolerance and len(wide := tried[-1].wide) < len(layers):
        wider = [lowering.attempt(wide | {layer}) for layer in layers if layer not in wide]
        tried.append(min(wider, key=lambda attempt: attempt.error))
    # If nothing meets the tolerance, don't pay for wide weights that hardly help.
    enough = tolerance if tried[-1].error <= tolerance else 1.1 * min(attempt.error for attempt in tried)
    return next(attempt.ops for attempt in tried if attempt.error <= enough)


def to_integers(values: ArrayLike, scale: ArrayLike, offset: ArrayLike, dtype: Dtype) -> Array:
    limits = np.iinfo(dtype)
    steps = (np.asarray(values, float) - np.asarray(offset)) / np.asarray(scale)
    integers: Array = np.clip(np.rint(steps), limits.min, limits.max).astype(dtype)
    return integers


def even_scales(finest: Array, weights: Array) -> Array:
    """Return scales, no finer than `finest`, for the values that [values, outputs] `weights` multiply.

    Values have 16 bits and weights only 8, so a value that matters little gives up bits to let its weights grow.
    """
    effects = np.abs(weights) * finest[:, None]
    shares = (effects / np.maximum(effects.max(axis=0), TINY)).max(axis=1)
    scales: Array = finest / np.clip(shares, 1 / 16, 1)
    return scales


def _without_logistic(network: Network) -> Network:
    """Return the same function with tanh units."""
    if network.activation != "logistic":
        return network
    weights, biases = list(network.weights), list(network.biases)
    for hidden in range(len(weights) - 1):
        weights[hidden], biases[hidden] = weights[hidden] / 2, biases[hidden] / 2
        weights[hidden + 1] = weights[hidden + 1] / 2
        biases[hidden + 1] = biases[hidden + 1] + weights[hidden + 1].sum(axis=0)
    return Network(tuple(weights), tuple(biases), "tanh")


@dataclass(frozen=True)
class _Attempt:
    wide: frozenset[int]
    ops: list[Op]
    error: float


@dataclass(frozen=True)
class _Signal:
    """A buffer, what one step of each element is worth, and what it holds for each row of the sample."""

    buffer: Buffer
    scales: Array
    rows: Array


class _Lowering:
    """Quantises a network whose inputs and outputs are already in integer steps."""

    def __init__(self, network: Network, rows: Array, source: Buffer, target: Buffer) -> None:
        self.network = network
        self.source = _Signal(source, np.ones(source.size), rows)
        self.target = target
        self.sums = network.sums(rows)
        self.last = len(self.sums) - 1
        # Rounding is tuned to the rows that it sees, so it is judged on others.
        judged = np.arange(len(rows)) % 4 == 3
        self.tuning, self.judged = ~judged, judged if judged.any() else ~judged
        self.lowered: dict[tuple[Dtype, ...], tuple[Dense, _Signal]] = {}
        """Each layer, by the types of the weights up to its own. Attempts share their first layers."""

    def attempt(self, wide: frozenset[int]) -> _Attempt:
        """Give the layers in `wide` 16-bit weights."""
        signal = self.source
        ops: list[Op] = []
        dtypes: tuple[Dtype, ...] = ()
        for layer in range(self.last + 1):
            dtypes += ("int16" if layer in wide else "int8",)
            if dtypes not in self.lowered:
                self.lowered[dtypes] = self.activated(layer, signal, dtypes[-1])
            dense, signal = self.lowered[dtypes]
            ops.append(dense)
        return _Attempt(wide, ops, self.error(signal.rows[self.judged]))

    def activated(self, layer: int, signal: _Signal, dtype: Dtype) -> tuple[Dense, _Signal]:
        """Return one layer with its activation, and what it gives."""
        dense, scales = self.dense(layer, signal, dtype)
        if layer < self.last and self.network.activation == "relu":
            dense = replace(dense, relu=True)
        if layer < self.last and self.network.activation == "tanh":
            dense = replace(dense, segments=tanh.tanh_segments())
            scales = np.full_like(scales, 1 / tanh.OUTPUT_ONE)
        memory = Memory(len(signal.rows), {signal.buffer.name: signal.rows})
        dense.run(memory)
        return dense, _Signal(dense.outputs, scales, memory[dense.outputs])

    def error(self, outputs: Array) -> float:
        """Return the worst output's relative error, beyond what rounding the exact result would leave."""
        limits = np.iinfo(self.target.dtype)
        exact = np.clip(self.sums[-1][self.judged], limits.min, limits.max)
        excess = np.maximum(np.mean((outputs - exact) ** 2 - (np.rint(exact) - exact) ** 2, axis=0), 0)
        return float(np.max(np.sqrt(excess) / np.maximum(exact.std(axis=0), 1)))

    def dense(self, layer: int, signal: _Signal, dtype: Dtype) -> tuple[Dense, Array]:
        """Return one layer without its activation, and its outputs' scales."""
        weights = self.network.weights[layer] * signal.scales[:, None]
        limit = int(np.iinfo(dtype).max)
        worst = worst_sums(weights.T, self.network.biases[layer], signal.buffer.dtype)
        # A gain turns a real sum into an accumulator's steps: the larger, the more precise.
        ceilings = 1 / np.maximum(np.abs(weights).max(axis=0) / limit, worst / (0.95 * ACCUMULATOR_MAX) + TINY)
        rows = signal.rows.astype(float)
        while True:
            gains, shifts = self.gains(layer, ceilings)
            if shifts.min() < 0:
                return self.widened(layer, signal, dtype)
            rounded = round_weights(weights * gains, rows[self.tuning], limit)
            # Taken from the sample, the bias also cancels the mean error of all rounding so far.
            biases = np.rint(np.mean(self.sums[layer] * gains - rows @ rounded, axis=0)) + 2**shifts // 2
            overflowing = worst_sums(rounded.T, biases, signal.buffer.dtype) > ACCUMULATOR_MAX
            if not overflowing.any():
                break
            ceilings = np.where(overflowing, gains / 2, ceilings)
        name = f"{self.target.name}_layer{layer + 1}"
        dense = Dense(
            signal.buffer,
            self.target if layer == self.last else Buffer(name, "int16", len(biases)),
            constant(f"{name}_weights", dtype, rounded.T),
            constant(f"{name}_biases", "int32", biases),
            constant(f"{name}_shifts", "uint8", shifts),
        )
        return dense, 2.0**shifts / gains

    def widened(self, layer: int, signal: _Signal, dtype: Dtype) -> tuple[Dense, Array]:
        if dtype == "int8":
            return self.dense(layer, signal, "int16")
        raise CodegenError(
            f"layer {layer + 1} of the network for {self.target.name} doesn't fit 32-bit sums: "
            "choose a finer input scale, or a coarser output scale"
        )

    def gains(self, layer: int, ceilings: Array) -> tuple[Array, Array]:
        """Return each output's gain, at most its ceiling, and the shift that takes its sum to its buffer's scale."""
        if layer == self.last or self.network.activation == "tanh":
            steps = 1 if layer == self.last else tanh.INPUT_ONE
            shifts = np.minimum(np.floor(np.log2(ceilings / steps)), MAX_SHIFT).astype(np.int64)
            return steps * 2.0**shifts, shifts
        # The next layer's weights can absorb any scale, so these weights may use their whole range.
        sums = self.sums[layer]
        reach = sums.max(axis=0) if self.network.activation == "relu" else np.abs(sums).max(axis=0)
        reach = np.maximum(reach, np.ptp(sums, axis=0) / 4)  # a unit that the sample never wakes may yet wake
        finest = np.maximum(HEADROOM * reach / np.iinfo(np.int16).max, TINY)
        wanted = even_scales(finest, self.network.weights[layer + 1])
        gains = np.minimum(ceilings, 2.0 ** (MAX_SHIFT - 1) / wanted)
        shifts = np.maximum(np.ceil(np.log2(gains * finest)), np.floor(np.log2(gains * wanted)))
        return gains, np.maximum(shifts, 0).astype(np.int64)
