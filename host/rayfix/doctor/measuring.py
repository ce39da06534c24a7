"""Measure the board on USB and, through a gateway, each of its members."""

import platform
import time
from importlib.metadata import version
from typing import Any

from rayfix.deploy.confirming import member_summaries
from rayfix.device.lending import borrowed
from rayfix.device.ports import open_port
from rayfix.doctor.figures import board_row, member_row, table
from rayfix.doctor.health import ask_for_report
from rayfix.enrolment.conversation import Conversation
from rayfix_firmware.radio import packets, reporter

MEASURING_S = reporter.STATUS_MS // 1000
LONGEST_S = 2 * MEASURING_S
"""A member that loses many packets is late with its status, and its figures matter most."""

Reports = dict[tuple[int, int], dict[str, Any]]
"""By role and number."""


def measure_gateway(gateway: Conversation) -> list[str]:
    """Return a report that names no tag and holds no address or secret."""
    beat = gateway.heartbeat
    rows = [board_row("gateway", f"{beat.firmware}, {beat.runtime}", beat.uptime_s, beat.free_bytes or 0, beat.facts)]
    if gateway.has_radios and (before := _members(gateway)):
        for (role, number), after in sorted(_next_statuses(gateway, before).items()):
            name = gateway.run.legend.anchors[number] if role == packets.READER else f"tag {number + 1}"
            rows += filter(None, [member_row(name, before.get((role, number), {}), after)])
    drops = ", ".join(f"{cause} {count:,}" for cause, count in beat.drops.items()) or "nothing"
    return [*_report(rows), "", f"Since it started, the gateway has dropped: {drops}"]


def measure_member(port: str, summary: dict[str, Any]) -> list[str]:
    """Return the same for the reader or tag on a port, given a summary that it has just printed."""
    if "status" not in summary:
        return _report([board_row("this board", summary["firmware"], None, summary.get("free", 0), summary)])
    latest, deadline = summary, time.monotonic() + MEASURING_S
    with borrowed(port), open_port(port, timeout_s=0.5) as connection:
        for latest in member_summaries(connection):  # noqa: B007
            if time.monotonic() > deadline:
                break
    return _report(list(filter(None, [member_row("this board", summary, latest)])))


def _next_statuses(gateway: Conversation, before: Reports) -> Reports:
    """Wait until each member that is still in touch has sent its status again."""
    for _ in range(LONGEST_S):
        gateway.wait(1)
        after = _members(gateway)
        if all(report["status"] != before[member]["status"] for member, report in after.items() if member in before):
            break
    return after


def _members(gateway: Conversation) -> Reports:
    """Return the reports of those that are in touch."""
    return {tuple(item["member"]): item for item in ask_for_report(gateway) if "board" in item}


def _report(rows: list[list[str]]) -> list[str]:
    host = f"rayfix {version('rayfix')}, Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    return [host, "", *table(rows)]
