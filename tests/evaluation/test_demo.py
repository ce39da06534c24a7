"""The demo's other ways. tests/device/test_packaging.py runs the usual one, from the wheel."""

import os

import pytest

from rayfix import evaluate
from support.demos import printed_error_m
from support.tools import rayfix


def demo(folder, *arguments, **options):
    done = rayfix("demo", *arguments, cwd=folder, timeout=600, **options)
    return done.stdout, done.stderr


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
