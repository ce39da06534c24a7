"""Random simulated houses: two floors of rooms on both sides of a hall, with one anchor near a wall of each room."""

from itertools import pairwise

import numpy as np
import pandas as pd
import shapely

from rayfix.radio.movement import FloorPlan
from rayfix.radio.simulator import Simulator
from rayfix.site.loading import validate_site
from rayfix.site.schema import Site

HALL_M = 1.6
DOOR_M = 1.0
SOCKET_M = 0.3
"""How far from its wall an anchor is."""


def box(left: float, bottom: float, right: float, top: float) -> list[list[float]]:
    return [[left, bottom], [right, bottom], [right, top], [left, top]]


def house(rng: np.random.Generator) -> Site:
    width, south = rng.uniform(9, 13), rng.uniform(3, 5)
    north, depth = south + HALL_M, south + HALL_M + rng.uniform(3, 5)
    floors, zones = [], []
    for floor in "down", "up":
        walls, rooms = [], [box(0, south, width, north)]
        for outer, inner in (0, south), (depth, north):
            shares = np.cumsum([0, *rng.uniform(1, 1.6, rng.integers(2, 4))])
            for left, right in pairwise(width * shares / shares[-1]):
                door = rng.uniform(left + 0.2, right - 0.2 - DOOR_M)
                walls += [[[left, outer], [left, inner], [door, inner]], [[door + DOOR_M, inner], [right, inner]]]
                rooms.append(box(left, outer, right, inner))
        floors.append({"id": floor, "outline": box(0, 0, width, depth), "walls": walls})
        zones += [{"name": f"{floor} {n}", "floor": floor, "polygon": room} for n, room in enumerate(rooms)]
    anchors = []
    for zone in zones:
        spot = shapely.Polygon(zone["polygon"]).buffer(-SOCKET_M).exterior.interpolate(rng.random(), normalized=True)
        place = {"x": spot.x, "y": spot.y, "z": rng.uniform(0.3, 2), "zone": zone["name"]}
        anchors.append({"id": zone["name"].replace(" ", "-"), **place})
    return validate_site({"name": "house", "simulated": True, "floors": floors, "zones": zones, "anchors": anchors})


def room_survey(simulator: Simulator, seconds: float, interval_s: float) -> pd.DataFrame:
    """Walk about in each room, and keep only the room's name."""
    site, recordings = simulator.site, []
    for number, zone in enumerate(site.zones):
        walk = FloorPlan(zone.polygon, floor=site.floor_index(zone.floor)).walk(simulator.rng, seconds, 0.6, 1)
        readings = simulator.readings({"surveyor": walk}, interval_s, number * (seconds + 20))
        recordings.append(readings.assign(zone=zone.name))
    return pd.concat(recordings, ignore_index=True)
