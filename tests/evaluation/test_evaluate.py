import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from rayfix import RayfixError, evaluate, load_site, train
from rayfix.methods import METHODS
from rayfix.radio.folder import Experiment, simulate_site
from rayfix.radio.simulator import Radio
from rayfix.site.editing import save_site, site_data
from support.sites import room_only_site, small_plan, small_site, two_floor_site

SCORE_SCRIPT = Path(__file__).parents[2] / "benchmarks" / "score.py"


@pytest.fixture
def site(tmp_path):
    return small_site(tmp_path)


def quickly(site, methods, **settings):
    return evaluate(site, methods, ranges=False, **settings)


def means(evaluation, split="walks"):
    return evaluation.table.query("split == @split").set_index("method")["mean_m"]


def test_scores_equal_the_benchmarks_rule_with_missed_fixes_and_floors(tmp_path):
    site = two_floor_site(tmp_path)
    readings = pd.read_csv(site / "walks.csv")
    readings.query("tag != 'walk-2' or time > 12").to_csv(site / "walks.csv", index=False)
    rule = runpy.run_path(str(SCORE_SCRIPT))
    expected = rule["score"](train(site, "centroid").locate(site / "walks.csv"), rule["read"](site / "walks.truth.csv"))
    row = quickly(site, "centroid").table.set_index("split").loc["walks"].rename({"floor_hit": "right_floor"})
    assert expected["missed"] > 0.1
    for name in ("mean_m", "median_m", "p90_m", "missed", "right_floor"):
        assert row[name] == pytest.approx(expected[name], abs=0.0006)


def test_a_regressor_that_always_answers_the_same_gets_the_error_and_zones_of_that_answer(site):
    evaluation = quickly(site, DummyRegressor())
    centre = pd.read_csv(site / "survey.csv")[["x", "y"]].drop_duplicates().mean()
    truth = pd.read_csv(site / "walks.truth.csv")
    assert means(evaluation).item() == pytest.approx(np.hypot(*(truth[["x", "y"]] - centre).to_numpy().T).mean())
    walks = evaluation.errors.query("split == 'walks'")
    assert walks["zone_hit"].mean() == pytest.approx(
        ((truth["x"] <= 5) == (walks["zone_fix"].iloc[0] == "kitchen")).mean()
    )


def test_regressors_and_methods_share_folds_and_find_floors(tmp_path):
    methods = ["knn", KNeighborsRegressor(), make_pipeline(StandardScaler(), SVR())]
    evaluation = quickly(two_floor_site(tmp_path), methods, cross_validate=True, folds=3)
    assert set(evaluation.table["method"]) == {"knn", "KNeighborsRegressor", "SVR"}
    assert (evaluation.table["floor_hit"] > 0.9).all()
    assert (evaluation.table["mean_m"] < 3).all()
    assert evaluation.errors.groupby(["tag", "time"]).size().eq(3).all()
    assert set(evaluation.tests["units"]) == {36}


def test_a_method_that_memorises_the_survey_gains_nothing_in_cross_validation(tmp_path):
    simulate_site(small_plan(), tmp_path, Experiment(1.6, 8, walks=0, still_points=0), Radio(rice_k=np.inf, loss=0))
    evaluation = quickly(tmp_path, KNeighborsRegressor(1))
    assert evaluation.splits == ["cross-validation"]
    assert evaluation.errors["error_m"].min() > 1.59


def test_integer_and_float_are_told_apart(site):
    integer, floating = (quickly(site, "hybrid,signpost", floating=choice) for choice in (False, True))
    assert integer.table.groupby("method")["arithmetic"].first()["hybrid"] == "integer"
    assert set(floating.table["arithmetic"]) == {"float"}
    assert means(integer)["hybrid"] != means(floating)["hybrid"]


def test_a_method_takes_options_after_its_name(site):
    assert len(means(quickly(site, "deductive:grid-m=1e0,exponent=3."))) == 1
    found = means(quickly(site, "knn:k=1,n=2, knn:k=9,centroid"))
    assert set(found.index) == {"knn:k=1,n=2", "knn:k=9", "centroid"}
    assert found.nunique() == 3
    assert means(quickly(site, {"mine": "knn:k=9"}))["mine"] == found["knn:k=9"]


@pytest.mark.parametrize(
    ("methods", "settings", "message"),
    [
        ("nearest", {}, "no method 'nearest'"),
        ("knn:kk=3", {}, "OPTION=VALUE"),
        ("knn:k", {}, "OPTION=VALUE"),
        ("knn:k=many", {}, "give a whole number"),
        (r"cascade:k=3,unlabelled=C:\absent.csv", {}, r"no method can run.*C:\\absent.csv"),
        ("knn:k=0", {}, "knn:k=0.*from 1"),
        ("knn:ranging=log", {}, "doesn't apply"),
        ("knn,knn", {}, "twice"),
        ([], {}, "no methods"),
        ([SVR], {}, "regressor"),
        (SVR(), {"window": 0}, "at least 1"),
        ("knn", {"sweeps": "walls"}, "no sweep 'walls'"),
        ("knn", {"cross_validate": True, "folds": 1}, "at least 2"),
    ],
)
def test_mistakes_are_explained(site, methods, settings, message):
    with pytest.raises(RayfixError, match=message):
        evaluate(site, methods, **settings)


