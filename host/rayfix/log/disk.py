"""Whether the log's disk will soon be full."""

import math
import shutil
import sqlite3
from pathlib import Path
from typing import NamedTuple

RESERVE_BYTES = 200e6
WARNING_DAYS = 7
RECOVERY = 1.25
"""A disk that was nearly full must have this much more than it needs, so that the alert doesn't come and go."""


class DiskSpace(NamedTuple):
    free_bytes: int
    needed_bytes: float
    """A reserve, and what the log will grow by in `WARNING_DAYS`."""

    @property
    def is_low(self) -> bool:
        return self.free_bytes < self.needed_bytes

    @property
    def is_ample(self) -> bool:
        return self.free_bytes >= RECOVERY * self.needed_bytes

    @property
    def message(self) -> str:
        free = f"{self.free_bytes / 1e6:,.0f} MB"
        if not self.is_low:
            return f"The log's disk has room again: {free} is free"
        return f"The log's disk will soon be full: {free} is free. Free some space, or keep less with --keep-days"


def measure(database: sqlite3.Connection, path: Path, keep_days: float | None, now: float) -> DiskSpace:
    """Take the log to grow as it has on average, until retention stops that. A restart changes nothing in this."""
    (began,) = database.execute("SELECT ifnull(min(started), ?) FROM runs WHERE replay IS NULL", [now]).fetchone()
    age_days = max(0.0, (now - began) / 86_400)
    growing_days = max(0.0, min(WARNING_DAYS, (keep_days or math.inf) - age_days))
    growth_bytes = path.stat().st_size / max(1.0, age_days) * growing_days
    return DiskSpace(shutil.disk_usage(path.resolve().parent).free, RESERVE_BYTES + growth_bytes)
