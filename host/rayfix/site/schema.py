"""What site.toml holds."""

import math
from collections import Counter
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from rayfix import limits
from rayfix.legend import Legend
from rayfix.site.alerts import AlertRule
from rayfix.site.fields import Name, Placed, Point, Table
from rayfix.site.names import Names, mac_key
from rayfix.site.network import Network
from rayfix.site.schedule import TimeZone
from rayfix.site.tags import Mac, Tag
from rayfix_codegen.storage import Array

WIDEST_DEGREES = 0.05

Polygon = Annotated[tuple[Point, ...], Field(min_length=3)]
Polyline = Annotated[tuple[Point, ...], Field(min_length=2)]


class Plan(Table):
    """A picture of a floor, in the site's folder, and where its lower left corner lies."""

    image: str
    metres_per_pixel: float = Field(gt=0)
    x: float = 0
    y: float = 0


class Floor(Table):
    id: Name
    name: Name | None = None
    outline: Polygon | None = None
    walls: tuple[Polyline, ...] = ()
    obstacles: tuple[Polygon, ...] = ()
    plan: Plan | None = None


class Anchor(Placed):
    zone: Name | None = None
    """The room that it is in, which need not be listed."""
    mac: Mac | None = None
    moved: bool | datetime | None = None
    """When its reader was put where it is. True is after the whole survey, and false is never."""

    @field_validator("moved", mode="before")
    @classmethod
    def _moment(cls, value: object) -> object:
        """A day stands for its end, so that no older reading passes for a newer one."""
        if isinstance(value, bool | None):
            return value
        with suppress(ValueError, OverflowError):
            return datetime.combine(date.fromisoformat(str(value)) + timedelta(days=1), time(), UTC)
        with suppress(ValueError):
            moment = datetime.fromisoformat(str(value))
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        raise ValueError("give true, false, or the time of the move, such as 2026-03-01T12:00:00Z")


class Zone(Table):
    """Without a polygon, a zone is known only from the anchors and survey rows that name it."""

    name: Name
    floor: Name | None = None
    polygon: Polygon | None = None


