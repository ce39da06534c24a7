"""Make floors, anchors and zones of the companion's floors, nodes and rooms."""

import logging
import math
import re
import statistics
from dataclasses import dataclass, field
from typing import Any

import shapely

from rayfix.importers import floor_plan
from rayfix.importers.espresense.config import Config, Floor, Node, slug
from rayfix.importers.espresense.rooms import Shape, arranged, distinct_names, encloses, shapes_of, unused
from rayfix.radio.paths import STOREY_M
from rayfix.text import counted

logger = logging.getLogger(__name__)

OUTDOORS = re.compile(r"outside|outdoors?|exterior|garden|(back_?|front_?)?yard")
ROOMLESS_MARGIN_M = 2.5
"""How far a floor with no rooms goes beyond its nodes."""


@dataclass(eq=False)
class _Storey:
    id: str
    floor: Floor
    rooms: list[Shape]
    nodes: list[list[float]] = field(default_factory=list)
    """Where those indoors are."""

    @property
    def area(self) -> shapely.Geometry:
        return shapely.union_all([room.polygon for room in self.rooms])


def building_of(config: Config) -> dict[str, Any]:
    """Return site.toml's floors, from the lowest up, and its anchors and zones."""
    nodes, drawn = _usable(config.nodes), list[_Storey]()
    for floor in config.floors:
        drawn.append(_Storey(unused(floor.slug or "floor", [one.id for one in drawn], "_"), floor, shapes_of(floor)))
    indoors = [storey for storey in drawn if not _is_outdoors(storey, drawn, nodes)] or drawn
    outdoors = [storey for storey in drawn if storey not in indoors]
    storeys = sorted(indoors, key=lambda storey: storey.floor.level)
    if storeys != indoors:
        logger.info("The floors were put in order of height: %s.", ", ".join(storey.id for storey in storeys))
    anchors = [_anchor(node, storeys, outdoors) for node in nodes]
    for outside in outdoors:
        _take_in(outside, _ground(storeys), anchors)
    used = {anchor.get("floor") for anchor in anchors}
    for storey in [storey for storey in storeys if storey.id not in used]:
        if storey.rooms:
            logger.info("Floor %s has no node of its own, so tags will seldom be found there.", storey.id)
        elif len(storeys) > 1:
            logger.info("Floor %s was left out: it has neither rooms nor nodes of its own.", storey.id)
            storeys.remove(storey)
    for storey in storeys:
        storey.rooms = arranged(storey.rooms)
    rooms = [(room, storey) for storey in storeys for room in storey.rooms]
    names = distinct_names((room.name, storey.floor.label or storey.id) for room, storey in rooms)
    zones = [
        {"name": name, "floor": storey.id, "polygon": floor_plan.corners(room.polygon)}
        for name, (room, storey) in zip(names, rooms, strict=True)
    ]
    return {"floors": [_floor(storey) for storey in storeys], "anchors": anchors, "zones": zones}


def _is_outdoors(storey: _Storey, drawn: list[_Storey], nodes: list[Node]) -> bool:
    """Say whether it is a catch-all, such as the companion's example had for tags that fit no other floor.

    Under any name, that has no room above or below another floor's. Its heights enclose all the others', or it has
    no node of its own and shares another floor's heights.
    """
    floor, others = storey.floor, [other for other in drawn if other is not storey]
    if OUTDOORS.fullmatch(slug(floor.id)) or OUTDOORS.fullmatch(slug(floor.name)):
        return True
    house = shapely.union_all([other.area for other in others])
    if storey.rooms and (house.is_empty or any(_lies_on(room.polygon, house) for room in storey.rooms)):
        return False
    heights = [height for other in others for height in other.floor.heights]
    if heights and floor.heights and floor.heights[0] < min(heights) and max(heights) < floor.heights[-1]:
        return True
    places = [(shapely.Point(node.point[:2]), _listed(node, drawn) == [storey]) for node in nodes if node.point]
    if encloses(storey.area, house):  # a node out there doesn't make it a storey
        has_node = any(is_only and house.covers(place) for place, is_only in places)
    else:
        has_node = any(is_only or storey.area.covers(place) for place, is_only in places)
    return not has_node and any(_spans(floor, other.floor) for other in others)


def _lies_on(room: shapely.Polygon, house: shapely.Geometry) -> bool:
    return bool(room.intersection(house).area > room.area / 2)


def _spans(floor: Floor, other: Floor) -> bool:
    """Say whether the floor's heights take in the middle of the other's. One with no bounds is at any height."""
    if not (floor.heights and other.heights):
        return True
    return floor.heights[0] < statistics.mean(other.heights) < floor.heights[-1]


def _ground(storeys: list[_Storey]) -> _Storey:
    return min(storeys, key=lambda storey: (not storey.rooms, abs(storey.floor.level)))


