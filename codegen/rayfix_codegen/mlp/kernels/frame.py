"""The C around a kernel's assembly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rayfix_codegen.emit.c import declare_table
from rayfix_codegen.emit.c_kernel import comment
from rayfix_codegen.mlp.layer import Layer
from rayfix_codegen.storage import Array
from rayfix_codegen.targets import Target

FAST_CODE = """\
#ifndef RAYFIX_FAST_CODE
#if defined(PICO_ON_DEVICE) || defined(ARDUINO_ARCH_RP2040)
/* A Pico reaches its flash through a 16 KB cache, which straight-line code would flush: run it from RAM. */
#define RAYFIX_FAST_CODE __attribute__((section(".time_critical.rayfix")))
#else
#define RAYFIX_FAST_CODE
#endif
#endif"""


@dataclass(frozen=True)
class Sums:
    """How C calls the assembly NAME_sums, which leaves the raw sums of `block` outputs in `sums`.

    All arithmetic is modulo 2^32, so a kernel may add what suits it: `excess`, which `preparation` works out from
    the inputs, and a known surplus for each output. What is left is the true sum, which fits.
    """

    block: int
    preparation: Sequence[str]
    arguments: str
    surplus: Array


def assembly_function(name: str, summary: str, parameters: Sequence[str], lines: Iterable[str], place: str = "") -> str:
    """A naked function is the same under every compiler flag, and owns all the registers."""
    signature = ",\n    ".join(f"__attribute__((unused)) {parameter}" for parameter in parameters)
    body = "\n".join(f'        "{line}\\n"' for line in lines)
    return (
        f"{comment(summary)}\n{place}__attribute__((naked, noinline)) static void {name}(\n    {signature})\n"
        f"{{\n    __asm__ volatile(\n{body});\n}}"
    )


def opening(layer: Layer, name: str) -> str:
    outputs, inputs = layer.weights.shape
    summary = comment(
        f"A dense layer from {inputs} to {outputs} values: (bias + weights . inputs) >> shift, activated."
    )
    return f"{summary}\nstatic void {name}(const {layer.inputs.dtype}_t *inputs, {layer.outputs.dtype}_t *outputs)\n{{"


def finishing_function(layer: Layer, name: str, target: Target, sums: Sums) -> str:
    """Return the layer's own function, after what it needs to turn sums into outputs."""
    count, block = layer.outputs.size, sums.block
    biases = (layer.biases.astype(np.int64) - sums.surplus).astype(np.uint32)
    call = f"{name}_sums({sums.arguments}, sums);"
    if count <= block:
        loop = [call, f"{name}_finish(sums, excess, 0, {count}, outputs);"]
    else:
        size = f"first < {count - count % block} ? {block} : {count % block}" if count % block else block
        steps = [call, f"{name}_finish(sums, excess, first, {size}, outputs + first);"]
        loop = [f"for (int first = 0; first < {count}; first += {block}) {{", *indented(steps), "}"]
    body = [f"uint32_t sums[{block}], excess = 0;", *sums.preparation, *loop]
    return "\n\n".join(
        [
            declare_table(f"{name}_biases", biases, target),
            declare_table(f"{name}_shifts", layer.shifts.astype(np.uint8), target),
            *segment_tables(layer, name, target),
            _finish(layer, name, target),
            "\n".join([opening(layer, name), *indented(body), "}"]),
        ]
    )


def segment_tables(layer: Layer, name: str, target: Target) -> list[str]:
    if layer.segments is None:
        return []
    summary = (
        "32767 tanh(v / 1024), from v = -4096 in steps of 64. Each holds its start in its low half, its rise above."
    )
    return [comment(summary) + "\n" + declare_table(f"{name}_segments", layer.segments, target)]


