"""What one inference costs on emulated cores: our kernels beside emlearn's float C."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rayfix
from rayfix_codegen.mlp import emlearn_float
from rayfix_codegen.mlp.emlearn_float import emlearn
from rayfix_codegen.mlp.estimator import take_apart
from rayfix_codegen.mlp.network import Network
from rayfix_codegen.mlp.quantise import TOLERANCE
from rayfix_codegen.mlp.scaled import ScaledMlp
from rayfix_codegen.ops.dense import Dense
from rayfix_codegen.targets import Target
from support.cores import emulators, run_c, run_program

TRAINING_ROWS, TEST_ROWS, TIMED_ROWS = 4000, 2000, 100
EMULATORS = {"cortex-m0plus": emulators.rp2040js, "cortex-m4": emulators.modelled_m4, "avr": emulators.simavr}
FORMS = {
    "m0plus": Target("cortex-m0plus"),
    "m0plus_compact": Target("cortex-m0plus", compact=True),
    "m4": Target("cortex-m4"),
    "m4_compact": Target("cortex-m4", compact=True),
    "atmega1281": Target("avr"),
}
FAST = {form: target for form, target in FORMS.items() if not target.compact}


def task(inputs, outputs):
    """Simulate a tag among 12 anchors. Four outputs are its nearest distances, and two its position."""
    random = np.random.default_rng(0)
    anchors = random.uniform(0, 19, (12, 2))
    positions = random.uniform(0, 19, (TRAINING_ROWS + TEST_ROWS, 2))
    distances = np.hypot(np.linalg.norm(positions[:, None] - anchors, axis=2), 1.4)
    if outputs == 4:
        distances = np.sort(distances, axis=1)[:, :4]
    rssi_dbm = np.repeat(-45 - 22 * np.log10(distances), inputs // distances.shape[1], axis=1)
    return np.rint(rssi_dbm + random.normal(0, 3, rssi_dbm.shape)), distances if outputs == 4 else positions


def measure(shape, activation):
    """Return the quantiser's figures, and each form's."""
    inputs, targets = task(shape[0], shape[-1])
    mlp = MLPRegressor(hidden_layer_sizes=shape[1:-1], activation=activation, max_iter=100, random_state=0)
    estimator = TransformedTargetRegressor(make_pipeline(StandardScaler(), mlp), transformer=StandardScaler())
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit(inputs[:TRAINING_ROWS], targets[:TRAINING_ROWS])
    network, unseen = Network.from_estimator(estimator), inputs[TRAINING_ROWS:]
    scaled = ScaledMlp.of(network, inputs[:TRAINING_ROWS], TOLERANCE)
    errors = np.sqrt(np.mean((scaled.predict(unseen) - estimator.predict(unseen)) ** 2, axis=0))
    weights = [op.layer.weights for op in scaled.program.ops if isinstance(op, Dense)]
    return {
        "error": float(np.max(errors / targets.std(axis=0))),
        "weight_bits": [8 * layer.itemsize for layer in weights],
        "zero_weights": float(np.mean(np.concatenate([layer.ravel() for layer in weights]) == 0)),
        "rayfix": {form: ours(scaled, unseen[:TIMED_ROWS], target) for form, target in FORMS.items()},
        "emlearn": {
            form: theirs(take_apart(estimator), unseen[:TIMED_ROWS], target.core) for form, target in FAST.items()
        },
        "rayfix_from_floats": {
            form: from_floats(estimator, inputs[:TRAINING_ROWS], unseen[:TIMED_ROWS], target.core)
            for form, target in FAST.items()
        },
    }


def ours(scaled, rows, target):
    integers = scaled.inputs.to_integers(rows)
    with tempfile.TemporaryDirectory() as folder:
        result = run_program(scaled.program, target, integers, folder, EMULATORS[target.core])
        counted = run_program(scaled.program, target, integers, folder) if target.core == "cortex-m4" else None
    np.testing.assert_array_equal(result.outputs, scaled.run(integers))
    return figures(result) | ({"instructions": int(counted.costs.max())} if counted else {})


def from_floats(estimator, sample, rows, core):
    """Measure `format="emlearn"`, conversions included."""
    with tempfile.TemporaryDirectory() as folder:
        board = "atmega1281" if core == "avr" else core
        compiled = rayfix.compile_mlp(estimator, sample, folder, name="model", board=board, format="emlearn")
        files = {"model.h": Path(folder, "model.h").read_text(encoding="utf-8")}
    return regress(files, rows, compiled.predict(rows), core)


def theirs(parts, rows, core):
    """Measure emlearn's float C. It has no scalers, so it is given scaled rows."""
    files = {path.name: path.read_text(encoding="utf-8") for path in Path(emlearn.includedir).glob("eml_*.h")}
    files["model.h"] = emlearn_float.header(parts.mlp, "model")
    for matrix, offset in parts.input_maps:
        rows = rows @ matrix + offset
    if core == "avr":  # as generated, the weights would overflow its RAM
        files["model.h"] = files["model.h"].replace("static const float", "static const __flash float")
        for table in ("weights", "biases"):
            files["eml_net.h"] = files["eml_net.h"].replace(f"const float *{table}", f"const __flash float *{table}")
    return regress(files, rows, parts.mlp.predict(rows), core)


def regress(files, rows, expected, core):
    outputs = np.zeros(expected.shape[1], np.float32)
    call = f"model_regress(io.inputs, {rows.shape[1]}, io.outputs, {len(outputs)})"
    with tempfile.TemporaryDirectory() as folder:
        options = {"emulator": EMULATORS[core], "flags": ("-O2", "-std=gnu99", "-I.")}
        result = run_c(files, "", call, core, rows.astype(np.float32), outputs, folder, **options)
    np.testing.assert_allclose(result.outputs, expected, atol=0.001)
    return figures(result)


def figures(result):
    return {"cost": int(result.costs.max()), "flash_bytes": result.flash_bytes, "ram_bytes": result.ram_bytes}
