import os
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV

import rayfix
from rayfix_codegen.boards import BOARDS
from rayfix_codegen.mlp import footprint
from rayfix_codegen.targets import Target
from support.cores import run_program
from support.cores.images import STRICT, run
from support.mlps import fit, mlp, standardised, weather, weather_mlp
from support.tools import need

SAMPLE = weather()[0]
WIDE = (48, 32)


def check_example(printed, estimator):
    first, *values = printed.decode().splitlines()
    assert first == "8 test vectors pass"
    errors = np.array(values, float) - estimator.predict(SAMPLE[:1])[0]
    assert (np.abs(errors) < 0.05 * estimator.predict(SAMPLE).std(axis=0)).all()


def test_the_c_example_builds_and_agrees_with_scikit_learn(tmp_path):
    rayfix.compile_mlp(weather_mlp(), SAMPLE, tmp_path, name="rain")
    assert all(path.name.startswith("rain") for path in tmp_path.glob("*.[ch]"))
    assert not re.search(r"\b(float|double|malloc)\b", (tmp_path / "rain.c").read_text())
    run([need("gcc"), *STRICT, "-pedantic", "-fsanitize=undefined", "rain_example.c", "rain.c"], tmp_path)
    check_example(run([tmp_path / "a.out"], tmp_path), weather_mlp())


@pytest.mark.parametrize("format", [None, "viper"])
def test_the_micropython_example_runs(tmp_path, format):
    estimator = weather_mlp(activation="logistic")
    assert rayfix.compile_mlp(estimator, SAMPLE, tmp_path, board="unix", format=format).format == (format or "native")
    check_example(run([need("micropython"), "mlp_example.py"], tmp_path), estimator)
    with pytest.raises(ValueError, match="mlp takes 5 inputs"):
        runpy.run_path(tmp_path / "mlp_scales.py")["from_real"](range(6))


