"""A gateway that runs in real time, on its own radios or on readings that the host feeds it."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from rayfix import limits
from rayfix.gateway.decoding import Decoder
from rayfix.gateway.encoding import Heard, ReadingEncoder, health_command, radio_request
from rayfix.gateway.feeding import FedReadings
from rayfix.gateway.gains import Gains
from rayfix.gateway.link import Link, RestartedError, SilentError
from rayfix.gateway.ordering import EventHold
from rayfix.gateway.source import Source
from rayfix.gateway.timeline import Timeline
from rayfix.gateway.wires import READ_TIMEOUT_S, Clock, Wire
from rayfix.records import Event, Gain, Health, Heartbeat, Reading, Record, Run
from rayfix.text import name_fault

logger = logging.getLogger(__name__)

GATHER_S = 0.08
"""How long fed readings may wait for more to share their line."""
LINES_AT_ONCE = 8
STALE_S = 3.0
OUT_OF_CONTACT_S = 10.0
RENEW_EVERY_S = 300.0

_name_fault = lru_cache(maxsize=4096)(name_fault)


class LiveSource(Source):
    """One that is `visiting` leaves the gateway's fixes and events in its backlog, for a host that logs them.

    One that may `retry` waits for a gateway that doesn't answer at the start, as any does for one that falls silent.
    """

    def __init__(
        self,
        wire: Wire,
        clock: Clock = time,
        listed_tags: Iterable[str] = (),
        visiting: bool = False,
        retry: bool = False,
    ) -> None:
        super().__init__(wire, clock)
        self._visiting, self._retry = visiting, retry
        self._listed_tags = set(listed_tags)
        self._fed = FedReadings()
        self._fed_health: dict[str, bool] = {}
        self._requests: deque[dict[str, Any]] = deque()
        self._drops: Counter[str] = Counter()
        self._fed_at = self._event_at = self._renew_at = 0.0
        self._events = EventHold()
        self._gains = Gains()

    def feed(self, records: Iterable[Reading | Health | Gain]) -> None:
        readings = []
        for record in records:
            if isinstance(record, Reading):
                readings.append(record)
            elif isinstance(record, Health):
                self._fed_health[record.anchor] = record.up
            else:
                self._gains.note(record)
        self._fed.add(readings, self._clock.time())

    def ask_radios(self, request: dict[str, Any]) -> None:
        self._requests.append(request)

    def _follow(self) -> None:
        link = self._connect_again() if self._retry else self._connect()
        while True:
            try:
                self._follow_boot(link)
            except RestartedError:
                logger.warning("%s: the gateway restarted", self.name)
            except (SilentError, OSError):
                self._set_contact(False, "is silent")
            link = self._connect_again()

    def _connect_again(self) -> Link:
        while True:
            try:
                return self._connect()
            except OSError:
                self._reopen()
            except (SilentError, RestartedError):
                self._set_contact(False, "is silent")
                self._clock.sleep(1)

    def _follow_boot(self, link: Link) -> None:
        self._listed_tags.update(link.description.listed_tags)
        self._anchors = {anchor: index for index, anchor in enumerate(link.description.legend.anchors)}
        self._encoder = ReadingEncoder(link.greeting, self._listed_tags.__contains__)
        self._gains.begin(link.description.legend)
        self._told_health: dict[str, bool] = {}
        timeline = Timeline(link, self._clock)
        decoder = Decoder(link, timeline.absolute)
        self._begin(link, timeline, decoder)
        try:
            while True:
                try:
                    self._exchange(link, timeline, decoder)
                except OSError:
                    self._reopen()
        finally:
            self._emit([*self._events.release(), self._with_drops(link.heartbeat())])

    def _begin(self, link: Link, timeline: Timeline, decoder: Decoder) -> None:
        link.begin(b"live", self._visiting)
        timeline.start()
        decoder.retell_health()
        legend = link.description.legend
        started = timeline.absolute(link.status.began) * legend.period_ms / 1000
        run = Run(started, self.name, link.greeting.heartbeat.model, legend, tags=tuple(sorted(self._listed_tags)))
        self._emit([*self._events.release(), run, self._with_drops(link.heartbeat())])

    def _exchange(self, link: Link, timeline: Timeline, decoder: Decoder) -> None:
        while self._is_backed_up():  # the gateway keeps its fixes in its own backlog meanwhile
            self._check()
            self._clock.sleep(READ_TIMEOUT_S)
        self._send_fed(link)
        heard_before = link.heard_at
        self._pass_on(link, decoder.decode(link.exchange()))
        if link.heard_at > heard_before:
            self._set_contact(True)
        elif self._clock.monotonic() > link.heard_at + OUT_OF_CONTACT_S:
            self._set_contact(False, "is silent")
        if step_s := timeline.keep_in_step():
            logger.warning("%s: this computer's clock has moved %+.0f s from the gateway's: new run", self.name, step_s)
            self._begin(link, timeline, decoder)
        elif link.has_lost_events() and link.is_drained() and self._clock.monotonic() > self._renew_at:
            # A new run tells each anchor's health again, and sends away the tags that it doesn't find.
            self._renew_at = self._clock.monotonic() + RENEW_EVERY_S
            self._begin(link, timeline, decoder)

    def _pass_on(self, link: Link, records: list[Record]) -> None:
        if any(isinstance(record, Event) for record in records):
            self._event_at = self._clock.monotonic()
        records = self._events(
            [self._gains.restored(one) if type(one) is Reading else self._with_drops(one) for one in records]
        )
        if link.status.asked_at > self._event_at and link.is_drained():
            records += self._events.release()
        if records:
            self._emit(records)

    def _with_drops(self, record: Record) -> Record:
        if isinstance(record, Heartbeat):
            drops = Counter(record.drops) + self._drops + Counter(stale_readings=self._fed.dropped)
            return record._replace(drops=dict(drops))
        return record

    def _send_fed(self, link: Link) -> None:
        waiting, now = link.sender.waiting, self._clock.monotonic()
        if waiting:
            return
        while self._requests:
            waiting.extend(radio_request(self._requests.popleft()))
        if self._fed_health != self._told_health:
            health = self._fed_health.copy()
            changes = health.items() - self._told_health.items()
            waiting.extend(health_command(self._anchors[name], up) for name, up in changes if name in self._anchors)
            self._told_health = health
        # The rest wait where their ages still grow.
        count = min(len(self._fed), LINES_AT_ONCE * self._encoder.per_line)
        if now < self._fed_at + GATHER_S:
            count -= count % self._encoder.per_line
        if count:
            self._fed_at = now
            waiting.extend(self._encoder.encode(self._take_fed(count), now + STALE_S))

    def _take_fed(self, count: int) -> list[Heard]:
        """Readings from another gateway's anchors are no concern of this one. A time in the future means now."""
        heard, now = [], self._clock.time()
        for when, tag, anchor, rssi_dbm in self._fed.take(count, now - STALE_S):
            if anchor not in self._anchors:
                continue
            if not limits.WEAKEST_DBM <= rssi_dbm <= limits.STRONGEST_DBM or _name_fault(tag):
                self._drops["impossible_readings"] += 1
            elif not now - when < STALE_S:
                self._drops["stale_readings"] += 1
            else:
                level_dbm = self._gains.removed(anchor, round(rssi_dbm))
                heard.append((tag, self._anchors[anchor], level_dbm, int(1000 * (now - when)) if when < now else 0))
        return heard
