"""Assembly for dense layers, generated for each layer's shape and weights. docs/speed.md explains each kernel."""

from collections.abc import Sequence
from itertools import takewhile

from rayfix_codegen.mlp.kernels import avr, m4_loop, m4_unrolled, thumb_loop, thumb_unrolled
from rayfix_codegen.mlp.layer import Layer
from rayfix_codegen.program import CFunction
from rayfix_codegen.targets import Target

MAX_WIDTH = 16_383
"""The kernels count bytes in 16 bits."""


def dense_function(layers: Sequence[Layer], name: str, target: Target) -> CFunction | None:
    """Return a function for the first layer and perhaps more, each feeding the next. None means portable C."""
    layer = layers[0]
    if target.core == "generic" or max(layer.weights.shape) > MAX_WIDTH:
        return None
    if target == Target("cortex-m4") and m4_unrolled.suits(layer):
        fused = list(takewhile(m4_unrolled.suits, layers[: m4_unrolled.MAX_LAYERS]))
        return CFunction(m4_unrolled.generate(fused, name, target), (layer.inputs, fused[-1].outputs), len(fused))
    if target.core == "avr":
        source = avr.generate(layer, name, target)
    elif target.core == "cortex-m4":
        source = m4_loop.generate(layer, name, target)
    elif target.compact or not thumb_unrolled.suits(layer):
        source = thumb_loop.generate(layer, name, target)
    else:
        source = thumb_unrolled.generate(layer, name, target)
    return CFunction(source, (layer.inputs, layer.outputs))
