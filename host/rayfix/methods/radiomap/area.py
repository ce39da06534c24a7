"""Where on each floor a tag may be, and the grid of cells over that."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree

from rayfix.methods.radiomap.map import Grid
from rayfix.radio.walls import count_walls
from rayfix.site.schema import Floor, Site
from rayfix_codegen.storage import Array

STEPS = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
NUDGE_M = 0.0013
"""Keeps the centres and edges of cells off walls that were drawn at round numbers."""
SMALLEST_GAP_M = 3.0
LONGEST_LINK = 3.0
"""In multiples of the length that one link in ten exceeds. Few gaps between points at random are longer."""
OUTSIDE_M = (3.0, 8.0, 18.0)
"""How far from the building the places outside it are."""
RING_STEP = 1.2
"""How far apart they are along a ring, as a share of that."""
OUTSIDE_RADIUS_M = 20.0
"""Levels tell little of distance out there: a fix's radius is this more than its way to the building."""


@dataclass(frozen=True)
class Area:
    whole: shapely.Geometry
    likely: shapely.Geometry
    """Without furniture, and without what only the anchors suggest is floor."""


def floor_areas(site: Site, surveyed: Array) -> list[Area]:
    """`surveyed` is [points, 3]: x, y and floor. A floor of which nothing is known has an empty area."""
    return [_area(site, index, surveyed[surveyed[:, 2] == index, :2]) for index in range(len(site.floors))]


def _area(site: Site, index: int, surveyed: Array) -> Area:
    floor = site.floors[index]
    furniture = shapely.union_all([_polygon(shape) for shape in floor.obstacles])
    if floor.outline:
        return Area(_polygon(floor.outline), _polygon(floor.outline).difference(furniture))
    anchors = _anchors_on(site, index)
    rooms = [_polygon(zone.polygon) for zone in site.zones if zone.polygon and site.floor_index(zone.floor) == index]
    surveyed = np.unique(np.round(surveyed * 4) / 4, axis=0)
    if len(surveyed) < 3:
        points = np.vstack([anchors, surveyed, *floor.walls])
        whole = shapely.union_all([shapely.MultiPoint(points).convex_hull.buffer(1.0), *rooms])
        return Area(whole, whole.difference(furniture))
    surveyed, step_m = _joined_up(surveyed)
    gap_m, margin_m = max(2 * step_m, SMALLEST_GAP_M), max(0.4 * step_m, 0.4)
    likely = shapely.union_all([_around(surveyed, gap_m, margin_m), *rooms])
    whole = likely.union(_around(np.vstack([surveyed, anchors]), max(gap_m, spacing_m(anchors)), margin_m))
    return Area(whole, likely.difference(furniture))


def _joined_up(points: Array) -> tuple[Array, float]:
    """Return the points, with more along the way between them, and the usual step from one to the next.

    An uneven survey has gaps that are floor too. The way is the shortest network that joins the points, without
    the links that are so long that they must cross to another building.
    """
    edges = shapely.delaunay_triangles(shapely.MultiPoint(points), only_edges=True)
    ends = KDTree(points).query(shapely.get_coordinates(edges))[1].astype(np.int32).reshape(-1, 2).T
    apart_m = np.linalg.norm(points[ends[0]] - points[ends[1]], axis=1)
    links = minimum_spanning_tree(csr_array((apart_m, tuple(ends)), shape=(len(points), len(points)))).tocoo()
    step_m, long_m = np.percentile(links.data, [50, 90]).tolist()
    between = [
        np.linspace(points[start], points[end], int(length_m / step_m) + 2)
        for start, end, length_m in zip(links.row, links.col, links.data, strict=True)
        if 2 * step_m < length_m <= LONGEST_LINK * long_m
    ]
    return np.vstack([points, *between]), step_m


def _anchors_on(site: Site, floor: int) -> Array:
    xy = site.anchor_positions()[site.anchor_floors() == floor, :2]
    placed: Array = xy[~np.isnan(xy[:, 0])]
    return placed


def among_anchors(site: Site, areas: list[Area]) -> list[Area]:
    """Favour the floor between the anchors. With no survey, a weak tag there sounds like a strong one outside."""
    favoured = []
    for floor, area in enumerate(areas):
        anchors = _anchors_on(site, floor)
        among = _around(anchors, max(3 * spacing_m(anchors), SMALLEST_GAP_M), 1.0) if len(anchors) > 2 else area.whole
        plan = site.floors[floor]
        # With nothing drawn, the hull of the anchors may take in courtyards and the inside of an L.
        drawn = plan.outline or plan.walls or any(zone.polygon for zone in site.zones)
        whole = area.whole if drawn else area.whole.intersection(among.buffer(SMALLEST_GAP_M))
        favoured.append(Area(whole, area.likely.intersection(among)))
    return favoured


