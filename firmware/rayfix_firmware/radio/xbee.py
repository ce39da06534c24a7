"""IEEE 802.15.4: the API frames of an XBee on the reader's UART."""

from rayfix_firmware.radio.identity import XBEE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from machine import UART

    from rayfix_firmware.radio.listener import Listener

_START = b"\x7e"
_ESCAPE = 0x7D
_MAX_FRAME_BYTES = 140  # an 802.15.4 packet holds 127
# Received data and I/O samples, from 64-bit and 16-bit addresses. No other frame carries a signal strength.
_ADDRESS_BYTES = {0x80: 8, 0x81: 2, 0x82: 8, 0x83: 2}
_WITHOUT_RSSI = (0x90, 0x91, 0x92)
_NO_RSSI_FAULT = "the XBee's frames carry no RSSI: it needs 802.15.4 firmware and AO=2"


class FrameParser:
    def __init__(self, escaped: bool) -> None:
        self._escaped = escaped
        self._escaping = False
        self._pending = b""
        self.damaged = 0
        self.lacks_rssi = False

    def feed(self, data: bytes) -> list[tuple[bytes, int]]:
        """The sender's identity and the dBm of each frame that these bytes complete."""
        pending = self._pending + (self._unescape(data) if self._escaped else data)
        heard: list[tuple[bytes, int]] = []
        start = pending.find(_START)
        while 0 <= start <= len(pending) - 3:
            length = pending[start + 1] << 8 | pending[start + 2]
            end = start + 4 + length
            if length <= _MAX_FRAME_BYTES and end > len(pending):
                break
            if 0 < length <= _MAX_FRAME_BYTES and sum(pending[start + 3 : end]) & 0xFF == 0xFF:
                self._read(pending[start + 3 : end - 1], heard)
            else:
                self.damaged += 1
                end = start + 1  # a real frame may start inside what looked like one
            start = pending.find(_START, end)
        self._pending = pending[start:] if start >= 0 else b""
        return heard

    def _read(self, frame: bytes, heard: list[tuple[bytes, int]]) -> None:
        size = _ADDRESS_BYTES.get(frame[0])
        if size and len(frame) >= size + 3:
            self.lacks_rssi = False
            heard.append((XBEE + frame[1 : 1 + size], -frame[1 + size]))
        elif frame[0] in _WITHOUT_RSSI:
            self.lacks_rssi = True

    def _unescape(self, data: bytes) -> bytes:
        plain = bytearray()
        for byte in data:
            if byte == _ESCAPE:
                self._escaping = True
            else:
                plain.append(byte ^ 0x20 if self._escaping and byte != _START[0] else byte)
                self._escaping = False
        return bytes(plain)


class XBeeRadio:
    def __init__(self, uart: "UART", escaped: bool) -> None:
        self._uart = uart
        self._parser = FrameParser(escaped)
        self.fault = ""
        self.dropped = 0
        self.restarts = 0

    def poll(self, now_ms: int, listener: "Listener") -> None:
        waiting = self._uart.any()
        data = self._uart.read(waiting) if waiting else None
        if data:
            for identity, rssi_dbm in self._parser.feed(data):
                listener.hear(identity, rssi_dbm, now_ms)
            self.dropped = self._parser.damaged
            self.fault = _NO_RSSI_FAULT if self._parser.lacks_rssi else ""

    def close(self) -> None:
        self._uart.deinit()
