"""The numbers that stand for tags, anchors and places in the log's packed rows."""

import json
import math
import sqlite3
from collections.abc import Collection, Mapping

UNTIL_STEP_S = 600
"""A tag's `until` is rounded up to this, so that it is seldom written."""

TAG_NUMBER = "(SELECT tag_number FROM tag_numbers WHERE tag = ?)"
PLACE = "(SELECT place FROM places WHERE floor IS ? AND zone IS ?)"


def register_tags(database: sqlite3.Connection, newest: Mapping[str, float], names: Mapping[str, str]) -> None:
    """Number the tags that are new, and note each one's name and the time of its newest record."""
    database.executemany(
        """INSERT INTO tag_numbers VALUES (?1, (SELECT ifnull(max(tag_number), 0) + 1 FROM tag_numbers), ?2, ?3)
        ON CONFLICT (tag) DO UPDATE SET name = ifnull(?2, name), until = max(until, ?3)
        WHERE until < ?3 OR name IS NOT ifnull(?2, name)""",
        [(tag, names.get(tag), math.ceil(time / UNTIL_STEP_S) * UNTIL_STEP_S) for tag, time in newest.items()],
    )


def register_places(database: sqlite3.Connection, places: Collection[tuple[str, str | None]]) -> None:
    statement = f"INSERT INTO places (floor, zone) SELECT ?, ? WHERE {PLACE} IS NULL"
    database.executemany(statement, [place * 2 for place in places])


def tag_numbers(database: sqlite3.Connection, tags: Collection[str]) -> dict[str, int]:
    """They aren't remembered, since another program may erase a tag at any time."""
    query = "SELECT tag, tag_number FROM tag_numbers WHERE tag IN (SELECT value FROM json_each(?))"
    return dict(database.execute(query, [json.dumps(list(tags), ensure_ascii=False)]))


def anchor_numbers(database: sqlite3.Connection, anchors: Collection[str]) -> dict[str, int]:
    """Number the anchors that are new, and return the numbers of all."""
    database.executemany("INSERT OR IGNORE INTO anchor_numbers (anchor) VALUES (?)", zip(sorted(anchors)))
    return dict(database.execute("SELECT anchor, anchor_number FROM anchor_numbers"))
