"""Alerts about where tags go: `enter`, `leave` and `stay`."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rayfix.alerts.areas import OUTSIDE, Area, Place
from rayfix.alerts.ledger import Condition, Ledger, spoken
from rayfix.alerts.listing import Listing
from rayfix.live.state import LiveState
from rayfix.live.tags import LONGEST_GAP_S
from rayfix.records import Event, Fix
from rayfix.site.schema import Site

if TYPE_CHECKING:
    from rayfix.site.outside import Outlines

KINDS = ("enter", "leave", "stay")


@dataclass
class _Spell:
    """An unbroken time in an area, or out of it."""

    is_in: bool
    since: float
    checked_s: float = -math.inf
    """How long it had lasted when it was last checked. Infinite if the tag wasn't seen to leave."""


@dataclass
class _Track:
    place: Place
    since: float
    known_at: float
    """It was at `place` from `since` until at least then."""
    left: dict[str, float] = field(default_factory=dict)
    """When it last left each zone."""
    is_away: bool = False
    spells: dict[Area, _Spell] = field(default_factory=dict)

    def spell(self, area: Area) -> _Spell:
        """Return the present spell. If the area's rule is new, or after a restart, work it out from the zones."""
        if not (spell := self.spells.get(area)):
            is_in, left = area.holds(self.place), [self.left[zone] for zone in area.zones if zone in self.left]
            if is_in or not left:
                spell = _Spell(is_in, self.since, math.inf)
            else:
                spell = _Spell(is_in, max(left), self.known_at - max(left))
            self.spells[area] = spell
        return spell


