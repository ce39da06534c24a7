"""The real command, when its output, its disk or its process is taken from it."""

import contextlib
import os
import resource
import signal
import sqlite3
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from fed_monitor import TAGS

from support.tools import eventually, rayfix, started


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.db"


@pytest.fixture
def live(model_file, log):
    return Path(__file__).with_name("fed_monitor.py"), "monitor", "--on-host", model_file, "--log", log


@pytest.fixture(scope="module")
def long_walks(site_folder, tmp_path_factory):
    """Their 3,000 fixes are more than a pipe holds."""
    path, walks = tmp_path_factory.mktemp("walks") / "walks.csv", pd.read_csv(site_folder / "walks.csv")[::50]
    pd.concat(walks.assign(tag=tag) for tag in TAGS[:100]).to_csv(path, index=False)
    return path


@pytest.fixture
def replay(model_file, long_walks, log):
    return "-m", "rayfix", "monitor", "--on-host", model_file, "--replay", long_walks, "--log", log


def logged_times(log):
    """Return the times of one tag's fixes."""
    with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(f"file:{log}?mode=ro", uri=True)) as db:
        return [time for (time,) in db.execute("SELECT time FROM fixes WHERE tag = ?", TAGS[:1])]
    return []


def await_more_fixes(log, count):
    before = len(logged_times(log))
    eventually(lambda: len(logged_times(log)) >= before + count)


def assert_unbroken(log):
    times = logged_times(log)
    assert times == [times[0] + second for second in range(len(times))]


def test_kill_9_loses_at_most_the_last_second(live, log):
    with started(*live) as monitor:
        printed = [monitor.stdout.readline() for _ in range(1 + 3 * len(TAGS))]
    assert set(printed[: -len(TAGS)]) <= set(rayfix("export", log).stdout.splitlines(keepends=True))


def test_output_that_nobody_reads_holds_up_neither_the_log_nor_a_stop(live, log):
    with started(*live) as monitor:
        await_more_fixes(log, 5)
        monitor.send_signal(signal.SIGINT)
        assert monitor.wait(60) == 0
        assert "lines went unprinted" in monitor.stderr.read()
    assert_unbroken(log)


def test_a_closed_pipe_ends_a_live_run_quietly_with_its_log_complete(live, log):
    with started(*live) as monitor:
        printed = [monitor.stdout.readline() for _ in range(2)]
        monitor.stdout.close()
        assert (monitor.wait(60), monitor.stderr.read()) == (1, "")
    assert printed[1] in rayfix("export", log).stdout


def test_a_replay_waits_for_a_pager_and_a_closed_pipe_leaves_its_log_whole(replay, model, long_walks, log):
    fixes = len(list(model.fixes(long_walks)))
    with started(*replay) as monitor:
        monitor.stdout.close()
        assert monitor.stderr.read().endswith(f"into {fixes:,} fixes\n")
    logged = rayfix("export", log).stdout
    with started(*replay) as monitor:
        assert monitor.stderr.readline().startswith("replayed")
        assert monitor.stdout.read() == logged
        assert (monitor.wait(60), logged.count("\n")) == (0, 1 + fixes)


def test_sigterm_ends_the_wait_for_a_pager(replay):
    with started(*replay) as monitor:
        assert monitor.stderr.readline().startswith("replayed")
        monitor.terminate()
        assert monitor.wait(60) == 128 + signal.SIGTERM


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit another process")
def test_a_log_and_an_output_that_cannot_grow_for_a_while_lose_nothing(live, log, tmp_path):
    """A limit on the size of files fails their writes as a full disk does."""
    output = tmp_path / "fixes.csv"
    with output.open("w") as stdout, started(*live, stdout=stdout) as monitor:
        await_more_fixes(log, 1)
        resource.prlimit(monitor.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        assert "check that the disk isn't full" in monitor.stderr.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            monitor.wait(1.5)
        resource.prlimit(monitor.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        await_more_fixes(log, 3)
        monitor.terminate()
        assert monitor.wait(60) == 0
        assert "being written again, with 0 records lost" in monitor.stderr.read()
    assert {line.count(",") for line in output.read_text().splitlines()} == {7}
    assert_unbroken(log)


def test_a_terminal_shows_the_table_and_logging_outlasts_its_pause_and_its_end(live, log):
    ours, theirs = os.openpty()
    with started(*live, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as monitor:
        os.close(theirs)
        eventually(lambda: b"tag-000" in os.read(ours, 2**16))
        os.write(ours, b"\x13")  # Ctrl-S
        await_more_fixes(log, 2)
        os.close(ours)
        await_more_fixes(log, 2)
        monitor.terminate()
        assert monitor.wait(60) == 0
