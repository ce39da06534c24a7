"""A gateway's heartbeat, and waiting for one."""

import random
import time
from typing import NamedTuple

import serial

from rayfix.errors import RayfixError
from rayfix.gateway.lines import Line, LineReader
from rayfix.records import Heartbeat
from rayfix_firmware import protocol

ASK_EVERY_S = 0.5


class Greeting(NamedTuple):
    """A heartbeat, with the fields that only the link needs."""

    heartbeat: Heartbeat
    window_bytes: int
    tag_numbers: int
    most_packed: int = 0
    """How many readings a packed line may have, if the gateway takes those."""


def read_heartbeat(line: Line, gateway: str, now: float) -> Greeting:
    """Raises ValueError or KeyError if a field is wrong."""
    facts = dict(field.decode().split("=", 1) for field in line.fields)
    if int(facts["protocol"]) != protocol.VERSION:
        raise RayfixError(
            f"the gateway on {gateway} speaks protocol {facts['protocol']} and this rayfix speaks {protocol.VERSION}: "
            "run `rayfix flash` again"
        )
    heartbeat = Heartbeat(
        time=now,
        gateway=gateway,
        firmware=facts["firmware"],
        runtime=facts["runtime"],
        model=None if facts["model"] == "none" else facts["model"],
        uptime_s=int(facts["uptime"]),
        free_bytes=int(facts["free"]) if "free" in facts else None,
        tags=int(facts["tags"]),
        slots=int(facts["slots"]),
        drops={key[1:]: int(count) for key, count in facts.items() if key.startswith("-")},
        facts={key: value for key, value in facts.items() if not key.startswith("-")},
    )
    return Greeting(heartbeat, int(facts["window"]), int(facts["numbers"]), int(facts.get("packed", 0)))


def ask_heartbeat(token: int) -> bytes:
    """The newline first ends whatever a previous host left half sent."""
    return b"\r\n" + protocol.frame(protocol.ASK_HEARTBEAT, b"0", token)


def await_heartbeat(connection: serial.Serial, timeout_s: float) -> Heartbeat:
    """Ask until the gateway answers, showing anything else that it prints. The port must have a read timeout."""
    reader = LineReader(connection.port)
    token = random.randrange(1, protocol.MASK)
    deadline, ask_at = time.monotonic() + timeout_s, 0.0
    while (now := time.monotonic()) < deadline:
        if now >= ask_at:
            connection.write(ask_heartbeat(token))
            ask_at = now + ASK_EVERY_S
        for line in reader.take(connection.read(max(1, connection.in_waiting))):
            if line.kind == protocol.HEARTBEAT and line.number == token:
                return read_heartbeat(line, connection.port, time.time()).heartbeat
    raise RayfixError(
        f"no heartbeat came from {connection.port} in {timeout_s:.0f} s: reset the board, or flash it again"
    )
