"""Packets as UDP datagrams."""

import select

from rayfix_firmware.radio.packets import REPORT_BYTES, SIGNATURE_BYTES, UDP_BATCH_READINGS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LONGEST_BYTES = REPORT_BYTES + 4 * UDP_BATCH_READINGS + SIGNATURE_BYTES


class UdpLink:
    batch_readings = UDP_BATCH_READINGS

    def __init__(self, host: str, port: int, gateway: "tuple[str, int] | None") -> None:
        import socket

        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        self._socket.bind(socket.getaddrinfo(host, port)[0][-1])
        self._socket.setblocking(False)
        self._gateway: Any = socket.getaddrinfo(*gateway)[0][-1] if gateway else None
        self._poller = select.poll()
        self._poller.register(self._socket, select.POLLIN)

    def receive(self) -> "tuple[bytes, Any] | None":
        for _ in self._poller.ipoll(0):  # asking first spares an exception, and its garbage, on every idle pass
            return self._take()
        return None

    def _take(self) -> "tuple[bytes, Any] | None":
        try:
            return self._socket.recvfrom(_LONGEST_BYTES + 1)
        except OSError:
            return None

    def send(self, packet: bytes, address: "Any") -> None:
        try:
            self._socket.sendto(packet, address or self._gateway)
        except OSError:  # no route while Wi-Fi is down, or no buffer: the same as a packet lost in the air
            return

    def close(self) -> None:
        self._socket.close()
