"""How things stand, and the stream of what happens."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from rayfix.alerts.advice import blind_spot
from rayfix.alerts.equipment import why_deaf
from rayfix.gateway.wires import HOSTED
from rayfix.methods.lesson import Lesson
from rayfix.outputs.event_stream import encode
from rayfix.service.station import Station
from rayfix.web.api import answers
from rayfix.web.api.live import anchors
from rayfix.web.api.survey import progress
from rayfix.web.http import Endpoint

STATUS_EVERY_S = 1.0


def status(station: Station, request: Request) -> dict[str, Any]:
    """Say how the gateway, the model, learning, the survey and the latest job stand."""
    asked_at = time.time()  # first, so that the page can tell which of two answers is the newer
    site, revision = station.sites.current()
    model, job = _model(station), station.jobs.latest
    return {
        "time": asked_at,
        "site_revision": revision,
        "simulated": site.simulated,
        "shared": bool(request.app.state.access.tokens),
        "role": request.state.role,
        "stale_after": station.state.stale_after_s(),
        "problem": _problem(station),
        "erasures": station.erasures,
        "advice": advice(station),
        "gateway": _gateway(station),
        "model": model,
        "learning": asdict(station.learner.status()),
        "true_errors": [{"walked_s": walked_s, "error": error_m} for walked_s, error_m in station.true_errors],
        "job": job and asdict(job),
        "survey": progress(station),
    }


def _problem(station: Station) -> str | None:
    return " ".join(filter(None, [station.sites.problem, station.models.problem, *station.session.errors()])) or None


def advice(station: Station) -> str | None:
    """Say if the positions come from a model that is out of date, or a rule can't do what it says."""
    site, model = station.site, station.models.current()
    runs = [run for run in station.state.equipment.runs() if run.model]
    if not model:
        # All that is known of the gateway's model is the names in it.
        known = {anchor for run in runs for anchor in run.legend.anchors}
        changes = ["anchors"] if runs and known != set(site.anchor_ids) else []
    else:
        changes = station.changes_since_training()
    if changes:
        remedy = "The server will soon train it again" if station.learner.will_retrain() else "Train it again"
        return f"The site has changed since the model was trained ({', '.join(changes)}). {remedy}."
    is_settled = not station.jobs.is_busy()  # a job may be about to flash it
    if model and runs and is_settled and not station.supervisor.runs_on_host() and not station.running_model():
        return f"The gateway runs another model than {station.models.path.name}. Flash it."
    if found := blind_spot(site, {zone for run in runs for zone in run.legend.zones} if runs else None):
        return found
    if model and len(runs) == 1 and not station.supervisor.runs_on_host() and len(site.tags) > model.tags:
        return f"The site lists {len(site.tags)} tags, and the gateway has room for {model.tags} at once. Train again."
    return None


def _model(station: Station) -> dict[str, Any] | None:
    if not (model := station.models.current()):
        return None
    return {
        "hash": model.hash,
        "method": model.method,
        "expected_error": model.expected_error_m,
        "expected_right_zone": model.locator.expected_right_zone,
        "notes": model.locator.notes,
        "changes": station.changes_since_training(),
        "lesson": model.locator.lesson and _lesson(model.locator.lesson),
        "has_previous": station.models.has_previous(),
    }


def _lesson(lesson: Lesson) -> dict[str, Any]:
    return {
        "walked_s": lesson.walked_s,
        "places": lesson.places,
        "changes": [{"anchor": one.anchor, "kind": one.kind, "message": one.message} for one in lesson.changes],
        "survey_point": lesson.survey_point and dict(zip(("x", "y", "floor"), lesson.survey_point, strict=True)),
    }


def _gateway_state(station: Station) -> tuple[str, str]:
    target, equipment = station.supervisor.target, station.state.equipment
    place = ", ".join(station.supervisor.ports.known()) or "this computer"
    if target.source is None:
        return target.idle_state, target.reason
    if not station.session.sources:
        return "absent", "The site has no anchors yet."
    if deafness := why_deaf(station.state):
        return "deaf", deafness
    if silent := equipment.silent_gateways():
        return "silent", f"The gateway on {', '.join(silent)} is silent. Check its power and its cable."
    if target.source.replay:
        return "replaying", f"Replaying {target.source.replay.name}."
    if any(gateway.status == "connecting" for gateway in equipment.gateways.copy().values()) or not equipment.runs():
        return "connecting", f"Calling {place}."
    if target.source.ports and station.supervisor.runs_on_host():
        return "live", f"The gateway on {place} passes its readings to this computer."
    return "live", f"The gateway runs on {place}."


def _gateway(station: Station) -> dict[str, Any]:
    supervisor, equipment = station.supervisor, station.state.equipment
    (state, message), runs = _gateway_state(station), equipment.runs()
    # Where boards pass readings through, it is they that must know an anchor.
    boards = [run for run in runs if run.gateway != HOSTED] or runs
    known = {anchor for run in boards for anchor in run.legend.anchors}
    model = station.running_model()
    running = model.hash if model and runs else next((run.model for run in runs if run.model), None)
    return {
        "state": state,
        "message": message,
        "model": running,
        "on_host": supervisor.runs_on_host(),
        "has_board": bool(supervisor.ports.known()),
        "unknown_anchors": [anchor for anchor in station.site.anchor_ids if runs and anchor not in known],
        "heartbeats": [one.heartbeat._asdict() for one in equipment.gateways.copy().values() if one.heartbeat],
        "wifi_known": station.secrets.get("wifi", "ssid") is not None,
    }


def _events(request: Request) -> Response:
    """Stream the events `fixes`, `event`, `alert`, `acknowledgement`, `status` and `anchors`, as JSON."""
    return StreamingResponse(_stream(request), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


async def _stream(request: Request) -> AsyncIterator[bytes]:
    state = request.app.state
    station: Station = state.station

    def regulars() -> bytes:
        return encode("status", status(station, request)) + encode("anchors", anchors(station))

    with station.events.inbox() as inbox:
        due = 0.0
        while station.events.serves(inbox) and not state.closing.is_set():
            piece = b""
            if (left_s := due - time.monotonic()) > 0:
                with suppress(TimeoutError):
                    piece = await asyncio.wait_for(inbox.get(), left_s)
            else:
                piece = await run_in_threadpool(regulars)
                due = time.monotonic() + STATUS_EVERY_S
            if not state.access.role_of(request.state.token):  # it has been replaced
                return
            yield piece


ENDPOINTS = [
    Endpoint("GET", "/api/status", status, answers.Status),
    Endpoint("GET", "/api/events", _events, "text/event-stream"),
]
