"""Bring a log of an earlier version up to today's schema."""

import re
import sqlite3

_GATEWAY_MESSAGE = re.compile(r"The gateway on (.*) is (?:silent|back)$")
_UNWATCHED = "No longer watched: "


def migrate(database: sqlite3.Connection) -> None:
    """Apply each step that the log lacks. Call it in a transaction."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    for reached, steps in (2, [_add_run_columns]), (3, [_add_alert_columns]):
        if version < reached:
            for step in steps:
                step(database)
            database.execute(f"PRAGMA user_version = {reached}")


def _add_run_columns(database: sqlite3.Connection) -> None:
    for table in "readings", "health":
        database.execute(f"ALTER TABLE {table} ADD COLUMN run INTEGER")


def _add_alert_columns(database: sqlite3.Connection) -> None:
    """Fill `gateway` and `withdraws` from the messages, which alone held them."""
    database.execute("ALTER TABLE alerts ADD COLUMN gateway TEXT")
    database.execute("ALTER TABLE alerts ADD COLUMN withdraws REAL")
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
