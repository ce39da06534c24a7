"""The host's end of the serial protocol, for one boot of one gateway. docs/protocol.md explains it."""

import contextlib
import math
import random
from collections.abc import Callable
from typing import NamedTuple

from rayfix.errors import RayfixError
from rayfix.gateway.description import Description
from rayfix.gateway.heartbeat import ASK_EVERY_S, Greeting, ask_heartbeat, read_heartbeat
from rayfix.gateway.lines import Line, LineReader
from rayfix.gateway.sequence import Command, Inbox, Sender
from rayfix.gateway.wires import Clock, Wire
from rayfix.records import Heartbeat
from rayfix_firmware import protocol
from rayfix_firmware.protocol import MASK, ahead

PROBE_EVERY_S = 1.0
IMPATIENT_S = 0.1
ACKNOWLEDGE_AFTER_S = 0.25
ACKNOWLEDGE_AFTER_BYTES = 1200
SILENT_S = 3.0
ANSWER_WITHIN_S = 30.0
LEAVE_RAW_REPL = b"\x02\n"
"""The raw REPL shows no prompt. A gateway ignores a line as short as this."""
SOFT_RESET = b"\x02\x04"
LOSSES = ("lost_events", "lost_fixes", "lost_readings")


class RestartedError(Exception):
    """The gateway has lost its state, so this link is at an end."""


class SilentError(Exception):
    """The gateway doesn't answer."""


class Queue(NamedTuple):
    oldest: int
    sent: int
    next: int


class Status(NamedTuple):
    done: int
    received: int
    period: int
    phase_ms: int
    began: int
    queues: list[Queue]
    asked_at: float
    answered_at: float


class Probe(NamedTuple):
    token: int
    asked_at: float
    next_command: int


