"""What `train` makes of awkward sites and small boards, and what it tells the user."""

import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rayfix import load_site, train
from rayfix.errors import RayfixError
from rayfix.methods.choosing import RIVALLED_CELL_M
from rayfix.methods.options import Options
from rayfix.methods.radiomap import advice
from rayfix.methods.radiomap.budget import memory_used
from rayfix.methods.radiomap.study import Study
from rayfix.methods.tracker.fitting import _untuned, fitting_cell_m
from rayfix.methods.tracker.locator import Tracker
from rayfix.methods.tracker.model import Settings
from rayfix.methods.tracker.tuning import MOTION_CHOICES
from rayfix.model.training import load_samples
from rayfix.radio.example import example_site
from rayfix.radio.movement import stand
from rayfix.radio.simulator import Radio, Simulator
from rayfix.site.schema import Site
from rayfix.site.survey import read_survey
from support.kernels import assert_kernels_match
from support.methods import mean_error_m, trial
from support.sites import room_only_site, small_plan, small_site

NOWHERE = np.zeros((0, 3))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return load_site(small_site(tmp_path_factory.mktemp("small")))


@pytest.fixture(scope="module")
def model(site):
    return train(site)


@cache
def example_survey():
    return Simulator(example_site()).survey(dwell_s=6)


def studied(site, survey):
    """Return the map and the advice, without tuning anything."""
    study = Study(*load_samples(site, survey), seed=0)
    fitted = study.fitted(1.0)
    return fitted, " ".join(study.notes(fitted))


def edited(site, anchor, **changes):
    anchors = [own.model_copy(update=changes) if own.id == anchor else own for own in site.anchors]
    return site.model_copy(update={"anchors": tuple(anchors)})


def test_a_sound_site_gets_no_warning():
    _, notes = studied(example_site(), example_survey())
    assert notes.startswith("The survey covers the floor.")


def test_a_misplaced_anchor_is_named_and_found():
    fitted, notes = studied(edited(example_site(), "reader-08", x=4.0, y=13.5), example_survey())
    assert notes.startswith("Anchor reader-08's readings don't fit its stated place, (4.0, 13.5).")
    assert fitted.placement.misplaced.sum() == 1
    assert np.hypot(*(fitted.placement.anchors[7, :2] - (13.5, 4))) < 2.5


def test_an_anchor_that_the_survey_never_heard_is_named_and_ignored(site):
    model = train(site, survey=read_survey(site).query("anchor != 'a2'"))
    assert "The model ignores the anchors that the survey never heard: a2." in model.locator.notes
    readings, _ = trial(site, "still")
    assert model.locate(readings).equals(model.locate(readings.query("anchor != 'a2'")))


def test_uncovered_floor_is_reported_and_the_next_point_lies_in_it():
    survey = example_survey().query("x < 8 or y < 10")
    assert "The survey doesn't cover 2" in studied(example_site(), survey)[1]
    x, y, floor = advice.next_point(example_site(), survey[["x", "y"]].assign(floor=0).to_numpy())
    assert x > 10 and y > 12 and floor == 0


def test_following_the_advice_from_nothing_covers_every_floor():
    plan, surveyed = small_plan(("1", "2")), NOWHERE
    assert advice.coverage(plan, surveyed).fraction == 0
    for _ in range(16):
        surveyed = np.vstack([surveyed, advice.next_point(plan, surveyed)])
    assert advice.coverage(plan, surveyed).fraction > 0.95
    assert advice.next_point(plan, surveyed, floor=1)[2] == 1


def test_there_is_no_advice_on_a_site_with_no_shape():
    assert advice.next_point(Site(name="empty"), NOWHERE) is None


def test_the_map_is_near_the_truth_and_is_not_fooled_by_surveying_with_several_tags(site):
    survey = read_survey(site)
    louder = survey.assign(tag="other", rssi=survey["rssi"] + 12).query("x > 5")
    both = pd.concat([survey.astype({"tag": str}), louder])
    plain, mixed = (studied(site, own)[0].map for own in (survey, both))
    truth_dbm = Simulator(site).mean_dbm(plain.grid.xy)
    assert (plain.dbm - truth_dbm).std() < 3.5
    assert (mixed.dbm - plain.dbm).std() < 2
    assert mixed.noise.offset_db > 4 > plain.noise.offset_db


def test_silence_teaches_the_map_where_an_anchor_fades_out():
    simulator = Simulator(example_site(), Radio(sensitivity_dbm=-65))
    radio_map = studied(simulator.site, simulator.survey(dwell_s=6))[0].map
    far = simulator.mean_dbm(radio_map.grid.xy) < -78
    assert radio_map.noise.chance_heard(radio_map.dbm[far]).mean() < 0.1
    assert abs(radio_map.noise.threshold_dbm + 65) < 4


