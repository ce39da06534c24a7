"""Time every request of the web API on a small site and a large one, and the page in Chromium. All is simulated."""

import argparse
import gc
import io
import mmap
import statistics
import sys
import tempfile
import time
from contextlib import closing
from itertools import pairwise, product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from PIL import Image

from rayfix import load_site, train
from rayfix.log.database import open_log
from rayfix.log.fix_store import FixStore, pack
from rayfix.log.numbering import register_tags
from rayfix.radio.example import example_site
from rayfix.radio.folder import Experiment, simulate_site
from rayfix.radio.simulator import Simulator
from rayfix.records import Reading
from rayfix.site.editing import save_site, site_data
from rayfix.site.schema import Site
from rayfix.web.demo import demo_station
from rayfix.web.server import ENDPOINTS
from support.tools import eventually
from support.web import SHAPES, Visitor, chromium, served, station_in

START = 1_772_323_200
DAY_S = 86_400
REPEATS = 3
UNTIMED = {
    "/flash",
    "/train",
    "/learn",
    "/model/return",
    "/cancel",
    "/update",
    "/strike-off",
    "/alerts/acknowledge",
    "/token",
    "/healthz",
    "/metrics",
}
"""Each answers at once. A job then takes as long as its command."""

PICK_TAG = """async (panel, tag) => {
    const before = performance.now();
    Object.assign(panel.querySelector("select"), { value: tag }).dispatchEvent(new Event("change"));
    while (!panel.textContent.includes("Latest visits")) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now() - before;
}"""

WATCH_FRAMES = """async (seconds) => {
    const times = [];
    while (!(times.at(-1) - times[0] > 1000 * seconds)) times.push(await new Promise(requestAnimationFrame));
    return times;
}"""

FILL_ALERTS = """
    WITH RECURSIVE counted(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counted WHERE n < :count - 1)
    INSERT INTO alerts (time, kind, message, active, tag, anchor, zone)
    SELECT :start + n, 'enter', 'in or out', 1 - n % 2, 'tag-00' || (n / 2 % 5), NULL, 'office'
    FROM counted"""


def warehouse():
    """200 x 100 m with 300 anchors, 50 zones, 90 walls and 500 listed tags."""

    def box(x, y, width, depth):
        return [[x, y], [x + width, y], [x + width, y + depth], [x, y + depth]]

    bays = list(product(range(0, 200, 20), range(0, 100, 20)))
    walls = [[[x, y], [x, y + 15]] for x, y in bays if x] + [[[x, y], [x + 15, y]] for x, y in bays if y]
    places = product(range(4, 200, 8), range(6, 100, 8))
    return Site.model_validate(
        {
            "name": "warehouse",
            "floors": [{"id": "1", "outline": box(0, 0, 200, 100), "walls": walls}],
            "anchors": [{"id": f"reader-{x}-{y}", "x": x, "y": y, "z": 3} for x, y in places],
            "zones": [{"name": f"bay {x}-{y}", "polygon": box(x, y, 20, 20)} for x, y in bays],
            "tags": [{"id": f"tag-{number:03}"} for number in range(500)],
        }
    )


def drift(tag, start, seconds, phase):
    """Yield the log's rows for a tag that drifts across the floor and back, and so through all three zones."""
    for n in range(1, seconds + 1):
        x, y = abs((n + phase) * 7 % 3800 - 1900), abs(n * 11 % 3798 - 1899)
        yield (
            tag,
            1000 * (start + n),
            "1",
            "workshop" if x < 800 else "office" if y < 1000 else "lounge",
            1,
            x,
            y,
            150,
            0,
        )


