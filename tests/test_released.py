"""What a release stored opens whole in every later one.

Each folder of `released/` was written by that release, and is never changed. Its site is simulated.
To add one for a new format: PYTHONPATH=tests python tests/test_released.py VERSION
"""

import io
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest

from rayfix import load_model, load_site, train
from rayfix.methods import METHODS
from rayfix.methods.learning.traffic import Traffic
from rayfix.model.archive import read_archive
from rayfix.radio.movement import stand
from rayfix.radio.simulator import Simulator
from rayfix.site.editing import save_site
from rayfix.site.links import read_links, split_links, write_links
from rayfix.site.moves import displaced_anchors, note_places
from rayfix.site.readings import read_readings
from rayfix.site.survey import read_survey
from support.sites import room_only_site, small_plan, small_site
from support.tools import rayfix

RELEASED = Path(__file__).parent / "released"
MIGRATED = {
    RELEASED / version / f"{name}.rayfix": figures
    for version in ("0.1.0", "0.2.0")
    for name, figures in {"auto": (1.121, 0.945), "mlp": (1.051, 0.962), "rooms": (None, 0.888)}.items()
} | {RELEASED / "format-3" / "auto.rayfix": (1.121, 0.937)}
"""The models that run on newer operations now, with the mean error and share of right zones that they had before."""

MOVED_AT = datetime(2026, 3, 1, 12, tzinfo=UTC)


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


@pytest.mark.parametrize("backup", sorted(RELEASED.glob("*/backup.zip")), ids=label)
def test_a_backup_comes_back_with_its_traffic_links_and_moved_anchors(backup, tmp_path):
    rayfix("restore", backup, folder := tmp_path / "restored")
    with zipfile.ZipFile(backup) as archive:
        assert all(path.read_bytes() == archive.read(path.name) for path in folder.glob("[!.]*"))
    site, model = load_site(folder), load_model(backup.with_name("learnt.rayfix"))
    assert site.kept_in(None) == model.site
    assert [anchor.moved for anchor in site.anchors[:2]] == [MOVED_AT, False]
    assert (site.anchors[-1].zone, site.anchors[-1].x) == ("study", None)
    redrawn = site.model_copy(update={"anchors": [site.anchors[2].model_copy(update={"x": 1.0})]})
    assert not displaced_anchors(site) and displaced_anchors(redrawn)["a3"].x == 4
    links = table(folder / "links.csv").set_index(["tag", "anchor"])["rssi"].to_dict()
    assert len(links) == 30 and {pair: level.dbm for pair, level in read_links(site).items()} == links
    traffic, lesson = Traffic.of(site, folder / "traffic.npz"), model.locator.lesson
    assert set(traffic.checksums) == set(lesson.stretches) and traffic.walked_s >= lesson.walked_s > 0


def lived_in_site(folder):
    """Write what `serve` keeps in a site with no survey."""
    simulator, data = Simulator(small_plan()), small_plan().model_dump(exclude_defaults=True)
    data["anchors"] = anchors = [*data["anchors"], {"id": "a7", "zone": "study"}]
    anchors[0]["moved"], anchors[1]["moved"] = MOVED_AT, False
    site = save_site(folder, data)
    readings = simulator.readings({f"w{n}": simulator.walk(120) for n in range(6)})
    Traffic.of(site, readings.assign(time=readings["time"] + MOVED_AT.timestamp())).save(folder / "traffic.npz")
    write_links(site, split_links(site, read_readings(simulator.links(), site.anchor_ids))[0])
    return site


def record(folder, scratch):
    folder.mkdir(parents=True)
    source = small_site(scratch / "site")
    (folder / "site.toml").write_bytes((source / "site.toml").read_bytes())
    table(source / "survey.csv").groupby(["x", "y"]).head(36).to_csv(folder / "survey.csv", index=False)
    table(source / "walks.csv").head(150).to_csv(folder / "readings.csv", index=False)
    models = {method: train(folder, method) for method in METHODS if method != "tracker"}
    models["rooms"] = train(room_only_site(scratch / "rooms"))
    anchors = [{"id": one.id, "zone": "kitchen" if one.x < 5 else "study"} for one in small_plan().anchors]
    models["nearest"] = train(save_site(scratch / "nearest", {"name": "rooms", "anchors": anchors}), no_survey=True)
    site = lived_in_site(scratch / "lived")
    models["learnt"] = train(site, no_survey=True, unlabelled=site.folder / "traffic.npz")
    note_places(site)
    rayfix("backup", site.folder, "-o", folder / "backup.zip")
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
