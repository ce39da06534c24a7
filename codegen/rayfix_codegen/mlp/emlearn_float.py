"""emlearn's float C for an MLP: the reference that the integer code is compared with."""

from typing import Any

import numpy as np

from rayfix_codegen.errors import CodegenError
from rayfix_codegen.mlp.estimator import Parts
from rayfix_codegen.storage import Array
from rayfix_codegen.wasm import Sandbox, compile_module

with np.errstate():  # importing emlearn makes every NumPy warning an error; this puts that back
    import emlearn

__all__ = ["emlearn", "header", "predict"]

MOST_INSTRUCTIONS = 10**13

DRIVER = """
#include "model.h"

/* No C library is linked, since zig would have to build one first. In doubles, these are as exact as a float. */
static double exponential(double x)
{{
    x = (x < -200 ? -200 : x > 200 ? 200 : x) / 4096;
    double result = 1 + x * (1 + x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5))));
    for (int squarings = 0; squarings < 12; squarings++)
        result *= result;
    return result;
}}
float expf(float x) {{ return exponential(x); }}
float tanhf(float x) {{ return 1 - 2 / (exponential(2.0 * x) + 1); }}
float logf(float x)
{{
    double result = 0;
    for (int step = 0; step < 12; step++) /* Halley's method; x is a sum of at most one for each class */
        result += 2 * (x - exponential(result)) / (x + exponential(result));
    return result;
}}

float inputs[{rows}][{inputs}], outputs[{rows}][{outputs}];

void run(int32_t count)
{{
    for (int32_t row = 0; row < count; row++)
        if ({function}(&model, inputs[row], {inputs}, outputs[row], {outputs}) != EmlOk)
            __builtin_trap();
}}
"""


def header(mlp: Any, name: str) -> str:
    """Return what `emlearn.convert(mlp).save(name)` does, without the host compiler that `convert` runs."""
    if len(mlp.coefs_) < 2:
        raise CodegenError("emlearn needs a hidden layer")
    activations = [mlp.activation] * (len(mlp.coefs_) - 1) + [mlp.out_activation_]
    return str(emlearn.net.c_generate_net_loadable(activations, mlp.coefs_, mlp.intercepts_, name))


def predict(parts: Parts, rows: Array) -> Array:
    """Return the outputs or probabilities of emlearn's C, run as WebAssembly. NumPy applies the scalers."""
    for matrix, offset in parts.input_maps:
        rows = rows @ matrix + offset
    binary = parts.mlp.out_activation_ == "logistic" and parts.mlp.n_outputs_ == 1
    function, width = ("eml_net_predict_proba", 2) if binary else ("eml_net_regress", parts.mlp.n_outputs_)
    driver = DRIVER.format(function=function, rows=len(rows), inputs=rows.shape[1], outputs=width)
    flags = ("-target", "wasm32-wasi", "-I", emlearn.includedir)
    sandbox = Sandbox(compile_module(header(parts.mlp, "model"), driver, flags))
    sandbox.array("inputs", "float32", *rows.shape)[:] = rows
    sandbox.run(len(rows), MOST_INSTRUCTIONS)
    outputs = sandbox.array("outputs", "float32", len(rows), width).astype(float)
    for matrix, offset in parts.output_maps:
        outputs = outputs @ matrix + offset
    return outputs