def test_the_model_says_what_it_expects(site, model):
    expected_dbm = advice.expected_rssi(model.locator, 1, 1, 0)
    assert np.abs(expected_dbm - Simulator(site).mean_dbm([1, 1])).mean() < 4
    errors = advice.error_map(model.locator)
    assert errors.error_m.mean() == pytest.approx(model.expected_error_m, rel=0.2)
    knn = train(site, "knn", folds=0).locator
    assert advice.error_map(knn) is None and advice.expected_rssi(knn, 1, 1, 0) is None


def test_folds_change_the_estimate_and_the_radius_but_hardly_a_position(site, model):
    readings, _ = trial(site, "walks")
    usual = model.locate(readings)
    none, three = (train(site, folds=folds) for folds in (0, 3))
    assert none.expected_error_m is None and three.expected_error_m != model.expected_error_m
    for fixes in none.locate(readings), three.locate(readings):
        assert (fixes[["x", "y"]] - usual[["x", "y"]]).abs().mean(axis=None) < 0.03
        assert not fixes["radius"].equals(usual["radius"])


def test_the_expected_error_is_larger_where_nobody_surveyed_and_covers_the_whole_floor():
    simulator = Simulator(example_site())
    tracks = {f"{n}": stand(xy, 10) for n, xy in enumerate(simulator.plans[0].random_points(80, simulator.rng))}
    for part in "x < 8", "x < 6 and 8 < y < 10":
        model = train(example_site(), survey=example_survey().query(part))
        errors = advice.error_map(model.locator)
        assert errors.error_m[errors.xy[:, 0] > 12].mean() > errors.error_m[errors.xy[:, 0] < 6].mean()
        measured_m = mean_error_m(model, simulator.readings(tracks), simulator.truth(tracks))
        assert 0.75 * measured_m < model.expected_error_m < 2 * measured_m
        assert not any("error" in note for note in model.locator.notes)


def test_the_advice_leads_into_the_rooms_of_a_corridor():
    walls = [[[x, y], [x + 3, y]] for x in range(0, 24, 4) for y in (4, 6)]
    walls += [[[x, y], [x, y + 4]] for x in range(4, 24, 4) for y in (0, 6)]
    office = Site(name="office", floors=[{"id": "1", "outline": [[0, 0], [24, 0], [24, 10], [0, 10]], "walls": walls}])
    surveyed = NOWHERE
    for _ in range(7):
        surveyed = np.vstack([surveyed, advice.next_point(office, surveyed)])
    assert (np.abs(surveyed[:, 1] - 5) < 1).sum() <= 3


def test_a_room_only_survey_gives_zones_and_no_positions(tmp_path):
    site = load_site(room_only_site(tmp_path))
    model = train(site)
    readings, truth = trial(site, "walks")
    for options in {}, {"floating": True}, {"smooth": True}:
        fixes = model.locate(readings, **options)
        assert fixes[["x", "y", "radius"]].isna().all(axis=None)
        pairs = truth.astype({"tag": str, "zone": str}).merge(fixes, on=["time", "tag"])
        assert (pairs["zone_x"] == pairs["zone_y"]).mean() > 0.8
    assert "The room was right" in model.locator.notes[1]
    assert model.locator.expected_right_zone > 0.8
    for anchor in site.anchor_ids:
        faint = pd.DataFrame({"time": np.arange(10), "tag": "far", "anchor": anchor, "rssi": -94})
        assert model.locate(faint)["zone"].isna().all()
    rssi = np.random.default_rng(0).integers(-128, -30, (40, 6))
    assert_kernels_match(model.program, rssi=rssi, up=np.ones_like(rssi))


def test_rooms_that_only_the_surveyed_points_name_are_reported_beside_positions(site):
    survey = read_survey(site).assign(zone=lambda rows: np.where(rows["x"] < 5, "kitchen", "study"))
    model = train(site.model_copy(update={"zones": ()}), survey=survey)
    readings, truth = trial(site, "still")
    fixes = model.locate(readings)
    assert mean_error_m(model, readings, truth) < 1.5
    assert (fixes["zone"] == np.where(fixes["x"] < 5, "kitchen", "study")).all()


