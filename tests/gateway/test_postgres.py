"""PostgreSQL gets each of the log's rows exactly once, and loses what the log loses."""

import contextlib
import math
import os
import re
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from typer.testing import CliRunner

from rayfix import cli
from rayfix.errors import RayfixError
from rayfix.legend import Legend
from rayfix.live.state import LiveState
from rayfix.log import changes
from rayfix.log.forgetting import erase_tag
from rayfix.log.writer import LogWriter
from rayfix.outputs import postgres
from rayfix.outputs.postgres import PostgresOutput
from rayfix.outputs.postgres_tables import PASSWORD_VARIABLE, Address
from rayfix.records import Acknowledgement, Alert, Event, Fix, Run
from rayfix.service.station import Station
from rayfix.site.editing import save_site
from rayfix.site.secrets import Secrets
from rayfix.sources import LogOptions, SourceOptions
from support.postgres import PASSWORD, Postgres
from support.tools import eventually, rayfix
from support.wards import site_with
from support.web import served

NOW = int(time.time())
DAY = 86_400
COLUMNS = {"fixes": "tag, x, y, floor, zone, radius, age", "events": "tag, kind, zone"}


@pytest.fixture(scope="module")
def server():
    with Postgres("fsync=off") as running:
        yield running


@pytest.fixture
def estate(server, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    monkeypatch.setattr(postgres, "SEND_EVERY_S", 0.05)
    monkeypatch.setattr(postgres, "RETRY_S", 0.05)
    return Estate(server)


class Estate:
    def __init__(self, server):
        self.server, self.url = server, server.url
        self.query("DROP SCHEMA IF EXISTS rayfix CASCADE")

    def query(self, statement):
        return self.server.query(statement)

    def count(self, table):
        with contextlib.suppress(psycopg.errors.UndefinedTable):
            return self.query(f"SELECT count(*) FROM rayfix.{table}")[0][0]
        return 0

    def send(self, log, site=None, **keep):
        """Run the output until it has sent everything, or failed. Return its error."""
        output = PostgresOutput(Address(self.url), LiveState(site), log, **keep)
        output.write([])
        output.close()
        return output.error

    def assert_equals(self, log, site="lab"):
        for table, columns in COLUMNS.items():
            with contextlib.closing(sqlite3.connect(log)) as database:
                logged = database.execute(f"SELECT time, {columns} FROM {table} ORDER BY 1, 2, 3, 4").fetchall()
            seconds = "extract(epoch FROM time)::float8"
            copied = self.query(
                f"SELECT {seconds}, {columns} FROM rayfix.{table} WHERE site = '{site}' ORDER BY 1,2,3,4"
            )
            assert [row[1:] for row in copied] == [row[1:] for row in logged]
            assert [row[0] for row in copied] == pytest.approx([row[0] for row in logged], abs=1e-6, rel=0)


def run_of(site="lab"):
    return Run(NOW, "usb", "model", Legend(site, ("door",), ("1",), ("hall",), 1000, 90))


def stay(tag, start, count=40, x=1.25):
    fixes = [Fix(start + n, tag, x + n, -0.07, "1", "hall", 2.5, 0.5) for n in range(count)]
    return [Event(start, tag, "enter", "hall"), *fixes, Event(start + count, tag, "away", None)]


def write(log, *batches, site="lab"):
    with contextlib.closing(LogWriter(log)) as writer:
        writer.add("usb", [run_of(site)])
        for batch in batches:
            writer.add("usb", batch)
            writer.commit_if_due(is_due=True)


def test_it_gets_the_logs_past_then_whatever_is_written_even_out_of_order(estate, tmp_path, monkeypatch):
    monkeypatch.setattr(postgres, "ROWS_A_ROUND", 50)
    log, odd = tmp_path / "log.db", 'Zoë\'s \\ "%s" 鍵'
    write(log, stay("a", NOW - 3 * DAY, 600), stay(odd, NOW - DAY), [Fix(NOW, "b", None, None, "1", None, None, 0)])
    assert estate.send(log) is None
    estate.assert_equals(log)
    write(log, stay("a", NOW), stay("a", NOW - 5 * DAY, 3), stay("a", NOW - 3 * DAY + 10, x=7), stay("c", 0.001, 2))
    assert estate.send(log) is None
    estate.assert_equals(log)
    assert estate.count("fixes") == 686 and changes.waiting_rows(log) == 0


def test_rows_that_arrived_just_before_a_crash_do_not_arrive_twice(estate, tmp_path, monkeypatch):
    log = tmp_path / "log.db"
    write(log, [*stay("a", NOW), Alert(NOW, "silent", "a is silent", True, "a")])
    with monkeypatch.context() as patch:
        patch.setattr(changes, "remove", lambda *_: None)
        estate.send(log)
    assert changes.waiting_rows(log) == 43
    assert estate.send(log) is None
    assert [estate.count(table) for table in ("fixes", "events", "alerts")] == [40, 2, 1]


def test_an_alert_is_one_row_that_is_acknowledged_and_cleared_there(estate, tmp_path):
    log, long = tmp_path / "log.db", os.urandom(4000).hex()
    first, other = Alert(100, "silent", "a is silent", True, "a"), Alert(100, "leave", long, True, "b", area="ward")
    seconds = (f"extract(epoch FROM {column})::int" for column in ("time", "acknowledged", "cleared"))
    alerts = f"SELECT site, tag, {', '.join(seconds)}, withdrawn FROM rayfix.alerts ORDER BY time, tag"
    write(log, [first, other])
    estate.send(log)
    assert estate.query(alerts) == [("lab", "a", 100, None, None, False), ("lab", "b", 100, None, None, False)]
    write(log, [Acknowledgement(110, 100, first.message)])
    estate.send(log)
    assert estate.query(alerts)[0] == ("lab", "a", 100, 110, None, False)
    ended = (
        first._replace(time=120, message="a is back", active=False),
        other._replace(time=130, active=False, withdraws=100),
    )
    write(log, [*ended, first._replace(time=120)], site="renamed")
    estate.send(log)
    assert estate.query(alerts) == [
        ("lab", "a", 100, 110, 120, False),
        ("lab", "b", 100, None, 130, True),
        ("renamed", "a", 120, None, None, False),
    ]


def test_hosts_start_together_and_erasing_and_retention_reach_only_their_own_site(estate, tmp_path):
    logs = {site: tmp_path / f"{site}.db" for site in ("lab", "north", "south")}
    for site, log in logs.items():
        alerts = [
            Alert(time, "silent", f"{tag} is silent", True, tag)
            for time, tag in ((NOW, "ann-7"), (NOW - 9 * DAY, "old"))
        ]
        write(log, stay("old", NOW - 9 * DAY), stay("b", NOW - 3 * DAY), stay("ann-7", NOW), alerts, site=site)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(estate.send, logs.values())) == [None] * 3
    write(logs["lab"], stay("ann-7", NOW + 100))  # it is erased before it is sent
    erase_tag(logs["lab"], "ann-7")
    assert b"ann-7" not in logs["lab"].read_bytes()
    estate.send(logs["lab"])
    estate.send(logs["north"], keep_days=2, keep_event_days=5)
    estate.send(logs["south"], keep_days=math.inf)

    def tags(table):
        query = f"SELECT string_agg(DISTINCT tag, ' ' ORDER BY tag) FROM rayfix.{table} GROUP BY site ORDER BY site"
        return [row[0] for row in estate.query(query)]

    assert tags("fixes") == ["b old", "ann-7", "ann-7 b old"]
    assert tags("events") == tags("tags") == ["b old", "ann-7 b", "ann-7 b old"]
    assert tags("alerts") == ["old", "ann-7", "ann-7 old"]
    erase_tag(logs["south"], "ann-7")
    write(logs["south"], stay("ann-7", NOW + 100), site="south")  # it is heard again
    estate.send(logs["south"])
    estate.assert_equals(logs["south"], "south")


