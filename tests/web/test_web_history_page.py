"""History, Live and Alerts in Chromium: they show only what is so, and whatever is there can be found."""

import re
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from rayfix.log.forgetting import erase_tag
from rayfix.log.writer import LogWriter
from rayfix.records import Event, Fix, Health, Reading
from rayfix.site.editing import save_site, site_data
from support.sites import small_plan
from support.tools import eventually
from support.web import fix, served, station_in

NOON = 1_772_366_400  # 2026-03-01T12:00:00Z
TAGS = [
    {"id": "t9", "name": "Zoë"},
    {"id": "badge-17", "name": "José"},
    {"id": "t3", "name": "Never heard"},
    *({"id": f"cart {number}"} for number in (10, 2, 1)),
]


def stay(tag, first, last, x, zone):
    return [Fix(NOON + second, tag, x, 2, "1", zone, 1, 0) for second in range(first, last + 1)]


@pytest.fixture
def server(tmp_path):
    """José is in the kitchen for 114 s, outside for 60, away for 426, and in no zone for 30. Zoë paces about."""
    save_site(tmp_path, site_data(small_plan()) | {"tags": TAGS})
    with closing(LogWriter(tmp_path / "log.db")) as log:
        log.add("usb", stay("badge-17", 1, 114, 2, "kitchen") + stay("badge-17", 115, 174, 90, None))
        log.add("usb", [Event(NOON + 175, "badge-17", "away", None), *stay("badge-17", 601, 630, 5, None)])
        for second in range(1, 121):
            log.add("usb", stay("t9", second, second, 8, "study" if second % 2 else None))
    with served(station_in(tmp_path)) as server:
        yield server


@pytest.fixture
def user(server, visit):
    user = visit(server.url + "#history", timezone_id="Europe/Paris", locale="en-GB")
    user.picker = user.panel.get_by_role("combobox")
    user.picker.select_option("badge-17")
    expect(user.panel).to_contain_text("Latest visits")
    return user


def painted_at_right_edge(user):
    return user.page.evaluate(
        """() => {
            const canvas = document.querySelectorAll("#map canvas")[1];
            return canvas.getContext("2d").getImageData(canvas.width - 14, 0, 4, canvas.height).data.some(Boolean);
        }"""
    )


def test_all_of_a_persons_time_is_accounted_for_and_exported_under_their_name(user):
    expect(user.panel.locator(".bars")).to_have_text("kitchen1 min 54 sNo zone30 sOutside1 minAway7 min 6 s")
    expect(user.panel.locator("li strong")).to_have_text(["No zone", "Away", "Outside", "kitchen"])
    assert not painted_at_right_edge(user)
    user.press("Outside")
    expect(user.page.locator("#overlay")).to_contain_text("13:01:55 · Outside")
    eventually(lambda: painted_at_right_edge(user))
    with user.page.expect_download() as download:
        user.page.get_by_role("link", name="Export CSV").click()
    assert download.value.suggested_filename == "José 2026-03-01.csv"
    assert "2026-03-01 13:00:01,UTC+01:00,José," in download.value.path().read_text(encoding="utf-8")

    user.picker.select_option("t9")
    expect(user.panel).to_contain_text("The latest 50 of 120.")
    user.press("Show more")
    user.press("Show more")
    expect(user.panel.get_by_role("listitem")).to_have_count(120)
    seconds = [59.6, 114, 3599.6, 7199, 49 * 3600, 71 * 3600, 72 * 3600 - 60]
    spoken = user.page.evaluate("async (all) => all.map((await import('./js/format.js')).duration)", seconds)
    assert spoken == ["1 min", "1 min 54 s", "1 h", "2 h", "2 days 1 h", "2 days 23 h", "3 days"]


def test_no_ones_rooms_stay_under_another_name_after_a_failure_a_wrong_period_or_an_erasure(user, tmp_path):
    user.page.route("**/history/summary*", lambda route: route.abort())
    user.picker.select_option("t9")
    expect(user.panel).to_contain_text("The history wasn't loaded. Can't reach rayfix")
    expect(user.page.locator("body")).not_to_contain_text("kitchen")
    user.page.unroute("**/history/summary*")
    user.page.route("**/history/fixes?*", lambda route: route.abort())
    user.press("Try again")
    expect(user.panel).to_contain_text("study")
    expect(user.page.locator("#overlay")).to_contain_text("weren't loaded")
    user.page.unroute("**/history/fixes?*")

    user.page.get_by_label("From").fill("2026-03-02T00:00")
    user.picker.select_option("badge-17")
    expect(user.panel).to_contain_text("From must be before To.")
    expect(user.panel).not_to_contain_text("study")
    user.press("All", exact=True)
    expect(user.panel).to_contain_text("kitchen")

    erase_tag(tmp_path / "log.db", "badge-17")
    expect(user.panel).to_contain_text("The log has no fixes of this tag.")
    expect(user.page.locator("body")).not_to_contain_text("kitchen")