@pytest.mark.parametrize("drawn", [True, False], ids=["rooms drawn", "rooms only named"])
def test_a_few_points_and_long_room_recordings_give_positions_and_rooms(site, drawn):
    simulator, points = Simulator(site), read_survey(site).astype({"tag": str, "anchor": str, "floor": str})
    points = points[points.groupby(["x", "y"]).ngroup() % 3 == 0].drop(columns="zone")
    laps = {"kitchen": [(1, 1), (4, 1), (4, 5), (1, 5)], "study": [(6, 1), (9, 1), (9, 5), (6, 5)]}
    rooms = [simulator.readings({name: simulator.route(lap * 5)}).assign(zone=name) for name, lap in laps.items()]
    model = train(site if drawn else site.model_copy(update={"zones": ()}), survey=pd.concat([points, *rooms]), folds=0)
    readings, truth = trial(site, "still")
    assert mean_error_m(model, readings, truth) < 1.5
    pairs = model.locate(readings).merge(truth.astype({"tag": str}), on=["time", "tag"], suffixes=("", "_true"))
    assert (pairs["zone"] == np.where(pairs["x_true"] < 5, "kitchen", "study")).mean() > 0.85


def test_room_recordings_that_the_points_cannot_tell_apart_make_a_classifier_and_say_so(tmp_path):
    site = load_site(room_only_site(tmp_path))
    survey = read_survey(site).astype({"tag": str, "zone": object})
    point = survey.head(60).assign(tag="point", x=1.0, y=1.0, zone=None)
    model = train(site, survey=pd.concat([survey, point]), folds=0)
    assert not model.locator.has_position
    assert "too few to tell its rooms apart" in model.locator.notes[-1]


def test_with_no_board_a_site_that_the_usual_one_would_spoil_is_trained_for_a_computer(site):
    model = train(site, tags=400, folds=0)
    assert model.board == "unix" and model.locator.model.map.grid.cell_m <= 1
    assert "--board picow" in model.locator.notes[1]


def test_tuning_never_outgrows_the_budget():
    site, options = example_site(), Options("esp32s3")
    study = Study(site, None, seed=0)
    model = _untuned(study, study.blank_map(fitting_cell_m(study, options)))
    tuned = [replace(model, settings=Settings(speed_m_s=speed)) for speed in MOTION_CHOICES["speed_m_s"]]
    assert 0.95 < max(memory_used(Tracker(model=own).lower((0, 0)), site, options) for own in tuned) <= 1


def test_more_tags_make_coarser_cells_only_where_the_atlas_takes_ram():
    study = Study(example_site(), None, seed=0)
    assert fitting_cell_m(study, Options("picow", 120)) == study.finest_cell_m
    assert fitting_cell_m(study, Options("esp32s3", 20)) < fitting_cell_m(study, Options("esp32s3", 28))


def test_the_care_home_fits_a_pico_w_with_its_finest_cells():
    study = Study(load_site(Path(__file__).parents[2] / "benchmarks" / "care-home"), None, seed=0)
    assert fitting_cell_m(study, Options("picow", len(study.site.tags))) == study.finest_cell_m == 1


def test_when_the_cells_are_very_coarse_both_methods_are_tried():
    study = Study(example_site(), None, seed=0)
    tags = next(tags for tags in range(30, 60) if fitting_cell_m(study, Options("esp32s3", tags)) > RIVALLED_CELL_M)
    model = train(example_site(), survey=example_survey(), folds=0, tags=tags, board="esp32s3")
    assert model.locator.notes[1].startswith("On the same simulated tags, a ")


def test_a_site_too_large_for_one_gateway_is_told_how_to_split():
    anchors = [{"id": f"a{n}", "x": 4 + 8 * (n % 25), "y": 4 + 8 * (n // 25)} for n in range(300)]
    outline = [[0, 0], [200, 0], [200, 100], [0, 100]]
    with pytest.raises(RayfixError, match=r"20,000 m² with 300 anchors.*split the site between about \d+ gateways"):
        train(
            Site(name="hangar", floors=[{"id": "1", "outline": outline}], anchors=anchors),
            no_survey=True,
            board="picow",
        )


def test_no_survey_needs_anchor_positions():
    with pytest.raises(RayfixError, match="the anchors need positions"):
        train(Site(name="bare", anchors=[{"id": "a"}]), no_survey=True)


def test_running_the_default_model_imports_no_training_library(model, tmp_path):
    model.save(tmp_path / "model")
    code = (
        "import sys, rayfix; rayfix.load_model(sys.argv[1]).stepper(); print({'scipy', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], text=True).strip() == "set()"


def test_with_no_survey_and_nothing_drawn_the_inside_of_an_l_is_not_floor():
    anchors = [{"id": f"{x},{y}", "x": x, "y": y} for n in range(1, 12) for x, y in [(4 * n, 0), (0, 4 * n)]]
    xy = Study(Site(name="wings", anchors=anchors), None, seed=0).grid(1.0).xy
    assert np.hypot(*(xy - 18).T).min() > 8
    assert np.hypot(*(xy - (30, 0)).T).min() < 1


def test_ctrl_c_while_the_network_learns_stops_the_training(site, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("sklearn.neural_network.MLPRegressor._backprop", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(site, "mlp", folds=0)
