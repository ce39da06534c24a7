"""However fixes and readings are packed, they come back as they went in, and cost the disk little."""

import contextlib
import io
import math
import os
import random
import shutil
import sqlite3
import threading
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayfix.errors import RayfixError
from rayfix.fixes import write_fixes
from rayfix.legend import Legend
from rayfix.log import database, disk, exporting, fix_export, fix_store, forgetting, reading_blocks, writer
from rayfix.log.forgetting import erase_tag
from rayfix.log.history import History, Period
from rayfix.log.writer import LogWriter
from rayfix.records import Alert, Event, Fix, Reading, Run
from support.tools import rayfix
from support.wards import site_with

LEGEND = Legend("lab", ("door",), ("1",), ("hall",), 1000, 90)
RELEASED = Path(__file__).parents[1] / "released"

tags = st.sampled_from("abc")
lengths = st.none() | st.integers(-300, 300).map(lambda cm: cm / 100) | st.sampled_from([-9e8, 9e8])
stretches = st.builds(
    lambda tag, first, step, zone, values: [
        Fix(first + step * n, tag, x, y, "1", zone, radius, age) for n, (x, y, radius, age) in enumerate(values)
    ],
    tags,
    st.integers(0, 40) | st.just(10**7),
    st.sampled_from([0.5, 1, 7]),
    st.sampled_from([None, "hall"]),
    st.lists(st.tuples(lengths, lengths, lengths, st.sampled_from([0, 1, 89.5])), min_size=1, max_size=8),
)
times = (st.integers(-5, 5) | st.integers(0, 10**8) | st.integers(0, 2 * 10**15)).map(lambda us: us / 1e6)
readings = st.builds(Reading, times, tags, st.sampled_from(["door", "a"]), st.integers(-127, 20))


@pytest.fixture(autouse=True, scope="module")
def small_steps():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "COMMIT_EVERY_S", -1e9)
        patch.setattr(fix_export, "WINDOW_MS", 30_000)
        patch.setattr(reading_blocks, "PAGE_BLOCKS", 2)
        yield


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as log:
        return log.execute(sql).fetchall()


def text(write, *arguments):
    write(*arguments, stream := io.StringIO())
    return stream.getvalue()


@settings(max_examples=40)
@given(st.lists(st.tuples(st.booleans(), stretches), max_size=10), st.integers(0, 40), st.integers(0, 60))
def test_sql_export_and_history_agree_on_overlapping_fixes_before_and_after_packing(
    tmp_path_factory, commits, start, end
):
    log = LogWriter(path := tmp_path_factory.mktemp("log") / "log.db")
    history, run, shown, by_run = History(path), 0, {}, {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fix_store, "MOST_RECENT", 20)
        patch.setattr(fix_store, "BULK", 7)
        for is_new_run, fixes in commits:
            if is_new_run or not run:
                run += 1
                log.add("usb", [Run(0, "usb", "m", LEGEND)])
            log.add("usb", fixes)
            log.commit_if_due()
            shown |= {(fix.tag, fix.time): fix for fix in fixes}
            by_run.setdefault(run, {}).update({fix[:2]: fix for fix in fixes})
    by_tag = [shown[key] for key in sorted(shown)]
    within = [fix for fix in by_tag if start < fix.time <= end]
    samples = {(fix.tag, math.ceil(fix.time / 3)): fix for fix in by_tag}.values()
    for finish in lambda: None, log.close:
        finish()
        assert query(path, f"SELECT {', '.join(Fix._fields)} FROM fixes ORDER BY tag, time") == by_tag
        assert text(exporting.export_fixes, path) == text(write_fixes, sorted(by_tag, key=lambda fix: fix[:2]))
        assert history.fixes(Period(None, start, end)) == within
        assert {fix.tag: fix for fix in history.newest_fixes()} == {fix.tag: fix for fix in by_tag}
        sampled = [(row[0], row[1] / 1000) for row in history.samples(Period(None, start, end), 3, 3)]
        assert sampled == [(fix.tag, fix.time) for fix in samples if start < fix.time <= end]
        for number, own in by_run.items():
            assert "".join(exporting.fixes_csv(path, run=number)) == text(write_fixes, map(own.get, sorted(own)))


