"""Which zone each place and each cell is in."""

from dataclasses import replace

import numpy as np
import shapely
from scipy.spatial import KDTree

from rayfix.methods.radiomap.map import Grid
from rayfix.site.samples import Samples
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array


def polygon_zones(site: Site, xy: Array, floor: Array) -> Array:
    """Return the first zone whose polygon holds each place, or -1."""
    zones = np.full(len(xy), -1)
    for index, zone in reversed(list(enumerate(site.zones))):
        if zone.polygon:
            inside = shapely.contains_xy(shapely.Polygon(zone.polygon), *xy.T)
            zones[inside & (floor == site.floor_index(zone.floor))] = index
    return zones


def with_polygon_zones(site: Site, samples: Samples) -> Samples:
    """Return the rows that name a zone or lie in one, with that zone."""
    zone = np.where(samples.zone >= 0, samples.zone, polygon_zones(site, samples.xy, samples.floor))
    return replace(samples, zone=zone)[zone >= 0]


def has_surveyed_zones(site: Site, samples: Samples | None) -> bool:
    """Say whether some zone is known only from the surveyed points that name it."""
    return samples is not None and any(site.zones[zone].polygon is None for zone in set(samples.zone.tolist()) - {-1})


def cell_groups(site: Site, samples: Samples | None, grid: Grid) -> tuple[Array, Array, Array]:
    """Return each cell's group, and each group's floor and zone.

    Groups are floors, unless the survey names zones. A cell outside every polygon then takes the nearest point's.
    """
    zones = np.full(len(grid), -1)
    if samples is not None and has_surveyed_zones(site, samples):
        zones = polygon_zones(site, grid.xy, grid.floor)
        for floor in np.unique(samples.floor):
            surveyed, cells = samples[samples.floor == floor], (grid.floor == floor) & (zones < 0)
            zones[cells] = surveyed.zone[KDTree(surveyed.xy).query(grid.xy[cells])[1]]
    labels, group = np.unique(np.column_stack([grid.floor, zones]), axis=0, return_inverse=True)
    return group.ravel(), labels[:, 0], labels[:, 1]
