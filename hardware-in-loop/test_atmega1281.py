"""The bare-metal gateway under simavr, against the host and the MicroPython gateway's logic."""

import random
import threading
import time
from base64 import b64encode
from dataclasses import replace

import pandas as pd
import pytest

from emulated.atmega import Atmega
from rayfix import RayfixError, load_site, train
from rayfix.deploy.avr import build_gateway, flash_avr, slots_for
from rayfix.device.ports import open_port
from rayfix.gateway.heartbeat import ask_heartbeat
from rayfix.gateway.hosted import HostedWire, hosted_config
from rayfix.gateway.real_time import LiveSource
from rayfix.gateway.replay import ReplaySource
from rayfix.gateway.wires import SerialWire
from rayfix.records import Event, Fix, Heartbeat, Reading
from rayfix_firmware import protocol
from support.cores.emulators import raw_avr_image
from support.crowds import AWAY_S, NAMES, crowd
from support.gateways import only
from support.sites import small_site
from support.tools import need, rayfix

PATIENCE_S = 120


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return load_site(small_site(tmp_path_factory.mktemp("site"))).model_copy(update={"away_after": AWAY_S})


@pytest.fixture(scope="module")
def model(site):
    return train(site, "cascade", board="atmega1281", tags=8, folds=0)


@pytest.fixture(scope="module")
def image(model, tmp_path_factory):
    return image_of(model, tmp_path_factory.mktemp("gateway"))


@pytest.fixture
def readings(site, tmp_path):
    crowd(site.anchor_ids).to_csv(tmp_path / "crowd.csv", index=False)
    return tmp_path / "crowd.csv"


def image_of(model, folder):
    need("avr-gcc")
    return raw_avr_image(build_gateway(model, folder)).read_bytes()


def replay(wire, path):
    records = []
    wire.open()
    ReplaySource(wire, path).run(records.extend)
    return records


class NoisyWire(SerialWire):
    """Changes, drops or repeats one byte in every so many, each way."""

    def __init__(self, port):
        super().__init__(port)
        self._random = random.Random(0)
        self._clean_bytes = {"read": 1500, "write": 500}

    def read(self):
        return self._damaged(super().read(), "read")

    def write(self, data):
        super().write(self._damaged(data, "write"))

    def _damaged(self, data, way):
        at = self._clean_bytes[way]
        self._clean_bytes[way] = at - len(data)
        if at >= len(data):
            return data
        self._clean_bytes[way] = self._random.randrange(200, 1500)
        return data[:at] + self._random.choice([b"", b"*", b"\xff", b"7", data[at : at + 1] * 2]) + data[at + 1 :]


class Watch:
    """A live source in a thread."""

    def __init__(self, port, listed_tags=()):
        wire = SerialWire(port)
        wire.open()
        self.source, self.records = LiveSource(wire, listed_tags=listed_tags), []
        self._thread = threading.Thread(target=self.source.run, args=[self.records.extend])

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.source.stop()
        self._thread.join()

    def feed_until(self, is_done, tags, anchors):
        deadline = time.monotonic() + PATIENCE_S
        while not is_done(self.records):
            assert time.monotonic() < deadline, self.records[-5:]
            heard = [(tag, anchor) for tag in tags for anchor in anchors]
            ago_s = random.choice([0, 0.2, 1.5])  # in its period, in the grace, and too late
            self.source.feed(Reading(time.time() - ago_s, *pair, random.randrange(-90, -40)) for pair in heard)
            time.sleep(0.15)


def test_flash_monitor_and_export_give_what_locate_does(model, readings, tmp_path):
    need("avrdude")
    model.save(tmp_path / "model.rayfix")
    with Atmega() as board:
        flashed = rayfix("flash", tmp_path / "model.rayfix", "--port", board.port)
        rayfix("monitor", "--port", board.port, "--replay", readings, "--log", tmp_path / "run.db")
    assert f"running model {model.hash}" in flashed.stderr
    located = rayfix("locate", tmp_path / "model.rayfix", readings).stdout
    assert rayfix("export", tmp_path / "run.db").stdout == located
    assert located.count("\n") > 200


