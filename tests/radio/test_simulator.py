from dataclasses import fields, replace

import numpy as np
import pytest

from rayfix.errors import RayfixError
from rayfix.radio.example import example_site
from rayfix.radio.movement import stand
from rayfix.radio.pathloss import fit_path_loss
from rayfix.radio.paths import paths
from rayfix.radio.physics import two_ray_dbm
from rayfix.radio.simulator import Radio, Simulator
from rayfix.site.schema import Site
from support.sites import small_plan

CLEAN = Radio(shadowing_db=0, anchor_spread_db=0, rice_k=np.inf, loss=0, sensitivity_dbm=-127)
POINTS = np.random.default_rng(0).uniform((0, 0), (10, 6), (300, 2))
CHANGED = {
    "boards_apart_db": 20,
    "pattern_db": 0,
    "power_dbm": 3,
    "tag_offset_db": -6,
    "exponent": 2,
    "permittivity": 1,
    "polarisation": "horizontal",
    "wall_loss_db": 0,
    "floor_loss_db": 5,
    "shadowing_db": 0,
    "shadowing_m": 1,
    "anchor_spread_db": 0,
    "rice_k": 0,
    "sensitivity_dbm": -70,
    "loss": 0.5,
}


def test_paths_know_heights_walls_and_floors():
    distance_m, walls, floors = paths(small_plan(("1", "2")), [(9.5, 0.5)], 0)
    assert distance_m[0, [0, 4, 10]] == pytest.approx([np.hypot(9, 1.4), 1.4, 4.9])
    assert walls[0, [0, 4]].tolist() == [1, 0]
    assert floors[0].tolist() == [0] * 6 + [1] * 6


def test_without_noise_a_reading_is_two_rays_less_the_wall():
    heard = Simulator(small_plan(), CLEAN).readings_at(8.5, 0.5)
    assert heard["a5"] == round(float(two_ray_dbm(1, 2440, 1.1, 2.5, exponent=2.6)))
    assert heard["a1"] == round(float(two_ray_dbm(8, 2440, 1.1, 2.5, exponent=2.6)) - 5)


def test_a_fit_finds_the_simulated_losses():
    site, floor = small_plan(("1", "2")), np.arange(300) % 2
    rssi = Simulator(site, replace(CLEAN, permittivity=1)).hear(POINTS, floor)
    fit = fit_path_loss(rssi, *paths(site, POINTS, floor))
    assert (fit.exponent, fit.wall_loss_db, fit.floor_loss_db) == pytest.approx((2.6, 5, 15), rel=0.02)


def test_shadowing_has_its_stated_spread_and_correlation():
    site, points = example_site(), np.random.default_rng(1).uniform(0, 300, (1500, 2))
    shadowed, clean = Simulator(site, replace(CLEAN, shadowing_db=4)), Simulator(site, CLEAN)
    here, near, far = (
        shadowed.mean_dbm(points + step / np.sqrt(2)) - clean.mean_dbm(points + step / np.sqrt(2))
        for step in (0, 3, 30)
    )
    assert here.std() == pytest.approx(4, rel=0.05)
    assert np.corrcoef(here.ravel(), near.ravel())[0, 1] == pytest.approx(1 / np.e, abs=0.1)
    assert abs(np.corrcoef(here.ravel(), far.ravel())[0, 1]) < 0.15  # 256 waves leave a sampling error of 0.045
    assert abs(np.corrcoef(here[:, 0], here[:, 1])[0, 1]) < 0.3


def test_rayleigh_fading_keeps_the_mean_power_and_has_its_known_spread():
    simulator = Simulator(small_plan(), replace(CLEAN, rice_k=0, loss=0.25))
    fade_db = simulator.hear(np.full((3000, 2), 2.0)) - simulator.mean_dbm((2, 2))
    assert np.nanmean(10 ** (fade_db / 10)) == pytest.approx(1, abs=0.03)
    assert np.nanstd(fade_db) == pytest.approx(5.57, abs=0.15)
    assert np.isnan(fade_db).mean() == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("setting", [field.name for field in fields(Radio)])
def test_every_setting_changes_what_is_heard(setting):
    site = small_plan(("1", "2"))
    simulators = (Simulator(site, radio) for radio in (Radio(), Radio(**{setting: CHANGED[setting]})))
    usual, changed = (one.link_dbm if setting == "pattern_db" else one.hear(POINTS) for one in simulators)
    assert not np.array_equal(usual, changed, equal_nan=True)


def test_the_seed_decides_everything():
    def readings(seed):
        simulator = Simulator(small_plan(), seed=seed)
        return simulator.readings({"ann": simulator.walk(10)})

    assert readings(1).equals(readings(1))
    assert not readings(1).equals(readings(2))


def test_tags_send_at_their_interval_and_truth_falls_on_period_ends():
    simulator = Simulator(small_plan(), CLEAN)
    tracks = {"ann": simulator.route([(1, 1), (4, 1)], speed_m_s=0.1)}
    times = simulator.readings(tracks, interval_s=10, start_s=100.5)["time"].unique()
    assert np.diff(times) == pytest.approx([10, 10], abs=0.002)
    truth = simulator.truth(tracks, start_s=100.5)
    assert truth["time"].tolist() == list(range(101, 131))
    assert truth["x"].iloc[[0, -1]].tolist() == [1.05, 3.95]


def test_a_walked_survey_says_where_each_reading_was_made():
    simulator = Simulator(small_plan())
    survey = simulator.survey_along(simulator.route([(1, 1), (4, 1)]))
    assert survey["x"].to_numpy() == pytest.approx(1 + survey["time"].to_numpy(), abs=0.002)


def test_anchors_and_floors_without_coordinates_are_given_some():
    site = Site.model_validate(
        {"name": "n", "anchors": [{"id": "a", "x": 0, "y": 0}, {"id": "b", "x": 6, "y": 0}, {"id": "c"}]}
    )
    assert set(Simulator(site).survey(1, 2)["anchor"]) == {"a", "b", "c"}


@pytest.mark.parametrize(("anchors", "message"), [([], "no anchors"), ([{"id": "a"}], "no size")])
def test_a_site_with_nothing_to_go_on_is_refused(anchors, message):
    with pytest.raises(RayfixError, match=message):
        Simulator(Site.model_validate({"name": "n", "anchors": anchors}))


def test_too_many_readings_are_refused_at_once():
    with pytest.raises(RayfixError, match="50,000,000"):
        Simulator(small_plan()).readings({"ann": stand((1, 1), 1e9)})


def test_anchors_out_of_range_do_not_count_against_a_survey(monkeypatch):
    anchors = [{"id": f"a{x}", "x": x, "y": 0} for x in range(0, 500, 20)]
    simulator = Simulator(Site.model_validate({"name": "tunnel", "anchors": anchors}), Radio(exponent=4))
    monkeypatch.setattr("rayfix.radio.simulator.MOST_READINGS", 3000)
    assert 0 < len(simulator.survey(spacing_m=4, dwell_s=5)) < 3000  # of 30,000 that could have been
    with pytest.raises(RayfixError, match="3,000"):
        simulator.survey(spacing_m=4, dwell_s=50)
