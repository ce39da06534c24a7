"""Describe a site's entities in the terms of Home Assistant's MQTT discovery."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from rayfix.mqtt.messages import level, root

REPEAT_S = 10
"""States aren't retained, so they are repeated for whoever has just subscribed."""
EXPIRE_S = 35

Configs = dict[str, dict[str, Any]]
"""Discovery messages, by their topics."""

_OFF_BY_DEFAULT = {"enabled_by_default": False}
_DIAGNOSTIC = {"entity_category": "diagnostic"}
_COUNT = "{{ value_json['count'] }}"
_ANY = "{{ 'ON' if value_json['count'] else 'OFF' }}"
# Home Assistant counts a person as in a zone by `in_zones`, which its MQTT tracker leaves empty if it has no latitude.
_IN_ZONES = "{{ {'in_zones': ['zone.home'] if value == 'home' else []} | to_json }}"
_ALERT_EVENT = "{{ dict(value_json, event_type='raised' if value_json.active else 'cleared') | to_json }}"


@dataclass(frozen=True)
class Entities:
    """Builds one site's discovery messages.

    Whereabouts are unavailable while no anchor listens. Alerts and health report that outage, so they only expire.
    """

    site: str

    def topic(self, kind: str, name: str) -> str:
        return f"{root(self.site)}/{kind}/{level(name)}"

    @property
    def status_topic(self) -> str:
        return f"{root(self.site)}/status"

    def of_site(self) -> Configs:
        alerts = _list_of(self.topic("states", "site"), "alerts") | {"expire_after": EXPIRE_S}
        event = {
            "state_topic": f"{root(self.site)}/alerts",
            "value_template": _ALERT_EVENT,
            "event_types": ["raised", "cleared"],
        }
        return self._configs(
            self._key(),
            self._site_device(),
            {
                "sensor/alerts": alerts | {"name": "Alerts", "icon": "mdi:alert", "value_template": _COUNT},
                "event/alert": event | {"name": "Alert", "icon": "mdi:alert"},
            },
        )

    def of_anchor(self, anchor: str, name: str) -> Configs:
        health = {
            "name": name,
            "state_topic": self.topic("states/anchors", anchor),
            "value_template": "{{ {'up': 'ON', 'down': 'OFF'}.get(value_json.state) }}",
            "device_class": "connectivity",
            "expire_after": EXPIRE_S,
        }
        key = self._key("anchor", anchor)
        return self._configs(key, self._site_device(), {"binary_sensor/health": health | _DIAGNOSTIC})

    def of_zone(self, zone: str) -> Configs:
        key, tags = self._key("zone", zone), _list_of(self.topic("states/zones", zone), "tags") | self._available()
        # Home Assistant would name them by both the area and the device, as in kitchen_kitchen_occupancy.
        occupancy = {"device_class": "occupancy", "default_entity_id": f"binary_sensor.{zone}_occupancy"}
        count = {"name": "Tags", "default_entity_id": f"sensor.{zone}_tags"} | _OFF_BY_DEFAULT
        entities = {
            "binary_sensor/occupancy": tags | occupancy | {"value_template": _ANY},
            "sensor/tags": tags | count | {"value_template": _COUNT},
        }
        return self._configs(key, self._device(key, zone) | {"suggested_area": zone}, entities)

    def of_tag(self, tag: str, name: str, has_floors: bool, has_position: bool, period_s: float) -> Configs:
        presence, details = self.topic("presence", tag), self.topic("states/tags", tag)
        tracker = {"name": None, "state_topic": presence, "source_type": "bluetooth_le"}
        tracker |= {"json_attributes_topic": presence, "json_attributes_template": _IN_ZONES}
        floor = {"name": "Floor", "icon": "mdi:home-floor-1", "enabled_by_default": has_floors}
        places: Configs = {
            "device_tracker": tracker,
            "sensor": {"name": "Room", "state_topic": self.topic("rooms", tag), "icon": "mdi:floor-plan"},
            "sensor/floor": floor | _field(details, "floor"),
        }
        for axis in "xy" if has_position else "":
            position = {"name": axis.upper(), "unit_of_measurement": "m", "suggested_display_precision": 1}
            position |= {"icon": f"mdi:axis-{axis}-arrow", "expire_after": round(EXPIRE_S + period_s)}
            places[f"sensor/{axis}"] = position | _field(self.topic("tags", tag), axis) | _OFF_BY_DEFAULT
        alert = {"name": "Alert", "device_class": "problem", "value_template": _ANY, "expire_after": EXPIRE_S}
        entities = {kind: own | self._available() for kind, own in places.items()}
        return self._of_tag(tag, name, entities | {"binary_sensor/alert": alert | _list_of(details, "alerts")})

    def of_battery(self, tag: str, name: str, has_percent: bool, has_millivolts: bool) -> Configs:
        details, shared = (
            self.topic("states/tags", tag),
            _DIAGNOSTIC | self._available() | {"state_class": "measurement"},
        )
        entities = {}
        if has_percent:
            percent = {"device_class": "battery", "unit_of_measurement": "%"}
            entities["sensor/battery"] = shared | percent | _field(details, "percent")
        if has_millivolts:  # it changes with nearly every report
            voltage = {"name": "Battery voltage", "device_class": "voltage", "unit_of_measurement": "mV"}
            entities["sensor/voltage"] = shared | voltage | _field(details, "millivolts")
            entities["sensor/voltage"]["enabled_by_default"] = not has_percent
        return self._of_tag(tag, name, entities)

    def _of_tag(self, tag: str, name: str, entities: Configs) -> Configs:
        return self._configs(key := self._key(tag), self._device(key, name), entities)

    def _configs(self, key: str, device: dict[str, Any], entities: Configs) -> Configs:
        """Return a device's messages. The keys of `entities` are COMPONENT, or COMPONENT/WORD where it has several."""
        configs = {}
        for kind, own in entities.items():
            component, _, word = kind.partition("/")
            topic = "/".join(filter(None, ["homeassistant", component, key, word, "config"]))
            configs[topic] = own | {"unique_id": f"{key}_{word or component}", "device": device}
            configs[topic]["origin"] = {"name": "rayfix"}
        return configs

    def _available(self) -> dict[str, Any]:
        return {"availability_topic": self.status_topic}

    def _site_device(self) -> dict[str, Any]:
        return self._device(self._key(), f"rayfix {self.site}")

    def _device(self, key: str, name: str) -> dict[str, Any]:
        return {"identifiers": [key], "name": name, "manufacturer": "rayfix"}

    def _key(self, *names: str) -> str:
        """Return an id of the characters that Home Assistant allows. A hash keeps apart names that differ in others."""
        digest = hashlib.sha256("\n".join([self.site, *names]).encode()).hexdigest()[:8]
        return re.sub(r"[^A-Za-z0-9_-]", "_", "_".join(["rayfix", self.site, *names, digest]))


def _field(topic: str, key: str) -> dict[str, Any]:
    return {"state_topic": topic, "value_template": f"{{{{ value_json.{key} }}}}"}


def _list_of(topic: str, key: str) -> dict[str, Any]:
    """Give an entity this list as an attribute."""
    template = f"{{{{ {{'{key}': value_json.{key}}} | to_json }}}}"
    return {"state_topic": topic, "json_attributes_topic": topic, "json_attributes_template": template}
