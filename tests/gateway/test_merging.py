from rayfix.live.state import LiveState
from rayfix.records import Event, Fix
from support.gateways import only


def fix(time, zone, radius=2.0, age=0):
    return Fix(time, "keys", 0.0, 0.0, "1", zone, radius, age)


def merged(*batches):
    state = LiveState()
    return [record for gateway, *records in batches for record in state.apply(gateway, records)]


def test_a_tag_that_walks_between_gateways_has_one_fix_a_period_and_one_change_of_zone():
    batches = [("east", Event(0, "keys", "enter", "hall"))]
    for time in range(100):
        if time == 20:
            batches.append(("west", Event(time, "keys", "enter", "shed")))
        if time >= 20:
            batches.append(("west", fix(time, "shed", radius=max(1, 30 - time))))
        batches.append(("east", fix(time, "hall", age=max(0, time - 25))))
    batches.append(("east", Event(100, "keys", "leave", "hall"), Event(100, "keys", "away", None)))
    records = merged(*batches)
    assert [record.time for record in only(Fix, records)] == list(range(100))
    assert [event[2:] for event in only(Event, records)] == [("enter", "hall"), ("leave", "hall"), ("enter", "shed")]
    assert 25 < only(Event, records)[-1].time < 30


def test_a_tag_between_two_gateways_does_not_flap():
    batches = [
        (gateway, fix(time, gateway, 2 + 0.3 * ((time + side) % 2)))
        for time in range(50)
        for side, gateway in enumerate(["east", "west"])
    ]
    assert {record.zone for record in merged(*batches)} == {"east"}


def test_a_silent_gateway_loses_its_tags_and_its_backlog_duplicates_nothing():
    batches = [("east", fix(0, "hall")), *(("west", fix(time, "shed", radius=4)) for time in range(20))]
    times = [
        record.time for record in only(Fix, merged(*batches, ("east", *(fix(time, "hall") for time in range(1, 19)))))
    ]
    assert times == sorted(set(times))
    assert times[-10:] == list(range(10, 20))


def test_a_tag_is_away_only_once_every_gateway_has_lost_it():
    away = Event(5, "keys", "away", None)
    batches = [
        ("east", fix(4, None)),
        ("west", fix(4, None, radius=9)),
        ("east", away),
        ("west", fix(5, None, radius=9)),
    ]
    assert merged(*batches) == [fix(4, None), fix(5, None, radius=9)]
    assert merged(*batches, ("west", away._replace(time=6)))[-1].kind == "away"


def test_one_gateway_passes_unchanged_even_if_its_time_goes_back():
    records = [Event(9, "keys", "enter", "hall"), fix(9, "hall"), fix(3, "hall")]
    records += [Event(4, "keys", "leave", "hall"), Event(4, "keys", "away", None)]
    assert merged(("east", *records)) == records
