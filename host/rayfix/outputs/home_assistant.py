"""A tracker and a room sensor in Home Assistant for each tag."""

import hashlib
import json
import re
import time
from collections.abc import Mapping

from rayfix.mqtt.broker import Broker
from rayfix.mqtt.messages import level, root
from rayfix.records import Event, Fix, Record

BIRTH_TOPIC = "homeassistant/status"
AWAY = "not_home"
REPEAT_S = 10
"""Whereabouts aren't retained, so they are repeated for whoever has just subscribed."""


class HomeAssistant:
    """States change with the room, not with each fix, which would flood Home Assistant's recorder."""

    def __init__(self, broker: Broker, site: str) -> None:
        self._broker = broker
        self._site = site
        self._names: Mapping[str, str] = {}
        self._rooms: dict[str, str | None] = {}
        self._removed: set[str] = set()
        self._repeat_at = 0.0

    def follow(self, names: Mapping[str, str]) -> None:
        """Take up the listed tags. One that is listed no longer leaves Home Assistant, and its name the broker."""
        self._removed = (self._removed | self._names.keys()) - names.keys()
        for tag in self._names.keys() - names.keys():
            del self._rooms[tag]
            for component in self._entities(tag):
                self._broker.publish(self._config_topic(component, tag), "", reliable=True, retain=True)
        changed = [tag for tag, name in names.items() if self._names.get(tag) != name]
        self._names, self._rooms = names, dict.fromkeys(names) | self._rooms
        for tag in changed:
            self._announce(tag)

    def announce_all(self) -> None:
        for tag in self._rooms:
            self._announce(tag)
        # Before its first fix could come, a tag isn't known to be away.
        self._repeat_at = time.monotonic() + REPEAT_S

    def update(self, records: list[Record]) -> None:
        for record in records:
            if isinstance(record, Fix):
                self._move(record.tag, record.zone or f"floor {record.floor}")
            elif isinstance(record, Event) and record.kind == "away":
                self._move(record.tag, None)
        if time.monotonic() >= self._repeat_at:
            self._repeat_at = time.monotonic() + REPEAT_S
            for tag in self._rooms:
                self._tell(tag)

    def _move(self, tag: str, room: str | None) -> None:
        if tag in self._removed:  # a gateway has it until it goes away
            return
        if tag not in self._rooms:
            self._announce(tag)
        if self._rooms.setdefault(tag, None) != room:
            self._rooms[tag] = room
            self._tell(tag)

    def _tell(self, tag: str) -> None:
        room = self._rooms[tag]
        self._broker.publish(self._topic("presence", tag), "home" if room else AWAY)
        self._broker.publish(self._topic("rooms", tag), room or AWAY)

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
