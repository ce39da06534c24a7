"""Anchors that hear each other, and tags at fixed places, show the gains and the path loss."""

import numpy as np
import pandas as pd
import pytest

from rayfix import train
from rayfix.errors import RayfixError
from rayfix.methods.radiomap.links import LinkFit
from rayfix.methods.radiomap.study import Study
from rayfix.methods.unlabelled import Unlabelled
from rayfix.model.training import load_samples
from rayfix.radio.example import example_site
from rayfix.radio.folder import Experiment, simulate_site
from rayfix.radio.movement import stand
from rayfix.radio.simulator import Radio, Simulator
from rayfix.site.changes import Change, Move
from rayfix.site.editing import save_site, site_data
from rayfix.site.links import Level, differ, read_links
from rayfix.site.loading import validate_site
from support.sites import small_plan

MIXED = Radio(boards_apart_db=20)


def links_of(simulator):
    return Unlabelled.read(simulator.site, simulator.links(40)).links


def gains_db(simulator):
    """Take them from the readings of a tag in the same building with no shadowing, less those with equal boards."""
    gains, none = (Simulator(simulator.site, radio, 1) for radio in (simulator.radio, Radio(anchor_spread_db=0)))
    return (gains.mean_dbm([5, 5]) - none.mean_dbm([5, 5]))[0]


def test_mixed_boards_are_located_from_a_minute_of_links_in_the_folder(tmp_path):
    quick = Experiment(spacing_m=9, dwell_s=1, walks=6, walk_s=40, still_points=0, links=True)
    site = simulate_site(example_site(), tmp_path, quick, MIXED, seed=1)
    truth = pd.read_csv(tmp_path / "walks.truth.csv")

    def errors_m(model):
        found = model.locate(tmp_path / "walks.csv").merge(truth, on=["time", "tag"])
        return np.hypot(found.x_x - found.x_y, found.y_x - found.y_y), found.radius

    linked, textbook = train(site, no_survey=True), train(site.kept_in(None), no_survey=True)
    error_m, radius_m = errors_m(linked)
    assert error_m.mean() < 0.85 * errors_m(textbook)[0].mean()
    assert (error_m <= radius_m).mean() > 0.8
    assert linked.legend.knows_gains and not textbook.legend.knows_gains, "or ESPresense's would be taken off too"


@pytest.mark.parametrize(("radio", "most_db"), [(MIXED, 3.5), (Radio(anchor_spread_db=0), 0.7)])
def test_gains_are_found_whatever_the_powers_and_not_invented(radio, most_db):
    simulator = Simulator(example_site(), radio, 1)
    assert np.std(LinkFit.of(simulator.site, links_of(simulator)).likely_gains_db - gains_db(simulator)) < most_db


def test_wall_loss_is_found_though_the_weakest_links_are_missing():
    simulator = Simulator(example_site(), Radio(wall_loss_db=12, exponent=2.3, sensitivity_dbm=-75))
    fit = LinkFit.of(simulator.site, links := links_of(simulator))
    assert len(links) < 0.8 * 15 * 14
    assert 3.4 - fit.losses_db[3] == pytest.approx(12, abs=2.5)


def test_a_surveyed_map_changes_only_for_a_board_that_has():
    simulator = Simulator(example_site(), MIXED)
    study, links = Study(*load_samples(simulator.site, simulator.survey(3, 4)), seed=0), links_of(simulator)
    surveyed = study.fitted(1.0).map.dbm
    assert (study.fitted(1.0, links).map.dbm == surveyed).all()
    older = {pair: level._replace(first_dbm=level.dbm + 9 * (pair[1] == "reader-03")) for pair, level in links.items()}
    assert (study.fitted(1.0, older).map.dbm == surveyed).all(), "it was replaced before the survey"
    deaf = {
        (sender, anchor): level._replace(dbm=level.dbm - 9 * (anchor == "reader-03") + 6 * (sender == "reader-03"))
        for (sender, anchor), level in links.items()
    }
    changes_db = ((fitted := study.fitted(1.0, deaf)).map.dbm - surveyed).mean(axis=0)
    assert changes_db[2] == pytest.approx(-9, abs=0.5) and not np.delete(changes_db, 2).any()
    assert "reader-03" in study.notes(fitted)[0]


