"""What to do about a key of site.toml that its table doesn't have."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Any, get_args

from rayfix.site.alerts import AlertRule, keys_of
from rayfix.site.fields import Table
from rayfix.site.schema import Site

# What people write for a key, where spelling alone wouldn't lead there.
_OTHER_WORDS = {
    "seconds": "minutes delay duration for after timeout hold_off holdoff",
    "hours": "time times from to until start end between schedule night",
    "days": "weekdays",
    "zone": "room area",
    "zones": "rooms areas",
    "home": "home_zone room zone",
    "when": "kind type event",
    "time_zone": "tz",
}
_SETTINGS = ("frequency_mhz", "tag_height", "period", "away_after", "simulated", "time_zone")


def explain_unknown_key(data: Any, place: Sequence[int | str]) -> str:
    """`place` leads to the key, as ("alerts", 3, "minutes") does."""
    *path, key = place
    table: type[Table] = Site
    for step in path:
        data, table = data[step], _table_in(table.model_fields[step].annotation) if isinstance(step, str) else table
    own = keys_of(data.get("when")) if table is AlertRule else list(table.model_fields)
    if key in _SETTINGS:
        return f"{key!r} doesn't belong in this table: move it above the first table"
    if guess := _closest(str(key), own):
        return f"unknown key {key!r}: did you mean {guess!r}?"
    if guess := _closest(str(key), _SETTINGS):
        return f"unknown key {key!r}: did you mean {guess!r}, above the first table?"
    return f"unknown key {key!r}: remove it, or use one of {', '.join(own)}"


def _table_in(annotation: Any) -> Any:
    """Return the table that a field holds, whether one, several or none."""
    return _table_in(get_args(annotation)[0]) if get_args(annotation) else annotation


def _closest(key: str, known: Iterable[str]) -> str | None:
    key, known = key.lower().replace("-", "_"), list(known)
    meant = [name for name in known if key in _OTHER_WORDS.get(name, "").split()]
    return next(iter(meant + difflib.get_close_matches(key, known, 1, 0.7)), None)