@settings(max_examples=20)
@given(st.lists(st.lists(readings, max_size=12), max_size=5))
def test_any_readings_come_back_through_sql_and_export_and_an_erased_tags_do_not(tmp_path_factory, commits):
    log = LogWriter(path := tmp_path_factory.mktemp("log") / "log.db")
    log.add("usb", [Run(0, "usb", "m", LEGEND, "replay")])
    for batch in commits:
        log.add("usb", batch)
        log.commit_if_due()
    log.close()
    logged = sorted({reading for batch in commits for reading in batch})
    for erased in "nobody", "b":
        kept = [reading for reading in logged if reading.tag != erased]
        assert erase_tag(path, erased) == len(logged) - len(kept)
        assert query(path, "SELECT time, tag, anchor, rssi FROM readings ORDER BY 1, 2, 3, 4") == kept
        assert query(path, "SELECT * FROM totals") == [(len(kept),)]
        assert text(exporting.export_readings, path) == text(exporting.write_readings, kept)
    assert History(path).readings(Period("a", 0, 100)) == [r for r in kept if r.tag == "a" and 0 <= r.time <= 100]


def test_a_hundred_tags_take_under_12_bytes_a_fix_and_3_gb_of_writes_a_day(tmp_path, monkeypatch):
    """With no checkpoint, the write-ahead log shows all that was written, and the log what a checkpoint adds."""
    monkeypatch.setattr(database, "CHECKPOINT_PAGES", 0)
    monkeypatch.setattr(fix_store, "MOST_RECENT", 5000)
    rng, seconds, logs = random.Random(0), 100, [tmp_path / "all.db", tmp_path / "fixes.db"]
    writers = [LogWriter(logs[0]), LogWriter(logs[1], most_readings=0)]
    for tenth in range(10 * seconds):
        now = 1.8e9 + tenth / 10
        heard = [(rng.randrange(100), rng.randrange(100), rng.randrange(12)) for _ in range(240)]
        records = [Reading(now + ms / 1000, f"tag-{tag}", f"a{at}", rng.randint(-100, -40)) for ms, tag, at in heard]
        for tag in range(100) if tenth % 10 == 0 else ():
            x, y, radius = (rng.randint(300, 400) / 100 for _ in range(3))
            records.append(Fix(now, f"tag-{tag}", x, y, "1", "hall", radius, rng.randrange(3)))
        for log in writers:
            log.add("usb", records)
            if tenth % 7 == 0:
                log.commit_if_due()
    written = Path(f"{logs[0]}-wal").stat().st_size
    for log in writers:
        log.close()
    assert (written + logs[0].stat().st_size) / seconds * 86_400 < 3e9
    assert logs[1].stat().st_size / (100 * seconds) < 12


@pytest.mark.parametrize(("keep_event_days", "kept"), [(None, 1), (3, 2), (math.inf, 3)])
def test_retention_cuts_blocks_at_the_cutoff_and_can_keep_events_longer(tmp_path, keep_event_days, kept):
    now, log = round(time.time()), LogWriter(path := tmp_path / "log.db")
    for second in range(now - 86_900, now - 85_900):
        log.add("usb", [Fix(second, "a", second % 7, 1, "1", None, 1, 0), Reading(second, "a", "door", -50)])
    for days in 0, 2, 4:
        log.add("usb", [Event(now - days * 86_400, "a", "away", None), Alert(now - days * 86_400, "silent", "", True)])
    log.close()
    LogWriter(path, keep_days=1, keep_event_days=keep_event_days).close()
    for table in "fixes", "readings":
        ((count, first),) = query(path, f"SELECT count(*), min(time) FROM {table}")
        assert now - 86_400 <= first <= time.time() - 86_399 and count == now - 85_900 - first
    assert query(path, "SELECT count(*) FROM fixes WHERE x != time % 7") == [(0,)]
    assert query(path, "SELECT count(*) FROM events UNION ALL SELECT count(*) FROM alerts") == [(kept,), (kept,)]


