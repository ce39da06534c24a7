"""The gateway on the emulated Pico, when its USB host misbehaves. Time here is emulated."""

import dataclasses
import random
from pathlib import Path

import pytest

import rayfix
from emulated.lockstep import LockstepWire
from rayfix.deploy.flashing import flash_model
from rayfix.errors import RayfixError
from rayfix.gateway.real_time import LiveSource
from rayfix.gateway.replay import ReplaySource
from rayfix.records import Event, Fix, Heartbeat, Reading, Run
from support.gateways import follow, only, readings_now
from support.sites import small_site

TAGS = [f"tag-{number}" for number in range(8)]


@pytest.fixture(scope="module")
def model():
    """One that was trained on `small_site`."""
    return rayfix.load_model(Path(__file__).parents[1] / "tests/released/0.1.0/cascade.rayfix")


@pytest.fixture(scope="module")
def flashed(new_pico, model):
    with new_pico() as pico:
        flash_model(model, pico.port)
        with pico.paused():
            yield pico


@pytest.fixture
def wire(flashed):
    flashed.power_cycle()
    flashed.run(1.5)
    yield LockstepWire(flashed)
    assert flashed.watchdog_resets == 0


def cut_a_line_and_unplug(wire):
    wire.write(b"r 00000 1 AAAA")
    wire.write = lambda data: None
    wire.attached = False


def stop_reading(wire):
    wire.reading = False


def come_back(wire):
    vars(wire).pop("write", None)
    wire.attached = wire.reading = True


# The replay below also has a host that stops reading.
@pytest.mark.parametrize("fault", [pytest.param(stop_reading, marks=pytest.mark.slow), cut_a_line_and_unplug])
def test_it_keeps_locating_through_an_outage_longer_than_the_watchdog(model, wire, fault):
    source = LiveSource(wire, wire)
    wire.at(1, lambda: source.feed(readings_now(wire, TAGS, model.site.anchor_ids, random.Random(0))))
    wire.at(2, lambda: fault(wire))
    wire.at(14, lambda: come_back(wire))
    records = follow(source, wire, 17)
    times = [fix.time for fix in only(Fix, records) if fix.tag == TAGS[0]]
    assert times == [times[0] + second for second in range(len(times))]
    assert len(times) >= 15
    assert wire.time() - times[-1] < 1.5
    assert len(only(Run, records)) == 1


@pytest.mark.slow
def test_a_replay_over_a_noisy_line_that_stalls_longer_than_the_watchdog_equals_locate(model, tmp_path, wire):
    path, rng, read, write = small_site(tmp_path) / "walks.csv", random.Random(0), wire.read, wire.write

    def damage(data):
        # Ctrl-C would stop the gateway, as it must, so the noise has none.
        faults = [b"", b"~", b"\n"]
        return b"".join(
            rng.choice([*faults, bytes([byte] * 2)]) if rng.random() < 0.001 else bytes([byte]) for byte in data
        )

    wire.at(1, lambda: stop_reading(wire))
    wire.at(11, lambda: setattr(wire, "reading", True))
    wire.read, wire.write = lambda: damage(read()), lambda data: write(damage(data))
    records = follow(ReplaySource(wire, path, wire), wire)
    assert only(Fix, records) == list(model.fixes(path))
    assert {"bad_lines", "damaged_lines"} == set(only(Heartbeat, records)[-1].drops)
    assert wire.now > 11


def test_noise_that_reads_as_ctrl_c_stops_the_gateway_only_until_the_host_notices(model, wire):
    source = LiveSource(wire, wire)
    wire.every(1, lambda: source.feed(readings_now(wire, TAGS[:1], model.site.anchor_ids, random.Random(0))))
    wire.at(1, lambda: wire.write(b"\x03"))
    records = follow(source, wire, 6)
    assert only(Fix, records[records.index(only(Run, records)[1]) :])


def test_lines_that_trickle_in_are_read_whole(model, flashed, wire):
    wire = LockstepWire(flashed, bytes_per_s=5000)
    source, fed = LiveSource(wire, wire), readings_now(wire, TAGS * 4, model.site.anchor_ids, random.Random(0))
    wire.at(1, lambda: source.feed([reading._replace(time=wire.time()) for reading in fed]))
    assert len(only(Reading, follow(source, wire, 2))) == len(fed)


@pytest.mark.slow
def test_a_crowd_that_arrives_at_once_loses_no_event_and_no_fix(new_pico, model):
    tags = [f"{number:060}" for number in range(200)]  # a period's events, and its fixes, overfill the backlog
    with new_pico() as pico:
        flash_model(dataclasses.replace(model, tags=len(tags)), pico.port)
        with pico.paused():
            wire = LockstepWire(pico)
            source = LiveSource(wire, wire)
            wire.at(0.8, lambda: source.feed([Reading(wire.time(), tag, "a1", -60) for tag in tags]))
            records = follow(source, wire, 6)
    assert sorted(event.tag for event in only(Event, records)) == tags
    assert not {"lost_events", "lost_fixes"} & set(only(Heartbeat, records)[-1].drops)


@pytest.mark.slow
def test_long_names_that_would_fill_the_heap_are_turned_away_and_counted(new_pico, model, tmp_path):
    tags = [f"{number:03}" + "語" * 41 for number in range(400)]  # 372 bytes each on the gateway
    path = tmp_path / "readings.csv"
    path.write_text("time,tag,anchor,rssi\n" + "".join(f"0,{tag},a1,-60\n" for tag in tags), encoding="utf-8")
    with new_pico() as pico:
        flash_model(dataclasses.replace(model, tags=len(tags)), pico.port)
        with pico.paused(), pytest.raises(RayfixError, match=r"no_slot \d+.*shorter names"):
            follow(ReplaySource(wire := LockstepWire(pico), path, wire), wire)