def offset_sums(layer: Layer, name: str, block: int, row_length: int, input_offset: int = 0) -> Sums:
    """Describe a kernel that multiplies `unsigned_weights`, `row_length` table elements an output."""
    preparation = [
        "/* The weights are stored unsigned, which adds this to every sum. */",
        f"for (int index = 0; index < {layer.inputs.size}; index++)",
        "    excess += (uint32_t)inputs[index];",
        f"excess <<= {8 * layer.weights.itemsize - 1};",
    ]
    weights = f"{name}_weights" + (f" + first * {row_length}" if layer.outputs.size > block else "")
    surplus = input_offset * unsigned_weights(layer).sum(axis=1, dtype=np.int64)
    return Sums(block, preparation, f"inputs, {weights}", surplus)


def unsigned_weights(layer: Layer) -> Array:
    weights: Array = layer.weights.astype(np.int32) - np.iinfo(layer.weights.dtype).min
    return weights.astype(f"u{layer.weights.dtype}")


def interleaved(weights: Array, block: int) -> Array:
    """Order [outputs, inputs] weights as a kernel reads them: by block of outputs, then input, then output."""
    padded = np.pad(weights, ((0, -len(weights) % block), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, block, weights.shape[1]).transpose(0, 2, 1))


def indented(lines: Iterable[str]) -> list[str]:
    return ["    " + line for line in lines]


def _finish(layer: Layer, name: str, target: Target) -> str:
    if target.core == "avr":
        steps = [
            "int32_t total = (int32_t)(*sums++ - excess + pgm_read_dword(bias));",
            "uint8_t bits = pgm_read_byte(shift);",
            "if (bits & 16) total >>= 16; /* an AVR moves a byte faster than it shifts a bit */",
            "if (bits & 8) total >>= 8;",
            "total >>= bits & 7;",
        ]
    else:
        steps = ["int32_t total = (int32_t)(*sums++ - excess + *bias) >> *shift;"]
    steps += _saturation(layer) if layer.segments is None else _interpolation(name, target)
    steps.append(f"*outputs++ = ({layer.outputs.dtype}_t)total;")
    parameters = f"const uint32_t *sums, uint32_t excess, int first, uint8_t count, {layer.outputs.dtype}_t *outputs"
    body = [
        f"const uint32_t *bias = {name}_biases + first;",
        f"const uint8_t *shift = {name}_shifts + first;",
        "do {",
        *indented([*steps, "bias++, shift++;"]),
        "} while (--count);",
    ]
    # Inlined, this loop would have to share the registers, and would spill.
    return "\n".join(
        [f"__attribute__((noinline)) static void {name}_finish(", f"    {parameters})", "{", *indented(body), "}"]
    )


def _interpolation(name: str, target: Target) -> list[str]:
    steps = ["uint32_t position = (uint32_t)total + 4096;", "if (position > 8191) position = total < 0 ? 0 : 8191;"]
    if target.core != "avr":
        return [
            *steps,
            f"uint32_t segment = (uint32_t){name}_segments[position >> 6];",
            "total = (int32_t)(segment + ((segment >> 16) * (position & 63) >> 6));",
        ]
    return [
        *steps,
        "uint16_t bytes = (uint16_t)position << 2; /* one of segment, one of fraction */",
        f"const uint16_t *segment = (const uint16_t *)&{name}_segments[bytes >> 8];",
        "uint16_t rise = pgm_read_word(segment + 1), fraction = bytes & 255;",
        "total = pgm_read_word(segment) + (rise >> 8) * fraction + ((rise & 255) * fraction >> 8);",
    ]


def _saturation(layer: Layer) -> list[str]:
    if layer.outputs.dtype == "int32":
        return ["if (total < 0) total = 0;"] if layer.low == 0 else []
    if layer.low == 0:
        return ["if (total < 0) total = 0;", f"if (total > {layer.high}) total = {layer.high};"]
    return [f"if (total != ({layer.outputs.dtype}_t)total) total = total < 0 ? {layer.low} : {layer.high};"]
