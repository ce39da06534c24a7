"""A reading in four bytes, as it travels from reader to gateway and over the serial line.

Byte 0 and the top two bits of byte 3 are the tag's number; byte 1 and the top bit of byte 2, the anchor's.
The rest of byte 2 is the signal strength without its sign, and the rest of byte 3 is the age.
"""

SIZE = 4
BATCH = 192
"""The most readings in a line or a packet."""
PACKED_BATCH = 512
"""The most in a line of the host's that packs them, and so the most that a gateway takes at once."""
TAG_NUMBERS = 1024
ANCHOR_NUMBERS = 512
AGE_STEP_MS = 25
OLDEST_STEPS = 63


def pack(buffer: bytearray, at: int, tag: int, anchor: int, rssi_dbm: int, age_ms: int) -> None:
    size, steps = -rssi_dbm, age_ms // AGE_STEP_MS
    buffer[at] = tag & 255
    buffer[at + 1] = anchor & 255
    buffer[at + 2] = (anchor >> 8) << 7 | (0 if size < 0 else size if size < 127 else 127)
    buffer[at + 3] = (tag >> 8) << 6 | (0 if steps < 0 else steps if steps < OLDEST_STEPS else OLDEST_STEPS)


def unpack(buffer: bytes, at: int) -> "tuple[int, int, int, int]":
    """Return the tag, the anchor, dBm and the age in milliseconds."""
    tag = buffer[at] | (buffer[at + 3] >> 6) << 8
    anchor = buffer[at + 1] | (buffer[at + 2] >> 7) << 8
    return tag, anchor, -(buffer[at + 2] & 127), (buffer[at + 3] & OLDEST_STEPS) * AGE_STEP_MS
