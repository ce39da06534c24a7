"""The board's standard input and output, as a port that never blocks for long."""

import io
import os
import select
import sys
import time

from rayfix_firmware.protocol import LONGEST_LINE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

READ_TIMEOUT_MS = 10
SHORT_LINE = 96
"""`readline` allocates its whole limit at once, which a nearly full heap may lack. Only readings make long lines."""


class Console:
    """Reads a byte at a time, which is the only way that every MicroPython port can read without blocking."""

    window_bytes = 4096 if sys.platform in ("rp2", "linux", "darwin") else 200
    """What the host may send ahead. Without flow control, an ESP32's 260-byte input buffer overflows silently."""

    def __init__(self) -> None:
        self._input = select.poll()
        self._input.register(sys.stdin, select.POLLIN)
        self._output = select.poll()
        self._output.register(sys.stdout, select.POLLOUT)
        self.write = sys.stdout.buffer.write
        self._byte = bytearray(1)
        self._line = bytearray(LONGEST_LINE)
        self._length = 0

    def wait(self, timeout_ms: int) -> bool:
        """Return whether there is input."""
        for _ in self._input.ipoll(timeout_ms):
            return True
        return False

    def is_writable(self) -> bool:
        """A USB host that holds the port open without reading would otherwise cost half a second a write."""
        for _ in self._output.ipoll(0):  # unlike `poll`, it allocates nothing
            return True
        return False

    def read_line(self) -> "bytes | None":
        poll, read, byte, line = self._input.poll, sys.stdin.buffer.readinto, self._byte, self._line
        length = self._length
        while poll(0):
            if not read(byte):
                time.sleep_ms(READ_TIMEOUT_MS)  # end of file, on the unix port
                break
            line[length] = byte[0]
            length += 1
            if byte[0] == 10 or length == LONGEST_LINE:
                self._length = 0
                return bytes(line[:length])
        self._length = length
        return None


class PicoConsole(Console):
    """Reads a whole line in C, at a third of the cost.

    That read has no timeout, and the rest of a line may be slow to come, or never come. So a timer attaches a
    second terminal that holds nothing but a newline, which ends the read as soon as the real input runs dry.
    """

    def __init__(self) -> None:
        from machine import Timer

        super().__init__()
        del self._line
        self._timer = Timer(-1)
        self._on_timeout = self._offer_newline
        self._reading = False
        self._displaced: list[Any] = []
        self._start = b""

    def read_line(self) -> "bytes | None":
        return self._read_waiting() if self.wait(0) else None

    def _read_waiting(self) -> "bytes | None":
        is_cut = False
        self._reading = True
        self._timer.init(period=READ_TIMEOUT_MS, callback=self._on_timeout)
        try:
            room = LONGEST_LINE - len(self._start)
            line = sys.stdin.buffer.readline(min(room, SHORT_LINE))
            if len(line) < room and not line.endswith(b"\n"):
                line += sys.stdin.buffer.readline(room - len(line))
        finally:
            self._reading = False
            self._timer.deinit()
            if self._displaced:
                newline: Any = os.dupterm(self._displaced.pop())
                is_cut = newline.tell() > 0
        if self._start:
            line = self._start + line
        self._start = line[:-1] if is_cut else b""
        return None if is_cut else line

    def _offer_newline(self, _timer: object) -> None:
        if self._reading and not self._displaced:
            self._displaced.append(os.dupterm(io.BytesIO(b"\n")))


def open_console() -> Console:
    return PicoConsole() if sys.platform == "rp2" else Console()
