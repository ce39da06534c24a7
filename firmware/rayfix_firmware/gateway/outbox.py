"""What the gateway has to report, in order of importance: events, then fixes, then raw readings."""

from rayfix_firmware.gateway.backlog import Backlog
from rayfix_firmware.protocol import EVENT_QUEUE, FIX_QUEUE, MASK, QUEUE_OF, READING_QUEUE, frame_pieces

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FULL_LINE = 440
"""Items are packed into a line until it would pass this many bytes. Each line costs a Pico over a millisecond."""

DROP_NAMES = {EVENT_QUEUE: "events", FIX_QUEUE: "fixes"}


class Drops:
    """Counts of everything that was dropped, by cause."""

    def __init__(self) -> None:
        causes = ("events", "fixes", "readings", "late", "no_slot", "evicted", "paused", "bad_lines")
        self.counts = {cause: 0 for cause in causes}  # noqa: C420  MicroPython may lack dict.fromkeys

    def add(self, cause: str, count: int = 1) -> None:
        self.counts[cause] = (self.counts[cause] + count) & MASK


class Outbox:
    """A full queue of events or fixes gives up its oldest line; a full queue of readings refuses the newest.

    While `lossless`, lines are held instead, and whoever makes them must stop until `is_stalled` is false.
    """

    def __init__(self, boot: bytes, sizes: "list[int]", drops: Drops) -> None:
        self.boot = boot
        self.queues = [Backlog(size) for size in sizes]
        self.lossless = False
        self._drops = drops
        self._held: list[tuple[bytes, bytes, int, Any]] = []

    def put(self, kind: bytes, fields: bytes, count: int = 1, rest: "Any" = b"") -> bool:
        """`rest` goes on from `fields`."""
        if not self._held and self._append(kind, fields, count, rest):
            return True
        if self.lossless:
            self._held.append((kind, fields, count, rest))
        return self.lossless

    def is_stalled(self) -> bool:
        while self._held and self._append(*self._held[0]):
            self._held.pop(0)
        return bool(self._held)

    def is_crowded(self) -> bool:
        """Return whether a few more tags' events and fixes might push out lines that have yet to be sent."""
        events, fixes = self.queues[EVENT_QUEUE], self.queues[FIX_QUEUE]
        return events.sent != events.next or fixes.is_half_unsent()

    def waiting(self) -> "Backlog | None":
        """Return the most important queue that has a line to send."""
        for queue in self.queues:
            if queue.sent != queue.next:
                return queue
        return None

    def clear(self) -> None:
        self._held.clear()
        for queue in self.queues:
            queue.clear()

    def _append(self, kind: bytes, fields: bytes, count: int, rest: "Any") -> bool:
        index = QUEUE_OF[kind]
        queue = self.queues[index]
        pieces = frame_pieces(kind, self.boot, queue.next, fields, rest)
        length = len(pieces[0]) + len(rest) + len(pieces[2])
        while not queue.fits(length):
            if self.lossless or index == READING_QUEUE:
                return False
            self._drops.add(DROP_NAMES[index], queue.discard_oldest())
        queue.append(pieces, length, count)
        return True


class Packer:
    """Puts items many to a line, after the period that they belong to."""

    def __init__(self, outbox: Outbox, kind: bytes) -> None:
        self._outbox = outbox
        self._kind = kind
        self._items = b""
        self.refused = False

    def add(self, period: int, items: bytes) -> None:
        """Each item starts with a space, and has no other."""
        items, start = self._items + items, 0
        while len(items) - start > FULL_LINE:
            end = items.rfind(b" ", start + 1, start + FULL_LINE + 1)
            if end < 0:
                end = items.find(b" ", start + 1)
                if end < 0:
                    break
            self._put(period, items, start, end)
            start = end
        self._items = items[start:]

    def flush(self, period: int) -> None:
        if self._items:
            self._put(period, self._items, 0, len(self._items))
            self._items = b""

    def _put(self, period: int, items: bytes, start: int, end: int) -> None:
        if not self._outbox.put(
            self._kind, b"%d" % period, items.count(b" ", start, end), memoryview(items)[start:end]
        ):
            self.refused = True
