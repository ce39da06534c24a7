"""One set of checks for every registered method, and for the variants that run different code."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from rayfix import load_model, load_site
from rayfix.methods import METHODS
from rayfix.methods.base import Unsupported
from rayfix.methods.options import METHOD_OPTIONS
from rayfix.radio.folder import simulate_site
from rayfix.radio.simulator import Simulator
from rayfix.site.schema import Site
from rayfix.site.stream import NOT_HEARD
from rayfix.site.survey import read_survey
from support.kernels import assert_kernels_match
from support.methods import mean_error_m, paired, trained, trial
from support.sites import QUICK, small_plan, small_site, two_floor_site

VARIANTS = (
    "trilateration ranging=linear",
    "trilateration ranging=svr",
    "cascade ranging=log",
    "inductive density=histogram",
    "hybrid combine=product",
)
GUESSING_M = 3.0
"""The mean error of always answering with the middle of the small site is a little over this."""

every_method = pytest.mark.parametrize("spelling", METHODS)
every_variant = pytest.mark.parametrize("spelling", METHODS + VARIANTS)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return load_site(small_site(tmp_path_factory.mktemp("small")))


@pytest.fixture(scope="module")
def model_of(site):
    return cache(lambda spelling: trained(site, spelling, folds=3))


@pytest.fixture(scope="module")
def still(site):
    return trial(site, "still")


def readings_of(*rows):
    return pd.DataFrame(rows, columns=["time", "tag", "anchor", "rssi"])


def assert_on_the_site(fixes, width_m=10, depth_m=6, margin_m=1):
    assert len(fixes)
    outside = fixes["zone"].isna() & fixes["radius"].between(22, 45)
    assert fixes.loc[outside, ["x", "y"]].abs().lt(30).all(axis=None)
    fixes = fixes[~outside]
    assert fixes["x"].between(-margin_m, width_m + margin_m).all()
    assert fixes["y"].between(-margin_m, depth_m + margin_m).all()
    assert fixes["radius"].between(0.01, 3 * width_m).all()


def test_options_name_registered_methods():
    assert set(METHOD_OPTIONS) <= set(METHODS)


@every_variant
def test_locates_and_knows_how_well(model_of, still, spelling):
    model = model_of(spelling)
    pairs = paired(model.locate(still[0]), still[1])
    error_m = pairs["error_m"].mean()
    assert error_m < 0.8 * GUESSING_M
    assert error_m / 2.5 < model.expected_error_m < error_m * 2.5
    assert (pairs["error_m"] <= pairs["radius"]).mean() >= 0.7
    assert (pairs["zone_fix"] == np.where(pairs["x"] < 5, "kitchen", "study")).mean() >= 0.6


@every_variant
def test_a_saved_model_gives_the_same_fixes(model_of, still, spelling, tmp_path):
    model_of(spelling).save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.hash == model_of(spelling).hash
    for floating in (False, True):
        expected = model_of(spelling).locate(still[0], floating=floating)
        pd.testing.assert_frame_equal(loaded.locate(still[0], floating=floating), expected)


@every_variant
def test_the_same_survey_in_any_order_gives_the_same_bytes(site, model_of, spelling, tmp_path, own_tuning):
    model_of(spelling).save(tmp_path / "first")
    shuffled = read_survey(site).sample(frac=1, random_state=0)
    trained(site, spelling, folds=3, survey=shuffled).save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@every_variant
@pytest.mark.parametrize("floating", [False, True])
def test_a_single_reading_gives_a_fix_on_its_side_of_the_site(model_of, spelling, floating):
    readings = readings_of((0.5, "west", "a1", -45), (0.5, "east", "a6", -45))
    fixes = model_of(spelling).locate(readings, floating=floating).set_index("tag")
    assert_on_the_site(fixes)
    assert fixes.loc["west", "x"] < fixes.loc["east", "x"]


@every_variant
@pytest.mark.parametrize("floating", [False, True])
def test_extreme_readings_and_long_silences_stay_on_the_site(model_of, site, spelling, floating):
    levels = enumerate([-127, -1, -127, -60])
    rows = [(40 * step, "tag", anchor, rssi) for step, rssi in levels for anchor in site.anchor_ids]
    fixes = model_of(spelling).locate(readings_of(*rows), floating=floating)
    assert len(fixes) == 121
    assert_on_the_site(fixes)


@every_method
def test_no_silent_anchor_dominates(model_of, site, still, spelling):
    readings, truth = still
    for anchor in site.anchor_ids:
        assert mean_error_m(model_of(spelling), readings[readings["anchor"] != anchor], truth) < GUESSING_M, anchor


@every_method
def test_anchors_that_are_down_leave_a_fix(model_of, site, still, spelling):
    readings, truth = still
    down = pd.DataFrame({"time": 0.0, "anchor": ["a1", "a4"], "health": "down"})
    readings = pd.concat([down, readings[~readings["anchor"].isin(down["anchor"])].astype({"anchor": str})])
    assert mean_error_m(model_of(spelling), readings, truth) < GUESSING_M


@every_variant
@pytest.mark.parametrize("floating", [False, True])
def test_tags_do_not_affect_each_other_and_the_future_does_not_affect_the_past(model_of, site, spelling, floating):
    readings, _ = trial(site, "walks")
    readings = readings[(readings["tag"] == "walk-2") | (readings["time"] % 7 < 3)]
    together = model_of(spelling).locate(readings, floating=floating).query("tag == 'walk-2' and time <= 20")
    alone = model_of(spelling).locate(readings.query("tag == 'walk-2' and time < 20"), floating=floating)
    pd.testing.assert_frame_equal(alone, together.reset_index(drop=True))


@every_variant
def test_the_integer_program_is_as_good_as_the_float_model_and_its_kernels_agree(model_of, site, spelling):
    model = model_of(spelling)
    readings, truth = trial(site, "walks")
    if model.program is None:
        pd.testing.assert_frame_equal(model.locate(readings), model.locate(readings, floating=True))
        return
    assert mean_error_m(model, readings, truth) <= 1.05 * mean_error_m(model, readings, truth, floating=True)
    rng, simulator = np.random.default_rng(0), Simulator(site)
    rssi = np.nan_to_num(simulator.hear(*simulator.walk(60).at(np.arange(60))), nan=NOT_HEARD)
    rssi[40:50] = rng.choice([NOT_HEARD, -127, -1], (10, 6))
    rssi[[0, 5, 6, *range(15, 33)]] = NOT_HEARD
    assert_kernels_match(model.program, rssi=rssi, up=rng.random(rssi.shape) < 0.95)


@every_method
def test_several_floors(spelling, tmp_path):
    site = load_site(two_floor_site(tmp_path))
    readings, truth = trial(site, "still")
    pairs = paired(trained(site, spelling).locate(readings), truth)
    assert (pairs["floor"] == pairs["floor_fix"]).mean() >= 0.95
    assert pairs["error_m"].mean() < GUESSING_M


@every_method
def test_large_coordinates_two_anchors_and_an_empty_floor(spelling, tmp_path):
    x, y = 512_000, -4_100_000
    anchors = [{"id": f"a{along}", "x": x + along, "y": y + 1, "floor": "hall"} for along in (0, 12)]
    hall = {"id": "hall", "outline": [[x, y], [x + 12, y], [x + 12, y + 2], [x, y + 2]]}
    site = simulate_site(Site(name="far", floors=[hall], anchors=anchors), tmp_path, QUICK)
    with_attic = Site(name="far", floors=[{"id": "attic"}, hall], anchors=anchors)
    readings, truth = trial(site, "still")
    pairs = paired(trained(with_attic, spelling, survey=tmp_path / "survey.csv").locate(readings), truth)
    assert pairs["error_m"].mean() < 5
    assert set(pairs["floor_fix"]) == {"hall"}


def replanned(unplaced):
    plan = small_plan().model_dump(exclude_none=True)
    plan["anchors"] = [{"id": anchor["id"]} if anchor["id"] in unplaced else anchor for anchor in plan["anchors"]]
    return Site(**plan)


@every_method
def test_anchors_with_no_position(site, still, spelling):
    model = trained(replanned({"a1", "a4"}), spelling, survey=site.folder / "survey.csv")
    assert mean_error_m(model, *still) < GUESSING_M
    assert_on_the_site(model.locate(readings_of((0.5, "tag", "a1", -50))))

    if spelling in ("signpost", "centroid", "trilateration", "cascade", "deductive"):
        with pytest.raises(Unsupported, match=f"{spelling} needs anchors with a position"):
            trained(replanned(site.anchor_ids), spelling, survey=site.folder / "survey.csv")
    else:
        model = trained(replanned(site.anchor_ids), spelling, survey=site.folder / "survey.csv")
        assert mean_error_m(model, *still) < 0.8 * GUESSING_M


@every_method
def test_with_no_survey(site, still, spelling):
    if spelling in ("knn", "cascade", "inductive", "hybrid"):
        with pytest.raises(Unsupported, match=f"{spelling} learns from a survey"):
            trained(site, spelling, no_survey=True)
    else:
        assert mean_error_m(trained(site, spelling, no_survey=True), *still) < GUESSING_M


@every_method
def test_a_survey_made_while_walking(site, still, spelling):
    simulator = Simulator(site)
    model = trained(site, spelling, survey=simulator.survey_along(simulator.walk(240, speed_m_s=0.7)))
    assert mean_error_m(model, *still) < 0.8 * GUESSING_M


@every_method
def test_a_survey_of_one_reading(site, still, spelling):
    model = trained(site, spelling, survey=read_survey(site).head(1), folds=5)
    assert_on_the_site(model.locate(still[0]))
