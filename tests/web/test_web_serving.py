"""`serve` with its gateways, broker, webhook and log."""

import shutil
import sqlite3
import time
from contextlib import closing
from itertools import islice, repeat

import pytest
from playwright.sync_api import expect

from rayfix import load_model, load_site, train
from rayfix.deploy.flashing import flash_role
from rayfix.device import ports
from rayfix.errors import RayfixError
from rayfix.gateway.real_time import LiveSource
from rayfix.log import database
from rayfix.log.forgetting import erase_tag
from rayfix.log.writer import LogWriter
from rayfix.records import Event, Fix, Run
from rayfix.service import ports as gateway_ports
from rayfix.service import supervisor
from rayfix.site.editing import save_site, site_data
from rayfix.site.secrets import Secrets
from rayfix.sources import SourceOptions
from rayfix.web.api import model as model_api
from rayfix.web.demo import demo_station
from support.broker import Listener, Mosquitto
from support.sites import small_site
from support.tools import eventually, rayfix
from support.web import command_serving, fix, served, station_in
from support.webhooks import receiver


def change(folder, **changes):
    save_site(folder, site_data(load_site(folder)) | changes)


def test_a_replay_is_logged_as_locate_prints_and_its_alerts_go_everywhere(trained, tmp_path):
    model, walks, log = trained / "model.rayfix", trained / "walks.csv", tmp_path / "run.db"
    change(trained, alerts=[{"when": "enter", "zone": "study"}])
    with Mosquitto(tmp_path) as broker, Listener(broker) as listener, receiver() as (url, posted):
        Secrets(trained).set("alerts", "webhook", url)
        source = "--on-host", model, "--replay", walks, "--stay", "--mqtt", broker.url
        with command_serving(tmp_path / "messages", "serve", trained, "--log", log, *source) as server:
            server.wait_for_gateway("finished")
            newest, shown = server.get("tags"), server.get("alerts")["recent"]
            evidence = server.get("evidence", tag="walk-1")
        published = eventually(lambda: len(alerts := listener.json_on("rayfix/small/alerts")) == len(shown) and alerts)
    assert rayfix("export", log).stdout == rayfix("locate", model, walks).stdout
    expected = load_model(model).locate(walks).groupby("tag").last()
    assert [(fix["tag"], fix["x"]) for fix in newest] == list(expected["x"].items())
    assert sum(abs(row["rssi"] - row["expected"]) < 10 for row in evidence["anchors"]) >= 4
    told = [sorted(alert["message"] for alert in alerts) for alerts in (shown, posted, published)]
    assert told[0] == told[1] == told[2] and any("entered study" in message for message in told[0])
    assert "walk-" not in (tmp_path / "messages").read_text()


@pytest.mark.slow
def test_real_walks_replayed_raise_no_alert(real_site, tmp_path):
    site = shutil.copytree(real_site("tetam"), tmp_path / "tetam")
    train(site, "tracker", folds=0).save(site / "model.rayfix")
    with served(station_in(site, SourceOptions(on_host=site / "model.rayfix", replay=site / "walks.csv"))) as server:
        server.wait_for_gateway("finished")
        assert server.get("tags") and server.get("alerts") == {"active": [], "recent": []}


def test_a_replay_ends_the_command(trained):
    source = "--on-host", trained / "model.rayfix", "--replay", trained / "walks.csv"
    rayfix("serve", trained, *source, "--listen", "127.0.0.1:0")
    assert rayfix("export", trained / "log.db").stdout == rayfix("locate", *source[1::2]).stdout


def test_a_replay_that_cannot_be_read_ends_the_command(trained):
    source = "--on-host", trained / "model.rayfix", "--replay", trained / "site.toml"
    done = rayfix("serve", trained, *source, "--listen", "127.0.0.1:0", check=False)
    assert done.returncode == 1 and "column" in done.stderr and "Traceback" not in done.stderr


def test_the_event_stream_carries_fixes_zone_changes_and_alerts(trained, monkeypatch):
    monkeypatch.setattr("rayfix.live.tags.SETTLING_S", 0)
    change(trained, alerts=[{"when": "enter", "zone": zone} for zone in ("kitchen", "study")])
    seen = {}
    with served(demo_station(trained, trained / "model.rayfix")) as server, server.events() as events:
        while len(seen) < 5:
            seen.update([next(events)])
    assert seen.keys() == {"status", "anchors", "fixes", "event", "alert"}
    assert tuple(seen["fixes"][0]) == Fix._fields and abs(seen["fixes"][0]["time"] - time.time()) < 120


def test_the_stream_keeps_the_order_of_fixes_and_events(quiet):
    with quiet.events() as events:
        next(events)
        quiet.tell(fix("cat", 1, 1, None), Event(time.time(), "cat", "away", None), fix("cat", 1, 1, None))
        names = (name for name, _ in events if name in ("fixes", "event"))
        assert list(islice(names, 3)) == ["fixes", "event", "fixes"]


