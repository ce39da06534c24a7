"""`--unlabelled`: correcting the map from readings whose positions nobody recorded, in a simulated building."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from rayfix import load_model, train
from rayfix.errors import RayfixError
from rayfix.methods.learning.beliefs import Beliefs, levelled
from rayfix.methods.learning.fitting import learn
from rayfix.methods.learning.judging import is_better
from rayfix.methods.learning.scans import Scans
from rayfix.methods.learning.traffic import Traffic
from rayfix.methods.learning.walking import Walker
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


def in_turn(*recordings):
    return pd.concat(own.assign(time=own["time"] + 1000 * turn) for turn, own in enumerate(recordings))


def moved(anchor, x, y):
    """The same building, with one reader elsewhere."""
    anchors = [own.model_copy(update={"x": x, "y": y}) if own.id == anchor else own for own in SITE.anchors]
    return Simulator(SITE.model_copy(update={"anchors": anchors}))


def named(fitted):
    return {(change.anchor, change.kind) for change in fitted.lesson.changes}


def test_a_deaf_reader_and_a_swapped_pair_are_named_and_allowed_for(simulator, surveyed):
    readings, _ = walks(simulator)
    readings["rssi"] -= 9 * (readings["anchor"] == "reader-08")
    after, notes = learnt(surveyed, readings.replace({"anchor": {"reader-01": "reader-15", "reader-15": "reader-01"}}))
    assert "reader-01 and reader-15 have changed places" in notes
    assert len(named(after)) == 2 and ("reader-08", "covered") in named(after)
    expected_dbm = surveyed.map.dbm[:, [14, *range(1, 14), 0]] - 9 * (np.arange(15) == 7)
    assert np.abs((after.map.dbm - expected_dbm).mean(axis=0)).max() < 2.5


def test_a_reader_that_moved_in_the_middle_of_the_traffic_is_found_where_it_is(simulator, surveyed):
    after, _ = learnt(surveyed, in_turn(walks(simulator)[0], walks(moved("reader-02", 4, 15))[0]))
    assert named(after) == {("reader-02", "moved")}
    assert np.hypot(*(after.map.grid.xy[after.map.dbm[:, 1].argmax()] - (4, 15))) < 3


def test_with_no_survey_a_replaced_reader_is_named_and_only_its_new_gain_counts(simulator):
    textbook = Study(SITE, None, seed=0).fitted(1.0)
    older, newer = walks(simulator, 12)[0], walks(simulator)[0]
    before, _ = learnt(textbook, in_turn(older, newer))
    after, _ = learnt(
        textbook, in_turn(older, newer.assign(rssi=newer["rssi"] + 10 * (newer["anchor"] == "reader-09")))
    )
    assert named(before) == set() and named(after) == {("reader-09", "replaced")}
    change_db = (after.map.dbm - before.map.dbm).mean(axis=0)
    assert change_db[8] - np.median(change_db) == pytest.approx(10, abs=2)


def test_with_no_survey_a_swapped_pair_is_named(simulator):
    swapped = walks(simulator)[0].replace({"anchor": {"reader-02": "reader-08", "reader-08": "reader-02"}})
    assert "reader-02 and reader-08 have changed places" in learnt(Study(SITE, None, seed=0).fitted(1.0), swapped)[1]


def test_a_survey_of_one_point_is_no_ground_to_name_a_reader(simulator):
    readings, survey = walks(simulator)[0], simulator.survey(dwell_s=6)
    point = survey[(survey["x"] == survey["x"].iloc[0]) & (survey["y"] == survey["y"].iloc[0])]
    assert named(learnt(Study(*load_samples(SITE, point), seed=0).fitted(1.0), readings)[0]) == set()


def test_with_no_survey_a_second_radio_at_each_anchor_hardly_shrinks_the_radius():
    twins = [anchor.model_copy(update={"id": f"{anchor.id}-5GHz"}) for anchor in SITE.anchors]
    sites = SITE, SITE.model_copy(update={"anchors": [*SITE.anchors, *twins]})
    single_m, double_m = (train(site, no_survey=True).locator.model.radius_m[0] for site in sites)
    assert double_m > 0.9 * single_m


def test_an_unchanged_building_gets_no_warning(simulator, surveyed):
    assert "Anchor" not in learnt(surveyed, walks(simulator)[0])[1]


def test_traffic_in_one_room_leaves_the_rest_of_the_map_alone(simulator, surveyed):
    rounds = {f"{n}": simulator.route([(2, 2), (4, 4), (2, 4), (4, 2)] * 8, speed_m_s=0.7) for n in range(4)}
    after, _ = learnt(surveyed, simulator.readings(rounds))
    far = np.hypot(*(surveyed.map.grid.xy - 3).T) > 10
    assert (after.map.dbm - surveyed.map.dbm)[far].std() < 0.5
    assert after.lesson is None or (after.lesson.changes == () and after.lesson.survey_point is not None)


def test_a_bent_map_is_refused_though_it_explains_the_traffic_better(simulator, surveyed):
    true, grid, scans = surveyed.map, surveyed.map.grid, Scans.of(Traffic.of(SITE, walks(simulator)[0]))
    mirrored = KDTree(grid.xy).query(grid.xy[:, ::-1])[1]
    open_grid = replace(grid, neighbours=Study(without_walls(SITE), None, seed=0).grid(1.0).neighbours)
    textbook = replace(Study(SITE, None, seed=0).fitted(1.0).map, grid=open_grid, noise=true.noise)
    true, bent = (replace(true, grid=open_grid, dbm=dbm) for dbm in (true.dbm, true.dbm[mirrored]))
    walker = Walker(open_grid, SITE.period)
    surprises = [Beliefs.of(levelled(own, scans), scans, walker).surprise.sum() for own in (bent, textbook)]
    assert surprises[0] < surprises[1]
    assert is_better(SITE, textbook, [(true, scans)])
    assert not is_better(SITE, textbook, [(bent, scans)])
    assert not is_better(SITE, true, [(true, scans)])


def without_walls(site):
    return site.model_copy(update={"floors": [floor.model_copy(update={"walls": ()}) for floor in site.floors]})


def test_kept_traffic_is_bounded_and_reads_back_the_same(simulator, tmp_path, monkeypatch):
    older, newer = (Traffic.of(SITE, walks(simulator, 4)[0]) for _ in range(2))
    both = older.followed_by(newer, SITE).followed_by(newer, SITE)
    both.save(path := tmp_path / "traffic.npz")
    assert Traffic.of(SITE, path).checksums.tolist() == [*older.checksums, *newer.checksums]
    monkeypatch.setattr("rayfix.methods.learning.traffic.MOST_STRETCHES", 5)
    assert len(kept := older.followed_by(newer, SITE)) == 5 and np.isin(kept.checksums, newer.checksums).sum() >= 3
    renamed = [anchor.model_copy(update={"id": f"new-{anchor.id}"}) for anchor in SITE.anchors]
    assert len(Traffic.of(SITE.model_copy(update={"anchors": renamed}), path)) == 0
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(RayfixError, match="is damaged"):
        Traffic.of(SITE, path)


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
