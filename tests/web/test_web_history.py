import csv
import io
import re
import time
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import unquote

import pytest

from rayfix.log import disk, history
from rayfix.log.forgetting import erase_tag
from rayfix.log.writer import LogWriter
from rayfix.records import Event, Fix
from rayfix.web import summary
from support.sites import small_site
from support.tools import eventually, rayfix
from support.web import fix, served, station_in

NOON = 1_772_366_400  # 2026-03-01T12:00:00Z
ODD = "=a/b, c"


def stay(tag, first, last, x, zone):
    return [Fix(NOON + second, tag, x, 1.1, "1", zone, 2.0, 0.0) for second in range(first, last + 1)]


@pytest.fixture
def server(tmp_path):
    """t spends 100 s in the kitchen, 300 in the study, is away for 100, and then 100 in the study and 50 in no zone."""
    writer = LogWriter(small_site(tmp_path) / "log.db")
    writer.add("usb", stay("t", 1, 100, 1.1, "kitchen") + stay("t", 101, 400, 8.1, "study"))
    writer.add("usb", stay("t", 501, 600, 8.1, "study") + stay("t", 601, 650, 12.1, None))
    writer.add("usb", stay(ODD, 1, 200, 1.1, "kitchen"))
    writer.close()
    with served(station_in(tmp_path)) as server:
        yield server


def test_tags_lists_the_newest_fix_of_each_from_the_log(server):
    newest = {"time": NOON + 650, "tag": "t", "x": 12.1, "y": 1.1, "floor": "1", "zone": None, "radius": 2, "age": 0}
    assert server.get("tags")[1] == newest | {"name": "t", "state": "away"}
    assert server.get("history")[0] == {"tag": ODD, "first": NOON + 1, "last": NOON + 200}


def test_time_per_zone_visits_and_heat(server):
    day = server.get("history/summary", tag="t")
    assert [tuple(row.values()) for row in day["zones"]] == [("study", 400), ("kitchen", 100), (None, 50)]
    visits = [(visit["zone"], visit["start"] - NOON, visit["end"] - NOON) for visit in day["visits"]]
    assert visits == [("kitchen", 0, 100), ("study", 100, 400), ("study", 500, 600), (None, 600, 650)]
    assert day["heat"] == [
        {"floor": "1", "size": 0.5, "x": [1.25, 8.25, 12.25], "y": [1.25] * 3, "value": [100, 400, 50]}
    ]
    assert day["step"] is None


def test_periods_are_seconds_or_iso_and_adjoining_ones_share_no_fix(server):
    before = server.get("history/summary", end="2026-03-01T13:01:00+01:00")
    after = server.get("history/summary", start=NOON + 60)
    assert (before["seconds"], after["seconds"]) == (120, 630)
    assert server.get("history/summary", tag="nobody") == {
        "seconds": 0,
        "step": None,
        "zones": [],
        "visits": [],
        "gaps": [],
        "outside": 0,
        "heat": [],
    }


def test_a_long_period_is_sampled_and_says_so(server, monkeypatch):
    monkeypatch.setattr(history, "MOST_FIXES", 100)
    monkeypatch.setattr(summary, "SAMPLES", 85)
    sampled = server.get("history/summary")
    assert sampled["step"] == 10
    assert [row["seconds"] for row in sampled["zones"]] == [400, 300, 50]


def test_fixes_can_be_thinned_and_too_many_are_refused(server, monkeypatch):
    thinned = server.get("history/fixes", tag="t", step=100, start=NOON + 100)
    assert [fix["time"] - NOON for fix in thinned] == [200, 300, 400, 600, 650]
    monkeypatch.setattr(history, "MOST_FIXES", 100)
    assert "shorter period" in server.request("GET", "/api/history/fixes").json()["error"]


def test_the_csv_is_what_export_prints(server, tmp_path):
    assert (
        server.request("GET", "/api/history/fixes.csv").content.decode() == rayfix("export", tmp_path / "log.db").stdout
    )
    part = server.request("GET", f"/api/history/fixes.csv?end={NOON + 1}").content.decode()
    assert [row["tag"] for row in csv.DictReader(io.StringIO(part))] == ["'" + ODD, "t"]


def test_an_erased_tag_is_gone_from_a_running_server(server, tmp_path):
    assert server.get("evidence", tag=ODD)["zone"] == "kitchen"
    erase_tag(tmp_path / "log.db", ODD)
    assert [row["tag"] for row in server.get("tags") + server.get("history")] == ["t", "t"]


@pytest.mark.parametrize("query", ["start=yesterday", "start=nan", "step=0", "tga=t"])
def test_a_bad_parameter_is_named(server, query):
    answer = server.request("GET", f"/api/history/fixes?{query}")
    assert answer.status == 400 and answer.json()["error"].startswith(query.partition("=")[0])


def test_an_offset_that_a_url_has_turned_into_a_space_is_explained(server):
    assert "%2B" in server.request("GET", "/api/history/fixes?end=2026-03-01T12:00:00+01:00").json()["error"]


