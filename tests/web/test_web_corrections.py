"""Mistakes on the Site and Survey pages can be corrected, and no refusal is silent. In Chromium."""

import math
import re
import time

import pytest
from PIL import Image
from playwright.sync_api import expect

from rayfix import load_site
from rayfix.records import Reading
from rayfix.site.editing import save_site, site_data
from rayfix.site.secrets import Secrets
from rayfix.site.survey import read_survey
from support.sites import small_plan
from support.tools import eventually
from support.web import PHONE, fix, served, station_in

POINTS = [(1, 1), (2, 4), (8, 1), (9, 5)]
UUID = "e2c56db5-dffb-48d2-b060-d0f5a71096e0"


@pytest.fixture
def home(tmp_path):
    """The small plan with a tag, a rule, four surveyed points and a surveyed room. The survey names no floor."""
    more = {"tags": [{"id": "jo", "name": "Jo"}], "alerts": [{"when": "enter", "zone": "kitchen", "tags": ["jo"]}]}
    save_site(tmp_path, site_data(small_plan()) | more)
    places = [f"{x},{y}," for x, y in POINTS] + [",,kitchen"]
    rows = [f"{10 * index + second},jo,a1,-60,{place}" for index, place in enumerate(places) for second in (0, 5)]
    (tmp_path / "survey.csv").write_text("\n".join(["time,tag,anchor,rssi,x,y,zone", *rows, ""]))
    return tmp_path


@pytest.fixture
def server(home):
    with served(station_in(home)) as server:
        yield server


def surveyed(home):
    rows = read_survey(load_site(home)).dropna(subset="x").drop_duplicates(["x", "y"])
    return list(zip(rows["x"].round(1), rows["y"].round(1), strict=True))


def files(home):
    return {path.name: path.read_bytes() for path in home.iterdir() if path.suffix in (".toml", ".csv")}


def undo(user, label):
    expect(user.panel).to_contain_text(f"Undo: {label}")
    user.press("Undo the last change")
    expect(user.toasts).to_contain_text(f"Undone: {label}")


def test_a_refused_edit_is_explained_and_the_work_is_kept(server, home, visit):
    user = visit(server.url + "#site")
    user.press("Zones")
    user.type("Name of study", "kitchen")
    expect(user.toasts).to_contain_text("Not saved: two zones are called 'kitchen'")
    expect(user.page.get_by_label("Name of study")).to_have_value("study")

    user.press("Walls")
    user.press("Outline", exact=True)
    user.tap((0.5, 0.5), (9.5, 0.5), (0.5, 5.5), (9.5, 5.5), (0.5, 0.5))
    expect(user.toasts).to_contain_text("Not saved: the outline crosses itself")
    for _ in range(2):
        user.press("Undo the last change")
    user.tap((9.5, 5.5), (0.5, 5.5))
    user.page.route("**/api/site", lambda route: route.abort(), times=1)
    user.press("Finish")
    expect(user.toasts).to_contain_text("Not saved: can't reach rayfix")
    user.press("Finish")
    expect(user.panel).to_contain_text("changing the outline")
    floor = load_site(home).floors[0]
    assert [(round(x, 1), round(y, 1)) for x, y in floor.outline] == [(0.5, 0.5), (9.5, 0.5), (9.5, 5.5), (0.5, 5.5)]
    assert len(floor.walls) == 2


def test_the_survey_and_the_rules_follow_each_edit_and_undo_outlives_a_reload(server, home, visit):
    Image.new("RGB", (100, 60), "grey").save(home / "floor.png")
    server.edit(
        floors=[server.get("site")["site"]["floors"][0] | {"plan": {"image": "floor.png", "metres_per_pixel": 0.1}}]
    )
    original, user = files(home), visit(server.url + "#site")
    user.press("Set the scale")
    user.tap((0, 3), (10, 3))
    user.type("How many metres is that?", "5")
    expect(user.panel).to_contain_text("5.0 m wide")
    assert surveyed(home) == [(x / 2, y / 2) for x, y in POINTS]
    user.type("Name of a new floor", "2")
    user.press("Remove floor 1")
    expect(user.dialog).to_contain_text(re.compile("6 anchors.*2 zones.*jo enters kitchen.*10 survey readings"))
    user.press("Cancel")
    user.press("Floor 1", exact=True)

    user.press("Anchors")
    user.type("Name of a1", "door")
    user.press("Change the id")
    user.press("Zones")
    user.type("Name of kitchen", "galley")
    expect(user.panel).to_contain_text("renaming the zone")
    assert read_survey(load_site(home)).iloc[-1][["anchor", "zone", "floor"]].tolist() == ["door", "galley", "1"]
    user.press("Remove galley")
    expect(user.dialog).to_contain_text(re.compile("jo enters galley.*2 survey readings of the room galley"))
    user.press("Go ahead")
    expect(user.panel).to_contain_text("1 zone")
    assert not load_site(home).alerts and (home / "survey.undone.csv").read_text().count("galley") == 2

    user.page.reload()
    for label in "removing the zone", "renaming the zone", "renaming the anchor", "adding floor 2", "rescaling":
        undo(user, label)
    assert files(home) == original


