"""What a log says of how things stood, so that alerts go on across a restart."""

import sqlite3
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from rayfix.alerts.tags import LONGEST_GAP_S, Stay
from rayfix.log.database import snapshot
from rayfix.log.history import History, Period, logged_alerts
from rayfix.records import Alert, Fix
from rayfix.site.schema import Site

_LAST_LOCATOR = "SELECT model FROM runs WHERE model IS NOT NULL OR legend IS NULL ORDER BY id DESC LIMIT 1"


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
    followed, history = {*site.tag_ids, *(subject for subject, _ in past.alerts)}, History(log)
    for fix in history.newest_fixes(live_only=True):
        if fix.tag in followed or (not site.tags and now - fix.time < LONGEST_GAP_S):
            past.heard[fix.tag] = fix.time - fix.age - site.period
            if not any(history.was_away(fix.tag, [fix.time], 2 * site.period)):
                past.stays[fix.tag] = Stay(fix.zone, _stayed_since(history, site, fix), fix.time)
    return past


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


def _stayed_since(history: History, site: Site, newest: Fix) -> float:
    """Look back no further than the longest stay that a rule waits for."""
    waits = (rule.seconds or 0 for rule in site.alerts if rule.zone == newest.zone and rule.when == "stay")
    since, longest_s = newest.time, max(waits, default=0)
    earlier = history.blocks(Period(newest.tag, since - longest_s - LONGEST_GAP_S, since)) if longest_s else ()
    for block in reversed(list(earlier)):
        if block.zone != newest.zone or since - block.last / 1000 > LONGEST_GAP_S:
            break
        since = (block.first if block.step <= 1000 * LONGEST_GAP_S else block.last) / 1000
    return since
