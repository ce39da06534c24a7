"""Create today's schema, in an empty log or around the rows of an earlier version."""

import re
import sqlite3
from importlib import resources
from itertools import groupby
from operator import itemgetter
from string import Template

from rayfix.log import packing, reading_blocks
from rayfix.log.fix_blocks import to_row
from rayfix.log.fix_store import FixStore, pack
from rayfix.log.numbering import register_tags

VERSION = 3
ROWS_AT_ONCE = 50_000

_GATEWAY_MESSAGE = re.compile(r"The gateway on (.*) is (?:silent|back)$")
_UNWATCHED = "No longer watched: "


def version_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def create_schema(database: sqlite3.Connection) -> None:
    schema = Template(resources.files(__package__).joinpath("schema.sql").read_text(encoding="utf-8"))
    # `executescript` would commit the caller's transaction.
    for statement in schema.substitute(CODE=packing.CODE_SQL, MOST_ROWS=packing.MOST_ROWS).split(";\n"):
        database.execute(statement)
    database.execute(f"PRAGMA user_version = {VERSION}")


def migrate(database: sqlite3.Connection) -> None:
    """Apply each step that the log lacks. Call it in a transaction."""
    version = version_of(database)
    if version < 2:
        _add_run_columns(database)
    if version < 3:
        _add_alert_columns(database)
        _pack_fixes_and_readings(database)


def _add_run_columns(database: sqlite3.Connection) -> None:
    for table in "readings", "health":
        database.execute(f"ALTER TABLE {table} ADD COLUMN run INTEGER")


def _add_alert_columns(database: sqlite3.Connection) -> None:
    """Fill `gateway` and `withdraws` from the messages, which alone held them."""
    for column in "gateway TEXT", "withdraws REAL", "area TEXT", "acknowledged REAL":
        database.execute(f"ALTER TABLE alerts ADD COLUMN {column}")
    raised: dict[tuple[str | None, ...], float] = {}
    changes = []
    alerts = "SELECT rowid, time, active, message, kind, tag, anchor, zone FROM alerts ORDER BY rowid"
    for row, time, active, message, kind, *subject in database.execute(alerts):
        key = (message.removeprefix(_UNWATCHED), kind, *subject)
        if active:
            raised[key] = time
        withdraws = raised.get(key, time) if not active and message.startswith(_UNWATCHED) else None
        named = _GATEWAY_MESSAGE.search(message) if kind == "gateway_silent" else None
        if named or withdraws is not None:
            changes.append((named and named[1], withdraws, row))
    database.executemany("UPDATE alerts SET gateway = ?, withdraws = ? WHERE rowid = ?", changes)


def _pack_fixes_and_readings(database: sqlite3.Connection) -> None:
    database.execute("DROP TRIGGER keep_replaced")
    for table in "fixes", "readings":
        database.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    create_schema(database)
    for table in "old_fixes", "events", "batteries", "alerts":
        newest = database.execute(f"SELECT tag, max(time) FROM {table} WHERE tag NOT NULL GROUP BY tag")
        register_tags(database, dict(newest), {})
    store = FixStore()
    fixes = database.execute("SELECT time, tag, x, y, floor, zone, radius, age, run FROM old_fixes ORDER BY tag, time")
    while rows := fixes.fetchmany(ROWS_AT_ONCE):
        store.add(database, [to_row(row[:-1], row[-1]) for row in rows])
    pack(database)
    database.execute("UPDATE totals SET readings = 0")
    readings = database.execute("SELECT time, tag, anchor, rssi, run FROM old_readings ORDER BY time")
    while rows := readings.fetchmany(ROWS_AT_ONCE):
        register_tags(database, {row[1]: row[0] for row in rows}, {})
        for run, own in groupby(sorted(rows, key=lambda row: row[-1] or 0), itemgetter(-1)):
            reading_blocks.add(database, [row[:-1] for row in own], run, only_new=False)
    for table in "fixes", "readings":
        database.execute(f"DROP TABLE old_{table}")
