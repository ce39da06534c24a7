"""Warnings about what a gateway, or the line to it, has dropped."""

import logging
import time

from rayfix.gateway.news import warning
from rayfix.records import Heartbeat, RadioNews, Record

logger = logging.getLogger(__name__)

WARN_EVERY_S = 60.0
MEANINGS = {
    "lost_fixes": "fixes lost, as the backlog was full",
    "lost_events": "events lost, as the backlog was full",
    "uncollected_fixes": "fixes that it published never came here",
    "uncollected_events": "events that it published never came here",
    "readings": "raw readings not logged, as the link was full",
    "lost_readings": "raw readings lost on the way",
    "late": "readings came too late for their period, and were counted in the next",
    "no_slot": "readings dropped, as every slot was taken (train with a larger --tags)",
    "evicted": "unlisted tags pushed out by listed ones",
    "stale_readings": "fed readings dropped as too old",
    "impossible_readings": "fed readings dropped as impossible",
    "bad_lines": "damaged lines at the gateway",
    "damaged_lines": "damaged lines from the gateway",
}


class LossWarnings:
    """Tells of what was dropped since a gateway's first heartbeat, once a minute at most."""

    def __init__(self) -> None:
        self._told: dict[str, Heartbeat] = {}
        self._latest: dict[str, Heartbeat] = {}
        self._quiet_until = 0.0

    def __call__(self, records: list[Record]) -> None:
        for record in records:
            if isinstance(record, RadioNews) and (message := warning(record.data)):
                logger.warning(message)
            elif isinstance(record, Heartbeat):
                if record.uptime_s < self._latest.get(record.gateway, record).uptime_s:
                    self.warn()
                    self._told[record.gateway] = record._replace(drops={})
                self._told.setdefault(record.gateway, record)
                self._latest[record.gateway] = record
                if time.monotonic() >= self._quiet_until:
                    self.warn()

    def warn(self) -> None:
        for gateway, latest in self._latest.items():
            told = self._told[gateway].drops
            more = {cause: latest.drops.get(cause, 0) - told.get(cause, 0) for cause in MEANINGS}
            if parts := [f"{count:,} {MEANINGS[cause]}" for cause, count in more.items() if count > 0]:
                logger.warning("%s: %s", gateway, "; ".join(parts))
                self._quiet_until = time.monotonic() + WARN_EVERY_S
            self._told[gateway] = latest