class Link:
    """Call `connect` and `begin`, then `exchange` for ever. `check` is called meanwhile, and may raise to stop it."""

    greeting: Greeting
    description: Description
    sender: Sender
    status: Status

    def __init__(self, wire: Wire, clock: Clock, check: Callable[[], None]) -> None:
        self.name = wire.name
        self._wire = wire
        self._clock = clock
        self._check = check
        self.reader = LineReader(wire.name)
        self._boot = b""
        self._token = random.randrange(MASK)
        self._inboxes: list[Inbox] = []
        self._unclaimed: list[int] = []
        """What a visitor acknowledges of events and fixes, however many it has seen."""
        self._lost_events_at_begin = 0
        self._reports: list[Line] = []
        self._probes: dict[int, Probe] = {}
        self._probed_at = self._progress_at = self.heard_at = clock.monotonic()
        self._must_rewind = False
        self._acknowledge_at = math.inf
        self._unacknowledged_bytes = 0

    def connect(self) -> None:
        token = self._new_token()
        line = self._request(ask_heartbeat(token), protocol.HEARTBEAT, token)
        self._boot = line.boot
        self.reader.damaged = 0  # the port may have opened in the middle of a line
        try:
            self.greeting = read_heartbeat(line, self.name, self._clock.time())
            self.description = Description.decode(self._fetch_description())
            token = self._new_token()
            line = self._request(self._frame(protocol.ASK_STATUS, token), protocol.STATUS, token)
            self.sender = Sender(self._boot, int(line.fields[1]), self.greeting.window_bytes)
        except (ValueError, KeyError, IndexError) as error:
            raise RayfixError(f"the gateway on {self.name} answers with nonsense ({error}): flash it again") from error

    def begin(self, mode: bytes, visiting: bool = False) -> None:
        self.send(protocol.BEGIN, mode)
        self.settle()
        if not self._inboxes:
            self._inboxes = [Inbox(queue.oldest) for queue in self.status.queues]
            self._must_rewind = True
        self._lost_events_at_begin = self._inboxes[protocol.EVENT_QUEUE].lost
        if visiting:
            self._unclaimed = [queue.oldest for queue in self.status.queues[: protocol.READING_QUEUE]]

    def leave_replay(self) -> None:
        """Let the gateway go back to its radios now. If this is lost, it does so when it misses the host."""
        with contextlib.suppress(OSError):
            self._wire.write(self._frame(protocol.BEGIN, self.sender.next, b"live"))

    def send(self, kind: bytes, fields: bytes) -> None:
        self.sender.waiting.append(Command(kind, fields))

    def settle(self) -> None:
        """Wait until every command has been obeyed, and `status` is from after that."""
        while not self.sender.is_idle:
            self._step(patient=False)
        since = self._clock.monotonic()
        first = self._probe()
        while first.token in self._probes or self.status.asked_at < since:
            self._step(patient=False, hurry=True)

    def exchange(self) -> list[Line]:
        """Send what is due, wait a moment for input, and return the reports and heartbeats that are now in order."""
        self._step(patient=True)
        reports, self._reports = self._reports, []
        return reports

    def is_drained(self) -> bool:
        """Return whether every event and fix that the gateway had at the last status has come."""
        pairs = zip(self._inboxes[: protocol.READING_QUEUE], self.status.queues, strict=False)
        return not self._reports and all(ahead(queue.next, inbox.expected) <= 0 for inbox, queue in pairs)

    def has_lost_events(self) -> bool:
        return self._inboxes[protocol.EVENT_QUEUE].lost > self._lost_events_at_begin

    def refresh_heartbeat(self) -> None:
        token = self._new_token()
        line = self._request(ask_heartbeat(token), protocol.HEARTBEAT, token)
        self.greeting = read_heartbeat(line, self.name, self._clock.time())

    def heartbeat(self) -> Heartbeat:
        """Return the latest, with the host's own counts of what went missing on the way."""
        own = {cause: inbox.lost for cause, inbox in zip(LOSSES, self._inboxes, strict=False)}
        own |= {"damaged_lines": self.reader.damaged, "stale_readings": self.sender.stale_readings}
        heartbeat = self.greeting.heartbeat
        return heartbeat._replace(drops=heartbeat.drops | {cause: count for cause, count in own.items() if count})

    def _request(self, request: bytes, kind: bytes, number: int) -> Line:
        started = ask_at = self._clock.monotonic()
        was_reset = False
        while (now := self._clock.monotonic()) < started + ANSWER_WITHIN_S:
            if self.reader.is_member:
                raise RayfixError(
                    f"the board on {self.name} is a reader or a tag, not a gateway: plug in the gateway, "
                    "or check this board with `rayfix doctor`"
                )
            if self.reader.prompts:
                # mpremote and Thonny leave a board at the REPL, with its gateway stopped.
                if was_reset:
                    raise SilentError
                self._wire.write(SOFT_RESET)
                self._clock.sleep(ASK_EVERY_S)
                self._read()
                was_reset, self.reader.prompts = True, 0
            if now >= ask_at:
                self._wire.write(LEAVE_RAW_REPL + request if now > started + SILENT_S else request)
                ask_at = now + ASK_EVERY_S
            for line in self._read():
                if (line.kind, line.number) == (kind, number):
                    return line
        raise SilentError

    def _fetch_description(self) -> bytes:
        text, length = b"", 1
        while len(text) < length:
            line = self._request(self._frame(protocol.ASK_DESCRIPTION, len(text)), protocol.DESCRIPTION, len(text))
            length = int(line.fields[0])
            text += line.fields[1]
        return text

    def _read(self) -> list[Line]:
        self._check()
        lines = self.reader.take(self._wire.read())
        if lines:
            self.heard_at = self._clock.monotonic()
        if self._boot and any(line.boot != self._boot for line in lines):
            raise RestartedError
        return lines

    def _step(self, patient: bool, hurry: bool = False) -> None:
        now = self._clock.monotonic()
        if not patient and now > self.heard_at + ANSWER_WITHIN_S:
            raise SilentError
        if self.reader.prompts:
            raise RestartedError  # noise that looks like Ctrl-C has stopped it, and the next link will start it
        self._write_due(now, hurry)
        for line in self._read():
            try:
                self._take(line)
            except (ValueError, KeyError, IndexError, TypeError):
                self.reader.damaged += 1

    def _write_due(self, now: float, hurry: bool) -> None:
        if now > self.heard_at + SILENT_S:
            if now > self._probed_at + PROBE_EVERY_S:
                self._wire.write(ask_heartbeat(0))
                self._probed_at = now
            return
        if self.sender.is_idle:
            self._progress_at = now
        if data := self.sender.due(now):
            self._wire.write(data)
        troubled = hurry or self._must_rewind or now > self._progress_at + IMPATIENT_S
        # Each unanswered probe doubles the wait, so that a slow gateway isn't buried in them.
        wait_s = min(PROBE_EVERY_S, IMPATIENT_S * 2 ** len(self._probes)) if troubled else PROBE_EVERY_S
        if now > self._probed_at + wait_s or (self._must_rewind and not self._probes):
            self._probe()
        elif now >= self._acknowledge_at or self._unacknowledged_bytes > ACKNOWLEDGE_AFTER_BYTES:
            self._acknowledge(0)

    def _probe(self) -> Probe:
        """Ask for a status. The line keeps its order, so what the answer lacks of earlier commands is lost."""
        self._probed_at = self._clock.monotonic()
        probe = Probe(self._new_token(), self._probed_at, self.sender.next)
        self._probes = {**dict(list(self._probes.items())[-8:]), probe.token: probe}
        if self._inboxes:
            self._acknowledge(probe.token if self._must_rewind else 0)
        if not self._must_rewind:
            self._wire.write(self._frame(protocol.ASK_STATUS, probe.token))
        return probe

    def _acknowledge(self, rewind_token: int) -> None:
        numbers = self._unclaimed + [inbox.expected for inbox in self._inboxes[len(self._unclaimed) :]]
        self._wire.write(self._frame(protocol.ACKNOWLEDGE, rewind_token, b"%d %d %d" % tuple(numbers)))
        self._acknowledge_at, self._unacknowledged_bytes = math.inf, 0

    def _take(self, line: Line) -> None:
        if line.kind in protocol.QUEUE_OF and self._inboxes:
            inbox = self._inboxes[protocol.QUEUE_OF[line.kind]]
            in_order = inbox.take(line)
            self._reports += in_order
            self._acknowledge_at = min(self._acknowledge_at, self.heard_at + ACKNOWLEDGE_AFTER_S)
            self._unacknowledged_bytes += sum(map(len, line.fields))
            self._must_rewind |= inbox.has_gap and not in_order
        elif line.kind == protocol.DONE:
            self._confirm(line.number)
        elif line.kind == protocol.STATUS and line.number in self._probes:
            self._take_status(line, self._probes[line.number])
        elif line.kind == protocol.HEARTBEAT:
            greeting = read_heartbeat(line, self.name, self._clock.time())
            if ahead(greeting.heartbeat.uptime_s, self.greeting.heartbeat.uptime_s) < 0:
                raise RestartedError
            self.greeting = greeting
            self._reports.append(line)

    def _take_status(self, line: Line, probe: Probe) -> None:
        done, received, period, phase_ms, began, *rest = map(int, line.fields)
        queues = [Queue(*rest[start : start + 3]) for start in (0, 3, 6)]
        if ahead(received, self.sender.done) < 0:
            raise RestartedError  # with the same boot id, as a board with no source of randomness may
        self.status = Status(done, received, period, phase_ms, began, queues, probe.asked_at, self._clock.monotonic())
        self._probes = {token: other for token, other in self._probes.items() if ahead(token, probe.token) > 0}
        self._confirm(done)
        if ahead(probe.next_command, received) > 0:
            self.sender.rewind(received)
            self._probes = {token: other._replace(next_command=received) for token, other in self._probes.items()}
        self._must_rewind = False
        for inbox, queue in zip(self._inboxes, queues, strict=False):
            self._reports += inbox.skip_to(queue.oldest)
            self._must_rewind |= ahead(queue.sent, inbox.expected) > 0

    def _confirm(self, done: int) -> None:
        if self.sender.confirm(done):
            self._progress_at = self._clock.monotonic()

    def _frame(self, kind: bytes, number: int, fields: bytes = b"") -> bytes:
        return protocol.frame(kind, self._boot, number, fields)

    def _new_token(self) -> int:
        self._token = self._token % MASK + 1
        return self._token
