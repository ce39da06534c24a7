"""Where tags go: the guess that learning starts from, and what the traffic shows.

`places` has a row of x, y and floor for each scan.
"""

from dataclasses import replace

import numpy as np

from rayfix.methods.learning.scans import Scans
from rayfix.methods.radiomap import advice
from rayfix.methods.radiomap.area import Area, among_anchors, floor_areas, free_share
from rayfix.methods.radiomap.fitting import Fitted
from rayfix.methods.radiomap.map import Grid
from rayfix.methods.radiomap.paths import favouring_paths
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array


def among_anchors_or_surveyed(site: Site, fitted: Fitted) -> Grid:
    """Away from the points of a thin survey, favour the floor between the anchors, as with no survey."""
    grid, areas = fitted.map.grid, among_anchors(site, floor_areas(site, np.zeros((0, 3))))
    among = _free(grid, {floor: area for floor, area in enumerate(areas) if not area.likely.is_empty})
    return replace(grid, free=among + fitted.surveyed * (grid.free - among))


def as_if_surveyed(site: Site, grid: Grid, places: Array) -> Grid:
    """The floor between the anchors was only a guess at where tags go. Where they went now counts as much."""
    areas = {floor: area for floor, area in enumerate(floor_areas(site, places)) if floor in places[:, 2]}
    return replace(grid, free=(_free(grid, areas) + grid.free) / 2)


def favouring_walks(site: Site, grid: Grid, scans: Scans, places: Array) -> Grid:
    if not (moving := scans.moving > 0.5).any():
        return grid
    return favouring_paths(grid, places[moving], (scans.step + 1000 * scans.stretch)[moving] * site.period)


def survey_point(site: Site, fitted: Fitted, places: Array) -> tuple[float, float, str] | None:
    """Return the place of which the survey and the traffic say least."""
    if fitted.levels is not None:
        places = np.vstack([places, np.column_stack([fitted.levels.xy, fitted.levels.floor])])
    point = advice.next_point(site, np.round(places))
    return point and (point[0], point[1], site.floor_ids[point[2]])


def _free(grid: Grid, areas: dict[int, Area]) -> Array:
    """Return the grid's `free`, with that of some floors taken from these areas."""
    free = grid.free.copy()
    for floor, area in areas.items():
        free[grid.floor == floor] = free_share(area, grid.xy[grid.floor == floor], grid.cell_m)
    return free
