"""Counts of what this process has dropped since it started, for /metrics. A gateway's are in its heartbeats."""

import threading
from typing import Literal, get_args

Cause = Literal[
    "log_unwritable",
    "output_behind",
    "mqtt_lost",
    "mqtt_unreadable",
    "readings_refused",
    "webhook",
    "event_stream",
    "terminal_blocked",
]

totals: dict[Cause, int] = dict.fromkeys(get_args(Cause), 0)
_lock = threading.Lock()


def count_drops(cause: Cause, count: int = 1) -> int:
    """Add to a total, and return `count`."""
    with _lock:
        totals[cause] += count
    return count
