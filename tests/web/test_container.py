"""The container's entry point, alone and as the add-on, and the files that install it."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from rayfix import container
from rayfix.site.secrets import Secrets
from support import supervisor as stand_in
from support.broker import Listener, Mosquitto
from support.tools import eventually, need
from support.web import Client

ROOT = Path(__file__).parents[2]
ADD_ON = yaml.safe_load((ROOT / "config.yaml").read_text())
ENTRY_POINT = [sys.executable, "-m", "rayfix.container"]
USER, PASSWORD = "add@ons", "p:w/d@ %41"


@pytest.fixture
def port(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        monkeypatch.setenv("RAYFIX_PORT", str(number := probe.getsockname()[1]))
    monkeypatch.delenv("SUPERVISOR_TOKEN", raising=False)
    return number


@contextlib.contextmanager
def started(data, port, **environment):
    """On loopback, a name makes it ask for tokens, as it does on every address."""
    command = [*ENTRY_POINT, "--listen", f"127.0.0.1:{port}", "--allow-host", "rayfix.example"]
    with (
        (messages := data / "messages").open("w") as stderr,
        subprocess.Popen(command, cwd=data, stderr=stderr, env=os.environ | environment) as process,
    ):

        def has_said(words):
            assert process.poll() is None, messages.read_text()
            return words in messages.read_text()

        try:
            yield lambda words: eventually(lambda: has_said(words), 300)
        finally:
            process.terminate()
    assert process.returncode == 0 and "Traceback" not in messages.read_text(), messages.read_text()


def health():
    with pytest.raises(SystemExit) as ended:
        container.main(["health"])
    return ended.value.code


def test_the_add_on_goes_from_an_empty_folder_to_rooms_on_the_broker(tmp_path, port, visit):
    (tmp_path / "options.json").write_text('{"keep_days": 30, "editors": ["Zo\\u00eb"]}')
    subprocess.run([need("mosquitto_passwd"), "-b", "-c", tmp_path / "passwords", USER, PASSWORD], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        own_port = probe.getsockname()[1]
    locked = ["per_listener_settings true", f"listener {own_port} 127.0.0.1", f"password_file {tmp_path / 'passwords'}"]
    broker = Mosquitto(tmp_path)
    broker.config.write_text("\n".join([*locked, broker.config.read_text()]))
    with broker, Listener(broker) as home_assistant, stand_in.Supervisor(port) as supervisor:
        ours = {"RAYFIX_SITE": "config/home", "RAYFIX_INGRESS": stand_in.ADDRESS, "SUPERVISOR_API": supervisor.url}
        assert ours.keys() == ADD_ON["environment"].keys()
        with started(tmp_path, port, SUPERVISOR_TOKEN=stand_in.TOKEN, **ours) as wait_for:
            wait_for("Waiting for an MQTT broker")
            assert "no answer" in health()
            supervisor.broker = {"host": "127.0.0.1", "port": own_port, "username": USER, "password": PASSWORD}
            wait_for("open the add-on's web UI")
            assert health() is None, "a site with no model yet mustn't be restarted"

            panel = visit(supervisor.url).page.frame_locator("iframe")
            panel.locator("#tabs").get_by_role("link", name="Site").click()
            panel.get_by_role("button", name="Next: anchors").click()
            for anchor, room in ("proxy-1", "kitchen"), ("proxy-2", "hal"):
                panel.get_by_label("Name of the next anchor").fill(anchor)
                panel.get_by_label("only name its room").fill(room)
                panel.get_by_role("button", name="Put it in this room").click()
                expect(panel.get_by_label(f"Room of {anchor}")).to_have_value(room)
            panel.get_by_label("Room of proxy-2").fill("hall")
            panel.get_by_label("Room of proxy-2").press("Enter")
            site_file = tmp_path / "config/home/site.toml"
            eventually(lambda: 'zone = "hall"' in site_file.read_text())
            site_file.write_text(site_file.read_text() + '\n[[tags]]\nid = "keys"\n')
            panel.locator("#tabs").get_by_role("link", name="Model").click()
            panel.get_by_role("button", name="Train", exact=True).click()
            expect(panel.locator("#panel")).to_contain_text("Chose the nearest of 2 rooms")
            expect(panel.locator("#panel")).not_to_contain_text("learns the rest")

            def is_in_the_hall():
                for anchor, rssi in ("proxy-1", -80), ("proxy-2", -60):
                    reading = json.dumps({"tag": "keys", "rssi": rssi})
                    home_assistant.client.publish(f"rayfix/home/readings/{anchor}", reading)
                return "hall" in home_assistant.on("rayfix/home/rooms/keys")

            eventually(is_in_the_hall)
            panel.locator("#tabs").get_by_role("link", name="Live").click()
            expect(panel.locator(".rooms .stack", has_text="hall")).to_contain_text("keys")
            only_ingress_is_trusted(Client(supervisor.server_port), Client(port))
            only_the_first_user_and_those_listed_edit(supervisor)
            assert Secrets(site_file.parent).get("web", "first_user") == "1"
    assert PASSWORD not in (tmp_path / "messages").read_text() and "token=" not in (tmp_path / "messages").read_text()


def only_ingress_is_trusted(ingress, direct):
    claims = {"X-Ingress-Path": stand_in.INGRESS, "X-Forwarded-For": stand_in.ADDRESS}
    assert direct.request("GET", "/api/site", headers=claims).status == 401

    def replace_token(origin, **headers):
        headers |= {"Host": "home.example", "Origin": origin}
        return ingress.request("POST", f"{stand_in.INGRESS}/api/token", {"role": "editor"}, headers)

    assert replace_token("https://other.example").status == 403
    for answer in (
        replace_token("https://home.example"),
        replace_token("https://h.example:81", **{"X-Forwarded-Host": "h.example:81"}),
    ):
        assert answer.status == 200 and "Set-Cookie" not in answer.headers


def only_the_first_user_and_those_listed_edit(supervisor):
    ingress = Client(supervisor.server_port)
    listed = {"X-Remote-User-Id": "3", "X-Remote-User-Name": "zoë".encode()}
    for user, status in ({"X-Remote-User-Id": "2", "X-Remote-User-Name": "guest"}, 403), ({}, 403), (listed, 200):
        supervisor.user = user
        assert ingress.request("GET", f"{stand_in.INGRESS}/api/site").status == 200
        assert ingress.request("POST", f"{stand_in.INGRESS}/api/token", {"role": "viewer"}).status == status


def test_a_container_answers_at_the_address_that_its_port_is_published_on(tmp_path, port):
    with started(tmp_path, port) as wait_for:
        wait_for("token=")
        token = {"Authorization": f"Bearer {Secrets(tmp_path / 'home').get('web', 'token')}"}
        hosts = {"192.168.1.5:8000": 200, "[fd00::5]:8000": 200, "192.168.1.5.other.example": 403}
        for host, status in hosts.items():
            assert Client(port).request("GET", "/api/site", headers={"Host": host, **token}).status == status
        assert Client(port).request("GET", "/api/site", headers={"Host": "192.168.1.5:8000"}).status == 401


def test_each_of_the_add_ons_options_reaches_the_server(monkeypatch):
    monkeypatch.setenv("RAYFIX_MQTT_PASSWORD", "")
    monkeypatch.setenv("RAYFIX_EDITORS", "")
    options = {"mqtt": "mqtt://jo@broker", "mqtt_password": PASSWORD, "keep_days": 7, "max_readings": 0}
    options |= {"embed_in": ["http://ha.local:8123/lovelace"], "editors": ["jo", "al"]}
    assert options.keys() == ADD_ON["schema"].keys()
    arguments = container._add_on_options(options, "unused")
    assert arguments[:3] == ["--mqtt=mqtt://jo@broker", "--keep-days=7", "--max-readings=0"]
    assert arguments[3:] == ["--embed-in=http://ha.local:8123/lovelace", "--allow-host=ha.local:8000"]
    assert os.environ["RAYFIX_MQTT_PASSWORD"] == PASSWORD and os.environ["RAYFIX_EDITORS"] == "jo\nal"


def test_the_add_on_has_the_projects_version():
    """Home Assistant offers an update only when it changes."""
    assert ADD_ON["version"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
