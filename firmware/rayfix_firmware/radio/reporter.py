"""Joins a radio to an uplink: fetches the roster, and decides what goes into the next report."""

import struct

from rayfix_firmware.radio import keys, packets
from rayfix_firmware.radio.listener import Listener
from rayfix_firmware.radio.roster import Roster
from rayfix_firmware.radio.sealing import unseal
from rayfix_firmware.radio.ticks import TICKS_MASK, Timer, since
from rayfix_firmware.radio.uplink import JOINED, Uplink

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Protocol

    from rayfix_firmware.radio.links import Link

    class Radio(Protocol):
        fault: str
        dropped: int
        restarts: int

        def poll(self, now_ms: int, listener: Listener) -> None: ...
        def close(self) -> None: ...

    Vitals = Callable[[], tuple[bool, int, str]]
    """Whether the watchdog caused the last reset, the free bytes and the firmware's version."""

STATUS_MS = 10_000
EXTRAS_MS = 2_000  # batteries, sightings and links
_NO_ROSTER = bytes(packets.VERSION_BYTES)


class Reporter:
    def __init__(
        self, radio: "Radio", link: "Link", key: keys.Key, role: int, name: str, board: bytes, vitals: "Vitals"
    ) -> None:
        self.radio = radio
        self.uplink = Uplink(link, key, role, name, board)
        self.listener = Listener()
        self.mail = b""  # from the host, for whoever polls this to take
        self.answer = b""
        self._sent_kind = packets.FETCH
        self._key = key
        self._role = role
        self._vitals = vitals
        self._number = 0
        self._version = _NO_ROSTER
        self._offered = _NO_ROSTER
        self._fetched = b""
        self._report = Timer()
        self._status = Timer()
        self._extras_timer = Timer()
        self._extras: list[tuple[int, bytes]] = []
        self._flushing = False
        self._reported_fault = ""
        self._uptime_s = 0
        self._second_ms: int | None = None

    def poll(self, now_ms: int) -> None:
        self._count_uptime(now_ms)
        self.radio.poll(now_ms, self.listener)
        if self._report.every(now_ms, packets.HEARTBEAT_MS):
            self._flushing = True
        answer = self.uplink.poll(now_ms)
        if answer:
            self._number, self.listener.enrolling_dbm, due_ms, version, size, piece = answer
            self._report.hasten(now_ms, due_ms)
            if version != self._offered:
                self._offered, self._fetched = version, b""
            elif piece and self._sent_kind != packets.FETCH:
                self.mail = piece
                return  # so that its answer goes next
            elif piece and version != self._version:
                self._collect_roster(size, piece)
        if self.uplink.can_send(now_ms):
            batch = self._next_batch(now_ms)
            if batch:
                self._sent_kind = batch[0]
                self.uplink.send(now_ms, batch[0], self._version, batch[1])

    def report_within(self, now_ms: int, delay_ms: int) -> None:
        self._report.hasten(now_ms, delay_ms)

    def is_joined(self) -> bool:
        return self.uplink.state == JOINED

    def dropped(self) -> int:
        return (self.radio.dropped + self.listener.outbox.dropped + self.uplink.abandoned) & TICKS_MASK

    def summary(self) -> dict[str, object]:
        return {"uplink": self.uplink.state, "fault": self.radio.fault, "heard": self.listener.heard}

    def close(self) -> None:
        self.radio.close()
        self.uplink.link.close()

    def _count_uptime(self, now_ms: int) -> None:
        if self._second_ms is None:
            self._second_ms = now_ms
        elapsed_ms = since(now_ms, self._second_ms)
        if elapsed_ms >= 1000:
            self._uptime_s += elapsed_ms // 1000
            self._second_ms = now_ms - elapsed_ms % 1000

    def _collect_roster(self, size: int, piece: bytes) -> None:
        self._fetched += piece[keys.SECRET_BYTES :]
        if len(self._fetched) >= size:
            roster, self._fetched = self._fetched, b""
            key = keys.key_of(keys.wrap(piece[: keys.SECRET_BYTES], self._key, roster))
            encoded = unseal(key, roster[keys.ROSTER_NONCE_BYTES : -packets.SIGNATURE_BYTES])
            if encoded is not None:
                self._version, self._extras = self._offered, []
                self.listener.follow(Roster(encoded))

    def _next_batch(self, now_ms: int) -> tuple[int, bytes] | None:
        if self.uplink.state != JOINED:
            self._status.start(now_ms, 0)  # a gateway that has restarted knows nothing of us
            self.listener.forget_batteries()
        if self.uplink.state != JOINED or self._version != self._offered:
            return packets.FETCH, struct.pack("<H", len(self._fetched))
        if self.answer:
            answer, self.answer = self.answer, b""
            return packets.ANSWER, answer
        outbox = self.listener.outbox
        if self._status.every(now_ms, STATUS_MS) or self.radio.fault != self._reported_fault:
            self._reported_fault = self.radio.fault
            return packets.STATUS, self.status()
        most = self.uplink.link.batch_readings
        if self._flushing or outbox.count >= most:
            body = outbox.take(now_ms, self._number if self._role == packets.TAG else None, most)
            self._flushing = self._flushing and outbox.count > 0
            return packets.READINGS, body  # even if empty: it is the heartbeat
        if not self._extras and self._extras_timer.every(now_ms, EXTRAS_MS):
            self._extras = self.listener.take_extras(now_ms)
        return self._extras.pop() if self._extras else None

    def status(self) -> bytes:
        radio, listener = self.radio, self.listener
        by_watchdog, free_bytes, firmware = self._vitals()
        counts = listener.heard, self.dropped(), self.uplink.resent, min(radio.restarts, 0xFFFF), firmware.encode()
        head = struct.pack(packets.STATUS_HEAD, not radio.fault, by_watchdog, self._uptime_s, free_bytes, *counts)
        return head + radio.fault.encode()[:100]