def _take_in(outdoors: _Storey, ground: _Storey, anchors: list[dict[str, Any]]) -> None:
    """Keep the outdoor areas that have a node, as rooms of the ground floor."""
    logger.info("Floor %s was left out: it is the outdoors, and no storey.", outdoors.floor.label)
    house = ground.area
    nodes = shapely.MultiPoint([(one["x"], one["y"]) for one in anchors if one.get("floor") == ground.id])
    for area in outdoors.rooms:
        own_nodes = nodes.difference(house.buffer(-floor_plan.THICKEST_WALL_M))
        if encloses(area.polygon, house):
            logger.info("Its room %s was left out: it only surrounds the house.", area.name)
        elif shapely.dwithin(area.polygon, own_nodes, floor_plan.REACH_M):
            logger.info("Its room %s is now on floor %s.", area.name, ground.id)
            ground.rooms.append(area)
        else:
            logger.info("Its room %s was left out: it has no node.", area.name)


def _usable(nodes: list[Node]) -> list[Node]:
    usable: dict[str, Node] = {}
    for number, node in enumerate(nodes, 1):
        faults = {
            "has no name": not node.slug,
            "is disabled": not node.enabled,
            "is listed twice": node.slug.lower() in usable,
        }
        if fault := next((fault for fault, holds in faults.items() if holds), None):
            logger.info("Node %s was left out: it %s.", node.label or number, fault)
        else:
            usable[node.slug.lower()] = node
    return list(usable.values())


def _anchor(node: Node, storeys: list[_Storey], outdoors: list[_Storey]) -> dict[str, Any]:
    anchor: dict[str, Any] = {"id": node.slug, "name": node.name if node.name not in ("", node.slug) else None}
    if node.point is None or not node.stationary:
        reason = "has no point" if node.stationary else "isn't stationary"
        logger.info("Node %s has no position, since it %s. It helps only after a survey.", node.label, reason)
        return anchor
    x, y, *height = node.point
    z = height[0] if height else None
    if not storeys:
        return anchor | {"x": x, "y": y, "z": z}
    listed = _listed(node, storeys)
    is_outside = not listed and _listed(node, outdoors)
    storey = _ground(storeys) if is_outside else _storey_at(shapely.Point(x, y), z, listed or storeys)
    if len(listed) != 1 and (len(storeys) > 1 or (node.floors and not listed)):
        logger.info("Node %s lists %s, and was put on %s.", node.label, ", ".join(node.floors) or "no floor", storey.id)
    if not is_outside:
        storey.nodes.append([x, y])
    return anchor | {"x": x, "y": y, "z": None if z is None else _height(node, z, storey), "floor": storey.id}


def _listed(node: Node, storeys: list[_Storey]) -> list[_Storey]:
    """Return those that the node lists, by id or by name."""

    def keys(*names: str) -> set[str]:
        return {slug(name).replace("_", "") for name in names if name}

    return [storey for storey in storeys if keys(*node.floors) & keys(storey.floor.id, storey.floor.name)]


def _storey_at(place: shapely.Point, z: float | None, storeys: list[_Storey]) -> _Storey:
    """Return the highest floor under a node and, of those at one height, the one with the nearest room."""

    def fit(storey: _Storey) -> tuple[float, float]:
        return storey.floor.level, -storey.area.distance(place) if storey.rooms else -math.inf

    height = max(storeys[0].floor.level, -math.inf if z is None else z)
    return max((storey for storey in storeys if storey.floor.level <= height), key=fit)


def _height(node: Node, z: float, storey: _Storey) -> float:
    above_m = z - storey.floor.level
    if 0 <= z < STOREY_M and not -0.5 <= above_m < STOREY_M:
        logger.info(
            "Node %s's height, %g m, is off floor %s, so it was counted from that floor.", node.label, z, storey.id
        )
        return z
    return round(above_m, 3)


def _floor(storey: _Storey) -> dict[str, Any]:
    floor: dict[str, Any] = {"id": storey.id, "name": storey.floor.name or None}
    rooms = [room.polygon for room in storey.rooms]
    if rooms:
        outline = floor_plan.outline(rooms, storey.nodes)
        walls = floor_plan.walls(rooms, outline)
        doors = f", with {counted(len(walls) // 2, 'wall')} between them and a door guessed in the middle of each"
        logger.info("Floor %s is drawn round its rooms and nodes%s.", storey.id, doors if walls else "")
        return floor | {"outline": floor_plan.corners(outline), "walls": walls}
    if not storey.nodes:
        return floor
    logger.info("Floor %s has no rooms, so it is drawn round its nodes.", storey.id)
    nodes = shapely.MultiPoint(storey.nodes)
    outline = nodes.buffer(ROOMLESS_MARGIN_M).envelope
    frame = shapely.MultiPoint([corner[:2] for corner in storey.floor.bounds]).envelope
    within = outline.intersection(frame) if frame.area and frame.covers(nodes) else outline
    return floor | {"outline": floor_plan.corners(within)}
