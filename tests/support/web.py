"""A running server, a client for its API, and a browser on its page."""

import contextlib
import http.client
import json
import math
import re
import subprocess
import sys
import time
from typing import NamedTuple
from urllib.parse import urlencode

from pydantic import TypeAdapter

from rayfix.records import Fix
from rayfix.service.learner import Pace
from rayfix.service.station import Station
from rayfix.sources import LogOptions, SourceOptions
from rayfix.web.access import access_for
from rayfix.web.address import bind
from rayfix.web.server import ENDPOINTS, serving
from support.tools import eventually, need

QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
NEVER_UNASKED = Pace(first_wait_s=math.inf, longest_wait_s=math.inf)
PATIENCE_MS = 120_000
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
SHAPES = {(one.method, one.path): TypeAdapter(one.answer) for one in ENDPOINTS if not isinstance(one.answer, str)}
"""Every answer that a test gets must be as the OpenAPI document says."""


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    def json(self):
        return json.loads(self.content)


class Client:
    def __init__(self, port, station=None, tls=None):
        self.port, self.station, self._tls = port, station, tls
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{port}/"

    def request(self, method, path, body=None, headers=None):
        with contextlib.closing(self._connect()) as connection:
            content = body if body is None or isinstance(body, bytes) else json.dumps(body)
            connection.request(method, path, content, headers or {})
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, response.read())
        if answer.status == 200 and (shape := SHAPES.get((method, path.partition("?")[0]))):
            shape.validate_json(answer.content, extra="forbid")
        return answer

    def get(self, path, **query):
        answer = self.request("GET", f"/api/{path}?{urlencode(query)}")
        assert answer.status == 200, answer.content
        return answer.json()

    def send(self, path, method="POST", **body):
        answer = self.request(method, f"/api/{path}", body)
        assert answer.status == 200, answer.content
        return answer.json()

    def edit(self, **changes):
        saved = self.get("site")
        return self.send("site", "PUT", site=saved["site"] | changes, revision=saved["revision"])

    def wait_for_gateway(self, state="live"):
        try:
            eventually(lambda: self.get("status")["gateway"]["state"] == state)
        except AssertionError as error:
            error.add_note(f"{self.get('status')['gateway']}; failure: {self.station and self.station.failure!r}")
            raise

    def run_job(self, name, **body):
        self.send(name, **body)
        return eventually(lambda: (job := self.get("status")["job"])["state"] != "running" and job, 300)

    @contextlib.contextmanager
    def events(self, headers=None):
        """Give an iterator of (name, data)."""
        with contextlib.closing(self._connect()) as connection:
            connection.request("GET", "/api/events", headers=headers or {})
            fields = (line.decode().partition(": ")[2] for line in connection.getresponse() if line.strip())
            yield ((name.strip(), json.loads(data)) for name, data in zip(fields, fields, strict=True))

    def _connect(self):
        if self._tls:
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=120, context=self._tls)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)


def fix(tag, x, y, zone="kitchen", age=0, floor="1"):
    return Fix(time.time(), tag, x, y, floor, zone, 1.0, age)


def station_in(folder, source=None, pace=NEVER_UNASKED, **options):
    """With no `source`, a gateway on the host: never a board that happens to be plugged in.

    With no `pace`, it trains nothing by itself, however long a loaded machine takes over the test.
    """
    source = source or SourceOptions(no_board=True)
    return Station(folder, source, LogOptions(folder / "log.db"), pace=pace, **options)


@contextlib.contextmanager
def served(station, allowed_hosts=()):
    with bind("127.0.0.1", 0) as listener:
        access = access_for(station.secrets, "127.0.0.1", listener, allowed_hosts)
        with station.running(), serving(station, listener, access):
            yield Client(listener.getsockname()[1], station)


@contextlib.contextmanager
def command_serving(messages, *arguments):
    """Run a real command that serves, with its messages in the file `messages`. It must end cleanly when told to."""
    command = [sys.executable, "-m", "rayfix", *map(str, arguments), "--listen", "127.0.0.1:0"]
    with messages.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as process:

        def port():
            assert process.poll() is None, messages.read_text()
            return re.search(r"http://127\.0\.0\.1:(\d+)/", messages.read_text())

        try:
            yield Client(int(eventually(port, 300)[1]))
        finally:
            process.terminate()
    assert process.returncode == 0 and "Traceback" not in messages.read_text(), messages.read_text()


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium-headless-shell"), args=QUIET_CHROMIUM)
        yield browser
        browser.close()


class Visitor:
    """A tab on the page. `faults` collects script errors, and requests to anywhere but the server."""

    def __init__(self, context, url):
        self.faults = []
        self.page = context.new_page()
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("request", lambda request: "//127.0.0.1:" in request.url or self.faults.append(request.url))
        self.page.goto(url)
        self.panel, self.toasts, self.dialog = map(self.page.locator, ["#panel", "#toasts", "#dialog"])

    def open(self, tab):
        self.page.locator("#tabs").get_by_role("link", name=tab).click()

    def press(self, name, exact=False):
        self.page.get_by_role("button", name=name, exact=exact).first.click()

    def pixel(self, x, y):
        """Where a place on the floor is on the screen, once the map has been drawn."""
        return self.page.evaluate(
            """async (point) => {
                const { camera } = await import("./js/map/map.js");
                for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
                const [left, top] = camera.toPixels(point);
                const box = document.getElementById("map").getBoundingClientRect();
                return [box.left + left, box.top + top];
            }""",
            [x, y],
        )

    def tap(self, *points):
        for x, y in points:
            self.page.mouse.click(*self.pixel(x, y))

    def touch(self, *points):
        for x, y in points:
            self.page.touchscreen.tap(*self.pixel(x, y))

    def double_tap(self, name):
        """Click twice where a button is, whatever is there the second time."""
        button = self.page.get_by_role("button", name=name, exact=True)
        button.click(trial=True)
        box = button.bounding_box()
        middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.click(*middle, click_count=2, delay=30)

    def drag(self, start, end):
        start, end = self.pixel(*start), self.pixel(*end)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=4)
        self.page.mouse.up()

    def type(self, label, text):
        field = self.page.get_by_label(label, exact=True)
        field.fill(text)
        field.press("Enter")
