"""Viewers and editors, on the page and through a real nginx with TLS."""

import io
from contextlib import closing

import pytest
from PIL import Image
from playwright.sync_api import expect

from support.proxy import Nginx
from support.sites import small_site
from support.web import Client, command_serving, fix, served, station_in


@pytest.fixture
def proxied(trained, tmp_path):
    with closing(Nginx(tmp_path)) as proxy, served(station_in(trained), [proxy.url]) as server:
        proxy.start(server.port)
        server = Client(proxy.port, server.station, proxy.tls)
        server.token = lambda key: server.station.secrets.get("web", key)
        yield server


def test_the_api_and_live_events_pass_through_a_tls_proxy(proxied):
    editor, viewer = ({"Authorization": f"Bearer {proxied.token(key)}"} for key in ("token", "view_token"))
    assert proxied.request("GET", "/api/tags").status == 401
    link = proxied.request("GET", "/api/link?role=viewer", headers=editor).json()["link"]
    assert link == f"{proxied.url}?token={proxied.token('view_token')}"
    cookies = proxied.request("GET", f"/?token={proxied.token('token')}").headers.get_all("Set-Cookie")
    assert all("Secure" in cookie for cookie in cookies)
    Image.new("RGB", (1000, 1000)).save(picture := io.BytesIO(), "BMP")  # over nginx's own limit
    assert proxied.request("POST", "/api/plan", picture.getvalue(), editor).status == 200

    with proxied.events(viewer) as watching, proxied.events(editor) as editing:
        assert next(watching)[1]["role"] == "viewer" and next(editing)[1]["role"] == "editor"
        proxied.station.session.publish(fix("keys", 1, 2))
        assert next(data for name, data in watching if name == "fixes")[0]["tag"] == "keys"
        assert proxied.request("POST", "/api/token", {"role": "viewer"}, editor).status == 200
        proxied.station.session.publish(fix("later", 1, 2))
        assert "fixes" not in {name for name, _ in watching}  # and it ends
        assert any(name == "fixes" and data[0]["tag"] == "later" for name, data in editing)
    assert proxied.request("GET", "/api/tags", headers=viewer).status == 401


def test_a_shared_link_shows_no_controls_and_either_link_can_be_replaced(proxied, visit):
    old_token = proxied.token("token")
    rules = {"alerts": [{"when": "silent", "seconds": 600}]}
    saved = proxied.get("site", token=old_token)
    proxied.send(f"site?token={old_token}", "PUT", site=saved["site"] | rules, revision=saved["revision"])
    editor = visit(f"{proxied.url}?token={old_token}", ignore_https_errors=True)
    editor.press("Share")
    viewer = visit(editor.dialog.get_by_label("Link").input_value() + "#site", ignore_https_errors=True)
    expect(viewer.page.locator("#tabs a")).to_have_text(["Live", "History", "Alerts"])
    proxied.station.session.publish(fix("keys", 1, 2))
    expect(viewer.panel).to_contain_text("keys")
    viewer.open("Alerts")
    expect(viewer.panel).to_contain_text("is silent for 10 min")
    expect(viewer.panel.get_by_role("button", name="rule")).to_have_count(0)

    old_code = editor.dialog.locator("img").screenshot()
    editor.press("Replace the view link")
    editor.press("Replace it")
    expect(viewer.page.locator("body")).to_contain_text("A token is needed")
    expect(editor.dialog.get_by_label("Link")).to_have_value(f"{proxied.url}?token={proxied.token('view_token')}")
    editor.page.wait_for_function("() => document.querySelector('#dialog img').complete")
    assert editor.dialog.locator("img").screenshot() != old_code

    for button in "Close", "Share", "Replace the editing link", "Replace it":
        editor.press(button)
    expect(editor.dialog).to_contain_text("The new editing link")
    assert proxied.request("GET", f"/api/tags?token={old_token}").status == 401
    editor.page.reload()
    expect(editor.page.locator("#tabs a")).to_have_count(6)
    editor.page.goto(f"{proxied.url}?token={proxied.token('view_token')}")
    expect(editor.page.locator("#tabs a")).to_have_count(3)


def test_the_printed_links_work_and_say_what_they_allow(tmp_path):
    site, messages = small_site(tmp_path), tmp_path / "messages"
    options = "--on-host", site / "model.rayfix", "--allow-host", "map.example"
    with command_serving(messages, "serve", site, *options) as server:
        assert server.request("GET", "/healthz").json() == {"status": "no model"}
    editing, viewing = messages.read_text().split("acknowledge alerts")
    secrets = station_in(site).secrets
    assert "change everything" in editing and f"{server.url}?token={secrets.get('web', 'token')}" in editing
    assert f"{server.url}?token={secrets.get('web', 'view_token')}" in viewing
    assert "https://map.example/" not in editing + viewing
