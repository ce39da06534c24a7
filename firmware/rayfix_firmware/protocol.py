"""The serial protocol's framing and vocabulary, for both ends. docs/protocol.md is the specification.

A line is `KIND BOOT NUMBER FIELD...*CRC`. A gateway's kinds are capitals, so a port that echoes can't fool the host.
"""

from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VERSION = 1
LONGEST_LINE = 1080
MASK = 0x1FFFFFFF
"""Sequence numbers, periods and counters wrap here, so that the sum of two is still a small integer on a board."""

# The gateway's replies.
HEARTBEAT = b"H"
STATUS = b"S"
DESCRIPTION = b"D"
DONE = b"K"

# The gateway's reports, and the queue that each waits in. A lower queue is sent first.
EVENT = b"E"
HEALTH = b"U"
FIXES = b"F"
NAMES = b"T"
READINGS = b"R"
RECEIPT = b"G"
BATTERY = b"V"
RADIO_NEWS = b"N"
EVENT_QUEUE, FIX_QUEUE, READING_QUEUE = 0, 1, 2
QUEUE_OF = {
    EVENT: EVENT_QUEUE,
    HEALTH: EVENT_QUEUE,
    FIXES: FIX_QUEUE,
    NAMES: READING_QUEUE,
    READINGS: READING_QUEUE,
    RECEIPT: READING_QUEUE,
    BATTERY: READING_QUEUE,
    RADIO_NEWS: READING_QUEUE,
}

# The host's requests, which are answered at once and may be repeated.
ASK_HEARTBEAT = b"#"  # a comment, should the board be at the REPL
ASK_STATUS = b"s"
ASK_DESCRIPTION = b"d"
ACKNOWLEDGE = b"a"

# The host's commands, which are numbered and obeyed once each, in order.
BEGIN = b"b"
NAME_TAG = b"t"
HEAR = b"r"
HEAR_PACKED = b"q"
SET_PERIOD = b"p"
SET_HEALTH = b"u"
CORRECT_CLOCK = b"c"
ASK_RADIOS = b"x"


# On a board, each copy of a long line costs as much as checking it, and `%s` and `strip` cost several times that.


def frame(kind: bytes, boot: bytes, number: int, fields: bytes = b"") -> bytes:
    return b"".join(frame_pieces(kind, boot, number, fields, b""))


def frame_pieces(kind: bytes, boot: bytes, number: int, fields: bytes, rest: "Any") -> "tuple[bytes, Any, bytes]":
    """Return a line in pieces. `rest` goes on from `fields`, and isn't copied: garbage costs a full board most."""
    head = (b"%s %s %d %s" if fields else b"%s %s %d%s") % (kind, boot, number, fields)
    return head, rest, b"*%08x\r\n" % crc32(rest, crc32(head))


def unframe(line: bytes) -> "tuple[bytes, bytes, int, list[bytes]]":
    """Return the kind, boot id, number and fields. Raises ValueError unless the line is whole."""
    star = line.rfind(b"*")
    body = line[:star]
    if line[star : star + 9] != b"*%08x" % crc32(body):
        raise ValueError("bad checksum")
    parts = body.split()
    if len(parts) < 3:
        raise ValueError("too short")
    return parts[0], parts[1], int(parts[2]), parts[3:]


def ahead(later: int, earlier: int) -> int:
    """Return the signed distance between two numbers that wrap."""
    distance = (later - earlier) & MASK
    return distance if distance <= MASK >> 1 else distance - MASK - 1


def escape(name: str) -> bytes:
    """Percent-encode a name, so that it is one printable field with no comma."""
    escaped = bytearray()  # no object for each byte: among such garbage, a gateway's names would fragment its heap
    encoded = name.encode()
    for byte in encoded:
        if byte < 33 or byte > 126 or byte in (37, 42, 44):
            escaped += b"%%%02X" % byte
        else:
            escaped.append(byte)
    return encoded if len(escaped) == len(encoded) else bytes(escaped)  # in MicroPython, that shares the name's bytes
