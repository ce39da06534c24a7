"""The page's question about a moved anchor, and the links that a server gathers."""

import time

import pytest
from playwright.sync_api import expect

from rayfix import load_site
from rayfix.enrolment.readers import reader_identity
from rayfix.live.state import LiveState
from rayfix.outputs import links as output
from rayfix.records import Link, Stranger
from rayfix.site.links import links_revision, read_links
from rayfix.sources import SourceOptions
from rayfix_firmware.radio.identity import ibeacon_advertisement
from support.broker import Listener, Mosquitto
from support.tools import eventually
from support.web import served, station_in


def test_the_page_asks_about_a_dragged_anchor_and_one_moved_by_hand(quiet, trained, visit):
    user = visit(quiet.url + "#site")
    banners = user.page.locator("#banners")
    user.press("Anchors")
    user.drag((0.5, 0.5), (8, 4))
    expect(banners).to_contain_text("a1 isn't where it was for the survey")
    user.open("Model")
    expect(user.panel).to_contain_text("Unknownexpected error")
    user.press("The reader moved")
    expect(banners).not_to_contain_text("isn't where")
    assert load_site(trained).move_times == {"a1": pytest.approx(time.time(), abs=600)}
    path = trained / "site.toml"
    path.write_text(path.read_text().replace("x = 6.0", "x = 8.5"))
    expect(banners).to_contain_text("a4 isn't where it was for the survey")
    user.press("The drawing was wrong")
    expect(banners).not_to_contain_text("isn't where")
    assert load_site(trained).anchors[3].moved is False


def test_links_come_by_every_way_in_and_no_reader_is_a_tag_or_a_stranger(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(output, "ROUND_S", 0.2)
    records, beacon = [], ibeacon_advertisement(reader_identity(b"key", "a4")).hex()
    plain = [
        {"tag": "a2"},
        {"address": "C30000123456"},
        {"data": beacon, "address": "c3:99:99:99:99:99"},
        {"tag": "post"},
    ]
    nodes = {"node:a5": {"rssi": -81.5, "rxAdj": 20}, "iBeacon:e5ca1ade-f007-ba11-0000-000000000000-1-2": {"rssi": -60}}

    def heard():
        server.request("POST", "/api/readings", [one | {"anchor": "a1", "rssi": -70} for one in plain])
        for device, report in nodes.items():
            publisher.publish(f"espresense/devices/{device}/a6", report)
        return len(found := read_links(load_site(trained))) == 5 and found

    with Mosquitto(tmp_path) as broker, Listener(broker) as publisher:
        source = SourceOptions(on_host=trained / "model.rayfix", mqtt=broker.url)
        with served(station_in(trained, source, subscribers=[records.extend])) as server:
            anchors = server.get("site")["site"]["anchors"]
            anchors[2]["mac"] = "c3:00:00:12:34:56"
            server.edit(anchors=anchors, tags=[{"id": "post", "x": 2, "y": 3}])
            eventually(lambda: server.station.state.site.tags)
            found = eventually(heard)
            assert {row["tag"] for row in server.get("tags")} <= {"post"}
            assert not server.get("status")["problem"]
    wanted = {(sender, "a1"): -70 for sender in ("a2", "a3", "a4", "post")} | {("a5", "a6"): -61.5}
    assert {pair: level.dbm for pair, level in found.items()} == wanted
    assert not [record for record in records if isinstance(record, Stranger)]


def test_the_file_follows_a_new_board_and_ignores_a_passer_by(trained, monkeypatch):
    monkeypatch.setattr(output, "ROUND_S", 0)
    site = load_site(trained)
    keeper = output.LinksOutput(state := LiveState(site), site)

    def rounds(count, dbm, senders=("a2", "a3", "a4", "a5")):
        for _ in range(count):
            keeper.write([Link(0, sender, "a1", dbm, 10) for sender in senders])
        return {sender: level.dbm for (sender, _), level in read_links(state.site).items()}

    assert not links_revision(site)
    assert rounds(4, -60)["a2"] == -60 and (revision := links_revision(site))
    assert rounds(2, -75)["a2"] == -60 and links_revision(site) == revision
    assert rounds(5, -75)["a2"] == -75
    keeper = output.LinksOutput(state, site)
    assert rounds(8, -75)["a2"] == -75 and read_links(site)["a2", "a1"].first_dbm == -60, "also after a restart"
    moved = site.anchors[1].model_copy(update={"x": 4.0})
    state.site = site.model_copy(update={"anchors": (site.anchors[0], moved, *site.anchors[2:])})
    assert rounds(1, -50) == {"a2": -50, "a3": -75, "a4": -75, "a5": -75}, "a moved anchor's links start anew"
    assert set(rounds(output.ROUNDS, -50, ["a2"])) == {"a2"}
    (trained / "links.csv").write_text("my notes\n")
    keeper.write([Link(0, "a2", "a1", -60, 10)])
    assert "links.csv" in keeper.error and (trained / "links.csv").read_text() == "my notes\n"
