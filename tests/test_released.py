"""What a release stored opens whole in every later one.

Each folder of `released/` was written by that release, and is never changed. Its site is simulated.
To add one for a new format: PYTHONPATH=tests python tests/test_released.py VERSION
"""

import io
import sys
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest

from rayfix import load_model, load_site, train
from rayfix.methods import METHODS
from rayfix.model.archive import read_archive
from rayfix.radio.movement import stand
from rayfix.radio.simulator import Simulator
from rayfix.site.survey import read_survey
from support.sites import room_only_site, small_site
from support.tools import rayfix

RELEASED = Path(__file__).parent / "released"
MIGRATED = {
    RELEASED / version / f"{name}.rayfix": figures
    for version in ("0.1.0", "0.2.0")
    for name, figures in {"auto": (1.121, 0.945), "mlp": (1.051, 0.962), "rooms": (None, 0.888)}.items()
} | {RELEASED / "format-3" / "auto.rayfix": (1.121, 0.937)}
"""The models that run on newer operations now, with the mean error and share of right zones that they had before."""


def label(path):
    return f"{path.parent.name}/{path.stem}"


def table(source):
    return pd.read_csv(source, dtype={"floor": str})


@pytest.mark.parametrize("path", sorted(set(RELEASED.glob("*/*.rayfix")) - set(MIGRATED)), ids=label)
def test_a_model_gives_the_fixes_that_it_gave(path):
    model, fixes = load_model(path), table(path.with_name("fixes.csv"))
    for floating in False, True:
        expected = fixes.query("model == @path.stem and floating == @floating").reset_index(drop=True).iloc[:, 2:]
        rounding_m = 0.011 if floating or not model.program else 0
        located = model.locate(path.with_name("readings.csv"), floating=floating)
        pd.testing.assert_frame_equal(located, expected, check_dtype=False, rtol=0, atol=rounding_m)


@pytest.mark.parametrize("path", MIGRATED, ids=label)
def test_a_migrated_model_is_as_accurate_as_it_was_and_keeps_its_name(path, tmp_path):
    model, (error_m, right_zone) = load_model(path), MIGRATED[path]
    simulator = Simulator(load_site(path.parent))
    tracks = {f"w{n}": simulator.walk(40, speed_m_s=0.8) for n in range(10)}
    tracks |= {f"s{n}": stand(xy, 40) for n, xy in enumerate(simulator.plans[0].random_points(20, simulator.rng))}
    readings = simulator.readings(tracks)
    for floating in False, True:
        pairs = simulator.truth(tracks).merge(model.locate(readings, floating=floating), on=["time", "tag"])
        assert (pairs["zone"] == np.where(pairs["x_x"] < 5, "kitchen", "study")).mean() > right_zone - 0.015
        if error_m:
            assert np.hypot(pairs["x_x"] - pairs["x_y"], pairs["y_x"] - pairs["y_y"]).mean() < 1.02 * error_m
    model.save(tmp_path / "again")
    assert read_archive(tmp_path / "again").manifest == read_archive(path).manifest
    assert load_model(tmp_path / "again").hash == model.hash


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("*")), ids=lambda folder: folder.name)
def test_a_site_and_a_log_open_whole(folder, tmp_path):
    copy = copytree(folder, tmp_path / "copy")
    assert load_site(copy).kept_in(None) == load_model(copy / "auto.rayfix").site
    assert len(read_survey(load_site(copy))) == len(table(copy / "survey.csv"))
    fixes = table(copy / "fixes.csv").query("model == 'auto' and not floating").reset_index(drop=True).iloc[:, 2:]
    pd.testing.assert_frame_equal(
        table(io.StringIO(rayfix("export", copy / "log.db").stdout)), fixes, check_dtype=False
    )
    logged = table(io.StringIO(rayfix("export", copy / "log.db", "--readings").stdout))
    assert sorted(logged.to_numpy().tolist()) == sorted(table(copy / "readings.csv").to_numpy().tolist())


def record(folder, scratch):
    folder.mkdir(parents=True)
    source = small_site(scratch / "site")
    (folder / "site.toml").write_bytes((source / "site.toml").read_bytes())
    table(source / "survey.csv").groupby(["x", "y"]).head(36).to_csv(folder / "survey.csv", index=False)
    table(source / "walks.csv").head(150).to_csv(folder / "readings.csv", index=False)
    models = {method: train(folder, method) for method in METHODS if method != "tracker"}
    models["rooms"] = train(room_only_site(scratch / "rooms"))
    fixes = {}
    for name, model in models.items():
        model.save(folder / f"{name}.rayfix")
        fixes |= {
            (name, floating): model.locate(folder / "readings.csv", floating=floating) for floating in (False, True)
        }
    pd.concat(fixes, names=["model", "floating"]).droplevel(2).to_csv(folder / "fixes.csv")
    rayfix(
        "monitor", "--on-host", folder / "auto.rayfix", "--replay", folder / "readings.csv", "--log", folder / "log.db"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        record(RELEASED / sys.argv[1], Path(scratch))
