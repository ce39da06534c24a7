"""The bytes between the host and a gateway."""

import contextlib
from typing import Protocol

import serial

from rayfix.device.ports import PluggedBoard

READ_TIMEOUT_S = 0.025
WRITE_TIMEOUT_S = 1.0
HOSTED = "host"
"""The name of the gateway that runs on the host."""


class Clock(Protocol):
    """The `time` module, or a stand-in for it."""

    def time(self) -> float: ...
    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


class Wire(Protocol):
    """`read` waits a moment at most. It and `write` raise OSError once the gateway is unplugged."""

    name: str

    def open(self) -> None: ...
    def read(self) -> bytes: ...
    def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...


class SerialWire:
    def __init__(self, port: str) -> None:
        self._board = PluggedBoard(port)
        self.name = self._board.name
        self._connection: serial.Serial | None = None

    def open(self) -> None:
        self._connection = self._board.open(READ_TIMEOUT_S)
        self._connection.write_timeout = WRITE_TIMEOUT_S

    def read(self) -> bytes:
        assert self._connection is not None
        return bytes(self._connection.read(max(1, self._connection.in_waiting)))

    def write(self, data: bytes) -> None:
        assert self._connection is not None
        with contextlib.suppress(serial.SerialTimeoutException):  # as good as lost on the way, and sent again likewise
            self._connection.write(data)

    def close(self) -> None:
        if self._connection is not None:
            with contextlib.suppress(OSError):
                self._connection.close()
