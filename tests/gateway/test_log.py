import contextlib
import io
import logging
import os
import shutil
import sqlite3
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayfix.errors import RayfixError
from rayfix.fixes import write_fixes
from rayfix.legend import Legend
from rayfix.log import database, exporting, writer
from rayfix.log.database import open_log
from rayfix.log.forgetting import erase_tag
from rayfix.log.writer import LogWriter
from rayfix.records import Alert, Battery, Event, Fix, Health, RadioNews, Reading, Run

LEGEND = Legend("lab", ("door",), ("1",), ("hall",), 1000, 90)

times = (st.integers(-3, 3).map(lambda step: 200_000 * step) | st.integers(-(10**6), 4 * 10**12)).map(
    lambda ms: ms / 1000
)
lengths = st.none() | (st.integers(-300, 300) | st.integers(-(10**9), 10**9)).map(lambda cm: cm / 100)
names = st.sampled_from(["a", "B", "007", "-1", "=x", 'b,"c"', "é", "語 ", "\U0001f511"])
fixes = st.builds(Fix, times, names, lengths, lengths, names, st.none() | names, lengths, times.map(abs))


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_EVERY_S", -1e9)
    monkeypatch.setattr(database, "LOCK_PATIENCE_S", 0.05)
    return tmp_path / "log.db"


def history(tag, start=0, seconds=3, x=1.0):
    records = [Event(start, tag, "enter", "hall"), Battery(start, tag, 3000, None)]
    records.append(Alert(start, "silent", f"{tag} is silent", True, tag))
    for when in range(start, start + seconds):
        records += [Reading(when + 0.5, tag, "door", -60), Fix(when + 1, tag, x, 2.0, "1", "hall", 1.5, 0)]
    return records


def write(path, records, model="m1", replay=None, **options):
    log = LogWriter(path, **options)
    log.add("port", [Run(0, "port", model, LEGEND, replay), *records])
    log.close()


def query(path, sql):
    with contextlib.closing(open_log(path)) as log:
        return log.execute(sql).fetchall()


def counts(path):
    tables = ("runs", "fixes", "replaced_fixes", "events", "readings", "batteries", "alerts")
    return {table: query(path, f"SELECT count(*) FROM {table}")[0][0] for table in tables}


def exported(export, path, *arguments):
    export(path, text := io.StringIO(), *arguments)
    return text.getvalue()


def test_the_same_replay_twice_duplicates_nothing(path):
    write(path, history("keys"), replay="file")
    once = counts(path)
    write(path, history("keys"), replay="file")
    assert counts(path) == once
    assert query(path, "SELECT readings FROM totals") == [(3,)]


def test_another_model_over_the_same_times_shows_once_and_destroys_nothing(path):
    for model, x in ("m1", 1.0), ("m2", 7.0), ("m1", 1.0), ("m2", 7.0):
        write(path, history("keys", seconds=1, x=x), model, replay="file")
    line = "time,tag,x,y,floor,zone,radius,age\n1,keys,{},2.00,1,hall,1.50,0\n".format
    assert exported(exporting.export_fixes, path) == exported(exporting.export_fixes, path, 2) == line("7.00")
    assert exported(exporting.export_fixes, path, 1) == line("1.00")
    assert exported(exporting.export_runs, path).splitlines()[1:] == [
        "1,0,port,lab,m1,replay,",
        "2,0,port,lab,m2,replay,",
    ]
    with pytest.raises(RayfixError, match="no run 3"):
        exported(exporting.export_fixes, path, 3)


def test_the_cap_on_readings_keeps_the_newest_and_every_fix_and_is_announced_once(path, caplog):
    log = LogWriter(path, most_readings=10)
    for start in range(0, 40, 4):
        log.add("port", history("keys", start, 4))
        log.commit_if_due()
    log.close()
    assert query(path, "SELECT count(*), min(time) FROM readings") == [(10, 30.5)]
    assert counts(path)["fixes"] == 40
    assert len([message for message in caplog.messages if "--max-readings" in message]) == 1


def test_retention_removes_what_is_old_but_not_health_that_still_holds(path):
    now = int(time.time())
    old = [Health(now - 400_000, "door", True), Health(now - 300_000, "door", False), *history("gone", now - 200_000)]
    write(path, old + history("keys", now - 80_000))
    write(path, [], keep_days=1)
    assert counts(path) == {
        "runs": 2,
        "fixes": 3,
        "replaced_fixes": 0,
        "events": 1,
        "readings": 3,
        "batteries": 1,
        "alerts": 1,
    }
    assert query(path, "SELECT * FROM tags") == [("keys",)]
    assert query(path, "SELECT time, up FROM health") == [(now - 300_000, 0)]


