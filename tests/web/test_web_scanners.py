"""A new site from Home Assistant's scanners. The test speaks for the integration, which tests/home_assistant runs."""

from playwright.sync_api import expect

from rayfix import drops
from rayfix.inputs import scanners
from rayfix.site.loading import load_site
from rayfix.sources import SourceOptions
from support.broker import Listener, Mosquitto
from support.tools import eventually
from support.web import served, station_in

REPORTS = [
    {"address": "AA:00:00:00:00:01", "up": True, "name": "<b>Fridge</b>", "area": "Küche", "floor": "Ground"},
    {"address": "AA:00:00:00:00:02", "up": True, "name": "Bedside", "area": "Bedroom", "floor": "Upstairs"},
    {"address": "AA:00:00:00:00:03", "up": True, "name": "x" * 200, "area": "Hall", "floor": None},
    {"address": "AA:00:00:00:00:04", "up": True, "name": "Spare", "area": None},
    {"address": "AA:00:00:00:00:05", "up": False, "name": "Unplugged", "area": "Shed"},
]


def test_scanners_become_anchors_in_their_rooms_and_are_down_once_reports_stop(tmp_path, visit, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    with (
        Mosquitto(tmp_path) as broker,
        Listener(broker) as assistant,
        served(station_in(folder, SourceOptions(mqtt=broker.url, no_board=True))) as server,
    ):

        def report():
            assistant.publish("rayfix/scanners", REPORTS)
            return {row["state"] for row in server.get("anchors")[:3]}

        eventually(report)
        before = drops.totals["mqtt_unreadable"]
        for payload in "{", '{"up": true}', '[{"address": "", "up": true}]':
            assistant.publish("rayfix/scanners", payload)
        eventually(lambda: drops.totals["mqtt_unreadable"] == before + 3)
        visitor = visit(server.url)
        visitor.press("Anchors")
        expect(visitor.panel.get_by_text("<b>Fridge</b>")).to_be_visible()
        visitor.press("Add 3 scanners from Home Assistant")
        eventually(lambda: report() == {"up"})
        site = load_site(folder)
        floors = {floor.id: floor.name for floor in site.floors}
        assert [(one.id, one.name, one.zone, floors[one.floor]) for one in site.anchors] == [
            ("aa:00:00:00:00:01", "<b>Fridge</b>", "Küche", "Ground"),
            ("aa:00:00:00:00:02", "Bedside", "Bedroom", "Upstairs"),
            ("aa:00:00:00:00:03", None, "Hall", "Ground"),
        ]
        assert [row["name"] for row in server.get("anchors")[3:]] == ["Spare"]
        monkeypatch.setattr(scanners, "SILENT_S", 0.5)
        eventually(lambda: {row["state"] for row in server.get("anchors")[:3]} == {"down"})
