"""A tracker's map as an atlas, and how much of it one fix looks at."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rayfix.methods.following.reporting import enough_levels
from rayfix.methods.tracker import model as physics
from rayfix.methods.tracker.model import TrackerModel
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.ops.atlas import GUIDE_BITS, bind_atlas
from rayfix_codegen.ops.grid import COSTS_PER_NAT
from rayfix_codegen.program import Buffer
from rayfix_codegen.storage import Array

FOLLOWED_ANCHORS = 20
KEPT_M = 3.7
"""A tag keeps as many cells as a disc of this radius has."""
KEPT_CELLS = (24, 96)
REACH = 0.9
"""The near cells fill a disc that is wider by so many times the belief's flow in a period."""
MOST_NEAR = 190
FAR_CELLS = 28
TRIED_PLACES = 24
GUIDE_DB = 12.0
"""Where an anchor is this much further below the loudest one, its guide's cells are e times as sparse."""
PLASTIC = 1.324717957244746
"""Steps of its powers' inverses spread a lattice's points evenly over 0 to 1."""


@dataclass(frozen=True)
class Atlas:
    model: TrackerModel

    @property
    def channels(self) -> int:
        """How many anchors a tag follows."""
        return min(len(self.model.map.used), FOLLOWED_ANCHORS)

    @property
    def enough_levels(self) -> int:
        """As the map's, but of the anchors that a tag follows."""
        radio_map = self.model.map
        loudest_dbm = np.sort(radio_map.dbm[:, radio_map.used])[:, -self.channels :]
        return enough_levels(radio_map.noise.chance_heard(loudest_dbm).sum(axis=1))

    @property
    def cells(self) -> int:
        return len(self.model.map.grid)

    @property
    def kept(self) -> int:
        """How many cells a tag's belief has. Rooms, which are cells of no size, get the most."""
        disc = np.pi * KEPT_M**2 / max(self.model.map.grid.cell_m**2, 1e-6)
        return min(round(np.clip(disc, *KEPT_CELLS)), self.cells)

    @property
    def near(self) -> int:
        reach = max(REACH * np.sqrt(self.model.blurs * physics.BLUR_VARIANCE), 1)
        return min(round(np.pi * (np.sqrt(self.kept / np.pi) + reach) ** 2), MOST_NEAR, self.cells)

    @property
    def tried(self) -> int:
        return min(self.near + FAR_CELLS, self.cells)

    @property
    def places(self) -> int:
        """How many of the places outside are tried."""
        return min(len(self.model.map.outside.dbm), TRIED_PLACES) if self.model.map.outside else 0

    @property
    def guide_pages(self) -> int:
        return -(-len(self.model.map.used) >> GUIDE_BITS)

    @cached_property
    def fields(self) -> tuple[Buffer, Buffer, int]:
        """Those of an `AtlasOp`."""
        model, grid, outside = self.model, self.model.map.grid, self.model.map.outside
        words = np.column_stack([grid.neighbours, grid.column_row, model.group])
        costs, dbm, guides = model.cell_costs, model.map.dbm, self._guided_cells()
        if outside:
            words = np.pad(words, [(0, len(outside.dbm)), (0, 0)])
            costs = np.append(costs, physics.RING_COST * outside.rings)
            dbm = np.vstack([dbm, np.maximum(outside.dbm - physics.OUTER_WALL_DB, NOT_HEARD)])
            places = np.argsort(self._below_loudest_db(outside.dbm), axis=0, kind="stable")[: self.places]
            guides = np.vstack([guides, self.cells + places])
        return bind_atlas(words, np.round(COSTS_PER_NAT * costs), np.round(dbm) - NOT_HEARD, guides.T)

    def _guided_cells(self) -> Array:
        """Return [tried, anchors]. Any number of them from the top spread over where the anchor is loudest."""
        grid = self.model.map.grid
        dither = (np.column_stack([grid.column_row, grid.floor]) @ PLASTIC ** -np.arange(1.0, 4) + 0.5) % 1
        ranks = GUIDE_DB * np.log(dither + 0.05)[:, None] + self._below_loudest_db(self.model.map.dbm)
        return np.argsort(ranks.round(3), axis=0, kind="stable")[: self.tried]

    def _below_loudest_db(self, dbm: Array) -> Array:
        below_db: Array = dbm[:, self.model.map.used].max(axis=1, keepdims=True, initial=NOT_HEARD) - dbm
        return below_db