def test_floors_are_lined_up_and_keep_their_own_drawings(server, home, visit):
    def look(x, y):
        left, top = user.pixel(x, y)
        return user.page.screenshot(clip={"x": left - 12, "y": top - 12, "width": 24, "height": 24})

    user = visit(server.url + "#site")
    user.press("Floor plan")
    view = user.pixel(5, 3)
    user.type("Name of a new floor", "2")
    user.type("Name of floor 2", "Attic")
    expect(user.page.locator(".floors [aria-pressed=true]")).to_have_text("Attic")
    assert look(5, 1) != look(3, 1), "the wall below shows through"
    assert user.pixel(5, 3)[0] == view[0]

    user.press("Walls")
    user.tap((1, 1), (4, 1), (4, 4))
    expect(user.page.locator(".coordinates")).to_have_text(re.compile(r"x (3\.9|4\.0)\d, y (3\.9|4\.0)\d"))
    user.press("Floor 1", exact=True)
    expect(user.page.get_by_role("button", name="Finish")).to_have_count(0)
    user.press("Attic", exact=True)
    user.press("Finish")
    user.press("Floor 1", exact=True)
    eventually(lambda: load_site(home).floors[1].outline)
    assert load_site(home).floors[0] == small_plan().floors[0]

    user.press("Attic", exact=True)
    user.press("Anchors")
    user.page.get_by_label("Name of the next anchor").fill("A1")
    user.tap((3, 2))
    expect(user.dialog).to_contain_text("a1 is already at x 0.50, y 0.50 on Floor 1")
    user.press("Cancel")
    user.press("Floor plan")
    user.press("Line up")
    user.drag((2, 2), (1, 1))
    eventually(lambda: math.dist(load_site(home).floors[1].outline[0], (0, 0)) < 0.05)
    assert load_site(home).anchors == small_plan().anchors and surveyed(home) == POINTS


def test_a_finger_closes_no_door_moves_nothing_in_a_pinch_and_acts_once(server, home, visit):
    floor = {"id": "1", "outline": [[0, 0], [24, 0], [24, 14], [0, 14]], "walls": [[[12, 0], [12, 7]]]}
    server.edit(floors=[floor])
    user = visit(server.url + "#site", **PHONE)
    user.press("Walls")
    user.touch((12, 7.8), (12, 12), (16, 12), (16, 7.8), (12.9, 7.8))
    user.double_tap("Finish")
    expect(user.panel).to_contain_text("2 walls")
    wall = load_site(home).floors[0].walls[1]
    assert math.dist(wall[0], (12, 7)) > 0.7 and math.dist(wall[0], wall[-1]) > 0.8
    expect(user.page.get_by_role("button", name="Finish")).to_have_count(0)

    user.press("Anchors")
    before, (left, top) = load_site(home), user.pixel(4, 3)
    screen = user.page.context.new_cdp_session(user.page)
    for kind, offsets in ("Start", [0]), ("Move", [-15]), ("Start", [-15, 60]), ("Move", [-40, 90]), ("End", []):
        fingers = [{"x": left + offset, "y": top, "id": finger} for finger, offset in enumerate(offsets)]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
    assert user.pixel(5, 3)[0] - user.pixel(4, 3)[0] > 20, "it has zoomed in from 13 pixels a metre"
    user.page.mouse.dblclick(*user.pixel(6, 6))
    expect(user.panel).to_contain_text("7 anchors")

    user.open("Alerts")
    user.press("Add a rule")
    user.double_tap("Add")
    user.open("Survey")
    user.double_tap("Undo the last")
    expect(user.panel.get_by_text("Undone. 2 readings")).to_be_in_viewport()
    expect(user.page.get_by_role("button", name="Undo the last")).to_be_enabled()
    after = load_site(home)
    assert after.anchors[:-1] == before.anchors and len(after.alerts) == 2 and surveyed(home) == POINTS


