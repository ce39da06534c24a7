"""What a log says of how things stood, so that tags' zones and alerts go on across a restart."""

import sqlite3
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from rayfix.live.holding import Hold
from rayfix.live.state import LiveState
from rayfix.live.tags import HEARING_S, LONGEST_GAP_S, TagState
from rayfix.log.database import snapshot
from rayfix.log.fix_blocks import to_fix
from rayfix.log.history import History, Period, logged_alerts
from rayfix.records import Alert, Contact, Event, Fix

_LAST_LOCATOR = "SELECT gateway, model FROM runs WHERE model IS NOT NULL OR legend IS NULL ORDER BY id DESC LIMIT 1"
_FIRST_RUN_OF_MODEL = """
    SELECT id, started FROM runs WHERE model = :model
    AND id > (SELECT max(id) FROM runs WHERE model != :model AND replay IS NULL) ORDER BY id LIMIT 1"""
"""Since another model last ran."""
_RECENT_EVENTS = """
    SELECT time, tag, kind, zone, gateway FROM (SELECT * FROM events ORDER BY time DESC LIMIT 100000)
    JOIN runs ON run = id WHERE replay IS NULL ORDER BY time, kind DESC"""
"""Of a tag's events at one time, `leave` is the first."""


class Past(NamedTuple):
    alerts: list[list[Alert]]
    """Those that were on: one list for each subject, kind and area, the oldest first."""
    heard: dict[str, float]
    places: list[tuple[Fix, Event, dict[str, float]]]
    """Each tag's last fix and event, and when it last left each zone."""


def recall(log: Path, state: LiveState, is_collector: bool) -> Past:
    """Put back into the state the tags that were present, and return the rest.

    Of the tags that the site doesn't list, only those count that were there lately or have an alert on.
    """
    assert state.site
    site, now = state.site, state.now()
    events: dict[str, tuple[Event, str]] = {}
    left: defaultdict[str, dict[str, float]] = defaultdict(dict)
    with snapshot(log) as database:
        past = Past(_open_alerts(database), {}, [])
        for time, tag, kind, zone, by in database.execute(_RECENT_EVENTS):
            events[tag] = Event(time, tag, kind, zone), by
            if kind == "leave":
                left[tag][zone] = min(time, now)
        last_gateway, last_model = database.execute(_LAST_LOCATOR).fetchone() or ("", "")
        first_run = database.execute(_FIRST_RUN_OF_MODEL, {"model": last_model}).fetchone()
        state.equipment.installed = {anchor for (anchor,) in database.execute("SELECT anchor FROM anchor_numbers")}
    state.equipment.installed.update(alerts[0].anchor for alerts in past.alerts if alerts[0].anchor)
    if is_collector and (last_model is None or any(alerts[0].gateway == site.name for alerts in past.alerts)):
        state.apply(site.name, [Contact(now, site.name, False)])  # until that host says otherwise
    followed = {*site.tag_ids, *(alerts[0].tag for alerts in past.alerts)}
    for fix in (history := History(log)).newest_fixes(live_only=True):
        if fix.tag in followed or (not site.tags and now - fix.time < LONGEST_GAP_S):
            past.heard[fix.tag] = fix.time - fix.age - site.period
            event, gateway = events.get(fix.tag, (Event(fix.time, fix.tag, "enter", fix.zone), last_gateway))
            past.places.append((fix, event, left[fix.tag]))
            if event.kind != "away" or event.time < fix.time:
                state.tags.by_name[fix.tag] = present = _present_tag(fix, event, gateway, now)
                if first_run and _is_held(history, fix, *first_run):
                    heard = history.readings(Period(fix.tag, past.heard[fix.tag] - HEARING_S, fix.time))
                    present.hold = Hold(last_model, fix, heard)
    return past


def _is_held(history: History, fix: Fix, first_run: int, started: float) -> bool:
    """Return whether the fix still repeats the last one of the model before, as only a `Hold` makes it."""
    blocks = history.blocks(Period(fix.tag, started - LONGEST_GAP_S, started))
    older = [block for block in blocks if block.run < first_run]
    if not older or fix.x is None:
        return False
    last = to_fix(older[-1].row_at(older[-1].times[-1]))
    return (last.x, last.y, last.floor, last.radius) == (fix.x, fix.y, fix.floor, fix.radius)


def _present_tag(fix: Fix, last: Event, gateway: str, now: float) -> TagState:
    """The events say where it is: its last fix may be one whose zone didn't count."""
    zone, known_at = last.zone if last.kind == "enter" else None, min(fix.time, now)
    return TagState(gateway, known_at, True, fix, zone, min(last.time, now), known_at)


def _open_alerts(database: sqlite3.Connection) -> list[list[Alert]]:
    # Whatever came before a subject's last true end is over, and most of a long log is that.
    since_last_end = """
        JOIN (
            SELECT kind AS k, tag AS t, anchor AS a, zone AS z, gateway AS g, area AS r,
                max(iif(active OR withdraws NOT NULL, 0, rowid)) AS ended
            FROM alerts GROUP BY 1, 2, 3, 4, 5, 6
        ) ON kind = k AND tag IS t AND anchor IS a AND zone IS z AND gateway IS g AND area IS r
        WHERE alerts.rowid > ended ORDER BY alerts.rowid"""
    groups: defaultdict[tuple[str | None, ...], list[Alert]] = defaultdict(list)
    for alert in logged_alerts(database, since_last_end, {}):
        on = groups[alert.kind, alert.tag, alert.anchor, alert.zone, alert.gateway, alert.area]
        if alert.active:
            on.append(alert)
        else:
            on[:] = [other for other in on if other.time != alert.withdraws]
    return [on for on in groups.values() if on]
