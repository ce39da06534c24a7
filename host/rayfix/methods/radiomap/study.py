"""A site and its survey, studied once for whichever method is built on them."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy.spatial import KDTree

from rayfix.methods.base import Unsupported
from rayfix.methods.radiomap import advice
from rayfix.methods.radiomap.area import among_anchors, floor_areas, make_grid, outside_places
from rayfix.methods.radiomap.fitting import Fitted, SurveyFit, textbook_dbm, textbook_map
from rayfix.methods.radiomap.links import with_links
from rayfix.methods.radiomap.map import QUIETEST_DBM, Grid, Outside, RadioMap
from rayfix.methods.radiomap.moves import with_moves
from rayfix.methods.radiomap.paths import favouring_surveyed_paths
from rayfix.methods.radiomap.placement import stated_places
from rayfix.methods.radiomap.recorded_rooms import with_recorded_rooms
from rayfix.methods.radiomap.stays import OTHER_FLOOR_M
from rayfix.site.links import Links, read_links
from rayfix.site.samples import Samples
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array

CELL_RANGE_M = (0.7, 1.0)
PLENTY_OF_CELLS = 400
"""Finer cells than these buy no accuracy: levels don't tell places that near apart."""
MOST_CELLS = 6000
WELL_COVERED = 0.95
NAMED = 5


class Study:
    def __init__(self, site: Site, samples: Samples | None, seed: int) -> None:
        self.room_rows = None if samples is None else samples[~samples.placed]
        """Those of the survey that have no coordinates."""
        samples = None if samples is None else samples[samples.placed]
        self.labelled = samples
        """The rows whose zones say which cells are in which room."""
        self.site, self.samples, self.seed = site, samples, seed
        places = np.zeros((0, 3)) if samples is None else np.column_stack([samples.xy, samples.floor])
        self.surveyed = np.unique(places, axis=0)
        self.areas = floor_areas(site, self.surveyed)
        if samples is None:
            self.areas = among_anchors(site, self.areas)
        self.area_m2 = float(sum(area.whole.area for area in self.areas))
        if samples is None and all(anchor.x is None for anchor in site.anchors):
            raise Unsupported(
                "with no survey, the anchors need positions: give them x and y, or survey. "
                "For rooms alone, give each a zone and use the default method"
            )
        if not self.area_m2:
            raise Unsupported("the floors' outlines enclose nothing: correct them in site.toml")

    @property
    def finest_cell_m(self) -> float:
        wanted_m = np.clip(np.sqrt(self.area_m2 / PLENTY_OF_CELLS), *CELL_RANGE_M)
        return round(float(max(wanted_m, np.sqrt(self.area_m2 / MOST_CELLS))), 2)

    def with_located(self, rooms: Samples) -> "Study":
        """Return the study with these room rows, which have been given positions, among the labelled ones."""
        assert self.samples is not None
        study, placed = copy(self), self.samples
        # A point that names no room isn't outside one that was recorded all round it.
        recorded, points = (np.column_stack([rows.xy, rows.floor * OTHER_FLOOR_M]) for rows in (rooms, placed))
        apart_m = KDTree(recorded).query(points)[0]
        study.labelled = Samples.joined(placed[(placed.zone >= 0) | (apart_m > advice.REACH_M / 2)], rooms)
        return study

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def grid(self, cell_m: float) -> Grid:
        return make_grid(self.site, self.areas, cell_m)

    def blank_map(self, cell_m: float) -> RadioMap:
        """Return a map of the right size at once, to see what fits a board before anything is fitted."""

        def quiet(places: Array) -> Array:
            return np.full((len(places), len(self.site.anchors)), QUIETEST_DBM)

        grid, used = self.grid(cell_m), np.ones(len(self.site.anchors), bool)
        return RadioMap(grid, quiet(grid.places), used, outside=self._outside(grid, quiet))

    @cached_property
    def _fit(self) -> SurveyFit | None:
        return None if self.samples is None else SurveyFit(self.site, self.samples, self.random())

    @cached_property
    def _links(self) -> Links:
        return read_links(self.site)

    def fitted(self, cell_m: float, links: Links | None = None) -> Fitted:
        """`links` are known besides those of the site's folder, which are likely to be the newer."""
        grid = self.grid(cell_m)
        if self._fit and self.samples is not None:
            fitted, dbm_at = (
                self._fit.on(favouring_surveyed_paths(grid, self.samples, self.site.period)),
                self._fit.dbm_at,
            )
        else:
            fitted, dbm_at = textbook_map(self.site, grid), partial(textbook_dbm, self.site)
        fitted = replace(fitted, map=replace(fitted.map, outside=self._outside(grid, dbm_at)))
        if self._fit and self.samples is not None:
            fitted = with_moves(self.site, fitted, self._fit, self.samples)
        if self.room_rows:
            fitted = with_recorded_rooms(self.site, fitted, self.room_rows, self.surveyed)
        return with_links(self.site, fitted, {**(links or {}), **self._links})

    def _outside(self, grid: Grid, dbm_at: Callable[[Array], Array]) -> Outside | None:
        """With no outline and no zones, nothing says where the building ends, and nothing depends on it."""
        if not (self.site.zones or any(floor.outline for floor in self.site.floors)):
            return None
        outside = Outside(outside_places(self.areas, grid.cell_m), np.zeros(0))
        return replace(outside, dbm=dbm_at(outside.beside(np.unique(grid.floor))))

    @cached_property
    def coverage(self) -> advice.Coverage:
        return advice.coverage(self.site, self.surveyed)

    def notes(self, fitted: Fitted) -> list[str]:
        """Say what would make the model better."""
        site, notes = self.site, list(fitted.notes)
        for index in np.flatnonzero(fitted.placement.misplaced & fitted.map.used):
            stated, found = (
                site.describe_place(*own[index, :3]) for own in (stated_places(site), fitted.placement.anchors)
            )
            notes.append(
                f"Anchor {site.anchor_ids[index]}'s readings don't fit its stated place, {stated}. They fit {found}, "
                "which the model uses: check its x and y in site.toml."
            )
        if unused := [
            site.anchor_ids[index] for index in np.setdiff1d(np.flatnonzero(~fitted.map.used), fitted.doubted)
        ]:
            names = ", ".join(unused[:NAMED]) + (f" and {len(unused) - NAMED} more" if len(unused) > NAMED else "")
            reason = "that have no position" if self.samples is None else "that the survey never heard"
            notes.append(f"The model ignores the anchors {reason}: {names}.")
        return notes if fitted.lesson else notes + self._coverage_notes()  # a lesson has its own point to survey

    def _coverage_notes(self) -> list[str]:
        coverage = self.coverage
        point = coverage.next_point()
        if point is None:
            return []
        if self.samples is None:
            return [f"A survey of even a dozen points will cut the error. Start at {self.site.describe_place(*point)}."]
        if coverage.fraction >= WELL_COVERED:
            return [
                f"The survey covers the floor. One more point would help most at {self.site.describe_place(*point)}."
            ]
        return [
            f"The survey doesn't cover {1 - coverage.fraction:.0%} of the floor, which is over {coverage.reach_m:g} m "
            f"or a wall away from every surveyed point. Survey next at {self.site.describe_place(*point)}."
        ]
