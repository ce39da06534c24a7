"""The map inside another site's dashboard."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from rayfix.errors import RayfixError
from rayfix.site.secrets import Secrets
from rayfix.web.address import parse_dashboard
from support.tools import eventually
from support.web import command_serving

REFUSE_STORAGE = "Object.defineProperty(window, 'localStorage', { get() { throw new DOMException('refused'); } })"


@pytest.fixture
def dashboard(tmp_path):
    """Give the port of another web site, which serves the files of `tmp_path`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server.server_port
        server.shutdown()


def test_only_the_named_dashboard_shows_the_map_and_only_as_a_viewer(trained, tmp_path, dashboard, browser):
    messages, named = tmp_path / "messages", f"http://localhost:{dashboard}"
    options = "--on-host", trained / "model.rayfix", "--embed-in", f"{named}/lovelace/0"
    with command_serving(messages, "serve", trained, *options) as server, browser.new_context() as context:
        link = eventually(lambda: [word for word in messages.read_text().split() if "/embed/" in word])[0]
        (tmp_path / "index.html").write_text(f'<iframe src="{link}" width="900" height="600"></iframe>')
        context.add_init_script(REFUSE_STORAGE)  # as a browser that blocks third-party cookies does
        page, path, editor = context.new_page(), urlsplit(link).path, Secrets(trained).get("web", "token")
        page.goto(named)
        frame, reading = page.frame_locator("iframe"), {"anchor": "a1", "tag": "keys", "rssi": -50}
        saved = server.request("GET", f"{path}api/site").json()
        edit = {"site": saved["site"] | {"tags": [{"id": "keys"}]}, "revision": saved["revision"]}
        assert server.request("PUT", f"{path}api/site?token={editor}", edit).status == 403
        assert server.request("PUT", f"/api/site?token={editor}", edit).status == 200
        eventually(
            lambda: (
                server.request("POST", f"/api/readings?token={editor}", reading)
                and frame.locator("#panel").get_by_text("keys").count()
            )
        )
        expect(frame.locator("#tabs").get_by_role("link", name="Site")).to_have_count(0)
        with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
            page.goto(f"http://127.0.0.1:{dashboard}")
        statuses = [server.request("GET", f"/embed/{token}/api/tags").status for token in (editor, "wrong")]
        assert statuses == [403, 401] and server.request("GET", "/api/tags").status == 401
        assert "frame-ancestors 'none'" in server.request("GET", f"/?token={editor}").headers["Content-Security-Policy"]


@pytest.mark.parametrize("given", ["*", "homeassistant.local", "https://*.example.org", "http://a; script-src *"])
def test_a_dashboard_is_one_address(given):
    with pytest.raises(RayfixError, match="give the dashboard's address"):
        parse_dashboard(given)
