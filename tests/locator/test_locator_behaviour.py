"""What people need of the default locator, on a simulated building. benchmarks/behaviour.py measures the same."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rayfix import train
from rayfix.methods.following.borders import Borders
from rayfix.methods.radiomap.area import floor_areas, make_grid
from rayfix.methods.radiomap.map import Noise, RadioMap
from rayfix.methods.radiomap.study import Study
from rayfix.methods.tracker.locator import Tracker
from rayfix.methods.tracker.model import Settings, TrackerModel
from rayfix.model.steppers import FloatStepper, IntegerStepper
from rayfix.model.training import load_samples
from rayfix.radio.example import example_site
from rayfix.radio.movement import Track, stand
from rayfix.radio.simulator import Radio, Simulator
from rayfix.site.readings import READING_COLUMNS
from rayfix.site.schema import Site, Zone
from support.benchmarks import behaviour
from support.kernels import assert_kernels_match
from support.methods import mean_error_m, paired
from support.sites import small_plan


@pytest.fixture
def simulator():
    return Simulator(example_site())


@pytest.fixture(scope="module")
def model():
    return behaviour.trained(Simulator(example_site()))


def recorded(simulator, tracks):
    return simulator.readings(tracks), simulator.truth(tracks)


def standing(simulator, tags=30, seconds=20):
    points = simulator.plans[0].random_points(tags, simulator.rng)
    return recorded(simulator, {f"{n}": stand(xy, seconds) for n, xy in enumerate(points)})


def walks(simulator, tags=12, seconds=40, speed_m_s=1.0):
    return recorded(simulator, {f"{n}": simulator.walk(seconds, speed_m_s=speed_m_s) for n in range(tags)})


def with_settings(model, **settings):
    tracker = model.locator.model
    locator = replace(model.locator, model=replace(tracker, settings=replace(tracker.settings, **settings)))
    return replace(model, locator=locator, program=locator.lower(model.origin_m))


def test_the_default_is_the_tracker_and_says_so(model):
    assert isinstance(model.locator, Tracker)
    assert model.locator.notes[0].startswith("Chose a tracker with 400 cells of 0.95 m, for 20 tags on a picow.")


@pytest.fixture(scope="module")
def network():
    simulator = Simulator(example_site())
    return train(simulator.site, "mlp", survey=simulator.survey(), folds=0)


@pytest.fixture(params=["model", "network"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("interval_s", [0.3, 1, 2, 30])
def test_a_tag_at_rest_by_a_wall_keeps_its_fix_and_its_room_at_any_packet_rate(simulator, either, interval_s):
    settled_s, places = max(60, 20 * interval_s), [(x, y) for x in (7.4, 8.6) for y in (1, 3, 7, 9, 12, 17)]
    tracks = {f"{n}": stand(xy, settled_s + 200) for n, xy in enumerate(places)}
    fixes = either.locate(simulator.readings(tracks, interval_s)).query("time > @settled_s")
    assert behaviour.zone_changes(fixes).empty
    assert (fixes.groupby("tag")[["x", "y", "radius"]].diff().dropna() != 0).any(axis=1).mean() < 0.01
    pairs = paired(fixes, simulator.truth(tracks).query("time > @settled_s"))
    assert (pairs["error_m"] <= pairs["radius"]).mean() >= 0.7


@pytest.mark.parametrize("options", [{}, {"floating": True}, {"smooth": True}], ids=["integer", "float", "smooth"])
def test_a_tag_that_is_carried_out_leaves_its_room_by_that_side_and_comes_back(simulator, either, options):
    xy = np.column_stack([[15, 15, 35, 35, 15, 15], np.full(6, 8.0)])
    track = Track(np.array([0, 20, 40, 80, 100, 130.0]), xy, np.zeros(6, int))
    fixes = either.locate(simulator.readings({"walker": track}), **options).set_index("time")
    out = fixes.loc[50:80]
    assert out["zone"].isna().all()
    assert (~out["x"].between(0, 19) | ~out["y"].between(0, 19)).all()
    assert (np.hypot(out["x"] - 35, out["y"] - 8) <= out["radius"]).mean() > 0.8
    assert (fixes.loc[5:20, "zone"] == "office").all() and (fixes.loc[110:, "zone"] == "office").all()
    assert "workshop" not in set(fixes["zone"])


def test_one_faint_reading_puts_a_tag_in_no_room(either):
    anchors = either.site.anchor_ids
    held = pd.DataFrame([(time, name, name, -93) for time in range(8) for name in anchors], columns=READING_COLUMNS)
    assert either.locate(held.query("time == 0"))["zone"].isna().all()
    assert either.locate(held)["zone"].notna().mean() < 0.1


def test_a_weak_tag_indoors_stays_indoors(either):
    readings, _ = standing(Simulator(example_site(), Radio(tag_offset_db=-12)))
    assert either.locate(readings).query("time > 6")["zone"].notna().mean() > (
        0.96 if isinstance(either.locator, Tracker) else 0.88
    )


def test_a_tags_first_room_is_right_when_its_anchors_report_one_by_one(simulator, either):
    assert behaviour.reported_slowly(simulator, either, 60)["right first room"] > 0.8


def test_the_fixes_from_a_new_tags_first_few_anchors_leave_no_trace(simulator, model):
    places = simulator.plans[0].random_points(200, simulator.rng)
    levels = simulator.mean_dbm(places, np.zeros(len(places), int)).round()
    second, tag, anchor = np.indices((12, *levels.shape)).reshape(3, -1)
    columns = second + 0.5, tag.astype(str), np.take(simulator.site.anchor_ids, anchor), levels[tag, anchor]
    readings = pd.DataFrame(dict(zip(READING_COLUMNS, columns, strict=True)))
    one_by_one = readings[second >= simulator.rng.integers(5, size=levels.shape)[tag, anchor]]
    whole, late = (model.locate(own).query("time == 7")[["x", "y"]].to_numpy() for own in (readings, one_by_one))
    assert np.percentile(np.hypot(*(whole - late).T), 90) < 1.1


def test_the_kernels_match_on_the_way_out_and_back(simulator, either):
    xy = np.column_stack([np.r_[[15] * 20, 15:45, [45] * 30, 45:15:-3], np.full(90, 8)])
    rssi = np.nan_to_num(simulator.hear(xy) - 12 * (xy[:, [0]] > 19), nan=-128)
    zones = assert_kernels_match(either.program, rssi=rssi, up=np.ones_like(rssi))["fix"][:, 3]
    assert zones[19] >= 0 > zones[30:80].min()


def test_a_tag_that_goes_into_a_pocket_on_the_way_is_still_followed(simulator, model):
    readings, truth = walks(simulator)
    pocketed = readings.assign(rssi=readings["rssi"] - 12 * readings["time"].between(15, 30))
    assert mean_error_m(model, pocketed, truth) < 1.2 * mean_error_m(model, readings, truth)


def test_a_survey_that_was_walked_makes_its_paths_likelier(simulator):
    lap = [(1, 1), (7, 1), (7, 18), (1, 18)]
    survey = simulator.survey_along(simulator.route(lap * 3))
    grid = Study(*load_samples(simulator.site, survey), seed=0).fitted(1.0).map.grid
    on_path, beside = (grid.free[(np.abs(grid.xy - (x, 15)) < (0.6, 1.5)).all(axis=1)].mean() for x in (1, 2.7))
    assert on_path > 2 * beside


def test_a_walker_is_followed_through_doors(simulator, model):
    figures = behaviour.walking(simulator, model, tags=20, seconds=120)
    assert figures["mean error, m"] < 1.6
    assert figures["inside the radius"] >= 0.83
    assert figures["changes seen within 4 s"] >= 0.95
    assert figures["changes made through a door"] >= 0.9


@pytest.mark.parametrize("floating", [False, True])
def test_walking_along_a_border_seldom_changes_the_zone_and_at_rest_it_is_the_fixs_own(simulator, model, floating):
    halves = [Zone(name=f"{x}", polygon=((x, 0), (x + 6, 0), (x + 6, 19), (x, 19))) for x in (0, 6)]
    tracker = replace(model.locator.model, borders=Borders.of(model.site.model_copy(update={"zones": halves})))
    locator = replace(model.locator, model=tracker)
    halved = replace(model, locator=locator, program=locator.lower(model.origin_m))
    track = simulator.route([(6, 1), (6, 18)] * 5, speed_m_s=0.7).then(stand((6.3, 18), 60))
    fixes = halved.locate(simulator.readings({"walker": track}), floating=floating)
    is_west, said_west = fixes["x"] < 6, fixes["zone"] == model.site.zone_names[0]
    assert (said_west != said_west.shift()).sum() < 0.5 * (is_west != is_west.shift()).sum()
    assert (said_west == is_west).tail(20).all()


def test_belief_flows_through_a_door_and_not_through_its_wall(model):
    grid = model.locator.model.map.grid
    cell, side = np.nonzero((grid.xy[:, [0]] < 8) & (grid.xy[grid.neighbours, 0] > 8))
    for y in grid.xy[cell, 1]:
        assert min(abs(y - 4.6), abs(y - 14.6)) < 0.6 + grid.cell_m / 2
    assert set(side) == {0} and grid.xy[cell, 1].min() < 6 and grid.xy[cell, 1].max() > 13


@pytest.mark.parametrize("silence_s", [0, 30])
def test_a_tag_that_reappears_elsewhere_is_found_again(simulator, model, silence_s):
    assert behaviour.reappearing(simulator, model, 40, silence_s)["found within 5 s"] >= 0.95


def test_a_tag_that_seldom_sends_is_never_away_and_stays_put(simulator, model):
    figures = behaviour.seldom_heard(simulator, model, tags=9, interval_s=30)
    assert figures["periods with a fix"] == 1
    assert figures["mean error, m"] < 1.5


@pytest.mark.parametrize("floating", [False, True])
def test_a_reader_that_is_down_is_no_evidence_and_one_that_is_up_and_silent_is(floating):
    """One reader in the middle of a hall can't tell east from west. Another, to the east, can."""
    site = Site(name="hall", floors=[{"id": "1", "outline": [[-20, 0], [20, 0], [20, 1], [-20, 1]]}])
    grid = make_grid(site, floor_areas(site, np.zeros((0, 3))), 1.0)
    dbm = -50 - 30 * np.log10(1 + np.abs(grid.xy[:, [0]] - [0, 12]))
    noise = Noise(offset_db=0, threshold_dbm=-85)

    def x_m(east_dbm, is_up, **settings):
        radio_map, labels = RadioMap(grid, dbm, np.ones(2, bool), noise), (np.array([0]), np.array([-1]))
        tracker = Tracker(model=TrackerModel(radio_map, 1.0, grid.floor, *labels, Settings(**settings)))
        stepper = FloatStepper(tracker, (0, 0), None) if floating else IntegerStepper(tracker.lower((0, 0)))
        state, rssi, up = stepper.start(1), np.array([[-80, east_dbm]], np.int8), np.array([[1, is_up]])
        return [stepper.step(state, rssi, up) for _ in range(10)][-1][0, 0] / 100

    assert x_m(-128, is_up=0) == x_m(-50, is_up=0) == pytest.approx(0, abs=0.5)
    assert x_m(-128, is_up=1) < -4
    assert x_m(-128, is_up=1, miss_trust=0.0) == pytest.approx(0, abs=0.5)


