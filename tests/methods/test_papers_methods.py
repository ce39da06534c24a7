"""What is particular to each of the papers' methods."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares
from scipy.stats import norm
from sklearn.svm import SVR

from rayfix import RayfixError, load_site, train
from rayfix.methods.assessment import fit_and_assess
from rayfix.methods.base import Unsupported, no_progress
from rayfix.methods.cascade import read_unlabelled
from rayfix.methods.densities import STRAY_DENSITY
from rayfix.methods.history import Window
from rayfix.methods.knn import Knn
from rayfix.methods.options import CHOICES, METHOD_OPTIONS, Options
from rayfix.methods.ranging import SVR_ROWS, fit_ranging, training_rows
from rayfix.methods.trilateration import trilaterate
from rayfix.model.training import load_samples
from rayfix.radio.pathloss import NEAREST_M
from rayfix.radio.paths import paths
from rayfix.radio.simulator import Simulator
from rayfix.site.schema import Site
from rayfix.site.survey import find_trials, read_survey
from rayfix_codegen.ops.history import shift_in
from support.methods import mean_error_m, trained, trial
from support.sites import small_plan, small_site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return load_site(small_site(tmp_path_factory.mktemp("small")))


@pytest.fixture(scope="module")
def samples(site):
    return load_samples(site)[1]


def ideal_readings(site, points, wall_loss_db=0):
    """One scan at each point, from a world with -40 dBm at 1 m, an exponent of 3 and no noise."""
    between = paths(site, points)
    rssi = np.rint(-40 - 30 * np.log10(between.distance_m) - wall_loss_db * between.walls)
    point, anchor = np.indices(rssi.shape).reshape(2, -1)
    x, y = np.array(points, float)[point].T
    tags, anchors = [f"{number:03}" for number in point], np.array(site.anchor_ids)[anchor]
    return pd.DataFrame({"time": 0.5, "tag": tags, "anchor": anchors, "rssi": rssi.ravel(), "x": x, "y": y})


def positions(model, readings):
    return model.locate(readings[["time", "tag", "anchor", "rssi"]])[["x", "y"]].to_numpy()


def grid(step_m):
    return [(x, y) for x in np.arange(0.7, 10, step_m) for y in np.arange(0.7, 6, step_m)]


BETWEEN = np.array([(2.2, 2.1), (3.6, 4.4), (7.9, 1.9), (6.4, 4.9)])


def test_signpost_and_centroid(site):
    readings = pd.DataFrame({"time": 0, "tag": "tag", "anchor": ["a1", "a5", "a6"], "rssi": [-60, -50, -70]})
    assert positions(trained(site, "signpost"), readings).tolist() == [[9.5, 0.5]]
    assert positions(trained(site, "centroid k=2"), readings).tolist() == [[round((0.5 + 95) / 11, 2), 0.5]]


def test_trilateration_finds_what_scipy_finds():
    rng = np.random.default_rng(0)
    anchors = rng.uniform([0, 0, -1], [20, 12, 3], (60, 4, 3))
    true = np.append(rng.uniform([-3, -3], [23, 15], (60, 2)), np.zeros((60, 1)), axis=1)
    ranges_m = np.linalg.norm(anchors - true[:, None], axis=2) * rng.normal(1, 0.15, (60, 4))
    box = np.array([[0, 0], [20, 12]], float)
    found = trilaterate(anchors, ranges_m, np.ones((60, 4), bool), np.tile(box, (60, 1, 1)))
    assert ((found >= box[0]) & (found <= box[1])).all()
    assert np.isin(found, box).any()
    for points, ranges, xy in zip(anchors, ranges_m, found, strict=True):

        def misfit(xy, points=points, ranges=ranges):
            return np.linalg.norm(points - [*xy, 0], axis=1) - ranges

        best = min(least_squares(misfit, start, bounds=box).cost for start in [(2, 2), (18, 2), (2, 10), (18, 10)])
        assert 0.5 * (misfit(xy) ** 2).sum() <= 1.001 * best + 1e-3


def test_trilateration_respects_the_anchors_heights():
    corners = [(0, 0, 6), (10, 0, 2), (0, 6, 2), (10, 6, 5)]
    anchors = [{"id": f"a{x}{y}", "x": x, "y": y, "z": z} for x, y, z in corners]
    tall, flat = Site(name="s", anchors=anchors), Site(name="s", anchors=[{**one, "z": None} for one in anchors])
    given = {"no_survey": True, "reference_dbm": -40, "exponent": 3}
    respected, ignored = (
        np.hypot(*(positions(train(site, "trilateration", **given), ideal_readings(tall, BETWEEN)) - BETWEEN).T).mean()
        for site in (tall, flat)
    )
    assert respected < 0.3 < 0.9 < ignored


@pytest.mark.parametrize("kind", CHOICES["ranging"])
def test_each_ranging_model_learns_distance(kind):
    site, taught = load_samples(small_plan(), ideal_readings(small_plan(), grid(0.5)))
    _, new = load_samples(site, ideal_readings(site, BETWEEN))
    ranging = fit_ranging(site, taught, Options(ranging=kind))
    anchors, distances_m = ranging.of_samples(new)
    errors_m = distances_m - np.take_along_axis(paths(site, new.xy).distance_m, anchors, axis=1)
    assert np.abs(errors_m).mean() < (0.5 if kind == "linear" else 0.2)
    assert (np.diff(ranging.curve_m(np.array([-57, -53, -49]))) < 0).all()


def test_stored_support_vectors_predict_as_scikit_learn_does(site, samples):
    ranging = fit_ranging(site, samples, Options(ranging="svr"))
    rows, strongest = training_rows(samples, ranging.window, ranging.k, seed=0)
    true_m = np.take_along_axis(paths(site, rows.xy).distance_m, strongest.anchors, axis=1)[strongest.distinct]
    histories = strongest.rssi_dbm[strongest.distinct]
    expected_m = SVR().fit(histories[-SVR_ROWS:], true_m[-SVR_ROWS:]).predict(histories)
    np.testing.assert_allclose(ranging.distances_m(strongest.rssi_dbm)[strongest.distinct], expected_m, atol=0.01)


def test_training_sees_the_histories_that_a_gateway_would(site):
    simulator = Simulator(site)
    survey = simulator.survey_along(simulator.walk(80)).query("time % 11 < 6").sample(frac=0.4, random_state=0)
    _, samples = load_samples(site, survey)
    window = Window(6, np.arange(6), periods=8)
    history, idle, live = np.zeros((1, 6, 8), np.uint8), np.zeros(1, np.uint8), []
    for period in range(samples.period.max() + 1):
        rssi = samples.rssi[samples.period == period].max(axis=0, initial=-128)
        shift_in(history, idle, rssi[None], np.ones((1, 6)))
        live += [history[0].copy()] * int(period in samples.period)
    np.testing.assert_array_equal(window.of_samples(samples), live)
    unlabelled = read_unlabelled(site, survey[["time", "tag", "anchor", "rssi"]], window, seed=0)
    assert sorted(map(bytes, unlabelled)) == sorted(map(bytes, live))


def test_the_cascade_has_the_papers_shape_and_k_shrinks(site):
    locator = trained(site, "cascade").locator
    assert (locator.ranging.network.shape, locator.position.shape) == ((60, 39, 4), (12, 25, 2))
    locator = trained(site, "cascade k=9 n=2").locator
    assert (locator.ranging.network.shape, locator.position.shape) == ((12, 17, 6), (18, 37, 2))
    assert trained(site, "cascade k=1 n=1").program


def test_unlabelled_readings_teach_the_cascade_rooms_that_the_survey_left_out():
    site = small_plan()
    everywhere = ideal_readings(site, grid(0.5))
    survey, unlabelled = everywhere.query("x < 4"), everywhere.query("x > 5")[["time", "tag", "anchor", "rssi"]]
    far = np.array([point for point in grid(1.3) if point[0] > 6])
    without, taught = (
        np.hypot(*(positions(model, ideal_readings(site, far)) - far).T).mean()
        for model in (trained(site, "cascade ranging=log", survey=survey, unlabelled=one) for one in (None, unlabelled))
    )
    assert taught < 0.6 * without


def test_unlabelled_readings_never_come_from_a_trial(site):
    with pytest.raises(RayfixError, match=r"walks\.csv is a trial"):
        trained(site, "cascade", unlabelled=site.folder / "walks.csv")


def test_deductive_fits_walls_or_takes_what_is_given():
    site = small_plan()
    fitted = trained(site, "deductive", survey=ideal_readings(site, grid(1), wall_loss_db=8))
    assert "exponent 3.0" in fitted.locator.notes[0] or "exponent 2.9" in fitted.locator.notes[0]
    given = train(site, "deductive", no_survey=True, reference_dbm=-40, exponent=3, wall_loss_db=8)
    for model in fitted, given:
        assert np.hypot(*(positions(model, ideal_readings(site, BETWEEN, wall_loss_db=8)) - BETWEEN).T).max() < 0.5


@pytest.mark.parametrize("density", CHOICES["density"])
def test_inductive_answers_with_surveyed_points_and_hybrid_between_them(density):
    site = small_plan()
    survey, readings = (ideal_readings(site, points, wall_loss_db=8) for points in (grid(3), BETWEEN))
    inductive, hybrid = (
        positions(trained(site, method, survey=survey, density=density), readings) for method in ("inductive", "hybrid")
    )
    assert all(np.isclose(grid(3), point).all(axis=1).any() for point in inductive)
    assert np.hypot(*(hybrid - BETWEEN).T).mean() < 0.7 * np.hypot(*(inductive - BETWEEN).T).mean()


@pytest.mark.parametrize(("combine", "combined"), [("sum", np.sum), ("product", np.prod)])
def test_hybrid_maximises_the_papers_likelihood(site, samples, combine, combined):
    model = trained(site, "hybrid n=1", combine=combine, exponent=2.5, wall_loss_db=4, grid_m=0.73)
    points = np.unique(samples.xy, axis=0)

    def loss_db(xy):
        between = paths(site, xy)
        return np.rint(25 * np.log10(between.distance_m[0] / NEAREST_M) + 4 * between.walls[0])

    def likelihood(observed, cell):
        each = []
        for point in points[np.argsort(np.hypot(*(points - cell).T))[:3]]:
            surveyed = np.ma.masked_equal(samples.rssi[(samples.xy == point).all(axis=1)], -128)
            shifted = observed + loss_db(cell) - loss_db(point)
            kernels = norm.pdf(shifted, surveyed.data, model.locator.densities.width_db)
            each.append(np.prod(np.ma.array(kernels, mask=surveyed.mask).mean(axis=0) + STRAY_DENSITY))
        return combined(each)

    for observed in np.rint(Simulator(site).mean_dbm(BETWEEN)):
        readings = pd.DataFrame({"time": 0, "tag": "tag", "anchor": site.anchor_ids, "rssi": observed})
        cells = model.locator.cell_xy
        likelihoods = [likelihood(observed, cell) for cell in cells]
        chosen = np.hypot(*(cells - positions(model, readings)).T).argmin()
        assert likelihoods[chosen] == pytest.approx(max(likelihoods), rel=0.02, abs=0)


def test_knn_counts_silence_only_from_anchors_that_are_up():
    site = Site(name="s", anchors=[{"id": "a"}, {"id": "b"}])
    rows = [(0, "west", "a", -60, 0, 0), (0, "west", "b", -50, 0, 0), (0, "east", "a", -63, 9, 0)]
    model = trained(site, "knn k=1", survey=pd.DataFrame(rows, columns=["time", "tag", "anchor", "rssi", "x", "y"]))
    heard = {"time": 0, "tag": "tag", "anchor": "a", "rssi": -60}
    assert model.locate(pd.DataFrame([heard]))["x"].tolist() == [9]
    assert model.locate(pd.DataFrame([heard, {"time": 0, "anchor": "b", "health": "down"}]))["x"].tolist() == [0]


def test_the_assessment_never_tries_a_place_that_it_trained_on(site, samples):
    """With k = 1, a fingerprint of the place itself would be found, with no error."""
    steady = replace(samples, rssi=np.rint(Simulator(site).mean_dbm(samples.xy)).astype(np.int8))
    locator = fit_and_assess(
        lambda part: Knn.fit(site, part, Options(k=1, folds=0)), site, steady, Options(), no_progress
    )
    assert locator.radius_m >= locator.expected_error_m >= 1.5


CHANGES = {
    "k": 2,
    "n": 2,
    "ranging": "svr",
    "density": "histogram",
    "combine": "product",
    "grid_m": 1.1,
    "reference_dbm": -30,
    "exponent": 4.5,
    "wall_loss_db": 20,
}


@pytest.mark.parametrize("method", METHOD_OPTIONS)
def test_every_option_changes_the_fixes(site, method):
    readings, _ = trial(site, "walks")
    usual = trained(site, method).locate(readings)[["x", "y"]]
    for option in set(METHOD_OPTIONS[method]) - {"unlabelled"}:
        assert not trained(site, method, **{option: CHANGES[option]}).locate(readings)[["x", "y"]].equals(usual), option


def test_the_seed_changes_the_networks(site):
    assert trained(site, "cascade seed=1").hash != trained(site, "cascade").hash


def test_a_grid_that_is_too_large_is_refused_with_a_size_that_works():
    anchors = [{"id": f"a{number}", "x": number, "y": number * 7 % 300} for number in range(400)]
    site = Site(name="s", floors=[{"id": "1", "outline": [[0, 0], [400, 0], [400, 300], [0, 300]]}], anchors=anchors)
    with pytest.raises(Unsupported, match=r"480,000 cells.*--grid-m 1\.3 or more"):
        train(site, "deductive", no_survey=True)


def test_hybrid_reports_no_path_loss_that_it_had_no_positions_for(site):
    plan = Site(name="s", anchors=[{"id": anchor} for anchor in site.anchor_ids])
    assert "no path loss" in train(plan, "hybrid", survey=read_survey(site), folds=0).locator.notes[1]


def test_a_survey_that_no_placed_anchor_heard(site):
    plan = Site(name="s", anchors=[{"id": "a1"}, {"id": "a2", "x": 1, "y": 1}])
    with pytest.raises(Unsupported, match="no anchor with a position was heard"):
        train(plan, "cascade", survey=read_survey(site).query("anchor == 'a1'").astype({"anchor": str}))


@pytest.mark.parametrize("name", ["tetam", "library", "hcxy", "cetc", "guelph"])
@pytest.mark.parametrize("method", ["cascade", "hybrid"])
def test_quantisation_adds_at_most_two_percent_on_real_sites(real_site, name, method):
    site = load_site(real_site(name))
    model = trained(site, method)
    for readings, truth in (found.read(site) for found in find_trials(site)):
        truth = truth.assign(time=np.floor(truth["time"]))
        float_m = mean_error_m(model, readings, truth, floating=True)
        assert mean_error_m(model, readings, truth) <= 1.02 * float_m < 5
