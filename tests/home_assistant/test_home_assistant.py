"""Both ways through the real Home Assistant and Mosquitto. Only the scanners' radios are made up."""

import json
import math
import sqlite3
import tomllib
from contextlib import closing
from types import SimpleNamespace

import pytest

from rayfix import train
from rayfix.inputs import scanners
from rayfix.live import tags
from rayfix.outputs import home_assistant
from rayfix.radio.simulator import Simulator
from rayfix.records import Reading
from rayfix.site.editing import save_site, site_data
from rayfix.site.secrets import Secrets
from rayfix.sources import SourceOptions
from support.broker import Listener, Mosquitto
from support.home_assistant import COMPONENTS, HomeAssistant
from support.sites import small_plan
from support.tools import eventually
from support.web import served, station_in

# The Bluetooth specification's sample of the address hash.
IRK, ROTATING = "ec0234a357c8ad05341010a60a397d9b", "70:81:94:0D:FB:AA"
UUID, UID = "11111111-2222-3333-4444-555555555555", "0102030405060708090a-0b0c0d0e0f10"
IBEACON = f"0201061aff4c000215{UUID.replace('-', '')}00010002c5"
EDDYSTONE = f"0201060303aafe1516aafe00ee{UID.replace('-', '')}"
TELEMETRY = "0201060303aafe1116aafe20000bb818000000000100000001"
BATTERY_55 = "02010604160f1837"
NAMED = "0201060509" + b"Tile".hex()
KEYS, PASSER_BY, OTHER_PHONE = "C3:00:00:12:34:56", "C3:99:99:99:99:99", "55:99:99:99:99:99"
TAGS = [{"id": "keys", "mac": KEYS}, {"id": "bag", "ibeacon": f"{UUID}-1-2"}, {"id": UID}, {"id": "phone"}]
SCANNERS = [f"AA:00:00:00:00:0{number}" for number in range(1, 7)]
KITCHEN, STUDY = (1.5, 3.0), (8.5, 3.0)


def standing(place, *senders):
    """Return a packet from each (address, data, is_raw) at each scanner."""
    means_dbm = Simulator(small_plan()).mean_dbm([place], [0])[0]
    return [
        (0, scanner, address, data, round(rssi_dbm), is_raw)
        for scanner, rssi_dbm in zip(SCANNERS, means_dbm, strict=True)
        for address, data, is_raw in senders
    ]


def test_a_home_from_setting_up_to_shutting_down(tmp_path, monkeypatch):
    """One test, since Home Assistant takes seconds to start."""
    monkeypatch.setattr(tags, "SETTLING_S", 1.0)
    monkeypatch.setattr(home_assistant, "REPEAT_S", 1.0)
    folder, rules = tmp_path / "small", [{"when": "enter", "zone": "study", "tags": ["keys"]}]
    data = site_data(small_plan()) | {"period": 0.25, "away_after": 3, "tags": TAGS, "alerts": rules}
    data["floors"][0]["name"] = "Ground"
    train(save_site(folder, data), "tracker", no_survey=True).save(folder / "model.rayfix")
    Secrets(folder).set("irks", "phone", IRK)
    with Mosquitto(tmp_path) as broker, Listener(broker) as heard, HomeAssistant(tmp_path / "config") as assistant:
        set_up(assistant, broker)
        with served(station_in(folder, SourceOptions(on_host=folder / "model.rayfix", mqtt=broker.url))) as server:
            home = SimpleNamespace(assistant=assistant, server=server, heard=heard, folder=folder)
            eventually(lambda: not assistant.issues())
            for check in listed_tags_are_forwarded, entities_follow_a_tag, enrolling_shows_all, health_follows:
                check(home)
            assistant.stop()
            eventually(lambda: {row["state"] for row in server.get("anchors")[:6]} == {"down"})
            assert not any(one["up"] for one in heard.json_on("rayfix/scanners")[-1])
    assert assistant.complaints() == []


def set_up(assistant, broker):
    assert assistant.flow("rayfix") == ["no_mqtt"]
    assistant.connect(broker)
    assert assistant.flow("rayfix", {}) == ["form", "create_entry"]
    assert assistant.flow("rayfix") == ["single_instance_allowed"]
    for number, address in enumerate(SCANNERS, 1):  # an anchor goes by a scanner's node name, or the name given to it
        assistant.add_scanner(address, *([f"a{number}"] if number % 2 else [f"proxy-{number}", f"A{number}"]))
    assistant.set_constant("forwarder", "REPORT_EVERY_S", 1)
    assistant.set_constant("forwarder", "NO_ANSWER_S", 0)
    eventually(lambda: assistant.issues() == ["no_answer"])
    assistant.set_constant("forwarder", "NO_ANSWER_S", 60)


def listed_tags_are_forwarded(home):
    records = []
    home.server.station.session.subscribe(records.extend)
    beacons = [
        ("C1:00:00:00:00:01", IBEACON, True),
        *(("C1:00:00:00:00:02", one, False) for one in (EDDYSTONE, TELEMETRY)),
    ]
    others = [(ROTATING, "020106", True), (PASSER_BY, NAMED, True), (OTHER_PHONE, "020106", True)]
    home.assistant.play("keys", packets := standing(KITCHEN, (KEYS, BATTERY_55, True)), 0.25)
    home.assistant.play("others", standing(KITCHEN, *beacons, *others), 0.25)
    eventually(
        lambda: {row["tag"]: row["zone"] for row in home.server.get("tags")} == {one["id"]: "kitchen" for one in TAGS}
    )
    expected = {(tag["id"], f"a{number}", one[4]) for tag in TAGS for number, one in enumerate(packets, 1)}
    eventually(lambda: {one[1:] for one in records if isinstance(one, Reading)} == expected)
    published = json.dumps(home.heard.messages).upper()
    assert PASSER_BY not in published and IRK.upper() not in published
    assert {topic for topic, payload in home.heard.messages if OTHER_PHONE in payload} == {
        "rayfix/small/scanners/rotating"
    }


