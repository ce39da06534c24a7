"""The rows that a change stands for, as the log has them now."""

import sqlite3
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from rayfix.log import fix_blocks
from rayfix.log.changes import Change


def _same_condition(one: str, other: str) -> str:
    return " AND ".join(f"{one}.{key} IS {other}.{key}" for key in ("kind", "tag", "anchor", "zone", "gateway", "area"))


_ALERTS = f"""
    SELECT raised.time, raised.kind, raised.message, raised.tag, raised.anchor, raised.zone, raised.gateway,
        raised.area, raised.acknowledged, ending.time, ending.withdraws NOT NULL
    FROM (SELECT DISTINCT kind, tag, anchor, zone, gateway, area FROM alerts WHERE time BETWEEN ?1 AND ?2) AS changed
    CROSS JOIN alerts AS raised ON {_same_condition("raised", "changed")} AND raised.active
    LEFT JOIN alerts AS ending ON ending.rowid = (
        SELECT rowid FROM alerts AS later WHERE {_same_condition("later", "raised")} AND later.rowid > raised.rowid
        AND NOT active AND ifnull(withdraws, raised.time) = raised.time ORDER BY rowid LIMIT 1
    )
    WHERE raised.time BETWEEN ?1 AND ?2 OR ending.time BETWEEN ?1 AND ?2"""


def rows_of(database: sqlite3.Connection, change: Change) -> Iterable[Sequence[Any]]:
    """Read them at once, but leave fixes packed until they are wanted. An alert and its end make one row."""
    if change.kind == "fixes":
        return _fixes(database, change)
    if change.kind == "events":
        query = "SELECT time, tag, kind, zone FROM events WHERE time BETWEEN ? AND ? AND run = ?"
        return database.execute(query, (change.first, change.last, change.run)).fetchall()
    return database.execute(_ALERTS, (change.first, change.last)).fetchall()


def names_since(database: sqlite3.Connection, time: float) -> dict[str, str | None]:
    """Return the name of every tag that may have a record from that time on."""
    return dict(database.execute("SELECT tag, name FROM tag_numbers WHERE until >= ?", [time - 1]))


def newest_site(database: sqlite3.Connection) -> str:
    query = "SELECT ifnull((SELECT site FROM runs WHERE site NOT NULL ORDER BY id DESC LIMIT 1), '')"
    return str(database.execute(query).fetchone()[0])


def sites_of_runs(database: sqlite3.Connection, own_site: str) -> dict[int, str]:
    """Return each run's site. A run without one is of a gateway that has yet to say, or of a collected site."""
    runs = database.execute("SELECT id, gateway, site FROM runs ORDER BY id").fetchall()
    by_gateway = {"": own_site} | {gateway: site for _, gateway, site in reversed(runs) if site}
    sites = {}
    for run, gateway, site in runs:
        sites[run] = by_gateway[gateway] = site or by_gateway.get(gateway, gateway)
    return sites


def _fixes(database: sqlite3.Connection, change: Change) -> Iterable[fix_blocks.Row]:
    tags = names_since(database, change.first)
    after, until = round(1000 * change.first) - 1, round(1000 * change.last)
    blocks = fix_blocks.stored_blocks(database, tags, after, until)
    parts = [part for block in blocks if block.run == change.run and (part := block.between(after, until)).size]
    recent = [row for row in fix_blocks.recent_rows(database, None, after, until) if row[4] == change.run]
    return chain(chain.from_iterable(part.rows() for part in parts), recent)
