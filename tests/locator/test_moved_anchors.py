"""An anchor that isn't where it was for the survey never gives a wrong map."""

import shutil
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from rayfix import load_site, train
from rayfix.errors import RayfixError
from rayfix.methods.learning.traffic import Traffic
from rayfix.methods.radiomap.study import Study
from rayfix.model.training import load_samples
from rayfix.radio.simulator import Radio, Simulator
from rayfix.records import Reading
from rayfix.site.changes import Move
from rayfix.site.editing import save_site, site_data
from rayfix.site.loading import validate_site
from rayfix.site.moves import PLACES_FILE, displaced_anchors
from rayfix.site.steps import edit_site, explain_move, undo_step
from rayfix.site.stream import NOT_HEARD
from rayfix.surveying.file import Place, SurveyFile
from support.sites import small_plan, small_site

FAR, NEAR = {"x": 8.0, "y": 4.0}, {"x": 2.5, "y": 2.0}
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return small_site(tmp_path_factory.mktemp("surveyed"))


@pytest.fixture
def folder(template, tmp_path):
    return shutil.copytree(template, tmp_path / "small")


def with_a1(site, **keys):
    data = site_data(site)
    data["anchors"][0].update(keys)
    return validate_site(data)


def by_hand(folder, **keys):
    return save_site(folder, with_a1(load_site(folder), **keys))


def studied(site, survey=None):
    study = Study(*load_samples(site, survey), seed=0)
    fitted = study.fitted(1.0)
    return fitted.map, " ".join(study.notes(fitted))


def test_a_moved_reader_is_mapped_from_its_new_place_and_the_stated_error_holds(folder):
    before, survey = train(folder), (folder / "survey.csv").read_bytes()
    after = train(site := by_hand(folder, moved=True, **FAR))

    def error_m(model, building=site):
        simulator = Simulator(building)
        tracks = {f"walk-{number}": simulator.walk(40) for number in range(6)}
        found = model.locate(simulator.readings(tracks)).merge(simulator.truth(tracks), on=["time", "tag"])
        return np.hypot(found.x_x - found.x_y, found.y_x - found.y_y).mean()

    assert error_m(after) < 0.8 * error_m(before)
    walking = error_m(before, small_plan()) / before.expected_error_m  # the stated error is of tags that stand
    assert error_m(after) < 1.1 * walking * after.expected_error_m
    assert any("a1 has moved" in note for note in after.locator.notes)
    assert (folder / "survey.csv").read_bytes() == survey


def test_a_moved_reader_keeps_its_gain_and_learns_from_newer_rows_alone():
    site = with_a1(small_plan(), moved=NOON, **FAR)
    old, new = (Simulator(plan, Radio(shadowing_db=0)) for plan in (small_plan(), site))
    survey, newer = old.survey(1.6, 6), new.survey(1.6, 6).query("x > 7")
    newer = newer.assign(time=newer.time + NOON.timestamp())

    def a1_error_db(rows):
        radio_map = studied(site, rows)[0]
        errors_db = radio_map.dbm - new.mean_dbm(radio_map.grid.xy)
        return errors_db[:, 0] - np.median(errors_db[:, 1:])

    def keener(rows):
        return rows.assign(rssi=rows.rssi + 12 * (rows.anchor == "a1"))

    assert abs(usual_db := a1_error_db(survey).mean()) < 5
    assert a1_error_db(keener(survey)).mean() == pytest.approx(usual_db + 12, abs=1)
    assert np.abs(a1_error_db(pd.concat([survey, newer]))).max() < 8, "it isn't taken for deaf at the older points"
    assert a1_error_db(pd.concat([survey, keener(newer)])).mean() > usual_db + 2
    assert (load_samples(site, newer)[1].rssi[:, 0] != NOT_HEARD).any(), "a survey made since counts as any other"