def test_time_outside_away_and_unrecorded_are_told_apart(server, tmp_path):
    with closing(LogWriter(tmp_path / "log.db")) as writer:
        writer.add("usb", [*stay("t", 701, 720, 3, None), *(Event(NOON + at, "t", "away", None) for at in (680, 721))])
    day = server.get("history/summary", tag="t", end=NOON + 1000)
    assert (day["zones"][-1], day["outside"]) == ({"zone": None, "seconds": 70}, 50)
    assert [(visit["zone"], visit["outside"]) for visit in day["visits"][-2:]] == [(None, True), (None, False)]
    gaps = [(gap["start"] - NOON, gap["end"] - NOON, gap["away"]) for gap in day["gaps"]]
    assert gaps == [(400, 500, False), (650, 680, False), (680, 700, True), (720, 1000, True)]
    later = server.get("history/summary", tag="t", start=NOON + 800, end=NOON + 900)
    assert later["gaps"] == [{"start": NOON + 800, "end": NOON + 900, "away": True}]
    assert server.get("history/summary")["outside"] == 50


def test_one_tags_visits_are_exact_however_long_the_period(server, monkeypatch):
    whole = server.get("history/summary", tag="t", end=NOON + 700)
    monkeypatch.setattr(history, "MOST_FIXES", 100)
    monkeypatch.setattr(summary, "SAMPLES", 10)
    sampled = server.get("history/summary", tag="t", end=NOON + 700)
    assert sampled["step"] and sampled | {"step": None, "heat": whole["heat"]} == whole


def test_the_csv_for_people_has_local_times_and_names_and_says_whose_it_is(server):
    server.edit(tags=[{"id": "t", "name": "José/2"}])
    answer = server.request("GET", f"/api/history/fixes.csv?tag=t&start={NOON + 599}&timezone=Asia/Calcutta")
    assert unquote(answer.headers["Content-Disposition"]).endswith("''José_2 2026-03-01.csv")
    assert answer.content.decode("utf-8-sig").splitlines()[1:3] == [
        "2026-03-01 17:40:00,UTC+05:30,José/2,t,8.10,1.10,1,study,,2.00,0",
        "2026-03-01 17:40:01,UTC+05:30,José/2,t,12.10,1.10,1,,yes,2.00,0",
    ]
    for wrong in "Mars/Base", "Europe", "../x", "":
        assert "timezone" in server.request("GET", f"/api/history/fixes.csv?timezone={wrong}").json()["error"]


def test_erasing_says_what_remains(server):
    server.edit(tags=[{"id": "t"}, {"id": "surveyor"}])
    erased = server.send("history/erase", tag=ODD)
    assert erased["records"] == 200 and not re.search("listed|survey", " ".join(erased["remains"]))
    assert [row["tag"] for row in server.get("history")] == ["t"]
    assert re.search("still listed.*survey.csv has", " ".join(server.send("history/erase", tag="surveyor")["remains"]))


def test_a_tag_that_is_removed_and_erased_stays_gone_though_its_gateway_still_locates_it(server, tmp_path):
    session, rules = server.station.session, [{"when": "enter", "zone": "kitchen"}]
    server.edit(tags=[{"id": "badge", "name": "Margaret"}, {"id": "t"}], alerts=rules)
    eventually(lambda: session.publish(fix("badge", 2, 2)) or server.get("alerts")["recent"])
    assert server.get("history")[1]["name"] == "Margaret"
    server.edit(tags=[{"id": "t"}])
    session.publish(fix("badge", 2, 2))
    assert server.send("history/erase", tag="badge")["records"]
    session.publish(fix("badge", 2, 2), Event(time.time(), "badge", "away", None))
    session.flush()
    assert not re.search("badge|Margaret", str([server.get(path) for path in ("tags", "history", "alerts")]))
    assert not [file for file in tmp_path.glob("log.db*") if re.search(b"badge|Margaret", file.read_bytes())]
    server.edit(tags=[{"id": "badge"}])
    eventually(lambda: session.publish(fix("badge", 2, 2)) or "badge" in str(server.get("history")))


def test_a_disk_that_will_soon_be_full_is_one_alert_across_a_restart_until_there_is_room(tmp_path, monkeypatch):
    usage = SimpleNamespace(free=150e6)
    monkeypatch.setattr(disk.shutil, "disk_usage", lambda path: usage)
    monkeypatch.setattr("rayfix.log.writer.DISK_EVERY_S", 0)
    with served(station_in(small_site(tmp_path))) as server:
        (alert,) = eventually(lambda: server.get("alerts")["active"])
    assert (alert["kind"], "150 MB is free" in alert["message"]) == ("disk", True)
    usage.free = 220e6
    with served(station_in(tmp_path)) as server:
        assert server.get("alerts")["active"] == [alert]
        usage.free = 900e6
        eventually(lambda: len(server.get("alerts")["recent"]) > 1)
        assert [one["active"] for one in server.get("alerts")["recent"]] == [False, True]
