"""The gateway's end of the serial protocol: it answers the host's requests, obeys its commands, and sends reports."""

import json
from binascii import a2b_base64

from rayfix_firmware import protocol
from rayfix_firmware.gateway.core import Gateway
from rayfix_firmware.gateway.intake import collect_garbage
from rayfix_firmware.protocol import MASK, ahead, frame, unframe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

HEARTBEAT_S = 5
REPLAY_PATIENCE_S = 30
DESCRIPTION_PIECE = 192
LONGEST_NAME = 384
LONGEST_RADIO_REQUEST = 16384
LONGEST_MAIL = 400
WAITING_COMMANDS = 64
LINES_PER_PASS = 4
WRITE_RETRY_MS = 2


class Server:
    """`port` has `read_line()`, `is_writable()` and `write(line)`. `facts` gives more fields for the heartbeat."""

    def __init__(self, gateway: Gateway, config: "dict[str, Any]", port: "Any", facts: "Callable[[], dict[str, Any]]"):
        self.gateway = gateway
        self.radios: Any = None
        self._config = config
        self._description = config["description"]
        self._port = port
        self._facts = facts
        self._replies = {protocol.HEARTBEAT: 0}
        self._commands: list[tuple[bytes, list[bytes]]] = []
        self._received = self._done = 0
        self._radio_request = b""
        self._heartbeat_s = self._host_heard_s = self._wrote_ms = 0

    def poll(self, is_hearing: bool = False) -> int:
        """Do one short pass. Return the milliseconds that may be slept, unless input comes first."""
        line = self._port.read_line()
        if line:
            self._receive(line)
        idle_ms = self.gateway.work(self._wrote_ms, is_hearing or bool(self._commands))
        if self._commands and self._obey_next():
            idle_ms = 0
        uptime_s = self.gateway.clock.uptime_s
        if uptime_s != self._heartbeat_s:
            self._every_second(uptime_s)
        return self._write_some(idle_ms)

    def _write_some(self, idle_ms: int) -> int:
        for _ in range(LINES_PER_PASS):
            queue = self.gateway.outbox.waiting()
            if not (queue or self._replies):
                return idle_ms
            if not self._port.is_writable():
                return min(idle_ms, WRITE_RETRY_MS)
            self._wrote_ms = self.gateway.clock.ticks_ms
            self._port.write(self._next_reply() if self._replies or not queue else queue.take_unsent())
        return 0

    def _every_second(self, uptime_s: int) -> None:
        if uptime_s // HEARTBEAT_S != self._heartbeat_s // HEARTBEAT_S and protocol.HEARTBEAT not in self._replies:
            self._replies[protocol.HEARTBEAT] = 0
        self._heartbeat_s = uptime_s
        if self.gateway.replay_period is not None and ahead(uptime_s, self._host_heard_s) > REPLAY_PATIENCE_S:
            self._commands.clear()
            self._done = self._received
            self.gateway.abandon_replay()

    def _receive(self, line: bytes) -> None:
        try:
            kind, boot, number, fields = unframe(line)
            if not 0 <= number <= MASK:
                raise ValueError("number")
            if kind == protocol.ASK_HEARTBEAT:
                self._replies[protocol.HEARTBEAT] = number
            elif boot != self.gateway.outbox.boot:
                self._replies[protocol.HEARTBEAT] = 0
            else:
                self._host_heard_s = self.gateway.clock.uptime_s
                self._dispatch(kind, number, fields)
        except (ValueError, IndexError, MemoryError):
            if len(line) > 2:
                self.gateway.drops.add("bad_lines")

    def _dispatch(self, kind: bytes, number: int, fields: "list[bytes]") -> None:
        if kind == protocol.ACKNOWLEDGE:
            for index, queue in enumerate(self.gateway.outbox.queues):
                queue.acknowledge(int(fields[index]) & MASK)
                if number:
                    queue.rewind()
                    self._replies[protocol.STATUS] = number
        elif kind == protocol.ASK_STATUS:
            self._replies[protocol.STATUS] = number
        elif kind == protocol.ASK_DESCRIPTION:
            self._replies[protocol.DESCRIPTION] = number
        elif number == self._received and len(self._commands) < WAITING_COMMANDS:
            if kind == protocol.BEGIN:
                # What a previous host left waiting could be stalled on acknowledgements that will never come.
                self._commands.clear()
                self._done = number
                self._radio_request = b""
            elif kind == protocol.NAME_TAG:
                fields = [b" ".join(fields)]  # while they wait, many short fields would take twice the room
            self._commands.append((kind, fields))
            self._received = (number + 1) & MASK

    def _obey_next(self) -> bool:
        kind, fields = self._commands[0]
        try:
            if not self._obey(kind, fields):
                return False
        except (ValueError, IndexError):
            self.gateway.drops.add("bad_lines")
        self._commands.pop(0)
        self._done = (self._done + 1) & MASK
        self._replies[protocol.DONE] = self._done
        return True

    def _obey(self, kind: bytes, fields: "list[bytes]") -> bool:
        """Return whether the command is finished."""
        gateway = self.gateway
        if kind == protocol.HEAR:
            gateway.intake.load(a2b_base64(fields[-1]) if fields else b"")
            gateway.hear_from_host(self._done, int(fields[0]) if len(fields) > 1 else 0)
        elif kind == protocol.HEAR_PACKED:
            gateway.intake.load_packed(fields[0] if fields else b"")
            gateway.hear_from_host(self._done, 0)
        elif kind == protocol.SET_PERIOD and gateway.replay_period is not None:
            period = int(fields[0])
            if not gateway.replay_period <= period <= MASK >> 1:
                raise ValueError("period")
            gateway.replay_period = period
            return gateway.tags.oldest_open == period and not gateway.outbox.is_stalled()
        elif kind == protocol.NAME_TAG:
            self._name_tags(fields[0].split())
        elif kind == protocol.SET_HEALTH:
            gateway.tags.health[int(fields[0]) & MASK] = 1 if fields[1] == b"1" else 0
        elif kind == protocol.CORRECT_CLOCK:
            gateway.clock.correct(int(fields[0]))
        elif kind == protocol.BEGIN and fields[0] == b"live":
            gateway.begin_live()
        elif kind == protocol.BEGIN and fields[0] == b"replay":
            gateway.begin_replay()
        elif kind == protocol.ASK_RADIOS:
            try:
                self._ask_radios(int(fields[0]), int(fields[1]), a2b_base64(fields[2]))
            except MemoryError:  # a long list of tags, on a nearly full board
                self._radio_request = b""
                gateway.drops.add("bad_lines")
                if self.radios is not None:
                    self.radios.command({})  # the answer tells the host that the old list stands
        else:
            raise ValueError("command")
        return True

    def _name_tags(self, fields: "list[bytes]") -> None:
        for at in range(0, len(fields), 3):
            if len(fields[at + 1]) > LONGEST_NAME:
                raise ValueError("name")
            self.gateway.intake.name(int(fields[at]) & MASK, fields[at + 1], fields[at + 2] == b"1")

    def _ask_radios(self, offset: int, total: int, piece: bytes) -> None:
        if offset == 0:
            self._radio_request = b""
        if offset != len(self._radio_request) or total > LONGEST_RADIO_REQUEST:
            raise ValueError("piece")
        self._radio_request += piece
        if len(self._radio_request) >= total:
            request, self._radio_request = self._radio_request, b""
            if self.radios is not None:
                if total > LONGEST_MAIL:  # mail comes many times a second, and leaves nothing that lasts
                    collect_garbage()
                self.radios.command(json.loads(request))

    def _next_reply(self) -> bytes:
        kind, number = self._replies.popitem()
        return frame(kind, self.gateway.outbox.boot, number, self._reply(kind, number))

    def _reply(self, kind: bytes, number: int) -> bytes:
        if kind == protocol.STATUS:
            return self._status()
        if kind == protocol.HEARTBEAT:
            return self._heartbeat()
        if kind == protocol.DESCRIPTION:
            return b"%d %s" % (len(self._description), self._description[number : number + DESCRIPTION_PIECE].encode())
        return b""

    def _status(self) -> bytes:
        gateway = self.gateway
        numbers = [self._done, self._received, gateway.clock.period, gateway.clock.phase_ms, gateway.began]
        for queue in gateway.outbox.queues:
            numbers += (queue.oldest, queue.sent, queue.next)
        return b" ".join([b"%d" % number for number in numbers])

    def _heartbeat(self) -> bytes:
        gateway, config = self.gateway, self._config
        facts = [
            ("protocol", protocol.VERSION),
            ("firmware", config["firmware"]),
            ("model", config["model"]),
            ("uptime", gateway.clock.uptime_s),
            ("tags", gateway.tags.count),
            ("slots", config["slots"]),
            ("numbers", config["host_numbers"]),
            ("packed", config.get("packed", 0)),
        ]
        facts.extend(self._facts().items())
        if self.radios:
            facts.extend(self.radios.facts().items())
        for drops in gateway.drops.counts, self.radios.drops if self.radios else {}:
            facts.extend(("-" + cause, count) for cause, count in drops.items() if count)
        return " ".join([f"{key}={value}" for key, value in facts]).encode()
