"""Gateways on one side; the log and any subscribers on the other."""

import contextlib
import queue
import threading
from collections.abc import Iterable, Sequence
from typing import Any

from rayfix.gateway.source import Source
from rayfix.live.losses import LossWarnings
from rayfix.live.merging import Merger
from rayfix.log.writer import LogWriter
from rayfix.records import Gain, Health, Reading, Record, Subscriber

TICK_S = 0.25
MOST_WAITING = 256
"""Batches. Past this the gateways are made to wait."""
LAST_ROUNDS = 10
"""At the end, subscribers may still publish in answer to each other this often."""
HOST = ""


class Session:
    """Call `run` once. Subscribers are called from its thread, several times a second even with no records.

    Every other method may be called from any thread, and from a subscriber.
    """

    def __init__(self, sources: Sequence[Source], log: LogWriter | None = None) -> None:
        self.sources = sources
        self.resources = contextlib.ExitStack()
        """Whatever is entered here is closed when `run` ends."""
        self._log = log
        self._merger = Merger()
        self._losses = LossWarnings()
        self._subscribers: tuple[Subscriber, ...] = (self._losses,)
        self._inbox: queue.SimpleQueue[tuple[str, list[Record]]] = queue.SimpleQueue()
        self._is_stopping = False  # no Event, whose lock a signal handler could find taken
        self._failure: BaseException | None = None

    @property
    def log_trouble(self) -> str | None:
        """Why the log can't be written, while it can't."""
        return self._log.trouble if self._log else None

    def subscribe(self, subscriber: Subscriber) -> None:
        self._subscribers += (subscriber,)

    def feed(self, records: Iterable[Reading | Health | Gain]) -> None:
        """Give the gateways what the host has just heard, timed by `time.time()`. Each takes its own anchors'."""
        records = list(records)
        for source in self.sources:
            source.feed(records)

    def ask_radios(self, request: dict[str, Any]) -> None:
        for source in self.sources:
            source.ask_radios(request)

    def publish(self, *records: Record) -> None:
        """Send the host's own records, such as alerts, to the log and the subscribers."""
        self.receive(HOST, list(records))

    def receive(self, gateway: str, records: list[Record]) -> None:
        """Merge in the records of a gateway, which may be one that another host follows."""
        self._inbox.put((gateway, records))

    def stop(self) -> None:
        """Make `run` return, with the ports free and the log complete."""
        self._is_stopping = True
        self.publish()

    def run(self) -> None:
        """Return when stopped, or when a replay is over. Raise what a source raises."""
        threads = [threading.Thread(target=self._follow, args=[source], daemon=True) for source in self.sources]
        with self.resources:
            for thread in threads:
                thread.start()
            try:
                while not self._is_stopping:
                    self._dispatch(TICK_S)
            finally:
                self._wind_up(threads)
        if self._failure:
            raise self._failure

    def _wind_up(self, threads: list[threading.Thread]) -> None:
        for source in self.sources:
            source.stop()
        for thread in threads:
            thread.join()
        try:
            self._dispatch(0)
            for _ in range(LAST_ROUNDS):
                if not self._inbox.empty():
                    self._dispatch(0)
            self._losses.warn()
        finally:
            if self._log:
                self._log.close()

    def _follow(self, source: Source) -> None:
        try:
            source.run(lambda records: self.receive(source.name, records), self._is_backed_up)
        except BaseException as error:
            self._failure = self._failure or error
        self.stop()

    def _is_backed_up(self) -> bool:
        return self._inbox.qsize() > MOST_WAITING

    def _dispatch(self, wait_s: float) -> None:
        batches = []
        with contextlib.suppress(queue.Empty):
            batches.append(self._inbox.get(timeout=wait_s))
            batches += [self._inbox.get_nowait() for _ in range(self._inbox.qsize())]
        merged: list[Record] = []
        for gateway, records in batches:
            kept = self._merger.merge(gateway, records)
            merged += kept
            if self._log:
                self._log.add(gateway, kept)
        if self._log:
            self._log.commit_if_due()
        for subscriber in self._subscribers:
            subscriber(merged)
