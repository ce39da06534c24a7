"""Packets over wires."""

import binascii

from rayfix_firmware.radio.packets import BATCH_READINGS, MAX_PACKET_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from machine import UART


class UartLink:
    """A line of base64 for each packet, so that after noise the next line is found again."""

    batch_readings = BATCH_READINGS
    _MAX_LINE_BYTES = MAX_PACKET_BYTES * 4 // 3 + 8

    def __init__(self, uart: "UART") -> None:
        self._uart = uart
        self._pending = b""

    def receive(self) -> "tuple[bytes, Any] | None":
        waiting = self._uart.any()
        if waiting and len(self._pending) <= self._MAX_LINE_BYTES:
            self._pending += self._uart.read(waiting) or b""  # asking for more would wait for it
        end = self._pending.find(b"\n")
        if end < 0:
            if len(self._pending) <= self._MAX_LINE_BYTES:
                return None
            end = len(self._pending)
        line, self._pending = self._pending[:end], self._pending[end + 1 :]
        try:
            return binascii.a2b_base64(line), self
        except ValueError:
            return b"", self  # for the receiver to count

    def send(self, packet: bytes, address: "Any") -> None:
        self._uart.write(binascii.b2a_base64(packet))

    def close(self) -> None:
        self._uart.deinit()
