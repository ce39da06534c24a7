"""The ways that packets travel. Each link has `receive`, `send` and `close`, never blocks, and may lose a packet.

`send(packet, None)` is addressed to whichever gateway is listening.
"""

import binascii
import select

from rayfix_firmware.wireless.packets import MAX_PACKET_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    from machine import UART

    class Link(Protocol):
        def receive(self) -> "tuple[bytes, Any] | None": ...
        def send(self, packet: bytes, address: "Any") -> None: ...
        def close(self) -> None: ...


class UdpLink:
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
            try:
                return self._socket.recvfrom(MAX_PACKET_BYTES + 1)
            except OSError:
                break
        return None

    def send(self, packet: bytes, address: "Any") -> None:
        try:
            self._socket.sendto(packet, address or self._gateway)
        except OSError:  # no route while Wi-Fi is down, or no buffer: the same as a packet lost in the air
            return

    def close(self) -> None:
        self._socket.close()


class EspNowLink:
    _EVERYONE = b"\xff" * 6
    _BUFFER_BYTES = 4096

    def __init__(self, channel: int, is_gateway: bool) -> None:
        import espnow

        from rayfix_firmware.wireless.wifi import configure, station_interface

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


class UartLink:
    """A line of base64 for each packet, so that after noise the next line is found again."""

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


class LocalLink:
    """One end of a link within a board: a gateway's own radio reports to it as any reader does."""

    _DEPTH = 4

    def __init__(self, other: "LocalLink | None" = None) -> None:
        self._inbox: list[bytes] = []
        self.other = other or LocalLink(self)

    def receive(self) -> "tuple[bytes, Any] | None":
        return (self._inbox.pop(0), self) if self._inbox else None

    def send(self, packet: bytes, address: "Any") -> None:
        if len(self.other._inbox) < self._DEPTH:
            self.other._inbox.append(packet)

    def close(self) -> None:
        pass