def test_three_dead_readers_cost_little(simulator, model):
    readings, truth = walks(simulator)
    alive = readings[~readings["anchor"].isin(["reader-02", "reader-08", "reader-13"])]
    assert mean_error_m(model, alive, truth) < 1.3 * mean_error_m(model, readings, truth)


@pytest.mark.parametrize("offset_db", [-15, -6, 6, 15])
def test_a_tag_of_another_strength_is_located_as_well(simulator, model, offset_db):
    readings, truth = walks(simulator)
    other = readings.assign(rssi=readings["rssi"] + offset_db)
    assert mean_error_m(model, other, truth) < 1.25 * mean_error_m(model, readings, truth)


def test_the_radius_holds_the_truth_and_grows_when_evidence_is_poor(simulator, model):
    readings, truth = standing(simulator, tags=60)
    pairs = paired(model.locate(readings), truth)
    assert (pairs["error_m"] <= pairs["radius"]).mean() >= 0.8
    assert pairs["radius"].mean() < 3 * pairs["error_m"].mean()
    few = model.locate(readings[readings["anchor"].isin(["reader-01", "reader-10"])])
    assert few["radius"].mean() > 1.5 * pairs["radius"].mean()


def test_in_a_silence_the_fix_stays_and_its_radius_grows(simulator, model):
    readings = simulator.readings({"keys": stand((3, 3), 60)}).query("time < 20 or time > 59")
    silent = model.locate(readings).query("20 <= time <= 59")
    assert len(silent[["x", "y"]].drop_duplicates()) == 1
    assert (silent["radius"].diff().dropna()[3:] > 0).all()


