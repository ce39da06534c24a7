"""The tags that are present: a slot each, closed period by period into fixes and events."""

from array import array
from binascii import hexlify

from rayfix_firmware.gateway.locator import FIX_NUMBERS, Locator
from rayfix_firmware.gateway.outbox import Drops, Outbox, Packer
from rayfix_firmware.protocol import EVENT, FIXES, HEALTH, MASK, ahead

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

NO_SLOT = -2
NO_ZONE = -1
NOT_STARTED = -1
FIX_TEXT_BYTES = 3 + 12 * FIX_NUMBERS
STRIDE_NAME_BYTES = 400
"""Fewer tags are closed at once if their names are long: a full board has no room for a long text in one piece."""


class Tags:
    """Two periods are open at most, so `strongest` and `heard` have two banks: one for even periods, one for odd."""

    def __init__(
        self,
        config: "dict[str, Any]",
        locator: "Locator | None",
        write_rows: "Callable[..., None]",
        outbox: Outbox,
        drops: Drops,
    ) -> None:
        slots, anchors, stride = config["slots"], config["anchors"], locator.stride if locator else 1
        self._slots = slots
        self._stride = stride
        self._away_periods = config["away_periods"]
        self._locator = locator
        self._outbox = outbox
        self._fixes = Packer(outbox, FIXES)
        self._drops = drops
        self._write_rows = write_rows
        self._size = array("i", [0])
        self._text = memoryview(bytearray(FIX_TEXT_BYTES * stride))

        self._anchors = anchors
        self._silence = memoryview(b"\x80" * anchors * stride)
        self.strongest = bytearray(2 * slots * anchors)
        self.heard = bytearray(2 * slots)
        view = memoryview(self.strongest)
        self._banks = (view[: slots * anchors], view[slots * anchors :])

        self.names: list[bytes | None] = [None] * slots
        self.count = 0
        self.slots_changed = False
        self._known = bytearray(slots)
        self._ages = [NOT_STARTED] * slots
        self._zones = [NO_ZONE] * slots
        self._muted = bytearray(slots)

        self.health = bytearray(b"\x01" * anchors)
        self._up = bytearray(self.health)
        self._health_is_told = True
        self.oldest_open = 0
        self.closed_slots: int | None = None
        """How far the closing of that period has got, once it has begun."""

    def slot_for(self, name: bytes, known: int) -> int:
        """Find the tag's slot, or give it one. A known tag may push a stranger out, but never the other way round."""
        if self._locator is None:
            return 0
        if name in self.names:
            slot = self.names.index(name)
        elif self.count == self._slots and not (known and self._evict_stranger()):
            return NO_SLOT
        else:
            slot = self.names.index(None)
            self.names[slot] = name
            self.count += 1
            self._stride = min(self._stride, STRIDE_NAME_BYTES // len(name) + 1)
            self._erase_readings(slot)
        self._known[slot] = known
        return slot

    def close_some(self, current: int) -> None:
        """Do a little of the work of closing the oldest open period, which is before `current`."""
        if self.closed_slots is None:
            self._apply_health()
        if self._locator is None or (self.closed_slots is None and not self.count):
            # Empty periods cost nothing. The last of them may still be in its grace.
            self.oldest_open = (self.oldest_open + max(1, ahead(current, self.oldest_open) - 1)) & MASK
            return
        first = self.closed_slots or 0
        while first < self._slots and not self.names[first]:
            first += 1
        end = min(first + self._stride, self._slots)
        self._close(self._locator, first, end)
        if end < self._slots:
            self.closed_slots = end
        else:
            self._fixes.flush(self.oldest_open)
            self.closed_slots = None
            self.oldest_open = (self.oldest_open + 1) & MASK

    def restart_tracks(self) -> None:
        """Make every later fix depend on later readings alone, so that a log of them reproduces it.

        Tags keep their zones and their time to go away, and give no fix until they are heard again.
        """
        for slot in self._present():
            self._forget(slot)
            self._erase_readings(slot)
            self._muted[slot] = 1
        self._health_is_told = False

    def empty(self, period: int, health: bytearray) -> None:
        self.restart_tracks()
        for slot in self._present():
            self._release(slot)
        self._fixes.flush(self.oldest_open)
        self.closed_slots = None
        self.oldest_open = period
        self.health = health

    def _present(self) -> "list[int]":
        return [slot for slot, name in enumerate(self.names) if name]

    def _close(self, locator: "Locator", first: int, end: int) -> None:
        names, ages, zones = self.names, self._ages, self._zones
        rows, slots = self._banks[self.oldest_open & 1], self._age(first, end)
        fixes, at, named = locator.locate(slots, rows, self._up), 0, []
        self._erase(rows, first, end)
        if not slots:
            return
        for slot in slots:
            if fixes[at + 3] != zones[slot]:
                self._change_zone(slot, fixes[at + 3])
            fixes[at + 5] = ages[slot]
            named.append(names[slot])
            at += FIX_NUMBERS
        self._size[0] = len(slots)
        self._write_rows(self._size, fixes, self._text, None, None)
        self._fixes.add(self.oldest_open, bytes(self._text[: self._size[0]]) % tuple(named))

    def _age(self, first: int, end: int) -> "list[int]":
        """Count this period into the age of each tag in these slots, and return those that get a fix."""
        names, heard, ages, muted = self.names, self.heard, self._ages, self._muted
        bank = (self.oldest_open & 1) * self._slots
        located = []
        for slot in range(first, end):
            if not names[slot]:
                continue
            if heard[bank + slot]:
                heard[bank + slot] = ages[slot] = muted[slot] = 0
                located.append(slot)
            elif NOT_STARTED < ages[slot] < self._away_periods - 1:
                ages[slot] += 1
                if not muted[slot]:
                    located.append(slot)
            else:
                self._send_away(slot)
                if not heard[self._slots - bank + slot]:
                    self._release(slot)
        return located

    def _evict_stranger(self) -> bool:
        strangers = [slot for slot in self._present() if not self._known[slot]]
        if strangers:
            slot = max(strangers, key=lambda slot: self._ages[slot])
            self._send_away(slot)
            self._release(slot)
            self._drops.add("evicted")
        return bool(strangers)

    def _send_away(self, slot: int) -> None:
        if self._ages[slot] != NOT_STARTED:
            self._change_zone(slot, NO_ZONE)
            self._report(slot, b"away", NO_ZONE)
            self._forget(slot)
            self._ages[slot] = NOT_STARTED

    def _release(self, slot: int) -> None:
        self.names[slot] = None
        self._ages[slot] = NOT_STARTED
        self._zones[slot] = NO_ZONE
        self.count -= 1
        self.slots_changed = True

    def _forget(self, slot: int) -> None:
        if self._locator is not None:
            self._locator.forget(slot)

    def _erase_readings(self, slot: int) -> None:
        self.heard[slot] = self.heard[self._slots + slot] = 0
        for rows in self._banks:
            self._erase(rows, slot, slot + 1)

    def _erase(self, rows: memoryview, first: int, end: int) -> None:
        rows[first * self._anchors : end * self._anchors] = self._silence[: (end - first) * self._anchors]

    def _change_zone(self, slot: int, zone: int) -> None:
        if self._zones[slot] != NO_ZONE:
            self._report(slot, b"leave", self._zones[slot])
        if zone != NO_ZONE:
            self._report(slot, b"enter", zone)
        self._zones[slot] = zone

    def _report(self, slot: int, kind: bytes, zone: int) -> None:
        self._outbox.put(EVENT, b"%d %s %s %d" % (self.oldest_open, self.names[slot], kind, zone))

    def _apply_health(self) -> None:
        """Health changes between periods only, and the host is told the first period that each change holds for."""
        if self._up != self.health or not self._health_is_told:
            self._up[:] = self.health
            self._health_is_told = True
            down = bytearray((len(self._up) + 7) // 8)
            for anchor, up in enumerate(self._up):
                down[anchor >> 3] |= (1 - up) << (anchor & 7)
            self._outbox.put(HEALTH, b"%d %s" % (self.oldest_open, hexlify(bytes(down))))
