"""What a supervisor or Prometheus asks for."""

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.responses import JSONResponse, Response

from rayfix.service.station import Station
from rayfix.web.api import answers
from rayfix.web.http import Endpoint


def _health(station: Station) -> Response:
    """Answer 200 while fixes can flow, and else 503."""
    verdict = station.metrics.health()
    return JSONResponse({"status": verdict}, 200 if verdict == "ok" else 503)


def _metrics(station: Station) -> Response:
    """Give the server's figures, in Prometheus's text format."""
    return Response(generate_latest(station.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


ENDPOINTS = [
    Endpoint("GET", "/healthz", _health, answers.Health, open_to="anyone", statuses=(200, 503)),
    Endpoint("GET", "/metrics", _metrics, "text/plain"),
]
