"""The live state of tags: which are present, and in what zone. Every event that leaves a session is decided here."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from rayfix.live.equipment import NEVER, Equipment
from rayfix.live.holding import Hold
from rayfix.records import Event, Fix, Reading, Record

UNCERTAINTY_M_PER_S = 1.0
"""A fix is taken to be this much less sure for each second that its tag hasn't been heard: a walking pace."""
ROOM_RADIUS_M = 3.0
MARGIN = 0.8
"""A gateway takes a tag over only if its uncertainty is this fraction of the owner's, so that none flaps."""
STILL_PRESENT_S = 10.0
SETTLING_S = 10.0
"""A new track's zones mean little: not every anchor has reported yet, and the filter has no history."""
UNDECIDED_S = 60.0
"""A new track has no zone until there is evidence for one. Only after this long does that mean that the tag left."""
HEARING_S = 10.0
"""The anchors that were hearing a tag are those of its last readings, over this long."""
LATE_FIX_S = 30.0
LONGEST_GAP_S = 600
"""A tag that is in the same zone before and after an outage this short is taken to have stayed there."""
FORGET_AFTER_S = 600
RECENT_READINGS = 200


@dataclass
class TagState:
    gateway: str
    """Its owner: the one that is surest of it."""
    seen_at: float
    """When any word of it last came, by this computer's clock."""
    is_present: bool = False
    fix: Fix | None = None
    zone: str | None = None
    """As the events have told it. It stands while the tag can't be heard, and while a new track settles."""
    since: float = -math.inf
    known_at: float = -math.inf
    """It was in `zone` from `since` until at least then."""
    track_began: float = NEVER
    settles_at: float = NEVER
    readings: deque[Reading] = field(default_factory=partial(deque, maxlen=RECENT_READINGS))
    fixes: dict[str, Fix] = field(default_factory=dict)
    """The newest from each gateway that still has it."""
    spoken_for_until: float = -math.inf
    """The time of the last owner's last fix."""
    hold: Hold | None = None
    fed_at: float = -math.inf
    """When the host last had a reading of it for a gateway, or may have missed one. A busy host drops some."""
    _anchors: tuple[Reading | None, set[str]] = field(default_factory=lambda: (None, set()))

    @property
    def awaits_new_model(self) -> bool:
        return bool(self.hold and not self.hold.first)

    def anchors(self) -> set[str]:
        """Return the anchors that were hearing it last. Throughout an outage they are asked for at every tick."""
        readings = list(self.readings)
        if not readings:
            return set()
        last, anchors = self._anchors
        if last is not readings[-1]:
            anchors = {reading.anchor for reading in readings if reading.time > readings[-1].time - HEARING_S}
            self._anchors = readings[-1], anchors
        return anchors


