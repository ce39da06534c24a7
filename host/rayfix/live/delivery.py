"""The queue between the dispatcher and an output, which keeps the one from ever waiting for the other."""

import logging
import threading
import time
from collections import deque

from rayfix.drops import count_drops
from rayfix.live.interfaces import Output
from rayfix.records import Alert, Event, Record, Subscriber
from rayfix.text import counted

logger = logging.getLogger(__name__)

RECOVERY_S = 600
MOST_WAITING = 200_000
"""Records. Past this the oldest are dropped, and events and alerts last of all."""


class Delivery:
    def __init__(self, output: Output) -> None:
        self.output = output
        self.is_lossless = False
        """Whoever sets this must hold back while it `is_full`."""
        self._changed = threading.Condition()
        self._waiting: deque[Record] = deque()
        self._is_due = self._is_finishing = False
        self._being_written = self._dropped = 0
        self._failure: str | None = None
        self._failed_at = 0.0

    @property
    def error(self) -> str | None:
        behind = f"{self.output.name} can't keep up, and is missing records." if self._dropped else None
        return self._failure or behind or self.output.error

    @property
    def is_full(self) -> bool:
        return len(self._waiting) > MOST_WAITING

    def put(self, records: list[Record]) -> None:
        with self._changed:
            self._waiting += records
            if self.is_full and not self.is_lossless:
                self._shed()
            self._is_due = True
            self._changed.notify()

    def finish(self) -> None:
        """Make `run` close the output and return, once it has written what is waiting."""
        with self._changed:
            self._is_finishing = True
            self._changed.notify()

    def report_losses(self) -> None:
        """Say what the output has missed, counting what it has yet to write."""
        if missed := self._dropped + self._being_written + len(self._waiting):
            logger.warning("%s was too slow, and missed %s", self.output.name, counted(missed, "record"))

    def run(self) -> None:
        is_last = False
        while not is_last:
            with self._changed:
                self._changed.wait_for(lambda: self._is_due or self._is_finishing)
                records, is_last = list(self._waiting), self._is_finishing
                self._waiting.clear()
                self._is_due, self._being_written = False, len(records)
            self._write(records)
            self._being_written = 0
            if self._dropped and len(records) < MOST_WAITING // 4:
                logger.warning("%s has caught up, without %s", self.output.name, counted(self._dropped, "record"))
                self._dropped = 0
        self.output.close()

    def _write(self, records: list[Record]) -> None:
        try:
            self.output.write(records)
        except Exception as error:
            if not self._failure:
                logger.exception("%s failed, and may miss records", self.output.name)
            self._failure = f"{self.output.name} failed, and may have missed records: {error!r}."
            self._failed_at = time.monotonic()
        if time.monotonic() > self._failed_at + RECOVERY_S:
            self._failure = None

    def _shed(self) -> None:
        oldest = [self._waiting.popleft() for _ in range(len(self._waiting) - MOST_WAITING // 2)]
        kept = [record for record in oldest if isinstance(record, Event | Alert)][-MOST_WAITING // 4 :]
        self._waiting.extendleft(reversed(kept))
        self._dropped += count_drops("output_behind", len(oldest) - len(kept))


class Subscribers(Output):
    """A program's own functions, called one after another. One that fails doesn't keep records from the rest."""

    name = "A subscriber"
    takes_readings = True

    def __init__(self) -> None:
        self.functions: tuple[Subscriber, ...] = ()

    def write(self, records: list[Record]) -> None:
        failures = []
        for function in self.functions:
            try:
                function(records)
            except Exception as error:
                failures.append(error)
        if failures:
            raise failures[0]
