"""A gateway that is fed a file, as fast as it takes it."""

import logging
import time
from itertools import groupby
from pathlib import Path

from rayfix.errors import RayfixError
from rayfix.gateway.decoding import Decoder
from rayfix.gateway.encoding import ReadingEncoder, health_command
from rayfix.gateway.link import ANSWER_WITHIN_S, LOSSES, Link, RestartedError, SilentError
from rayfix.gateway.ordering import EventHold, FixSort
from rayfix.gateway.recording import Recording
from rayfix.gateway.sequence import MOST_IN_FLIGHT
from rayfix.gateway.source import Source
from rayfix.gateway.wires import Clock, Wire
from rayfix.records import Record, Run
from rayfix.text import counted
from rayfix_firmware import protocol

logger = logging.getLogger(__name__)

FATAL_DROPS = ("no_slot", "evicted", *LOSSES)


class ReplaySource(Source):
    """It gives the fixes that `locate` gives, in the same order, or else fails."""

    is_replay = True

    def __init__(self, wire: Wire, path: Path, clock: Clock = time) -> None:
        super().__init__(wire, clock)
        self._path = path
        self._fixes, self._events = FixSort(), EventHold()

    def _follow(self) -> None:
        link = self._connect()
        recording = Recording(self._path, link.description)
        self._check_fit(link, recording)
        try:
            self._replay(link, recording)
        except (RestartedError, SilentError) as error:
            what = "restarted" if isinstance(error, RestartedError) else "stopped answering"
            raise RayfixError(f"the gateway on {self.name} {what} in the middle of the replay: run it again") from error
        finally:
            link.leave_replay()
        logger.info("replayed %s into %s", counted(recording.readings, "reading"), f"{self._fixes.count:,} fixes")

    def _check_fit(self, link: Link, recording: Recording) -> None:
        heartbeat = link.greeting.heartbeat
        if heartbeat.model is None:
            raise RayfixError(f"the gateway on {self.name} has no model to replay with: run `rayfix flash MODEL`")
        if (needed := recording.most_tags_at_once()) > heartbeat.slots:
            raise RayfixError(
                f"{self._path} has {needed} tags present at once, and the gateway on {self.name} would drop all but "
                f"{heartbeat.slots}: train with --tags {needed} and flash that model, or use `rayfix locate`"
            )

    def _replay(self, link: Link, recording: Recording) -> None:
        link.refresh_heartbeat()  # reading the file may have taken long enough to look like silence
        link.begin(b"replay")
        link.refresh_heartbeat()
        before = link.heartbeat()
        self._emit(
            [Run(recording.start_time, self.name, before.model, link.description.legend, recording.digest), before]
        )
        encoder, decoder = ReadingEncoder(link.greeting, lambda tag: True), Decoder(link, recording.absolute)
        for step in recording.steps():
            link.send(protocol.SET_PERIOD, b"%d" % step.period)
            link.sender.waiting.extend(health_command(anchor, up) for anchor, up in step.health)
            link.sender.waiting.extend(encoder.encode(step.heard))
            self._emit(step.records)
            while len(link.sender.waiting) > MOST_IN_FLIGHT or self._is_backed_up():
                self._exchange(link, decoder)  # which also shows a waiting gateway that its host is still there
        link.send(protocol.SET_PERIOD, b"%d" % recording.end)
        while not link.sender.is_idle:
            self._exchange(link, decoder)
        link.settle()
        while not link.is_drained():
            self._exchange(link, decoder)
        self._emit_by_period(self._events(self._fixes.release()) + self._events.release())
        self._finish(link, before.drops)

    def _exchange(self, link: Link, decoder: Decoder) -> None:
        try:
            lines = link.exchange()
        except OSError:
            self._reopen(ANSWER_WITHIN_S)
            return
        if lines:
            self._set_contact(True)
            reports = [line for line in lines if line.kind != protocol.HEALTH]  # that is passed on from the file
            self._emit_by_period(self._events(self._fixes(decoder.decode(reports))))
        if self._clock.monotonic() > link.heard_at + ANSWER_WITHIN_S:
            raise SilentError

    def _emit_by_period(self, records: list[Record]) -> None:
        """Alerts see the live state after each batch, and must see every period's."""
        for _, batch in groupby(records, lambda record: record.time):
            self._emit(list(batch))

    def _finish(self, link: Link, drops_before: dict[str, int]) -> None:
        link.refresh_heartbeat()
        after = link.heartbeat()
        self._emit([after])
        dropped = {cause: after.drops.get(cause, 0) - drops_before.get(cause, 0) for cause in FATAL_DROPS}
        if any(dropped.values()):
            counts = ", ".join(f"{cause} {count}" for cause, count in dropped.items() if count)
            advice = "give the tags shorter names" if dropped["no_slot"] else "check the cable and run it again"
            raise RayfixError(f"the replay on {self.name} is incomplete ({counts}): {advice}")
