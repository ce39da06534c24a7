"""Where a survey says that each anchor is."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from rayfix.methods.radiomap.field import CLEARANCE_M, View
from rayfix.radio.paths import STOREY_M
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array

LEAST_SPOTS = 10
LEAST_MISTAKE_M = 4.0
LEAST_MISFIT = 2.0
"""A stated place is wrong if the readings' variance about it is this many times that about the best place."""
CHANCE_SPOTS = 40
"""With this few spots it takes one time more: some place will always fit a handful of readings."""
BEYOND_SURVEY_M = 4.0
LATTICE = 13


@dataclass(frozen=True, eq=False)
class Placement:
    anchors: Array
    """[anchors, 4]: x, y, floor and height above the tags. NaN for one with no position that was never heard."""
    misplaced: Array
    """Which anchors were moved from their stated place."""


def stated_places(site: Site) -> Array:
    x, y, z = site.anchor_positions().T
    return np.column_stack([x, y, site.anchor_floors(), z - site.tag_height])


def place_anchors(site: Site, places: Array, dbm: Array, losses: Array) -> Placement:
    """`dbm` is [spots, anchors], NaN where unheard. `losses` are those of `View.terms`."""
    anchors, misplaced = stated_places(site), np.zeros(len(site.anchors), bool)
    for index, stated in enumerate(anchors.copy()):
        heard = ~np.isnan(dbm[:, index])
        unplaced = np.isnan(stated[0])
        if heard.sum() < (1 if unplaced else LEAST_SPOTS):
            continue
        spots, levels = places[heard], dbm[heard, index]
        found = np.append(best_place(spots, levels), stated[3])
        if not unplaced:
            moved_m = np.linalg.norm((found - stated)[:3] * [1, 1, 2 * STOREY_M])
            misfits = [misfit(site, anchor, spots, levels, losses) for anchor in (stated, found)]
            misplaced[index] = (
                moved_m > LEAST_MISTAKE_M and misfits[0] > (LEAST_MISFIT + CHANCE_SPOTS / len(spots)) * misfits[1]
            )
        if unplaced or misplaced[index]:
            anchors[index] = found
    return Placement(anchors, misplaced)


def misfit(site: Site, anchor: Array, spots: Array, dbm: Array, losses: Array) -> float:
    expected = View.of(site, anchor, spots).terms @ losses
    return float(_variance_about(expected[None], dbm)[0])


def best_place(spots: Array, dbm: Array) -> Array:
    """Search ever finer lattices, on the floor where the anchor is loudest."""
    loudest = np.argsort(-dbm, kind="stable")[:3]
    floor = np.bincount(spots[loudest, 2].astype(int)).argmax()
    floors = np.abs(spots[:, 2] - floor)
    low, high = spots[:, :2].min(axis=0) - BEYOND_SURVEY_M, spots[:, :2].max(axis=0) + BEYOND_SURVEY_M
    best, reach = (low + high) / 2, (high - low) / 2
    for _ in range(3):
        lattice = best + reach * (np.indices((LATTICE, LATTICE)).reshape(2, -1).T * 2 / (LATTICE - 1) - 1)
        tried = np.vstack([spots[loudest, :2], lattice.clip(low, high)])
        squared_m2 = cdist(tried, spots[:, :2], "sqeuclidean") + CLEARANCE_M**2 + (STOREY_M * floors) ** 2
        best = tried[_variance_about(-12.5 * np.log10(squared_m2) - 13 * floors, dbm).argmin()]
        reach = reach / 4
    return np.append(best, floor)


def _variance_about(expected: Array, dbm: Array) -> Array:
    """Return what each row of `expected` leaves unexplained, given any gain and a loss rate within reason."""
    expected, dbm = expected - expected.mean(axis=1, keepdims=True), dbm - dbm.mean()
    rate = (expected @ dbm / ((expected**2).sum(axis=1) + 1e-9)).clip(0.6, 1.6)
    variance: Array = ((dbm - rate[:, None] * expected) ** 2).mean(axis=1)
    return variance + 1
