"""Cortex-M4, fast: consecutive layers as one straight line of SMLADs, each with its own load of two 16-bit weights.

That is two cycles for two multiplies, and the rest is overhead. A pass holds six pairs of inputs in registers and
visits every output, whose sum waits on the stack between passes. A layer with few outputs holds their sums instead.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from rayfix_codegen.emit.c import declare_table
from rayfix_codegen.emit.c_kernel import comment
from rayfix_codegen.mlp.kernels import m4_loop
from rayfix_codegen.mlp.kernels.frame import FAST_CODE, assembly_function, segment_tables
from rayfix_codegen.mlp.kernels.m4_schedule import REGISTERS, Schedule, Step, Value
from rayfix_codegen.mlp.layer import Layer
from rayfix_codegen.storage import Array
from rayfix_codegen.targets import Target

HELD = 6
"""Pairs of inputs, or sums. As many weights, and one of the other kind, take the remaining registers."""
MAX_WIDTHS = 256
"""Of a layer's inputs and outputs together, which bounds the stack."""
MAX_LAYERS = 4
"""In one function, for the same reason."""


def suits(layer: Layer) -> bool:
    return layer.inputs.dtype == "int16" and sum(layer.weights.shape) <= MAX_WIDTHS


def generate(layers: Sequence[Layer], name: str, target: Target) -> str:
    """Return one function for all the layers. The values between them stay on its stack."""
    kernel = _Kernel(layers)
    schedule = Schedule(kernel.steps, kernel.given)
    curved = [layer for layer in layers if layer.segments is not None][:1]
    ends = ["const int16_t *inputs", f"{layers[-1].outputs.dtype}_t *outputs"]
    parameters = [*ends, "const int32_t *table", *("const int32_t *middle_segment" for _ in curved)]
    arguments = ["inputs", "outputs", f"{name}_table", *(m4_loop.middle_segment(layer, name) for layer in curved)]
    lines = [
        ".syntax unified",
        f"push {{r4-r11, lr}}; sub sp, #{kernel.stack_bytes}",
        *("; ".join(schedule.lines[start : start + 4]) for start in range(0, len(schedule.lines), 4)),
        f"add sp, #{kernel.stack_bytes}; pop {{r4-r11, pc}}",
    ]
    summary = "The table holds biases and pairs of weights, in the order that they are read."
    shape = " to ".join(str(size) for size in [layers[0].inputs.size, *(layer.outputs.size for layer in layers)])
    return "\n\n".join(
        [
            FAST_CODE,
            declare_table(f"{name}_table", np.array(schedule.table, np.int32), target),
            *(table for layer in curved for table in segment_tables(layer, name, target)),
            assembly_function(f"{name}_smlad", summary, parameters, lines, "RAYFIX_FAST_CODE "),
            comment(f"Dense layers from {shape} values, each (bias + weights . inputs) >> shift, activated.")
            + f"\nstatic void {name}({', '.join(ends)})\n{{\n    {name}_smlad({', '.join(arguments)});\n}}",
        ]
    )


