"""Packets between ESP32s, with no access point."""

from rayfix_firmware.radio.packets import BATCH_READINGS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class EspNowLink:
    batch_readings = BATCH_READINGS
    _EVERYONE = b"\xff" * 6
    _BUFFER_BYTES = 4096

    def __init__(self, channel: int, is_gateway: bool) -> None:
        import espnow

        from rayfix_firmware.radio.wifi import configure, station_interface

        configure(station_interface(), channel=channel)
        self._is_gateway = is_gateway
        self._espnow = espnow.ESPNow()
        self._espnow.config(rxbuf=self._BUFFER_BYTES)
        self._open()

    def _open(self) -> None:
        self._peer = b""
        self._espnow.active(True)
        self._espnow.add_peer(self._EVERYONE)

    def receive(self) -> "tuple[bytes, Any] | None":
        try:
            address, packet = self._espnow.irecv(0)
        except ValueError:  # it met a packet half written, or too long, and has lost its place in its buffer
            self.close()
            self._open()
            return b"", self  # for the receiver to count
        return (bytes(packet), bytes(address)) if address and packet else None

    def send(self, packet: bytes, address: "Any") -> None:
        # Only 20 peers can be registered, so the gateway broadcasts its answers; each reader knows its own.
        peer = self._EVERYONE if self._is_gateway or address is None else address
        try:
            if peer not in (self._EVERYONE, self._peer):
                if self._peer:
                    self._espnow.del_peer(self._peer)
                self._peer = b""
                self._espnow.add_peer(peer)
                self._peer = peer
            self._espnow.send(peer, packet, False)
        except OSError:  # the driver's buffers are full
            return

    def close(self) -> None:
        self._espnow.active(False)
