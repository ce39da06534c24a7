"""How much flash a program's C takes, without compiling it. The tests hold it to what GCC makes."""

from rayfix_codegen.mlp.kernels import m4_unrolled, thumb_unrolled
from rayfix_codegen.ops.dense import Dense
from rayfix_codegen.program import Program
from rayfix_codegen.targets import Target

CODE_BYTES = {"generic": (200, 200), "cortex-m0plus": (200, 400), "cortex-m4": (180, 450), "avr": (420, 900)}
"""Of a typical operation, and of a dense layer's loop."""
CURVE_BYTES = 100
UNROLLED_BYTES_PER_WEIGHT = 4.9
M4_BYTES_PER_WEIGHT, M4_BYTES_PER_OUTPUT, M4_BYTES_PER_CURVE = 6.4, 10, 24
M4_LOOP_BYTES_PER_INPUT = 20


def flash_bytes(program: Program, target: Target) -> int:
    total = program.bytes("constant") + sum(CODE_BYTES[target.core][isinstance(op, Dense)] for op in program.ops)
    layers = [op.layer for op in program.ops if isinstance(op, Dense)]
    curved = [layer.segments for layer in layers if layer.segments is not None]
    if target.core != "generic":  # each kernel has its own copy of the segments
        total += sum(segments.nbytes for segments in curved[1:]) + CURVE_BYTES * len(curved)
    for layer in [] if target.compact else layers:
        outputs, inputs = layer.weights.shape
        if target.core == "cortex-m4" and m4_unrolled.suits(layer):
            output_bytes = M4_BYTES_PER_OUTPUT + (0 if layer.segments is None else M4_BYTES_PER_CURVE)
            total += round(outputs * (M4_BYTES_PER_WEIGHT * inputs + output_bytes)) - layer.weights.nbytes
        elif target.core == "cortex-m4":
            total += 2 * layer.weights.size - layer.weights.nbytes + M4_LOOP_BYTES_PER_INPUT * min(inputs, 128)
        elif target.core == "cortex-m0plus" and thumb_unrolled.suits(layer):
            total += round(UNROLLED_BYTES_PER_WEIGHT * layer.weights.size) - layer.weights.nbytes
    return total
