"""Each board's heap, advertisements heard and packets lost, as a table to paste into a bug report."""

import base64
import struct
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from rayfix_firmware.radio import packets
from rayfix_firmware.radio.ticks import TICKS_MASK

COLUMNS = ("Board", "Firmware", "Up", "Free heap", "Heard a second", "Packets lost", "Dropped", "Radio restarts")
UNKNOWN = "-"


class Status(NamedTuple):
    """A member's account of itself. The counts run from its start."""

    was_reset: bool
    uptime_s: int
    free_bytes: int
    heard: int
    dropped: int
    resent: int
    radio_restarts: int
    firmware: str
    fault: str


def decode_status(text: str) -> Status | None:
    body = base64.b64decode(text)
    size = struct.calcsize(packets.STATUS_HEAD)
    if len(body) < size:
        return None
    _, was_reset, uptime_s, free, heard, dropped, resent, restarts, firmware = struct.unpack_from(
        packets.STATUS_HEAD, body
    )
    texts = (part.rstrip(b"\0").decode(errors="replace") for part in (firmware, body[size:]))
    return Status(bool(was_reset), uptime_s, free, heard, dropped, resent, restarts, *texts)


def board_row(name: str, firmware: str, uptime_s: int | None, free_bytes: int, facts: Mapping[str, Any]) -> list[str]:
    """Return a row with nothing heard or sent, as for a gateway or a beacon. `facts` may describe the chip."""
    firmware += f" on {facts['platform']}" if "platform" in facts else ""
    heap = f"{free_bytes >> 10:,} KB" if free_bytes else UNKNOWN
    heap += f", system {int(facts['system_free']) >> 10:,} KB" if "system_free" in facts else ""
    cells = [name, firmware, UNKNOWN if uptime_s is None else duration(uptime_s), heap]
    return cells + [UNKNOWN] * (len(COLUMNS) - len(cells))


def member_row(name: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str] | None:
    """Return a member's row, from two reports that each hold its `status` and the packets `sent` in its session."""
    old, new = decode_status(before.get("status", "")), decode_status(after.get("status", ""))
    if new is None:
        return None
    heard = lost = dropped = UNKNOWN
    if old and new.uptime_s > old.uptime_s:  # else it has restarted, or sent no new status
        heard = f"{(new.heard - old.heard & TICKS_MASK) / (new.uptime_s - old.uptime_s):,.1f}"
        dropped = f"{new.dropped - old.dropped & TICKS_MASK:,}"
        # A packet is sent again whenever it or its answer is lost. A new session counts its packets afresh.
        resent, sent = new.resent - old.resent & TICKS_MASK, after.get("sent", 0) - before.get("sent", 0)
        lost = f"{resent:,} of {sent:,} ({resent / sent:.0%})" if sent >= max(resent, 1) else f"{resent:,}"
    known = board_row(name, new.firmware, new.uptime_s, new.free_bytes, after)[:4]
    return [*known, heard, lost, dropped, f"{new.radio_restarts:,}"]


def table(rows: Iterable[list[str]]) -> list[str]:
    """Return lines of Markdown, which are aligned so that they read as well in a terminal."""
    cells = [list(COLUMNS), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells]


def duration(seconds: int) -> str:
    for unit, length_s in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds // length_s} {unit}"
    return f"{seconds} s"
