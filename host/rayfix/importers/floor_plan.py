"""Work out a floor's outline and walls from the polygons of its rooms."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import shapely
from shapely.ops import substring

THICKEST_WALL_M = 0.4
WIDEST_CORRIDOR_M = 2.0
"""A gap between rooms up to this wide is floor that nobody drew."""
DOOR_M = 0.9
REACH_M = 1.0
"""How far the floor goes round an anchor that is in no room."""
PRECISION_M = 0.01
SMALLEST_M2 = 0.02
_TOUCHING_M = 0.03
_GRID_M = 0.001
"""On a grid, edges that nearly coincide can't make an operation fail."""

Corners = list[list[float]]


def touching(rooms: Sequence[shapely.Polygon]) -> list[shapely.Polygon]:
    """Widen the rooms over the thickness of the walls between them, so that no place there is in no room."""
    drawn = shapely.union_all(rooms)
    gaps, widened = closed(drawn, THICKEST_WALL_M).difference(drawn), []
    for room in rooms:
        gain = shapely.MultiPolygon(_polygons(gaps.intersection(_grown(room, THICKEST_WALL_M))))
        widened.append(largest(closed(room.union(gain), PRECISION_M)) if gain.area > SMALLEST_M2 else room)
        gaps = gaps.difference(widened[-1])
    return widened


def outline(rooms: Sequence[shapely.Polygon], anchors: Sequence[Sequence[float]]) -> shapely.Polygon:
    """Return one polygon round the rooms, the corridors between them, and the anchors that are in no room."""
    area = shapely.union_all(rooms)
    for anchor in sorted(map(shapely.Point, anchors), key=area.distance):
        if (gap_m := area.distance(anchor)) > THICKEST_WALL_M:
            beside = area.intersection(anchor.buffer(gap_m + REACH_M, cap_style="square"))
            area = area.union(beside.union(anchor.buffer(REACH_M, cap_style="square")).convex_hull)
    area, *outbuildings = sorted(_polygons(closed(area, WIDEST_CORRIDOR_M)), key=lambda part: -part.area)
    for part in sorted(outbuildings, key=area.distance):
        ends = shapely.multipoints(shapely.get_coordinates(shapely.shortest_line(area, part)))
        area = shapely.union_all(
            [area, part, ends.buffer(REACH_M / 2, cap_style="square").convex_hull], grid_size=_GRID_M
        )
    # The margin keeps every room inside once the corners are rounded off.
    return largest(area.buffer(2 * PRECISION_M, join_style="mitre", mitre_limit=2)).simplify(PRECISION_M)


def walls(rooms: Sequence[shapely.Polygon], floor: shapely.Polygon) -> list[Corners]:
    """Return the walls between rooms, and between them and undrawn floor. Each has a door in its middle."""
    spaces, taken = [], shapely.Polygon()
    for room in rooms:
        spaces.append(_without_slivers(room.difference(taken)))
        taken = taken.union(room)
    spaces.append(_without_slivers(floor.difference(taken)))
    found = []
    for one, other in combinations([space for space in spaces if space.area], 2):
        if not shapely.dwithin(one, other, _TOUCHING_M):
            continue
        for line in shapely.get_parts(shapely.line_merge(one.boundary.intersection(other.buffer(_TOUCHING_M)))):
            if (side_m := (line.length - DOOR_M) / 2) > 0.1:
                ends = (_TOUCHING_M, side_m), (line.length - side_m, line.length - _TOUCHING_M)
                found += [corners(substring(line, *end).simplify(_TOUCHING_M)) for end in ends]
    return found


def closed(area: shapely.Geometry, gap_m: float) -> shapely.Geometry:
    """Fill the gaps that are narrower than `gap_m`."""
    parts = [*_polygons(area), _grown(_grown(area, gap_m / 2), -gap_m / 2)]
    return shapely.union_all(parts, grid_size=_GRID_M)


def largest(area: shapely.Geometry) -> shapely.Polygon:
    """Return the largest part, with its holes filled."""
    return shapely.Polygon(max(_polygons(area), key=shapely.area).exterior).simplify(PRECISION_M / 10)


def corners(shape: shapely.Geometry) -> Corners:
    points: Corners = np.round(shapely.get_coordinates(shape), 3).tolist()
    return points[:-1] if isinstance(shape, shapely.Polygon) else points


def _without_slivers(area: shapely.Geometry) -> shapely.Geometry:
    return _grown(_grown(area, -THICKEST_WALL_M / 2), THICKEST_WALL_M / 2)


def _grown(area: shapely.Geometry, margin_m: float) -> shapely.Geometry:
    with np.errstate(all="ignore"):  # a spike has no mitre
        grown = shapely.make_valid(area.buffer(margin_m, join_style="mitre", mitre_limit=2))
    return shapely.set_precision(shapely.MultiPolygon(_polygons(grown)), _GRID_M)


def _polygons(area: shapely.Geometry) -> list[shapely.Polygon]:
    """Return the parts that have an area. Shapes that only touch also leave lines and points."""
    return [part for part in shapely.get_parts(shapely.get_parts(area)) if part.area]
