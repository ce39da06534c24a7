"""Installed as socket.py on a board that has no network: a UDP socket that plays `readers.bin` in time.

The recording was made with tokens that count up, so the gateway is made to give out the same ones.
"""

import io
import struct
import time

from rayfix_firmware.protocol import MASK
from rayfix_firmware.radio import hub, members

AF_INET = SOCK_DGRAM = SOL_SOCKET = SO_BROADCAST = 0
WAIT_PERIODS = 3  # for the host to set the gateway's clock
_HEAD = "<IBH"  # due_ms, sender, length
_POLL = 3


class _Tokens:
    count = 0

    def urandom(self, size):
        self.count += 1
        return self.count.to_bytes(size, "big")


def getaddrinfo(host, port):
    return [(0, 0, 0, "", (host, port))]


class socket(io.IOBase):
    def __init__(self, family, kind):
        members.os = _Tokens()
        self._file = open("readers.bin", "rb")  # noqa: SIM115
        self._first_period = None
        self._gateway = None
        self._load()
        poll = hub.Hub.poll

        def find_gateway(own, now_ms):
            self._gateway, hub.Hub.poll = own._gateway, poll

        hub.Hub.poll = find_gateway

    def _load(self):
        head = self._file.read(7)
        self._due_ms, self._sender, self._length = struct.unpack(_HEAD, head) if head else (1 << 29, 0, 0)

    def ioctl(self, request, flags):
        if request != _POLL or self._gateway is None:
            return 0
        clock = self._gateway.clock
        if self._first_period is None:
            if self._gateway.intake.echoing:
                self._first_period = clock.period + WAIT_PERIODS
            return 0
        phase_ms = clock.phase_ms + (time.ticks_ms() - clock.ticks_ms & MASK)  # an idle gateway lets its clock stand
        return flags if (clock.period - self._first_period) * 1000 + phase_ms >= self._due_ms else 0

    def recvfrom(self, size):
        received = self._file.read(self._length), (f"10.0.0.{self._sender}", 4000)
        self._load()
        return received

    def _ignore(self, *arguments):
        pass

    setsockopt = bind = setblocking = sendto = close = _ignore
