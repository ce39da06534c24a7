"""Long files go through the model's C, whose fixes must be those of the NumPy that defines it."""

import os
import sys

import numpy as np
import pandas as pd
import pytest

from rayfix import load_site
from rayfix.methods.visits import Visits
from rayfix.model import locating
from rayfix.model.tracks import CompiledTracks, Tracks
from rayfix.site.stream import HealthChanges, Stream
from rayfix_codegen import wasm
from support.methods import trained
from support.sites import small_site
from support.tools import rayfix


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return load_site(small_site(tmp_path_factory.mktemp("site")))


@pytest.fixture(scope="module")
def model(site):
    return trained(site, "inductive")


@pytest.fixture
def compiled(monkeypatch):
    """The programs that get compiled."""
    programs, compile_program = [], wasm.CompiledProgram
    monkeypatch.setattr(wasm, "CompiledProgram", lambda program: programs.append(program) or compile_program(program))
    return programs


def history(periods):
    return pd.DataFrame({"time": np.arange(periods) + 0.5, "tag": "t", "anchor": "a1", "rssi": -50})


@pytest.mark.parametrize("method", ["tracker", "mlp", "cascade", "hybrid", "inductive"])
def test_the_c_gives_numpys_fixes(site, method, monkeypatch):
    """With any levels, gaps short and long, and anchors that go down."""
    random, count = np.random.default_rng(0), 3000
    periods = np.cumsum(random.choice([0, 1, 30], count, p=[0.9, 0.097, 0.003]))
    tags, anchors = random.integers(3, size=count), random.integers(6, size=count)
    changes = np.sort(random.choice(periods, 30)), random.integers(6, size=30), random.random(30) < 0.7
    rssi = random.integers(-127, 0, count, np.int8)
    visits = Visits.of(Stream(("p", "q", "r"), 6, periods, tags, anchors, rssi, HealthChanges(*changes)), 10)
    model = trained(site, method)
    monkeypatch.setattr(locating, "BLOCK_FIXES", 300)
    monkeypatch.setattr(locating, "FIXES_PER_THREAD", 700)
    expected = visits.follow(model.stepper(), np.int32)
    assert len(np.unique(expected, axis=0)) > 10
    np.testing.assert_array_equal(locating.run_compiled(model.program, visits), expected)


def test_only_a_long_file_pays_for_compiling(model, compiled):
    model.locate(pd.concat(history(50).assign(tag=f"t{tag}") for tag in range(100)))
    assert not compiled
    model.locate(history(3000))
    assert compiled == [model.program]


def test_numpy_keeps_the_work_that_it_does_sooner(model, compiled, monkeypatch):
    monkeypatch.setattr(locating, "OPERATIONS_PER_COMPILATION", 0)
    model.locate(history(5))
    assert len(compiled) == 1
    monkeypatch.setattr(locating, "MANY_LOOK_UPS", 0)
    model.locate(history(5))
    assert len(compiled) == 1


def test_a_running_host_follows_tags_on_the_c_as_numpy_would(site):
    """Tags skip periods, and slots pass to other tags."""
    model, random = trained(site, "tracker"), np.random.default_rng(1)
    compiled, defined = model.tracks(8), Tracks(model.stepper(), 8)
    assert isinstance(compiled, CompiledTracks)
    for _ in range(30):
        slots, leaving = random.permutation(8)[:5].tolist(), int(random.integers(8))
        rssi, up = random.integers(-90, -50, (5, 6), np.int8), np.ones((5, 6), np.uint8)
        np.testing.assert_array_equal(compiled.step(slots, rssi, up), defined.step(slots, rssi, up))
        compiled.forget(leaving)
        defined.forget(leaving)


def test_a_computer_that_cannot_compile_says_so_and_gives_the_same_fixes(model, monkeypatch, caplog):
    expected = model.locate(history(3000))
    assert not caplog.text
    monkeypatch.setitem(sys.modules, "wasmtime", None)
    pd.testing.assert_frame_equal(model.locate(history(3000)), expected)
    assert "locating slowly" in caplog.text and "wasmtime doesn't load" in caplog.text


def test_compiling_needs_no_home_and_leaves_no_files(model, tmp_path):
    model.save(tmp_path / "model")
    history(3000).to_csv(tmp_path / "readings.csv", index=False)
    environment = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "RAYFIX_CACHE"], str(tmp_path / "absent"))
    done = rayfix("locate", "model", "readings.csv", cwd=tmp_path, env=environment | {"TMPDIR": str(tmp_path)})
    assert (len(done.stdout.splitlines()), done.stderr) == (3001, "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "readings.csv"]
