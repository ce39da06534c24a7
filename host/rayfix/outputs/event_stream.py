"""Hand events from any thread to every client of the event stream."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby

from rayfix.drops import count_drops
from rayfix.live.interfaces import Output
from rayfix.records import Acknowledgement, Alert, Event, Fix, Record

BACKLOG = 500
"""A client this many pieces behind is cut off. It reconnects and starts from the present."""

Inbox = asyncio.Queue[bytes]


def encode(name: str, data: object) -> bytes:
    return f"event: {name}\ndata: {json.dumps(data, separators=(',', ':'))}\n\n".encode()


def _events(records: list[Record]) -> Iterator[bytes]:
    for kind, run in groupby(
        (record for record in records if isinstance(record, Fix | Event | Alert | Acknowledgement)), type
    ):
        if kind is Fix:
            yield encode("fixes", [fix._asdict() for fix in run])
        else:
            yield from (encode(kind.__name__.lower(), record._asdict()) for record in run)


class EventStream(Output):
    """What it is given at once goes out in the same order, as one piece."""

    name = "The page's event stream"

    def __init__(self) -> None:
        self._clients: dict[Inbox, asyncio.AbstractEventLoop] = {}

    def write(self, records: list[Record]) -> None:
        if (clients := self._clients.copy()) and (piece := b"".join(_events(records))):
            for inbox, loop in clients.items():
                with suppress(RuntimeError):  # the server has just stopped
                    loop.call_soon_threadsafe(self._deliver, inbox, piece)

    @contextmanager
    def inbox(self) -> Iterator[Inbox]:
        inbox: Inbox = asyncio.Queue(BACKLOG)
        self._clients[inbox] = asyncio.get_running_loop()
        try:
            yield inbox
        finally:
            self._clients.pop(inbox, None)

    def serves(self, inbox: Inbox) -> bool:
        return inbox in self._clients

    def _deliver(self, inbox: Inbox, piece: bytes) -> None:
        if inbox.full():
            count_drops("event_stream", bool(self._clients.pop(inbox, None)))
        else:
            inbox.put_nowait(piece)
