"""The real commands, on the host and on virtual boards."""

import contextlib
import io
import re
import signal
import sqlite3
import subprocess
import sys
import threading
import time

import pytest
from rich.console import Console
from rich.live import Live

from rayfix.deploy.flashing import flash_model
from rayfix.device.emulator import virtual_board
from rayfix.device.ports import open_port
from rayfix.device.repl import Repl
from rayfix.live.losses import LossWarnings
from rayfix.live.state import LiveState
from rayfix.outputs.terminal import LiveTable
from rayfix.records import Event, Fix, Health, Heartbeat, Reading, Run
from rayfix.sources import LogOptions, SourceOptions, open_session
from support.tools import need, rayfix


@contextlib.contextmanager
def flashed_board(model):
    need("micropython")
    with virtual_board() as port:
        flash_model(model, port)
        yield port


@pytest.fixture(scope="module")
def board(model):
    with flashed_board(model) as port:
        yield port


@pytest.fixture(scope="module")
def located(model_file, site_folder):
    return rayfix("locate", model_file, site_folder / "walks.csv").stdout


@pytest.mark.parametrize("where", ["--on-host", "--port"])
def test_monitor_and_export_print_what_locate_does(request, where, model_file, site_folder, located, tmp_path):
    source = model_file if where == "--on-host" else request.getfixturevalue("board")
    log = tmp_path / "run.db"
    for _ in range(2):
        assert rayfix("monitor", where, source, "--replay", site_folder / "walks.csv", "--log", log).stdout == located
    assert rayfix("export", log).stdout == located
    (tmp_path / "again.csv").write_text(rayfix("export", log, "--readings").stdout)
    assert rayfix("locate", model_file, tmp_path / "again.csv").stdout == located
    assert len(rayfix("export", log, "--runs").stdout.splitlines()) == 2


def test_the_logs_settings_and_erase(model_file, site_folder, tmp_path):
    log = tmp_path / "run.db"
    replay = ("monitor", "--on-host", model_file, "--replay", site_folder / "walks.csv", "--log", log)
    assert "limit of 100 raw readings" in rayfix(*replay, "--max-readings", 100).stderr
    assert ",walk-2,enter," in rayfix("export", log, "--events").stdout
    rayfix("erase", log, "walk-2")
    assert b"walk-2" not in log.read_bytes()
    assert "holds nothing" in rayfix("erase", log, "walk-2", check=False).stderr
    assert "walk-1" in rayfix("export", log, "--run", 1).stdout
    (tmp_path / "none.csv").write_text("time,tag,anchor,rssi\n")
    rayfix("monitor", "--on-host", model_file, "--replay", tmp_path / "none.csv", "--log", log, "--keep-days", 1)
    assert len(rayfix("export", log).stdout.splitlines()) == 1
    rayfix("monitor", "--port", tmp_path / "absent", "--log", tmp_path / "never.db", check=False)
    assert not (tmp_path / "never.db").exists()


def test_erase_takes_a_tag_as_export_prints_it(model_file, tmp_path):
    readings, log = tmp_path / "readings.csv", tmp_path / "log.db"
    readings.write_text("time,tag,anchor,rssi\n0,@home,a1,-60\n")
    open_session(SourceOptions(on_host=model_file, replay=readings), LogOptions(log)).run()
    rayfix("erase", log, rayfix("export", log).stdout.splitlines()[1].split(",")[1])
    assert b"@home" not in log.read_bytes()


def test_with_the_site_its_alerts_are_shown_and_logged(model_file, site_folder, tmp_path):
    rule = '\n[[alerts]]\nwhen = "enter"\nzone = "study"\n'
    (tmp_path / "site.toml").write_text((site_folder / "site.toml").read_text() + rule)
    replay = ("--on-host", model_file, "--replay", site_folder / "walks.csv")
    assert "alert: walk-" in rayfix("monitor", *replay, "--site", tmp_path, "--log", tmp_path / "log.db").stderr
    with contextlib.closing(sqlite3.connect(tmp_path / "log.db")) as log:
        assert log.execute("SELECT DISTINCT zone FROM alerts").fetchall() == [("study",)]