class PlaceAlerts:
    """Time passes for a tag only with word of it, so an outage runs no stay or hold-off out."""

    def __init__(self, ledger: Ledger, listing: Listing, state: LiveState) -> None:
        self._ledger, self._listing, self._state = ledger, listing, state
        self._tracks: dict[str, _Track] = {}

    def follow(self, site: Site) -> None:
        """Take up a site, after the ledger has."""
        self._away_after_s = site.away_after
        self._longest_s = max((rule.seconds or 0 for rule in site.alerts if rule.when in KINDS), default=0)
        self._floors = {zone.name: zone.floor for zone in site.zones}
        self._floor_names = {floor.id: floor.name for floor in site.floors}
        self._outlines: Outlines | None = None
        if any(rule.outside or rule.floor for rule in site.alerts):
            from rayfix.site import outside  # `monitor` starts sooner without Shapely

            self._outlines = outside.Outlines(site)
        for tag, track in self._tracks.items():
            areas = {condition.area for condition in self._ledger.conditions(tag, *KINDS)}
            track.spells = {area: spell for area, spell in track.spells.items() if area in areas}

    def resume(self, fix: Fix, last: Event, left: dict[str, float], now: float) -> None:
        """Go on from a tag's last logged fix and event. The events say which zone it is in."""
        is_away = last.kind == "away" and last.time >= fix.time
        place = self._place_of(fix._replace(zone=last.zone if last.kind == "enter" else None))
        since, known_at = min(last.time, now), min(max(fix.time, last.time), now)
        self._tracks[fix.tag] = _Track(_away_from(place) if is_away else place, since, known_at, left, is_away)

    def forget(self, tag: str) -> None:
        self._tracks.pop(tag, None)

    def shift(self, by_s: float) -> None:
        for track in self._tracks.values():
            track.since, track.known_at = track.since + by_s, track.known_at + by_s
            track.left = {zone: time + by_s for zone, time in track.left.items()}
            for spell in track.spells.values():
                spell.since += by_s

    def rewind(self) -> None:
        self._tracks = {}

    def take_fix(self, fix: Fix, now: float) -> None:
        time, track, tags = min(fix.time, now), self._tracks.get(fix.tag), self._state.tags
        # A backlog's fixes come after its events.
        if tags.is_settled(tags.by_name[fix.tag], fix.time) and not (track and time < track.known_at):
            self._move(fix.tag, self._place_of(fix), time)

    def take_event(self, event: Event, now: float) -> None:
        time, tag, zone, track = min(event.time, now), event.tag, event.zone, self._tracks.get(event.tag)
        before = track.place if track else Place()
        if zone is None:
            return self._move(tag, _away_from(before), time, is_away=True)
        place = Place(zone, self._floors.get(zone) or before.floor)
        if event.kind == "enter":
            return self._move(tag, place, time)
        track = self._tracks.setdefault(tag, _Track(place, time, time))
        # It may be entering the next zone of a larger area, which the next event or fix will tell.
        self._move(tag, place._replace(zone=None), time, only=Area((zone,)))
        track.left[zone] = time
        return None

    def tick(self, now: float) -> None:
        """Let time pass for the tags that are away, or were never heard, once they have had the time to be."""
        equipment = self._state.equipment
        began = now - self._away_after_s
        if equipment.listening_since > began or not any(one.locates for one in equipment.gateways.values()):
            return
        unheard = [tag for tag, since in self._listing.since.items() if since <= began and tag not in self._tracks]
        for tag in [*unheard, *(tag for tag, track in self._tracks.items() if track.is_away)]:
            if not ((live := self._state.tags.by_name.get(tag)) and live.is_present):
                self._move(tag, self._tracks[tag].place if tag in self._tracks else Place(), now, is_away=True)
                if tag not in self._listing.since and now > self._tracks[tag].since + self._longest_s:
                    del self._tracks[tag]

    def _place_of(self, fix: Fix) -> Place:
        return (
            Place(is_outside=True) if self._outlines and self._outlines.is_outside(fix) else Place(fix.zone, fix.floor)
        )

    def _move(self, tag: str, place: Place, time: float, is_away: bool = False, only: Area | None = None) -> None:
        track = self._tracks.get(tag) or self._tracks.setdefault(tag, _Track(place, time, time))
        is_after_gap = time - track.known_at > LONGEST_GAP_S
        checked = []
        for condition in self._ledger.conditions(tag, *KINDS):
            spell, is_told = track.spell(condition.area), only is None or only == condition.area
            is_in = condition.area.holds(place) if is_told else spell.is_in
            if is_in != spell.is_in or (is_in and is_after_gap):
                spell.is_in, spell.since, spell.checked_s = is_in, time, -math.inf
            if is_told:
                self._check(tag, condition, spell, place, time)
                checked.append(spell)
        for spell in checked:  # not sooner, as conditions share them
            spell.checked_s = max(spell.checked_s, time - spell.since)
        if place != track.place or is_after_gap:
            track.place, track.since = place, time
        track.known_at, track.is_away = time, is_away

    def _check(self, tag: str, condition: Condition, spell: _Spell, place: Place, time: float) -> None:
        ledger, limit_s = self._ledger, condition.seconds or 0
        is_met, is_on = spell.is_in != (condition.when == "leave"), (condition, tag) in ledger.active
        if is_on and not is_met:
            ledger.clear(condition, tag, time, self._message(tag, condition, place, is_raised=False))
        elif is_met and not is_on and time - spell.since >= limit_s:
            # Most tags are rightly out of most zones, so leaving counts only as it happens. Being out of home lasts.
            is_due = condition.when != "leave" or condition.home or spell.checked_s < limit_s
            if is_due and ledger.is_watched(condition, tag, time) and self._can_be_told(condition):
                ledger.raise_(condition, tag, time, self._message(tag, condition, place, is_raised=True))

    def _can_be_told(self, condition: Condition) -> bool:
        """Return False for a home that no model knows. Until one is trained again, nobody is ever in a new zone."""
        legends = [run.legend for run in self._state.equipment.runs() if run.model and condition.home]
        return not legends or all(any(zone in legend.zones for legend in legends) for zone in condition.area.zones)

    def _message(self, tag: str, condition: Condition, place: Place, is_raised: bool) -> str:
        area, name = condition.area, self._ledger.name(tag)
        whole = area.describe(self._floor_names.get(area.floor or ""))
        part = place.zone if place.zone in area.zones else OUTSIDE if area.outside and place.is_outside else whole
        within = "outside" if part == OUTSIDE else f"{'in' if part in area.zones else 'on'} {part}"
        out_of = "inside" if whole == OUTSIDE else f"out of {whole}"
        match condition.when, is_raised:
            case "enter", True:
                return f"{name} went outside" if part == OUTSIDE else f"{name} entered {part}"
            case "stay", True:
                within = within if whole == part else f"in {whole}"
                return f"{name} has been {within} for {spoken(condition.seconds or 0)}"
            case "leave", True if not condition.home:
                return f"{name} came inside" if whole == OUTSIDE else f"{name} left {whole}"
            case "leave", False:
                return f"{name} is back {within}"
        return f"{name} is {out_of}"


def _away_from(place: Place) -> Place:
    """A tag that walks out of the building and out of range is still outside."""
    return Place(is_outside=place.is_outside)
