"""`rayfix update` and the page, on MicroPython processes that lose packets and power."""

import threading

import pytest

from rayfix.deploy import mailing, radio_settings, updating
from rayfix.deploy.confirming import find_trouble, parse_summary
from rayfix.deploy.flashing import FlashOptions, flash_role
from rayfix.deploy.member_update import State
from rayfix.deploy.roles import RadioOptions
from rayfix.site.editing import save_site, site_data
from rayfix.site.secrets import Secrets
from rayfix_firmware.radio import updater
from support.boards import change_launcher, read_line
from support.radios import make_site
from support.tools import eventually, rayfix
from support.updates import Lab


@pytest.fixture
def lab(boards, tmp_path, monkeypatch):
    """Boards restart at once, and a loaded machine runs into no time limit."""
    change_launcher(monkeypatch, RESTART_DELAY_MS=0)
    monkeypatch.setattr(mailing, "RESEND_S", 0.5)
    monkeypatch.setattr(mailing, "SILENCE_S", 60)
    monkeypatch.setattr(radio_settings, "ROUTE_MS", 30_000)
    return lambda readers=1, **more: Lab(boards, tmp_path, monkeypatch, readers, **more)


def states(result):
    return [outcome.state for outcome in result.outcomes.values()]


def test_new_firmware_and_settings_arrive_through_lost_packets_and_power_cuts(lab):
    lab = lab(3, is_lossy=True)
    lab.set(scan_percent=70)
    lab.change_firmware("console.py", "_MOST_DISCARDED = 1024", "_MOST_DISCARDED = 1024\nFIXED = 'a new release'")
    for action, victims in (updater.WRITE, ["a1"]), (updater.KEEP, ["a2"]):
        lab.before(action, lambda name, victims=victims: name in victims and lab.cut_power(victims.pop()))
    assert states(lab.update()) == [State.UPDATED] * 3
    for name in lab.names:
        assert lab.settings(name)["radio"]["scan_percent"] == 70
        assert b"a new release" in (lab.kept(name) / "rayfix_firmware/radio/console.mpy").read_bytes()
        assert len(list(lab.kept(name).parent.glob("*/bundle.json"))) == 1
    lab.cut_power("a0")
    assert lab.update().lines() == ["0 readers updated, 3 up to date already."]


def test_a_reader_that_cannot_reach_the_gateway_afterwards_goes_back_by_itself(lab):
    lab = lab(2)
    before = lab.settings("a0")
    lab.change_firmware("packets.py", "PROTOCOL = 2", "PROTOCOL = 99")
    lab.monkeypatch.setattr(updating, "MOST_FAILURES", 1)
    lab.monkeypatch.setattr(radio_settings, "ROUTE_MS", 500)
    result = lab.update()
    assert states(result) == [State.FAILED, State.OUTDATED] and not result.is_complete
    assert "a0: went back to the version it had: it didn't reach the gateway" in result.lines()[1]
    assert lab.settings("a0") == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "old", "new", "reason"),
    [
        ("reader.py", "PASS_MS = 5", "PASS_MS = undefined", "NameError"),
        ("ble.py", 'self.fault = ""', 'self.fault = "broken"', "its radio didn't work"),
    ],
)
def test_a_version_that_crashes_or_breaks_the_radio_is_not_kept(lab, module, old, new, reason):
    lab = lab()
    before = lab.settings("a0")
    lab.change_firmware(module, old, new)
    assert reason in lab.update().lines()[1] and lab.settings("a0") == before


@pytest.mark.slow
def test_an_update_that_was_stopped_during_a_trial_gives_way_to_the_next(lab):
    lab, stop, stops = lab(), threading.Event(), [1]
    lab.set(scan_percent=70)
    lab.before(updater.KEEP, lambda name: stops and stops.pop() and stop.set())
    assert not lab.update(stop).is_complete and lab.settings("a0")["radio"]["scan_percent"] == 100
    lab.set(scan_percent=80)
    assert lab.update().is_complete and lab.settings("a0")["radio"]["scan_percent"] == 80


@pytest.mark.slow
def test_a_new_wifi_password_and_port_are_given_out_before_the_network_has_them(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(radio_settings, "VIRTUAL_BOARD", "none")
    monkeypatch.setattr(radio_settings, "WIFI_ROUTE_MS", 4000)
    (tmp_path / "lab").mkdir()
    store = Secrets(tmp_path / "lab")
    store.set("wifi", "ssid", "home")
    store.set("wifi", "password", "old password")
    lab = lab()
    store.set("wifi", "password", "new password")
    lab.set(port=lab.settings("a0")["links"][0]["gateway"][1] + 1)
    result = lab.update()
    assert result.is_complete and "a0: the new Wi-Fi or link settings don't lead" in result.lines()[1]

    for name in lab.ports:
        lab.boards.surround(name, networks={"home": "new password"})
    flash_role(lab.folder, "gateway", lab.ports["gateway"])
    eventually(lambda: not (lab.kept("a0") / "route.json").exists())
    assert not [path for path in lab.kept("a0").parent.rglob("*.json") if "old password" in path.read_text()]
    assert lab.update().lines() == ["0 readers updated, 1 up to date already."]


def test_the_command_strikes_off_a_stolen_reader_and_updates_the_rest(lab):
    lab = lab(2)
    lab.set(scan_percent=70)
    assert "the site has no reader 'a9': use one of a0, a1" in lab.command("--strike-off", "a9").stderr
    done = lab.command("--strike-off", "A0")
    assert (done.returncode, done.stdout) == (0, "1 reader updated, 0 up to date already.\n"), done.stderr
    assert [lab.settings(name)["radio"]["scan_percent"] for name in lab.names] == [100, 70]
    lab.cut_power("gateway")

    def trouble():
        return find_trouble(parse_summary(read_line(lab.ports["a0"], "rayfix: member").encode()))

    eventually(lambda: "is struck off" in str(trouble()))
    lab.ports["spare"] = lab.boards.plug("spare")
    lab.flash("a0", "spare")


@pytest.mark.slow
def test_a_tag_that_scans_is_updated_and_one_that_is_away_is_no_failure(boards, tmp_path):
    points, tags = [{"id": "hall", "mac": "a42bb0000001"}], [{"id": "trolley"}, {"id": "away"}]
    site = save_site(tmp_path / "lab", make_site(points, tags, network={"discovery": "127.0.0.1"}))
    gateway, tag = flash_role(site, "gateway", boards.plug("gateway")), boards.plug("tag")
    boards.surround("tag", points={}, scan_ms=1500)
    flash_role(site, "tag", tag, FlashOptions(radio=RadioOptions(tag="trolley")))
    save_site(site.folder, site_data(site) | {"network": {"discovery": "127.0.0.1", "port": 20_001}})
    assert rayfix("update", site.folder, "--port", gateway).stdout.startswith("1 reader updated, 0 up to date already.")
