"""With a real Mosquitto: neither an outage nor a start says anything about people."""

import contextlib
import shutil
import signal
from itertools import product

import pytest

from rayfix import load_site
from rayfix.deploy.flashing import FlashOptions, flash_role
from rayfix.deploy.roles import RadioOptions
from rayfix.log.database import snapshot
from rayfix.radio.simulator import Simulator
from rayfix.service.alerting import raise_alerts
from rayfix.site.editing import save_site, site_data
from rayfix.site.secrets import Secrets
from rayfix.sources import LogOptions, SourceOptions, open_session
from support.broker import Listener
from support.nodes import Nodes, running
from support.radio_boards import Boards
from support.radios import FLAGS, address
from support.tools import eventually
from support.web import served, station_in
from support.webhooks import receiver

pytestmark = pytest.mark.usefixtures("quickly")

STUDY, KITCHEN = (8.5, 3.0), (1.5, 3.0)
RULES = [
    {"when": "leave", "zone": "study"},
    {"when": "stay", "zone": "study", "seconds": 0.5},
    {"when": "gateway_silent", "seconds": 1},
    {"when": "anchor_down", "seconds": 1.5},
]


@pytest.fixture
def folder(quick_model, tmp_path):
    folder = shutil.copytree(quick_model.parent, tmp_path / "site")
    change(folder, tags=[{"id": "cart", "mac": address(1).hex()}], alerts=RULES, network={"discovery": "127.0.0.1"})
    return folder


def change(folder, **changes):
    return save_site(folder, site_data(load_site(folder)) | changes)


def logged(folder, query):
    with snapshot(folder / "log.db") as database:
        return database.execute(query).fetchall()


def active(server):
    return [alert["message"] for alert in reversed(server.get("alerts")["active"])]


def assert_held_through(outage, server, heard, cause):
    """The cart rests in the study, with its stay alert on, through an outage that outlasts `away_after`."""
    stay = eventually(lambda: active(server))
    cart = server.station.state.tags.by_name["cart"]
    with outage:
        eventually(lambda: not cart.fixes and len(active(server)) > 1)  # the gateway has given it up
        assert active(server)[:1] == stay and cause in active(server)[1]
        assert server.get("status")["gateway"]["state"] in ("deaf", "silent")
        assert server.get("tags")[0]["state"] != "away"
    eventually(lambda: cart.fixes and cart.known_at >= cart.settles_at and active(server) == stay)
    server.wait_for_gateway()
    server.station.session.flush()
    assert logged(server.station.sites.folder, "SELECT kind, zone FROM events") == [("enter", "study")]
    assert {event["kind"] for event in heard.json_on("rayfix/small/events")} <= {"enter"}
    assert "not_home" not in heard.on("rayfix/small/presence/cart") + heard.on("rayfix/small/rooms/cart")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("stopped", "MQTT broker"),
        ("frozen", "MQTT broker"),
        pytest.param("nodes", "Every anchor", marks=pytest.mark.slow),
    ],
)
def test_an_outage_is_one_alert_that_names_its_cause(folder, mosquitto, fault, cause):
    @contextlib.contextmanager
    def outage():
        anchors = load_site(folder).anchor_ids
        begin, end = {
            "stopped": (mosquitto.__exit__, mosquitto.__enter__),
            "frozen": (lambda: mosquitto.signal(signal.SIGSTOP), lambda: mosquitto.signal(signal.SIGCONT)),
            "nodes": (lambda: nodes.set_online(anchors, False), lambda: nodes.set_online(anchors, True)),
        }[fault]
        begin()
        try:
            yield
        finally:
            end()

    source = SourceOptions(on_host=folder / "model.rayfix", mqtt=mosquitto.url)
    with mosquitto, Listener(mosquitto, "rayfix/#") as heard, receiver() as (url, posted):
        Secrets(folder).set("alerts", "webhook", url)
        with (
            Nodes(mosquitto, load_site(folder), {"cart": STUDY}) as nodes,
            served(station_in(folder, source)) as server,
        ):
            assert_held_through(outage(), server, heard, cause)
    kind = "anchor_down" if fault == "nodes" else "gateway_silent"
    assert [(body["kind"], body["active"]) for body in posted] == [("stay", True), (kind, True), (kind, False)]


def test_a_board_passes_readings_to_the_computer_and_its_restart_with_no_reader_is_one_alert(
    folder, mosquitto, tmp_path, monkeypatch
):
    site, readers = change(folder, alerts=[*RULES[:2], RULES[3]]), ["a4", "a5", "a6"]
    levels = dict(zip(site.anchor_ids, map(round, Simulator(site).mean_dbm([STUDY], [0])[0]), strict=True))

    @contextlib.contextmanager
    def outage():
        for name in "gateway", *readers:
            boards.unplug(name)
        boards.plug("gateway")
        yield
        for name in readers:
            boards.plug(name)

    with Boards(tmp_path / "boards", monkeypatch) as boards, mosquitto, Listener(mosquitto, "rayfix/#") as heard:
        flash_role(site, "gateway", port := boards.plug("gateway"))
        source = SourceOptions([port], folder / "model.rayfix", mqtt=mosquitto.url)
        with served(station_in(folder, source)) as server:
            server.wait_for_gateway()
            assert {anchor["state"] for anchor in server.get("anchors")} == {"unknown"}
            for name in readers:
                flash_role(site, "reader", boards.plug(name), FlashOptions(radio=RadioOptions(anchor=name)))
            boards.senders["cart"] = lambda: (address(1), FLAGS, {name: levels[name] for name in readers})
            assert_held_through(outage(), server, heard, "no reader is calling")
    assert heard.json_on("rayfix/small/tags/cart")[-1]["zone"] == "study"
    assert logged(folder, "SELECT DISTINCT anchor, rssi FROM readings ORDER BY 1") == [(a, levels[a]) for a in readers]


def test_starting_and_restarting_with_resting_tags_raise_nothing_and_a_real_move_still_does(folder, mosquitto):
    spots = product([0.5, 1.0, 1.5, 2.0, 2.5, 7.5, 8.0, 8.5, 9.0, 9.5], [1 + 0.4 * step for step in range(10)])
    places = {f"tag-{number}": spot for number, spot in enumerate(spots)}
    rules = [{"when": "leave", "zone": zone} for zone in ("kitchen", "study")]
    site = change(folder, tags=[{"id": tag} for tag in places], alerts=rules)
    source = SourceOptions(on_host=folder / "model.rayfix", mqtt=mosquitto.url)

    def have_settled():
        tags = session.state.present().values()
        return len(tags) == len(places) and all(tag.known_at > tag.settles_at + 0.5 for tag in tags)

    with mosquitto, Nodes(mosquitto, site, places, every_s=1) as nodes:
        for is_last in False, True:
            session = open_session(source, LogOptions(folder / "log.db"), site)
            watcher = raise_alerts(session, source, folder / "log.db", tell_of_tags=True)
            with running(session):
                eventually(have_settled)
                assert watcher.active() == []
                if is_last:
                    nodes.move(places | {"tag-0": STUDY})
                    eventually(watcher.active)
    assert logged(folder, "SELECT message FROM alerts") == [("tag-0 left kitchen",)]
    assert logged(folder, "SELECT count(*) FROM events WHERE tag != 'tag-0'") == [(len(places) - 1,)]