def test_the_picker_is_in_order_and_searched_and_back_and_reload_keep_the_choice(user):
    in_order = ["All tags", "cart 1", "cart 2", "cart 10", "José", "Never heard", "Zoë"]
    expect(user.picker.locator("option")).to_have_text(in_order)
    user.page.get_by_label("Find a tag").fill("nobody")
    expect(user.panel).to_contain_text("Nothing matches “nobody”.")
    user.page.get_by_label("Find a tag").fill("zoe")
    user.press("Zoë")
    expect(user.panel).to_contain_text("study1 min")
    user.page.get_by_label("To", exact=True).fill("2026-03-01T13:01")
    user.page.reload()
    expect(user.panel).to_contain_text("study30 s")
    user.open("Alerts")
    for text, tag in ("study30 s", "t9"), ("study1 min", "t9"), ("kitchen1 min 54 s", "badge-17"):
        user.page.go_back()
        expect(user.panel).to_contain_text(text)
        expect(user.picker).to_have_value(tag)


def test_live_finds_names_ids_and_unheard_tags_and_says_when_nothing_matches(server, visit):
    user = visit(server.url)
    for typed, names in ("jose", ["José"]), ("BADGE", ["José"]), ("heard never", ["Never heard"]), ("xyz", []):
        user.page.get_by_label("Find a tag or zone").fill(typed)
        expect(user.panel.locator("li strong")).to_have_text(names)
    expect(user.panel).to_contain_text("Nothing matches “xyz”.")


def test_live_tells_outside_from_no_zone_and_shows_no_signal_of_a_tag_that_is_away(quiet, visit):
    user = visit(quiet.url)
    expect(user.panel).to_contain_text("0 tags")
    quiet.tell(Reading(time.time() - 0.5, "dog", "a1", -47), fix("dog", 90, 2, None), fix("cat", 5, 2, None))
    expect(user.panel.get_by_role("button", name="dog")).to_contain_text("Outside")
    expect(user.panel.get_by_role("button", name="cat")).to_contain_text("No zone")
    eventually(lambda: painted_at_right_edge(user))
    box = user.page.locator("#map").bounding_box()
    user.page.mouse.click(box["x"] + box["width"] - 12, user.pixel(90, 2)[1])
    expect(user.panel).to_contain_text("-47 dBm")
    quiet.tell(Event(time.time(), "dog", "away", None))
    expect(user.panel).to_contain_text(re.compile("Away.*It was last heard at"))
    expect(user.panel.locator(".bar")).to_have_count(0)
    user.page.route("**/evidence*", lambda route: route.abort())
    expect(user.panel).to_contain_text("The signals weren't loaded")


def test_a_rule_that_could_not_work_or_is_there_already_is_refused_in_words(server, visit):
    server.edit(alerts=[{"when": "enter", "zone": "kitchen"}, {"when": "battery", "below_percent": 30}])
    user = visit(server.url + "#alerts")
    expect(user.panel).to_contain_text("A battery is low, below 30%")
    user.press("Add a rule")
    user.press("Add", exact=True)
    expect(user.page.locator("#toasts")).to_contain_text("rule is there already")
    server.edit(alerts=[], zones=[])
    expect(user.panel).to_contain_text("The site has no zones yet.")


def test_an_alert_names_an_anchor_as_the_map_does(quiet, visit):
    anchors = quiet.get("site")["site"]["anchors"]
    anchors[0]["name"] = "Front door"
    quiet.edit(anchors=anchors, alerts=[{"when": "anchor_down", "seconds": 0.1}])
    user = visit(quiet.url + "#alerts")
    eventually(lambda: quiet.station.state.site.anchor_names)
    quiet.tell(Reading(time.time(), "keys", "a1", -50), Health(time.time(), "a1", False))
    expect(user.panel).to_contain_text("Anchor Front door is down")
