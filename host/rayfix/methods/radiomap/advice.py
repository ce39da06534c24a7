"""What a survey covers, where to survey next, and what a model expects of each place.

`surveyed` is always [points, 3]: x, y and floor index. It may be empty, and may repeat points.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from rayfix.methods.base import Locator
from rayfix.methods.radiomap.area import floor_areas, make_grid
from rayfix.methods.radiomap.locator import MapLocator
from rayfix.radio.walls import count_walls
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array

REACH_M = 3.0
"""A surveyed point says little about places further off than this, or behind a wall."""
FINEST_CELL_M = 0.5
MOST_CELLS = 2000
MOST_CANDIDATES = 200
MOST_JUDGED = 700


@dataclass(frozen=True, eq=False)
class Coverage:
    """The cells of open floor, and how far each is from a surveyed point. A wall between counts as `reach_m`."""

    cell_m: float
    xy: Array
    floor: Array
    distance_m: Array
    site: Site
    reach_m: float = REACH_M

    @property
    def covered(self) -> Array:
        return self.distance_m <= self.reach_m

    @property
    def fraction(self) -> float:
        return float(self.covered.mean()) if len(self.covered) else 0.0

    def next_point(self, floor: int | None = None) -> tuple[float, float, int] | None:
        """Return the x, y and floor at which one more point would bring the survey nearest to the most floor.

        It does nothing for the floor behind a wall.
        """
        best, best_gain = None, -1.0
        for index in np.unique(self.floor) if floor is None else np.intersect1d(self.floor, floor):
            xy, distance_m = self.xy[self.floor == index], self.distance_m[self.floor == index]
            distance_m = np.minimum(distance_m, np.hypot(*np.ptp(xy, axis=0)) + REACH_M)
            candidates = xy[
                np.unique(np.append(np.linspace(0, len(xy) - 1, MOST_CANDIDATES), distance_m.argmax()).astype(int))
            ]
            judged = slice(None, None, len(xy) // MOST_JUDGED + 1)
            gains = np.maximum(distance_m[judged] ** 2 - cdist(candidates, xy[judged], "sqeuclidean"), 0)
            in_sight = count_walls(candidates[:, None], xy[judged], self.site.floors[index].walls) == 0
            gains = (gains * in_sight).sum(axis=1) * len(xy) / len(xy[judged])
            if gains.max() > best_gain:
                x, y = candidates[gains.argmax()].round(2).tolist()
                best, best_gain = (x, y, int(index)), gains.max()
        return best


@dataclass(frozen=True, eq=False)
class ErrorMap:
    cell_m: float
    xy: Array
    floor: Array
    error_m: Array


def coverage(site: Site, surveyed: Array) -> Coverage:
    surveyed = np.unique(np.asarray(surveyed, float).reshape(-1, 3), axis=0)
    areas = floor_areas(site, surveyed)
    area_m2 = sum(area.whole.area for area in areas)
    if not area_m2:
        return Coverage(FINEST_CELL_M, np.zeros((0, 2)), np.zeros(0, int), np.zeros(0), site)
    grid = make_grid(site, areas, max(FINEST_CELL_M, round(float(np.sqrt(area_m2 / MOST_CELLS)), 1)))
    is_open = grid.free >= min(0.5, grid.free.max())
    xy, floors = grid.xy[is_open], grid.floor[is_open]
    distance_m = np.full(len(xy), np.inf)
    for index, floor in enumerate(site.floors):
        if len(points := surveyed[surveyed[:, 2] == index, :2]):
            cells = xy[floors == index]
            apart_m, nearest = KDTree(points).query(cells, list(range(1, min(len(points), 6) + 1)))
            walled = count_walls(cells[:, None], points[nearest], floor.walls) > 0
            distance_m[floors == index] = (apart_m + REACH_M * walled).min(axis=1)
    return Coverage(grid.cell_m, xy, floors, distance_m, site)


def next_point(site: Site, surveyed: Array, floor: int | None = None) -> tuple[float, float, int] | None:
    """Return the x, y and floor index at which to survey next, or None if nothing is known of the floor's shape."""
    return coverage(site, surveyed).next_point(floor)


def expected_rssi(locator: Locator, x: float, y: float, floor: int) -> Array | None:
    """Return the dBm that the model expects at each anchor, with NaN for one that it doesn't use."""
    if not (isinstance(locator, MapLocator) and locator.has_position):
        return None
    radio_map = locator.follower.map
    apart_m = np.where(radio_map.grid.floor == floor, np.hypot(*(radio_map.grid.xy - (x, y)).T), np.inf)
    return np.where(radio_map.used, radio_map.dbm[apart_m.argmin()], np.nan) if np.isfinite(apart_m.min()) else None


def error_map(locator: Locator) -> ErrorMap | None:
    if not isinstance(locator, MapLocator) or locator.cell_error_m is None:
        return None
    grid = locator.follower.map.grid
    return ErrorMap(grid.cell_m, grid.xy, grid.floor, locator.cell_error_m)
