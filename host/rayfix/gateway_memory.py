"""The RAM that a gateway's tables take. `train`, `compile` and `flash` all go by these sums.

The MicroPython figures are measured on the emulated Pico, where hardware-in-loop/test_memory.py holds them.
"""

from dataclasses import dataclass

from rayfix_codegen.program import Program
from rayfix_firmware.readings import TAG_NUMBERS

BLOCK_BYTES = 16
"""MicroPython allocates whole blocks."""
SLOT_BYTES = 44
"""A tag slot's places in the tables, and MicroPython's header for its state."""
NAME_BYTES = 48
"""A name that the host gives a tag. That of a listed tag is there already."""
LISTED_TAG_BYTES = 130
READER_BYTES = 472
OWN_RADIO_BYTES = 18 * 1024
OWN_RADIO_TAG_BYTES = 110
"""Its place in the list of tags, and in the copies that unsealing a new list takes."""
TEXT_COPIES = 2
"""A name is kept as it was read from the configuration, and as it is sent."""
LONG_NAME_BYTES = 48
"""What a name of 64 bytes adds."""
MOST_HOST_NUMBERS = TAG_NUMBERS // 2
RENAMING_BYTES = 8 * 1024
"""With more tags than numbers, the host names them again all the time, and those lines wait while periods close."""
FIX_BACKLOG_BYTES = 16 * 1024
SHORT_BACKLOG_BYTES = (2 * 1024, 6 * 1024)
BACKLOG_SLOT_BYTES = 128
AVR_SLOT_BYTES = 136
"""A tag's name, in its slot and beside its number, and their flags."""


@dataclass(frozen=True)
class Radios:
    """What a gateway's radios keep track of."""

    name_bytes: int
    """Of its tags and anchors together."""
    tags: int
    readers: int = 0
    tags_scan: bool = False
    """Tags that scan access points report as readers do."""
    listens_itself: bool = False

    @property
    def bytes(self) -> int:
        members = self.readers + (self.tags if self.tags_scan else 0)
        own_radio = OWN_RADIO_BYTES + OWN_RADIO_TAG_BYTES * self.tags if self.listens_itself else 0
        return TEXT_COPIES * self.name_bytes + LISTED_TAG_BYTES * self.tags + READER_BYTES * members + own_radio


def micropython_bytes(program: Program | None, slots: int, anchors: int, description_bytes: int) -> int:
    """Without the program's code and constants, and without radios."""
    state_bytes, scratch_bytes = (program.bytes("state"), program.bytes("scratch")) if program else (0, 0)
    slot_bytes = _padded(state_bytes, BLOCK_BYTES) + 2 * anchors + SLOT_BYTES + NAME_BYTES
    return slots * slot_bytes + RENAMING_BYTES * (slots > MOST_HOST_NUMBERS) + scratch_bytes + description_bytes


def backlog_cut_bytes(slots: int) -> int:
    """What the backlog of fixes gives up, on a board that is otherwise full."""
    least, most = SHORT_BACKLOG_BYTES
    return FIX_BACKLOG_BYTES - max(least, min(BACKLOG_SLOT_BYTES * slots, most))


def with_radios_bytes(slots: int, radios: Radios) -> int:
    """What radios add to `micropython_bytes`."""
    return radios.bytes - NAME_BYTES * min(slots, radios.tags)


def avr_bytes(program: Program, slots: int, anchors: int) -> int:
    slot_bytes = c_tag_bytes(program, anchors) + anchors + AVR_SLOT_BYTES
    return slots * slot_bytes + c_work_bytes(program, anchors) + anchors


def c_tag_bytes(program: Program, anchors: int) -> int:
    """The size of the C library's rayfix_tag, with the padding that a 32-bit core adds."""
    return max(program.bytes("state"), 4) + 4 + _padded(anchors)


def c_work_bytes(program: Program, anchors: int) -> int:
    return max(program.bytes("scratch"), 4) + _padded(anchors)


def _padded(size: int, unit: int = 4) -> int:
    return size + -size % unit
