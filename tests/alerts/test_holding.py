"""A model that `serve` adopts may place a resting tag across a border. That isn't a move."""

import pytest

from rayfix.live.tags import SETTLING_S
from rayfix.records import Event, Fix, Reading, Run
from support.wards import Ward, heartbeat

LEVELS_DBM = {"a1": -70, "a3": -55, "a4": -53}
CROSSING = (Event, "t1", "leave", "study"), (Event, "t1", "enter", "kitchen")


def at(x, zone, louder_db=0):
    return [*((Reading, "t1", a, dbm + louder_db) for a, dbm in LEVELS_DBM.items()), (Fix, "t1", x, 3, "1", zone, 1, 0)]


def begin(ward, model):
    ward.after(1, (Run, "usb", model, ward.site.legend()), heartbeat(members="6", awaited="0"))


def settle(ward, *records):
    return ward.after(1, *records) + ward.after(SETTLING_S, *records)


@pytest.fixture
def ward():
    """The trolley has rested just inside the study, and a new model has begun."""
    ward = Ward({"when": "leave", "zone": "study"})
    settle(ward, *at(5.3, "study"))
    assert ward.events.pop() == ("t1", "enter", "study")
    ward.state.tags.hold_through("learnt")
    begin(ward, "learnt")
    return ward


@pytest.mark.parametrize(("x", "zone", "said"), [(1.5, "kitchen", ["on Trolley left study"]), (5.5, "study", [])])
def test_a_resting_tag_stays_where_it_was_until_it_moves(ward, x, zone, said):
    assert settle(ward, *at(4.6, "kitchen", 1)) + ward.after(3600, *at(4.2, "kitchen")) == [] == ward.events
    assert ward.state.tags.by_name["t1"].fix[2:6] == (5.3, 3, "1", "study")
    assert ward.after(1, *at(x, zone)) == said and ward.state.tags.by_name["t1"].fix.x == x


def test_what_a_flashed_board_found_before_the_host_was_back_says_nothing(ward):
    ward.tell([kind(ward.now - 1, *fields) for kind, *fields in (*CROSSING, *at(1, "kitchen"))])
    assert settle(ward, *at(5.4, "study")) == [] == ward.events


def test_a_tag_that_was_carried_off_meanwhile_is_reported(ward):
    assert settle(ward, *at(4.6, "kitchen", 6)) == ["on Trolley left study"]


@pytest.mark.parametrize("restarted", ["gateway", "server"])
@pytest.mark.parametrize(("louder_db", "said"), [(1, []), (6, ["on Trolley left study"])])
def test_a_restart_ends_a_hold_only_if_the_tag_was_carried_off(ward, tmp_path, restarted, louder_db, said):
    assert settle(ward, *at(4.6, "kitchen")) == []
    for now_db, now_said in (0, []), (louder_db, said):
        if restarted == "server":
            ward.restart(tmp_path / "log.db", model="learnt")
        begin(ward, "learnt")
        unsettled = ward.after(1, *at(1, "kitchen", now_db))
        assert unsettled + ward.after(SETTLING_S, *at(4.5, "kitchen", now_db)) == now_said


def test_a_restart_holds_no_tag_that_was_not_held(ward, tmp_path):
    assert settle(ward, *at(5.4, "study")) == []
    ward.restart(tmp_path / "log.db", model="learnt")
    assert settle(ward, *at(4.6, "kitchen")) == ["on Trolley left study"]


def test_a_model_that_the_user_puts_in_is_believed(ward):
    assert settle(ward, *at(4.6, "kitchen")) == []
    begin(ward, "surveyed")
    assert settle(ward, *at(4.6, "kitchen")) == ["on Trolley left study"]
