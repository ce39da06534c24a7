"""Records as rows of the log's tables."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field

from rayfix.records import Alert, Battery, Event, Fix, Health, Reading, Record, Run

INSERTS = {
    Fix: """INSERT INTO fixes (time, tag, x, y, floor, zone, radius, age, run) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET (x, y, floor, zone, radius, age, run) =
        (excluded.x, excluded.y, excluded.floor, excluded.zone, excluded.radius, excluded.age, excluded.run)""",
    Event: "INSERT OR REPLACE INTO events (time, tag, kind, zone, run) VALUES (?, ?, ?, coalesce(?, ''), ?)",
    Reading: "INSERT OR IGNORE INTO readings VALUES (?, ?, ?, ?, ?)",
    Health: "INSERT OR REPLACE INTO health VALUES (?, ?, ?, ?)",
    Battery: "INSERT OR REPLACE INTO batteries VALUES (?, ?, ?, ?)",
    Alert: "INSERT OR IGNORE INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
}
WITH_A_RUN = (Fix, Event, Reading, Health)


@dataclass(eq=False)
class LoggedRun:
    """A gateway that another host follows sends no `Run`, so its run has no `details`."""

    started: float
    gateway: str
    details: Run | None = None
    drops: dict[str, int] = field(default_factory=dict)


Rows = list[tuple[Record, LoggedRun | None]]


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


def insert_rows(database: sqlite3.Connection, kind: type, rows: Rows, run_ids: Mapping[LoggedRun, int]) -> None:
    values = ((*record, run_ids[run]) if run else record for record, run in rows)
    added = database.executemany(INSERTS[kind], values).rowcount
    if kind is Fix:
        database.executemany("INSERT OR IGNORE INTO tags VALUES (?)", {fix[1:2] for fix, _ in rows})
    elif kind is Reading:
        database.execute("UPDATE totals SET readings = readings + ?", (added,))
