"""Cortex-M4, compact or for what `m4_unrolled` can't take: a loop of SMLADs that feeds several outputs a load.

One table holds, for each block of outputs and in the order that they are read, its biases, weights and shifts.
The fast form keeps weights in 16 bits, as SMLAD takes them. The compact form keeps 8, and widens them as it goes.
"""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.emit.c import declare_table
from rayfix_codegen.mlp.kernels.frame import assembly_function, opening, segment_tables
from rayfix_codegen.mlp.layer import Layer
from rayfix_codegen.storage import Array
from rayfix_codegen.targets import Target

SUMS = ("r3", "r4", "r5", "r6", "r7")
WORDS = ("r8", "r9", "r10", "r11", "r12")
MAX_UNROLLED = 64
STORES = {1: "strb", 2: "strh", 4: "str"}


def generate(layer: Layer, name: str, target: Target) -> str:
    kernel = _Kernel(layer, packed=target.compact and layer.weights.dtype == np.int8, unroll=not target.compact)
    parameters = [
        f"const {layer.inputs.dtype}_t *inputs",
        f"{layer.outputs.dtype}_t *outputs",
        "const int32_t *table",
    ]
    arguments = f"inputs, outputs, {name}_table"
    if layer.segments is not None:
        parameters.append("const int32_t *middle_segment")
        arguments += f", {middle_segment(layer, name)}"
    summary = (
        f"For each {kernel.block} outputs the table holds biases, then {kernel.per_word} weights a word, then shifts."
    )
    return "\n\n".join(
        [
            declare_table(f"{name}_table", kernel.table(), target),
            *segment_tables(layer, name, target),
            assembly_function(f"{name}_smlad", summary, parameters, kernel.assembly()),
            f"{opening(layer, name)}\n    {name}_smlad({arguments});\n}}",
        ]
    )


@dataclass(frozen=True)
class _Kernel:
    """r0 walks the inputs, r1 the outputs and r2 the table.

    The stack holds the inputs' start, their end, the outputs' end, and the middle of any segments.
    """

    layer: Layer
    packed: bool
    unroll: bool

    @property
    def per_word(self) -> int:
        return 4 if self.packed else 2

    @property
    def block(self) -> int:
        """Widening weights takes the fifth output's registers."""
        return min(4 if self.packed else 5, self.layer.outputs.size)

    def table(self) -> Array:
        outputs, inputs = self.layer.weights.shape
        weights = np.pad(self.layer.weights, ((0, 0), (0, -inputs % self.per_word))).reshape(outputs, -1, self.per_word)
        # SXTB16 widens a word's even bytes, or its odd ones.
        weights = weights[:, :, [0, 2, 1, 3]] if self.packed else weights.astype("<i2")
        words = np.ascontiguousarray(weights).view("<i4")[:, :, 0]
        rows = np.column_stack([self.layer.biases, words, self.layer.shifts]).astype(np.int32)
        return np.concatenate([rows[start : start + self.block].T.ravel() for start in range(0, outputs, self.block)])

    def assembly(self) -> list[str]:
        inputs, outputs = self.layer.inputs, self.layer.outputs
        blocks, rest = divmod(outputs.size, self.block)
        inputs_end = (inputs.size - inputs.size % self.per_word) * inputs.bytes // inputs.size
        outputs_end = blocks * self.block * outputs.bytes // outputs.size
        lines = [
            ".syntax unified",
            "push {r3-r11, lr}",
            f"movw r3, #{inputs_end}; add r3, r0; movw r4, #{outputs_end}; add r4, r1",
            "push {r0, r3, r4}",
            "1:",
            *self.outputs(self.block),
        ]
        if blocks > 1:
            lines.append("ldr r3, [sp, #8]; cmp r1, r3; bne 1b")
        return [*lines, *(self.outputs(rest) if rest else []), "add sp, #16", "pop {r4-r11, pc}"]

    def outputs(self, count: int) -> list[str]:
        sums, words = SUMS[:count], WORDS[:count]
        turns, rest = divmod(self.layer.inputs.size, self.per_word)
        lines = ["ldr r0, [sp]", _load_table(sums)]
        turn = self.turn(count, self.per_word)
        if turns and self.unroll and turns <= MAX_UNROLLED:
            lines += [f".rept {turns}", *turn, ".endr"]
        elif turns:
            lines += ["2:", *turn, "ldr lr, [sp, #4]; cmp r0, lr; bne 2b"]
        if rest:
            lines += self.turn(count, rest)
        if self.layer.segments is not None:
            lines.append("ldr lr, [sp, #12]")
        lines.append(_load_table(words))
        return lines + [line for total, shift in zip(sums, words, strict=True) for line in self.finish(total, shift)]

    def turn(self, count: int, inputs: int) -> list[str]:
        """Add one word of weights to each of `count` outputs. Weights past the last input are zero."""
        sums, words = SUMS[:count], WORDS[:count]
        pairs = ("lr", "r12")[: -(-inputs // 2)]
        lines = [self.load_inputs(register, both=inputs - 2 * index > 1) for index, register in enumerate(pairs)]
        lines.append(_load_table(words))
        for total, word in zip(sums, words, strict=True):
            if not self.packed:
                lines.append(f"smlad {total}, lr, {word}, {total}")
                continue
            for pair, rotation in zip(pairs, ("", ", ror #8"), strict=False):
                lines.append(f"sxtb16 r7, {word}{rotation}; smlad {total}, {pair}, r7, {total}")
        return lines

    def load_inputs(self, register: str, both: bool) -> str:
        """Load one or two inputs as 16-bit halves. Unlike LDM, these loads need no alignment."""
        if self.layer.inputs.dtype == "int16":
            return f"ldr {register}, [r0], #4" if both else f"ldrsh {register}, [r0]"
        if not both:
            return f"ldrsb {register}, [r0]"
        spread = f"orr {register}, {register}, {register}, lsl #8; sxtb16 {register}, {register}"
        return f"ldrh {register}, [r0], #2; {spread}"

    def finish(self, total: str, shift: str) -> list[str]:
        size = self.layer.outputs.bytes // self.layer.outputs.size
        steps = [f"asr {total}, {total}, {shift}", *filter(None, [saturation(self.layer, total)])]
        if self.layer.segments is not None:
            steps += interpolation(total, shift, "lr")
        steps.append(f"{STORES[size]} {total}, [r1], #{size}")
        return ["; ".join(steps)] if self.layer.segments is None else steps


def saturation(layer: Layer, total: str) -> str:
    """Return the instruction that clips a shifted sum to its output's range or the segments', if it needs one."""
    bits = 8 * layer.outputs.bytes // layer.outputs.size
    if layer.segments is not None:
        return f"ssat {total}, #13, {total}"
    if layer.low == 0:
        return f"usat {total}, #{bits - 1}, {total}"
    return f"ssat {total}, #{bits}, {total}" if bits < 32 else ""


def interpolation(total: str, spare: str, middle_segment: str) -> list[str]:
    return [
        f"asr {spare}, {total}, #6; ldr {spare}, [{middle_segment}, {spare}, lsl #2]",
        f"and {total}, #63; smulbt {total}, {total}, {spare}; add {total}, {spare}, {total}, asr #6",
    ]


def middle_segment(layer: Layer, name: str) -> str:
    assert layer.segments is not None
    return f"{name}_segments + {len(layer.segments) // 2}"


def _load_table(registers: tuple[str, ...]) -> str:
    return f"ldm r2!, {{{registers[0]}-{registers[-1]}}}" if len(registers) > 1 else f"ldr {registers[0]}, [r2], #4"
