"""A page that is left open, on a connection that is slow or lost."""

from playwright.sync_api import expect

from rayfix import load_site
from rayfix.log.forgetting import erase_tag
from rayfix.records import Event
from rayfix.web.api import status
from support.tools import eventually
from support.web import fix, served, station_in


def hold_answers(page, pattern):
    """Return a list of functions, each of which lets through one answer that the server has given."""
    held = []

    def hold(route):
        response = route.fetch()
        held.append(lambda: route.fulfill(response=response))

    page.route(pattern, hold)
    return held


def in_page(user, check):
    """Playwright calls its handlers only while it is being waited on."""
    return eventually(lambda: user.page.wait_for_timeout(10) or check())


def test_a_browser_is_told_of_the_token_and_the_link_opens_the_page_until_the_server_is_lost(trained, visit):
    with served(station_in(trained), ["map.example"]) as server:
        user = visit(server.url)
        expect(user.page.get_by_role("paragraph")).to_contain_text("A token is needed: open the link")
        link = f"{server.url}?token={server.station.secrets.get('web', 'token')}#survey"
        user.page.goto(link)
        expect(user.page.get_by_alt_text("QR code")).to_be_visible()
        assert "token" not in user.page.url
        user.page.context.clear_cookies()
        user.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(user.page.get_by_text("A token is needed: open the link")).to_be_visible()
        user = visit(link)
        expect(user.page.get_by_alt_text("QR code")).to_be_visible()
    expect(user.page.locator("#banners")).to_contain_text("connection to rayfix is lost")


def test_a_page_that_never_gets_its_status_says_so(quiet, visit):
    user = visit(quiet.url)
    user.page.route("**/api/status", lambda route: route.abort())
    user.page.reload()
    expect(user.page.locator("#banners")).to_contain_text("connection to rayfix is lost")


def test_a_stream_that_falls_silent_without_closing_is_noticed_and_opened_again(quiet, visit, monkeypatch):
    user = visit(quiet.url + "#alerts")
    user.page.clock.install()
    user.page.reload()
    expect(user.panel).to_contain_text("Nothing needs attention")
    user.page.route("**/api/events", lambda route: None)
    with monkeypatch.context() as patched:
        patched.setattr(status, "encode", lambda name, data: b"")
        eventually(lambda: user.page.clock.fast_forward(20_000) or "isn't known" in user.panel.text_content())
    expect(user.page.locator("#header")).to_contain_text("Disconnected")
    user.page.unroute_all()
    eventually(lambda: user.page.clock.fast_forward(5000) or "Nothing needs attention" in user.panel.text_content())


def test_a_slow_answer_does_not_undo_what_the_stream_has_said_since(quiet, visit):
    user = visit(quiet.url)
    expect(user.panel).to_contain_text("0 tags")
    held = hold_answers(user.page, "**/api/tags")
    user.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    in_page(user, lambda: held)
    quiet.tell(fix("keys", 2, 2))
    eventually(lambda: quiet.get("history"))
    held[0]()
    eventually(lambda: quiet.tell(fix("dog", 2, 2)) or "dog" in user.panel.text_content())
    user.pixel(0, 0)
    expect(user.panel).to_contain_text("2 tags", timeout=10_000)


def test_visitors_who_have_gone_make_way_and_an_erased_tag_leaves_the_open_page(quiet, trained, visit):
    quiet.edit(alerts=[{"when": "enter", "zone": "study"}])
    user = visit(quiet.url)
    expect(user.panel).to_contain_text("0 tags")
    eventually(lambda: quiet.tell(fix("resident", 8, 2, "study")) or quiet.get("alerts")["recent"])
    visitors = [fix(f"visitor-{number}", 2, 2) for number in range(150)]
    quiet.tell(*visitors, *(Event(one.time, one.tag, "away", None) for one in visitors))
    expect(user.panel).to_contain_text("101 tags")
    eventually(lambda: "resident" in quiet.station.logged_tags)
    erase_tag(trained / "log.db", "resident")
    expect(user.panel).not_to_contain_text("resident")
    user.open("Alerts")
    expect(user.panel).to_contain_text("Nothing needs attention")
    expect(user.panel).not_to_contain_text("resident")


def test_a_double_click_on_a_slow_server_removes_one_rule(quiet, trained, visit):
    rules = [
        {"when": "enter", "zone": "kitchen"},
        {"when": "leave", "zone": "study"},
        {"when": "enter", "zone": "study"},
    ]
    quiet.edit(alerts=rules)
    user = visit(quiet.url + "#alerts")
    remove = user.page.get_by_role("button", name="Remove the rule").first
    remove.evaluate("button => [button.click(), button.click()]")
    expect(user.panel).not_to_contain_text("enters kitchen")
    user.double_tap("Remove the rule: Any tag leaves study")
    expect(user.panel).not_to_contain_text("leaves study")
    user.press("Add a rule")
    user.press("Add", exact=True)
    expect(user.panel).to_contain_text("enters kitchen")
    assert [rule.zone for rule in load_site(trained).alerts] == ["study", "kitchen"]
