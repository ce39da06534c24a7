"""The HTTP server: the page's files and the API, behind the guard."""

import mimetypes
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from rayfix.service.station import Station
from rayfix.web.access import Access
from rayfix.web.api import history, live, model, monitoring, readers, readings, sharing, site, status, survey
from rayfix.web.guard import Guard
from rayfix.web.http import REFUSALS, Endpoint
from rayfix.web.ingress import Ingress, ingress_address
from rayfix.web.openapi import document

STATIC = Path(__file__).with_name("static")
SHUTDOWN_S = 3

# Windows takes these from its registry, where they are often wrong, and browsers then refuse the files.
mimetypes.add_type("text/javascript", ".js")
mimetypes.add_type("text/css", ".css")


@cache
def _openapi() -> dict[str, Any]:
    """Describe the API, in OpenAPI 3.1."""
    return document(ENDPOINTS)


ENDPOINTS = [
    *(
        one
        for topic in (status, live, readings, history, site, survey, model, readers, sharing, monitoring)
        for one in topic.ENDPOINTS
    ),
    Endpoint("GET", "/api/openapi.json", _openapi, dict[str, Any]),
]


@contextmanager
def serving(station: Station, listener: socket.socket, access: Access) -> Iterator[None]:
    """Answer requests from a thread of its own."""
    routes = [*(endpoint.route() for endpoint in ENDPOINTS), Mount("/", StaticFiles(directory=STATIC, html=True))]
    app = Starlette(routes=routes, exception_handlers=REFUSALS)
    app.state.station, app.state.access, app.state.closing = station, access, threading.Event()
    guarded = Guard(app, access, {(endpoint.method, endpoint.path): endpoint.audience for endpoint in ENDPOINTS})
    config = uvicorn.Config(
        Ingress(guarded, access, ingress_address()),
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,  # a link holds the token
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_S,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        app.state.closing.set()
        server.should_exit = True
        thread.join()
