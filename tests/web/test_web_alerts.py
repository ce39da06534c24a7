"""Writing a ward's rule on the page, and noticing its alerts."""

import re

from playwright.sync_api import expect

from rayfix.site.editing import site_data
from rayfix.site.loading import load_site
from support.tools import eventually
from support.web import Visitor, fix

# Headless Chromium never hides a tab, and has no speaker.
IN_THE_BACKGROUND = """
    Object.defineProperty(document, "hidden", { get: () => window.isHidden });
    window.notes = 0;
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function (at) {
        if (!window.notes++) window.firstNoteAt = performance.now();
        start.call(this, at);
    };
    window.streams = [];
    window.EventSource = class extends EventSource { constructor(url) { super(url); streams.push(this); } };
"""
HIDE = """() => {
    Object.assign(window, { isHidden: true, requestAnimationFrame() {} });
    document.dispatchEvent(new Event("visibilitychange"));
}"""
IS_LISTENING = "() => streams.some((stream) => stream.readyState === EventSource.OPEN)"


def test_a_group_a_home_and_a_night_rule_are_made_and_changed_on_the_page(quiet, trained, visit):
    quiet.edit(tags=[{"id": "jo"}])
    user = visit(quiet.url + "#site", timezone_id="Europe/Paris")
    user.press("Tags")
    user.press("Groups and home zone of jo")
    user.type("New group", "residents")
    user.panel.get_by_label("Home zone").last.select_option("study")
    expect(user.panel.get_by_label("Home zone").last).to_have_value("study")
    user.open("Alerts")
    user.press("Add a rule")
    user.panel.get_by_label("When").select_option("leave")
    for label, choice in {
        "Who": "Anyone in residents",
        "Where": "Their home zone",
        "Where, choice 2": "kitchen",
    }.items():
        user.panel.get_by_label(label, exact=True).select_option(choice)
    for label, text in {"Only if it stays out for": "5", "From": "22:00", "Until": "06:00"}.items():
        user.panel.get_by_label(label).fill(text)
    user.press("Sun")
    user.press("Add", exact=True)
    expect(user.panel).to_contain_text("Anyone in residents is out of their home zone or kitchen for 5 min, 22:00 to")
    rule = {"when": "leave", "zone": "kitchen", "home": True, "groups": ["residents"], "hours": "22:00-06:00"}
    rule |= {"days": ["mon", "tue", "wed", "thu", "fri", "sat"], "seconds": 300}
    site = site_data(load_site(trained))
    assert site["tags"] == [{"id": "jo", "groups": ["residents"], "home": "study"}]
    assert (site["alerts"], site["time_zone"]) == ([rule], "Europe/Paris")

    user.press("Edit the rule: Anyone")
    user.panel.get_by_label("Switched on").uncheck()
    user.press("Save")
    user.press("Edit the rule: A battery")
    user.type("Below %", "30")
    expect(user.panel).to_contain_text("A battery is low, below 30%")
    assert site_data(load_site(trained))["alerts"] == [
        rule | {"enabled": False},
        {"when": "battery", "below_percent": 30},
    ]


def test_one_background_tab_stays_connected_and_sounds_until_someone_acknowledges(quiet, browser):
    quiet.edit(alerts=[{"when": "enter", "zone": "study"}])
    with browser.new_context() as context:
        context.add_init_script(IN_THE_BACKGROUND)
        spare = Visitor(context, quiet.url + "#alerts")
        expect(spare.panel).to_contain_text("Rules")
        spare.page.evaluate(HIDE)
        desk = Visitor(context, quiet.url + "#alerts")
        desk.panel.get_by_label("Sound").check()
        desk.page.wait_for_function("() => notes === 3")
        desk.page.evaluate(HIDE)
        eventually(lambda: not spare.page.evaluate(IS_LISTENING))

        desk.page.wait_for_function(
            "() => performance.now() > firstNoteAt + 700", polling=50
        )  # the trial sound is over
        eventually(lambda: quiet.tell(fix("dog", 8, 2, "study")) or quiet.get("alerts")["active"])
        expect(desk.page).to_have_title(re.compile(r"^\(1\) Alerts"))
        eventually(lambda: desk.page.evaluate("notes") >= 6)
        desk.page.close(run_before_unload=True)
        expect(spare.page).to_have_title(re.compile(r"^\(1\) Alerts"))

        other = Visitor(context, quiet.url + "#alerts")
        other.press("Acknowledge")
        expect(other.panel).to_contain_text("Acknowledged")
        for tab in other, spare:
            expect(tab.page).to_have_title(re.compile("^Alerts"))
    (logged,) = quiet.get("alerts")["recent"]
    assert logged["acknowledged"] > logged["time"] and quiet.send("alerts/acknowledge", **logged) == logged
    assert quiet.request("POST", "/api/alerts/acknowledge", logged | {"time": 1}).status == 404
    assert spare.faults + desk.faults + other.faults == []