class _Kernel:
    """The steps of some layers. The stack holds partial sums, each hidden layer's values, then the arguments."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        sums_bytes = 4 * max(layer.outputs.size for layer in layers)
        starts = np.cumsum([sums_bytes, *(4 * -(-layer.outputs.size // 2) for layer in layers[:-1])]).tolist()
        self._arguments: int = starts.pop()
        curved = any(layer.segments is not None for layer in layers)
        self.given = {Value(): register for register in ("r0", "r1", "r3")[: 2 + curved]}
        self.stack_bytes = self._arguments + 4 * len(self.given)
        self._inputs = next(iter(self.given))
        saves = "; ".join(f"str {{{index}}}, [sp, #{self._arguments + 4 * index}]" for index in range(len(self.given)))
        self.steps = [Step(saves, tuple(self.given), ends_in_store=True)]
        self._stores: dict[int, Step] = {}
        """The latest store to each offset on the stack."""
        for layer, source, result in zip(layers, [None, *starts], [*starts, None], strict=True):
            self.steps += self._layer(layer, source, result)

    def _argument(self, index: int) -> Value:
        return Value(load=f"ldr {{0}}, [sp, #{self._arguments + 4 * index}]")

    def _layer(self, layer: Layer, source: int | None, result: int | None) -> Iterator[Step]:
        """`source` and `result` are offsets on the stack, or None for the function's own inputs and outputs."""
        outputs, inputs = layer.weights.shape
        spilling = outputs > HELD
        multiplies = _multiplies(layer.weights)
        passes = _passes(len(multiplies), outputs)
        sums = [Value(word=bias) for bias in layer.biases.tolist()]
        pointer, results, segments = self._inputs, self._argument(1), self._argument(2)
        order = list(range(outputs))
        for pairs in passes:
            held = {pair: self._pair(pair, inputs, source, pointer) for pair in pairs}
            for output in order:
                for pair, both in held.items():
                    instruction, weights = multiplies[pair][output]
                    yield Step(f"{instruction} {{0}}, {{1}}, {{2}}, {{0}}", (sums[output], both, weights))
                if pairs is passes[-1]:
                    yield from self._finish(layer, output, sums[output], result, results, segments)
                elif spilling and output != order[-1]:
                    yield (store := Step(f"str {{0}}, [sp, #{4 * output}]", (sums[output],), ends_in_store=True))
                    sums[output] = Value(load=f"ldr {{0}}, [sp, #{4 * output}]", after=(store,))
            if spilling:
                order.reverse()  # the next pass starts with the sum that is still in its register
                pointer = self._argument(0)

    def _pair(self, pair: int, inputs: int, source: int | None, pointer: Value) -> Value:
        """Load two inputs as one word, which needs no alignment, or the last one alone."""
        count = min(2, inputs - 2 * pair)
        load = "ldr" if count == 2 else "ldrh"
        if source is None:
            return Value(load=f"{load} {{0}}, [{{1}}, #{4 * pair}]", pointer=pointer)
        stores = tuple(self._stores[source + 4 * pair + 2 * half] for half in range(count))
        return Value(load=f"{load} {{0}}, [sp, #{source + 4 * pair}]", after=stores)

    def _finish(
        self, layer: Layer, output: int, total: Value, result: int | None, results: Value, segments: Value
    ) -> Iterator[Step]:
        shift = int(layer.shifts[output])
        size = layer.outputs.bytes // layer.outputs.size
        if saturation := m4_loop.saturation(layer, "{0}"):
            yield Step(saturation + (f", asr #{shift}" if shift else ""), (total,))
        elif shift:
            yield Step(f"asr {{0}}, {{0}}, #{shift}", (total,))
        if layer.segments is not None:
            yield Step("; ".join(m4_loop.interpolation("{0}", "{2}", "{1}")), (total, segments, Value()))
        store = m4_loop.STORES[size]
        if result is None:
            yield Step(f"{store} {{0}}, [{{1}}, #{size * output}]", (total, results), ends_in_store=True)
        else:
            offset = result + size * output
            self._stores[offset] = Step(f"{store} {{0}}, [sp, #{offset}]", (total,), ends_in_store=True)
            yield self._stores[offset]


def _passes(pairs: int, outputs: int) -> list[range]:
    """Split the pairs of inputs among the passes."""
    if outputs > HELD:
        return [range(pairs)[first : first + HELD] for first in range(0, pairs, HELD)]
    # A longer last pass spreads out the stores, each of which starts a run of loads for nothing.
    singles = max(0, pairs - (len(REGISTERS) - outputs) // 2)
    return [*(range(pair, pair + 1) for pair in range(singles)), range(singles, pairs)]


def _multiplies(weights: Array) -> list[list[tuple[str, Value]]]:
    """Return an instruction and its word of weights, for each pair of inputs and each output."""
    outputs, inputs = weights.shape
    multiplies = [
        [("smlad", word) for word in _words(weights[:, first : first + 2])] for first in range(0, inputs - 1, 2)
    ]
    if inputs % 2:  # two outputs share a word
        words = _words(np.pad(weights[:, -1], (0, outputs % 2)))
        multiplies.append([("smlabt" if output % 2 else "smlabb", words[output // 2]) for output in range(outputs)])
    return multiplies


def _words(halves: Array) -> list[Value]:
    return [Value(word=word) for word in np.ascontiguousarray(halves, "<i2").ravel().view("<i4").tolist()]
