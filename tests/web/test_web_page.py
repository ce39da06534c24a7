"""The page, in Chromium."""

import math
import re
import time

import pytest
from PIL import Image
from playwright.sync_api import expect

from rayfix import load_site, train
from rayfix.log.writer import LogWriter
from rayfix.records import Averaging, Event, Fix, Health, Reading
from rayfix.site.editing import save_site, site_data
from rayfix.site.survey import read_survey
from rayfix.sources import SourceOptions
from rayfix.web.demo import demo_station
from support.sites import room_only_site, small_plan
from support.tools import eventually
from support.web import PHONE, command_serving, fix, served, station_in

TABS = ["Live", "History", "Alerts", "Site", "Survey", "Model"]


@pytest.fixture
def walking(trained):
    (trained / "survey.csv").unlink()
    with served(demo_station(trained, trained / "model.rayfix")) as server:
        yield server


def colour_at(user, x, y):
    left, top = user.pixel(x, y)
    return user.page.screenshot(clip={"x": left - 2, "y": top - 2, "width": 4, "height": 4})


def test_the_demo_shows_people_walking(tmp_path, visit):
    with command_serving(tmp_path / "messages", "demo", "--serve", "-o", tmp_path / "demo") as server:
        user = visit(server.url)
        expect(user.page.locator("#header")).to_contain_text("Simulated")
        expect(user.panel).to_contain_text("5 tags")
        expect(user.panel).to_contain_text(re.compile(r"At the start\d\.\d\d m"))
        before = {fix["tag"]: (fix["x"], fix["y"]) for fix in server.get("tags")}
        eventually(lambda: any(math.dist(before[fix["tag"]], (fix["x"], fix["y"])) > 2 for fix in server.get("tags")))


def test_live_stale_and_away_tags_and_a_down_anchor_look_different(quiet, visit):
    user = visit(quiet.url)
    expect(user.panel).to_contain_text("0 tags")
    looks, healthy = [colour_at(user, 2, 2)], colour_at(user, 0.5, 0.5)
    for records, text in [
        ([fix("keys", 2, 2)], "kitchen"),
        ([fix("keys", 2, 2, age=40)], re.compile("[4-9][0-9] s ago|min ago")),
        ([Event(time.time(), "keys", "away", None)], "Away, last in kitchen"),
    ]:
        quiet.tell(*records)
        expect(user.panel.get_by_role("button", name="keys")).to_contain_text(text)
        looks.append(colour_at(user, 2, 2))
    assert looks[0] != looks[1] != looks[2] != looks[3]
    quiet.tell(Health(time.time(), "a1", False))
    expect(user.panel).to_contain_text("1 down")
    assert colour_at(user, 0.5, 0.5) != healthy


def test_tapping_a_tag_shows_who_hears_it_and_what_was_expected(quiet, visit):
    user = visit(quiet.url)
    quiet.tell(Reading(time.time() - 0.5, "keys", "a1", -47), fix("keys", 1, 1))
    expect(user.panel).to_contain_text("1 tag")
    user.tap((1, 1))
    expected = {row["anchor"]: row["expected"] for row in quiet.get("evidence", tag="keys")["anchors"]}
    assert expected["a1"] > expected["a6"] + 10
    expect(user.panel).to_contain_text(re.compile(r"a1-47 dBm-\d\d.*a6not heard-\d\d"))


def test_rooms_with_no_plan_are_shown_as_cards(tmp_path, visit):
    save_site(tmp_path, {"name": "rooms", "anchors": [{"id": "a1"}], "zones": [{"name": "hall"}, {"name": "den"}]})
    stays = [(20, "hall"), (0, "den")]
    with served(station_in(tmp_path)) as server:
        now = round(time.time())
        server.station.session.publish(*(Fix(now - s, "cat", None, None, "1", z, None, 0) for s, z in stays))
        eventually(lambda: server.get("history"))
        user = visit(server.url)
        cards = user.page.locator(".rooms > div")
        for tab in "Live", "Alerts", "History":
            user.open(tab)
            expect(user.page).to_have_title(re.compile(tab))
            expect(cards).to_have_text(["hall", "dencat"])
        user.page.get_by_label("Time").fill("1")
        expect(cards).to_have_text(["hallcat", "den"])


def test_a_model_of_rooms_states_how_often_it_is_right(tmp_path, visit):
    (model := train(room_only_site(tmp_path))).save(tmp_path / "model.rayfix")
    with served(station_in(tmp_path)) as server:
        user = visit(server.url + "#model")
        expect(user.panel).to_contain_text(f"{model.locator.expected_right_zone:.0%}in the right room")


