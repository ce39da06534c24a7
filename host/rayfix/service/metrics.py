"""A server's health, and its figures for Prometheus. Neither names a tag or a zone."""

import contextlib
import time
from collections import Counter as Tally
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rayfix import drops
from rayfix.alerts.watcher import Watcher
from rayfix.errors import RayfixError
from rayfix.live.interfaces import Output
from rayfix.live.losses import MEANINGS
from rayfix.live.session import Session
from rayfix.log.changes import waiting_rows
from rayfix.records import Event, Fix, Reading, Record
from rayfix.service.model_store import ModelFile
from rayfix.site.alerts import Kind

STALLED_AFTER_S = 30.0
DELAY_BUCKETS_S = (0.05, 0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 600)

Verdict = Literal["ok", "stalled", "no gateway", "no model", "not hearing"]


class Metrics(Output, Collector):
    """Counts records as an output, and reads the rest from the session when it is scraped."""

    name = "The metrics"
    takes_readings = True

    def __init__(self, session: Session, watcher: Watcher, models: ModelFile, log: Path) -> None:
        self._session, self._watcher, self._models, self._log = session, watcher, models, log
        self._written_at = time.monotonic()
        self.registry = registry = CollectorRegistry()
        self._counters = {
            kind: Counter(f"rayfix_{name}", f"{name.capitalize()} that reached this host.", registry=registry)
            for kind, name in ((Reading, "readings"), (Fix, "fixes"), (Event, "events"))
        }
        meaning = "From the end of a live fix's period until the outputs get it."
        self._delay = Histogram("rayfix_fix_delay_seconds", meaning, buckets=DELAY_BUCKETS_S, registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def write(self, records: list[Record]) -> None:
        self._written_at, now = time.monotonic(), time.time()
        counts = Tally(map(type, records))
        for kind, counter in self._counters.items():
            counter.inc(counts[kind])
        if counts[Fix] and self._session.state.replay_time is None:
            for record in records:
                if isinstance(record, Fix):
                    self._delay.observe(max(0.0, now - record.time))

    def health(self) -> Verdict:
        """Return "ok" while fixes can flow from any gateway, or else why they can't."""
        state = self._session.state
        up = [gateway for gateway in state.equipment.gateways.copy().values() if gateway.status == "up"]
        if time.monotonic() > self._written_at + STALLED_AFTER_S:
            return "stalled"
        if not up:
            return "no gateway"
        if not any(gateway.locates for gateway in up):
            return "no model"
        return "not hearing" if state.is_deaf() else "ok"

    def collect(self) -> Iterator[Metric]:
        yield from self._equipment()
        yield from self._gauges()
        dropped = CounterMetricFamily("rayfix_host_dropped", "What this host has dropped.", labels=["cause"])
        for cause, count in drops.totals.items():
            dropped.add_metric([cause], count)
        yield dropped
        active = Tally(alert.kind for alert in self._watcher.active())
        alerts = GaugeMetricFamily("rayfix_alerts_active", "Alerts that are on.", labels=["kind"])
        for kind in get_args(Kind):
            alerts.add_metric([kind], active[kind])
        yield alerts

    def _equipment(self) -> Iterator[Metric]:
        equipment = self._session.state.equipment
        gateways = GaugeMetricFamily("rayfix_gateway_up", "1 if the gateway is in contact.", labels=["gateway"])
        meaning = "What a gateway, or the line to it, has dropped since it started."
        dropped = CounterMetricFamily("rayfix_gateway_dropped", meaning, labels=["gateway", "cause"])
        for name, gateway in equipment.gateways.copy().items():
            gateways.add_metric([name], gateway.status == "up")
            if gateway.heartbeat:
                # A series that begins at its first drop would hide that drop from `increase`.
                for cause, count in (dict.fromkeys(MEANINGS, 0) | gateway.heartbeat.drops).items():
                    dropped.add_metric([name, cause], count)
        anchors = GaugeMetricFamily("rayfix_anchor_up", "1 if the anchor's reader is known to work.", labels=["anchor"])
        for name in site.anchor_ids if (site := self._session.state.site) else ():
            anchors.add_metric([name], name in equipment.anchors and equipment.anchors[name].status == "up")
        yield from (gateways, dropped, anchors)

    def _gauges(self) -> Iterator[Metric]:
        session, log = self._session, self._log
        yield GaugeMetricFamily("rayfix_healthy", "1 while /healthz answers 200.", self.health() == "ok")
        failing = len(session.errors())
        yield GaugeMetricFamily("rayfix_errors", "How many of the log, the connections and the outputs fail.", failing)
        yield GaugeMetricFamily("rayfix_tags_present", "Tags that aren't away.", len(session.state.present()))
        size = _size(log) + _size(Path(f"{log}-wal"))
        yield GaugeMetricFamily("rayfix_log_size_bytes", "The log, with its write-ahead file.", size)
        if disk := session.log and session.log.disk:
            yield GaugeMetricFamily("rayfix_log_disk_free_bytes", "Room on the log's disk.", disk.free_bytes)
        with contextlib.suppress(RayfixError):  # `rayfix_errors` counts a log that can't be read
            if (rows := waiting_rows(log)) is not None:
                yield GaugeMetricFamily("rayfix_postgres_waiting_rows", "What PostgreSQL has yet to get.", rows)
        with contextlib.suppress(OSError):  # there is no model
            age_s = time.time() - self._models.path.stat().st_mtime
            yield GaugeMetricFamily("rayfix_model_age_seconds", "Since the model's file was written.", age_s)


def _size(path: Path) -> int:
    with contextlib.suppress(OSError):
        return path.stat().st_size
    return 0
