"""Readings from ESPresense nodes."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any

from rayfix import limits
from rayfix.enrolment.readers import Readers, is_reader_beacon
from rayfix.inputs.espresense_reports import Report
from rayfix.mqtt.messages import is_number, json_object
from rayfix.records import Battery, Gain, Health, Link, Stranger
from rayfix.text import name_fault, refuse_secret_ids

logger = logging.getLogger(__name__)

SUBSCRIPTIONS = ("espresense/devices/+/+", "espresense/rooms/+/status", "espresense/rooms/+/rx_adj_rssi")
BATTERY_EVERY_S = 60
MOST_WARNINGS = 20
LARGEST_GAIN_DB = 100
NODE_PREFIX = "node:"
"""Each node advertises, and has the others report it under its own name with this before it."""
NAME_PREFIX = "name:"
"""A tag whose id starts so is the device that has this name."""


class Nodes:
    """Reads ESPresense's topics. An unlisted device may be a passer-by: it is only offered to the site editor."""

    def __init__(self, anchors: Sequence[str], aliases: Mapping[str, str], readers: Readers | None = None) -> None:
        """`aliases` gives the tag for each id or address by which ESPresense may know one."""
        refuse_secret_ids(aliases.values())
        self._anchors = {spell(anchor): anchor for spell in (_plain, _slug, str) for anchor in anchors}
        self._tags = {_plain(alias): tag for alias, tag in aliases.items()} | dict(aliases)
        self._readers = readers or Readers(anchors)
        self._battery_at: dict[str, float] = {}
        self._warned: set[str] = set()

    def read(self, topic: str, payload: bytes, now: float) -> list[Report | Gain | Health | Battery | Stranger | Link]:
        _, kind, name, last = topic.split("/")
        node = name if kind == "rooms" else last
        anchor = self._anchor(node)
        if anchor is None:
            self._warn(f"ESPresense node {node[:64]!r} isn't an anchor here: to use it, add it to the site and retrain")
        if kind == "rooms":
            return _node_state(anchor, last, payload, now) if anchor else []
        fields: dict[str, Any] = json_object(payload)
        tag = self._tag(name, fields)
        rssi_dbm, gain_db = _signal(fields)
        if tag and anchor:
            report = Report(now, tag, anchor, rssi_dbm, is_mean=gain_db is not None or isinstance(rssi_dbm, float))
            return [report, *([] if gain_db is None else [Gain(anchor, gain_db)]), *self._battery(fields, tag, now)]
        if sender := self._sender(name, fields):
            return [Link(now, sender, anchor, rssi_dbm)] if anchor else []
        label = _name_of(fields)
        if name.startswith("irk:") and label:  # that id is a phone's key, so it is offered by its name
            name = NAME_PREFIX + label
        if name.startswith(("irk:", NODE_PREFIX)) or is_reader_beacon(name):
            return []
        return [Stranger(now, name, label, anchor or node, round(rssi_dbm))]

    def _anchor(self, node: str) -> str | None:
        return self._anchors.get(node) or self._anchors.get(_plain(node))

    def _sender(self, device: str, fields: dict[str, Any]) -> str | None:
        """Return the anchor that the device is, if it is one."""
        if device.startswith(NODE_PREFIX):
            return self._anchor(device.removeprefix(NODE_PREFIX))
        return self._readers.anchor(device, str(fields.get("mac", "")))

    def _tag(self, device: str, fields: dict[str, Any]) -> str | None:
        if not self._tags:
            self._warn("no tags are listed, so ESPresense's devices are ignored: add their ids to the site's [[tags]]")
        if device in self._tags:
            return self._tags[device]
        label = _name_of(fields)
        names = device, fields.get("mac"), f"irk:{fields.get('irk')}", label and NAME_PREFIX + label
        aliases = [alias for alias in names if isinstance(alias, str)]
        return next(filter(None, (self._tags.get(alias) or self._tags.get(_plain(alias)) for alias in aliases)), None)

    def _battery(self, report: dict[str, Any], tag: str, now: float) -> list[Battery]:
        if "mV" not in report and "batt" not in report:
            return []
        millivolts, percent = (round(report[key]) if is_number(report.get(key)) else None for key in ("mV", "batt"))
        if (millivolts is None and percent is None) or abs(now - self._battery_at.get(tag, 0)) < BATTERY_EVERY_S:
            return []
        self._battery_at[tag] = now
        return [Battery(now, tag, millivolts, percent)]

    def _warn(self, message: str) -> None:
        if message not in self._warned and len(self._warned) < MOST_WARNINGS:
            self._warned.add(message)
            logger.warning("%s", message)


def _node_state(anchor: str, setting: str, payload: bytes, now: float) -> list[Any]:
    if setting == "status":
        return [Health(now, anchor, payload == b"online")] if payload in (b"online", b"offline") else []
    # Version 3 tells its adjustment only here.
    return [Gain(anchor, _gain_db(float(payload)))] if payload else []


def _signal(fields: dict[str, Any]) -> tuple[float, int | None]:
    """Return what the antenna measured, and the receiver's gain if the report tells it.

    Versions 4 and 5 take the gain off `rssi`: the first sends it as `rxAdj`, the second sends `rawRssi` too.
    """
    rssi_dbm, adjustment_db, raw_dbm = fields.get("rssi", ""), fields.get("rxAdj"), fields.get("rawRssi")
    if not is_number(rssi_dbm) or not all(value is None or is_number(value) for value in (adjustment_db, raw_dbm)):
        raise ValueError("no RSSI")
    if raw_dbm is None and adjustment_db is not None:
        raw_dbm = rssi_dbm + adjustment_db
    if not limits.WEAKEST_DBM <= (rssi_dbm if raw_dbm is None else raw_dbm) <= limits.STRONGEST_DBM:
        raise ValueError("impossible RSSI")
    return (rssi_dbm, None) if raw_dbm is None else (raw_dbm, _gain_db(raw_dbm - rssi_dbm))


def _gain_db(adjustment_db: float) -> int:
    if not abs(adjustment_db) <= LARGEST_GAIN_DB:
        raise ValueError("impossible adjustment")
    return round(adjustment_db)


def _name_of(fields: dict[str, Any]) -> str | None:
    name = fields.get("name")
    return name if isinstance(name, str) and not name_fault(NAME_PREFIX + name) and "irk:" not in name else None


def aliases_of(tag: str, identities: Mapping[str, str], irk: bytes | None) -> dict[str, str]:
    """Return the ids and addresses under which nodes report a tag."""
    aliases = [tag, *([f"irk:{irk.hex()}"] if irk else [])]
    if mac := identities.get("mac"):
        aliases += [mac, f"known:{mac}"]
    if beacon := identities.get("ibeacon"):
        aliases += [f"iBeacon:{beacon}", f"altBeacon:{beacon}"]
    if uid := identities.get("eddystone"):
        aliases += [f"eddy:{uid}", f"eddy:{uid[:10]}{uid[8:]}"]  # nodes print the fifth byte twice
    return dict.fromkeys(aliases, tag)


def _slug(name: str) -> str:
    """Return a node's name as it writes it in topics."""
    return re.sub(r"\W+", "_", name, flags=re.ASCII).lower().strip("_")


def _plain(name: str) -> str:
    """Ignore case and punctuation. A dash between digits stays, so that iBeacon 1-23 isn't taken for 12-3."""
    return re.sub(r"(?!(?<=\d)-\d)[\W_]", "", name.lower())
