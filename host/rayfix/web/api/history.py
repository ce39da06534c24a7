"""Fixes and alerts from the log."""

import math
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field
from starlette.responses import Response, StreamingResponse

from rayfix.log.exporting import fixes_csv
from rayfix.log.fix_blocks import to_fix
from rayfix.log.history import Period
from rayfix.service.station import Station
from rayfix.site.fields import Name, Table
from rayfix.web.http import Call, route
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


Moment = Annotated[float, BeforeValidator(_seconds)]


class _Selection(Table):
    tag: str | None = None
    start: Moment = -math.inf
    end: Moment = math.inf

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


def _spans(station: Station, call: Call) -> list[dict[str, Any]]:
    names = {tag: {"name": name} for tag, name in station.history.names().items()}
    return [span._asdict() | names.get(span.tag, {}) for span in station.history.spans()]


def _fixes(station: Station, call: Call) -> list[dict[str, Any]]:
    asked, history = call.query(_Fixes), station.history
    if asked.step and asked.step > station.site.period:
        return [to_fix(row)._asdict() for row in history.samples(asked.period, asked.step, asked.step)]
    return [fix._asdict() for fix in history.fixes(asked.period)]


def _summary(station: Station, call: Call) -> dict[str, Any]:
    return summarise(station.history, call.query(_Selection).period, station.site, time.time())


def _export(station: Station, call: Call) -> Response:
    asked, history = call.query(_Export), station.history
    if asked.timezone is None:
        lines, name = fixes_csv(history.log, *asked.period), 'filename="fixes.csv"'
    else:
        wanted = history, asked.period, station.site, asked.timezone
        lines, name = local_csv(*wanted), f"filename*=UTF-8''{quote(file_name(*wanted), safe='')}"
    return StreamingResponse(lines, media_type="text/csv", headers={"Content-Disposition": f"attachment; {name}"})


def _erase(station: Station, call: Call) -> dict[str, Any]:
    tag = call.body(_Erasure).tag
    return {"records": station.erase(tag), "remains": remains_of(station.sites.folder, station.site, tag)}


def _alerts(station: Station, call: Call) -> dict[str, Any]:
    asked = call.query(_Alerts)
    active = [alert for alert in station.watcher.active() if asked.tag in (None, alert.tag)]
    recent = station.history.alerts(asked.period, asked.limit)
    return {"active": [alert._asdict() for alert in active], "recent": [alert._asdict() for alert in recent]}


ROUTES = [
    route("GET", "/history", _spans),
    route("GET", "/history/fixes", _fixes),
    route("GET", "/history/summary", _summary),
    route("GET", "/history/fixes.csv", _export),
    route("POST", "/history/erase", _erase),
    route("GET", "/alerts", _alerts),
]