def test_smoothing_beats_the_causal_fixes_on_long_and_broken_visits(simulator, model):
    readings, truth = walks(simulator, tags=2, seconds=400)
    readings = readings[readings["time"] % 50 < 48]
    assert mean_error_m(model, readings, truth, smooth=True) < 0.9 * mean_error_m(model, readings, truth)


@pytest.mark.parametrize(
    "setting",
    [
        {"trust": 0.25},
        {"caution": 0.3},
        {"resting_memory_s": 30.0},
        {"speed_m_s": 0.6},
        {"lingering": 0.9},
        {"lead_s": 0.0},
        {"furniture": 0.0},
    ],
    ids=lambda setting: next(iter(setting)),
)
@pytest.mark.parametrize("floating", [False, True])
def test_every_setting_changes_the_fixes(simulator, model, setting, floating):
    readings = simulator.readings({"walker": simulator.route([(1, 5), (2.5, 14), (6, 9)], pause_s=12)})
    before, after = (own.locate(readings, floating=floating) for own in (model, with_settings(model, **setting)))
    assert not before[["x", "y"]].equals(after[["x", "y"]])


def test_the_radius_holds_walkers_whose_packets_are_several_periods_apart():
    quick = Simulator(small_plan().model_copy(update={"period": 0.1}))
    readings, truth = walks(quick, tags=6, seconds=20)
    pairs = paired(train(quick.site, survey=quick.survey(2.5, 8), folds=0).locate(readings), truth)
    assert (pairs["error_m"] <= pairs["radius"]).mean() > 0.75


def test_a_slow_period_follows_walkers_too(simulator):
    slow = Simulator(simulator.site.model_copy(update={"period": 3.0}))
    model = train(slow.site, survey=slow.survey(3, 15), tags=100)
    assert mean_error_m(model, *walks(slow, seconds=90)) < 3
