"""Bermuda with its default settings: a tag is in the area of the nearest scanner, with some hysteresis."""

from collections import deque
from dataclasses import dataclass, field
from itertools import accumulate, islice

import numpy as np
import pandas as pd
import shapely

from peers.windows import every_second, per_second
from rayfix.site.schema import Site

REFERENCE_DBM = -55
EXPONENT = 3
TOP_SPEED_M_S = 3
TIMEOUT_S = 30
FRESH_S = 10
FARTHEST_M = 20


@dataclass
class _Scanner:
    """One scanner's view of one tag. Its queues are newest first."""

    area: str
    adverts: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=10))
    ticks: deque[float] = field(default_factory=lambda: deque(maxlen=20))
    distance_m: float | None = None

    @property
    def heard_at(self) -> float:
        return self.adverts[0][1]

    def tick(self, now: float, rssi: float) -> None:
        if not np.isnan(rssi):
            self.adverts.appendleft((10 ** ((REFERENCE_DBM - rssi) / (10 * EXPONENT)), now))
        if not self.adverts or now - self.heard_at > TIMEOUT_S:
            self.distance_m = None
            self.ticks.clear()
            return
        raw_m = self.adverts[0][0]
        self.ticks.appendleft(self.ticks[0] if self.ticks and self._receding() > TOP_SPEED_M_S else raw_m)
        self.distance_m = float(np.mean(list(accumulate(self.ticks, min, initial=raw_m))[1:]))

    def _receding(self) -> float:
        (newest_m, now), *older = self.adverts
        speeds = [(newest_m - metres) / (now - then) for metres, then in older]
        return max(speeds) if speeds and speeds[0] >= 0 else 0

    def beats(self, holder: "_Scanner | None", now: float) -> bool:
        if self.distance_m is None or now - self.heard_at > FRESH_S or self.distance_m > FARTHEST_M:
            return False
        if holder is None or holder.distance_m is None:
            return True
        if self.distance_m > holder.distance_m:
            return False
        gap = (holder.distance_m - self.distance_m) / ((holder.distance_m + self.distance_m) / 2)
        steadily = len(self.ticks) >= 4 and max(islice(self.ticks, 5)) < min(islice(holder.ticks, 5))
        fresher = self.area == holder.area and self.heard_at > holder.heard_at + 1
        return fresher or (steadily and gap > 0.15) or gap >= 0.3


def zone_at(site: Site, x: float, y: float, floor: str | None = None) -> str:
    """Return the nearest zone, since a scanner on a wall may lie just outside its own."""
    zones = [zone for zone in site.zones if site.floor_index(zone.floor) == site.floor_index(floor)]
    return min(zones, key=lambda zone: shapely.Polygon(zone.polygon).distance(shapely.Point(x, y))).name


def areas(site: Site, readings: pd.DataFrame) -> pd.DataFrame:
    """Return time, tag and zone for each second. `readings` is what `read_readings` returns."""
    own_areas = [anchor.zone or zone_at(site, anchor.x, anchor.y, anchor.floor) for anchor in site.anchors]
    rows = []
    for tag, table in every_second(per_second(readings, "last")).groupby("tag", observed=True):
        scanners, holder = [_Scanner(area) for area in own_areas], None
        for now, heard in zip(table.index.get_level_values("time"), table.to_numpy(), strict=True):
            for scanner, rssi in zip(scanners, heard, strict=True):
                scanner.tick(now, rssi)
            for scanner in scanners:
                holder = scanner if scanner is not holder and scanner.beats(holder, now) else holder
            rows.append((now, tag, holder.area if holder and holder.distance_m else None))
    return pd.DataFrame(rows, columns=["time", "tag", "zone"])