def test_it_reports_what_the_python_gateway_does_and_has_ram_to_spare(model, image, readings):
    with Atmega(image) as board:
        ours = replay(SerialWire(board.port), readings)
    theirs = replay(HostedWire(model, hosted_config(model, model.site)), readings)
    assert only(Fix, ours) == only(Fix, theirs)
    assert sorted(only(Event, ours), key=lambda event: event[:2]) == sorted(only(Event, theirs), key=lambda e: e[:2])
    assert {event.kind for event in only(Event, ours)} == {"enter", "leave", "away"}
    last = only(Heartbeat, ours)[-1]
    assert (last.slots, last.runtime) == (8, "avr")
    assert last.free_bytes > 100


def test_the_default_method_runs_too(site, readings, tmp_path):
    model = train(site, board="atmega1281", tags=8)
    crowd(site.anchor_ids, seconds=16).query("time < 12").to_csv(readings, index=False)
    with Atmega(image_of(model, tmp_path)) as board:
        records = replay(SerialWire(board.port), readings)
    assert only(Fix, records) == list(model.fixes(readings))
    assert only(Heartbeat, records)[-1].free_bytes > 100


def test_a_noisy_line_changes_nothing_and_is_counted(model, image, site, readings):
    crowd(site.anchor_ids).query("time < 12").to_csv(readings, index=False)
    with Atmega(image) as board:
        records = replay(NoisyWire(board.port), readings)
    assert only(Fix, records) == list(model.fixes(readings))
    assert only(Heartbeat, records)[-1].drops["bad_lines"] > 0


def test_a_replay_may_follow_one_that_was_broken_off(model, image, readings):
    with Atmega(image) as board:
        wire = SerialWire(board.port)
        wire.open()
        first = ReplaySource(wire, readings)
        first.run(lambda records: only(Fix, records) and first.stop())
        assert only(Fix, replay(SerialWire(board.port), readings)) == list(model.fixes(readings))


@pytest.mark.parametrize(("seed", "commands"), [(0, 200), pytest.param(1, 5000, marks=pytest.mark.slow)])
def test_nonsense_commands_and_junk_leave_it_working(model, image, site, readings, seed, commands):
    rng = random.Random(seed)
    words = b"live,replay,0,1,3,-1,600,99999999999,%,%00,%zz,AAAy,,=".split(b",")

    def field():
        return rng.choice([*words, *words, b64encode(rng.randbytes(rng.randrange(300))), b"\xff" * rng.randrange(99)])

    crowd(site.anchor_ids).query("time < 3").to_csv(readings, index=False)
    with Atmega(image) as board:
        with open_port(board.port, timeout_s=PATIENCE_S) as port:
            port.write(ask_heartbeat(1))
            port.readline()  # it may have begun before the port was open
            port.write(ask_heartbeat(2))
            boot = protocol.unframe(port.readline())[1]
            for number in range(commands):
                kind = rng.choice([b"b", b"t", b"r", b"r", b"u", b"c", b"x", b"z"])
                port.write(rng.randbytes(rng.randrange(20)) + b"\n")
                port.write(protocol.frame(rng.choice([b"a", b"s", b"d"]), boot, rng.choice([0, 7, 2**28]), field()[:9]))
                port.write(protocol.frame(kind, boot, number, b" ".join(field() for _ in range(rng.randrange(4)))))
                while (reply := protocol.unframe(port.readline()))[0] != protocol.DONE:
                    assert reply[1] == boot
        records = replay(SerialWire(board.port), readings)
    assert only(Fix, records) == list(model.fixes(readings))
    assert only(Heartbeat, records)[-1].free_bytes > 100


