"""Correct a radio map by recordings of drawn rooms. Each gives an anchor's mean level over its room."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from rayfix.methods.radiomap.advice import REACH_M
from rayfix.methods.radiomap.fitting import Fitted
from rayfix.methods.radiomap.map import RadioMap
from rayfix.methods.radiomap.stays import as_levels
from rayfix.methods.radiomap.zones import polygon_zones
from rayfix.site.samples import Samples
from rayfix.site.schema import Site
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.storage import Array

FEWEST_LEVELS = 10
LEAST_HEARD = 0.5
"""The levels of an anchor that is heard less often than this are only its lucky ones."""
ROOM_DB = 4.0
"""How far the map is out over a whole room that has no surveyed point."""
WALK_DB = 2.0
"""How far a recording's mean is from the room's, since nobody walks a room evenly."""


def with_recorded_rooms(site: Site, fitted: Fitted, rows: Samples, surveyed: Array) -> Fitted:
    """`rows` have no coordinates. `surveyed` has the x, y and floor of each point: cells near those change least."""
    old, rows = fitted.map, as_levels(rows, site.period)
    cell_zones = polygon_zones(site, old.grid.xy, old.grid.floor)
    point_zones = polygon_zones(site, surveyed[:, :2], surveyed[:, 2])
    rooms = np.intersect1d(rows.zone, cell_zones[cell_zones >= 0])
    apart_db = np.array([_apart_db(old, cell_zones == room, rows.rssi[rows.zone == room]) for room in rooms])
    if np.isnan(apart_db).all():
        return fitted
    apart_db = np.nan_to_num(apart_db - np.nanmedian(apart_db))  # what all share is the tag's own strength
    dbm = old.every_dbm
    for room, own_db in zip(rooms, apart_db, strict=True):
        cells = np.flatnonzero(cell_zones == room)
        from_point_m = KDTree(surveyed[point_zones == room, :2]).query(old.grid.xy[cells])[0]
        error_db = ROOM_DB * np.minimum(from_point_m / REACH_M, 1)
        dbm[cells] += np.outer(error_db * error_db.mean() / (error_db.mean() ** 2 + WALK_DB**2), own_db)
    note = f"Corrected the map by the recordings of: {', '.join(site.zone_names[room] for room in rooms)}."
    return replace(fitted, map=old.with_dbm(dbm), notes=(*fitted.notes, note))


def _apart_db(radio_map: RadioMap, cells: Array, levels: Array) -> Array:
    """Return how much stronger each anchor was than the map has it in these cells, or NaN if that can't be told."""
    heard, dbm = levels != NOT_HEARD, radio_map.dbm[cells]
    counts, chances = heard.sum(axis=0), radio_map.noise.chance_heard(dbm) + 1e-9
    apart_db = (levels * heard).sum(axis=0) / np.maximum(counts, 1) - np.average(dbm, axis=0, weights=chances)
    return np.where(radio_map.used & (counts >= max(FEWEST_LEVELS, LEAST_HEARD * len(levels))), apart_db, np.nan)
