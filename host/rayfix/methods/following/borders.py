"""Which zone a fix is in, for a tag that may be walking along a border.

The zone is that of a point which trails the fix by up to a share of its radius. The slack shrinks to nothing as
the tag comes to rest, so a resting tag's zone is the polygon that holds its fix.
"""

from dataclasses import dataclass

import numpy as np

from rayfix.methods.base import ZONE
from rayfix.methods.following.buffers import FIX, TRAVEL
from rayfix.methods.polygons import polygon_finder
from rayfix.site.schema import Site
from rayfix_codegen.ops.trail import TakeLabel, TrailPoint
from rayfix_codegen.ops.zones import FindPolygon
from rayfix_codegen.program import Buffer, Memory, Op, constant
from rayfix_codegen.storage import Array, Stored

SLACK = 0.55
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

    def ops(self, origin_m: tuple[int, int]) -> list[Op]:
        shift = constant("trail_shift", "int32", 100 * np.subtract(origin_m, self.origin_m))
        return [TrailPoint(FIX, shift, TRAVEL, round(256 * self.slack), TRAIL), self.finder, TakeLabel(TRAIL, FIX)]
