"""Fixes and alerts from the log."""

import math
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, ConfigDict, Field
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from rayfix.log.exporting import fixes_csv
from rayfix.log.fix_blocks import to_fix
from rayfix.log.history import Period
from rayfix.records import Acknowledgement
from rayfix.service.station import Station
from rayfix.site.fields import Name, Table
from rayfix.web.api import answers
from rayfix.web.http import Endpoint
from rayfix.web.local_csv import file_name, local_csv
from rayfix.web.remains import remains_of
from rayfix.web.summary import summarise


def _seconds(text: str) -> float:
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    raise ValueError("give seconds since 1970, or a time such as 2026-03-01T12:00:00Z. In a URL, write + as %2B")


Moment = Annotated[float, BeforeValidator(_seconds, json_schema_input_type=float | datetime)]


class _Selection(Table):
    tag: str | None = None
    start: Moment = Field(default_factory=lambda: -math.inf)
    end: Moment = Field(default_factory=lambda: math.inf)

    @property
    def period(self) -> Period:
        return Period(self.tag, self.start, self.end)


class _Fixes(_Selection):
    step: float | None = Field(default=None, ge=0.1)


class _Export(_Selection):
    timezone: ZoneInfo | None = None


class _Erasure(Table):
    tag: Name


class _Alerts(_Selection):
    limit: int = Field(default=100, ge=0, le=100_000)


class _Seen(Table):
    """An alert, which may be sent back as it came."""

    model_config = ConfigDict(extra="ignore")
    time: float
    message: str


def _spans(station: Station) -> list[dict[str, Any]]:
    """List the logged tags, with the times of their first and last fixes."""
    names = {tag: {"name": name} for tag, name in station.history.names().items()}
    return [span._asdict() | names.get(span.tag, {}) for span in station.history.spans()]


def _fixes(station: Station, query: _Fixes) -> list[dict[str, Any]]:
    """Give a period's fixes, by tag and then time."""
    history = station.history
    if query.step and query.step > station.site.period:
        return [to_fix(row)._asdict() for row in history.samples(query.period, query.step, query.step)]
    return [fix._asdict() for fix in history.fixes(query.period)]


def _summary(station: Station, query: _Selection) -> dict[str, Any]:
    """Sum up a period: time by zone, a heat map, and one tag's visits."""
    return summarise(station.history, query.period, station.site, time.time())


def _export(station: Station, query: _Export) -> Response:
    """Export a period's fixes as CSV."""
    history = station.history
    if query.timezone is None:
        lines, name = fixes_csv(history.log, *query.period), 'filename="fixes.csv"'
    else:
        wanted = history, query.period, station.site, query.timezone
        lines, name = local_csv(*wanted), f"filename*=UTF-8''{quote(file_name(*wanted), safe='')}"
    return StreamingResponse(lines, media_type="text/csv", headers={"Content-Disposition": f"attachment; {name}"})


def _erase(station: Station, body: _Erasure) -> dict[str, Any]:
    """Erase a tag from the log, for good."""
    tag = body.tag
    records = station.erase(tag)
    return {"records": records, "remains": remains_of(station.sites.folder, station.site, tag, station.history.log)}


def _alerts(station: Station, query: _Alerts) -> dict[str, Any]:
    """List the alerts that are on, and the log's latest."""
    active = [alert for alert in station.watcher.active() if query.tag in (None, alert.tag)]
    recent = station.history.alerts(query.period, query.limit)
    return {"active": [alert._asdict() for alert in active], "recent": [alert._asdict() for alert in recent]}


def _acknowledge(station: Station, body: _Seen) -> dict[str, Any]:
    """Record that someone has seen an alert that is on. Doing so again changes nothing."""
    seen = Acknowledgement(round(time.time(), 3), body.time, body.message)
    if any(map(seen.is_of, station.watcher.active())):
        station.session.publish(seen)
        station.session.flush()
    if not (alert := next(filter(seen.is_of, station.watcher.active()), None)):
        raise HTTPException(404, "that alert is no longer on")
    return alert._asdict()


ENDPOINTS = [
    Endpoint("GET", "/api/history", _spans, answers.list_of(answers.Span)),
    Endpoint("GET", "/api/history/fixes", _fixes, answers.list_of(answers.Fix)),
    Endpoint("GET", "/api/history/summary", _summary, answers.Summary),
    Endpoint("GET", "/api/history/fixes.csv", _export, "text/csv"),
    Endpoint("POST", "/api/history/erase", _erase, answers.Erased),
    Endpoint("GET", "/api/alerts", _alerts, answers.Alerts),
    Endpoint("POST", "/api/alerts/acknowledge", _acknowledge, answers.Alert, open_to="viewer"),
]
