import pytest
from pydantic import ValidationError

from rayfix.records import Battery, Contact, Event, Fix, Health, Reading
from support.wards import TAGS, Ward, fix, site_with

pytestmark = pytest.mark.usefixtures("settled")


def test_entering_is_raised_once_and_cleared_on_leaving():
    ward = Ward({"when": "enter", "zone": "study"})
    assert ward.after(1, fix("t1", "kitchen")) == []
    assert ward.after(1, fix("t1", "study")) == ["on Trolley entered study"]
    assert ward.after(1, fix("t1", "study")) == []
    assert [(alert.kind, alert.tag, alert.zone) for alert in ward.watcher.active()] == [("enter", "t1", "study")]
    assert ward.after(1, fix("t1", None)) == ["off Trolley is out of study"]


def test_leaving_needs_the_tag_to_have_been_there_and_going_away_counts():
    ward = Ward({"when": "leave", "zone": "study", "tags": ["t1"]})
    assert ward.after(1, fix("t1", "kitchen"), fix("t2", "study")) == []
    assert ward.after(1, fix("t1", "study"), fix("t2", "kitchen")) == []
    assert ward.after(90, (Event, "t1", "away", None)) == ["on Trolley left study"]
    assert ward.after(1, fix("t1", "study")) == ["off Trolley is back in study"]


def test_a_stay_is_timed_from_the_last_entry():
    ward = Ward({"when": "stay", "zone": "study", "seconds": 600})
    for zone in "study", "kitchen", "study", "study":
        assert ward.after(599, fix("t1", zone)) == []
    assert ward.after(1, fix("t1", "study")) == ["on Trolley has been in study for 10 min"]


def test_old_fixes_from_a_backlog_do_not_undo_newer_events():
    ward = Ward({"when": "enter", "zone": "study"})
    ward.after(1, fix("t1", "kitchen"))
    assert ward.after(10, (Event, "t1", "enter", "study")) == ["on Trolley entered study"]
    assert ward.after(-5, fix("t1", "kitchen")) == []


def test_silence_counts_from_the_last_reading_or_for_a_tag_never_heard_from_the_start():
    ward = Ward({"when": "silent", "seconds": 60})
    assert ward.after(30, (Reading, "t1", "a1", -60)) == []
    assert ward.after(30, fix("t1", "study", age=30)) == ["on t2 hasn't been heard for 60 s"]
    assert ward.after(30) == ["on Trolley hasn't been heard for 60 s"]
    assert ward.after(1, (Reading, "t1", "a1", -60)) == ["off Trolley is heard again"]


def test_a_silent_gateway_is_one_alert_and_not_one_for_each_tag():
    ward = Ward({"when": "silent", "seconds": 60})
    assert ward.after(1, (Contact, "usb", False)) == []
    assert ward.after(500) == ["on The gateway on usb is silent"]
    assert ward.after(1, (Contact, "usb", True), fix("t1", None)) == ["off The gateway on usb is back"]
    assert ward.after(30) == []


@pytest.mark.parametrize(
    ("rules", "down", "patience"),
    [
        ((), (Health, "a1", False), 30),
        (({"when": "anchor_down", "seconds": 300},), (Health, "a1", False), 300),
        ((), (Contact, "usb", False), 10),
        (({"when": "gateway_silent", "seconds": 100},), (Contact, "usb", False), 100),
    ],
)
def test_an_outage_must_last(rules, down, patience):
    ward, up = Ward(*rules), (*down[:2], True)
    assert ward.after(1, down) + ward.after(patience - 1, up) + ward.after(1, down) + ward.after(patience - 1) == []
    assert [alert[:2] for alert in ward.after(1) + ward.after(1, up)] == ["on", "of"]


def test_a_built_in_rule_can_be_switched_off():
    ward = Ward({"when": "anchor_down", "enabled": False})
    assert ward.after(1, (Health, "a1", False)) + ward.after(1000) == []


@pytest.mark.parametrize(
    ("rule", "good", "low", "hovering"),
    [
        ({}, (None, 20), (None, 14), (None, 16)),
        ({}, (2600, None), (2490, None), (2510, None)),
        ({"below_percent": 50}, (3000, 55), (3000, 49), (3000, 51)),
        ({"below_millivolts": 3400}, (3500, 90), (3390, 90), (3410, 90)),
    ],
)
def test_a_low_battery_does_not_flap(rule, good, low, hovering):
    ward = Ward({"when": "battery", **rule})
    said = [ward.after(1, (Battery, "t1", *level)) for level in (good, low, hovering, low, good)]
    assert list(map(len, said)) == [0, 1, 0, 0, 1]
    assert said[1][0].startswith("on The battery of Trolley is low")


def test_removing_a_rule_or_a_tag_clears_its_alerts():
    rule = {"when": "enter", "zone": "study"}
    ward = Ward(rule)
    ward.after(1, fix("t1", "study"), fix("t2", "study"))
    ward.edit(site_with(rule, tags=TAGS[:1]))
    assert [alert.tag for alert in ward.watcher.active()] == ["t1"]
    ward.edit(site_with())
    assert ward.watcher.active() == []


