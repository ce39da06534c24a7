"""The default model's accuracy on real buildings must not slip. docs/accuracy.md has the figures themselves."""

import pytest

from rayfix import load_site, train
from support.benchmarks import accuracy, score
from support.methods import trial


def scored(model, readings, truth, **options):
    return score(model.locate(readings, **options), truth.astype({"floor": str}))


@pytest.mark.parametrize(("name", "best_peer_m"), [("cetc", 2.75), ("guelph", 1.58), ("hcxy", 2.52), ("library", 1.74)])
@pytest.mark.slow
def test_tags_at_rest(real_site, name, best_peer_m):
    site = load_site(real_site(name))
    figures = scored(train(site), *trial(site, "still"))
    assert figures["mean_m"] <= 1.05 * best_peer_m
    assert figures["missed"] == 0
    assert figures["right_floor"] >= 0.99
    assert 0.75 <= figures["inside_radius"] <= 0.98


def test_the_radius_holds_after_a_survey_of_one_scan_a_point_with_no_anchor_positions(real_site):
    site = load_site(real_site("library"))
    bare, survey = accuracy.thinned(site)
    model = train(bare, survey=survey)
    figures = scored(model, *trial(site, "still"))
    assert figures["inside_radius"] >= 0.75
    assert model.expected_error_m == pytest.approx(figures["mean_m"], rel=0.25)


def test_walks_with_another_tag_dead_readers_and_smoothing(real_site):
    site = load_site(real_site("tetam"))
    model, (readings, truth) = train(site), trial(site, "walks")
    assert scored(model, readings, truth)["mean_m"] <= 1.25
    assert scored(model, readings, truth, smooth=True)["mean_m"] <= 1.05
    for change_db in -6, 6:
        assert scored(model, readings.assign(rssi=readings["rssi"] + change_db), truth)["mean_m"] <= 1.45
    assert scored(model, readings[~readings["anchor"].isin(site.anchor_ids[::4])], truth)["mean_m"] <= 1.75
    assert scored(model, *trial(site, "still"))["mean_m"] <= 2.02


@pytest.mark.parametrize(("survey", "most_m"), [("survey-16.csv", 1.5), (None, 2.5)])
@pytest.mark.slow
def test_walks_with_little_or_no_survey(real_site, survey, most_m):
    site = load_site(real_site("tetam"))
    model = train(site, survey=site.folder / survey) if survey else train(site, no_survey=True)
    assert scored(model, *trial(site, "walks"))["mean_m"] <= most_m