@pytest.mark.parametrize("files", [[""], ["", "-wal"], ["", "-wal", "-shm"], "0.2.0"], ids=str)
def test_a_read_only_copy_is_exported_and_nothing_is_written_beside_it(tmp_path, monkeypatch, files):
    (folder := tmp_path / "read only?#").mkdir()
    original = Path(shutil.copy(RELEASED / "0.2.0/log.db", tmp_path))
    if files == "0.2.0":
        shutil.copy(original, folder)
    else:
        with contextlib.closing(LogWriter(original)) as log:
            if files[1:]:
                log.add("usb", [Fix(9000, "only in the write-ahead log", 1, 1, "1", None, 1, 0)])
                log.commit_if_due()
            for suffix in files:
                shutil.copy(f"{original}{suffix}", folder)
    expected, before = text(exporting.export_fixes, original), sorted(folder.iterdir())
    for path in *before, folder:
        path.chmod(0o500)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write anywhere
    assert text(exporting.export_fixes, folder / "log.db") == expected
    assert sorted(folder.iterdir()) == before
    folder.chmod(0o700)


def test_a_migration_that_fails_leaves_the_log_as_it_was(tmp_path, monkeypatch):
    path = Path(shutil.copy(RELEASED / "0.1.0/log.db", tmp_path))
    before = query(path, "SELECT * FROM sqlite_master"), query(path, "SELECT * FROM fixes")
    monkeypatch.setattr(reading_blocks, "add", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        LogWriter(path)
    assert (query(path, "SELECT * FROM sqlite_master"), query(path, "SELECT * FROM fixes")) == before
    assert query(path, "PRAGMA user_version") == [(1,)]


def test_erase_takes_a_name_from_the_log_or_the_site_and_refuses_one_that_two_tags_have(tmp_path):
    log = LogWriter(path := tmp_path / "log.db")
    log.follow(
        site_with(tags=[{"id": f"t{n}", "name": name} for n, name in enumerate(["Margaret Ó", "Keys", "Keys"], 1)])
    )
    log.add("usb", [Fix(1, f"t{number}", 1, 1, "1", None, 1, 0) for number in range(1, 5)])
    log.close()
    (tmp_path / "site.toml").write_text('name = "lab"\n[[tags]]\nid = "t4"\nname = "Cart"\n')
    assert "give one of their ids, t2, t3" in rayfix("erase", path, "Keys", check=False).stderr
    assert "holds nothing about" in rayfix("erase", path, "Margaret", check=False).stderr
    for name in "margaret ó", "Cart":
        rayfix("erase", path, name)
    assert History(path).tags() == {"t2", "t3"}
    assert b"Margaret" not in path.read_bytes()


def test_erase_outlasts_busy_readers_and_checkpoints_but_names_a_reader_that_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "CHECKPOINT_PAGES", 1)
    log, stop = LogWriter(path := tmp_path / "log.db"), threading.Event()
    log.add("usb", [Fix(n, f"gone-{tag}", n % 9, 1, "1", None, 1, 0) for n in range(500) for tag in range(15)])
    log.commit_if_due()

    def serve():
        while not stop.wait(0.002):
            log.add("usb", [Reading(time.time(), "keys", "door", -50)])
            log.commit_if_due()
            History(path).spans()

    (server := threading.Thread(target=serve)).start()
    try:
        assert [erase_tag(path, f"gone-{tag}") for tag in range(15)] == [500] * 15
    finally:
        stop.set()
        server.join()
    assert not [file for file in tmp_path.iterdir() if b"gone-" in file.read_bytes()]
    monkeypatch.setattr(forgetting, "PATIENCE_S", 0.1)
    with database.snapshot(path) as reader, pytest.raises(RayfixError, match="being read by another program"):
        reader.execute("SELECT * FROM tags")
        erase_tag(path, "keys")
    log.close()


@pytest.mark.parametrize(("keep_days", "days_of_growth"), [(None, 7), (12, 2), (10, 0)])
def test_the_disk_needs_room_for_a_week_of_growth_unless_retention_ends_that(tmp_path, keep_days, days_of_growth):
    with contextlib.closing(LogWriter(path := tmp_path / "log.db")) as log:
        log.add("usb", [Run(0, "usb", "m", LEGEND, "replay"), Run(86_400, "usb", "m", LEGEND)])
    with database.reading(path) as reader:
        space = disk.measure(reader, path, keep_days, now=11 * 86_400)
    assert space.needed_bytes == pytest.approx(200e6 + days_of_growth * path.stat().st_size / 10, abs=1)