def test_a_tag_that_is_taken_off_the_list_raises_nothing_as_it_leaves():
    rules = {"when": "leave", "zone": "study"}, {"when": "silent", "seconds": 60}
    ward = Ward(*rules)
    ward.after(1, fix("t2", "study"))
    ward.edit(site_with(*rules, tags=TAGS[:1]))
    said = ward.after(1, fix("t2", "study")) + ward.after(90, (Event, "t2", "away", None))
    assert said == ["on Trolley hasn't been heard for 60 s"]


def test_rules_that_differ_only_in_their_tags_raise_one_alert_which_outlasts_an_edit_of_them():
    rule = {"when": "enter", "zone": "study"}
    ward = Ward(rule, rule | {"tags": ["t1"]})
    assert ward.after(1, fix("t1", "study")) == ["on Trolley entered study"]
    ward.edit(site_with(rule | {"tags": ["t1", "t2"]}))
    assert ward.after(1, fix("t1", "study")) == []


def test_a_tag_that_left_while_the_gateway_restarted_is_missed():
    ward = Ward({"when": "leave", "zone": "study"}, {"when": "enter", "zone": "study"})
    ward.after(1, fix("t1", "study"))
    ward.after(1, (Contact, "usb", False))
    assert ward.after(1000) == ["on The gateway on usb is silent"]
    assert ward.after(1, (Contact, "usb", True)) + ward.after(89) == ["off The gateway on usb is back"]
    assert ward.after(2) == ["off Trolley is out of study", "on Trolley left study"]


def test_short_outages_do_not_put_off_the_alert_for_a_long_silence():
    ward = Ward({"when": "silent", "seconds": 7200, "tags": ["t1"]})
    said = ward.after(1, (Reading, "t1", "a1", -60))
    for _ in range(2):
        said += ward.after(3000, (Contact, "usb", False)) + ward.after(5, (Contact, "usb", True))
    assert said == [] and ward.after(1200) == ["on Trolley hasn't been heard for 2 h"]


def test_a_collector_whose_remote_host_dies_raises_only_that():
    ward = Ward({"when": "silent", "seconds": 60}, {"when": "leave", "zone": "study"}, model=None)
    ward.after(1, (Contact, "small", True), fix("t1", "study"))
    assert ward.after(1, (Contact, "small", False)) + ward.after(500) == ["on The gateway on small is silent"]


@pytest.mark.parametrize("step_s", [-900, 86_400])
def test_setting_the_clock_neither_raises_an_alert_nor_hides_one(step_s):
    rules = {"when": "stay", "zone": "study", "seconds": 60}, {"when": "leave", "zone": "study"}
    ward = Ward(*rules, {"when": "silent", "seconds": 90, "tags": ["t1"]})
    ward.after(1, fix("t1", "study"), (Health, "a1", False))
    ward.set_clock(step_s)
    assert ward.after(1) + ward.after(1, fix("t1", "study"), (Health, "a1", True)) == []
    assert ward.after(58, fix("t1", "study")) == ["on Trolley has been in study for 60 s"]
    assert "on Trolley hasn't been heard for 90 s" in ward.after(90)


@pytest.mark.parametrize("skew_s", [-900, 86_400])
def test_fixes_from_a_host_with_a_wrong_clock_are_still_followed(skew_s):
    ward = Ward({"when": "leave", "zone": "study"}, model=None)
    ward.gateway, said = "small", []
    ward.after(500, (Contact, "small", True))
    for zone in "study", "study", "kitchen":
        ward.tell([Fix(ward.now + skew_s, "t1", 1, 1, "1", zone, 1, 0)])
        said.append(ward.after(1))
    assert said == [[], [], ["on Trolley left study"]]


def test_a_replay_is_timed_by_its_own_records():
    ward = Ward({"when": "silent", "seconds": 60, "tags": ["t1"]}, replay="digest")
    for time in 1, 2, 500:
        ward.tell([Fix(time, "t1", 1, 1, "1", None, 1, 0)])
    assert ward.after(10_000) == ["on Trolley hasn't been heard for 60 s", "off Trolley is heard again"]


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ({"when": "stay", "zone": "study"}, "needs seconds"),
        ({"when": "enter", "zone": "study", "db": 5}, "doesn't use db"),
        ({"when": "enter"}, "needs zone, zones, floor"),
        ({"when": "enter", "zone": ["study"]}, "write zones"),
        ({"when": "enter", "zone": "outside"}, "write outside = true"),
        ({"when": "enter", "floor": 2}, "floor '2', which isn't listed"),
        ({"when": "leave", "home": True, "groups": ["staff"]}, "group 'staff', which no tag is in"),
        ({"when": "leave", "home": True, "hours": "22:00-06:00"}, "need the time zone"),
        ({"when": "leave", "home": True, "hours": "10pm-6am"}, "24-hour clock"),
        ({"when": "leave", "home": True, "hours": "06:00-6:00"}, "end at another time"),
        ({"when": "leave", "home": True, "days": ["mon-fri"]}, "'mon', 'tue'"),
        ({"when": "enter", "zone": "Study"}, "zone 'Study', which isn't listed"),
        ({"when": "silent", "seconds": 5, "tags": ["Trolley"]}, "tag 'Trolley', which isn't listed"),
        ({"when": "battery", "below_millivolts": 2.5}, "500"),
    ],
)
def test_a_rule_that_would_not_do_what_it_says_is_refused(rule, complaint):
    with pytest.raises(ValidationError, match=complaint):
        site_with(rule)
