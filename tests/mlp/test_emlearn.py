"""Our header and our reference, beside what `emlearn.convert` itself writes."""

import subprocess

import numpy as np
import pytest

import rayfix
from rayfix_codegen.boards import BOARDS
from rayfix_codegen.mlp import emlearn_float
from rayfix_codegen.mlp.emlearn_float import emlearn
from rayfix_codegen.mlp.estimator import take_apart
from support.cores import run_c
from support.cores.images import STRICT, run
from support.mlps import digits, digits_mlp, fit, mlp, weather, weather_mlp
from support.tools import need

PIXELS, DIGITS = digits()
WITH_EMLEARN = ["-I", emlearn.includedir, "-lm"]

# It relies on the header for stdio.h, as it could on emlearn's, and has names that ours must leave free.
PROGRAM = """
#include "model.h"
#define MODEL_INPUTS 64
int model_labels, model_classes, model_input_scale, minimum, maximum;
int main(void) {
    float row[MODEL_INPUTS], out[OUTPUTS], proba[OUTPUTS + 1];
    EmlNet *net = &model;
    printf("%d %d %d ", model_predict(row, 3), model_regress(row, 64, out, 99), model_regress(row, 64, NULL, 1));
    printf("%d %d\\n", eml_net_predict_proba(net, row, 64, proba, 99), isnan(model_regress1(row, 3)) != 0);
    while (fread(row, sizeof row, 1, stdin)) {
        if (model_regress(row, 64, out, OUTPUTS) != EmlOk) return 1;
        eml_net_predict_proba(net, row, 64, proba, eml_net_outputs_proba(net));
        printf("%d %d %f %f", model_predict(row, 64), eml_net_predict(net, row, 64), model_regress1(row, 64), proba[0]);
        for (int index = 0; index < OUTPUTS; index++) printf(" %f", out[index]);
        printf("\\n");
    }
}
"""


def regressor(outputs):
    return fit(mlp(activation="tanh", max_iter=10), PIXELS[:900], np.eye(10)[DIGITS[:900], :outputs].squeeze())


def printed_by(folder, estimator, compiler):
    (folder / "app.c").write_text(PROGRAM)
    run([need(compiler), f"-DOUTPUTS={estimator.n_outputs_}", "app.c", *WITH_EMLEARN], folder)
    errors, *rows = run([folder / "a.out"], folder, input=PIXELS[900:].astype(np.float32).tobytes()).splitlines()
    return errors, np.loadtxt(rows)


@pytest.mark.parametrize(
    ("make", "compiler"),
    [
        pytest.param(digits_mlp, "gcc", id="multiclass"),
        pytest.param(lambda: digits_mlp("binary"), "g++", id="binary, from C++"),
        pytest.param(lambda: regressor(1), "gcc", id="one output"),
        pytest.param(lambda: regressor(3), "g++", id="three outputs, from C++"),
    ],
)
def test_a_program_written_for_emlearn_builds_unchanged(tmp_path, monkeypatch, make, compiler):
    monkeypatch.chdir(tmp_path)
    estimator = make()
    header = emlearn.convert(estimator, method="loadable").save(name="model", file="model.h")
    assert header.strip() == emlearn_float.header(estimator, "model").strip()
    their_errors, theirs = printed_by(tmp_path, estimator, compiler)

    compiled = rayfix.compile_mlp(estimator, PIXELS, tmp_path, name="model", format="emlearn")
    assert "EmlNetLayer model_layers" not in (tmp_path / "model.h").read_text()
    our_errors, ours = printed_by(tmp_path, estimator, compiler)
    assert our_errors == their_errors
    assert np.mean(ours[:, :2] == theirs[:, :2]) >= (0.995 if compiled.classes else 0.98)
    np.testing.assert_allclose(ours[:, 2:], theirs[:, 2:], atol=0.04)
    exact = compiled.predict_proba(PIXELS[900:]) if compiled.classes else compiled.predict(PIXELS[900:])
    np.testing.assert_allclose(ours[:, 4:], exact[:, -estimator.n_outputs_ :], atol=2e-6)
    reference = emlearn_float.predict(take_apart(estimator), PIXELS[900:])
    np.testing.assert_allclose(reference[:, -estimator.n_outputs_ :], theirs[:, 4:], atol=1e-5)


def test_integer_and_float_networks_share_a_program(tmp_path):
    for name in ("one", "predict"):  # the second also starts each header's private names
        rayfix.compile_mlp(digits_mlp(), PIXELS, tmp_path, name=name, format="emlearn")
    (tmp_path / "three.h").write_text(emlearn_float.header(digits_mlp(), "three"))
    (tmp_path / "app.c").write_text(f"""
        #include "one.h"
        #include "three.h"
        #include "predict.h"
        int main(void) {{
            float row[] = {{{", ".join(map(str, PIXELS[4]))}}};
            EmlNet *nets[] = {{&one, &predict, &three}};
            for (int index = 0; index < 3; index++) printf("%d ", eml_net_predict(nets[index], row, 64));
            row[9] = NAN;
            printf("%d", one_predict(row, 64));
        }}""")
    run([need("gcc"), "app.c", *WITH_EMLEARN], tmp_path)
    assert run([tmp_path / "a.out"], tmp_path) == b"4 4 4 -1"


@pytest.mark.parametrize("board", ["cortex-m0plus", "cortex-m4", "atmega1281"])
def test_the_header_runs_our_kernels_with_no_emlearn_at_all(tmp_path, board):
    rows = weather()[0]
    compiled = rayfix.compile_mlp(weather_mlp(), rows, tmp_path, name="model", board=board, format="emlearn")
    files = {"model.h": (tmp_path / "model.h").read_text()}
    assert "__asm__" in files["model.h"]
    rows, call = rows[:5].astype(np.float32), "model_regress(io.inputs, 5, io.outputs, 2)"
    result = run_c(files, "", call, BOARDS[board].core, rows, np.zeros(2, np.float32), tmp_path, flags=("-Os", *STRICT))
    np.testing.assert_allclose(result.outputs, compiled.predict(rows), rtol=1e-6)
    on_the_host = subprocess.run([need("gcc"), "-c", "main.c"], cwd=tmp_path, capture_output=True, text=True)
    assert "generate it for the board 'generic'" in on_the_host.stderr


@pytest.mark.parametrize("board", ["generic", "atmega1281"])
def test_the_header_builds_as_an_avrs_old_cpp(tmp_path, board):
    rayfix.compile_mlp(digits_mlp(), PIXELS, tmp_path, board=board, format="emlearn")
    (tmp_path / "app.cpp").write_text('#include "mlp.h"\nfloat row[64];\nint main() { return mlp_predict(row, 64); }')
    run([need("avr-g++"), "-mmcu=atmega1281", "-std=gnu++98", "-Os", "-Wall", "-Werror", "app.cpp"], tmp_path)


def test_the_report_compares_with_emlearn_through_the_scalers(tmp_path):
    compiled = rayfix.compile_mlp(weather_mlp(), weather()[0], tmp_path)
    np.testing.assert_allclose(compiled.against_emlearn.rms, compiled.rms_error, rtol=0.01)
    assert (compiled.against_emlearn.rms != compiled.rms_error).all()
    assert "error against emlearn's float C, on 600 rows" in str(compiled)


def test_a_linear_model_compiles_though_emlearn_refuses_it(tmp_path, caplog):
    assert rayfix.compile_mlp(weather_mlp(hidden=()), weather()[0], tmp_path).against_emlearn is None
    assert "emlearn needs a hidden layer" in caplog.text