class Site(Table):
    name: Name
    frequency_mhz: float = Field(default=2440, ge=100, le=100_000)
    tag_height: float = Field(default=1.1, ge=0, le=100)
    period: float = Field(default=1, ge=0.1, le=60)
    away_after: float = Field(default=90, gt=0, le=86_400)
    simulated: bool = False
    learning: bool = True
    """Whether `serve` learns from the traffic."""
    time_zone: TimeZone | None = None
    floors: tuple[Floor, ...] = Field(default=(Floor(id="1"),), min_length=1, max_length=limits.FLOORS)
    anchors: tuple[Anchor, ...] = Field(default=(), max_length=limits.ANCHORS)
    tags: tuple[Tag, ...] = Field(default=(), max_length=limits.LISTED_TAGS)
    zones: tuple[Zone, ...] = Field(default=(), max_length=limits.ZONES)
    alerts: tuple[AlertRule, ...] = ()
    network: Network = Network()
    _folder: Path | None = PrivateAttr(default=None)

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        if info.context and info.context.get("is_draft"):
            return self
        lists = {"floor": self.floor_ids, "anchor": self.anchor_ids, "zone": self.zone_names, "tag": self.tag_ids}
        for kind, names in lists.items():
            uses = Counter(map(mac_key, names))
            if repeated := [name for name in names if uses[mac_key(name)] > 1]:
                raise ValueError(f"two {kind}s are called {repeated[0]!r}: give each a name of its own")
        self._list_anchors_zones()
        for anchor in self.anchors:
            self._check_floor(f"anchor {anchor.id!r}", anchor.floor, needed=anchor.x is not None or bool(anchor.zone))
        for zone in self.zones:
            self._check_floor(f"zone {zone.name!r}", zone.floor, needed=zone.polygon is not None)
        for tag in self.tags:
            self._check_floor(f"tag {tag.id!r}", tag.floor, needed=tag.x is not None)
        zones = set(self.zone_names)
        for tag in (tag for tag in self.tags if tag.home and tag.home not in zones):
            raise ValueError(
                f"the home of tag {tag.id!r} is {tag.home!r}, which isn't a listed zone: add it, or change that"
            )
        for rule in self.alerts:
            rule.check_names(zones, self.floor_ids, self.tags)
            if (rule.hours or rule.days) and not self.time_zone:
                example = 'time_zone = "Europe/London"'
                raise ValueError(
                    f"a rule's hours and days need the time zone: write {example}, or yours, above the first table"
                )
        check_span(self.points())
        return self

    def _list_anchors_zones(self) -> None:
        """List each zone that only anchors name. A zone and its anchors get one spelling of it, and one floor."""
        zones, anchors = list(self.zones), list(self.anchors)
        places = {index: anchor.zone for index, anchor in enumerate(anchors) if anchor.zone}
        for name in dict.fromkeys(places.values()):
            if Names(zone.name for zone in zones).index(name) < 0:
                zones.append(Zone(name=name))
        if len(zones) > limits.ZONES:
            raise ValueError(f"with those that anchors name there are {len(zones)} zones: the limit is {limits.ZONES}")
        names = Names(zone.name for zone in zones)
        for place in sorted(set(map(names.index, places.values()))):
            zone, own = zones[place], [index for index, name in places.items() if names.index(name) == place]
            floors = sorted(filter(None, {zone.floor, *(anchors[index].floor for index in own)}))
            if len(floors) > 1:
                raise ValueError(
                    f"zone {zone.name!r} and its anchors are on floors {' and '.join(floors)}: "
                    "correct a floor, or give each floor's room a name of its own"
                )
            floor = next(iter(floors), None) if len(self.floors) > 1 else None
            zones[place] = zone.model_copy(update={"floor": zone.floor or floor})
            for index in own:
                update = {"zone": zone.name, "floor": anchors[index].floor or floor}
                anchors[index] = anchors[index].model_copy(update=update)
        vars(self).update(zones=tuple(zones), anchors=tuple(anchors))

    def _check_floor(self, owner: str, floor: str | None, needed: bool) -> None:
        if floor not in self.floor_ids and (floor is not None or (needed and len(self.floors) > 1)):
            given = "has no floor" if floor is None else f"is on floor {floor!r}"
            raise ValueError(f"{owner} {given}: set its floor to one of {', '.join(self.floor_ids)}")

    @property
    def folder(self) -> Path | None:
        """Where the site was loaded from. The copy inside a model has no folder."""
        return self._folder

    def kept_in(self, folder: Path | None) -> Self:
        copy = self.model_copy()
        copy._folder = folder
        return copy

    @property
    def floor_ids(self) -> tuple[str, ...]:
        return tuple(floor.id for floor in self.floors)

    @property
    def tag_names(self) -> dict[str, str]:
        """By id, which stands in for a missing name."""
        return {tag.id: tag.name or tag.id for tag in self.tags}

    @property
    def anchor_names(self) -> dict[str, str]:
        """By id, of those that have one."""
        return {anchor.id: anchor.name for anchor in self.anchors if anchor.name}

    @property
    def anchor_ids(self) -> tuple[str, ...]:
        return tuple(anchor.id for anchor in self.anchors)

    @property
    def anchor_addresses(self) -> dict[str, str]:
        """Each anchor's id, by the `mac_key` of a name under which another may hear it."""
        return {mac_key(name): anchor.id for anchor in self.anchors for name in (anchor.mac, anchor.id) if name}

    @property
    def move_times(self) -> dict[str, float]:
        """The Unix time of each anchor's move, by the ids of those that have moved."""
        moves = {anchor.id: anchor.moved for anchor in self.anchors if anchor.moved}
        return {anchor: math.inf if moved is True else moved.timestamp() for anchor, moved in moves.items()}

    @property
    def zone_names(self) -> tuple[str, ...]:
        return tuple(zone.name for zone in self.zones)

    @property
    def tag_ids(self) -> tuple[str, ...]:
        return tuple(tag.id for tag in self.tags)

    @property
    def period_ms(self) -> int:
        return round(self.period * 1000)

    @property
    def away_periods(self) -> int:
        return math.ceil(round(self.away_after * 1000) / self.period_ms) or 1

    def floor_index(self, floor: str | None) -> int:
        return 0 if floor is None else self.floor_ids.index(floor)

    def describe_place(self, x: float, y: float, floor: float) -> str:
        """`floor` is an index."""
        return f"({x:.1f}, {y:.1f})" + (f" on floor {self.floor_ids[int(floor)]}" if len(self.floors) > 1 else "")

    def anchor_positions(self) -> Array:
        """Return [anchors, 3] metres. Unknown x and y are NaN; an unknown height is the tags' own."""
        rows = [(anchor.x, anchor.y, self.tag_height if anchor.z is None else anchor.z) for anchor in self.anchors]
        return np.array(rows, float).reshape(-1, 3)

    def anchor_floors(self) -> Array:
        return np.array([self.floor_index(anchor.floor) for anchor in self.anchors], int)

    def anchor_zones(self) -> Array:
        """Return the index of the zone that each anchor names, or -1."""
        return np.array([self.zone_names.index(anchor.zone) if anchor.zone else -1 for anchor in self.anchors], int)

    def points(self) -> Array:
        """Return every x, y that the site names, as [points, 2]."""
        shapes = [shape for floor in self.floors for shape in (floor.outline, *floor.walls, *floor.obstacles)]
        shapes += [zone.polygon for zone in self.zones]
        points: list[Any] = [point for shape in shapes for point in shape or ()]
        points += [(anchor.x, anchor.y) for anchor in self.anchors if anchor.x is not None]
        return np.array(points, float).reshape(-1, 2)

    def legend(self, origin_m: tuple[int, int] = (0, 0), has_position: bool = True) -> Legend:
        names = self.anchor_ids, self.floor_ids, self.zone_names
        return Legend(self.name, *names, self.period_ms, self.away_periods, origin_m, has_position)


def looks_like_degrees(points: Array) -> bool:
    return bool(len(points) and 0 < np.ptp(points, axis=0).max() < WIDEST_DEGREES)


def check_span(points: Array) -> None:
    if len(points) and (span := np.ptp(points, axis=0).max()) > limits.SITE_SPAN_M:
        raise ValueError(
            f"the coordinates span {span:,.0f} m, and the limit is {limits.SITE_SPAN_M} m: "
            "give them in metres, or split the site between gateways"
        )
