"""Neither a start nor an outage says anything about a tag. tests/mqtt/test_outages.py has the same with a broker."""

import pytest

from rayfix.alerts.equipment import why_deaf
from rayfix.records import Connection, Contact, Event, Health, Reading, Run
from support.wards import Ward, fix, heartbeat

RULES = {"when": "leave", "zone": "study"}, {"when": "stay", "zone": "study", "seconds": 300}
SILENT = {"when": "silent", "seconds": 60, "tags": ["t1"]}
GOES_AWAY = (Event, "t1", "leave", "study"), (Event, "t1", "away", None)
ANCHORS = [f"a{number}" for number in range(1, 7)]


def heard(*anchors):
    return [(Reading, "t1", anchor, -60) for anchor in anchors]


def health(anchors, up):
    return [(Health, anchor, up) for anchor in anchors]


def restart(ward, *records):
    return ward.after(1, (Run, "usb", "model", ward.site.legend()), *records)


@pytest.fixture
def ward():
    """The trolley rests in the study, where two of six readers hear it."""
    ward = Ward(*RULES, SILENT)
    ward.after(0, heartbeat(members="6", awaited="0"), *heard("a1", "a2"))
    assert ward.settle(fix("t1", "study")) + ward.after(1, *heard("a1", "a2")) == []
    assert ward.events.pop() == ("t1", "enter", "study") and not ward.events
    return ward


def test_the_rooms_that_a_new_track_passes_through_raise_nothing():
    ward = Ward(*RULES, {"when": "enter", "zone": "study"})
    said = ward.after(1, fix("t1", None)) + ward.after(1, (Event, "t1", "enter", "study"), fix("t1", "study"))
    said += ward.after(3, (Event, "t1", "leave", "study"), (Event, "t1", "enter", "kitchen"), fix("t1", "kitchen"))
    assert said + ward.after(6, fix("t1", "kitchen")) == []
    assert ward.events == [("t1", "enter", "kitchen")]


@pytest.mark.parametrize("with_event", [True, False])
def test_a_tag_that_goes_into_no_zone_leaves_its_own(ward, with_event):
    assert ward.after(1, *GOES_AWAY[:with_event], fix("t1", None)) == ["on Trolley left study"]
    assert ward.events == [("t1", "leave", "study")]


@pytest.mark.parametrize("restarted", ["gateway", "host"])
@pytest.mark.parametrize(("zone", "said"), [("study", []), ("kitchen", ["on Trolley left study"])])
def test_after_a_restart_a_tag_keeps_its_zone_until_its_track_has_settled(ward, tmp_path, restarted, zone, said):
    for _ in range(2):
        restart(ward) if restarted == "gateway" else ward.restart(tmp_path / "log.db", 5)
        assert ward.after(1, GOES_AWAY[0], fix("t1", None)) + ward.after(1, fix("t1", "kitchen")) == []
    assert not ward.events
    assert ward.after(9, fix("t1", zone)) == said


@pytest.mark.parametrize(("zone", "said"), [("study", []), (None, ["on Trolley left study"])])
def test_a_new_track_that_has_no_zone_yet_is_given_a_minute(ward, zone, said):
    restart(ward)
    assert [line for _ in range(6) for line in ward.after(10, fix("t1", None))] == []
    assert ward.after(10, fix("t1", zone)) == said


def test_while_every_anchor_that_heard_a_tag_is_down_it_stays_and_its_stay_is_timed_on(ward):
    said = ward.after(1, *health(["a1", "a2"], False)) + ward.after(5, GOES_AWAY[0], fix("t1", None, age=5))
    said += ward.after(85, GOES_AWAY[1]) + ward.after(150)
    assert said == ["on Anchor a1 is down", "on Anchor a2 is down"]
    assert why_deaf(ward.state) == "Anchor a1 is down. 1 tag can't be heard."
    assert ward.after(1, *health(["a1"], True), *heard("a1"), fix("t1", None)) == ["off Anchor a1 is up again"]
    assert ward.after(59, *heard("a1"), fix("t1", "study")) == ["on Trolley has been in study for 5 min"]
    assert not ward.events and not why_deaf(ward.state)