@pytest.mark.parametrize("leave", [b"\x02", b""], ids=["friendly", "raw"])
def test_monitor_restarts_a_gateway_left_at_the_repl_stays_light_and_keeps_the_port(board, tmp_path, leave):
    with open_port(board) as connection:
        Repl(connection).run("pass")
        connection.write(leave)
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "rayfix",
        "monitor",
        "--port",
        board,
        "--log",
        tmp_path / "a.db",
    ]
    with (
        (tmp_path / "imports").open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as monitor,
    ):
        try:
            assert monitor.stdout.readline() == b"time,tag,x,y,floor,zone,radius,age\n"
            assert "in use by another program" in rayfix("monitor", "--port", board, check=False).stderr
        finally:
            monitor.send_signal(signal.SIGTERM)
    assert monitor.returncode == 0
    imported = {line.split("|")[-1].strip() for line in (tmp_path / "imports").read_text().splitlines()}
    assert "sqlite3" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "scipy"}


def test_two_gateways_share_one_log_in_which_a_tag_has_one_fix_a_period(model, board, tmp_path):
    fixes = []

    def feed_until_enough(records):
        fixes.extend(record for record in records if isinstance(record, Fix))
        session.feed([Reading(time.time(), "keys", anchor, -60) for anchor in model.site.anchor_ids])
        time.sleep(0.1)
        if len(fixes) >= 4:
            session.stop()

    with flashed_board(model) as second:
        session = open_session(
            SourceOptions([board, second]), LogOptions(tmp_path / "log.db"), None, [feed_until_enough]
        )
        (deadline := threading.Timer(120, session.stop)).start()
        session.run()
        deadline.cancel()
    assert len({fix.time for fix in fixes}) == len(fixes) >= 4
    with contextlib.closing(sqlite3.connect(tmp_path / "log.db")) as log:
        assert {gateway for (gateway,) in log.execute("SELECT gateway FROM runs")} == {board, second}
        assert log.execute("SELECT count(*) FROM fixes").fetchone() == (len(fixes),)
        assert log.execute("SELECT count(*) FROM replaced_fixes").fetchone() == (0,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--port", "a", "--on-host", "b", "--replay", "c"], "not both"),
        (["--port", "a", "--port", "a"], "given twice"),
        (["--port", "a", "--port", "b", "--replay", "c"], "one gateway"),
        (["--port", "a", "--replay", "absent.csv"], "absent.csv isn't a file"),
        (["--port", "a", "--log", "b", "--keep-days", "0"], "would empty the log"),
        (["--port", "a", "--log", "b", "--keep-event-days", "0"], "would empty the log"),
    ],
)
def test_mistakes_get_one_message(arguments, message):
    done = rayfix("monitor", *arguments, check=False)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert message in done.stderr


def test_a_board_with_no_gateway_says_to_flash_it():
    need("micropython")
    with virtual_board() as port:
        assert "rayfix flash" in rayfix("monitor", "--port", port, check=False).stderr


def draw(console, records):
    state = LiveState()
    table = LiveTable(state, lambda: False, Live(console=console, auto_refresh=False))
    table.write(state.apply("port", records) + state.tick())
    table.close()


def test_the_table_shows_tags_and_anchors_with_names_as_text(model):
    name, console = "[red]\x1b[2Jkeys", Console(file=io.StringIO(), width=100, height=30)
    records = [Run(0, "port", model.hash, model.legend, "file"), Health(0, "a2", False), Reading(4.5, name, "a1", -61)]
    records += [Fix(5, name, 1.5, 2.25, "1", "kitchen", 0.75, 0), Fix(4, "bag", 0, 0, "1", None, 1, 89)]
    draw(console, [*records, Event(5, "bag", "away", None)])
    rows = [" ".join(line.split()) for line in console.file.getvalue().splitlines()]
    assert r"[red]\x1b[2Jkeys kitchen 1 1.50 2.25 0.75 now" in rows
    assert {"bag 1 0.00 0.00 1.00 away", "a1 up 0.2 -61 now", "a2 down 0.0 never"} <= set(rows)


def test_the_table_shows_how_long_ago_a_silent_gateways_tags_were_heard(model):
    console, then = Console(file=io.StringIO(), width=100, height=30), time.time() - 3600
    draw(console, [Run(then, "port", model.hash, model.legend), Fix(then, "keys", 0, 0, "1", None, 1, 0)])
    assert re.search(r"keys .* 3\d\d\d s ago", console.file.getvalue())


def test_new_losses_are_told_once_a_minute_and_at_the_end(caplog):
    warnings = LossWarnings()
    for uptime_s, count in enumerate([5, 7, 8, 10]):
        warnings([Heartbeat(0, "port", "", "", None, uptime_s, None, 0, 0, {"no_slot": count}, {})])
    warnings.warn()
    assert [message.split(" readings")[0] for message in caplog.messages] == ["port: 2", "port: 3"]
