import io
import os
import re

import pytest
from PIL import Image

from rayfix import evaluate, load_model
from rayfix.fixes import write_fixes
from rayfix.log.exporting import export_fixes
from support.tools import need, rayfix


def demo(folder, *arguments, **options):
    done = rayfix("demo", *arguments, cwd=folder, timeout=600, **options)
    return done.stdout, done.stderr


def printed_error_m(printed):
    return float(re.search(r"Mean error \(simulated\): ([\d.]+) m", printed)[1])


def test_the_demo_runs_native_code_on_micropython_and_logs_what_locate_gives(tmp_path):
    need("micropython")
    printed, said = demo(tmp_path)
    folder = tmp_path / "rayfix-demo"
    assert "virtual MicroPython gateway" in printed and "native" in said
    errors_m = [float(error) for error in re.findall(r"(?:start|min) +([\d.]+) m", printed)]
    assert errors_m[-1] == printed_error_m(printed) < 0.75 * errors_m[0]
    assert load_model(folder / "model.rayfix").survey_digest is None
    logged, located = io.StringIO(), io.StringIO()
    export_fixes(folder / "demo.db", logged)
    write_fixes(load_model(folder / "model.rayfix").fixes(folder / "walks.csv"), located)
    assert logged.getvalue() == located.getvalue()
    with Image.open(folder / "tracks.png") as picture:
        assert picture.width > 1000


def test_without_micropython_it_runs_on_the_host_and_says_so(tmp_path):
    nowhere = dict.fromkeys(["PATH", "RAYFIX_CACHE"], str(tmp_path / "empty"))
    printed, said = demo(tmp_path, "--method", "hybrid", "-o", "kept", env=os.environ | nowhere)
    assert "computed on the host" in printed and "no suitable one was found" in said
    table = evaluate(tmp_path / "kept", "hybrid", ranges=False).table.set_index("split")
    assert printed_error_m(printed) == pytest.approx(table.loc["walks", "mean_m"], abs=0.005)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [(["--method", "knn"], "no integer program"), (["--method", "hybrid", "--on-host"], "--on-host")],
)
def test_other_reasons_to_stay_on_the_host_are_named(tmp_path, arguments, reason):
    printed, said = demo(tmp_path, *arguments)
    assert "computed on the host" in printed and reason in said
