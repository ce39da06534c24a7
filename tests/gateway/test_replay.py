"""A replay through the gateway's logic and protocol gives exactly what `locate` gives, or fails."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayfix.errors import RayfixError
from rayfix.gateway.replay import ReplaySource
from rayfix.records import Event, Fix, Heartbeat
from support.gateways import Cable, Clock, follow, only

HEADER = "time,tag,anchor,rssi,health\n"
NAMES = ["a", "b c", "é,%2C*", '=cmd|"x"', "語" * 42]


def replay(model, path, clock=None, cable=None, **options):
    clock = clock or Clock()
    return follow(ReplaySource(cable or Cable(model, clock, **options), path, clock), clock)


times = st.integers(-20, 120).map(lambda tenths: tenths / 10) | st.sampled_from([86_400.05, 1.9e9 + 0.5])
anchors = st.sampled_from(["a1", "a2", "a5", "a6"])
heard = st.tuples(times, st.sampled_from(NAMES), anchors, st.integers(-127, -1), st.none())
health = st.tuples(times, st.none(), anchors, st.none(), st.sampled_from(["up", "down"]))


@settings(max_examples=40)
@given(readings=st.lists(heard, min_size=1, max_size=40), changes=st.lists(health, max_size=6))
def test_any_file_gives_the_fixes_of_locate(hasty_model, tmp_path_factory, readings, changes):
    path = tmp_path_factory.mktemp("replay") / "readings.csv"
    pd.DataFrame(readings + changes, columns=HEADER.strip().split(",")).to_csv(path, index=False)
    records = replay(hasty_model, path, slots=5, host_numbers=2, backlog_bytes=[1000, 1000, 100])
    assert only(Fix, records) == list(hasty_model.fixes(path))


def test_events_follow_the_zones_and_a_tag_leaves_before_it_goes_away(model, site_folder, tmp_path):
    walks = pd.read_csv(site_folder / "walks.csv")
    later = walks.tail(1).assign(time=walks["time"].max() + 1000, tag="later")
    pd.concat([walks, later]).to_csv(tmp_path / "readings.csv", index=False)
    records = replay(model, tmp_path / "readings.csv")
    expected, zones, fixes = [], {}, only(Fix, records)
    for fix in fixes:
        if fix.zone != (before := zones.get(fix.tag)):
            expected += [
                Event(fix.time, fix.tag, kind, zone) for kind, zone in [("leave", before), ("enter", fix.zone)] if zone
            ]
        zones[fix.tag] = fix.zone
    gone = {event.tag for event in only(Event, records) if event.kind == "away"}
    for tag in gone:
        last = max((fix for fix in fixes if fix.tag == tag), key=lambda fix: fix.time)
        assert last.age == 89
        expected += [Event(last.time + 1, tag, "leave", last.zone)] * bool(last.zone) + [
            Event(last.time + 1, tag, "away", None)
        ]
    both = [record for record in records if isinstance(record, Fix | Event)]
    assert both == sorted(both, key=lambda record: (record.time, isinstance(record, Fix)))
    assert {event.kind for event in expected} == {"enter", "leave", "away"}
    assert sorted(only(Event, records), key=lambda event: event.tag) == sorted(expected, key=lambda event: event.tag)


def test_a_slot_is_free_in_the_period_after_its_tag_goes_away_and_no_sooner(model, tmp_path):
    path = tmp_path / "readings.csv"
    path.write_text(HEADER + "0,first,a1,-50,\n91,second,a2,-50,\n")
    assert only(Fix, replay(model, path, slots=1)) == list(model.fixes(path))
    path.write_text(HEADER + "0,first,a1,-50,\n90,second,a2,-50,\n")
    with pytest.raises(RayfixError, match=r"2 tags present at once.*--tags 2"):
        replay(model, path, slots=1)


@pytest.mark.parametrize("noise", [0.001, 0.003])
def test_corrupt_dropped_and_repeated_bytes_change_nothing_and_are_counted(model, site_folder, noise):
    records = replay(model, site_folder / "walks.csv", noise=noise)
    assert only(Fix, records) == list(model.fixes(site_folder / "walks.csv"))
    assert {"bad_lines", "damaged_lines"} == set(only(Heartbeat, records)[-1].drops)


def test_it_outlasts_an_unplugged_cable(model, site_folder):
    clock = Clock()
    cable = Cable(model, clock, bytes_per_s=2000)
    clock.at(2, cable.unplug)
    clock.at(12, lambda: cable.unplug(plugged=True))
    assert only(Fix, replay(model, site_folder / "walks.csv", clock, cable)) == list(
        model.fixes(site_folder / "walks.csv")
    )
    assert clock.now > 12


def test_it_waits_for_slow_subscribers_longer_than_the_gateway_waits_for_a_host(model, site_folder):
    clock, arrivals = Clock(), []
    source = ReplaySource(Cable(model, clock, bytes_per_s=2000), site_folder / "walks.csv", clock)
    source.run(lambda records: arrivals.extend((clock.now, fix) for fix in only(Fix, records)), lambda: clock.now < 45)
    assert [fix for _, fix in arrivals] == list(model.fixes(site_folder / "walks.csv"))
    assert arrivals[0][0] > 45


def test_it_fails_if_the_gateway_restarts(model, site_folder):
    clock = Clock()
    cable = Cable(model, clock, bytes_per_s=2000)
    clock.at(2, cable.restart)
    with pytest.raises(RayfixError, match="restarted in the middle"):
        replay(model, site_folder / "walks.csv", clock, cable)


def test_a_gateway_returns_to_its_radios_when_its_host_vanishes_and_can_replay_again(model, site_folder):
    clock = Clock()
    cable = Cable(model, clock, bytes_per_s=2000, backlog_bytes=[500, 500, 500])
    source = ReplaySource(cable, site_folder / "walks.csv", clock)
    clock.at(2, cable.unplug)
    follow(source, clock, 3)
    assert cable.gateway.replay_period is not None
    cable.unplug(plugged=True)
    assert only(Fix, replay(model, site_folder / "walks.csv", clock, cable)) == list(
        model.fixes(site_folder / "walks.csv")
    )
    cable.run_alone(0.1)
    assert cable.gateway.replay_period is None
    clock.at(clock.now + 2, cable.unplug)
    follow(ReplaySource(cable, site_folder / "walks.csv", clock), clock, 3)
    cable.run_alone(32)
    assert (cable.gateway.replay_period, cable.gateway.tags.count) == (None, 0)


def test_a_gateway_with_no_model_is_refused(model, site_folder):
    with pytest.raises(RayfixError, match="no model"):
        replay(None, site_folder / "walks.csv", site=model.site)