@pytest.mark.parametrize("change", [{"window": 1}, {"folds": 3}, {"seed": 1}])
def test_each_setting_changes_the_result(site, change):
    usual, changed = (quickly(site, KNeighborsRegressor(), cross_validate=True, **given) for given in ({}, change))
    assert usual.table["mean_m"].item() != changed.table["mean_m"].item()


def test_another_survey_can_be_trained_on(site):
    evaluation = quickly(site, "knn", survey=pd.read_csv(site / "survey.csv").query("x < 3"))
    assert evaluation.errors["x_fix"].max() < 3
    assert "6 surveyed places" in evaluation.describe("walks")


def test_a_site_with_no_readings_is_pointed_to_the_simulator(tmp_path):
    with pytest.raises(RayfixError, match="rayfix simulate"):
        evaluate(save_site(tmp_path, small_plan()))


def test_the_board_decides_whether_the_default_method_fits(site):
    crowded = "knn,tracker:tags=2000"
    assert "too much for a picow" in quickly(site, crowded, board="picow").skipped["tracker:tags=2000"]
    assert not quickly(site, crowded).skipped


def test_the_default_method_is_sized_for_the_tags_that_the_site_lists_as_train_does(site):
    save_site(site, site_data(load_site(site)) | {"tags": [{"id": f"tag-{number}"} for number in range(500)]})
    assert "500 tags is too much for a picow" in quickly(site, "knn,tracker", board="picow").skipped["tracker"]


def test_two_processes_give_what_one_does(site):
    one, two = (quickly(site, ["knn", SVR()], jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one.errors, two.errors)


def test_methods_that_need_anchor_positions_are_skipped_without_them(site):
    save_site(site, site_data(load_site(site)) | {"anchors": [{"id": name} for name in small_plan().anchor_ids]})
    evaluation = evaluate(site, "knn,trilateration")
    assert set(evaluation.table["method"]) == {"knn"}
    assert {"trilateration", "log ranging"} <= set(evaluation.skipped)
    assert "Skipped trilateration" in str(evaluation)
    with pytest.raises(RayfixError, match="no method can run"):
        quickly(site, "trilateration")


def test_without_a_survey_the_methods_that_need_none_are_compared(site):
    (site / "survey.csv").unlink()
    evaluation = evaluate(site, "centroid,knn", sweeps="points")
    assert set(evaluation.table["method"]) == {"centroid"}
    assert {"knn", "sweep of points"} <= set(evaluation.skipped)
    assert "with no survey" in evaluation.describe("walks")


def test_a_room_only_site_is_judged_by_its_zones(tmp_path):
    evaluation = evaluate(room_only_site(tmp_path / "site"), "auto,knn", sweeps="anchors")
    assert evaluation.table["mean_m"].isna().all()
    assert (evaluation.table["zone_hit"] > 0.7).all()
    assert {"knn", "sweep of anchors"} <= set(evaluation.skipped)
    evaluation.write_figures(tmp_path / "figures")
    assert (tmp_path / "figures" / "walks-zones.pdf").exists()


def test_log_ranging_is_nearly_exact_where_the_log_law_holds(tmp_path):
    ideal = Radio(permittivity=1, wall_loss_db=0, shadowing_db=0, anchor_spread_db=0, rice_k=np.inf, loss=0)
    simulate_site(small_plan(), tmp_path, Experiment(1.6, 4, walks=0, still_points=8), ideal)
    ranges = evaluate(tmp_path, "centroid").ranges.set_index("method")["mean_m"]
    assert set(ranges.index) == {"linear", "log", "svr", "mlp"}
    assert ranges["log"] < 0.12 < ranges["linear"]


def test_sweeps_end_at_the_whole_site_and_show_the_cost_of_less(site):
    evaluation = quickly(site, "knn", sweeps=["k", "anchors", "points"])
    sweeps = evaluation.sweeps.query("split == 'walks'").set_index(["sweep", "value"])
    assert sweeps.loc["k", "mean_m"].nunique() == 7
    for sweep, fewest, whole in [("anchors", 2, 6), ("points", 4, 18)]:
        assert sweeps.loc[(sweep, whole), "mean_m"] == pytest.approx(means(evaluation)["knn"])
        assert sweeps.loc[(sweep, fewest), "mean_m"] > sweeps.loc[(sweep, whole), "mean_m"]
        assert sweeps.loc[(sweep, fewest), "least_m"] < sweeps.loc[(sweep, fewest), "most_m"]


def test_by_default_every_method_runs_and_no_variant_repeats_another(site):
    evaluation = quickly(site, None)
    found = means(evaluation)
    assert not evaluation.skipped
    assert set(found.index) > set(METHODS)
    for variant in set(found.index) - set(METHODS):
        assert found[variant] != found[variant.partition(":")[0]]


def test_a_sweep_that_keeps_only_silent_anchors_counts_every_position_as_missed(site):
    pd.read_csv(site / "walks.csv").query("anchor == 'a5'").to_csv(site / "walks.csv", index=False)
    evaluation = quickly(site, ["knn", SVR()], sweeps="anchors")
    truth = pd.read_csv(site / "walks.truth.csv")[["x", "y"]]
    from_centre_m = np.hypot(*(truth - truth.mean()).to_numpy().T).mean()
    fewest = evaluation.sweeps.query("split == 'walks' and value == 2")
    assert np.isclose(fewest[["least_m", "most_m"]], from_centre_m).any(axis=1).tolist() == [True, True]