def entities_follow_a_tag(home):
    def shows(**wanted):
        """Wait until the entities, given as domain__name, have these states. Return all."""
        wanted = {name.replace("__", "."): state for name, state in wanted.items()}
        return eventually(
            lambda: (
                (states := home.assistant.states())
                and {name: states.get(name, {}).get("state") for name in wanted} == wanted
                and states
            )
        )

    voltage = f"sensor__{UID.replace('-', '_')}_battery_voltage"
    shows(sensor__keys_room="kitchen", sensor__keys_battery="55", binary_sensor__keys_alert="off", **{voltage: "3000"})
    shows(device_tracker__keys="home", person__jo="home", zone__home="1", sensor__rayfix_small_alerts="0")
    states = shows(binary_sensor__kitchen_occupancy="on", binary_sensor__study_occupancy="off")
    assert states["binary_sensor.kitchen_occupancy"]["tags"] == sorted(tag["id"] for tag in TAGS)
    disabled = {name for name, is_enabled in home.assistant.entities().items() if not is_enabled}
    assert {name.rpartition("_")[2] for name in disabled} == {"x", "y", "floor", "tags"}
    home.assistant.enable_entities()
    home.assistant.play("keys", standing(STUDY, (KEYS, BATTERY_55, True)), 0.25)
    shows(sensor__keys_room="study", sensor__keys_floor="Ground", sensor__kitchen_tags="3", sensor__study_tags="1")
    states = shows(binary_sensor__keys_alert="on", sensor__rayfix_small_alerts="1", binary_sensor__study_occupancy="on")
    assert states["binary_sensor.keys_alert"]["alerts"] == [
        alert["message"] for alert in home.server.get("alerts")["active"]
    ]
    eventually(
        lambda: (
            math.dist([float(home.assistant.states()[f"sensor.keys_{axis}"]["state"]) for axis in "xy"], STUDY) < 1.5
        )
    )
    home.assistant.play("keys", [])
    shows(device_tracker__keys="not_home", zone__home="0", sensor__keys_floor="not_home")
    states = shows(binary_sensor__keys_alert="off", binary_sensor__study_occupancy="off")
    assert [states["event.rayfix_small_alert"][key] for key in ("event_type", "kind", "tag")] == [
        "cleared",
        "enter",
        "keys",
    ]
    home.server.edit(tags=TAGS[1:], alerts=[])
    eventually(lambda: not any("keys" in name for name in home.assistant.entities()))


def enrolling_shows_all(home):
    home.assistant.add_scanner("AA:00:00:00:00:07", "esp-7", "Loft proxy", "Loft", "Top")
    offer = {"anchor": "aa:00:00:00:00:07", "name": "Loft proxy", "zone": "Loft", "floor": "Top"}
    eventually(lambda: home.server.get("anchors")[6:] == [offer | {"state": "unknown", "heard": None}])
    crowd = [(0, "AA:00:00:00:00:07", f"C4:00:00:00:00:{number:02X}", "020106", -80) for number in range(250)]
    home.assistant.play("crowd", crowd, 1)  # more than one message holds
    found = eventually(lambda: len(found := home.server.send("nearby")) == 252 and {one["label"]: one for one in found})
    assert found[f"Tile, mac {PASSER_BY.lower()}"]["keys"] == {"mac": PASSER_BY.lower()}
    assert "rotates" in found[f"mac {OTHER_PHONE.lower()}"]["warning"]
    assert found["mac c4:00:00:00:00:00"]["anchor"] == "Loft proxy"
    home.assistant.play("crowd", [])
    home.server.station.session.flush()
    with closing(sqlite3.connect(home.folder / "log.db")) as log:
        assert PASSER_BY not in "\n".join(log.iterdump()).upper()


def health_follows(home):
    def health():
        states = home.assistant.states()
        return [states[f"binary_sensor.rayfix_small_a{number}"]["state"] for number in range(1, 7)]

    eventually(lambda: health() == ["on"] * 6)
    home.assistant.remove_scanner(SCANNERS[0])
    eventually(lambda: health() == ["off"] + ["on"] * 5)
    home.assistant.add_scanner(SCANNERS[0], "a1")
    eventually(lambda: health() == ["on"] * 6)
    home.assistant.set_enabled("rayfix", False)
    eventually(lambda: health() == ["off"] * 6)
    home.assistant.set_enabled("rayfix", True)
    eventually(lambda: health() == ["on"] * 6)


def test_the_integration_has_the_projects_version():
    project = tomllib.loads((COMPONENTS.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert json.loads((COMPONENTS / "rayfix/manifest.json").read_bytes())["version"] == project["version"]


@pytest.mark.parametrize(
    ("known", "anchors"),
    [
        ([("AA:00:00:00:00:01", "hall", "Hall"), ("B", "hall-2", None)], {"AA:00:00:00:00:01": "aa0000000001"}),
        ([("A", "esp", "Hall"), ("B", "esp", "HALL")], {}),
        ([("A", "esp", "Hall"), ("B", "hall", None)], {"B": "hall"}),
    ],
)
def test_an_anchor_is_one_scanner_and_its_address_comes_first(known, anchors):
    assert scanners.match_anchors(known, ["hall", "aa0000000001"]) == anchors
