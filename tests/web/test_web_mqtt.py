"""`serve` with a real Mosquitto."""

import time

import pytest

from rayfix import load_model, load_site
from rayfix.outputs import mqtt
from rayfix.records import Contact, Reading
from rayfix.service.training import Training
from rayfix.site.editing import save_site, site_data
from rayfix.sources import SourceOptions
from support.broker import Listener, Mosquitto
from support.tools import eventually
from support.web import served, station_in


@pytest.fixture
def broker(tmp_path):
    return Mosquitto(tmp_path)


@pytest.fixture
def server(trained, broker):
    """It starts before its broker, as it may after a power cut."""
    with served(station_in(trained, SourceOptions(on_host=trained / "model.rayfix", mqtt=broker.url))) as server:
        server.edit(tags=[{"id": "cat"}, {"id": "dog", "name": "Rex"}])
        eventually(lambda: any(run.tags for run in server.station.state.equipment.runs()))
        yield server


def test_espresense_nodes_and_devices_are_offered_and_followed_once_picked(tmp_path):
    (site := tmp_path / "home").mkdir()
    with Mosquitto(tmp_path) as broker, Listener(broker) as nodes:
        source = SourceOptions(on_host=site / "model.rayfix", mqtt=broker.url)
        with served(station_in(site, source)) as server:

            def while_heard(check):
                reading = {"id": "tile:1", "rssi": -60, "distance": 1}
                return eventually(lambda: nodes.publish("espresense/devices/tile:1/hall", reading) or check())

            (candidate,) = while_heard(lambda: server.send("nearby"))
            assert [row["anchor"] for row in server.get("anchors")] == ["hall"]
            server.edit(anchors=[{"id": "hall", "x": 1, "y": 1}], tags=[candidate["keys"]])
            while_heard(lambda: server.get("status")["survey"]["heard"] == ["tile:1"])
            assert server.send("nearby") == []


def test_tags_are_located_with_no_broker_and_its_nodes_are_down_while_it_is_away(server, broker):
    def hear_directly():
        server.station.session.feed([Reading(time.time(), "cat", "a1", -50)])
        return server.get("tags")

    def node_is(state):
        return next(row["state"] for row in server.get("anchors") if row["anchor"] == "a2") == state

    eventually(hear_directly)
    assert "Can't reach the MQTT broker" in eventually(lambda: server.get("status")["problem"])
    for _ in range(2):
        with broker, Listener(broker) as node:
            eventually(lambda: node.publish("espresense/devices/dog/a2", {"rssi": -60.5}) or node_is("up"))
            eventually(lambda: server.get("status")["problem"] is None)
        eventually(lambda: node_is("down"))
        assert "Lost the MQTT broker" in server.get("status")["problem"]
    assert (
        "blur a walk" in server.request("POST", "/api/survey/waypoint", {"tag": "dog", "x": 1, "y": 1}).json()["error"]
    )


def test_a_removed_tag_leaves_the_broker_and_the_rest_stay_available(server, broker):
    with broker, Listener(broker) as heard:
        eventually(lambda: len(heard.on("homeassistant/+/+/config")) >= 4)
        server.edit(tags=[{"id": "cat"}])
        eventually(lambda: heard.on("homeassistant/+/+/config").count("") == 2)
        assert heard.on("rayfix/small/status") == ["online"]
        with Listener(broker) as later:
            configs = eventually(lambda: len(configs := later.json_on("homeassistant/+/+/config")) > 1 and configs)
            assert {config["device"]["name"] for config in configs} == {"cat"} and "Rex" not in str(later.messages)


def test_rooms_are_unavailable_while_the_gateway_is_silent(server, broker, monkeypatch):
    with broker, Listener(broker) as heard:
        eventually(lambda: heard.on("rayfix/small/status"))
        monkeypatch.setattr(mqtt, "OFFLINE_AFTER_S", 0.5)
        for up, status in (False, "offline"), (True, "online"):
            server.station.session.publish(Contact(time.time(), "host", up))
            eventually(lambda status=status: heard.on("rayfix/small/status")[-1] == status)


def test_a_gateway_that_is_missing_at_the_start_is_an_alert_on_the_broker(trained, broker, tmp_path):
    source = SourceOptions([str(tmp_path / "unplugged")], mqtt=broker.url)
    with broker, Listener(broker) as heard, served(station_in(trained, source)) as server:
        server.edit(alerts=[{"when": "gateway_silent", "seconds": 0.1}])
        assert eventually(lambda: heard.json_on("rayfix/small/alerts"))[0]["kind"] == "gateway_silent"


def test_training_is_for_the_computer_and_can_be_cancelled(server, broker, trained, monkeypatch):
    model, run = trained / "model.rayfix", Training.run
    before = model.read_bytes()

    def run_until_cancelled(training, report):
        return run(training, lambda *news: report(*news) or eventually(lambda: training._is_cancelled))

    with broker, Listener(broker) as heard:
        with monkeypatch.context() as patch:
            patch.setattr(Training, "run", run_until_cancelled)
            assert server.send("train")["can_cancel"]
            eventually(lambda: server.get("status")["job"]["message"] != "Starting")
        assert server.send("cancel")["state"] == "cancelled" and model.read_bytes() == before
        assert server.run_job("train")["state"] == "done"
        assert load_model(model).board == "unix"
        eventually(lambda: [run.model for run in server.station.state.equipment.runs()] == [load_model(model).hash])
        report = "espresense/devices/dog/a2", {"rssi": -60}
        eventually(lambda: heard.publish(*report) or heard.on("rayfix/small/tags/dog"))


def test_a_tag_that_espresense_cannot_follow_is_shown_until_it_is_mended(server, broker, trained):
    with broker:
        save_site(trained, site_data(load_site(trained)) | {"tags": [{"id": f"irk:{'ab' * 16}"}]})
        eventually(lambda: "ESPresense's reports can't be read" in (server.get("status")["problem"] or ""))
        server.edit(tags=[{"id": "cat"}])
        eventually(lambda: server.get("status")["problem"] is None)
