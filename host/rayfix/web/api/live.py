"""Tags and anchors as they are now, and why a tag is placed where it is."""

import math
import time
from collections import defaultdict
from statistics import fmean
from typing import Any

from pydantic import BaseModel
from starlette.exceptions import HTTPException

from rayfix.log.history import Period
from rayfix.methods.radiomap import advice
from rayfix.records import Fix
from rayfix.web.http import Call, route
from rayfix.web.station import Station

STALE_S = 10.0
EVIDENCE_S = 5.0
"""Readings are averaged over this long: a single one fades too much to compare with the model."""


class _OneTag(BaseModel):
    tag: str


def _newest_fixes(station: Station, tag: str | None = None) -> dict[str, Fix]:
    fixes = sorted(station.history.newest_fixes(tag) + station.present.fixes(), key=lambda fix: (fix.tag, fix.time))
    return {fix.tag: fix for fix in fixes}


def _tags(station: Station, call: Call) -> list[dict[str, Any]]:
    site, now = station.site, time.time()
    names = {tag.id: tag.name for tag in site.tags}

    def state(fix: Fix) -> str:
        age_s = fix.age + max(0, now - fix.time - site.period)
        return "away" if age_s >= site.away_after else "stale" if age_s >= max(STALE_S, 2 * site.period) else "live"

    fixes = _newest_fixes(station).values()
    return [{**fix._asdict(), "name": names.get(fix.tag) or fix.tag, "state": state(fix)} for fix in fixes]


def anchors(station: Station) -> list[dict[str, Any]]:
    present = station.present
    in_contact = bool({run.gateway for run in present.runs()} - set(present.silent_gateways()))
    # A gateway with no readers of its own counts every anchor as up, even one that doesn't exist.
    has_readers = any("members" in heartbeat.facts for heartbeat in present.heartbeats())

    def state(anchor: str) -> str:
        if not in_contact:
            return "unknown"
        if not present.anchor_up.get(anchor, True):
            return "down"
        return "up" if (has_readers and anchor in present.anchor_up) or anchor in present.anchor_heard else "unknown"

    names = dict.fromkeys([*station.site.anchor_ids, *station.nearby.anchors()])
    return [{"anchor": name, "state": state(name), "heard": present.anchor_heard.get(name)} for name in names]


def _evidence(station: Station, call: Call) -> dict[str, Any]:
    tag = call.query(_OneTag).tag
    if not (fix := _newest_fixes(station, tag).get(tag)):
        raise HTTPException(404, f"there is no fix of a tag called {tag!r}")
    heard, expected = _heard_dbm(station, fix), _expected_dbm(station, fix)
    listed = set(station.site.anchor_ids)
    rows = [
        {"anchor": anchor, "rssi": heard.get(anchor), "expected": expected.get(anchor), "state": row["state"]}
        for row in anchors(station)
        if (anchor := row["anchor"]) in listed
    ]
    # By what is expected, since that order holds still while the readings jump about.
    order = expected or heard
    rows.sort(key=lambda row: -order.get(row["anchor"], -math.inf))
    millivolts, percent = station.history.battery(tag)
    return {**fix._asdict(), "anchors": rows, "battery_millivolts": millivolts, "battery_percent": percent}


def _heard_dbm(station: Station, fix: Fix) -> dict[str, float]:
    """The model sees each period's strongest reading, so those are what is averaged."""
    period_s, heard_at = station.site.period, fix.time - fix.age
    window = Period(fix.tag, heard_at - max(EVIDENCE_S, period_s), heard_at)
    readings = station.present.readings(fix.tag) or station.history.readings(window)
    strongest: defaultdict[str, dict[float, int]] = defaultdict(dict)
    for reading in sorted(readings, key=lambda reading: reading.rssi):
        if window.start <= reading.time <= window.end:
            strongest[reading.anchor][reading.time // period_s] = reading.rssi
    return {anchor: round(fmean(periods.values()), 1) for anchor, periods in strongest.items()}


def _expected_dbm(station: Station, fix: Fix) -> dict[str, float]:
    model = station.running_model()
    if not model or fix.x is None or fix.y is None or fix.floor not in model.site.floor_ids:
        return {}
    expected = advice.expected_rssi(model.locator, fix.x, fix.y, model.site.floor_index(fix.floor))
    pairs = [] if expected is None else zip(model.site.anchor_ids, expected.tolist(), strict=True)
    return {anchor: round(dbm, 1) for anchor, dbm in pairs if not math.isnan(dbm)}


ROUTES = [
    route("GET", "/tags", _tags),
    route("GET", "/anchors", lambda station, call: anchors(station)),
    route("GET", "/evidence", _evidence),
]
