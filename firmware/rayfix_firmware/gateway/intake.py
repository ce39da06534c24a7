"""Batches of readings: into their tags' slots, and on to the host.

A reading carries a tag's number, not its name. The host names the first `host_numbers`; the radios name the rest.
A reading has room for only so many numbers. Beyond those, its batch says which page of numbers it uses.
"""

import gc
import sys
from array import array
from binascii import b2a_base64

from rayfix_firmware import readings
from rayfix_firmware.gateway.outbox import Drops, Outbox, Packer
from rayfix_firmware.gateway.tags import NO_SLOT, Tags
from rayfix_firmware.protocol import NAMES, READING_QUEUE, READINGS, RECEIPT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

UNBOUND = -1
MOST_LOOSE_NAMES = 6
LONG_NAME = 64
"""A model leaves room for names of this length."""
EXCESS_BYTES = 4096
SPARE_BYTES = 28_000
"""Once longer names exceed that room by so much, another is kept only if this much memory is free in one piece."""

# The fold's argument `batch`, as rayfix_codegen.ops.fold describes it.
COUNT, FIRST_TAG, FIRST_ANCHOR, EXTRA_AGE, YOUNG_AGE, OLDEST_AGE, BANK, NEEDS_SLOT, KEPT, LATE = range(10)
ONE_TAG, ONE_ANCHOR = 10, 11


def collect_garbage() -> None:
    """What is allocated next then fills the heap's lowest gaps, which is where lasting objects belong."""
    if sys.implementation.name == "micropython":
        gc.collect()


class Intake:
    def __init__(self, fold: "Callable[..., None]", host_numbers: int, tags: Tags, outbox: Outbox, drops: Drops):
        self.host_numbers = host_numbers
        self._fold = fold
        self._tags = tags
        self._outbox = outbox
        self._drops = drops
        self._records = memoryview(bytearray(readings.BATCH * readings.SIZE))
        self.batch = array("i", bytes(48))
        self.names: list[bytes | None] = [None] * host_numbers
        self._loose: list[int] = []
        self._strangers = bytearray(host_numbers)
        self._slot_of = array("h", bytes(2 * max(host_numbers, readings.TAG_NUMBERS)))
        self._announcer = Packer(outbox, NAMES)
        self.echoing = False
        self.unbind_all()

    def name(self, number: int, name: bytes, known: bool) -> None:
        if not 0 <= number < self.host_numbers:
            raise ValueError("tag number")
        self.names[number] = name
        self._strangers[number] = 0 if known else 1
        self._slot_of[number] = UNBOUND
        self._loose.append(number)
        if len(self._loose) == MOST_LOOSE_NAMES:
            self._pack_names()

    def _pack_names(self) -> None:
        """Names arrive amid garbage. Left there, they would cut the free memory into pieces shorter than a line."""
        collect_garbage()
        owners = self._tags.names
        while self._loose:
            number = self._loose.pop()
            name = self.names[number] or b""
            if not name or (len(name) > LONG_NAME and not self._has_room_for_long_names()):
                self.names[number] = None  # its readings count as `no_slot`
                self._slot_of[number] = UNBOUND
                continue
            name = self.names[number] = bytes(memoryview(name))
            if name in owners:
                owners[owners.index(name)] = name

    def _has_room_for_long_names(self) -> bool:
        try:
            if sum(max(0, len(name) - LONG_NAME) for name in self.names if name) > EXCESS_BYTES:
                bytearray(SPARE_BYTES)
        except MemoryError:
            return False
        return True

    def list_tags(self, names: "list[bytes]") -> None:
        self.names[self.host_numbers :] = names[: readings.TAG_NUMBERS - self.host_numbers]
        self.unbind_all()

    def unbind_all(self) -> None:
        """Each number is looked up again, and its name told to the host, when it is next heard."""
        for number in range(len(self._slot_of)):
            self._slot_of[number] = UNBOUND
        self._announcer.refused = False

    def take(self, records: "bytes | memoryview", period: int, phase_ms: int, command: int = -1, page: int = 0) -> None:
        """Fold the readings, as the caller has set out in `batch`, and tell the host how they were taken.

        If they came in a `command` of the host's and were taken as they came, a receipt for it is enough.
        """
        batch, tags = self.batch, self._tags
        first = page * readings.TAG_NUMBERS
        if not 0 <= first <= len(self._slot_of) - readings.TAG_NUMBERS:
            raise ValueError("page")
        slot_of = memoryview(self._slot_of)[first:] if page else self._slot_of
        count = batch[COUNT] = min(len(records) // readings.SIZE, readings.BATCH)
        self._records[: count * readings.SIZE] = records[: count * readings.SIZE]
        if self._announcer.refused and self._outbox.queues[READING_QUEUE].is_half_empty():
            self.unbind_all()
        while True:
            if tags.slots_changed:
                self._unbind_stale()
            self._fold(self._records, batch, slot_of, tags.strongest, tags.heard, None, None)
            if batch[NEEDS_SLOT] < 0:
                break
            self._bind(first + batch[NEEDS_SLOT], period)
        if batch[KEPT] < count:
            self._drops.add("no_slot", count - batch[KEPT])
        if batch[LATE]:
            self._drops.add("late", batch[LATE])
        if not self.echoing or not batch[KEPT]:
            return
        if command >= 0 and batch[KEPT] == count and not batch[LATE]:
            self._report(RECEIPT, b"%d %d" % (command, count), period, phase_ms)
        else:
            kept: Any = self._records[: batch[KEPT] * readings.SIZE]
            text = b2a_base64(kept, newline=False)
            self._report(READINGS, b"%d %s" % (page, text) if page else text, period, phase_ms)

    def _bind(self, number: int, period: int) -> None:
        name = self.names[number] if number < len(self.names) else None
        if name is None:
            self._slot_of[number] = NO_SLOT
            return
        known = 1 if number >= self.host_numbers else 1 - self._strangers[number]
        slot = self._slot_of[number] = self._tags.slot_for(name, known)
        if self.echoing and slot != NO_SLOT:
            self._announcer.add(period, b"%d,%s" % (number, name))

    def _unbind_stale(self) -> None:
        self._tags.slots_changed = False
        slot_of, owners = self._slot_of, self._tags.names
        for number, name in enumerate(self.names):
            slot = slot_of[number]
            if slot == NO_SLOT or (slot >= 0 and owners[slot] != name):
                slot_of[number] = UNBOUND

    def _report(self, kind: bytes, detail: bytes, period: int, phase_ms: int) -> None:
        self._announcer.flush(period)
        count = self.batch[KEPT]
        # Once a name has been lost, the host would credit these readings to the number's last owner.
        if self._announcer.refused or not self._outbox.put(kind, b"%d %d " % (period, phase_ms) + detail, count):
            self._drops.add("readings", count)