def test_a_crowd_can_be_searched(quiet, visit):
    user = visit(quiet.url)
    quiet.tell(*(fix(f"pallet {number}", number % 20 / 2, number // 20 / 2) for number in range(200)))
    expect(user.panel).to_contain_text("200 tags")
    user.page.get_by_label("Find a tag or zone").fill("pallet 19")
    expect(user.panel.get_by_role("button", name="pallet")).to_have_count(11)


def test_names_stay_text_and_fit_a_phone_on_every_page(tmp_path, visit):
    name = "<b id=marked>" + "W" * 100 + "</b>"
    data = site_data(small_plan()) | {"name": name, "tags": [{"id": name}], "alerts": [{"when": "enter", "zone": name}]}
    data["zones"][0]["name"] = data["anchors"][0]["id"] = name
    save_site(tmp_path, data)
    with served(station_in(tmp_path)) as server:
        server.station.session.publish(fix(name, 2, 2, zone=name))
        eventually(lambda: server.get("history"))
        user = visit(server.url, **PHONE)
        for tab in TABS:
            user.open(tab)
            expect(user.page).to_have_title(re.compile(f"{tab} · <b"))
            if tab in TABS[:3]:
                expect(user.panel).to_contain_text(name)
            assert user.page.locator("#marked").count() == 0
            for part in "html", "#panel", "#header":
                assert user.page.locator(part).evaluate("part => part.scrollWidth") <= 360, (tab, part)


def test_the_editor_drags_erases_and_undoes(quiet, trained, visit):
    user, original = visit(quiet.url + "#site"), load_site(trained)
    user.press("Anchors")
    origin = user.pixel(0, 0)
    user.drag((0.5, 0.5), (2, 1.5))
    eventually(lambda: math.dist(load_site(trained).anchor_positions()[0], (2, 1.5, 2.5)) < 0.05)
    expect(user.page.locator("#banners")).to_contain_text("changed since the model was trained")
    assert user.pixel(0, 0) == pytest.approx(origin, abs=1), "the banner hasn't moved the floor"
    user.press("Walls")
    user.press("Erase")
    user.tap((5, 1.5))
    expect(user.panel).to_contain_text("1 wall")
    for _ in range(2):
        user.press("Undo the last change")
    eventually(lambda: load_site(trained) == original)
    expect(user.page.locator("#banners")).to_be_empty()


def test_a_picture_is_fitted_to_what_is_drawn_or_the_drawing_is_scaled_with_it(quiet, trained, visit):
    Image.new("RGB", (100, 60), "grey").save(trained / "floor.png")
    user = visit(quiet.url + "#site")
    user.page.get_by_label("Load a picture").set_input_files(trained / "floor.png")
    for metres, together, width, anchor_x in ("5", False, "5.0 m", 0.5), ("20", True, "10.0 m", 1):
        expect(user.page.get_by_text("Tap both ends")).to_have_count(2)
        user.tap((0, 3), (10, 3))
        user.page.get_by_label("Scale the anchors").set_checked(together)
        user.type("How many metres is that?", metres)
        expect(user.panel).to_contain_text(f"{width} wide")
        assert load_site(trained).anchors[0].x == pytest.approx(anchor_x, abs=0.02)
        user.press("Set the scale")
    user.press("Cancel")
    user.press("Line up")
    user.drag((1, 1), (4, 1))
    eventually(lambda: abs(load_site(trained).floors[0].plan.x - 3) < 0.1)


def test_a_second_floor_has_its_own_anchors_and_tags(quiet, trained, visit):
    user = visit(quiet.url + "#site")
    user.type("Name of a new floor", "attic")
    expect(user.page.get_by_role("button", name="Floor attic", exact=True)).to_have_attribute("aria-pressed", "true")
    user.press("Anchors")
    user.tap((3, 3))
    eventually(lambda: [anchor.floor for anchor in load_site(trained).anchors][5:] == ["1", "attic"])
    user.open("Live")
    user.press("Floor 1", exact=True)
    eventually(lambda: quiet.tell(fix("cat", 3, 3, None, floor="attic")) or quiet.get("tags"))
    user.press("cat")
    expect(user.page.get_by_role("button", name="Floor attic", exact=True)).to_have_attribute("aria-pressed", "true")
    expect(user.panel).to_contain_text("Who hears it")
    quiet.tell(fix("cat", 3, 3))
    expect(user.page.get_by_role("button", name="Floor 1", exact=True)).to_have_attribute("aria-pressed", "true")


def test_a_survey_by_touch_goes_on_with_the_tab_closed_and_can_be_undone(walking, trained, visit):
    user = visit(walking.url + "#survey", **PHONE)
    user.page.get_by_label("Record for").select_option("60")
    user.page.touchscreen.tap(*user.pixel(2, 2))
    expect(user.page.get_by_text("Turn slowly on the spot", exact=True)).to_be_visible()
    user.page.close()
    so_far = walking.get("status")["survey"]["recording"]["readings"]
    eventually(lambda: walking.get("survey")["readings"] > so_far)
    user = visit(walking.url + "#survey", **PHONE)
    user.press("Stop")
    expect(user.panel).to_contain_text("1place")
    assert read_survey(load_site(trained))["x"].between(1.9, 2.1).all()
    user.press("Undo the last")
    expect(user.panel).to_contain_text("0places")
    walking.station.recorder([Averaging(time.time(), 600)])
    user.touch((2, 2))
    expect(user.page.locator("#overlay")).to_contain_text("The anchors settle for 600 s")


def test_a_survey_by_walking_and_by_room(walking, trained, visit):
    def wait_for_readings():
        eventually(lambda: ((walking.get("status")["survey"]["recording"] or {}).get("readings") or 0) > 12)

    user = visit(walking.url + "#survey")
    user.press("Walk")
    user.tap((1, 1))
    wait_for_readings()
    user.tap((4, 1))
    expect(user.panel).to_contain_text("Saved")
    walking.send("survey/stop")
    user.press("Room")
    expect(user.page.get_by_role("button", name="Record")).to_be_enabled()
    user.type("The room you are in", "pantry")
    expect(user.page.locator("#overlay")).to_contain_text("Walk round pantry")
    wait_for_readings()
    user.press("Stop")
    expect(user.panel.get_by_role("listitem")).to_contain_text("pantry")
    survey = read_survey(load_site(trained))
    walked = survey.dropna(subset="x")
    assert walked["x"].nunique() > 1 and walked["x"].between(0.9, 4.1).all()
    assert set(survey.drop(walked.index)["zone"]) == {"pantry"}


def test_history_is_scrubbed_replayed_and_exported(trained, visit):
    writer = LogWriter(trained / "log.db")
    for tag, zone, x, seconds in ("cart", "kitchen", 2, range(1, 601)), ("cart", "study", 8, range(601, 1801)):
        writer.add("usb", [Fix(1_772_366_400 + second, tag, x, 2, "1", zone, 1, 0) for second in seconds])
    writer.close()
    with served(station_in(trained)) as server:
        user = visit(server.url + "#history", timezone_id="UTC", locale="en-GB")
        user.panel.get_by_role("combobox").select_option("cart")
        expect(user.panel).to_contain_text("Latest visits")
        expect(user.panel).to_contain_text("study20 minkitchen10 min")
        user.page.get_by_label("Heat map").uncheck()
        empty = colour_at(user, 2, 2)
        user.page.get_by_label("Time").fill("300")
        expect(user.page.locator("#overlay")).to_contain_text("12:05:00")
        eventually(lambda: colour_at(user, 2, 2) != empty)
        user.page.get_by_label("Speed").select_option("600")
        user.press("Play")
        expect(user.page.locator("#overlay")).to_contain_text("12:30:00")
        eventually(lambda: colour_at(user, 2, 2) == empty)
        user.page.get_by_label("To", exact=True).fill("2026-03-01T12:01")
        expect(user.panel).not_to_contain_text("study")
        with user.page.expect_download() as download:
            user.page.get_by_role("link", name="Export CSV").click()
        assert len(download.value.path().read_text().splitlines()) == 1 + 60


def test_an_old_log_opens_on_the_floor_of_its_tags_and_follows_one_upstairs(tmp_path, visit):
    save_site(tmp_path, small_plan(("1", "2")))
    writer = LogWriter(tmp_path / "log.db")
    writer.add("usb", [Fix(1e9 + second, "cat", 2, 2, floor, None, 1, 0) for second, floor in [(1, "1"), (9000, "2")]])
    writer.close()
    with served(station_in(tmp_path, SourceOptions([str(tmp_path / "unplugged")]))) as server:
        user = visit(server.url + "#history")
        shown = user.page.locator(".floors [aria-pressed=true]")
        expect(shown).to_have_text("Floor 2")
        expect(user.page.locator("#overlay")).to_contain_text("2001")
        user.panel.get_by_role("combobox").select_option("cat")
        expect(user.panel).to_contain_text("Latest visits")
        user.press("All", exact=True)
        expect(user.panel).to_contain_text("2 s of fixes")
        user.page.get_by_label("Time").fill("1")
        expect(shown).to_have_text("Floor 1")
        user.open("Alerts")
        expect(user.panel).to_contain_text(re.compile("Nothing is being watched|is silent.*Rules"))


def test_a_rule_added_on_the_page_raises_and_clears_an_alert(quiet, visit):
    user = visit(quiet.url + "#alerts")
    user.press("Add a rule")
    user.panel.get_by_label("Where", exact=True).select_option("study")
    user.press("Add", exact=True)
    expect(user.panel).to_contain_text("Any tag enters study")
    eventually(lambda: quiet.tell(fix("dog", 8, 2, "study")) or quiet.get("alerts")["active"])
    expect(user.panel).to_contain_text("dog entered study")
    expect(user.page.locator("#tabs .count")).to_have_text("1")
    quiet.tell(fix("dog", 2, 2))
    expect(user.panel).to_contain_text("Nothing needs attention")
