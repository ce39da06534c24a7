from dataclasses import fields, replace

import pytest
from typer.testing import CliRunner

from rayfix import RayfixError, load_site
from rayfix.cli import build
from rayfix.radio.folder import Experiment, simulate_site
from rayfix.site.editing import save_site
from rayfix.site.survey import find_trials, read_survey
from support.sites import QUICK, small_plan


def simulate(*arguments):
    return CliRunner().invoke(build(), ["simulate", *map(str, arguments)], catch_exceptions=False)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def real(tmp_path):
    save_site(tmp_path / "real", small_plan().model_copy(update={"simulated": False}))
    return tmp_path / "real"


def test_the_copy_is_marked_simulated_and_loads(real, tmp_path):
    simulate(real, "-o", tmp_path / "copy", "--walks", 2, "--duration", 20, "--points", 3, "--dwell", 4)
    site = load_site(tmp_path / "copy")
    assert site.simulated and not load_site(real).simulated
    assert len(read_survey(site).groupby(["x", "y"])) == 12  # a 5 x 3 grid, less the column on the wall
    assert {trial.name: len(trial.read(site)[1]) for trial in find_trials(site)} == {"still": 12, "walks": 40}


def test_without_a_site_it_writes_the_example(tmp_path):
    simulate("-o", tmp_path, "--dwell", 1)
    site = load_site(tmp_path)
    assert (len(site.anchors), len(site.zones), site.floors[0].outline[2]) == (15, 3, (19, 19))


def test_a_second_run_gives_the_same_bytes_and_leaves_no_stale_trial(real, tmp_path):
    simulate(real, "-o", tmp_path / "copy")
    first = contents(tmp_path / "copy")
    simulate(real, "-o", tmp_path / "copy")
    assert contents(tmp_path / "copy") == first
    simulate(real, "-o", tmp_path / "copy", "--seed", 1, "--walks", 0)
    assert contents(tmp_path / "copy")["survey.csv"] != first["survey.csv"]
    assert [trial.name for trial in find_trials(load_site(tmp_path / "copy"))] == ["still"]


def test_real_data_is_never_written_over(real, tmp_path):
    (tmp_path / "survey.csv").write_text("precious", encoding="utf-8")
    for folder in (real, tmp_path):
        with pytest.raises(RayfixError, match="aren't simulated"):
            simulate(real, "-o", folder)
    assert (tmp_path / "survey.csv").read_text(encoding="utf-8") == "precious"
    assert list(contents(real)) == ["site.toml"]


@pytest.mark.parametrize("setting", [field.name for field in fields(Experiment)])
def test_every_setting_changes_the_files(setting, tmp_path):
    simulate_site(small_plan(), tmp_path / "usual", QUICK)
    simulate_site(small_plan(), tmp_path / "changed", replace(QUICK, **{setting: 2 * getattr(QUICK, setting) or True}))
    assert contents(tmp_path / "usual") != contents(tmp_path / "changed")
