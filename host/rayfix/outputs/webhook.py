"""Post each alert to a URL, in order, without ever holding up the fixes."""

import html
import json
import logging
import threading
import urllib.error
import urllib.request
from collections import deque
from collections.abc import Sequence
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from rayfix.drops import count_drops
from rayfix.errors import RayfixError
from rayfix.live.interfaces import Output
from rayfix.outputs.unsent import UnsentFile
from rayfix.records import Alert, Record
from rayfix.site.schema import Site
from rayfix.site.secrets import Secrets

logger = logging.getLogger(__name__)

QUEUE_LENGTH = 1000
TIMEOUT_S = 10
RETRY_AFTER_S = (1, 5, 15, 60)
"""The last is repeated."""
MOST_REFUSALS = 8
AWAY_STATUSES = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)


def open_webhook(site: Site, log: Path | None) -> "Webhook | None":
    url = site.folder and webhook_url(Secrets(site.folder))
    return Webhook(url, site.name, unsent=UnsentFile(log) if log else None) if url else None


def webhook_url(secrets: Secrets) -> str | None:
    """The URL is a secret, since whoever has it can post to it. So no message quotes it."""
    url = secrets.get("alerts", "webhook")
    try:
        if url is None or (urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname):
            return url
    except ValueError:
        pass
    raise RayfixError(f"{secrets.path}: webhook in [alerts] must be a URL that starts with https:// or http://")


class Failure(NamedTuple):
    reason: str
    is_refusal: bool
    """The fault may lie with this one alert, which mustn't hold back the others for ever."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A POST that is redirected goes on as a GET, which succeeds and delivers nothing."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Webhook(Output):
    """Its queue outlasts any outage of the receiver and, with an `unsent` file, a restart."""

    name = "The webhook"

    def __init__(
        self, url: str, site: str, retry_after_s: Sequence[float] = RETRY_AFTER_S, unsent: UnsentFile | None = None
    ) -> None:
        self._url, self._site, self._retry_after_s, self._unsent = url, site, retry_after_s, unsent
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._waiting = deque(unsent.load() if unsent else ())
        self._changed = threading.Condition()
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="webhook", daemon=True)
        self._thread.start()

    def write(self, records: list[Record]) -> None:
        if not (alerts := [record for record in records if isinstance(record, Alert)]):
            return
        with self._changed:
            self._waiting += alerts
            while len(self._waiting) > QUEUE_LENGTH:
                count_drops("webhook")
                lost = _nameless(self._waiting.popleft())
                logger.warning("the webhook is %d alerts behind, and won't get %s", QUEUE_LENGTH, lost)
            self._save()
            self._changed.notify()

    def forget(self, tag: str) -> None:
        with self._changed:
            self._waiting = deque(alert for alert in self._waiting if alert.tag != tag)

    def close(self) -> None:
        """Give what is waiting one more try."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(TIMEOUT_S)

    def _work(self) -> None:
        failures = refusals = 0
        while alert := self._next():
            was_closing = self._closing
            failure = self._post(alert)
            self.error = failure and f"The webhook isn't getting the alerts: {failure.reason}."
            if failure and (refusals := refusals + failure.is_refusal) < MOST_REFUSALS:
                if not failures:
                    logger.warning("the webhook failed (%s): trying again", failure.reason)
                if was_closing:
                    return
                self._pause(self._retry_after_s[min(failures, len(self._retry_after_s) - 1)])
                failures += 1
                continue
            if failure:
                count_drops("webhook")
                logger.warning("the webhook failed (%s), and didn't get %s", failure.reason, _nameless(alert))
            failures = refusals = 0
            self._finish(alert)

    def _next(self) -> Alert | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing)
            return self._waiting[0] if self._waiting else None

    def _pause(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closing, seconds)

    def _finish(self, alert: Alert) -> None:
        with self._changed:
            if self._waiting and self._waiting[0] is alert:
                self._waiting.popleft()
            self._save()

    def _save(self) -> None:
        if self._unsent:
            self._unsent.save(self._waiting)

    def _post(self, alert: Alert) -> Failure | None:
        # Chat services show `text`, and read these three characters in it as markup.
        text = html.escape(f"{self._site}: {alert.message}", quote=False)
        body = json.dumps({"site": self._site, **alert._asdict(), "text": text}).encode()
        headers = {"Content-Type": "application/json", "User-Agent": "rayfix"}
        try:
            self._opener.open(urllib.request.Request(self._url, body, headers), timeout=TIMEOUT_S).close()
        except urllib.error.HTTPError as error:
            with error:
                return Failure(f"it answered {error.code} {error.reason}", error.code not in AWAY_STATUSES)
        except urllib.error.URLError as error:
            return Failure(str(error.reason), False)
        except (OSError, HTTPException, ValueError) as error:
            return Failure(type(error).__name__, False)
        return None


def _nameless(alert: Alert) -> str:
    """A system's journal would keep who was where past erasing and retention."""
    return f"an alert of the kind {alert.kind}"
