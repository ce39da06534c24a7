"""A tracker and a room sensor in Home Assistant for each tag."""

import hashlib
import json
import re
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rayfix.live.interfaces import Output
from rayfix.live.state import LiveState
from rayfix.mqtt.broker import Broker
from rayfix.mqtt.messages import level, root
from rayfix.outputs.mqtt import published_site
from rayfix.records import Event, Fix, Record, Run

if TYPE_CHECKING:
    from rayfix.site.schema import Site

BIRTH_TOPIC = "homeassistant/status"
AWAY = "not_home"
OUTSIDE = "outside"
REPEAT_S = 10
"""Whereabouts aren't retained, so they are repeated for whoever has just subscribed."""


class HomeAssistant(Output):
    """States change with the room, not with each fix, which would flood Home Assistant's recorder."""

    name = "Home Assistant"

    def __init__(self, state: LiveState, broker: Broker) -> None:
        self._state, self._broker = state, broker
        self._site = ""
        self._names: Mapping[str, str] = {}
        self._told: dict[str, str | None] = {}
        """The room that was last published, for each tag that is announced. "" is at home, in no room yet."""
        self._removed: set[str] = set()
        self._connections = 0
        self._repeat_at = time.monotonic() + REPEAT_S
        broker.subscribe([BIRTH_TOPIC], self._greet)

    def write(self, records: list[Record]) -> None:
        site = published_site(self._state, records, self._site) or ""
        if site != self._site:
            self._site, self._names, self._told = site, {}, {}
        if not site:
            return
        self._broker.set_status_topic(f"{root(site)}/status")  # the entities' availability
        if self._connections != self._broker.connections:
            self._connections = self._broker.connections
            for tag in self._told:
                self._announce(tag)
        for record in records:
            if isinstance(record, Fix):
                self._place(record)
            elif isinstance(record, Event) and record.kind == "away":
                self._tell(record.tag, AWAY)
            elif isinstance(record, Run) and not record.replay:
                self._follow(_names(self._state.site, [record, *self._state.equipment.runs()]))
        if time.monotonic() >= self._repeat_at:
            self._repeat_at = time.monotonic() + REPEAT_S
            self._repeat()

    def _greet(self, _topic: str, payload: bytes, _is_retained: bool) -> None:
        if payload == b"online":
            self._connections = 0

    def _follow(self, names: Mapping[str, str]) -> None:
        """Take up the listed tags. One that is listed no longer leaves Home Assistant, and its name the broker."""
        self._removed = (self._removed | self._names.keys()) - names.keys()
        for tag in self._names.keys() - names.keys():
            del self._told[tag]
            for component in self._entities(tag):
                self._broker.publish(self._config_topic(component, tag), "", reliable=True, retain=True)
        changed = [tag for tag, name in names.items() if self._names.get(tag) != name]
        self._names, self._told = names, dict.fromkeys(names) | self._told
        for tag in changed:
            self._announce(tag)

    def _place(self, fix: Fix) -> None:
        tag = self._state.tags.by_name.get(fix.tag)
        if not tag or self._state.tags.is_settled(tag, fix.time):
            is_new = self._told.get(fix.tag) in (None, "", AWAY)  # its first fixes may have no zone yet
            self._tell(fix.tag, fix.zone or ("" if is_new else self._roomless(fix)))
        elif self._told.get(fix.tag) in (None, "", AWAY):
            self._tell(fix.tag, tag.zone or fix.zone or "")

    def _repeat(self) -> None:
        state = self._state
        # Before its first fix could come, a tag isn't known to be away.
        has_listened = state.now() >= state.equipment.listening_since + REPEAT_S
        for name, told in self._told.items():
            tag = state.tags.by_name.get(name)
            if tag and tag.is_present:
                is_roomless = tag.fix and state.tags.is_settled(tag, tag.fix.time)
                self._publish(name, tag.zone or (self._roomless(tag.fix) if tag.fix and is_roomless else told or ""))
            elif told or has_listened:
                self._publish(name, AWAY)

    def _roomless(self, fix: Fix) -> str:
        site = self._state.site
        outline = next((floor.outline for floor in site.floors if floor.id == fix.floor), None) if site else None
        if outline and fix.x is not None:
            from shapely import Polygon, intersects_xy  # it needs NumPy, which `monitor` may not

            if not intersects_xy(Polygon(outline), fix.x, fix.y):
                return OUTSIDE
        return f"floor {fix.floor}"

    def _tell(self, tag: str, room: str) -> None:
        if tag in self._removed:  # a gateway has it until it goes away
            return
        if tag not in self._told:
            self._announce(tag)
        if self._told.get(tag) != room:
            self._publish(tag, room)

    def _publish(self, tag: str, room: str) -> None:
        self._told[tag] = room
        self._broker.publish(self._topic("presence", tag), AWAY if room == AWAY else "home")
        if room:
            self._broker.publish(self._topic("rooms", tag), room)

    def _announce(self, tag: str) -> None:
        key = self._key(tag)
        shared = {
            "availability_topic": f"{root(self._site)}/status",
            "device": {"identifiers": [key], "name": self._names.get(tag, tag), "manufacturer": "rayfix"},
            "origin": {"name": "rayfix"},
        }
        for component, own in self._entities(tag).items():
            config = json.dumps({**shared, **own, "unique_id": f"{key}_{component}"})
            self._broker.publish(self._config_topic(component, tag), config, retain=True)

    def _entities(self, tag: str) -> dict[str, dict[str, str | None]]:
        presence, room = self._topic("presence", tag), self._topic("rooms", tag)
        return {
            "device_tracker": {"name": None, "state_topic": presence, "source_type": "bluetooth_le"},
            "sensor": {"name": "Room", "state_topic": room, "icon": "mdi:floor-plan"},
        }

    def _config_topic(self, component: str, tag: str) -> str:
        return f"homeassistant/{component}/{self._key(tag)}/config"

    def _topic(self, kind: str, tag: str) -> str:
        return f"{root(self._site)}/{kind}/{level(tag)}"

    def _key(self, tag: str) -> str:
        """Home Assistant allows few characters in an id. The hash keeps apart names that differ only in others."""
        digest = hashlib.sha256(f"{self._site}\n{tag}".encode()).hexdigest()[:8]
        return re.sub(r"[^A-Za-z0-9_-]", "_", f"rayfix_{self._site}_{tag}_{digest}")


def _names(site: "Site | None", runs: list[Run]) -> dict[str, str]:
    return site.tag_names if site else {tag: tag for run in runs for tag in run.tags}
