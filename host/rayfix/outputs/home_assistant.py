"""Keep Home Assistant's entities up to date: each tag's whereabouts, each room's occupancy, health and alerts."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from rayfix.live.interfaces import Output
from rayfix.live.state import LiveState
from rayfix.mqtt.broker import Broker
from rayfix.outputs.home_assistant_entities import REPEAT_S, Configs, Entities
from rayfix.outputs.mqtt import published_site
from rayfix.records import Alert, Battery, Event, Fix, Health, Record, Run

if TYPE_CHECKING:
    from rayfix.site.outside import Outlines
    from rayfix.site.schema import Site

BIRTH_TOPIC = "homeassistant/status"
AWAY = "not_home"
OUTSIDE = "outside"
REVIEW_S = 1.0
MOST_LISTED = 20
"""Names or messages in an attribute. Home Assistant's recorder refuses attributes of over 16 kB."""


class HomeAssistant(Output):
    """Announces the entities, and publishes their states on a change: each fix would flood the recorder."""

    name = "Home Assistant"

    def __init__(self, state: LiveState, broker: Broker) -> None:
        self._state, self._broker = state, broker
        self._connections = 0
        self._repeat_at, self._review_at = time.monotonic() + REPEAT_S, 0.0
        self._begin("")
        broker.subscribe([BIRTH_TOPIC], self._greet)

    def write(self, records: list[Record]) -> None:
        site = published_site(self._state, records, self._entities.site) or ""
        if site != self._entities.site:
            self._begin(site)
        if not site:
            return
        self._broker.set_status_topic(self._entities.status_topic)  # the entities' availability
        if self._connections != self._broker.connections:
            self._connections = self._broker.connections
            self._send(self._announced)
        for record in records:
            if isinstance(record, Fix):
                self._place(record)
            elif isinstance(record, Event) and record.kind == "away":
                self._tell(record.tag, AWAY)
            elif isinstance(record, Run):
                self._follow(record)
            elif isinstance(record, Battery):
                self._take_battery(record)
            elif isinstance(record, Alert | Health):
                self._review_at = 0.0
        if self._run and self._state.site is not self._site:
            self._follow(self._run)
        if is_repeat := time.monotonic() >= self._repeat_at:
            self._repeat_at = time.monotonic() + REPEAT_S
            self._repeat()
        if is_repeat or time.monotonic() >= self._review_at:
            self._review_at = time.monotonic() + REVIEW_S
            self._review(is_repeat)

    def _begin(self, site: str) -> None:
        self._entities = Entities(site)
        self._run: Run | None = None
        self._site: Site | None = None
        self._outlines: Outlines | None = None
        self._names: Mapping[str, str] = {}
        self._zones: list[str] = []
        self._anchors: list[str] = []
        self._told: dict[str, str | None] = {}
        """The room that was last published, for each tag that is announced. "" is at home, in no room yet."""
        self._floors: dict[str, str] = {}
        self._batteries: dict[str, Battery] = {}
        self._removed: set[str] = set()
        self._announced: Configs = {}
        self._states: dict[tuple[str, str], dict[str, Any]] = {}

    def _greet(self, _topic: str, payload: bytes, _is_retained: bool) -> None:
        if payload == b"online":
            self._connections = 0

    def _follow(self, run: Run) -> None:
        """Take up the tags, zones and anchors. What is gone leaves Home Assistant, and its name the broker."""
        self._run, self._site, self._outlines = run, self._state.site, None
        site, runs, entities = self._site, [run, *self._state.equipment.runs()], self._entities
        self._zones = list(dict.fromkeys(zone for one in runs for zone in one.legend.zones))
        self._anchors = list(dict.fromkeys(anchor for one in runs for anchor in one.legend.anchors))
        gone: Configs = {}
        if not run.replay:
            names = site.tag_names if site else {tag: tag for one in runs for tag in one.tags}
            self._removed = (self._removed | self._names.keys()) - names.keys()
            for tag in self._names.keys() - names.keys():
                del self._told[tag]
                self._batteries.pop(tag, None)
                gone |= entities.of_battery(tag, tag, True, True)  # an earlier process may have announced it
            self._names, self._told = names, dict.fromkeys(names) | self._told
        configs, labels = entities.of_site(), site.anchor_names if site else {}
        for zone in self._zones:
            configs |= entities.of_zone(zone)
        for anchor in self._anchors:
            configs |= entities.of_anchor(anchor, labels.get(anchor, anchor))
        for tag in self._told:
            configs |= self._configs_of(tag)
        for topic in (self._announced | gone).keys() - configs.keys():
            self._announced.pop(topic, None)
            self._broker.publish(topic, "", reliable=True, retain=True)
        self._announce(configs)

    def _configs_of(self, tag: str) -> Configs:
        name, legend = self._names.get(tag, tag), self._run.legend if self._run else None
        has_floors, has_position = bool(legend and len(legend.floors) > 1), bool(legend and legend.has_position)
        configs = self._entities.of_tag(tag, name, has_floors, has_position, self._state.timing_s()[0])
        if battery := self._batteries.get(tag):
            configs |= self._entities.of_battery(tag, name, battery.percent is not None, battery.millivolts is not None)
        return configs

    def _announce(self, configs: Configs) -> None:
        self._send({topic: config for topic, config in configs.items() if self._announced.get(topic) != config})
        self._announced |= configs

    def _send(self, configs: Configs) -> None:
        for topic, config in configs.items():
            self._broker.publish(topic, json.dumps(config), retain=True)

    def _take_battery(self, battery: Battery) -> None:
        """Merge it with what is known, since a tag may send its percentage and its voltage in separate frames."""
        if battery.tag in self._told:
            known = {key: value for key, value in battery._asdict().items() if value is not None}
            self._batteries[battery.tag] = self._batteries.get(battery.tag, battery)._replace(**known)
            self._announce(self._configs_of(battery.tag))

    def _place(self, fix: Fix) -> None:
        tag = self._state.tags.by_name.get(fix.tag)
        is_new = self._told.get(fix.tag) in (None, "", AWAY)  # its first fixes may have no zone yet
        if not tag or self._state.tags.is_settled(tag, fix.time):
            self._tell(fix.tag, fix.zone or ("" if is_new else self._roomless(fix)))
        elif is_new:
            self._tell(fix.tag, tag.zone or fix.zone or "")
        else:
            return
        self._floors[fix.tag] = fix.floor

    def _repeat(self) -> None:
        state = self._state
        for name, told in self._told.items():
            tag = state.tags.by_name.get(name)
            if tag and tag.is_present:
                is_roomless = tag.fix and state.tags.is_settled(tag, tag.fix.time)
                self._publish(name, tag.zone or (self._roomless(tag.fix) if tag.fix and is_roomless else told or ""))
            elif told or self._has_listened():
                self._publish(name, AWAY)

    def _has_listened(self) -> bool:
        """Say whether the anchors have listened long enough for an unheard tag to be called away."""
        return self._state.now() >= self._state.equipment.listening_since + REPEAT_S

    def _roomless(self, fix: Fix) -> str:
        if self._site and not self._outlines:
            from rayfix.site.outside import Outlines  # it needs NumPy, which `monitor` may not

            self._outlines = Outlines(self._site)
        return OUTSIDE if self._outlines and self._outlines.is_outside(fix) else f"floor {fix.floor}"

    def _tell(self, tag: str, room: str) -> None:
        if tag in self._removed:  # a gateway has it until it goes away
            return
        if tag not in self._told:
            self._announce(self._configs_of(tag))
        if self._told.get(tag) != room:
            self._publish(tag, room)

    def _publish(self, tag: str, room: str) -> None:
        self._told[tag], self._review_at = room, 0.0
        self._broker.publish(self._entities.topic("presence", tag), AWAY if room == AWAY else "home")
        if room:
            self._broker.publish(self._entities.topic("rooms", tag), room)

    def _review(self, is_repeat: bool) -> None:
        """Publish the states that have changed, or all."""
        states = {(kind, name): state for kind, name, state in self._current_states()}
        for key, state in states.items():
            if is_repeat or state != self._states.get(key):
                self._broker.publish(self._entities.topic(*key), json.dumps(state))
        self._states = states

    def _current_states(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        messages: defaultdict[str | None, list[str]] = defaultdict(list)
        for alert in (alerts := self._state.active_alerts()):
            messages[alert.tag].append(alert.message)
        yield "states", "site", _listing("alerts", [alert.message for alert in alerts])
        for anchor in self._anchors:
            known = self._state.equipment.anchors.get(anchor)
            yield "states/anchors", anchor, {"state": known.status if known else "unknown"}
        floor_names = {floor.id: floor.name for floor in self._site.floors if floor.name} if self._site else {}
        occupants: defaultdict[str | None, list[str]] = defaultdict(list)
        for tag, room in self._told.items():
            occupants[room].append(self._names.get(tag, tag))
            floor, battery = AWAY if room == AWAY else self._floors.get(tag), self._batteries.get(tag)
            details = {"floor": floor and floor_names.get(floor, floor), **_listing("alerts", messages.get(tag, []))}
            details |= {"percent": battery and battery.percent, "millivolts": battery and battery.millivolts}
            yield "states/tags", tag, details
        # A room isn't called empty, which would switch its lights off at each start, while a tag may yet be in it.
        is_complete = self._has_listened() and "" not in occupants
        for zone in self._zones:
            if zone in occupants or is_complete or ("states/zones", zone) in self._states:
                yield "states/zones", zone, _listing("tags", sorted(occupants.get(zone, [])))


def _listing(key: str, items: list[str]) -> dict[str, Any]:
    return {key: items[:MOST_LISTED], "count": len(items)}
