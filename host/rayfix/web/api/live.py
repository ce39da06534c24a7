"""Tags and anchors as they are now, and why a tag is placed where it is."""

import math
from collections import defaultdict
from statistics import fmean
from typing import Any

from pydantic import BaseModel
from starlette.exceptions import HTTPException

from rayfix.live.equipment import AnchorState
from rayfix.log.history import Period
from rayfix.methods.radiomap import advice
from rayfix.records import Fix
from rayfix.service.station import Station
from rayfix.web.api import answers
from rayfix.web.http import Endpoint

EVIDENCE_S = 5.0
"""Readings are averaged over this long: a single one fades too much to compare with the model."""


class _OneTag(BaseModel):
    tag: str


def _newest_fixes(station: Station, tag: str | None = None) -> dict[str, Fix]:
    live = [one.fix for one in station.state.tags.by_name.copy().values() if one.fix and tag in (None, one.fix.tag)]
    fixes = sorted(station.history.newest_fixes(tag) + live, key=lambda fix: (fix.tag, fix.time))
    return {fix.tag: fix for fix in fixes}


def _tags(station: Station) -> list[dict[str, Any]]:
    """Give each tag's newest fix."""
    names = {tag.id: tag.name for tag in station.site.tags}
    return [
        {**fix._asdict(), "name": names.get(fix.tag) or fix.tag, "state": station.state.freshness(fix)}
        for fix in _newest_fixes(station).values()
    ]


def anchors(station: Station) -> list[dict[str, Any]]:
    """Say which anchors are up. One that isn't listed may come with the name and place that Home Assistant has."""
    known, listed = station.state.equipment.anchors, station.site.anchor_ids
    offers = {name: one._asdict() for name, one in station.nearby.anchors().items() if name not in listed}
    rows = {name: known.get(name) or AnchorState() for name in [*listed, *offers]}
    return [
        {"anchor": name, "state": one.status, "heard": one.newest and one.newest.time}
        | {key: value for key in ("name", "zone", "floor") if (value := offers.get(name, {}).get(key))}
        for name, one in rows.items()
    ]


def _evidence(station: Station, query: _OneTag) -> dict[str, Any]:
    """Compare each anchor's signal of a tag with what the model expects."""
    tag = query.tag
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
    tag = station.state.tags.by_name.get(fix.tag)
    readings = (tag and list(tag.readings)) or station.history.readings(window)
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


ENDPOINTS = [
    Endpoint("GET", "/api/tags", _tags, answers.list_of(answers.Tag)),
    Endpoint("GET", "/api/anchors", anchors, answers.list_of(answers.Anchor)),
    Endpoint("GET", "/api/evidence", _evidence, answers.Evidence),
]
