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
    from typing import Any

UNBOUND = -1
FEWEST_LOOSE_NAMES = 6
LOOSE_NAME_BYTES = 2048
"""One name may be loose for each so many bytes that are free."""
LEAST_FREE_BYTES = 8192
"""With less, only the names of listed tags are kept."""
LONG_NAME = 64
"""A model leaves room for names of this length."""
EXCESS_BYTES = 4096
SPARE_BYTES = 28_000
"""Once longer names exceed that room by so much, another is kept only if this much memory is free in one piece."""

# The fold's argument `batch`, as rayfix_codegen.ops.fold describes it.
COUNT, FIRST_TAG, FIRST_ANCHOR, EXTRA_AGE, YOUNG_AGE, OLDEST_AGE, BANK, NEEDS_SLOT, KEPT, LATE = range(10)
ONE_TAG, ONE_ANCHOR = 10, 11


def collect_garbage() -> int:
    """Return the bytes free. What is allocated next fills the heap's lowest gaps, where lasting objects belong."""
    if sys.implementation.name != "micropython":
        return sys.maxsize
    gc.collect()
    return gc.mem_free()  # type: ignore[attr-defined, no-any-return, unused-ignore]


class Intake:
    def __init__(self, kernels: "Any", host_numbers: int, tags: Tags, outbox: Outbox, drops: Drops) -> None:
        self.host_numbers = host_numbers
        self._fold = kernels.fold
        self._unpack = kernels.unpack
        self._tags = tags
        self._outbox = outbox
        self._drops = drops
        self._records = memoryview(bytearray(readings.PACKED_BATCH * readings.SIZE))
        self.batch = array("i", bytes(48))
        self.names: list[bytes | None] = [None] * host_numbers
        self._loose: list[int] = []
        self._most_loose = FEWEST_LOOSE_NAMES
        self._strangers = bytearray(host_numbers)
        self._slot_of = array("h", bytes(2 * max(host_numbers, readings.TAG_NUMBERS)))
        self._announcer = Packer(outbox, NAMES)
        self.echoing = False
        self.unbind_all()

    def name(self, number: int, name: bytes, known: bool) -> None:
        if not 0 <= number < self.host_numbers:
            raise ValueError("tag number")
        self._strangers[number] = 0 if known else 1
        self._slot_of[number] = UNBOUND
        # A listed name takes no more room, nor does that of a tag which is here and has had another number.
        for names, first in (self.names, self.host_numbers), (self._tags.names, 0):
            try:
                self.names[number] = names[names.index(name, first)]
                return
            except ValueError:
                pass
        self.names[number] = name
        self._loose.append(number)
        if len(self._loose) >= self._most_loose:
            self._pack_names()

    def _pack_names(self) -> None:
        """Names arrive amid garbage. Left there, they would cut the free memory into pieces shorter than a line."""
        free_bytes = collect_garbage()
        self._most_loose = max(FEWEST_LOOSE_NAMES, min(free_bytes // LOOSE_NAME_BYTES, self.host_numbers))
        owners = self._tags.names
        while self._loose:
            number = self._loose.pop()
            name = self.names[number] or b""
            is_too_long = len(name) > LONG_NAME and not self._has_room_for_long_names()
            if not name or is_too_long or free_bytes < LEAST_FREE_BYTES:
                self.names[number] = None  # its readings count as `no_slot`
                self._slot_of[number] = UNBOUND
                continue
            name = self.names[number] = bytes(memoryview(name))
            slot = self._slot_of[number]
            if slot >= 0 and owners[slot] == name:
                owners[slot] = name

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

    def load(self, records: "bytes | memoryview") -> None:
        size = min(len(records) // readings.SIZE, readings.BATCH) * readings.SIZE
        self._records[:size] = records[:size]
        self.batch[COUNT] = size // readings.SIZE

    def load_packed(self, packed: bytes) -> None:
        self.batch[COUNT] = len(packed)
        if packed:
            self._unpack(packed, self._records, self.batch, None, None)
        if self.batch[COUNT] > readings.PACKED_BATCH:
            raise ValueError("too many")

    def take(self, period: int, phase_ms: int, command: int = -1, page: int = 0) -> None:
        """Fold the loaded readings, as the caller has set out in `batch`, and tell the host how they were taken.

        If they came in a `command` of the host's and were taken as they came, a receipt for it is enough.
        """
        batch, tags = self.batch, self._tags
        first = page * readings.TAG_NUMBERS
        if not 0 <= first <= len(self._slot_of) - readings.TAG_NUMBERS:
            raise ValueError("page")
        slot_of = memoryview(self._slot_of)[first:] if page else self._slot_of
        count = batch[COUNT]
        if self._announcer.refused and self._outbox.queues[READING_QUEUE].is_half_empty():
            self.unbind_all()
        while True:
            if tags.slots_changed:
                self._unbind_stale()
            self._fold(self._records, batch, slot_of, tags.strongest, tags.heard, None, None)
            if batch[NEEDS_SLOT] < 0:
                break
            self._bind(first + batch[NEEDS_SLOT], period)
        kept = batch[KEPT]
        if kept < count:
            self._drops.add("no_slot", count - kept)
        if batch[LATE]:
            self._drops.add("late", batch[LATE])
        if not self.echoing or not kept:
            return
        self._announcer.flush(period)
        if command >= 0 and kept == count and not batch[LATE]:
            self._report(RECEIPT, b"%d %d %d %d" % (period, phase_ms, command, count), count)
            return
        head = b"%d %d %d " % (period, phase_ms, page) if page else b"%d %d " % (period, phase_ms)
        for start in range(0, kept, readings.BATCH):
            end = min(start + readings.BATCH, kept)
            some: Any = self._records[start * readings.SIZE : end * readings.SIZE]
            self._report(READINGS, head, end - start, b2a_base64(some, newline=False))

    def _bind(self, number: int, period: int) -> None:
        name = self.names[number] if number < len(self.names) else None
        if name is None:
            self._slot_of[number] = NO_SLOT
            return
        known = 1 if number >= self.host_numbers else 1 - self._strangers[number]
        slot = self._slot_of[number] = self._tags.slot_for(name, known)
        if self.echoing and slot != NO_SLOT:
            self._announcer.add(period, b" %d,%s" % (number, name))

    def _unbind_stale(self) -> None:
        self._tags.slots_changed = False
        slot_of, owners = self._slot_of, self._tags.names
        for number, name in enumerate(self.names):
            slot = slot_of[number]
            if slot == NO_SLOT or (slot >= 0 and owners[slot] != name):
                slot_of[number] = UNBOUND

    def _report(self, kind: bytes, fields: bytes, count: int, rest: bytes = b"") -> None:
        # Once a name has been lost, the host would credit these readings to the number's last owner.
        if self._announcer.refused or not self._outbox.put(kind, fields, count, rest):
            self._drops.add("readings", count)
