"""`--unlabelled`: correcting the map from readings whose positions nobody recorded, in a simulated building."""

import numpy as np
import pandas as pd
import pytest

from rayfix import load_model, train
from rayfix.errors import RayfixError
from rayfix.methods.learning.fitting import learn
from rayfix.methods.learning.traffic import Traffic
from rayfix.methods.radiomap.study import Study
from rayfix.model.training import load_samples
from rayfix.radio.example import example_site
from rayfix.radio.movement import stand
from rayfix.radio.simulator import Simulator
from support.methods import mean_error_m
from support.sites import room_only_site, small_site
from support.tools import rayfix

SITE = example_site()


@pytest.fixture
def simulator():
    return Simulator(SITE)


@pytest.fixture(scope="module")
def surveyed():
    return Study(*load_samples(SITE, Simulator(SITE).survey(dwell_s=6)), seed=0).fitted(1.0)


def walks(simulator, tags=8):
    tracks = {f"{n}": simulator.walk(80, speed_m_s=0.8) for n in range(tags)}
    return simulator.readings(tracks), simulator.truth(tracks)


def learnt(fitted, readings):
    after, notes = learn(SITE, fitted, Traffic.of(SITE, readings))
    return after, " ".join(notes)


def test_with_no_survey_walks_cut_the_error_and_the_radius_still_holds(simulator):
    readings, truth = walks(simulator)
    plain, taught = (train(SITE, no_survey=True, unlabelled=own) for own in (None, walks(simulator)[0]))
    assert mean_error_m(taught, readings, truth) < 0.9 * mean_error_m(plain, readings, truth)
    pairs = truth.merge(taught.locate(readings), on=["time", "tag"])
    assert (np.hypot(pairs["x_x"] - pairs["x_y"], pairs["y_x"] - pairs["y_y"]) <= pairs["radius"]).mean() > 0.8
    assert taught.legend.knows_gains and not plain.legend.knows_gains


def test_a_deaf_reader_and_a_swapped_pair_are_named_and_allowed_for(simulator, surveyed):
    readings, _ = walks(simulator)
    readings["rssi"] -= 9 * (readings["anchor"] == "reader-08")
    after, notes = learnt(surveyed, readings.replace({"anchor": {"reader-01": "reader-15", "reader-15": "reader-01"}}))
    assert "reader-01 and reader-15 have changed places" in notes
    assert notes.count("may have been replaced") == 1 and "reader-08's levels are -" in notes
    expected_dbm = surveyed.map.dbm[:, [14, *range(1, 14), 0]] - 9 * (np.arange(15) == 7)
    assert np.abs((after.map.dbm - expected_dbm).mean(axis=0)).max() < 2.5


def test_an_unchanged_building_gets_no_warning(simulator, surveyed):
    assert "Anchor" not in learnt(surveyed, walks(simulator)[0])[1]


@pytest.mark.parametrize(
    "places", [[(3, 3)], [(-20, 3), (40, 9), (9, 40), (9, -20), (40, 40)]], ids=["desk", "outside"]
)
def test_a_tag_on_one_desk_and_tags_outside_teach_nothing(simulator, surveyed, places):
    readings = simulator.readings({f"{n}": stand(xy, 1200 // len(places)) for n, xy in enumerate(places)}, 1)
    after, notes = learnt(surveyed, readings)
    assert after is surveyed and "taught nothing" in notes


def test_a_log_teaches_what_its_readings_do(tmp_path):
    site, log = small_site(tmp_path), tmp_path / "run.db"
    traffic = pd.read_csv(site / "walks.csv")
    pd.concat([traffic, traffic.assign(time=traffic["time"] + 200)]).to_csv(tmp_path / "traffic.csv", index=False)
    direct = train(site, no_survey=True, unlabelled=tmp_path / "traffic.csv")
    direct.save(tmp_path / "direct")
    rayfix("monitor", "--on-host", tmp_path / "direct", "--replay", tmp_path / "traffic.csv", "--log", log)
    assert "Corrected the map" in rayfix("train", site, "--no-survey", "--unlabelled", log, "-o", tmp_path / "m").stderr
    assert load_model(tmp_path / "m").hash == direct.hash


def test_what_cannot_be_learnt_from_is_refused(tmp_path):
    site = small_site(tmp_path / "site")
    with pytest.raises(RayfixError, match="is a trial"):
        train(site, no_survey=True, unlabelled=site / "walks.csv")
    with pytest.raises(RayfixError, match="a survey of rooms alone"):
        train(room_only_site(tmp_path / "rooms"), unlabelled=pd.read_csv(site / "walks.csv"))
