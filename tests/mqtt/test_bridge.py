"""The real `monitor` against a real Mosquitto."""

import contextlib
import io
import math
import subprocess
import sys
import time

import pandas as pd
import pytest

from rayfix import load_model, load_site, train
from rayfix.device.emulator import virtual_board
from rayfix.radio.simulator import Simulator
from rayfix.site.editing import save_site, site_data
from rayfix.site.secrets import Secrets
from support.broker import Listener, Mosquitto
from support.sites import small_site
from support.tools import eventually, need, rayfix


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = small_site(tmp_path_factory.mktemp("site"))
    save_site(folder, site_data(load_site(folder)) | {"name": "lab", "away_after": 3, "tags": [{"id": "phone:jo"}]})
    train(folder).save(folder / "model")
    return folder


@contextlib.contextmanager
def monitor(*arguments):
    command = [sys.executable, "-m", "rayfix", "monitor", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def replay(folder, url, **options):
    model = folder / "model"
    return rayfix(
        "monitor", "--on-host", model, "--replay", folder / "walks.csv", "--mqtt", url, "--site", folder, **options
    )


def test_a_replay_publishes_every_fix_its_events_and_discovery(folder, tmp_path):
    with Mosquitto(tmp_path) as broker, Listener(broker) as heard:
        replay(folder, broker.url)
        eventually(lambda: heard.on("rayfix/lab/status") == ["online", "offline"])
    expected = load_model(folder / "model").locate(folder / "walks.csv")
    pd.testing.assert_frame_equal(pd.DataFrame(heard.json_on("rayfix/lab/tags/+")), expected)
    assert {"enter", "leave"} <= {event["kind"] for event in heard.json_on("rayfix/lab/events")}
    trackers, sensors = (heard.json_on(f"homeassistant/{kind}/+/config") for kind in ("device_tracker", "sensor"))
    assert len({config["unique_id"] for config in trackers + sensors}) == 2 * expected["tag"].nunique()
    assert heard.on(trackers[0]["state_topic"])[0] == "home"
    assert heard.on(sensors[0]["state_topic"])[0] in load_site(folder).zone_names


@pytest.mark.parametrize("on_board", [False, True])
def test_espresense_nodes_locate_a_listed_tag_across_a_broker_restart(folder, tmp_path, on_board):
    means = Simulator(load_site(folder)).mean_dbm([[2.0, 3.0]], [0])[0]
    broker = Mosquitto(tmp_path)

    def located(heard):
        for anchor, rssi_dbm in zip(load_site(folder).anchor_ids, means, strict=True):
            for device in "phone:jo", "passer-by":
                heard.publish(f"espresense/devices/{device}/{anchor}", {"rssi": rssi_dbm - 20, "rxAdj": 20})
        heard.publish(f"espresense/devices/phone:jo/{anchor}", "{not JSON")
        time.sleep(0.5)
        return heard.json_on("rayfix/lab/tags/+")[2:]

    with contextlib.ExitStack() as stack:
        source = ["--on-host", folder / "model"]
        if on_board:
            need("micropython")
            source = ["--port", stack.enter_context(virtual_board())]
            rayfix("flash", folder / "model", *source, "--format", "viper")
        with broker, Listener(broker) as heard:
            process = stack.enter_context(monitor(*source, "--mqtt", broker.url, "--log", tmp_path / "log"))
            fix = eventually(lambda: located(heard))[-1]
            assert fix["tag"] == "phone:jo" and math.dist((fix["x"], fix["y"]), (2, 3)) < 2
        with broker, Listener(broker) as heard:
            eventually(lambda: located(heard))
            eventually(lambda: heard.on("homeassistant/sensor/+/config"))
            announced = len(heard.on("homeassistant/sensor/+/config"))
            heard.publish("homeassistant/status", "online")
            eventually(lambda: len(heard.on("homeassistant/sensor/+/config")) > announced)
            process.kill()
            eventually(lambda: heard.on("rayfix/lab/status") == ["online", "offline"])
    readings = rayfix("export", tmp_path / "log", "--readings").stdout
    assert "phone:jo" in readings and "passer-by" not in readings


def test_one_host_logs_two_sites_with_one_position_a_tag(folder, tmp_path):
    def fix(time, radius):
        return {"time": time, "tag": "cart", "x": 1, "y": 1, "floor": "1", "zone": None, "radius": radius, "age": 0}

    with (
        Mosquitto(tmp_path) as broker,
        Listener(broker) as heard,
        monitor("--mqtt", broker.url, "--log", tmp_path / "log") as process,
    ):
        assert "collecting" in process.stderr.readline()
        for second in range(1, 7):
            heard.publish("rayfix/north/tags/cart", fix(second, second))
            heard.publish("rayfix/south/tags/cart", fix(second, 7 - second))
        eventually(lambda: "\n6,cart" in rayfix("export", tmp_path / "log").stdout)
    logged = pd.read_csv(io.StringIO(rayfix("export", tmp_path / "log").stdout))
    assert (logged["time"].tolist(), logged["radius"].tolist()) == ([1, 2, 3, 4, 5, 6], [1, 2, 3, 4, 2, 1])


def test_a_collector_raises_an_alert_when_a_host_dies_but_not_for_one_that_was_shut_down_before(folder, tmp_path):
    rule = {"when": "gateway_silent", "seconds": 0.1}
    save_site(tmp_path / "site", site_data(load_site(folder)) | {"alerts": [rule]})
    publishing = "--on-host", folder / "model", "--mqtt"

    with Mosquitto(tmp_path) as broker, Listener(broker) as heard:

        def alerts():
            return [(alert["kind"], alert["active"]) for alert in heard.json_on("rayfix/lab/alerts")]

        heard.publish("rayfix/lab/status", "offline", retain=True)
        with monitor("--site", tmp_path / "site", "--mqtt", broker.url) as collector:
            assert any("no host is publishing lab" in line for line in collector.stderr)
            with monitor(*publishing, broker.url) as remote:
                eventually(lambda: "online" in heard.on("rayfix/lab/status"))
                assert alerts() == []
                remote.kill()
            eventually(lambda: alerts() == [("gateway_silent", True)])
            heard.publish("rayfix/lab/status", "online", retain=True)
            eventually(lambda: alerts() == [("gateway_silent", True), ("gateway_silent", False)])


def test_tls_and_passwords(folder, tmp_path):
    certificate, key, passwords = tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "passwords"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [need("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    subprocess.run([need("mosquitto_passwd"), "-b", "-c", passwords, "jo", "right horse"], check=True)
    with Mosquitto(tmp_path, f"certfile {certificate}", f"keyfile {key}", f"password_file {passwords}") as broker:
        place = f"127.0.0.1:{broker.port}"
        refusals = {
            f"mqtts://jo:wrong-horse@{place}?ca={certificate}": "refused",
            f"mqtts://jo:wrong-horse@{place}": "isn't trusted",
            f"mqtt://jo:wrong-horse@{place}": "mqtts://",
            f"http://jo:wrong-horse@{place}": "--mqtt takes",
            "mqtt://": "--mqtt takes",
        }
        for url, cause in refusals.items():
            done = replay(folder, url, check=False)
            assert done.returncode == 1 and cause in done.stderr and "horse" not in done.stderr
        Secrets(folder).set("mqtt", "password", "right horse")
        assert "horse" not in replay(folder, f"mqtts://jo@{place}?ca={certificate}").stderr
    assert "can't reach" in replay(folder, broker.url, check=False).stderr