def prepare(folder, site, experiment, tags, seconds, visitors):
    """Write the site, its survey, a model, and a log in which `visitors` more tags each pass through for 10 s."""
    if (folder / "log.db").exists():
        return
    site = simulate_site(site, folder, experiment)
    train(site, "tracker", folds=0, board="unix").save(folder / "model.rayfix")
    stays = [(f"tag-{number:03}", START, seconds) for number in range(tags)]
    stays += [(f"visitor-{number}", START + number * seconds // visitors, 10) for number in range(visitors)]
    with closing(open_log(folder / "log.db", create=True)) as log:
        log.execute("BEGIN")
        for number, (tag, start, stay_s) in enumerate(stays):
            register_tags(log, {tag: start + stay_s}, {})
            FixStore().add(log, list(drift(tag, start, stay_s, 97 * number)))
        pack(log)
        log.execute(FILL_ALERTS, {"start": START, "count": seconds})
        log.execute("COMMIT")


def reads(seconds):
    day = f"start={START + max(0, seconds - DAY_S)}&end={START + seconds}"
    middle = START + seconds // 2
    return {
        "status": "/status",
        "each tag's newest fix": "/tags",
        "why a tag is there": "/evidence?tag=tag-001",
        "anchors": "/anchors",
        "alerts": "/alerts",
        "alerts of a tag that has none": "/alerts?tag=visitor-1",
        "each tag's first and last fix": "/history",
        "a tag's day: zones, visits, heat": f"/history/summary?tag=tag-001&{day}",
        "a tag's day: every fix as JSON": f"/history/fixes?tag=tag-001&{day}",
        "a tag's day: CSV": f"/history/fixes.csv?tag=tag-001&{day}",
        "all tags, whole log: zones, heat": "/history/summary",
        "all tags: a minute to replay": f"/history/fixes?start={middle}&end={middle + 60}",
        "all tags: two hours at 600x": f"/history/fixes?start={middle}&end={middle + 7200}&step=120",
        "all tags: an hour as CSV": f"/history/fixes.csv?start={middle}&end={middle + 3600}",
        "the site": "/site",
        "survey and coverage": "/survey",
        "expected error": "/model/errors",
        "the link": "/link",
        "the OpenAPI document": "/openapi.json",
        "QR code": "/link.svg",
    }


class Stopwatch:
    """Times requests by the CPU that server and client use together."""

    def __init__(self, server):
        self.server = server
        self.paths = set()
        self._headers = {"Authorization": f"Bearer {server.station.secrets.get('web', 'token')}"}
        self._took_ms = {}

    def ask(self, label, method, path, body=None):
        before = time.process_time()
        answer = self.server.request(method, f"/api{path}", body, self._headers)
        self._note(label, path, before)
        assert answer.status == 200, (label, answer.content)
        return answer

    def open_stream(self):
        before = time.process_time()
        with self.server.events(self._headers) as events:
            next(events), next(events)
        self._note("the stream's first events", "/events", before)

    def report(self):
        for label, took_ms in self._took_ms.items():
            print(f"  {label:36} {took_ms[0]:7.0f} {statistics.median(took_ms):7.0f}")

    def _note(self, label, path, before):
        self._took_ms.setdefault(label, []).append(1000 * (time.process_time() - before))
        self.paths.add(path.partition("?")[0])


def time_survey(watch):
    """Record a point as the page does, which asks for the status and the coverage after each step."""
    station, carried = watch.server.station, {"tag": "tag-001", "x": 3, "y": 3}
    watch.ask("survey: start a point", "POST", "/survey/point", carried)
    station.recorder([Reading(time.time(), "tag-001", anchor, -70) for anchor in station.site.anchor_ids])
    watch.ask("survey: stop", "POST", "/survey/stop")
    watch.ask("status after a new point", "GET", "/status")
    watch.ask("coverage after a new point", "GET", "/survey")
    watch.ask("survey: undo", "POST", "/survey/undo")
    watch.ask("status after an undo", "GET", "/status")
    watch.ask("coverage after an undo", "GET", "/survey")
    watch.ask("survey: start a walk", "POST", "/survey/waypoint", carried)
    watch.ask("survey: stop", "POST", "/survey/stop")
    watch.ask("survey: start a room", "POST", "/survey/room", {"tag": "tag-001", "zone": station.site.zone_names[0]})
    watch.ask("survey: stop", "POST", "/survey/stop")


def time_editing(watch):
    picture = io.BytesIO()
    Image.effect_mandelbrot((4000, 3000), (-2, -1, 1, 1), 30).save(picture, "JPEG")
    image = watch.ask("upload a photo of 12 megapixels", "POST", "/plan", picture.getvalue()).json()["image"]
    original = watch.ask("the site", "GET", "/site").json()["site"]
    edit = watch.ask("the site", "GET", "/site").json()
    edit["site"]["anchors"][0]["x"] += 1
    edit["site"]["floors"][0]["plan"] = {"image": image, "metres_per_pixel": 0.01}
    revision = watch.ask("save an edit", "PUT", "/site", edit).json()["revision"]
    watch.ask("the picture", "GET", f"/plan?image={image}")
    watch.ask("save an edit", "PUT", "/site", {"site": original, "revision": revision})
    watch.ask("radios in range", "POST", "/nearby")
    watch.ask("read a typed id", "POST", "/nearby/typed", {"id": "c3:00:00:12:34:56"})
    edit = watch.ask("the site", "GET", "/site").json()
    watch.ask("rescale a floor", "PUT", "/site", edit | {"move": {"floor": original["floors"][0]["id"], "scale": 1.25}})
    watch.ask("undo an edit", "POST", "/site/undo")
    points = watch.ask("coverage after an undo", "GET", "/survey").json()["points"][:5]
    watch.ask("remove surveyed points", "POST", "/survey/remove", {"points": points})
    watch.ask("undo an edit", "POST", "/site/undo")


def time_api(folder, seconds, browser):
    SHAPES.clear()  # checking the answers would be timed too
    site, rows = load_site(folder), (folder / "survey.csv").read_bytes().count(b"\n") - 1
    print(f"\n{site.name}: {len(site.anchors)} anchors, {rows:,} survey readings\n{'CPU ms':>38}   first  median")
    before = time.process_time()
    with served(station_in(folder), ["benchmark.example"]) as server:
        print(f"  {'start':36} {1000 * (time.process_time() - before):7.0f}")
        watch = Stopwatch(server)
        for _ in range(REPEATS):
            for label, path in reads(seconds).items():
                watch.ask(label, "GET", path)
            watch.open_stream()
            time_survey(watch)
            time_editing(watch)
        watch.ask("erase a tag's history", "POST", "/history/erase", {"tag": "tag-004"})
        watch.report()
        assert watch.paths == {endpoint.path.removeprefix("/api") for endpoint in ENDPOINTS} - UNTIMED
        before = time.process_time()
        time.sleep(5)
        print(f"  {'a second with nothing to do':36} {200 * (time.process_time() - before):7.0f}")
    with served(station_in(folder)) as server:
        print(f"  {'a day of one tag in the page (clock)':36} {time_day_in_page(server, browser):7.0f}")


def time_day_in_page(server, browser):
    with browser.new_context() as context:
        user = Visitor(context, server.url + "#history")
        user.panel.get_by_text("Time per zone").wait_for()
        with user.page.expect_response("**/history/summary*"):
            user.press("Day", exact=True)
        user.pixel(0, 0)  # waits for the map to be drawn
        return user.panel.evaluate(PICK_TAG, "tag-002")


def time_live_map(folder, browser, tags, seconds=10):
    save_site(folder, site_data(example_site()) | {"tags": [{"id": f"tag-{number:03}"} for number in range(tags)]})
    with served(demo_station(folder, folder / "model.rayfix")) as server, browser.new_context() as context:
        eventually(lambda: len(server.get("tags")) == tags)
        page = Visitor(context, server.url).page
        page.get_by_text(f"{tags} tags").wait_for()
        tools = context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        times_ms = page.evaluate(WATCH_FRAMES, seconds)
        metrics = {metric["name"]: metric["value"] for metric in tools.send("Performance.getMetrics")["metrics"]}
    gaps_ms = sorted(later - earlier for earlier, later in pairwise(times_ms))
    print(
        f"\nLive map, {tags} moving tags, drawn with no GPU: {len(gaps_ms) / seconds:.0f} frames a second, "
        f"99% of them within {gaps_ms[len(gaps_ms) * 99 // 100]:.0f} ms; "
        f"{1000 * metrics['TaskDuration'] / len(gaps_ms):.1f} ms of the page's CPU time a frame"
    )


def watch_memory(folder, browser, minutes):
    """Five new tags a second each walk for 10 s, and raise alerts, while the live map is open."""
    rules = [{"when": "enter", "zone": zone} for zone in example_site().zone_names]
    save_site(folder, site_data(example_site()) | {"alerts": rules, "away_after": 5})
    train(folder, "tracker", folds=0, board="unix", tags=100).save(folder / "model.rayfix")
    air, station = Simulator(example_site()), station_in(folder)
    track = air.walk(60)
    print(f"\n{'minutes':>9} {'tags seen':>10} {'server MB':>10} {'objects':>10} {'page MB':>10} {'DOM nodes':>10}")
    with served(station) as server, browser.new_context() as context:
        page = context.new_page()  # not a Visitor, for which Playwright keeps every request in this process
        page.goto(server.url)
        tools = context.new_cdp_session(page)
        tools.send("Performance.enable")
        for second in range(60 * minutes + 1):
            for number in range(5 * max(0, second - 10), 5 * second):
                heard = air.readings_at(*track.at((second + number) % 60)[0]).items()
                station.session.feed(Reading(time.time(), f"passer-{number}", *reading) for reading in heard)
            time.sleep(1)
            if second % (6 * minutes) == 0:
                tools.send("HeapProfiler.collectGarbage")
                gc.collect()
                metrics = {one["name"]: one["value"] for one in tools.send("Performance.getMetrics")["metrics"]}
                server_mb = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6
                print(
                    f"{second / 60:9.0f} {len(station.logged_tags):10} {server_mb:10.1f} {sys.getallocatedblocks():10} "
                    f"{metrics['JSHeapUsedSize'] / 1e6:10.2f} {metrics['Nodes']:10.0f}"
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["small", "large", "live", "memory"], help="memory runs only when asked for")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="make the sites here, or use those of a run before")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        small, large = (Path(arguments.keep or scratch) / name for name in ("small", "large"))
        prepare(small, example_site(), Experiment(), tags=5, seconds=2000, visitors=0)
        if arguments.only in (None, "small"):
            time_api(small, 2000, browser)
        if arguments.only in (None, "large"):
            survey = Experiment(spacing_m=5, dwell_s=10, walks=0, still_points=0)
            prepare(large, warehouse(), survey, tags=100, seconds=100_000, visitors=10_000)
            time_api(large, 100_000, browser)
        if arguments.only in (None, "live"):
            time_live_map(small, browser, 200)
        if arguments.only == "memory":
            watch_memory(small, browser, minutes=20)


if __name__ == "__main__":
    main()