def _polygon(corners: tuple[tuple[float, float], ...]) -> shapely.Geometry:
    """An outline that crosses itself still encloses something."""
    return shapely.make_valid(shapely.Polygon(corners)).buffer(0)


def spacing_m(points: Array) -> float:
    """Return the usual distance from a point to the next."""
    points = np.unique(points, axis=0)
    return float(np.median(KDTree(points).query(points, 2)[0][:, 1])) if len(points) > 1 else 0.0


def _around(points: Array, gap_m: float, margin_m: float) -> shapely.Geometry:
    """Return the points with a margin, and every gap between them that a disc of radius `gap_m` can't enter."""
    grown = shapely.union_all(shapely.buffer(shapely.points(points), gap_m, quad_segs=4))
    return grown.buffer(margin_m - gap_m, quad_segs=4)


def outside_places(areas: list[Area], cell_m: float) -> Array:
    """Return rows of x, y and a radius, in rings round all the floors. The wider a ring, the fewer it needs."""
    building, rings = shapely.union_all([area.whole for area in areas]), []
    for distance_m in OUTSIDE_M:
        for ring in shapely.get_parts(building.buffer(distance_m).boundary):
            count = max(int(ring.length / max(RING_STEP * distance_m, 3 * cell_m)), 1)
            xy = shapely.get_coordinates(ring.interpolate(np.arange(count) / count, normalized=True))
            rings.append(np.column_stack([xy, np.full(count, distance_m + OUTSIDE_RADIUS_M)]))
    return np.vstack(rings).round(1)


def make_grid(site: Site, areas: list[Area], cell_m: float, in_line_with: list[Area] | None = None) -> Grid:
    """At least one area must not be empty. The cells line up with those over `in_line_with`, and stay in its box."""
    low, high = np.reshape(shapely.total_bounds([area.whole for area in in_line_with or areas]), (2, 2))
    counts = np.maximum(np.ceil((high - low) / cell_m - 0.3), 1).astype(int)
    corner = (low + high - (counts - 1) * cell_m) / 2 + NUDGE_M
    lattice = np.indices(counts[::-1].tolist()).reshape(2, -1).T[:, ::-1]
    cells: list[Array] = []
    neighbours, free = [], []
    for floor, area in zip(site.floors, areas, strict=True):
        inside = lattice[shapely.contains_xy(area.whole.buffer(0.2 * cell_m), *(lattice * cell_m + corner).T)]
        xy = inside * cell_m + corner
        neighbours.append(_neighbours(inside, xy, floor, cell_m) + sum(len(own) for own in cells))
        free.append(free_share(area, xy, cell_m))
        cells.append(inside)
    floors = np.repeat(np.arange(len(cells)), list(map(len, cells)))
    return Grid(cell_m, tuple(corner.tolist()), np.vstack(cells), floors, np.vstack(neighbours), np.concatenate(free))


def free_share(area: Area, xy: Array, cell_m: float) -> Array:
    """Return how much of each cell's floor is likely."""
    free: Array = _share(area.likely, xy, cell_m) / np.maximum(_share(area.whole, xy, cell_m), 0.01)
    return free


def _share(area: shapely.Geometry, xy: Array, cell_m: float) -> Array:
    across = np.linspace(-0.375, 0.375, 4) * cell_m
    shapely.prepare(area)
    share: Array = np.mean([shapely.contains_xy(area, xy[:, 0] + x, xy[:, 1] + y) for x in across for y in across], 0)
    return share


def _neighbours(column_row: Array, xy: Array, floor: Floor, cell_m: float) -> Array:
    own = np.arange(len(xy))
    number = np.full(column_row.max(axis=0, initial=0) + 2, -1)
    number[tuple(column_row.T)] = own
    sides = []
    for step in STEPS:
        beside = number[tuple((column_row + step).T)]
        # A door needn't line up with the centres: any point of the shared edge that both can see will do.
        edge = xy[:, None] + cell_m * (step / 2 + np.linspace(-0.45, 0.45, 7)[:, None] * step[::-1])
        walls = sum(count_walls(centre[:, None], edge, floor.walls) for centre in (xy, xy + step * cell_m))
        sides.append(np.where((beside >= 0) & (np.min(walls, axis=1) == 0), beside, own))
    return np.column_stack(sides)
