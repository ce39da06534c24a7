"""rayfix's own topics and payloads."""

import json
import re
from typing import Any, NamedTuple
from urllib.parse import quote

from rayfix.records import Alert, Battery, Event, Fix
from rayfix.text import name_fault

_NOT_IN_A_LEVEL = re.compile("[/+#%\ufdd0-\ufdef]|[^\x00-\ufffd]")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can spell one, and nothing can store it
_NUMBERS = {"time", "x", "y", "radius", "age"}
_OPTIONAL = {"x", "y", "radius", "zone"}


class Sent(NamedTuple):
    """How much a host has published since it `started`."""

    started: float
    fixes: int
    events: int


def level(name: str) -> str:
    """Percent-encode whatever would split a topic, act as a wildcard, or make a broker hang up."""
    return _NOT_IN_A_LEVEL.sub(lambda found: quote(found[0], safe=""), name)


def root(site: str) -> str:
    return f"rayfix/{level(site)}"


def encode(site: str, record: Fix | Event | Battery | Alert) -> tuple[str, str]:
    """Return the topic and the payload."""
    if isinstance(record, Fix | Battery):
        leaf = f"{'tags' if isinstance(record, Fix) else 'batteries'}/{level(record.tag)}"
    else:
        leaf = "events" if isinstance(record, Event) else "alerts"
    return f"{root(site)}/{leaf}", json.dumps(record._asdict(), ensure_ascii=False)


def decode(topic: str, payload: bytes) -> Fix | Event:
    """Read another host's fix or event. Raise ValueError for anything else."""
    kind = Fix if topic.split("/")[2] == "tags" else Event
    data = json_object(payload)
    for key in kind._fields:
        if not _is_valid(key, data.get(key)):
            raise ValueError(f"bad {key}")
    record: Fix | Event = kind._make(data.get(key) for key in kind._fields)
    return record


def decode_sent(payload: bytes) -> Sent:
    data: dict[str, Any] = json_object(payload)
    if not all(is_number(data.get(key)) for key in Sent._fields):
        raise ValueError("bad counts")
    return Sent(data["started"], int(data["fixes"]), int(data["events"]))


def _is_valid(key: str, value: object) -> bool:
    if value is None:
        return key in _OPTIONAL
    if key == "kind":
        return value in ("enter", "leave", "away")
    if key in _NUMBERS:
        return is_number(value)
    return isinstance(value, str) and not name_fault(value) and not _HALF_A_CHARACTER.search(value)


def json_object(payload: bytes) -> dict[str, object]:
    try:
        data = json.loads(payload)
    except RecursionError as error:
        raise ValueError("nested too deeply") from error
    if not isinstance(data, dict):
        raise ValueError("not an object")
    return data


def is_number(value: object) -> bool:
    return (type(value) is int or type(value) is float) and abs(value) < 1e11  # which NaN isn't
