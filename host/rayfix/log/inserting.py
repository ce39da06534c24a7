"""Records as rows of the log's tables."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rayfix.log import changes, reading_blocks
from rayfix.log.fix_blocks import to_row
from rayfix.log.fix_store import FixStore
from rayfix.log.numbering import register_tags
from rayfix.records import Acknowledgement, Alert, Battery, Event, Fix, Health, Reading, Run

INSERTS = {
    Event: "INSERT OR REPLACE INTO events (time, tag, kind, zone, run) VALUES (?, ?, ?, coalesce(?, ''), ?)",
    Health: "INSERT OR REPLACE INTO health VALUES (?, ?, ?, ?)",
    Battery: "INSERT OR REPLACE INTO batteries VALUES (?, ?, ?, ?)",
    Alert: "INSERT OR IGNORE INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    Acknowledgement: (
        "UPDATE alerts SET acknowledged = ? WHERE time = ? AND message = ? AND active AND acknowledged IS NULL"
    ),
}
LOGGED = (Fix, Reading, *INSERTS)
WITH_A_RUN = (Fix, Event, Reading, Health)


@dataclass(eq=False)
class LoggedRun:
    """A gateway that another host follows sends no `Run`, so its run has no `details`."""

    started: float
    gateway: str
    details: Run | None = None
    drops: dict[str, int] = field(default_factory=dict)


Rows = list[tuple[Any, LoggedRun | None]]
"""Records of one kind, each with its run if its table has one."""


def insert_run(database: sqlite3.Connection, run: LoggedRun) -> int:
    """Return its id. The same readings through the same model are the same run, however often they are replayed."""
    details: tuple[str | None, ...] = (None,) * 4
    if told := run.details:
        same = "SELECT id FROM runs WHERE replay = ? AND model = ?"
        if found := database.execute(same, (told.replay, told.model)).fetchone():
            return int(found[0])
        details = (told.legend.site, told.model, told.replay, json.dumps(told.legend.to_json()))
    statement = "INSERT INTO runs (started, gateway, site, model, replay, legend) VALUES (?, ?, ?, ?, ?, ?)"
    return database.execute(statement, (run.started, run.gateway, *details)).lastrowid or 0


def update_drops(database: sqlite3.Connection, run_id: int, drops: dict[str, int]) -> None:
    database.execute("UPDATE runs SET drops = ? WHERE id = ?", (json.dumps(drops), run_id))


def insert_records(
    database: sqlite3.Connection,
    records: Mapping[type, Rows],
    run_ids: Mapping[LoggedRun, int],
    names: Mapping[str, str],
    fixes: FixStore,
) -> None:
    register_tags(database, _newest_times(records), names)
    if rows := [to_row(fix, run_ids[run]) for fix, run in records[Fix] if run]:
        fixes.add(database, rows)
    readings: defaultdict[LoggedRun | None, list[Reading]] = defaultdict(list)
    for reading, run in records.get(Reading, ()):
        readings[run].append(reading)
    for run in filter(None, readings):
        is_replay = bool(run.details and run.details.replay)  # only then can the log have these times already
        reading_blocks.add(database, readings[run], run_ids[run], only_new=is_replay)
    for kind, statement in INSERTS.items():
        database.executemany(statement, ((*record, run_ids[run]) if run else record for record, run in records[kind]))
    _note_changes(database, records, run_ids)


def _note_changes(database: sqlite3.Connection, records: Mapping[type, Rows], run_ids: Mapping[LoggedRun, int]) -> None:
    if not changes.copy_of(database):
        return
    for kind, table in (Fix, "fixes"), (Event, "events"):
        times: defaultdict[LoggedRun | None, list[float]] = defaultdict(list)
        for record, run in records[kind]:
            times[run].append(record.time)
        for run in filter(None, times):
            changes.note_rows(database, table, run_ids[run], times[run])
    for time in {alert.time for alert, _ in records[Alert]} | {seen.raised for seen, _ in records[Acknowledgement]}:
        changes.note_rows(database, "alerts", None, [time])


def _newest_times(records: Mapping[type, Rows]) -> dict[str, float]:
    newest: dict[str, float] = {}
    for kind in records.keys() - {Health, Acknowledgement}:
        for record, _ in records[kind]:
            if record.tag is not None and record.time > newest.get(record.tag, -math.inf):
                newest[record.tag] = record.time
    return newest