@pytest.mark.parametrize(("place", "has_record"), [(FAR, True), (NEAR, True), (FAR, False)])
def test_an_edit_by_hand_with_no_key_leaves_the_anchor_out_and_says_so(folder, place, has_record):
    if not has_record:
        (folder / PLACES_FILE).unlink()
    radio_map, notes = studied(by_hand(folder, **place))
    assert radio_map.used.tolist() == [False, *[True] * 5]
    assert "The model ignores it" in notes and "`moved = true`" in notes and "never heard" not in notes
    assert studied(by_hand(folder, moved=False))[0].used.all()


def test_correcting_a_drawing_towards_the_survey_needs_no_key(folder):
    (folder / PLACES_FILE).unlink()
    by_hand(folder, **FAR)
    edit_site(folder, lambda site: with_a1(site, x=0.5, y=0.5))
    assert list(displaced_anchors(load_site(folder))) == ["a1"]
    assert studied(load_site(folder))[0].used.all()


def test_the_question_follows_renames_rescaling_answers_and_undo(folder):
    def asked():
        return list(displaced_anchors(load_site(folder)))

    edit_site(folder, lambda site: site, Move(floor="1", scale=2, x=30))
    edit_site(folder, lambda site: with_a1(site, x=31.7))
    assert asked() == []
    edit_site(folder, lambda site: with_a1(site, x=32.4))
    edit_site(folder, lambda site: with_a1(site, id="door"))
    assert asked() == ["door"], "short drags add up"
    for has_moved in True, False:
        explain_move(folder, "door", has_moved)
        assert asked() == [] and bool(load_site(folder).move_times) == has_moved
        undo_step(folder)
        assert asked() == ["door"]
    for x, has_moved in (36, False), (40, False), (44, True), (48, False):
        explain_move(folder, "door", has_moved)
        by_hand(folder, x=x)
        assert asked() == ["door"], "an old answer isn't taken for a new one"


def test_a_new_survey_starts_a_new_record(folder):
    site = by_hand(folder, **FAR)
    (folder / "survey.csv").unlink()
    SurveyFile(folder).append(site, [(Reading(1, "jo", "a1", -60), Place("1", 2, 2))], begins=True)
    assert not displaced_anchors(site) and displaced_anchors(by_hand(folder, **NEAR))


def test_traffic_from_before_a_move_says_nothing_of_that_anchor(tmp_path):
    simulator, site = Simulator(small_plan()), with_a1(small_plan(), moved=NOON)
    walks = [simulator.readings({f"t{at}": simulator.walk(30)}, start_s=NOON.timestamp() + at) for at in (-500, 500)]
    traffic = Traffic.of(site, pd.concat(walks))
    assert (traffic.levels[..., 0] != NOT_HEARD).any(axis=0).tolist() == traffic.up[0, :, 0].tolist() == [False, True]
    Traffic.of(small_plan(), walks[0]).save(tmp_path / "kept.npz")
    assert Traffic.of(site, tmp_path / "kept.npz").up[0, 0].tolist() == [False, *[True] * 5]


@pytest.mark.parametrize("written", ["2026-03-01T12:00:00Z", "2026-03-01 13:00:00+01:00", '"2026-03-01T12:00"'])
def test_the_time_of_a_move_may_be_written_in_several_ways(tmp_path, written):
    (tmp_path / "site.toml").write_text(f'name = "x"\n[[anchors]]\nid = "a"\nmoved = {written}\n')
    assert load_site(tmp_path).move_times == {"a": NOON.timestamp()}
    assert save_site(tmp_path, load_site(tmp_path)).move_times == {"a": NOON.timestamp()}


def test_a_day_counts_to_its_end_and_nonsense_is_refused(folder):
    assert with_a1(small_plan(), moved=NOON.date()).move_times == {"a1": NOON.timestamp() + 12 * 3600}
    with pytest.raises(RayfixError, match="give true, false, or the time"):
        with_a1(small_plan(), moved="yesterday")
    data = site_data(load_site(folder))
    save_site(folder, data | {"anchors": [anchor | {"moved": True} for anchor in data["anchors"]]})
    with pytest.raises(RayfixError, match="every anchor of the survey has moved"):
        train(folder)
