"""Which fixes are outside: in no zone, and beyond their floor's outline."""

import numpy as np
import shapely

from rayfix.log.fix_blocks import Block
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array


class Outlines:
    def __init__(self, site: Site) -> None:
        self.by_floor = {floor.id: shapely.Polygon(floor.outline) for floor in site.floors if floor.outline}

    def beyond(self, floor: str, x_m: Array, y_m: Array) -> Array:
        return np.asarray(~(shapely.intersects_xy(self.by_floor[floor], x_m, y_m) | np.isnan(x_m + y_m)))

    def of_block(self, block: Block) -> list[bool]:
        if block.zone is not None or block.floor not in self.by_floor:
            return [False] * block.size
        return list(self.beyond(block.floor, *np.array(block.values()[:2], float) / 100).tolist())
