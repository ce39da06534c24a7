"""Cortex-M0+, fast: straight-line code with the weights as immediates, and half the multiplies.

Winograd's pairing: (x0 + w1)(x1 + w0) = w0 x0 + w1 x1 + x0 x1 + w0 w1. The third term is the same for every output,
and the fourth is known in advance. Two registers hold the two factors, and step from one output's to the next's.
"""

import numpy as np

from rayfix_codegen.mlp.kernels import thumb
from rayfix_codegen.mlp.kernels.frame import FAST_CODE, Sums, assembly_function, finishing_function
from rayfix_codegen.mlp.layer import Layer
from rayfix_codegen.storage import Array
from rayfix_codegen.targets import Target

ACCUMULATORS = ("r4", "r5", "r6", "r7", *thumb.HIGH_REGISTERS)
NEAR = 7
"""An add into another register takes an immediate up to this."""
MAX_STACK_WORDS = 256


def suits(layer: Layer) -> bool:
    return layer.weights.dtype == np.int8 and sum(layer.weights.shape) <= MAX_STACK_WORDS


def generate(layer: Layer, name: str, target: Target) -> str:
    outputs, inputs = layer.weights.shape
    pairs = np.pad(layer.weights.astype(np.int64), ((0, 0), (0, inputs % 2))).reshape(outputs, -1, 2)
    lines = thumb.enter("r0, r1")
    for block in np.array_split(pairs, -(-outputs // len(ACCUMULATORS))):
        lines += _block(block)
    summary = "Winograd's pairing: each line adds (x0 + w1)(x1 + w0) to one output's sum."
    parameters = ["const int32_t *pairs", "uint32_t *sums"]
    kernel = assembly_function(f"{name}_sums", summary, parameters, lines + thumb.leave("r0, r1"), "RAYFIX_FAST_CODE ")
    sums = Sums(outputs, _preparation(inputs), "pairs", pairs.prod(axis=2).sum(axis=1))
    return "\n\n".join([FAST_CODE, kernel, finishing_function(layer, name, target, sums)])


def _preparation(inputs: int) -> list[str]:
    lines = [f"int32_t pairs[{inputs + inputs % 2}];"]
    if inputs > 1:
        lines += [
            f"for (int index = 0; index < {inputs - 1}; index += 2) {{",
            "    pairs[index] = inputs[index];",
            "    pairs[index + 1] = inputs[index + 1];",
            "    excess += (uint32_t)(pairs[index] * pairs[index + 1]);",
            "}",
        ]
    if inputs % 2:
        lines += [f"pairs[{inputs - 1}] = inputs[{inputs - 1}];", f"pairs[{inputs}] = 0;"]
    return lines


def _block(pairs: Array) -> list[str]:
    """Sum up to ten outputs, given their [output, pair, 2] weights."""
    accumulators = ACCUMULATORS[: len(pairs)]
    lines = ["ldr r0, [sp]"]
    for pair in range(pairs.shape[1]):
        lines += ["ldm r0!, {r1, r2}", *_pair(pairs[:, pair].tolist(), accumulators, "add" if pair else "mov")]
    return [*lines, "ldr r0, [sp, #4]", *thumb.store(accumulators, "r0", ACCUMULATORS[:4]), "str r0, [sp, #4]"]


def _pair(weights: list[list[int]], accumulators: tuple[str, ...], accumulate: str) -> list[str]:
    """With x0 in r1 and x1 in r2, visit the outputs in order of w1, so that r1 often needs no step of its own."""
    visits = sorted((w1, w0, accumulator) for (w0, w1), accumulator in zip(weights, accumulators, strict=True))
    in_r1 = in_r2 = 0
    lines = []
    for remaining, (w1, w0, accumulator) in zip(range(len(visits), 0, -1), visits, strict=True):
        steps = _step("r2", w0 - in_r2)
        in_r2 = w0
        if remaining == 1:
            steps += [*_step("r1", w1 - in_r1), "muls r1, r2, r1", f"{accumulate} {accumulator}, r1"]
        else:
            if abs(w1 - in_r1) > NEAR:
                steps += _step("r1", w1 + NEAR - in_r1)
                in_r1 = w1 + NEAR
            factor = f"{'adds' if w1 >= in_r1 else 'subs'} r3, r1, #{abs(w1 - in_r1)}"
            steps += [factor, "muls r3, r2, r3", f"{accumulate} {accumulator}, r3"]
        lines.append("; ".join(steps))
    return lines


def _step(register: str, amount: int) -> list[str]:
    return [f"{'adds' if amount > 0 else 'subs'} {register}, #{abs(amount)}"] if amount else []
