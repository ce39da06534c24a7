"""Plain readings, through a real Mosquitto and the real server."""

import sqlite3
import time
from contextlib import closing

import pytest

from rayfix import drops, limits
from rayfix.inputs.advertisements import Recogniser
from rayfix.records import Reading
from rayfix.site.secrets import Secrets
from rayfix.site.tags import Tag
from rayfix.sources import SourceOptions
from support.broker import Listener, Mosquitto
from support.tools import eventually
from support.web import served, station_in

# The Bluetooth specification's sample of the address hash.
IRK, ROTATING = "ec0234a357c8ad05341010a60a397d9b", "70:81:94:0D:FB:AA"
UUID = "11111111-2222-3333-4444-555555555555"
IBEACON = f"0201061aff4c000215{UUID.replace('-', '')}00010002c5"
TELEMETRY = "0201060303aafe1116aafe20000bb818000000000100000001"
TAGS = [
    {"id": "keys"},
    {"id": "cat", "mac": "c3:00:00:12:34:56"},
    {"id": "bag", "ibeacon": f"{UUID}-1-2"},
    {"id": "phone"},
]
GOOD = {"anchor": "a1", "tag": "keys", "rssi": -61}
PASSER_BY = "c3:99:99:99:99:99"


def start(server):
    server.edit(tags=TAGS)
    eventually(lambda: any(len(run.tags) == len(TAGS) for run in server.station.state.equipment.runs()))
    return server


@pytest.fixture
def server(trained):
    with served(station_in(trained, SourceOptions(on_host=trained / "model.rayfix"))) as server:
        yield start(server)


def post(server, body):
    answer = server.request("POST", "/api/readings", body)
    return answer.status, answer.json()


def test_listed_tags_are_located_however_they_are_named_and_no_other_is_logged(server, trained):
    senders = [{"tag": "keys", "time": time.time() + 999}, {"address": "C30000123456"}, {"data": IBEACON}]
    senders += [{"address": ROTATING, "data": "020106"}, {"address": PASSER_BY}, {"tag": "visitor"}]
    body = [sender | {"anchor": "a1", "rssi": -45.4} for sender in senders]
    assert post(server, body) == (200, {"accepted": 3, "unlisted": 3, "refused": 0, "errors": []})
    Secrets(trained).set("irks", "phone", IRK)
    assert post(server, body)[1]["accepted"] == 4
    eventually(lambda: post(server, body) and len(server.get("tags")) == 4)
    assert {row["tag"] for row in server.get("tags")} == {tag["id"] for tag in TAGS}
    offered = eventually(lambda: post(server, body) and server.send("nearby"))
    assert {one["keys"]["id"] for one in offered} == {PASSER_BY, "visitor"}
    server.station.session.flush()
    with closing(sqlite3.connect(trained / "log.db")) as log:
        dump = "\n".join(log.iterdump())
    assert "phone" in dump and not any(word in dump for word in (PASSER_BY, "visitor", IRK))


def test_bad_readings_are_counted_and_named_and_limits_hold(server, monkeypatch):
    faults = [
        (GOOD | {"rssi": 0}, "rssi"),
        (GOOD | {"rssi": float("nan")}, "rssi"),
        (GOOD | {"tag": None}, 'give "tag"'),
        (GOOD | {"anchor": "attic"}, "'attic' isn't an anchor"),
        (GOOD | {"address": "c3:00"}, "Bluetooth address"),
        (GOOD | {"data": "0x2g"}, "hexadecimal"),
        (GOOD | {"data": "00" * 1651}, "1,650 bytes"),
        (GOOD | {"time": time.time() - 60}, "clock"),
        (GOOD | {"time": 1000 * round(time.time() - 60)}, "clock"),
        (-61, "an object"),
    ]
    before = drops.totals["readings_refused"]
    status, receipt = post(server, [*(reading for reading, _ in faults), GOOD])
    assert (status, receipt["accepted"], drops.totals["readings_refused"] - before) == (200, 1, len(faults))
    for number, (error, (_, cause)) in enumerate(zip(receipt["errors"], faults, strict=True), 1):
        assert error.startswith(f"reading {number}: ") and cause in error
    assert post(server, {"tag": "keys", "rssi": -61}) == (400, {"error": "anchor: Field required"})
    assert post(server, [GOOD] * 1001) == (400, {"error": "a message may hold 1,000 readings: split it"})
    assert post(server, b"{")[0] == 400 and post(server, b" " * (2**20 + 1))[0] == 413
    monkeypatch.setattr(limits, "ANCHOR_READINGS_PER_S", 2)
    receipt = post(server, [GOOD | {"anchor": "a2"}] * 5 + [GOOD | {"anchor": "a3"}])[1]
    assert (receipt["accepted"], receipt["refused"]) == (3, 3)
    monkeypatch.setattr(limits, "ANCHOR_READINGS_PER_S", 0)
    assert post(server, GOOD)[0] == 429


def test_a_site_that_lists_no_tags_says_why_its_readings_are_ignored(server, caplog):
    server.edit(tags=[])
    eventually(lambda: server.request("POST", "/api/readings", GOOD) and "no tags are listed" in caplog.text)


def test_a_beacons_battery_comes_from_its_telemetry_once_a_minute():
    recogniser, address = Recogniser([Tag(**tag) for tag in TAGS], {}), bytes.fromhex("c30000000001")

    def batteries(data, now):
        return [(one.tag, one.millivolts) for one in recogniser.read(address, bytes.fromhex(data), now)[1]]

    assert batteries(TELEMETRY, 100) == batteries(IBEACON, 101) == []
    assert [batteries(TELEMETRY, now) for now in (102, 103, 162)] == [[("bag", 3000)], [], [("bag", 3000)]]


def test_readings_come_over_mqtt_and_their_anchor_is_down_while_the_broker_is(trained, tmp_path, caplog):
    broker, topic, heard = Mosquitto(tmp_path), "rayfix/small/readings/a2", []
    with served(station_in(trained, SourceOptions(on_host=trained / "model.rayfix", mqtt=broker.url))) as server:
        start(server).station.session.subscribe(heard.extend)
        with broker, Listener(broker) as scanner:
            message = [{"address": "c3:00:00:12:34:56", "rssi": -50}, {"tag": "cat"}]
            eventually(lambda: scanner.publish(topic, message) or scanner.on("rayfix/small/tags/cat"))
            for payload, cause in ("{", "'a2': the message isn't JSON"), (" " * 20_000, f"{topic}' was over"):
                scanner.publish(topic, payload)
                eventually(lambda cause=cause: cause in caplog.text)
        eventually(lambda: {row["anchor"]: row["state"] for row in server.get("anchors")}["a2"] == "down")
    assert {one[1:] for one in heard if isinstance(one, Reading)} == {("cat", "a2", -50)}
    assert caplog.text.count("from 'a2': rssi: Field required") == 1