def test_fixed_tags_and_addresses_are_links_and_readers_are_never_tags():
    data = site_data(small_plan()) | {"tags": [{"id": "post", "x": 2, "y": 3}]}
    data["anchors"][0]["mac"] = "c3:00:00:12:34:56"
    simulator = Simulator(site := validate_site(data))
    tags = simulator.readings({"post": stand((2, 3), 20), "keys": simulator.walk(20)})
    readings = pd.concat([tags, simulator.links(20).replace({"tag": {"a1": "C30000123456"}})])
    given = Unlabelled.read(site, readings)
    assert {sender for sender, _ in given.links} == {"post", *site.anchor_ids}
    assert set(given.rows.tag) == {"keys"}
    model = train(site, "centroid", no_survey=True)
    pd.testing.assert_frame_equal(model.locate(readings.query("time < 19")), model.locate(tags.query("time < 19")))


@pytest.mark.parametrize("rows", [[("a1", "a1"), ("a1", "a2"), ("a2", "a1")], [("7", "a1"), ("7", "a2")]])
def test_tags_that_share_the_anchors_names_by_chance_stay_tags(rows):
    data = site_data(small_plan())
    data["anchors"][5]["id"] = "7"
    readings = pd.DataFrame(rows * 3, columns=["tag", "anchor"]).assign(time=1.0, rssi=-60)
    given = Unlabelled.read(validate_site(data), readings)
    assert not given.links and len(given.rows) == len(readings)


def test_a_fixed_tag_goes_with_its_floor():
    site = validate_site(site_data(small_plan()) | {"tags": [{"id": "post", "x": 2, "y": 3}, {"id": "keys"}]})
    after = Change.completing(site, site, Move(floor="1", scale=2, x=1)).after
    assert [(tag.x, tag.y) for tag in after.tags] == [(5, 6), (None, None)]
    with pytest.raises(RayfixError, match="tag 'post' has no floor"):
        validate_site(site_data(small_plan(("1", "2"))) | {"tags": [{"id": "post", "x": 2, "y": 3}]})


def test_the_file_loses_stale_rows_and_names_bad_ones(tmp_path):
    site = save_site(tmp_path, small_plan())
    rows = ["A1,a2,-60,9,5", "a2,a1,-61,,", "a3,a1,-62,9,12", "gone,a1,-63,9,", "a4,a1,-64,1,", "a1,a1,-30,9,0"]
    (tmp_path / "links.csv").write_text("\n".join(["tag,anchor,rssi,count,metres", *rows]))
    assert read_links(site) == {("a1", "a2"): (-60, 9, -60), ("a2", "a1"): (-61, 3, -61)}
    (tmp_path / "links.csv").write_text("tag,anchor,rssi\n")
    assert read_links(site) == {}
    (tmp_path / "links.csv").write_text("tag,anchor,rssi\na1,a2,60\n")
    with pytest.raises(RayfixError, match=r"links\.csv, line 2.*no RSSI"):
        read_links(site)


def test_links_differ_only_when_a_model_would():
    old = {
        (f"a{sender}", f"a{anchor}"): Level(-60, 9, -60)
        for sender in range(6)
        for anchor in range(6)
        if sender != anchor
    }
    assert differ({}, old) and not differ({}, {})
    assert not differ(old, {pair: Level(-61, 99, -60) for pair in list(old)[1:]} | {("a1", "a2"): Level(-65, 9, -60)})
    assert differ(old, {pair: Level(-60 - 3 * (pair[1] == "a3"), 9, -60) for pair in old})
    assert differ(old, old | {("a1", "new"): Level(-60, 9, -60)})