def test_old_fixes_are_deleted_with_no_gateway_and_a_shared_server_prints_its_link(trained, tmp_path):
    writer = LogWriter(trained / "log.db")
    writer.add("usb", [Fix(time.time() - days * 86_400, "t", 1, 1, "1", None, 1, 0) for days in (40, 20)])
    writer.close()
    options = "--port", tmp_path / "unplugged", "--keep-days", 30, "--allow-host", "https://map.example"
    with command_serving(tmp_path / "messages", "serve", trained, *options) as server:
        token = Secrets(trained).get("web", "token")
        eventually(lambda: len(server.get("history/fixes", token=token)) == 1)
        assert "no port" in server.get("status", token=token)["gateway"]["message"]
    messages = (tmp_path / "messages").read_text()
    assert f"https://map.example/?token={token}" in messages and "\N{FULL BLOCK}" in messages


def test_the_port_is_lent_to_flash_and_an_unplugged_gateway_is_an_alert(trained, boards, tmp_path):
    change(trained, alerts=[{"when": "gateway_silent", "seconds": 0.5}])
    model = (trained / "model.rayfix").rename(trained / "own-name.rayfix")
    port = boards.plug("gateway")
    rayfix("flash", trained, "--role", "gateway", "--port", port)
    with served(station_in(trained, SourceOptions([port]))) as server:
        server.wait_for_gateway()
        for other in ("monitor",), ("serve", trained, "--log", tmp_path / "other.db", "--listen", "127.0.0.1:0"):
            assert "in use" in rayfix(*other, "--port", port, check=False).stderr
        rayfix("flash", model, "--port", port)
        status = eventually(lambda: (status := server.get("status"))["model"] and status)
        assert status["gateway"]["model"] == status["model"]["hash"] == load_model(model).hash

        def silent():
            return [alert for alert in server.get("alerts")["active"] if alert["kind"] == "gateway_silent"]

        assert not silent()
        boards.unplug("gateway")
        eventually(silent)
        boards.plug("gateway")
        eventually(lambda: not silent())
    with closing(sqlite3.connect(trained / "log.db")) as log:
        assert log.execute("SELECT active FROM alerts WHERE kind = 'gateway_silent'").fetchall() == [(1,), (0,)]


def test_a_gateway_is_found_when_plugged_in_and_kept_while_a_reader_is_flashed(trained, boards, monkeypatch, visit):
    plugged = []
    for module in gateway_ports, model_api, ports:
        monkeypatch.setattr(module, "board_ports", lambda: list(plugged))
    with served(station_in(trained, SourceOptions())) as server:
        user = visit(server.url)
        expect(user.panel).to_contain_text("No gateway is plugged in")
        user.page.close()
        plugged.append(boards.plug("gateway"))
        eventually(lambda: "No rayfix gateway answers" in server.get("status")["gateway"]["message"])
        assert (job := server.run_job("flash"))["state"] == "done", job
        server.wait_for_gateway()
        assert server.request("POST", "/api/flash", {"role": "reader", "anchor": "a2"}).status == 400
        plugged.append(boards.plug("reader"))
        assert "a2 reached the gateway" in server.run_job("flash", role="reader", anchor="a2")["message"]
        eventually(lambda: [row["anchor"] for row in server.get("anchors") if row["state"] == "up"] == ["a2"])


def test_one_gateway_that_is_missing_at_the_start_does_not_hold_up_the_other(trained, boards, tmp_path):
    change(trained, alerts=[{"when": "gateway_silent", "seconds": 0.1}])
    first, second, link = boards.plug("first"), boards.plug("second"), tmp_path / "later"
    for number, port in enumerate([first, second]):
        flash_role(small_site(tmp_path / f"site-{number}"), "gateway", port)  # a site each, for a UDP port each

    def running():
        return {beat["gateway"] for beat in server.get("status")["gateway"]["heartbeats"]}

    with served(station_in(trained, SourceOptions([first, str(link)]))) as server:
        eventually(lambda: running() == {first})
        assert str(link) in eventually(lambda: server.get("alerts")["active"])[0]["message"]
        link.symlink_to(second)
        eventually(lambda: running() == {first, str(link)} and not server.get("alerts")["active"])


def test_a_board_that_the_log_knows_as_the_gateway_is_called_until_it_answers(trained, boards, monkeypatch):
    port, calls = boards.plug("gateway"), []

    def no_answer(source):
        calls.append(source.name)
        raise RayfixError("no answer")

    monkeypatch.setattr(LiveSource, "_follow", no_answer)
    monkeypatch.setattr(gateway_ports, "board_ports", lambda: [port])
    monkeypatch.setattr(supervisor, "RETRY_S", 0.01)
    with closing(LogWriter(trained / "log.db")) as writer:
        writer.add(port, [Run(time.time(), port, "model", load_site(trained).legend())])
    with served(station_in(trained, SourceOptions())):
        eventually(lambda: len(calls) > 2)