def test_c_converts_floats_exactly_as_python_does(tmp_path):
    scaling = rayfix.compile_mlp(weather_mlp(), SAMPLE, tmp_path).mlp.inputs
    steps = [*np.arange(-9, 9, 0.25), *np.random.default_rng(0).normal(0, 30_000, 500), -1e8, 1e8, -np.inf, np.inf]
    rows = scaling.to_real(np.outer(steps, np.ones(5))).astype(np.float32)
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "mlp_scales.h"
        int main(void) {
            float real[5];
            int16_t inputs[5];
            while (fread(real, sizeof real, 1, stdin)) mlp_from_real(real, inputs), fwrite(inputs, 2, 5, stdout);
        }""")
    run([need("gcc"), *STRICT, "-O2", "-fsanitize=undefined", "-fno-sanitize-recover=all", "main.c"], tmp_path)
    converted = np.frombuffer(run([tmp_path / "a.out"], tmp_path, input=rows.tobytes()), np.int16)
    np.testing.assert_array_equal(converted.reshape(-1, 5), scaling.to_integers(rows))


def test_two_mlps_link_into_one_program(tmp_path):
    for name, activation in ("one", "tanh"), ("two", "logistic"):
        rayfix.compile_mlp(weather_mlp(activation=activation), SAMPLE, tmp_path, name=name)
    includes = "".join(f'#include "{path.name}"\n' for path in tmp_path.glob("*.h"))
    (tmp_path / "main.c").write_text(includes + "int main(void) { return ONE_INPUTS - TWO_INPUTS; }")
    run([need("gcc"), *STRICT, "main.c", "one.c", "two.c"], tmp_path)


def test_the_report_is_the_error_against_scikit_learn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    compiled = rayfix.compile_mlp(weather_mlp(), SAMPLE)
    errors = compiled.predict(SAMPLE) - weather_mlp().predict(SAMPLE)
    np.testing.assert_allclose(compiled.max_error, np.abs(errors).max(axis=0))
    assert 0 < compiled.relative_error.max() <= 0.01
    assert f"{compiled.relative_error[1]:.2%} of its standard deviation" in str(compiled)
    assert "a 5-12-2 MLP" in Path("mlp/mlp_README.md").read_text()


def test_a_sparse_sample_gives_the_same_code(tmp_path):
    estimator = fit(mlp(max_iter=2), SAMPLE, weather()[1])
    for folder, sample in ("dense", SAMPLE), ("sparse", sparse.csr_array(SAMPLE)):
        rayfix.compile_mlp(estimator, sample, tmp_path / folder)
    assert (tmp_path / "sparse/mlp.c").read_text() == (tmp_path / "dense/mlp.c").read_text()


def test_a_tolerance_out_of_reach_is_reported(tmp_path, caplog):
    rayfix.compile_mlp(weather_mlp(), SAMPLE, tmp_path, tolerance=1e-7)
    assert "above the tolerance" in caplog.text


def test_column_names_are_documented_and_stay_text(tmp_path):
    table = pd.DataFrame(SAMPLE, columns=["Temp °C", "a|b", "*/ x\n", "`<b>", "e"])
    estimator = fit(standardised(mlp(max_iter=2)), table, weather()[1][:, 0])
    compiled = rayfix.compile_mlp(estimator, table, tmp_path)
    page = (tmp_path / "mlp_README.md").read_text(encoding="utf-8")
    assert all(name in page for name in ['`"Temp °C"`', "a\\|b", "x\\n", '`"\'<b>"`'])
    with pytest.raises(rayfix.CodegenError, match="columns"):
        rayfix.compile_mlp(estimator, table.iloc[:, ::-1], tmp_path)
    with pytest.raises(rayfix.CodegenError, match="columns"):
        compiled.predict(table.iloc[:, ::-1])


@pytest.mark.parametrize("rows", [SAMPLE[0], SAMPLE[:, :1], SAMPLE * np.nan], ids=["flat", "narrow", "missing"])
def test_predicting_refuses_what_the_estimator_would(tmp_path, rows):
    with pytest.raises(rayfix.CodegenError, match="the input has"):
        rayfix.compile_mlp(weather_mlp(), SAMPLE, tmp_path).predict(rows)


@pytest.mark.parametrize("hidden", [(190, 190), (150, 150, 150, 150)], ids=["one table", "all tables"])
def test_weights_beyond_an_avrs_reach_are_refused(tmp_path, hidden):
    estimator = fit(standardised(mlp(hidden, max_iter=1, learning_rate_init=1e-4)), *weather())
    with pytest.raises(rayfix.CodegenError, match="an AVR can take"):
        rayfix.compile_mlp(estimator, SAMPLE, tmp_path, board="atmega1281", tolerance=1)


@pytest.mark.parametrize("board", ["cortex-m0plus", "cortex-m4", "pico"])
def test_the_budget_chooses_speed_or_size(tmp_path, board):
    def compile_within(max_bytes):
        return rayfix.compile_mlp(weather_mlp(WIDE), SAMPLE, tmp_path, board=board, max_bytes=max_bytes, tolerance=0.1)

    fast = compile_within(None)
    small = compile_within(fast.flash_bytes - 1)
    assert (fast.compact, small.compact) == (False, True)
    with pytest.raises(rayfix.CodegenError, match=f"needs {small.flash_bytes:,} bytes of flash"):
        compile_within(small.flash_bytes - 1)


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "avr"])
def test_the_stated_flash_is_close_and_seldom_short(tmp_path, core, compact):
    program = rayfix.compile_mlp(weather_mlp(WIDE, "tanh"), SAMPLE, tmp_path).mlp.program
    target = Target(core, compact)
    linked = run_program(program, target, np.zeros((1, 5)), tmp_path).flash_bytes
    assert 0.97 < footprint.flash_bytes(program, target) / linked < 1.35


@pytest.mark.parametrize("board", BOARDS)
def test_every_board_has_a_format(tmp_path, board):
    compiled = rayfix.compile_mlp(weather_mlp(activation="tanh"), SAMPLE, tmp_path, board=board)
    assert (tmp_path / ("mlp.c" if compiled.format == "c" else "mlp.mpy")).stat().st_size > 500


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample": SAMPLE[:, :4]}, r"shape \(600, 4\).*rows of 5 numbers"),
        ({"sample": SAMPLE[0]}, r"shape \(5,\)"),
        ({"sample": SAMPLE[:3]}, "20 or more rows"),
        ({"sample": [["a"] * 5] * 30}, "isn't a table of numbers"),
        ({"sample": np.where(SAMPLE[7, 2] == SAMPLE, np.nan, SAMPLE)}, "nan in row 7, column 2"),
        ({"name": "my-model"}, "can't be a name in C"),
        ({"name": "class"}, "can't name a module"),
        ({"name": "math", "board": "pico"}, "can't name a module"),
        ({"name": "network", "board": "picow"}, "can't name a module"),
        ({"name": "default", "format": "emlearn"}, "a word of C's"),
        ({"name": "signal"}, "would hide the C library's"),
        ({"tolerance": 5}, "for 1%, give 0.01"),
        ({"tolerance": "1%"}, "for 1%, give 0.01"),
        ({"max_bytes": "4k"}, "a number of bytes"),
        ({"estimator": GridSearchCV(mlp(), {})}, "call its fit"),
        ({"board": "z80"}, "no board called"),
        ({"format": "native"}, "no format 'native' for generic"),
        ({"folder": Path(__file__)}, "can't write"),
    ],
)
def test_mistakes_are_explained_and_write_nothing(tmp_path, options, message):
    with pytest.raises(rayfix.CodegenError, match=message):
        rayfix.compile_mlp(**{"estimator": weather_mlp(), "sample": SAMPLE, "folder": tmp_path, **options})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("format", "own"), [("c", "main.c"), ("emlearn", "main.h"), ("viper", "main_example.py")])
def test_a_file_of_the_users_own_is_never_replaced(tmp_path, format, own):
    (tmp_path / own).write_text("mine")
    with pytest.raises(rayfix.CodegenError, match=f"{own} would be lost"):
        rayfix.compile_mlp(weather_mlp(), SAMPLE, tmp_path, name="main", board="pico", format=format)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_librarys_header_is_not_replaced_by_another_formats(tmp_path):
    rayfix.compile_mlp(weather_mlp(), SAMPLE, tmp_path)
    with pytest.raises(rayfix.CodegenError, match=r"mlp\.c needs the header"):
        rayfix.compile_mlp(weather_mlp(), SAMPLE, tmp_path, format="emlearn")


def test_compiling_leaves_numpy_as_it_was(tmp_path):
    script = """
import numpy, rayfix
from support.mlps import weather, weather_mlp
before = numpy.geterr()
rayfix.compile_mlp(weather_mlp(), weather()[0])
assert numpy.geterr() == before
"""
    run([sys.executable, "-c", script], tmp_path, env=os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)})


def test_an_input_that_never_varies_is_pointed_out(tmp_path, caplog):
    compiled = rayfix.compile_mlp(weather_mlp(), SAMPLE * [1, 1, 1, 1, 0] + [0, 0, 0, 0, 0.1], tmp_path)
    assert "inputs [4] never vary" in caplog.text
    assert compiled.mlp.inputs.to_real(32767)[4] > 0.3
