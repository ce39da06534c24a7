"""Make zones of the companion's rooms, however they were drawn."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import shapely

from rayfix.importers import floor_plan
from rayfix.importers.espresense.config import Floor, Room

logger = logging.getLogger(__name__)

SURROUNDINGS = 3
"""A room round all the others, and this many times their size, is no room."""


class Shape(NamedTuple):
    name: str
    polygon: shapely.Polygon


def shapes_of(floor: Floor) -> list[Shape]:
    """Return the floor's usable rooms. Parts of one name that touch are one room."""
    shapes: list[Shape] = []
    for number, room in enumerate(floor.rooms, 1):
        name = room.label or f"room {number}"
        if (polygon := _polygon(room, name)) is None:
            continue
        for part in [part for part in shapes if part.name.casefold() == name.casefold()]:
            joined = floor_plan.closed(polygon.union(part.polygon), floor_plan.THICKEST_WALL_M)
            if isinstance(joined, shapely.Polygon):
                logger.info("Room %s is drawn in parts, which were joined.", name)
                shapes.remove(part)
                name, polygon = part.name, floor_plan.largest(joined)
        shapes.append(Shape(name, polygon))
    return shapes


def arranged(shapes: Sequence[Shape]) -> list[Shape]:
    """Put a room before those that enclose it, since the first zone wins, and close the gaps between rooms."""
    kept = list(shapes)
    for shape in shapes:
        others = shapely.GeometryCollection([other.polygon for other in kept if other is not shape]).convex_hull
        if len(kept) > 2 and encloses(shape.polygon, others) and shape.polygon.area > SURROUNDINGS * others.area:
            logger.info("Room %s was left out: it only surrounds the others.", shape.name)
            kept.remove(shape)
    kept = sorted(kept, key=lambda shape: -sum(encloses(other.polygon, shape.polygon) for other in kept))
    polygons = floor_plan.touching([shape.polygon for shape in kept])
    if widened := [shape.name for shape, polygon in zip(kept, polygons, strict=True) if polygon is not shape.polygon]:
        logger.info("Widened over the walls beside them: %s.", ", ".join(widened))
    return [Shape(shape.name, polygon) for shape, polygon in zip(kept, polygons, strict=True)]


def distinct_names(rooms: Iterable[tuple[str, str]]) -> list[str]:
    """Take each room's name and floor. A name that is shared gets its floor, or else a number."""
    rooms = list(rooms)
    floors = Counter(name for name, _ in {(name.casefold(), floor) for name, floor in rooms})
    names: list[str] = []
    for name, floor in rooms:
        names.append(unused(f"{name} ({floor})" if floors[name.casefold()] > 1 else name, names, " "))
        if names[-1] != name:
            logger.info("Room %s on %s is called %s, since another has its name.", name, floor, names[-1])
    return names


def unused(name: str, taken: Iterable[str], joint: str) -> str:
    """Return the name, with a number if it is taken."""
    used = {other.casefold() for other in taken}
    names = (name, *(f"{name}{joint}{number}" for number in range(2, len(used) + 2)))
    return next(free for free in names if free.casefold() not in used)


def _polygon(room: Room, name: str) -> shapely.Polygon | None:
    points = [point[:2] for point in room.points]
    hull = shapely.MultiPoint(points).convex_hull
    if hull.area < floor_plan.SMALLEST_M2:
        logger.info("Room %s was left out: its points enclose nothing.", name)
        return None
    if (polygon := shapely.Polygon(points)).is_valid:
        return polygon
    area = shapely.make_valid(polygon).buffer(0)
    if area.area and (main := floor_plan.largest(area)).area > 0.9 * area.area:
        logger.info("Room %s crosses its own edge, so the stray part was cut off.", name)
        return main
    logger.info("Room %s crosses itself, so it was taken as the area round its points.", name)
    return hull


def encloses(outer: shapely.Geometry, inner: shapely.Geometry) -> bool:
    return bool(outer.intersects(inner) and outer.intersection(inner).area > 0.9 * inner.area)
