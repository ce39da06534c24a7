"""The HTTP server: the page's files and the API, behind the guard."""

import mimetypes
import secrets
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from rayfix.errors import RayfixError
from rayfix.service.station import Station
from rayfix.web.address import is_loopback, own_names, page_urls, parse_allowed_host
from rayfix.web.api import history, live, model, site, status, survey
from rayfix.web.guard import Access, Guard
from rayfix.web.http import REFUSALS

ROUTES = [route for topic in (status, live, history, site, survey, model) for route in topic.ROUTES]
STATIC = Path(__file__).with_name("static")
SHORTEST_TOKEN = 16
SHUTDOWN_S = 3

# Windows takes these from its registry, where they are often wrong, and browsers then refuse the files.
mimetypes.add_type("text/javascript", ".js")
mimetypes.add_type("text/css", ".css")


def access_for(station: Station, host: str, listener: socket.socket, allowed_hosts: Iterable[str] = ()) -> Access:
    """Whatever lets another machine in needs the token: an address other than loopback, or a proxy's name."""
    address, port = listener.getsockname()[:2]
    proxies = list(map(parse_allowed_host, allowed_hosts))
    names = [name for name, _ in proxies]
    if is_loopback(address) and not names:
        return Access(hosts=frozenset([host]))
    token = station.secrets.ensure("web", "token", lambda: secrets.token_urlsafe(SHORTEST_TOKEN))
    if len(token) < SHORTEST_TOKEN:
        raise RayfixError(f"{station.secrets.path}: the token in [web] is too short: delete it to get a new one")
    page = proxies[0][1] if is_loopback(address) else page_urls(address, port)[0]
    return Access(token, frozenset([host, *names, *own_names()]), f"{page}?{urlencode({'token': token})}")


@contextmanager
def serving(station: Station, listener: socket.socket, access: Access) -> Iterator[None]:
    """Answer requests from a thread of its own."""
    routes = [Mount("/api", routes=ROUTES), Mount("/", StaticFiles(directory=STATIC, html=True))]
    app = Starlette(routes=routes, exception_handlers=REFUSALS)
    app.state.station, app.state.access, app.state.closing = station, access, threading.Event()
    config = uvicorn.Config(
        Guard(app, access),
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
