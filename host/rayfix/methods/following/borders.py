"""Which zone a fix is in, for a tag that may be walking along a border.

The zone is that of a point which trails the fix by up to a share of its radius. The slack shrinks as the tag
comes to rest, which brings the zone to the fix. A little returns as the rest goes on, and keeps it there.
"""

from dataclasses import dataclass

import numpy as np

from rayfix.methods.base import ZONE
from rayfix.methods.following.buffers import FIX, RESTED, TRAVEL
from rayfix.methods.following.listening import rest_periods
from rayfix.methods.polygons import polygon_finder
from rayfix.site.schema import Site
from rayfix_codegen.ops.trail import TakeLabel, TrailPoint
from rayfix_codegen.ops.zones import FindPolygon
from rayfix_codegen.program import Buffer, Memory, Op, constant
from rayfix_codegen.storage import Array, Stored

SLACK = 0.55
RESTING_SLACK = 0.1
TRAIL = Buffer("trail", "int32", 4, "state")


@dataclass(frozen=True, eq=False)
class Borders(Stored):
    finder: FindPolygon
    origin_m: tuple[int, int]
    slack: float = 0.4
    """The default is what a model from 0.1.0 has."""

    @classmethod
    def of(cls, site: Site, slack: float = SLACK) -> "Borders | None":
        x, y = (site.points().min(axis=0) + site.points().max(axis=0)) / 2 if len(site.points()) else (0, 0)
        finder = polygon_finder(site, TRAIL, (round(x), round(y)))
        return cls(finder, (round(x), round(y)), slack) if finder else None

    def zones(self, xy: Array, floor: Array) -> Array:
        points = np.column_stack([100 * (xy - self.origin_m), floor, floor]).round().astype(np.int32)
        self.finder.run(Memory(len(points), {TRAIL.name: points}))
        return points[:, ZONE]

    def ops(self, origin_m: tuple[int, int], period_s: float) -> list[Op]:
        shift = constant("trail_shift", "int32", 100 * np.subtract(origin_m, self.origin_m))
        moving, resting = round(256 * self.slack), round(256 * RESTING_SLACK)
        trail = TrailPoint(FIX, shift, TRAVEL, moving, RESTED, resting, 16 * rest_periods(period_s), TRAIL)
        return [trail, self.finder, TakeLabel(TRAIL, FIX)]
