"""Readings that wait for the next report, in a ring of fixed size."""

from array import array

from rayfix_firmware import readings
from rayfix_firmware.radio.ticks import TICKS_MASK, since

SLOTS = 256
OLDEST_MS = 1500  # a record can't tell a greater age, and its period has closed


class Outbox:
    def __init__(self) -> None:
        self._number = array("H", [0] * SLOTS)
        self._rssi_dbm = array("b", [0] * SLOTS)
        self._at_ms = array("i", [0] * SLOTS)
        self._first = 0
        self.count = 0
        self.dropped = 0

    def add(self, number: int, rssi_dbm: int, at_ms: int) -> None:
        if not -127 <= rssi_dbm < 0:  # radios report 0 or 127 for "unknown"
            return
        if self.count == SLOTS:
            self._pop()
            self._count_drops(1)
        slot = (self._first + self.count) % SLOTS
        self._number[slot] = number
        self._rssi_dbm[slot] = rssi_dbm
        self._at_ms[slot] = at_ms & TICKS_MASK
        self.count += 1

    def take(self, now_ms: int, own_tag: int | None, most: int) -> bytes:
        """The oldest batch. A reader's numbers are tags; those of a scanning tag, `own_tag`, are anchors."""
        batch, size = bytearray(min(self.count, most) * readings.SIZE), 0
        while self.count and size < len(batch):
            slot = self._pop()
            age_ms = since(now_ms, self._at_ms[slot])
            if age_ms > OLDEST_MS:
                self._count_drops(1)
                continue
            number = self._number[slot]
            tag, anchor = (number, 0) if own_tag is None else (own_tag, number)
            readings.pack(batch, size, tag, anchor, self._rssi_dbm[slot], age_ms)
            size += readings.SIZE
        return bytes(memoryview(batch)[:size])

    def clear(self) -> None:
        self._count_drops(self.count)
        self.count = 0

    def _pop(self) -> int:
        slot = self._first
        self._first = (slot + 1) % SLOTS
        self.count -= 1
        return slot

    def _count_drops(self, count: int) -> None:
        self.dropped = (self.dropped + count) & TICKS_MASK