def test_what_retention_removes_is_gone_from_the_bytes_on_disk_at_once(path):
    write(path, history("long-gone", 1000))
    writer = LogWriter(path, keep_days=1)
    on_disk = b"".join(file.read_bytes() for file in path.parent.glob(path.name + "*"))
    writer.close()
    assert b"long-gone" not in on_disk


def test_an_erased_tag_is_gone_from_the_bytes_on_disk_while_logging_goes_on(path):
    write(path, history("margaret", seconds=3000) + history("keys"))
    log = LogWriter(path)
    log.add("port", history("margaret", 2000, 3000, x=5.0))
    log.commit_if_due()
    assert erase_tag(path, "margaret") > 10_000
    assert not [file.name for file in path.parent.iterdir() if b"margaret" in file.read_bytes()]
    log.add("port", history("keys", 3))
    log.close()
    assert query(path, "SELECT count(*) FROM fixes UNION ALL SELECT readings FROM totals") == [(6,), (6,)]


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such modes")
def test_a_new_log_is_private(path):
    log = LogWriter(path)
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}
    log.close()


def test_radio_news_is_never_logged(path):
    write(path, [RadioNews(0, {"seen": "a-passer-by"})])
    assert b"passer" not in path.read_bytes()


def test_names_stay_text(path):
    name = "=1+1\"'); DROP TABLE fixes; --," + "é" * 40
    write(path, history(name, seconds=1))
    assert query(path, "SELECT tag FROM fixes") == [(name,)]
    for export in exporting.export_fixes, exporting.export_readings, exporting.export_events:
        assert ",\"'" + name.replace('"', '""') + '",' in exported(export, path)


def test_a_locked_log_is_refused_at_the_start_and_outlasted_later(path, caplog):
    log = LogWriter(path)
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(RayfixError, match=r"log\.db is locked by another program"):
            LogWriter(path)
        log.add("port", history("keys"))
        log.commit_if_due()
        log.commit_if_due()
        assert "locked" in log.trouble
    log.commit_if_due()
    assert log.trouble is None
    assert counts(path)["fixes"] == 3
    assert ["locked" in caplog.messages[0], "0 records lost" in caplog.messages[1]] == [True, True]
    log.close()


@pytest.mark.parametrize("patient", [True, False])
def test_a_full_disk_is_named_and_leaves_a_sound_log(path, caplog, monkeypatch, patient):
    monkeypatch.setattr(writer, "MOST_UNWRITTEN", 1000)
    log = LogWriter(path, patient=patient)
    log._database.execute("PRAGMA max_page_count = 1")  # as many as it has
    log.add("port", history("keys", seconds=3000))
    with (
        caplog.at_level(logging.WARNING),
        contextlib.nullcontext() if patient else pytest.raises(RayfixError, match="disk is full"),
    ):
        log.commit_if_due()
    log._database.execute("PRAGMA max_page_count = 1000000")
    log.commit_if_due()
    log.close()
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    assert [counts(path)[table] for table in ("fixes", "events", "alerts")] == [1000 if patient else 3000, 1, 1]
    assert not patient or ("disk is full" in caplog.messages[0] and "4,000 records lost" in caplog.messages[1])


