"""Which fixes are outside: in no zone, and beyond their floor's outline."""

import numpy as np
import shapely

from rayfix.fixes import Fix
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array


class Outlines:
    def __init__(self, site: Site) -> None:
        self.by_floor = {floor.id: shapely.Polygon(floor.outline) for floor in site.floors if floor.outline}

    def beyond(self, floor: str, x_m: Array, y_m: Array) -> Array:
        return np.asarray(~(shapely.intersects_xy(self.by_floor[floor], x_m, y_m) | np.isnan(x_m + y_m)))

    def is_outside(self, fix: Fix) -> bool:
        if fix.zone is not None or fix.floor not in self.by_floor:
            return False
        return bool(self.beyond(fix.floor, *np.array([fix.x, fix.y], float)))
