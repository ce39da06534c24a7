"""Run the server in the foreground, until it is told to stop."""

import logging
import signal
import sys
import time
from collections.abc import Iterable
from urllib.parse import urlsplit

import segno

from rayfix.outputs.spool import spooled_output
from rayfix.service.station import Station
from rayfix.web.access import Access, access_for
from rayfix.web.address import bind, is_loopback, parse_listen
from rayfix.web.api.status import advice
from rayfix.web.ingress import ingress_address
from rayfix.web.server import serving

logger = logging.getLogger(__name__)

CHECK_EVERY_S = 0.5


def serve(
    station: Station, listen: str, allowed_hosts: Iterable[str] = (), stay: bool = False, dashboards: Iterable[str] = ()
) -> None:
    """The end of a replay also stops it, unless it is to `stay`."""
    host, port = parse_listen(listen)
    signals: list[int] = []
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda number, _: signals.append(number))
    with spooled_output(lossless=False), bind(host, port) as listener:
        access = access_for(station.secrets, host, listener, allowed_hosts, dashboards)
        with station.running(), serving(station, listener, access):
            _invite(station, access)
            told = None
            while not signals and not station.failure:
                time.sleep(CHECK_EVERY_S)
                if (warning := station.sites.problem or advice(station)) not in (None, told):
                    logger.warning("%s", warning)
                told = warning
                if station.supervisor.target.idle_state == "finished" and not stay:
                    logger.info(
                        "The replay is in the log. To look at it, serve the log without --replay, or add --stay."
                    )
                    break
    if station.failure:
        raise station.failure


def _invite(station: Station, access: Access) -> None:
    if ingress_address():
        logger.info("Serving %s in Home Assistant: open the add-on's web UI.", station.site.name)
    elif not access.tokens:
        logger.info("Serving %s at %s (Ctrl-C stops it)", station.site.name, access.pages[0])
    else:
        logger.info("Serving %s. With this link or QR code, anyone can see and change everything:", station.site.name)
        logger.info("%s", "\n".join(f"  {access.link('editor', page)}" for page in access.pages))
        segno.make(access.link("editor")).terminal(sys.stderr, compact=True)
        logger.info("With this one they can only look, and acknowledge alerts:\n  %s", access.link("viewer"))
        if is_loopback(urlsplit(access.pages[0]).hostname or ""):
            logger.info("For links through a proxy, give its address, as in --allow-host https://map.example.org")
    if access.dashboards:
        logger.info("For a frame in %s:\n  %s", " or ".join(access.dashboards), access.embed_link())
    if station.supervisor.target.source is None:
        logger.info("%s", station.supervisor.target.reason)
    if station.supervisor.runs_on_host() and not station.models.current():
        wait = ", or wait a few minutes once tags are heard" if station.site.learning else ""
        logger.info("There is no %s yet, so there are no positions: train it on the page%s.", station.models.path, wait)
