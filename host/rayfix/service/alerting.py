"""Give a session its site's alerts, as both `monitor` and `serve` do."""

import logging
from pathlib import Path

from rayfix.alerts.past import recall
from rayfix.alerts.watcher import Watcher
from rayfix.live.session import Session
from rayfix.outputs.webhook import open_webhook
from rayfix.records import Alert, Record
from rayfix.sources import SourceOptions

logger = logging.getLogger(__name__)


def raise_alerts(session: Session, source: SourceOptions, log: Path | None, tell_of_tags: bool) -> Watcher:
    """Call it before `run`. A live session with a log goes on from where the last one stopped.

    A service doesn't `tell_of_tags` in its messages: the system's journal would keep them past erasing and retention.
    """

    def tell(records: list[Record]) -> None:
        for record in records:
            # The log's writer tells of its disk, even where there is no site.
            if isinstance(record, Alert) and record.kind != "disk" and (tell_of_tags or record.tag is None):
                logger.warning("%s: %s", "alert" if record.active else "alert over", record.message)

    assert session.state.site
    session.check_alerts = watcher = Watcher(session.state, session.log)
    session.state.active_alerts = watcher.active
    if log and not source.replay:
        watcher.resume(recall(log, session.state, is_collector=source.mqtt is not None))
    session.subscribe(tell)
    if webhook := open_webhook(session.state.site, log):
        session.add_output(webhook)
    return watcher
