"""Where a tag is, and the part of a site that a rule watches."""

from typing import NamedTuple

from rayfix.site.alerts import AlertRule

OUTSIDE = "the outside"


class Place(NamedTuple):
    """A tag that is outside or away is on no floor."""

    zone: str | None = None
    floor: str | None = None
    is_outside: bool = False


class Area(NamedTuple):
    """A move from one of its parts to another neither leaves nor enters it."""

    zones: tuple[str, ...] = ()
    floor: str | None = None
    outside: bool = False

    @classmethod
    def of(cls, rule: AlertRule, home: str | None = None) -> "Area":
        return cls(tuple(sorted({*rule.zone_names, *([home] if home else [])})), rule.floor, rule.outside)

    def holds(self, place: Place) -> bool:
        is_on_floor = self.floor is not None and place.floor == self.floor
        return place.zone in self.zones or is_on_floor or (self.outside and place.is_outside)

    @property
    def zone(self) -> str | None:
        """Its zone, if that is all of it."""
        return self.zones[0] if len(self.zones) == 1 and not (self.floor or self.outside) else None

    def describe(self, floor_name: str | None = None) -> str:
        floor = self.floor and (floor_name or f"floor {self.floor}")
        return " or ".join(filter(None, [*self.zones, floor, (self.outside and OUTSIDE) or None]))

    @property
    def label(self) -> str | None:
        """What an alert gives as its `area`."""
        return None if self.zone else self.describe() or None
