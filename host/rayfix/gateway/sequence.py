"""Numbered lines, delivered once each and in order, in both directions."""

from collections import deque
from typing import NamedTuple

from rayfix.gateway.lines import Line
from rayfix_firmware import protocol, readings
from rayfix_firmware.protocol import MASK, ahead

MOST_HELD = 4096
MOST_IN_FLIGHT = 32
MOST_RECENT = 4096


def numbers_taken(line: Line) -> int:
    """A line takes a sequence number for each item in it, so a gap says exactly how much was lost."""
    if line.kind == protocol.READINGS:
        return max(1, len(line.fields[-1].rstrip(b"=")) * 3 // 4 // readings.SIZE)
    if line.kind == protocol.RECEIPT:
        return max(1, int(line.fields[3]))
    return max(1, len(line.fields) - 1) if line.kind in (protocol.FIXES, protocol.NAMES) else 1


class Inbox:
    """The host's end of one of the gateway's queues."""

    def __init__(self, expected: int) -> None:
        self.expected = expected
        self.lost = 0
        self._held: dict[int, Line] = {}

    @property
    def has_gap(self) -> bool:
        return bool(self._held)

    def take(self, line: Line) -> list[Line]:
        if line.number == self.expected or (ahead(line.number, self.expected) > 0 and len(self._held) < MOST_HELD):
            self._held[line.number] = line
        return self._in_order()

    def skip_to(self, oldest: int) -> list[Line]:
        """The gateway no longer has anything before `oldest`."""
        lines = []
        while (missing := ahead(oldest, self.expected)) > 0:
            missing = min([missing, *(ahead(number, self.expected) for number in self._held)])
            self.lost += missing
            self.expected = (self.expected + missing) & MASK
            lines += self._in_order()
        return lines

    def _in_order(self) -> list[Line]:
        lines = []
        while line := self._held.pop(self.expected, None):
            lines.append(line)
            self.expected = (self.expected + numbers_taken(line)) & MASK
        if lines and self._held:
            self._held = {number: line for number, line in self._held.items() if ahead(number, self.expected) > 0}
        return lines


class Command(NamedTuple):
    kind: bytes
    fields: bytes
    stale_at: float = float("inf")
    """Live readings are worse than none if they arrive late, so after this they are sent as an empty line."""
    readings: int = 0
    unpacked: bytes = b""
    """For packed readings, the fields that they would have had in a plain line."""


class Sender:
    """Commands, from when they are given until the gateway has obeyed them."""

    def __init__(self, boot: bytes, first: int, window_bytes: int) -> None:
        self._boot = boot
        self._window_bytes = window_bytes
        self.done = first
        self.waiting: deque[Command] = deque()
        self._in_flight: deque[tuple[Command, int]] = deque()
        self.stale_readings = 0
        self.recent: deque[tuple[int, bytes]] = deque(maxlen=MOST_RECENT)
        """The number and fields of each command lately sent, which the gateway's receipts refer to."""

    @property
    def next(self) -> int:
        return (self.done + len(self._in_flight)) & MASK

    @property
    def is_idle(self) -> bool:
        return not self.waiting and not self._in_flight

    def due(self, now: float) -> bytes:
        """Return the lines that the window has room for. It always has room for one."""
        lines = []
        used = sum(size for _, size in self._in_flight)
        while self.waiting and len(self._in_flight) < MOST_IN_FLIGHT:
            command = self.waiting[0] = self._freshened(self.waiting[0], now)
            line = protocol.frame(command.kind, self._boot, self.next, command.fields)
            used += len(line)
            if self._in_flight and used > self._window_bytes:
                break
            self.recent.append((self.next, command.unpacked or command.fields))
            self._in_flight.append((self.waiting.popleft(), len(line)))
            lines.append(line)
        return b"".join(lines)

    def confirm(self, done: int) -> bool:
        count = ahead(done, self.done)
        if not 0 < count <= len(self._in_flight):
            return False
        for _ in range(count):
            self._in_flight.popleft()
        self.done = done
        return True

    def rewind(self, received: int) -> None:
        """Send everything from `received` again."""
        while self._in_flight and ahead(self.next, received) > 0:
            self.waiting.appendleft(self._in_flight.pop()[0])

    def _freshened(self, command: Command, now: float) -> Command:
        if now < command.stale_at:
            return command
        self.stale_readings += command.readings
        return Command(command.kind, b"")