class Tags:
    """Merges the gateways' fixes and events, and withholds the events that say nothing about the tag."""

    def __init__(self, equipment: Equipment) -> None:
        self.by_name: dict[str, TagState] = {}
        self._equipment = equipment
        self._adopted: str | None = None
        self._resumed_at = -math.inf

    def note_fed(self, readings: Iterable[Reading], now: float) -> None:
        for name in {reading.tag for reading in readings if reading.anchor in self._equipment.anchors}:
            if tag := self.by_name.get(name):
                tag.fed_at = now

    def note_stall(self, now: float) -> None:
        """The host has stood still until now, and only a gateway's own readers have listened."""
        self._resumed_at = now
        for tag in self.by_name.values():
            gateway = self._equipment.gateways.get(tag.gateway)
            if tag.fed_at > -math.inf or not (gateway and gateway.readers):
                tag.fed_at = now

    def hear(self, gateway: str, reading: Reading, now: float) -> None:
        tag = self._tag(reading.tag, gateway, now)
        tag.seen_at = now
        tag.readings.append(reading)

    def take_fix(self, gateway: str, fix: Fix, now: float) -> list[Record]:
        tag = self._tag(fix.tag, gateway, now)
        tag.fixes[gateway], tag.seen_at = fix, now
        if gateway != tag.gateway:
            held = tag.fixes.get(tag.gateway)
            if held and (fix.time < held.time or _uncertainty_m(fix, fix) >= MARGIN * _uncertainty_m(held, fix)):
                return []
            tag.gateway, tag.spoken_for_until = gateway, held.time if held else -math.inf
        tag.is_present = True
        if tag.settles_at == NEVER and not fix.age and not self._is_backlog(gateway, fix.time) and self.can_hear(tag):
            tag.track_began, tag.settles_at = fix.time, fix.time + UNDECIDED_S
        if tag.settles_at < NEVER and (fix.zone or not tag.zone):
            tag.settles_at = min(tag.settles_at, tag.track_began + SETTLING_S)
        if tag.hold and (tag.hold.first or fix.time >= tag.settles_at):
            held = tag.hold.applied(fix, (one for one in tag.readings if one.time >= tag.track_began))
            fix, tag.hold = held or fix, tag.hold if held else None
        is_news = self.is_settled(tag, fix.time) and min(fix.time, now) >= tag.known_at
        events = _move(tag, fix.tag, fix.zone, fix.time, now) if is_news else []
        if fix.time <= tag.spoken_for_until:
            return events
        tag.fix, tag.spoken_for_until = fix, -math.inf
        return [*events, fix]

    def take_event(self, gateway: str, event: Event, now: float, away_after_s: float) -> list[Record]:
        tag = self._tag(event.tag, gateway, now)
        # Another host has judged its own events, and a replay's are the file's.
        is_final = self._is_exact(gateway, event.time) or self._is_remote(gateway)
        # A gateway that the host's readings didn't reach gives up a tag that is there. Its fixes tell of real moves.
        is_heard = not is_final and event.time < tag.fed_at + away_after_s / 2
        if event.kind == "away":
            tag.fixes.pop(gateway, None)
            if any(fix.time > event.time - STILL_PRESENT_S for fix in tag.fixes.values()):
                return []  # the next of those fixes takes the tag over, if it hasn't already
            if not tag.is_present and tag.known_at > -math.inf:
                return []  # it has been sent away already
            due_at = self._equipment.hearing_since(gateway, tag.anchors()) + away_after_s
            if is_final or (event.time >= due_at and not is_heard):
                return _send_away(tag, event.tag, event.time, now)
            tag.settles_at = NEVER
            return []
        if not tag.is_present:
            tag.gateway = gateway
        if gateway != tag.gateway or tag.awaits_new_model or not (is_final or event.time >= tag.settles_at):
            return []
        if event.kind == "enter":
            tag.is_present, tag.seen_at = True, now
            return _move(tag, event.tag, event.zone, event.time, now)
        if tag.known_at == -math.inf:  # it entered before this session began
            tag.zone = event.zone
        return _move(tag, event.tag, None, event.time, now) if tag.zone == event.zone and not is_heard else []

    def is_settled(self, tag: TagState, time: float) -> bool:
        """Return whether the zone of a fix at this time counts."""
        return time >= tag.settles_at or (self._is_exact(tag.gateway, time) and not tag.awaits_new_model)

    def can_hear(self, tag: TagState) -> bool:
        return self._equipment.hearing_since(tag.gateway, tag.anchors()) < NEVER

    def listened_for_since(self, tag: TagState) -> float:
        """Return since when the host would have learnt of it, had the tag been there."""
        equipment = self._equipment
        hearing_since = equipment.hearing_since(tag.gateway, tag.anchors())
        return max(hearing_since, equipment.in_contact_since(tag.gateway), self._resumed_at, tag.fed_at)

    def hold_through(self, model: str) -> None:
        """When a gateway starts to run this model, keep each tag in its zone until it moves."""
        self._adopted = model

    def restart_tracks(self, gateway: str, model: str | None = None) -> None:
        """A gateway has begun anew. A tag that was held under the same model is held until its new track moves."""
        is_adopted = model == self._adopted
        if is_adopted:
            self._adopted = None
        for tag in self.by_name.values():
            tag.fixes.pop(gateway, None)
            if tag.gateway == gateway:
                tag.settles_at = NEVER
                if tag.hold and tag.hold.model != model:
                    tag.hold = None
                if model and tag.is_present and tag.fix and (is_adopted or (tag.hold and tag.hold.first)):
                    tag.hold = Hold(model, tag.fix._replace(zone=tag.zone), tag.readings)

    def hold_unheard(self) -> None:
        """Keep the zone of each tag whose anchors have all stopped listening."""
        for tag in self.by_name.values():
            if tag.settles_at < NEVER and not self.can_hear(tag):
                tag.settles_at = NEVER

    def expire(self, now: float, away_after_s: float, period_s: float) -> list[tuple[str, list[Record]]]:
        """Send away the tags that their gateway has stopped reporting, once it has listened for `away_after_s`."""
        gone = []
        for name, tag in self.by_name.items():
            is_dropped = not tag.fixes and not self._is_remote(tag.gateway)
            patience_s = away_after_s if is_dropped else max(away_after_s, period_s + LATE_FIX_S)
            is_overdue = tag.is_present and now > tag.seen_at + patience_s
            if is_overdue and now >= self.listened_for_since(tag) + away_after_s + period_s:
                gone.append((tag.gateway, _send_away(tag, name, round(now, 3), now)))
        return gone

    def forget_old(self, now: float) -> None:
        oldest = now - FORGET_AFTER_S
        for name in [name for name, tag in self.by_name.items() if tag.seen_at < oldest and not tag.is_present]:
            del self.by_name[name]

    def shift(self, by_s: float) -> None:
        self._resumed_at += by_s
        for tag in self.by_name.values():
            tag.fed_at += by_s
            tag.seen_at, tag.since, tag.known_at = tag.seen_at + by_s, tag.since + by_s, tag.known_at + by_s
            tag.track_began, tag.settles_at = tag.track_began + by_s, tag.settles_at + by_s

    def _tag(self, name: str, gateway: str, now: float) -> TagState:
        return self.by_name.get(name) or self.by_name.setdefault(name, TagState(gateway, now))

    def _is_remote(self, gateway: str) -> bool:
        return gateway in self._equipment.gateways and self._equipment.gateways[gateway].is_remote

    def _is_exact(self, gateway: str, time: float) -> bool:
        """Return whether there is nothing to correct: in a replay, or in what a board found with its own readers."""
        if not (known := self._equipment.gateways.get(gateway)):
            return True
        return bool(known.run and (known.run.replay or (time <= known.run.time and known.readers)))

    def _is_backlog(self, gateway: str, time: float) -> bool:
        known = self._equipment.gateways.get(gateway)
        return bool(known and known.run and time <= known.run.time)


def _move(tag: TagState, name: str, zone: str | None, time: float, now: float) -> list[Record]:
    before, tag.zone = tag.zone, zone
    at = min(time, now)  # one time from the future would make all that follows it seem out of date
    if zone != before or at - tag.known_at > LONGEST_GAP_S:
        tag.since = at
    tag.known_at = at
    if zone == before:
        return []
    return [Event(time, name, kind, place) for kind, place in (("leave", before), ("enter", zone)) if place is not None]


def _send_away(tag: TagState, name: str, time: float, now: float) -> list[Record]:
    tag.is_present, tag.settles_at, tag.spoken_for_until = False, NEVER, -math.inf
    tag.hold = None
    tag.fixes.clear()
    tag.readings.clear()
    return [*_move(tag, name, None, time, now), Event(time, name, "away", None)]


def _uncertainty_m(fix: Fix, newest: Fix) -> float:
    """Gateways' fixes for one period come in any order, so the second before the newest isn't held against a fix."""
    radius_m = ROOM_RADIUS_M if fix.radius is None else fix.radius
    return radius_m + UNCERTAINTY_M_PER_S * (fix.age + max(0.0, newest.time - fix.time - 1))
