"""Readings from ESPresense nodes."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any

from rayfix import limits
from rayfix.inputs.espresense_reports import Report
from rayfix.mqtt.messages import is_number, json_object
from rayfix.records import Battery, Health, RadioNews
from rayfix.text import refuse_secret_ids

logger = logging.getLogger(__name__)

SUBSCRIPTIONS = ("espresense/devices/+/+", "espresense/rooms/+/status")
BATTERY_EVERY_S = 60
MOST_WARNINGS = 20


class Nodes:
    """Reads ESPresense's topics. An unlisted device may be a passer-by: it is only offered to the site editor."""

    def __init__(self, anchors: Sequence[str], aliases: Mapping[str, str]) -> None:
        """`aliases` gives the tag for each id or address by which ESPresense may know one."""
        refuse_secret_ids(aliases.values())
        self._anchors = {spell(anchor): anchor for spell in (_plain, _slug, str) for anchor in anchors}
        self._tags = {_plain(alias): tag for alias, tag in aliases.items()} | dict(aliases)
        self._battery_at: dict[str, float] = {}
        self._warned: set[str] = set()

    def read(self, topic: str, payload: bytes, now: float) -> list[Report | Health | Battery | RadioNews]:
        _, kind, name, last = topic.split("/")
        node = name if kind == "rooms" else last
        anchor = self._anchors.get(node) or self._anchors.get(_plain(node))
        if anchor is None:
            self._warn(f"ESPresense node {node[:64]!r} isn't an anchor here: to use it, add it to the site and retrain")
        if kind == "rooms":
            return [Health(now, anchor, payload == b"online")] if anchor and payload in (b"online", b"offline") else []
        fields: dict[str, Any] = json_object(payload)
        tag = self._tag(name, fields)
        report = _report(fields, tag or name, anchor or node, now)
        if tag and anchor:
            return [report, *self._battery(fields, tag, now)]
        if name.startswith(("irk:", "node:")):  # the one id is a phone's key, and the other a node's own beacon
            return []
        return [RadioNews(now, {"stranger": name, "anchor": report.anchor, "rssi": round(report.rssi_dbm)})]

    def _tag(self, device: str, fields: dict[str, Any]) -> str | None:
        if not self._tags:
            self._warn("no tags are listed, so ESPresense's devices are ignored: add their ids to the site's [[tags]]")
        aliases = [alias for alias in (device, fields.get("mac"), f"irk:{fields.get('irk')}") if isinstance(alias, str)]
        return next(filter(None, (self._tags.get(alias) or self._tags.get(_plain(alias)) for alias in aliases)), None)

    def _battery(self, report: dict[str, Any], tag: str, now: float) -> list[Battery]:
        millivolts, percent = (round(report[key]) if is_number(report.get(key)) else None for key in ("mV", "batt"))
        if (millivolts is None and percent is None) or abs(now - self._battery_at.get(tag, 0)) < BATTERY_EVERY_S:
            return []
        self._battery_at[tag] = now
        return [Battery(now, tag, millivolts, percent)]

    def _warn(self, message: str) -> None:
        if message not in self._warned and len(self._warned) < MOST_WARNINGS:
            self._warned.add(message)
            logger.warning("%s", message)


def _report(fields: dict[str, Any], tag: str, anchor: str, now: float) -> Report:
    """Version 4 has taken its receiver's adjustment off the value. Version 3 hasn't, and doesn't send it."""
    rssi_dbm, adjustment_db = fields.get("rssi", ""), fields.get("rxAdj", 0)
    if not is_number(rssi_dbm) or not is_number(adjustment_db):
        raise ValueError("no RSSI")
    if not limits.WEAKEST_DBM <= rssi_dbm + adjustment_db <= limits.STRONGEST_DBM:
        raise ValueError("impossible RSSI")
    return Report(now, tag, anchor, rssi_dbm + adjustment_db, is_mean="rxAdj" in fields or isinstance(rssi_dbm, float))


def aliases_of(tag: str, identities: Mapping[str, str], irk: bytes | None) -> dict[str, str]:
    """Return the ids and addresses under which nodes report a tag."""
    aliases = [tag, *([f"irk:{irk.hex()}"] if irk else [])]
    if mac := identities.get("mac"):
        aliases += [mac, f"known:{mac}"]
    if beacon := identities.get("ibeacon"):
        aliases.append(f"iBeacon:{beacon}")
    if uid := identities.get("eddystone"):
        aliases += [f"eddy:{uid}", f"eddy:{uid[:10]}{uid[8:]}"]  # nodes print the fifth byte twice
    return dict.fromkeys(aliases, tag)


def _slug(name: str) -> str:
    """Return a node's name as it writes it in topics."""
    return re.sub(r"\W+", "_", name, flags=re.ASCII).lower().strip("_")


def _plain(name: str) -> str:
    """Ignore case and punctuation. A dash between digits stays, so that iBeacon 1-23 isn't taken for 12-3."""
    return re.sub(r"(?!(?<=\d)-\d)[\W_]", "", name.lower())