def test_a_live_host_outlasts_the_database_and_is_killed_and_every_row_arrives_once(estate, hasty_model, tmp_path):
    log, model = tmp_path / "log.db", tmp_path / "model.rayfix"
    hasty_model.save(model)
    options = "--on-host", model, "--log", log, "--postgres", estate.url
    command = [sys.executable, Path(__file__).with_name("fed_monitor.py"), "monitor", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as monitor:
        try:
            before = eventually(lambda: estate.count("fixes"))
            estate.server.crash()
            assert any("rows wait in the log" in line for line in monitor.stderr)
            eventually(lambda: changes.waiting_rows(log) > 400)
        finally:
            monitor.kill()
    assert "rows wait in the log" in estate.send(log)
    estate.server.start()
    assert estate.send(log) is None
    estate.assert_equals(log, hasty_model.site.name)
    assert estate.count("fixes") > before


def test_serve_takes_the_password_from_the_site_and_shows_what_waits(estate, tmp_path, monkeypatch):
    monkeypatch.delenv(PASSWORD_VARIABLE)
    site, log = site_with(), tmp_path / "log.db"
    save_site(tmp_path, site)
    Secrets(tmp_path).set("postgres", "password", "mistyped")
    write(log, stay("a", NOW - 100), stay("b", NOW - 100))
    station = Station(tmp_path, SourceOptions(no_board=True), LogOptions(log, postgres=estate.url))
    with served(station) as client:
        [error] = eventually(station.session.errors)
        assert "password authentication failed" in error and "mistyped" not in error
        assert re.search(rb"^rayfix_postgres_waiting_rows 8\d", client.request("GET", "/metrics").content, re.MULTILINE)
        Secrets(tmp_path).set("postgres", "password", PASSWORD)
        eventually(lambda: estate.count("fixes") == 80 and not station.session.errors())
        assert "PostgreSQL" in " ".join(client.send("history/erase", tag="a")["remains"])
        eventually(lambda: estate.count("fixes") == 40)
        log.rename(tmp_path / "earlier.db")
        station.session.receive("usb", [run_of(), *stay("c", NOW - 100)])
        eventually(lambda: estate.count("fixes") == 80)


def test_a_replay_ends_with_everything_sent(estate, model, model_file, site_folder, tmp_path):
    log = tmp_path / "log.db"
    source = "--on-host", model_file, "--replay", site_folder / "walks.csv"
    printed = rayfix("monitor", *source, "--log", log, "--postgres", estate.url).stdout
    estate.assert_equals(log, model.site.name)
    assert estate.count("fixes") == len(printed.splitlines()) - 1 > 0
    for query in re.findall(
        r"```sql\n(SELECT.*?)```", (Path(__file__).parents[2] / "docs/postgres.md").read_text("utf-8"), re.S
    ):
        estate.query(query)


def test_newer_tables_are_left_alone(estate, tmp_path):
    write(log := tmp_path / "log.db", stay("a", NOW))
    estate.query("CREATE SCHEMA rayfix; CREATE TABLE rayfix.version AS SELECT 2 AS version")
    estate.query("GRANT USAGE ON SCHEMA rayfix TO rayfix; GRANT SELECT ON rayfix.version TO rayfix")
    assert "upgrade rayfix" in estate.send(log)


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("postgresql://ann:hunter2@127.0.0.1/estate", "secrets.toml"),
        ("postgresql://ann:hunter2/x@127.0.0.1/estate", "secrets.toml"),
        ("postgresql://127.0.0.1/estate?password=hunter2", "secrets.toml"),
        ("postgresql://127.0.0.1/estate?hunter2", "takes postgresql://"),
        ("host=127.0.0.1 password=hunter2", "takes postgresql://"),
        ("", "takes postgresql://"),
    ],
)
def test_a_bad_url_or_one_with_a_password_is_refused_and_not_repeated(url, advice, tmp_path):
    with pytest.raises(RayfixError, match=advice) as raised:
        LogOptions(tmp_path / "log.db", postgres=url)
    assert "hunter2" not in str(raised.value)


def test_it_says_what_it_needs(tmp_path, monkeypatch):
    url = "postgresql://127.0.0.1/estate"
    assert "--log FILE" in str(CliRunner().invoke(cli.build(), ["monitor", "--postgres", url]).exception)
    monkeypatch.setitem(sys.modules, "rayfix.outputs.postgres_tables", None)
    with pytest.raises(RayfixError, match=r"\[postgres\]"):
        LogOptions(tmp_path / "log.db", postgres=url)
