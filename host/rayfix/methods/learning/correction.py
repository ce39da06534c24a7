"""The maximisation step: the likeliest correction to a map, given what was probably heard in each cell."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh
from scipy.spatial import KDTree

from rayfix.methods.learning.scans import Scans
from rayfix.methods.radiomap import field
from rayfix.methods.radiomap.field import View
from rayfix.methods.radiomap.fitting import Fitted
from rayfix.methods.radiomap.map import RadioMap
from rayfix.methods.radiomap.stays import OTHER_FLOOR_M
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array

LEVEL_VARIANCE = 25.0
CELL_VARIANCE = 1.5
"""In dB squared: what each level in a cell differs by, and what they all do however many there are."""
GAIN_DB = 2.0
SURVEY_CHANGE = 0.3
"""The share of a surveyed building's own variances by which it may have changed since, or been missed."""
TEXTBOOK_SPREAD_DB = np.array([30.0, 8.0, 3.0, 3.0, 5.0, 5.0])
SURVEYED_SPREAD_DB = np.array([30.0, 2.0, 0.5, 1.0, 2.0, 2.0])
"""How far each of the terms of path loss may be out."""
MODES = (30, 120)
MOST_NUMBERS = 30_000_000
"""Places times anchors times modes. Each anchor's process is cut down to its share of them, within that range."""
NEAR_M = 2.5
COVERED = (0.1, 0.5)
"""As the share of the floor that is near traffic goes from the first to the second, the rest is corrected too."""
LEAST_WEIGHT = 0.01


def tally(scans: Scans, cells: Array, strength_db: Array) -> Array:
    """Return [2, cells, anchors]: how much was heard there, and its sum in dBm from a tag of the usual strength.

    Every level is shared among the cells by the whole belief, not given to its mean.
    """
    counted = scans.heard * scans.weight[:, None]
    parts = counted, counted * (scans.dbm - strength_db[:, None])
    return np.array([cells.T @ part.astype(np.float32) for part in parts])


class Corrector:
    """Path loss is corrected for all anchors together. Each also has a gain, and a Gaussian process for the rest.

    Every round corrects the first map, not the last, so that the survey or the textbook keeps its pull.
    """

    def __init__(self, site: Site, fitted: Fitted, weight: Array) -> None:
        """`weight` is a tally's: it shows where each anchor hears traffic."""
        self.map, places = fitted.map, fitted.map.places
        known, variances = fitted.surveyed_share, np.full(field.SHAPES, field.TYPICAL_VARIANCE)
        if fitted.variances is not None:
            variances += known * (SURVEY_CHANGE * fitted.variances[: field.SHAPES] - variances)
        self.spread_db = TEXTBOOK_SPREAD_DB + known * (SURVEYED_SPREAD_DB - TEXTBOOK_SPREAD_DB)
        variances[:2] = 0
        self.reach = _reach(places, weight.max(axis=1))
        modes = int(np.clip(MOST_NUMBERS // (len(places) * self.map.used.sum()), *MODES))
        self.bases = {
            anchor: _basis(View.of(site, fitted.placement.anchors[anchor], places), variances, weight[:, anchor], modes)
            for anchor in np.flatnonzero(self.map.used).tolist()
        }

    def corrected(self, tallied: Array, detail: float = 1.0) -> RadioMap:
        """`detail` scales the processes' variance."""
        terms = len(self.spread_db)
        normal, moments, solved = np.diag(self.spread_db**-2), np.zeros(terms), {}
        for anchor, basis in self.bases.items():
            cells = np.flatnonzero(tallied[0, :, anchor] > LEAST_WEIGHT)
            weight, summed = tallied[:, cells, anchor]
            rows = np.column_stack([summed / weight - self.map.dbm[cells, anchor], basis[cells]])
            rows *= np.sqrt(1 / (LEVEL_VARIANCE / weight + CELL_VARIANCE))[:, None]
            shared, own = slice(1 + terms), slice(1 + terms, None)
            products = (rows.T @ rows).astype(float)
            precision = products[own, own] + np.diag([GAIN_DB**-2, *[1 / detail] * (basis.shape[1] - terms - 1)])
            solved[anchor] = cho_solve(cho_factor(precision, check_finite=False), products[own, shared])
            left = products[shared, shared] - products[shared, own] @ solved[anchor]
            normal, moments = normal + left[1:, 1:], moments + left[1:, 0]
        losses, change_db = np.linalg.solve(normal, moments), np.zeros((len(self.reach), len(self.map.used)))
        for anchor, basis in self.bases.items():
            change_db[:, anchor] = basis @ np.append(losses, solved[anchor] @ np.append(1, -losses)).astype(np.float32)
        shift_db = np.average(change_db[: tallied.shape[1]], weights=tallied[0] * self.map.used + 1e-9)
        change_db = shift_db + (change_db - shift_db) * self.reach[:, None]
        return self.map.with_dbm(self.map.every_dbm + change_db * self.map.used)


def _reach(places: Array, weight: Array) -> Array:
    """Return the share of the correction that each place gets.

    Traffic in one corner fits any gains if it is taken to be in another, so it may not speak for the whole floor.
    """
    busiest, points = np.argsort(-weight), places * [1, 1, OTHER_FLOOR_M]
    visited = busiest[: np.searchsorted(weight[busiest].cumsum(), 0.9 * weight.sum()) + 1]
    near = np.clip(2 - KDTree(points[visited]).query(points)[0] / NEAR_M, 0, 1)
    everywhere = np.interp(near[: len(weight)].mean(), COVERED, (0, 1))
    reach: Array = everywhere + (1 - everywhere) * near
    return reach


def _basis(view: View, variances: Array, weight: Array, modes: int) -> Array:
    """Return a column for each term of path loss, the gain, and the process's strongest modes where it is heard."""
    fixed = [view.terms, np.ones((len(view.terms), 1))]
    audible = np.flatnonzero(weight > LEAST_WEIGHT / 10)
    if not len(audible):
        return np.hstack(fixed, dtype=np.float32)
    spots = np.random.default_rng(0).permutation(audible)[: 2 * modes]
    between = field.covariance(variances, view, view[spots])
    values, vectors = eigh(between[spots])
    kept = np.flatnonzero(values > 1e-4 * values[-1])[-modes:]
    return np.hstack([*fixed, between @ (vectors[:, kept] / np.sqrt(values[kept]))], dtype=np.float32)
