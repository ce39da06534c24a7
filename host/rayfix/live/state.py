"""What is true now, from the live records. What has passed is in the log, where it can age and be erased."""

import threading
from collections import defaultdict, deque
from functools import partial

from rayfix.records import Contact, Event, Fix, Health, Heartbeat, Reading, Record, Run

RECENT_READINGS = 300
FORGET_AFTER_S = 120
"""Of a tag with no more fixes, as when the gateway is unplugged."""


class Present:
    """A subscriber. Its methods may be called from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._fixes: dict[str, Fix] = {}
        self._readings: defaultdict[str, deque[Reading]] = defaultdict(partial(deque, maxlen=RECENT_READINGS))
        self._runs: dict[str, Run] = {}
        self._heartbeats: dict[str, Heartbeat] = {}
        self._silent: set[str] = set()
        self.anchor_up: dict[str, bool] = {}
        self.anchor_heard: dict[str, float] = {}

    def __call__(self, records: list[Record]) -> None:
        with self._lock:
            for record in records:
                match record:
                    case Reading():
                        self._readings[record.tag].append(record)
                        self.anchor_heard[record.anchor] = record.time
                    case Fix():
                        self._fixes[record.tag] = record
                    case Event(kind="away"):
                        self._drop(record.tag)
                    case Health():
                        self.anchor_up[record.anchor] = record.up
                    case Run():
                        self._runs[record.gateway] = record
                        self._silent.discard(record.gateway)
                    case Heartbeat():
                        self._heartbeats[record.gateway] = record
                    case Contact():
                        (self._silent.discard if record.up else self._silent.add)(record.gateway)

    def fixes(self) -> list[Fix]:
        with self._lock:
            return list(self._fixes.values())

    def readings(self, tag: str) -> list[Reading]:
        with self._lock:
            return list(self._readings.get(tag, ()))

    def runs(self) -> list[Run]:
        with self._lock:
            return list(self._runs.values())

    def heartbeats(self) -> list[Heartbeat]:
        with self._lock:
            return list(self._heartbeats.values())

    def silent_gateways(self) -> list[str]:
        with self._lock:
            return sorted(self._silent)

    def disconnect(self) -> None:
        with self._lock:
            self._runs.clear()
            self._heartbeats.clear()
            self._silent.clear()

    def forget(self, tag: str) -> None:
        with self._lock:
            self._drop(tag)

    def forget_old(self, now: float) -> None:
        oldest = now - FORGET_AFTER_S
        with self._lock:
            self._fixes = {tag: fix for tag, fix in self._fixes.items() if fix.time > oldest}
            for tag in [tag for tag, readings in self._readings.items() if readings[-1].time < oldest]:
                del self._readings[tag]

    def _drop(self, tag: str) -> None:
        self._fixes.pop(tag, None)
        self._readings.pop(tag, None)
