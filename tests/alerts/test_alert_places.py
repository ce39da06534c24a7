"""Groups, home zones, floors, the outside, hours and hold-offs."""

from datetime import datetime

import pytest

from rayfix.alerts.advice import blind_spot
from rayfix.log.history import History, Period
from rayfix.records import Acknowledgement, Contact, Event, Fix
from rayfix.site.schedule import Schedule
from support.wards import Ward, fix, site_with

pytestmark = pytest.mark.usefixtures("settled")

PEOPLE = [
    {"id": "jo", "groups": ["residents"], "home": "study"},
    {"id": "sam", "groups": ["residents"], "home": "kitchen"},
    {"id": "nurse", "groups": ["staff"], "home": "study"},
]
NIGHT = {"when": "leave", "home": True, "groups": ["residents"], "hours": "22:00-06:00"}
HOUR_S = 3600


def at(text):
    return datetime.fromisoformat(text).timestamp()


def care_home(*rules, now="2026-07-03T21:00+01:00", tags=PEOPLE, **site):
    return Ward(*rules, now=at(now), tags=tags, time_zone="Europe/London", **site)


def at_place(x, floor="1", zone=None):
    return Fix, "t1", x, 1, floor, zone, 1, 0


def test_one_rule_watches_every_residents_own_room_at_night_only():
    ward = care_home(NIGHT)
    places = fix("jo", "kitchen"), fix("sam", "kitchen"), fix("nurse", "kitchen")
    assert ward.after(1, *places) + ward.after(HOUR_S - 2, *places) == []
    assert ward.after(1, *places) == ["on jo is out of study"]
    places = fix("jo", "study"), fix("sam", "study"), fix("nurse", None)
    assert ward.after(1, *places) == ["off jo is back in study", "on sam is out of kitchen"]
    assert ward.after(8 * HOUR_S - 2, *places) == []
    assert ward.after(1.2) == ["off No longer watched: sam is out of kitchen"]
    ward.tell([Fix(ward.now - 0.5, *fix("sam", "study")[1:])])  # from just before six
    assert ward.after(1, *places) == []
    assert ward.after(16 * HOUR_S, *places) == ["on sam is out of kitchen"]


def test_a_resident_who_is_away_or_was_never_heard_is_out_of_their_room():
    ward = care_home(NIGHT)
    assert ward.after(1, fix("jo", "study")) + ward.after(100, (Event, "jo", "away", None)) + ward.after(3000) == []
    assert sorted(ward.after(500)) == ["on jo is out of study", "on sam is out of kitchen"]


@pytest.mark.parametrize(("model", "records"), [(None, []), ("model", [(Contact, "usb", False)])])
def test_nobody_is_out_of_their_room_for_want_of_a_model_or_a_gateway(model, records):
    ward = care_home(NIGHT, {"when": "gateway_silent", "enabled": False}, model=model)
    assert ward.after(1, *records) + ward.after(2 * HOUR_S) == []


def test_nobody_is_out_of_a_room_that_the_model_does_not_know_and_the_page_says_so():
    ward = care_home(NIGHT, tags=PEOPLE[:1])
    known = ward.site.zone_names
    ward.edit(site_with(NIGHT, tags=[PEOPLE[0] | {"home": "new"}], zones=[{"name": "new"}], time_zone="UTC"))
    assert ward.after(3 * HOUR_S, fix("jo", "study")) == []
    assert "Alerts about new can't fire" in blind_spot(ward.site, known)
    homeless = {"id": "al", "groups": ["residents"]}
    assert "skips al" in blind_spot(site_with(NIGHT, tags=[*PEOPLE, homeless], time_zone="UTC"), known)
    assert blind_spot(site_with(NIGHT, tags=PEOPLE, time_zone="UTC"), known) is None


def test_leaving_a_zone_counts_only_if_it_happens_within_the_hours():
    ward = care_home({"when": "leave", "zone": "study", "hours": "22:00-06:00"})
    ward.after(1, fix("jo", "study"), fix("nurse", "study"))
    assert ward.after(1, fix("jo", "study"), fix("nurse", None)) == []
    assert ward.after(HOUR_S, fix("jo", None), fix("nurse", None)) == ["on jo left study"]


def test_a_silence_is_told_of_when_the_hours_begin():
    ward = care_home({"when": "silent", "seconds": 60, "tags": ["jo"], "hours": "22:00-06:00"})
    assert ward.after(HOUR_S - 1) == [] and ward.after(1) == ["on jo hasn't been heard for 60 s"]
    assert ward.watcher.active()[0].time == ward.now


