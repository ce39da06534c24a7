"""Note beside the log which of its alerts the webhook is still owed."""

import hashlib
import logging
from collections.abc import Collection
from pathlib import Path

from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix.log.database import snapshot
from rayfix.log.history import logged_alerts
from rayfix.records import Alert

logger = logging.getLogger(__name__)

SEARCHED_ALERTS = 10_000


class UnsentFile:
    """The file holds a digest a line and no names, so an alert that is erased from the log is gone."""

    def __init__(self, log: Path) -> None:
        self._log, self._path = log, log.with_name(log.name + "-unsent")

    def load(self) -> list[Alert]:
        if not (self._path.exists() and self._log.exists()):
            return []
        with snapshot(self._log) as database:
            newest = logged_alerts(database, "ORDER BY rowid DESC LIMIT :most", {"most": SEARCHED_ALERTS})
        by_digest = {_digest(alert): alert for alert in newest}
        return [by_digest[digest] for digest in self._path.read_bytes().split() if digest in by_digest]

    def save(self, alerts: Collection[Alert]) -> None:
        """A full disk is no reason to stop sending."""
        try:
            if alerts:
                with replacing(self._path) as draft:
                    draft.write_bytes(b"\n".join(map(_digest, alerts)))
            else:
                self._path.unlink(missing_ok=True)
        except (RayfixError, OSError) as error:
            logger.warning("%s, so a restart may lose or repeat the webhook's alerts", error)


def _digest(alert: Alert) -> bytes:
    key = float(alert.time), alert.kind, alert.message, alert.active
    return hashlib.sha256(repr(key).encode()).hexdigest()[:16].encode()
