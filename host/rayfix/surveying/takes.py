"""The stays and walks that make up a survey, and how each went."""

import math
from dataclasses import dataclass, field

from rayfix.records import Reading
from rayfix.site.schema import Site
from rayfix.surveying.file import Place
from rayfix.text import counted

SHORT_LEG_S = 60
SLOWEST_M_S = 0.4
"""On a longer leg than that, at a slower pace than this, the surveyor has stopped, and can't be placed on the line."""


@dataclass(frozen=True)
class Message:
    ok: bool
    text: str


@dataclass
class Take:
    """A stay, or one leg of a walk. It goes on taking readings from its time span that arrive late."""

    tag: str
    starts: float
    ends: float
    origin: Place
    target: Place
    site: Site
    """As it was when the surveyor named the place."""
    walk: "Walk | None" = None
    settle_s: float = 0
    """Readings this soon after the start still describe where the tag was before."""
    readings: int = 0
    anchors: set[str] = field(default_factory=set)

    def holds(self, reading: Reading) -> bool:
        return reading.tag == self.tag and self.starts + self.settle_s <= reading.time < self.ends

    def settle_for(self, seconds: float) -> None:
        self.ends += seconds - self.settle_s
        self.settle_s = seconds

    def place_at(self, moment: float) -> Place:
        (floor, x0, y0, _), (_, x1, y1, _) = self.origin, self.target
        if x0 is None or y0 is None or x1 is None or y1 is None:
            return self.origin
        done = (moment - self.starts) / (self.ends - self.starts)
        return Place(floor, round(x0 + (x1 - x0) * done, 2), round(y0 + (y1 - y0) * done, 2))

    def fits(self, site: Site) -> bool:
        """Return whether the place still means what it did: an edit may have moved its floor, or removed its room."""
        if self.origin.zone is not None:
            return self.origin.zone in site.zone_names and self.origin.floor in site.floor_ids
        return site is self.site or _frame(site, self.origin.floor) == _frame(self.site, self.origin.floor)

    def fault_as_leg(self) -> str | None:
        """Say why readings can't be spread along the line from the origin to the target."""
        if self.origin.floor != self.target.floor:
            return "That leg changed floor"
        metres = math.dist(*((place.x or 0, place.y or 0) for place in (self.origin, self.target)))
        seconds = self.ends - self.starts
        if seconds > SHORT_LEG_S and metres < SLOWEST_M_S * seconds:
            return f"That leg of {metres:.1f} m took {seconds:.0f} s, which is too slow for a steady walk"
        return None

    def outcome(self) -> Message:
        if self.walk:
            return self.walk.outcome()
        if self.readings:
            return Message(True, f"Saved {_tally([self])}.")
        if self.settle_s and self.ends <= self.starts + self.settle_s:
            cause = f"it was stopped within the {self.settle_s:g} s that the anchors' means need to settle"
            return Message(False, f"Nothing was recorded: {cause}.")
        name = next((tag.name for tag in self.site.tags if tag.id == self.tag), None) or self.tag
        return Message(False, f"Nothing was recorded: no anchor heard {name}. Check it, or record for longer.")


@dataclass
class Walk:
    tag: str
    path: list[Place]
    since: float
    """When the walker was at the last waypoint."""
    legs: list[Take] = field(default_factory=list)
    waiting: list[Reading] = field(default_factory=list)
    """Readings since the last waypoint. They have no place until the next."""
    ending: str | None = None
    """How it ended, once it has."""

    def outcome(self) -> Message:
        saved = f"Saved {_tally(self.legs)}, on {counted(len(self.legs), 'leg')}."
        if self.ending:
            is_saved = any(leg.readings for leg in self.legs)
            text = f"{self.ending} {saved if is_saved else 'Nothing was recorded.'}"
            return Message(
                is_saved, f"{text} {unsaved(self.waiting)} after the last waypoint." if self.waiting else text
            )
        if not self.legs:
            return Message(True, "The walk starts here.")
        return Message(True, saved) if self.legs[-1].readings else Message(False, "No reading came during that leg.")


def unsaved(readings: list[Reading]) -> str:
    return f"Not saved, for want of a place: {counted(len(readings), 'reading')}"


def _tally(takes: list[Take]) -> str:
    anchors = {anchor for take in takes for anchor in take.anchors}
    return f"{counted(sum(take.readings for take in takes), 'reading')} from {counted(len(anchors), 'anchor')}"


def _frame(site: Site, floor: str) -> object:
    """Return what gives a floor's coordinates their meaning."""
    drawn = [(one.outline, one.plan) for one in site.floors if one.id == floor]
    return drawn, [(anchor.x, anchor.y) for anchor in site.anchors if anchor.floor in (floor, None)]
