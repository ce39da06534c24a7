"""A short talk with the radios of a gateway on a serial port."""

import contextlib
import queue
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from rayfix.device.lending import borrowed
from rayfix.device.ports import find_port
from rayfix.errors import RayfixError
from rayfix.gateway.real_time import LiveSource
from rayfix.gateway.wires import SerialWire
from rayfix.live.session import Session
from rayfix.records import Heartbeat, RadioNews, Record, Run

ANSWER_WITHIN_S = 60
_POLL_S = 0.1


class Conversation:
    """`run` and `heartbeat` are the gateway's, as they were when it was greeted."""

    def __init__(self, session: Session, records: queue.Queue[Record], running: Future[None]) -> None:
        self.session = session
        self._records = records
        self._running = running
        self.run = next(record for record in self._answers() if isinstance(record, Run))
        self.heartbeat = next(record for record in self._answers() if isinstance(record, Heartbeat))

    @property
    def has_radios(self) -> bool:
        return "roster" in self.heartbeat.facts

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        """Return the answer, which gives the version of the gateway's list of tags and its number of members."""
        self.session.ask_radios(request)
        return next(news for news in self.news() if "roster" in news)

    def news(self) -> Iterator[dict[str, Any]]:
        return (record.data for record in self._answers() if isinstance(record, RadioNews))

    def wait(self, seconds: float) -> None:
        for _ in self._records_for(seconds):
            pass

    def _answers(self) -> Iterator[Record]:
        yield from self._records_for(ANSWER_WITHIN_S)
        raise RayfixError("the gateway stopped answering: replug it, and try again")

    def _records_for(self, seconds: float) -> Iterator[Record]:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if self._running.done():
                self._running.result()
            with contextlib.suppress(queue.Empty):
                yield self._records.get(timeout=_POLL_S)


@contextlib.contextmanager
def converse(port: str | None) -> Iterator[Conversation]:
    records: queue.Queue[Record] = queue.Queue()

    def keep(batch: list[Record]) -> None:
        for record in batch:
            if isinstance(record, Run | Heartbeat | RadioNews):
                records.put(record)

    name = find_port(port)
    with borrowed(name), ThreadPoolExecutor(1) as pool:
        wire = SerialWire(name)
        wire.open()
        session = Session([LiveSource(wire, visiting=True)])
        session.subscribe(keep)
        running = pool.submit(session.run)
        try:
            yield Conversation(session, records, running)
        finally:
            session.stop()
