"""A member's end of the protocol: find the gateway, then send one batch at a time until it is acknowledged.

Resending matters even on a good network: a Pico W's socket holds one datagram (four from MicroPython 1.26),
and drops the rest while its gateway is computing.
"""

import os
import random
import struct

from rayfix_firmware import readings
from rayfix_firmware.radio import packets
from rayfix_firmware.radio.ticks import TICKS_MASK, Timer, since

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rayfix_firmware.radio.keys import Key
    from rayfix_firmware.radio.links import Link

HELLO_MS = 500
REPLACED_MS = 5_000
GAP_MS = 25  # between packets, which keeps a member within the gateway's quota
RESEND_MS = 40
RESEND_STEP_MS = 10
MAX_TRIES = 16  # about 2 s
_PACKETS_PER_POLL = 8

SEARCHING, JOINING, JOINED, UNLISTED, REPLACED = "searching", "joining", "joined", "unlisted", "replaced"
STRUCK_OFF = "struck-off"


class Uplink:
    def __init__(self, link: "Link", key: "Key", role: int, name: str, board: bytes) -> None:
        self.link = link
        self._key = key
        self._role = role
        self._name = name.encode()
        self._board = board
        self._token = b""  # while searching, the nonce of the last hello
        self._gateway: Any = None
        self._wait = Timer()
        self.counter = 0
        self._batch = 0
        self._batch_counter = 0
        self._batch_ms = 0
        self._pending: tuple[int, bytes, bytes] | None = None
        self._tries = 0
        self.state = SEARCHING
        self.resent = 0
        self.abandoned = 0  # readings

    def poll(self, now_ms: int) -> "tuple[Any, ...] | None":
        """Return an acknowledgement's number, enrolling dBm, due_ms, roster version, roster size and piece."""
        for _ in range(_PACKETS_PER_POLL):
            received = self.link.receive()
            if received is None:
                break
            answer = self._read(now_ms, *received)
            if answer:
                return answer
        if self._wait.due(now_ms):
            if self.state not in (JOINING, JOINED):
                self._hello(now_ms)
            elif self._pending and self._tries < MAX_TRIES:
                self.resent = (self.resent + 1) & TICKS_MASK
                self._transmit(now_ms, *self._pending)
            elif self._pending or self.counter > packets.MAX_COUNTER - 2 * MAX_TRIES:
                self._leave(SEARCHING)
        return None

    def can_send(self, now_ms: int) -> bool:
        return self._pending is None and self.state in (JOINING, JOINED) and self._wait.due(now_ms)

    def send(self, now_ms: int, kind: int, version: bytes, body: bytes) -> None:
        self._pending = kind, version, body
        self._batch = (self._batch + 1) & 0xFF
        self._batch_counter = self.counter + 1
        self._batch_ms = now_ms
        self._tries = 0
        self._transmit(now_ms, kind, version, body)

    def _leave(self, state: str) -> None:
        if self._pending and self._pending[0] == packets.READINGS:
            self.abandoned = (self.abandoned + len(self._pending[2]) // readings.SIZE) & TICKS_MASK
        self.state, self._pending = state, None

    def _hello(self, now_ms: int) -> None:
        self._token = os.urandom(packets.TOKEN_BYTES)
        head = struct.pack(packets.HELLO_HEAD, packets.PROTOCOL, packets.HELLO, self._token, self._role, self._board)
        self.link.send(self._key.sign(head + self._name), None)
        self._wait.start(now_ms, HELLO_MS + random.getrandbits(9))

    def _transmit(self, now_ms: int, kind: int, version: bytes, body: bytes) -> None:
        self.counter += 1
        self._tries += 1
        held_ms = min(since(now_ms, self._batch_ms), 0xFFFF)
        fields = self._token, self.counter, self._batch, version, held_ms
        head = struct.pack(packets.REPORT_HEAD, packets.PROTOCOL, kind, *fields)
        self.link.send(self._key.sign(head + body), self._gateway)
        # The jitter parts two members whose packets collided.
        self._wait.start(now_ms, RESEND_MS + RESEND_STEP_MS * (self._tries - 1) + random.getrandbits(5))

    def _read(self, now_ms: int, packet: bytes, address: "Any") -> "tuple[Any, ...] | None":
        size = len(packet) - packets.SIGNATURE_BYTES
        if size < packets.WELCOME_BYTES or packet[2:10] != self._token or packet[0] != packets.PROTOCOL:
            return None
        if not self._key.verify(packet):
            return None
        if packet[1] == packets.WELCOME:
            self._welcome(now_ms, packet, address)
        elif packet[1] == packets.ACK and size >= packets.ACK_BYTES and self._pending:
            return self._acknowledged(now_ms, packet)
        return None

    def _welcome(self, now_ms: int, packet: bytes, address: "Any") -> None:
        token, verdict = struct.unpack_from(packets.WELCOME_HEAD, packet)[3:]
        if verdict != packets.ACCEPTED:
            # Another gateway may yet answer the same hello.
            self.state = STRUCK_OFF if verdict == packets.STRUCK_OFF else UNLISTED
            return
        self.state, self._token, self._gateway, self.counter = JOINING, token, address, 0
        self._wait.start(now_ms, 0)

    def _acknowledged(self, now_ms: int, packet: bytes) -> "tuple[Any, ...] | None":
        fields = struct.unpack_from(packets.ACK_HEAD, packet)
        counter, verdict = fields[3:5]
        if counter < self._batch_counter:
            return None
        if verdict != packets.ACCEPTED:
            self._leave(REPLACED if verdict == packets.REPLACED else UNLISTED)
            self._wait.start(now_ms, REPLACED_MS)
            return None
        self.state, self._pending = JOINED, None
        self._wait.start(self._batch_ms, GAP_MS)
        return fields[5:] + (packet[packets.ACK_BYTES : -packets.SIGNATURE_BYTES],)  # noqa: RUF005
