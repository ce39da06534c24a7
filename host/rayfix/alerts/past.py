"""What a log says of how things stood, so that alerts go on across a restart."""

import sqlite3
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from rayfix.alerts.tags import LONGEST_GAP_S, Stay
from rayfix.log.exporting import snapshot
from rayfix.records import Alert
from rayfix.site.schema import Site

_NEWEST_LIVE_FIXES = """
    SELECT tag, time, zone, age FROM (
        SELECT tag, (SELECT max(time) FROM fixes WHERE fixes.tag = tags.tag) AS time FROM tags
    ) CROSS JOIN fixes USING (tag, time) WHERE run NOT IN (SELECT id FROM runs WHERE replay IS NOT NULL)"""
_LAST_LOCATOR = "SELECT model FROM runs WHERE model IS NOT NULL OR legend IS NULL ORDER BY id DESC LIMIT 1"
_WENT_AWAY = "SELECT 1 FROM events WHERE time BETWEEN :time AND :time + :gap AND tag = :tag AND kind = 'away'"


class Past(NamedTuple):
    alerts: list[tuple[str, list[Alert]]]
    """Those that were on, with their subject: one list for each kind and zone, the oldest first."""
    stays: dict[str, Stay]
    heard: dict[str, float]
    was_collecting: bool
    """Whether the last fixes came from another host, through a broker."""


def recall(log: Path, site: Site, now: float) -> Past:
    """Of the tags that the site doesn't list, only those count that were there lately or have an alert on."""
    with snapshot(log) as database:
        past = Past(_open_alerts(database), {}, {}, database.execute(_LAST_LOCATOR).fetchone() == (None,))
        followed = {*site.tag_ids, *(subject for subject, _ in past.alerts)}
        for tag, time, zone, age in database.execute(_NEWEST_LIVE_FIXES).fetchall():
            if tag in followed or (not site.tags and now - time < LONGEST_GAP_S):
                past.heard[tag] = time - age - site.period
                if not database.execute(_WENT_AWAY, {"tag": tag, "time": time, "gap": 2 * site.period}).fetchone():
                    past.stays[tag] = Stay(zone, _stayed_since(database, site, tag, zone, time), time)
    return past


def logged_alerts(database: sqlite3.Connection, clauses: str, values: dict[str, object]) -> list[Alert]:
    rows = database.execute(f"SELECT {', '.join(Alert._fields)} FROM alerts {clauses}", values)
    return [Alert(time, kind, message, bool(active), *subjects) for time, kind, message, active, *subjects in rows]


def _open_alerts(database: sqlite3.Connection) -> list[tuple[str, list[Alert]]]:
    # Whatever came before a subject's last true end is over, and most of a long log is that.
    since_last_end = """
        JOIN (
            SELECT kind AS k, tag AS t, anchor AS a, zone AS z, gateway AS g,
                max(iif(active OR withdraws NOT NULL, 0, rowid)) AS ended
            FROM alerts GROUP BY 1, 2, 3, 4, 5
        ) ON kind = k AND tag IS t AND anchor IS a AND zone IS z AND gateway IS g
        WHERE alerts.rowid > ended ORDER BY alerts.rowid"""
    groups: defaultdict[tuple[str, str, str | None], list[Alert]] = defaultdict(list)
    for alert in logged_alerts(database, since_last_end, {}):
        on = groups[alert.tag or alert.anchor or alert.gateway or "", alert.kind, alert.zone]
        if alert.active:
            on.append(alert)
        else:
            on[:] = [other for other in on if other.time != alert.withdraws]
    return [(subject, on) for (subject, _, _), on in groups.items() if on]


def _stayed_since(database: sqlite3.Connection, site: Site, tag: str, zone: str | None, newest: float) -> float:
    """Look back no further than the longest stay that a rule waits for."""
    longest_s = max((rule.seconds or 0 for rule in site.alerts if rule.zone == zone and rule.when == "stay"), default=0)
    since = newest
    for time, earlier_zone in database.execute("SELECT time, zone FROM fixes WHERE tag = ? ORDER BY time DESC", [tag]):
        if earlier_zone != zone or since - time > LONGEST_GAP_S or newest - since >= longest_s:
            break
        since = time
    return since