@pytest.mark.parametrize("name", ["x" * 65, "é" * 64])
def test_a_name_over_64_bytes_fails_a_replay(image, tmp_path, name):
    (tmp_path / "long.csv").write_text(f"time,tag,anchor,rssi\n0,{name},a1,-50\n", encoding="utf-8")
    with Atmega(image) as board, pytest.raises(RayfixError, match="no_slot 1"):
        replay(SerialWire(board.port), tmp_path / "long.csv")


def test_live_fixes_follow_from_the_readings_that_it_echoes(model, image, site):
    def has_three_periods(records):
        start = min((reading.time for reading in only(Reading, records)), default=float("inf"))
        return len({fix.time for fix in only(Fix, records) if fix.time > start}) >= 3

    with Atmega(image) as board:
        for _ in range(2):  # the second host finds tags present, whose earlier readings it never saw
            with Watch(board.port) as watch:
                watch.feed_until(has_three_periods, NAMES[:2], site.anchor_ids[:3])
            fixes = only(Fix, watch.records)
            heard = pd.DataFrame(only(Reading, watch.records), columns=["time", "tag", "anchor", "rssi"])
            # Earlier fixes are the last run's backlog, and the newest may have overtaken their readings.
            fixes = [fix for fix in fixes if heard["time"].min() < fix.time < fixes[-1].time]
            assert len(fixes) >= 2
            assert set(fixes) <= set(model.fixes(heard))
            assert abs(fixes[-1].time - time.time()) < 30


def test_a_listed_tag_pushes_a_stranger_out_and_overflow_is_counted(image, site):
    def located(tag):
        return lambda records: any(fix.tag == tag for fix in only(Fix, records))

    def counted(cause):
        return lambda records: any(beat.drops.get(cause) for beat in only(Heartbeat, records))

    strangers = [f"stranger {number}" for number in range(9)]
    with Atmega(image) as board, Watch(board.port, ["keys"]) as watch:
        watch.feed_until(lambda records: len({fix.tag for fix in only(Fix, records)}) == 8, strangers, ["a1"])
        watch.feed_until(located("keys"), [*strangers, "keys"], ["a1"])
        watch.feed_until(counted("evicted"), [*strangers, "keys"], ["a1"])
    assert counted("no_slot")(watch.records)
    assert [event.tag for event in only(Event, watch.records) if event.kind == "away"].count("keys") == 0


def test_a_model_for_another_board_gets_the_slots_that_fit_and_one_for_this_board_is_refused(model):
    assert 8 < slots_for(replace(model, board="picow", tags=50)) < 50
    with pytest.raises(RayfixError, match="as a gateway for 50 tags"):
        slots_for(replace(model, tags=50))


def test_the_clock_sets_the_baud_rate(model, image, tmp_path):
    assert raw_avr_image(build_gateway(model, tmp_path, clock_mhz=7.3728)).read_bytes() != image
    with pytest.raises(RayfixError, match="can't make 115,200 baud"):
        build_gateway(model, tmp_path, clock_mhz=1)


@pytest.mark.parametrize(
    ("programmer", "ending"), [("wiring", "-b 115200 -D"), ("stk500v2", "-b 115200"), ("avrispmkII", "-c avrispmkII")]
)
def test_avrdude_is_given_what_each_kind_of_programmer_needs(model, tmp_path, monkeypatch, programmer, ending):
    need("avr-gcc")
    (tmp_path / "avrdude").write_text('#!/bin/sh\necho "$@" >&2; exit 1')
    (tmp_path / "avrdude").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with Atmega() as board, pytest.raises(RayfixError, match=f"{ending} -U flash"):
        flash_avr(model, board.port, programmer)


def test_a_missing_tool_or_a_wrong_programmer_is_explained(model, monkeypatch):
    need("avrdude")
    with Atmega() as board:
        with pytest.raises(RayfixError, match=r"avrdude failed: check the port(.|\n)*nonesuch"):
            flash_avr(model, board.port, programmer="nonesuch")
        monkeypatch.setenv("PATH", "")
        with pytest.raises(RayfixError, match="needs avr-gcc, which isn't installed"):
            flash_avr(model, board.port)