def test_a_tag_that_is_not_heard_once_its_anchors_are_back_has_left(ward):
    ward.after(1, *health(["a1", "a2"], False))
    ward.after(90, *GOES_AWAY)
    ward.after(500, *health(["a1", "a2"], True))
    assert ward.after(59) == []
    assert ward.after(33) == ["on Trolley hasn't been heard for 60 s", "on Trolley left study"]
    assert ward.events == [event[1:] for event in GOES_AWAY]


def test_a_tag_goes_away_as_usual_while_any_of_its_anchors_listens(ward):
    ward.after(1, *health(["a1", *ANCHORS[2:]], False))
    assert "on Trolley left study" in ward.after(90, *GOES_AWAY)


@pytest.mark.parametrize("overload", ["dropped readings", "stall"])
def test_an_overloaded_host_sends_nobody_away_until_it_has_listened_again(ward, overload):
    ward.after(0, heartbeat())  # it has no readers of its own
    ward.now += 200
    ward.state.note_stall() if overload == "stall" else ward.state.note_fed([Reading(ward.now, "t1", "a1", -60)])
    assert ward.after(0, *GOES_AWAY) + ward.after(59) == [] and not ward.events
    assert ward.after(33) == ["on Trolley hasn't been heard for 60 s", "on Trolley left study"]


def test_a_tag_goes_away_as_usual_once_it_is_no_longer_fed_to_any_anchor_of_a_gateway(ward):
    ward.state.note_fed([Reading(ward.now, "t1", "a1", -60)])
    ward.now += 90
    ward.state.note_fed([Reading(ward.now, "t1", "a neighbour's", -60)])
    assert "on Trolley left study" in ward.after(0, *GOES_AWAY)


def test_after_a_stall_a_board_with_its_own_readers_has_time_to_tell_what_it_found(ward):
    ward.now += 200
    ward.state.note_stall()
    assert ward.after(0) == []
    assert "on Trolley left study" in ward.after(-100, *GOES_AWAY)


def test_a_gateway_that_no_reader_calls_after_a_restart_is_one_alert(ward):
    said = restart(ward, heartbeat(members="0", awaited="3f"), *health(ANCHORS, True)) + ward.after(31)
    assert said + ward.after(1000) == ["on Every anchor of the gateway on usb is down: no reader is calling it"]
    assert ward.state.is_deaf() and not ward.events
    said = ward.after(1, heartbeat(members="1", awaited="3e")) + ward.after(5, heartbeat(members="6", awaited="0"))
    assert said + ward.after(40) == ["off The gateway on usb has anchors up again"]


def test_readers_that_are_yet_to_be_flashed_are_neither_up_nor_an_alert(tmp_path):
    ward = Ward()
    ward.restart(tmp_path / "log.db")

    def statuses():
        return [anchor.status for anchor in ward.state.equipment.anchors.values()]

    assert ward.after(1, heartbeat(members="0", awaited="3f"), *health(ANCHORS, True)) + ward.after(100) == []
    assert statuses() == ["unknown"] * 6 and not why_deaf(ward.state)
    said = ward.after(1, heartbeat(members="1", awaited="3e"), *heard("a1"), *health(ANCHORS[1:], False))
    assert said + ward.after(100) == [] and statuses() == ["up"] + ["unknown"] * 5
    ward.restart(tmp_path / "log.db")
    assert ward.after(1, heartbeat(members="0", awaited="3f")) + ward.after(31) == ["on Anchor a1 is down"]


def test_a_broker_that_is_away_at_a_restart_sends_nobody_away(ward, tmp_path):
    ward.restart(tmp_path / "log.db")
    assert ward.after(1, (Connection, "The broker", "Lost it.")) + ward.after(500) == ["on Lost it."]
    ward.restart(tmp_path / "log.db", answers=False)
    assert ward.after(0, (Connection, "The broker", None)) == ["off The broker is back"]
    assert not ward.events


@pytest.mark.parametrize(("facts", "events"), [({"members": "6"}, 2), ({}, 0)])
def test_a_backlog_sends_tags_away_only_if_the_board_could_hear_without_its_host(ward, facts, events):
    ward.after(1, heartbeat(**facts), (Contact, "usb", False))
    ward.after(200, (Contact, "usb", True))
    ward.after(-100, *GOES_AWAY)
    assert len(ward.events) == events


def test_one_silent_gateway_does_not_keep_the_others_tags_from_going_away(ward):
    ward.state.expect(["usb", "other"])
    restart(ward, heartbeat(members="6"), (Contact, "other", False))
    assert "on Trolley left study" in ward.after(92)