def test_an_alert_stays_on_when_the_log_is_moved_away_for_a_new_one(quiet, trained):
    quiet.edit(alerts=[{"when": "enter", "zone": "study"}])
    eventually(lambda: quiet.tell(fix("cart", 8, 1, "study")) or quiet.get("alerts")["recent"])
    quiet.station.session.flush()  # or the cart's last fix might go to the new log
    eventually(lambda: quiet.station.logged_tags)
    (trained / "log.db").rename(trained / "january.db")
    eventually(lambda: quiet.tell(fix("dog", 1, 1)) or quiet.station.logged_tags == {"dog"})
    assert [alert["tag"] for alert in quiet.get("alerts")["active"]] == ["cart"]


def test_a_locked_log_is_shown_and_outlasted_even_by_an_edit_that_restarts_the_gateway(quiet, trained, monkeypatch):
    monkeypatch.setattr(database, "LOCK_PATIENCE_S", 0.1)
    with closing(sqlite3.connect(trained / "log.db", timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        quiet.tell(fix("cart", 1, 1))
        assert "is locked" in eventually(lambda: quiet.get("status")["problem"])
        quiet.edit(tags=[{"id": "cart"}])
        eventually(lambda: quiet.station.supervisor.target.depends_on[1])
    quiet.wait_for_gateway()
    eventually(lambda: quiet.get("history"))
    assert quiet.station.failure is None


def test_alerts_outlast_a_restart_and_a_tag_that_left_meanwhile_is_noticed(trained):
    change(trained, tags=[{"id": "cart"}, {"id": "dog"}], alerts=[{"when": "leave", "zone": "study"}])

    def after(server, **zones):
        fixes = [Fix(time.time(), tag, 1, 1, "1", zone, 1, 0) for tag, zone in zones.items()]
        server.station.session.publish(*fixes)
        eventually(lambda: {fix["tag"]: fix["zone"] for fix in server.get("tags")} == zones)

    def active(server):
        return [alert["message"] for alert in server.get("alerts")["active"]]

    change(trained, away_after=3600)
    with served(station_in(trained)) as server:
        after(server, cart="study", dog="study")
        after(server, cart="kitchen", dog="study")
        eventually(lambda: server.get("alerts")["recent"])
    with served(station_in(trained)) as server:
        assert active(server) == ["cart left study"]
        after(server, cart="study", dog="kitchen")
        eventually(lambda: active(server) == ["dog left study"])


def test_a_board_that_was_found_before_is_missed_after_a_restart_and_the_webhook_is_told_once(trained, monkeypatch):
    monkeypatch.setattr(gateway_ports, "board_ports", list)
    change(trained, alerts=[{"when": "gateway_silent", "seconds": 0.1}])
    with closing(LogWriter(trained / "log.db")) as writer:
        writer.add("usb", [Run(time.time(), "usb", "model", load_site(trained).legend())])
    for failures, delivered in (repeat(503), 0), ((), 1), ((), 0):
        with receiver(failures) as (url, posted):
            Secrets(trained).set("alerts", "webhook", url)
            with served(station_in(trained, SourceOptions())) as server:
                eventually(lambda: server.get("alerts")["active"])
                if failures:
                    assert "webhook isn't getting" in eventually(lambda: server.get("status")["problem"])
        assert [body["message"] for body in posted] == delivered * ["The gateway on usb is silent"]


def test_an_alert_that_an_edit_ends_is_logged_though_the_edit_restarts_the_gateway(trained):
    change(trained, tags=[{"id": "cart"}], alerts=[{"when": "enter", "zone": "study"}], away_after=3600)
    with served(station_in(trained)) as server:
        server.station.session.publish(Fix(time.time(), "cart", 8, 1, "1", "study", 1, 0))
        eventually(lambda: server.get("alerts")["recent"])
        server.edit(tags=[])
        eventually(lambda: server.get("alerts")["recent"][0]["message"] == "No longer watched: cart entered study")


def test_an_erased_tag_leaves_nothing_in_memory_to_be_shown_or_logged_again(trained):
    change(trained, tags=[{"id": "resident"}], alerts=[{"when": "enter", "zone": "study"}], away_after=3600)
    with served(station_in(trained)) as server:
        server.station.session.publish(Fix(time.time(), "resident", 8, 1, "1", "study", 1, 0))
        eventually(lambda: server.get("alerts")["recent"] and server.station.logged_tags)
        erase_tag(trained / "log.db", "resident")
        eventually(lambda: server.get("alerts") == {"active": [], "recent": []} and not server.get("tags"))
        server.edit(tags=[], alerts=[])
        eventually(lambda: not server.station.supervisor.target.depends_on[1])
    assert b"resident" not in b"".join(path.read_bytes() for path in trained.glob("log.db*"))
