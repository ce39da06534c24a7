"""Rooms from anchors that name theirs: with no survey, and with a survey of some rooms."""

import numpy as np
import pandas as pd
import pytest

from rayfix import RayfixError, load_model, train
from rayfix.methods.radiomap.study import Study
from rayfix.methods.radiomap.zones import polygon_zones
from rayfix.methods.rooms.anchors import rooms_beat_positions
from rayfix.methods.rooms.nearest import NearestRoom
from rayfix.model.training import load_samples
from rayfix.radio.movement import FloorPlan, stand
from rayfix.radio.simulator import Radio, Simulator
from rayfix.site.editing import site_data
from rayfix.site.loading import validate_site
from support.kernels import assert_kernels_match
from support.sites import small_plan

ROOMS = ("kitchen", "hall", "study", "store")
ROOM_M = 4


def named(*zones, **more):
    anchors = [{"id": f"a{number}", "zone": zone} for number, zone in enumerate(zones)]
    return validate_site({"name": "home", "anchors": anchors, **more})


def steady(seconds, start=0, **dbm):
    rows = [
        (time + 0.5, "keys", anchor, rssi) for time in range(start, start + seconds) for anchor, rssi in dbm.items()
    ]
    return pd.DataFrame(rows, columns=["time", "tag", "anchor", "rssi"])


def zones_of(model, *readings, **options):
    return model.locate(pd.concat(readings), **options)["zone"].astype(object).fillna("").tolist()


@pytest.fixture(scope="module")
def model():
    return train(named("kitchen", "hall", "hall", None), no_survey=True)


@pytest.fixture(scope="module")
def row_of_rooms():
    """Four rooms in a row. The store has no anchor, and the hall's is 12 dB too sensitive."""
    walls = [[[ROOM_M * n, 0], [ROOM_M * n, 3]] for n in (1, 2, 3)]
    anchors = [{"id": f"a{n}", "x": x, "y": 1} for n, x in enumerate((0.3, 6, 10))]
    floors = [{"id": "1", "outline": [[0, 0], [16, 0], [16, 4], [0, 4]], "walls": walls}]
    radio = Radio(shadowing_db=1, anchor_spread_db=0)
    simulator = Simulator(validate_site({"name": "row", "floors": floors, "anchors": anchors}), radio)

    def heard(tracks):
        return simulator.readings(tracks).assign(rssi=lambda rows: rows.rssi + 12 * (rows.anchor == "a1"))

    plans = {room: FloorPlan(np.add([[0, 0], [4, 0], [4, 4], [0, 4]], (ROOM_M * n, 0))) for n, room in enumerate(ROOMS)}
    survey = heard({room: plan.walk(simulator.rng, 60) for room, plan in plans.items()})
    places = {f"{room} {n}": stand(xy, 30) for room, plan in plans.items() for n, xy in enumerate(plan.grid(1.2))}
    return survey.assign(zone=survey.tag), heard(places)


def test_with_no_survey_a_tag_is_at_once_in_the_room_that_hears_it_best(model, tmp_path):
    readings = steady(20, a0=-60, a1=-75, a2=-70, a3=-40), steady(20, 20, a0=-75, a1=-68, a2=-55)
    model.save(tmp_path / "model.rayfix")
    for one, options in (
        (model, {"floating": True}),
        (model, {"smooth": True}),
        (load_model(tmp_path / "model.rayfix"), {}),
    ):
        zones = zones_of(one, *readings, **options)
        assert set(zones[:20]) == {"kitchen"} and set(zones[25:]) == {"hall"}
    assert model.locate(readings[0])[["x", "y", "radius"]].isna().all(axis=None)
    assert "ignores the anchors that name no zone: a3" in model.locator.notes[-1]


