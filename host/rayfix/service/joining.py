"""Raise a site's alerts in one session, as `rayfix monitor --site` does."""

import time
from pathlib import Path

from rayfix.alerts.past import recall
from rayfix.alerts.watcher import Watcher
from rayfix.live.session import Session
from rayfix.outputs.webhook import open_webhook
from rayfix.site.schema import Site


def raise_alerts(session: Session, site: Site, log: Path | None, live: bool) -> None:
    """A `live` session with a log goes on from where the last one stopped."""
    watcher = Watcher(site, session.publish)
    if log and live:
        watcher.resume(recall(log, site, time.time()))
        watcher.begin_session([*(source.name for source in session.sources), site.name])
    session.subscribe(watcher)
    if webhook := open_webhook(site, log):
        session.subscribe(webhook)
        session.resources.callback(webhook.close)
