"""The readings that wait to be sent to a gateway."""

import threading
from collections import OrderedDict
from collections.abc import Iterable

from rayfix.records import Reading

MOST_WAITING = 50_000


class FedReadings:
    """A queue in which tags take turns, each with all its readings. Any thread may add to it.

    A gateway that falls behind then misses whole periods of a tag, which moves nothing. If it missed some anchors'
    readings and not others', it would place the tag far from those anchors.
    """

    def __init__(self) -> None:
        self.dropped = 0
        self._by_tag: OrderedDict[str, tuple[float, list[Reading]]] = OrderedDict()
        """Since when each has waited, and its readings."""
        self._count = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._count

    def add(self, readings: Iterable[Reading], now: float) -> None:
        with self._lock:
            for reading in readings:
                self._by_tag.setdefault(reading.tag, (now, []))[1].append(reading)
                self._count += 1
            if self._count > MOST_WAITING:
                for _, waiting in self._by_tag.values():
                    self._keep_newest(waiting)
                while self._count > MOST_WAITING * 9 // 10:
                    self.dropped += len(self._pop())

    def take(self, count: int, stale_at: float) -> list[Reading]:
        """Return at least `count` readings if there are so many, from the tags that have waited longest.

        Of a tag that has waited since `stale_at`, only each anchor's newest is kept.
        """
        taken: list[Reading] = []
        with self._lock:
            while self._by_tag and len(taken) < count:
                since, waiting = next(iter(self._by_tag.values()))
                if since <= stale_at:
                    self._keep_newest(waiting)  # so that the other tags' turns come sooner
                taken += self._pop()
        return taken

    def _keep_newest(self, readings: list[Reading]) -> None:
        newest = {reading.anchor: reading for reading in readings}
        self.dropped += len(readings) - len(newest)
        self._count -= len(readings) - len(newest)
        readings[:] = newest.values()

    def _pop(self) -> list[Reading]:
        _, (_, readings) = self._by_tag.popitem(last=False)
        self._count -= len(readings)
        return readings
