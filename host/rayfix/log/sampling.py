"""A sample of a log's raw readings, taken in bounded time and memory however long the log is."""

import sqlite3
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd

from rayfix.log import reading_blocks
from rayfix.log.database import reading
from rayfix.log.reading_blocks import FOR_EVER_US, LONGEST_US

MOST_READINGS = 6_000_000
MOST_TRIES = 20_000
GOLDEN = (5**0.5 - 1) / 2


def sample_readings(path: Path) -> pd.DataFrame:
    """Return time, tag, anchor, rssi and health: all of a short log, or whole minutes from all over a long one."""
    with reading(path) as database:
        rows = np.vstack([np.zeros((0, 4), np.int64), *_sampled_blocks(database)])
        tags = dict(database.execute("SELECT tag_number, tag FROM tag_numbers"))
        anchors = dict(database.execute("SELECT anchor_number, anchor FROM anchor_numbers"))
        changes = database.execute("SELECT time, anchor, iif(up, 'up', 'down') FROM health").fetchall()
    tag, anchor = (pd.Series(rows[:, at], dtype="category").map(names) for at, names in [(1, tags), (2, anchors)])
    readings = pd.DataFrame({"time": rows[:, 0] / 1e6, "tag": tag, "anchor": anchor, "rssi": rows[:, 3]})
    if not changes:
        return readings
    return pd.concat([readings, pd.DataFrame(changes, columns=["time", "anchor", "health"])], ignore_index=True)


def _sampled_blocks(database: sqlite3.Connection) -> Iterator[np.ndarray]:
    is_long, left = reading_blocks.total(database) > MOST_READINGS, MOST_READINGS
    for start, end in _minutes(database) if is_long else [(-FOR_EVER_US // 2, FOR_EVER_US)]:
        for block in list(reading_blocks.overlapping(database, start, end)):
            rows = np.array(block.rows(), np.int64)
            yield (rows := rows[(rows[:, 0] >= start) & (rows[:, 0] < end)])
            left -= len(rows)
        if left <= 0:
            return


def _minutes(database: sqlite3.Connection) -> Iterator[tuple[int, int]]:
    """Give minutes that have readings, the newest first. However many are taken, they are evenly spread."""
    first, last = (database.execute(f"SELECT {end}(id) FROM reading_blocks").fetchone()[0] for end in ("min", "max"))
    seen = set()
    for share in islice(count(0, GOLDEN), MOST_TRIES):
        wanted = last - round(share % 1 * (last - first))
        (block,) = database.execute("SELECT max(id) FROM reading_blocks WHERE id <= ?", [wanted]).fetchone()
        if (minute := (block or first) // LONGEST_US) not in seen:
            seen.add(minute)
            yield minute * LONGEST_US, (minute + 1) * LONGEST_US