@pytest.mark.parametrize("period", [0.1, 1, 5])
def test_a_change_of_room_takes_seconds_whatever_the_period(period):
    model = train(named("kitchen", "hall", period=period), no_survey=True)
    fixes = model.locate(pd.concat([steady(30, a0=-60, a1=-72), steady(30, 30, a0=-72, a1=-60)]))
    assert 30 < fixes.query("zone == 'hall'")["time"].min() <= 35 + period


def test_a_stray_packet_a_narrow_lead_and_lost_packets_change_no_room(model):
    rest = steady(120, a0=-65, a1=-70)
    stray, narrow = steady(1, 60, a1=-55), steady(120, 120, a0=-65, a1=-64)
    lossy = rest.assign(time=rest.time + 240).query("anchor == 'a1' or time % 8 < 1")
    assert set(zones_of(model, rest, stray, narrow, lossy)) == {"kitchen"}


def test_coming_near_another_anchor_changes_the_room_sooner_than_a_fade_of_its_own(model):
    start = steady(30, a0=-60, a1=-72)
    nearer, faded = (zones_of(model, start, steady(60, 30, a0=own, a1=own + 8)) for own in (-60, -80))
    assert nearer.index("hall") + 3 < faded.index("hall")


def test_a_resting_tag_that_began_in_the_wrong_room_is_put_right(model):
    assert zones_of(model, steady(1, a0=-60, a1=-70), steady(90, 1, a0=-67, a1=-64))[-1] == "hall"


def test_a_tag_leaves_a_room_whose_anchor_no_longer_hears_it(model):
    zones = zones_of(model, steady(30, a0=-50, a1=-85), steady(60, 30, a1=-85))
    assert zones[29] == "kitchen" and zones[-1] == "hall"


def test_the_room_gives_the_floor():
    zones = [{"name": "loft", "floor": "up"}, {"name": "hall", "floor": "down"}]
    model = train(named("hall", "loft", floors=[{"id": "down"}, {"id": "up"}], zones=zones), no_survey=True)
    assert set(model.locate(steady(5, a0=-80, a1=-60))["floor"]) == {"up"}


def test_it_fits_the_smallest_board_or_says_that_it_does_not():
    assert isinstance(train(named(*ROOMS), no_survey=True, board="atmega1281").locator, NearestRoom)
    with pytest.raises(RayfixError, match="too much for a"):
        train(named(*ROOMS), no_survey=True, board="atmega1281", tags=500)


def test_a_survey_of_some_rooms_mends_those_and_keeps_the_others(row_of_rooms):
    (survey, readings), site = row_of_rooms, named(*ROOMS[:3])

    def right(model):
        fixes = model.locate(readings).query("time == 30").astype({"tag": str, "zone": object})
        rooms = fixes.tag.str.split().str[0]
        return (fixes.zone == rooms).groupby(rooms).mean()

    model = train(site, survey=survey.query("zone in ('kitchen', 'store')"), folds=0)
    before, after = right(train(site, no_survey=True)), right(model)
    assert before["store"] == 0 and after["store"] > 0.75
    assert (after >= before).all() and after["kitchen"] > before["kitchen"]
    assert right(train(site, survey=survey, folds=0)).mean() > 0.9
    assert "known only by their anchors: hall, study" in model.locator.notes[-1]
    assert_kernels_match(model.program, **noise(3))


def test_a_survey_of_each_room_alone_still_follows_a_change_quickly(row_of_rooms):
    survey, readings = row_of_rooms
    model = train(named(None, None, None), survey=survey, folds=0)
    first, second = (readings[readings.tag == tag].assign(tag="keys") for tag in ("kitchen 4", "study 4"))
    zones = zones_of(model, first, second.assign(time=second.time + 30))
    assert zones[29] == "kitchen" and set(zones[33:]) == {"study"}