@pytest.mark.skipif(os.name != "posix", reason="Windows doesn't let an open file be moved")
@pytest.mark.parametrize("is_kept", [True, False])
def test_a_log_that_is_moved_or_deleted_in_use_is_followed_by_a_new_one(path, caplog, is_kept):
    log = LogWriter(path)
    log.add("port", [Run(0, "port", "m1", LEGEND), *history("keys")])
    log.commit_if_due()
    path.rename(path.with_name("old.db")) if is_kept else path.unlink()
    log.add("port", history("keys", 3, 5))
    log.close()
    assert "moved or deleted" in caplog.text
    assert query(path, "SELECT count(*), model FROM fixes JOIN runs ON runs.id = run") == [(5, "m1")]
    assert not is_kept or counts(path.with_name("old.db"))["fixes"] == 3


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_old_log_is_read_as_it_is_and_upgraded_by_a_writer(path, release):
    shutil.copy(released := Path(__file__).parents[1] / "released" / release / "log.db", path)
    with contextlib.closing(sqlite3.connect(path)) as old:
        rows = {table: old.execute(f"SELECT * FROM {table}").fetchall() for table in ("fixes", "readings")}
    exports = exporting.export_fixes, exporting.export_readings, exporting.export_events
    before = [exported(export, path) for export in exports]
    assert path.read_bytes() == released.read_bytes()
    assert query(path, "SELECT * FROM fixes") == rows["fixes"]
    assert sorted(row[: len(rows["readings"][0])] for row in query(path, "SELECT * FROM readings")) == rows["readings"]
    write(path, [Health(5000, "door", True), *history("keys", 5000, 1)])
    assert exported(exporting.export_readings, path, 2) == "time,tag,anchor,rssi\n5000.5,keys,door,-60\n"
    assert all(exported(export, path).startswith(text) for export, text in zip(exports, before, strict=True))
    write(new := path.with_name("new.db"), [])
    columns = "SELECT m.name, c.* FROM sqlite_master m, pragma_table_info(m.name) c ORDER BY 1, 2"
    assert query(path, columns) == query(new, columns)
    with pytest.raises(RayfixError, match="replayed a file"):
        exported(exporting.export_readings, path, 1)


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_migration_fills_the_columns_of_alerts_from_their_messages(path, release):
    shutil.copy(Path(__file__).parents[1] / "released" / release / "log.db", path)
    alerts = [
        Alert(1, "gateway_silent", "The gateway on a is b is silent", True, gateway="a is b"),
        Alert(2, "gateway_silent", "The gateway on a is b is back", False, gateway="a is b"),
        Alert(3, "gateway_silent", "The gateway on usb is silent", True, gateway="usb"),
        Alert(4, "enter", "The gateway on x is back", True, "t", None, "den"),
        Alert(
            5, "gateway_silent", "No longer watched: The gateway on usb is silent", False, gateway="usb", withdraws=3
        ),
        Alert(6, "enter", "No longer watched: The gateway on x is back", False, "t", None, "den", withdraws=4),
    ]
    with contextlib.closing(sqlite3.connect(path)) as old, old:
        old.executemany("INSERT INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?)", [alert[:7] for alert in alerts])
    write(path, [])
    assert query(path, "SELECT * FROM alerts") == alerts


@settings(max_examples=30)
@given(st.lists(fixes, unique_by=lambda fix: fix[:2]))
def test_any_fixes_are_exported_in_order_as_the_formatter_writes_them(tmp_path_factory, logged):
    write(path := tmp_path_factory.mktemp("log") / "log.db", logged)
    write_fixes(sorted(logged, key=lambda fix: fix[:2]), expected := io.StringIO())
    assert exported(exporting.export_fixes, path) == exported(exporting.export_fixes, path, 1) == expected.getvalue()


def test_one_tags_fixes_between_two_times(path):
    write(path, history("keys", seconds=900) + history("bag", seconds=900))
    rows = [line.split(",")[:2] for line in "".join(exporting.fixes_csv(path, "keys", 10, 450)).splitlines()[1:]]
    assert rows == [[str(second), "keys"] for second in range(11, 451)]


@pytest.mark.parametrize("export", [exporting.export_fixes, exporting.export_readings, exporting.export_events])
def test_an_export_that_waits_for_its_reader_holds_no_lock_and_skips_no_row(path, monkeypatch, export):
    class Reader(io.StringIO):
        def write(self, text):
            with contextlib.closing(open_log(path)) as log:
                log.execute("UPDATE totals SET readings = readings + 1")
                assert database.empty_write_ahead_log(log)
            return super().write(text)

    records = [record for tag in ("bag", "keys") for record in history(tag, seconds=700)]
    write(path, records + [Event(second // 2, "keys", ("enter", "leave")[second % 2], "a") for second in range(1400)])
    whole = exported(export, path)
    monkeypatch.setattr(exporting, "PAGE_ROWS", 6)
    export(path, reader := Reader())
    assert reader.getvalue() == whole


def test_other_files_are_refused_and_left_alone(path):
    path.write_text("time,tag,anchor,rssi\n" * 100)
    foreign, newer = path.with_name("other.db"), path.with_name("newer.db")
    write(newer, [])
    for file, statement in (foreign, "CREATE TABLE t (a)"), (newer, "PRAGMA user_version = 99"):
        with contextlib.closing(sqlite3.connect(file)) as connection:
            connection.execute(statement)
    for file, message in (path, "isn't a rayfix log"), (foreign, "isn't a rayfix log"), (newer, "newer rayfix"):
        before = file.read_bytes()
        with pytest.raises(RayfixError, match=message):
            LogWriter(file)
        assert file.read_bytes() == before
    with pytest.raises(RayfixError, match="folder exists"):
        LogWriter(path.with_name("nowhere") / "log.db")
    with pytest.raises(RayfixError, match="there is no log"):
        open_log(path.with_name("missing.db"))


def test_sql_unpacks_only_the_tag_that_it_asks_for(path):
    write(path, [])
    plan = query(path, "EXPLAIN QUERY PLAN SELECT * FROM fixes WHERE tag = 'a' AND time BETWEEN 1 AND 2")
    assert "SEARCH fix_blocks USING INDEX fix_blocks_by_tag (tag_number=?)" in [row[-1] for row in plan]
