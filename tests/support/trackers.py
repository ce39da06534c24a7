"""Trackers of any shape, made in no time."""

import numpy as np

from rayfix.methods.radiomap.area import floor_areas, make_grid, outside_places
from rayfix.methods.radiomap.map import Noise, Outside, RadioMap
from rayfix.methods.tracker.locator import Tracker
from rayfix.methods.tracker.model import Settings, TrackerModel
from rayfix.site.schema import Site


def tracker_of(width_m, depth_m, cell_m, anchors, floors=1, period_s=1.0, noise=None, settings=None):
    """Each anchor is loudest at a random cell. The first is flat, and the last is unused."""
    outline = [[0, 0], [width_m, 0], [width_m, depth_m], [0, depth_m]]
    desk = [[0, 0], [2, 0], [2, 2], [0, 2]]
    site = Site(name="box", floors=[{"id": f"{n}", "outline": outline, "obstacles": [desk]} for n in range(floors)])
    grid = make_grid(site, areas := floor_areas(site, np.zeros((0, 3))), cell_m)
    outside_m = outside_places(areas, cell_m)[::7]
    beside = [np.insert(outside_m[:, :2], 2, floor, axis=1) for floor in range(floors)]
    places = np.vstack([grid.places, *beside]) * [1, 1, 8]
    apart_m = np.linalg.norm(places[:, None] - np.random.default_rng(0).choice(places[: len(grid)], anchors), axis=2)
    dbm = np.where(np.arange(anchors) == 0, -120, -40 - 30 * np.log10(1 + apart_m)).clip(-120, -5)
    used, outside = np.arange(anchors) != max(anchors - 1, 1), Outside(outside_m, dbm[len(grid) :])
    radio_map = RadioMap(grid, dbm[: len(grid)], used, noise or Noise(), outside)
    labels = np.arange(floors), np.full(floors, -1)
    return Tracker(model=TrackerModel(radio_map, period_s, grid.floor, *labels, settings or Settings()))