def test_anchors_with_positions_and_rooms_give_both():
    data = site_data(small_plan()) | {"zones": []}
    for anchor in data["anchors"]:
        anchor["zone"] = "kitchen" if anchor["x"] < 5 else "study"
    readings = Simulator(small_plan()).readings({"kitchen": stand((1.5, 3), 20), "study": stand((8.5, 3), 20)})
    fixes = train(validate_site(data), no_survey=True).locate(readings).query("time > 10")
    assert (fixes.zone.astype(str) == fixes.tag.astype(str)).all() and fixes.x.notna().all()


def test_a_site_with_both_kinds_of_anchor_keeps_its_positions_unless_that_would_lose_more():
    def with_proxies(*zones, **more):
        data = site_data(small_plan()) | more
        data["anchors"] += [{"id": f"p{number}", "zone": zone} for number, zone in enumerate(zones)]
        return validate_site(data)

    def notes(site):
        return " ".join(train(site, no_survey=True).locator.notes)

    assert not rooms_beat_positions(with_proxies("kitchen"))
    assert rooms_beat_positions(with_proxies(*["kitchen"] * 7))
    assert "give these anchors x and y too: p0." in notes(with_proxies("shed"))
    assert "No tag is ever put in these rooms: shed." in notes(with_proxies("shed", zones=[]))


def test_a_survey_of_points_keeps_the_rooms_of_anchors_with_no_position():
    data, simulator = site_data(small_plan()) | {"zones": []}, Simulator(small_plan())
    data["anchors"] = [{"id": one["id"], "zone": "kitchen" if one["x"] < 5 else "study"} for one in data["anchors"]]
    model = train(validate_site(data), survey=points(simulator, simulator.plans[0].grid(2.5)), folds=0)
    readings = simulator.readings({"kitchen": stand((1.5, 3), 20), "study": stand((8.5, 3), 20)})
    fixes = model.locate(readings).query("time > 10")
    assert (fixes.zone.astype(str) == fixes.tag.astype(str)).all() and fixes.x.notna().all()


def test_the_recording_of_a_drawn_room_corrects_the_map_there():
    site, simulator = small_plan(), Simulator(small_plan())
    room = site.zones[site.zone_names.index("study")]
    recording = simulator.readings({"surveyor": FloorPlan(room.polygon).walk(simulator.rng, 60)}).assign(zone="study")
    surveyed = points(simulator, [xy for xy in simulator.plans[0].grid(1.5) if xy[0] < 4])
    behind_a_fridge = recording.assign(rssi=recording.rssi - 10 * (recording.anchor == "a1"))
    before, after = (
        Study(site, load_samples(site, pd.concat([surveyed, one]))[1], 0).fitted(1.0).map
        for one in (recording, behind_a_fridge)
    )
    inside = polygon_zones(site, before.grid.xy, before.grid.floor) == site.zone_names.index("study")
    change_db = after.dbm - before.dbm
    assert (change_db[inside, 0] < -5).all() and (abs(change_db[inside, 1:]) < 2.5).all()
    assert not change_db[~inside].any()


def points(simulator, places):
    readings = simulator.readings({f"{number}": stand(xy, 10) for number, xy in enumerate(places)})
    x, y = np.array(places)[readings.tag.astype(int)].T
    return readings.assign(x=x, y=y)


def noise(anchors):
    """Stays of all lengths, with lost packets, silences and anchors that go down."""
    rng = np.random.default_rng(0)
    levels = np.repeat(rng.integers(-125, -5, (30, anchors)), rng.integers(1, 40, 30), axis=0)
    lost = (rng.random(levels.shape) < 0.3) | (rng.random((len(levels), 1)) < 0.2)
    return {
        "rssi": np.where(lost, -128, levels + rng.integers(-1, 2, levels.shape)),
        "up": rng.random(levels.shape) > 0.1,
    }


def test_the_kernels_match_their_definitions():
    model = train(named("kitchen", "hall", "hall", None, "study", period=0.5), no_survey=True)
    assert len(np.unique(assert_kernels_match(model.program, **noise(5))["fix"][:, 3])) >= 3
