"""The packets between a member (a reader, or a tag that reports) and its gateway, and the key that signs them.

A member says HELLO with a fresh nonce, and the gateway's WELCOME gives it a fresh token. Every report then
carries that token and a rising counter, and is answered by an ACK. Neither side stores anything: a restart
forgets the tokens, and with them every packet ever recorded.
"""

import struct
from hashlib import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

MAX_PACKET_BYTES = 250  # ESP-NOW's limit
SIGNATURE_BYTES = 8
TOKEN_BYTES = 8
VERSION_BYTES = 4
MAX_COUNTER = 0x3FFFFFFF  # the largest integer that a board holds without allocating
HEARTBEAT_MS = 1000  # a member reports at least this often

# Every packet starts with PROTOCOL, its kind, and a nonce or token.
PROTOCOL = 1
HELLO, WELCOME, ACK, READINGS, BATTERIES, SIGHTINGS, STATUS, FETCH = range(8)
READER, TAG = range(2)  # roles
ACCEPTED, UNLISTED, REPLACED = range(3)  # verdicts

HELLO_HEAD = "<BB8sB14s"  # nonce, role, board; then the name
WELCOME_HEAD = "<BB8s8sB"  # nonce, token, verdict
REPORT_HEAD = "<BB8sIB4sH"  # token, counter, batch, roster version, held_ms; then the body
# Token, counter, verdict, the member's number, the weakest dBm to report while enrolling (or 0), the milliseconds
# until the next report is due, the roster's version and size; then a piece of the roster, if one was fetched.
ACK_HEAD = "<BB8sIBHbH4sH"
HELLO_BYTES = struct.calcsize(HELLO_HEAD)
WELCOME_BYTES = struct.calcsize(WELCOME_HEAD)
REPORT_BYTES = struct.calcsize(REPORT_HEAD)
ACK_BYTES = struct.calcsize(ACK_HEAD)
MAX_BODY_BYTES = MAX_PACKET_BYTES - REPORT_BYTES - SIGNATURE_BYTES
MAX_PIECE_BYTES = MAX_PACKET_BYTES - ACK_BYTES - SIGNATURE_BYTES

BATTERY = "<Hib"  # tag, millivolts, percent
BATTERY_BYTES = struct.calcsize(BATTERY)
SIGHTING = "<bhBBB"  # rssi_dbm, tag or -1, address lasts, lengths of the address and the beacon identity that follow
SIGHTING_BYTES = struct.calcsize(SIGHTING)
# Works, watchdog reset, uptime_s, free bytes, heard, dropped, resent, restarts, firmware; then any fault.
STATUS_HEAD = "<BBIIIIIH12s"

_SEAL_BYTES = 16


class SiteKey:
    """HMAC-SHA256 for packets, and a cipher built on it: hashlib is the one primitive that every build has."""

    def __init__(self, secret: bytes) -> None:
        block = secret + bytes(64 - len(secret))
        self._inner = bytes(byte ^ 0x36 for byte in block)
        self._outer = bytes(byte ^ 0x5C for byte in block)

    def digest(self, message: "bytes | memoryview", more: "Iterable[bytes]" = ()) -> bytes:
        inner = sha256(self._inner)
        inner.update(message)
        for block in more:
            inner.update(block)
        outer = sha256(self._outer)
        outer.update(inner.digest())
        return outer.digest()  # type: ignore[no-any-return]

    def sign(self, message: bytes) -> bytes:
        return message + self.digest(message)[:SIGNATURE_BYTES]

    def verify(self, packet: bytes) -> bool:
        size = len(packet) - SIGNATURE_BYTES
        if size <= 0:
            return False
        expected = self.digest(memoryview(packet)[:size])
        difference = 0
        for index in range(SIGNATURE_BYTES):  # no early exit, whose timing would guide a forger
            difference |= packet[size + index] ^ expected[index]
        return difference == 0

    def seal(self, plain: bytes) -> bytes:
        """Encrypt, with the text's own signature as the nonce (the SIV construction)."""
        seal = self.digest(b"seal", (plain,))[:_SEAL_BYTES]
        return seal + b"".join(self._masked(seal, plain, 0))

    def has_sealed(self, sealed: bytes) -> bool:
        seal = sealed[:_SEAL_BYTES]
        return self.digest(b"seal", self._masked(seal, sealed, _SEAL_BYTES))[:_SEAL_BYTES] == seal

    def unseal(self, sealed: bytes) -> bytes | None:
        seal = sealed[:_SEAL_BYTES]
        plain = b"".join(self._masked(seal, sealed, _SEAL_BYTES))
        return plain if self.digest(b"seal", (plain,))[:_SEAL_BYTES] == seal else None

    def _masked(self, seal: bytes, text: bytes, first: int) -> "Iterator[bytes]":
        """Block by block, since a running gateway has few gaps that would hold another copy."""
        for start in range(first, len(text), 32):
            block = bytearray(text[start : start + 32])
            stream = self.digest(b"mask" + seal + struct.pack("<I", start - first))
            for offset in range(len(block)):
                block[offset] ^= stream[offset]
            yield bytes(block)