def test_surveyed_points_are_selected_and_removed_and_come_back(server, home, visit):
    original, user = files(home), visit(server.url + "#survey")
    user.press("Select points")
    user.tap((1, 1))
    user.drag((7, 0.5), (9.8, 5.8))
    expect(user.page.locator("#overlay")).to_contain_text("3 points")
    user.press("Remove", exact=True)
    expect(user.panel).to_contain_text("1place")
    assert surveyed(home) == [(2, 4)]
    user.press("Remove the readings of kitchen")
    expect(user.panel).to_contain_text("2readings")
    user.press("Start afresh")
    user.press("Set it all aside")
    expect(user.panel).to_contain_text("0places")
    assert len(read_survey(load_site(home), home / "survey.undone.csv")) == 10
    user.page.reload()
    for readings in 2, 4, 10:
        user.press("Undo the last")
        expect(user.panel).to_contain_text(re.compile(f"places?{readings}readings"))
    assert files(home) == original

    (home / "site.toml").write_text((home / "site.toml").read_text().replace("10.0", "6.0"))
    user.press("Set aside the readings that don't fit")
    expect(user.panel).to_contain_text("2places")


def test_a_walk_snaps_to_nothing_and_its_last_leg_can_be_kept(server, home, visit):
    user, ring = visit(server.url + "#survey", **PHONE), server.get("survey")["next"]
    user.press("Walk")
    start = ring["x"] + 0.3, ring["y"]
    user.touch(start)
    began = eventually(lambda: server.get("status")["survey"]["recording"])
    assert began["path"][0]["x"] == pytest.approx(start[0], abs=0.05)
    server.station.recorder([Reading(time.time(), "jo", "a2", -60)])
    expect(user.page.locator("#overlay")).to_contain_text("1 reading")
    eventually(lambda: time.time() > began["starts"] + 3.5)
    user.press("End the walk")
    expect(user.page.locator("#overlay")).to_contain_text("Tap where you stopped")
    user.touch((3, 3))
    expect(user.panel).to_contain_text("The walk has ended. Saved 1 reading from 1 anchor, on 1 leg.")


def test_removing_a_person_offers_to_erase_their_history_and_says_what_remains(server, home, visit):
    server.station.session.publish(fix("jo", 2, 2))
    eventually(lambda: server.get("history"))
    user = visit(server.url + "#site")
    user.press("Tags")
    for answer in "Keep it", "Erase the history":
        assert server.get("history")
        user.press("Stop following jo")
        expect(user.dialog).to_contain_text("Removing the tag jo also removes")
        user.press("Go ahead")
        user.press(answer)
        if answer == "Keep it":
            undo(user, "removing the tag jo")
    expect(user.dialog).to_contain_text(re.compile("Jo's history is erased.*survey.csv has 10 readings"))
    assert not server.get("history") and not load_site(home).tags


def test_the_picker_holds_still_tells_beacons_apart_and_takes_a_typed_id(server, home, visit):
    def offered(strengths):
        return [
            {"label": (label := f"iBeacon:{UUID}-1-{minor}"), "keys": {"id": label}, "rssi": rssi, "anchor": "a1"}
            for minor, rssi in sorted(strengths.items(), key=lambda pair: -pair[1])
        ]

    strengths = {minor: -50 - minor for minor in range(12)}
    user = visit(server.url + "#site", **PHONE)
    user.page.route("**/api/nearby", lambda route: route.fulfill(json=offered(strengths)))
    user.press("Tags")
    titles = user.panel.get_by_text("iBeacon, major 1")
    expect(titles).to_have_text(order := [f"iBeacon, major 1, minor {minor}" for minor in range(12)])
    strengths[11] = -30
    expect(user.panel.get_by_role("listitem").last).to_contain_text("Strongest: -30 dBm")
    expect(titles).to_have_text(order)
    assert user.panel.evaluate("panel => panel.scrollWidth") <= 360
    user.press("Strongest first")
    expect(titles.first).to_have_text(order[-1])
    user.type("Id of a tag", "C3-00-00-12-34-56")
    user.type("Name of the tag", "cat")
    expect(user.panel).to_contain_text("2 tags")
    assert load_site(home).tags[1].mac == "c3:00:00:12:34:56"
    user.type("Id of a tag", f"irk:{(key := 'ec' * 16)}")
    user.type("Name of the tag", "phone")
    expect(user.panel).to_contain_text("3 tags")
    assert Secrets(home).section("irks") == {"phone": key} and key not in (home / "site.toml").read_text()
    for tag, irk, complaint in ("Cat", "ab" * 16, "already called"), ("watch", "ab", "isn't an IRK"):
        body = {"tag": tag, "irk": irk, "revision": server.get("site")["revision"]}
        assert complaint in server.request("POST", "/api/site/irk", body).json()["error"]