@pytest.mark.parametrize(
    ("hours", "days", "start", "end"),
    [
        ("22:00-06:00", ("fri",), "2026-07-03T22:00+01:00", "2026-07-04T06:00+01:00"),
        ("22:00-06:00", ("sat",), "2026-03-28T22:00Z", "2026-03-29T06:00+01:00"),  # seven hours
        ("22:00-06:00", ("sat",), "2026-10-24T22:00+01:00", "2026-10-25T06:00Z"),  # nine
        ("01:30-04:00", ("sun",), "2026-03-29T02:00+01:00", "2026-03-29T04:00+01:00"),  # there is no 01:30
        ("22:00-00:00", ("sun",), "2026-07-05T22:00+01:00", "2026-07-06T00:00+01:00"),
        (None, ("sat", "sun"), "2026-07-04T00:00+01:00", "2026-07-06T00:00+01:00"),
    ],
)
def test_hours_follow_the_sites_clock(hours, days, start, end):
    schedule, start, end = Schedule.of(hours, days, "Europe/London"), int(at(start)), int(at(end))
    around = range(start - 48 * HOUR_S, end + 48 * HOUR_S, 60)
    assert list(filter(schedule.holds, around)) == list(range(start, end, 60))


def test_rules_whose_hours_adjoin_raise_one_alert():
    ward = care_home(NIGHT | {"hours": "20:00-22:00"}, NIGHT, tags=PEOPLE[:1])
    assert ward.after(1, fix("jo", None)) + ward.after(2 * HOUR_S, fix("jo", None)) == ["on jo is out of study"]


@pytest.mark.parametrize(
    ("when", "usual", "unusual", "said"),
    [("enter", "kitchen", "study", "on Trolley entered study"), ("leave", "study", None, "on Trolley left study")],
)
def test_a_hold_off_ignores_a_short_trip(when, usual, unusual, said):
    ward = Ward({"when": when, "zone": "study", "seconds": 30})
    for zone in usual, unusual, unusual, usual, unusual, unusual:
        assert ward.after(29, fix("t1", zone)) == []
    assert ward.after(1, fix("t1", unusual)) == [said]


@pytest.mark.parametrize("then", [[fix("t1", None)], []], ids=["present", "away"])
def test_a_hold_off_goes_on_across_a_restart(tmp_path, then):
    ward = Ward({"when": "leave", "zone": "study", "seconds": 300})
    ward.after(1, fix("t1", "study"))
    assert ward.after(90, *(then or [(Event, "t1", "away", None)])) == []
    ward.restart(tmp_path / "log.db")
    assert ward.after(239, *then) == [] and ward.after(1, *then) == ["on Trolley left study"]


def test_moving_between_a_rules_zones_is_no_leaving_even_if_the_events_come_apart():
    both = {"zones": ["kitchen", "study"]}
    ward = Ward({"when": "leave", **both}, {"when": "stay", "seconds": 100, **both})
    ward.after(1, fix("t1", "kitchen"))
    assert ward.after(50, (Event, "t1", "leave", "kitchen")) + ward.after(0, (Event, "t1", "enter", "study")) == []
    assert ward.after(50, fix("t1", "study")) == ["on Trolley has been in kitchen or study for 100 s"]
    assert ward.after(1, fix("t1", None)) == [
        "on Trolley left kitchen or study",
        "off Trolley is out of kitchen or study",
    ]


def test_a_floor_has_its_corridors_but_not_the_outside():
    ward = Ward({"when": "leave", "floor": "2"}, floors=("1", "2"))
    assert ward.after(1, at_place(1, "2", "kitchen-2")) + ward.after(1, at_place(1, "2")) == []
    assert ward.after(1, at_place(1, "1")) == ["on Trolley left floor 2"]
    assert ward.after(1, at_place(1, "2", "kitchen-2")) == ["off Trolley is back on floor 2"]
    assert ward.after(1, at_place(-5, "2")) == ["on Trolley left floor 2"]


def test_a_tag_that_walks_out_of_range_is_still_outside_and_so_after_a_restart(tmp_path):
    ward = Ward({"when": "enter", "outside": True, "seconds": 200}, {"when": "enter", "floor": "1", "seconds": 500})
    assert ward.after(1, at_place(0)) + ward.after(1, at_place(-5)) + ward.after(90, (Event, "t1", "away", None)) == []
    assert ward.after(110) == ["on Trolley went outside"]
    ward.restart(tmp_path / "log.db")
    assert ward.after(1000) == [] and [alert.area for alert in ward.watcher.active()] == ["the outside"]
    assert ward.after(1, at_place(1)) == ["off Trolley is inside"]


def test_the_first_acknowledgement_is_logged_and_outlasts_a_restart_but_not_the_alert(tmp_path):
    ward, log = Ward({"when": "enter", "zone": "study"}), tmp_path / "log.db"
    ward.after(1, fix("t1", "study"), fix("t2", "study"))
    seen = Acknowledgement, 1001, "Trolley entered study"
    assert ward.after(5, seen) + ward.after(5, seen) == []
    ward.restart(log)
    for alerts in ward.watcher.active(), History(log).alerts(Period(None, 0, 2000), 10):
        assert {alert.tag: alert.acknowledged for alert in alerts} == {"t1": 1006, "t2": None}
    ward.settle(fix("t1", "study"), fix("t2", "study"))
    assert len(ward.after(1, fix("t1", None)) + ward.after(1, fix("t1", "study"))) == 2
    assert [alert.acknowledged for alert in ward.watcher.active()] == [None, None]
