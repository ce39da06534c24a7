"""One anchor's level over the site: path loss through walls and floors, plus a Gaussian process for the rest.

The process is a sum of fixed shapes. The survey decides how much of each there is, for all anchors together.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

from rayfix.radio.paths import STOREY_M
from rayfix.radio.walls import count_walls
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array

CLEARANCE_M = 1.1
"""No tag gets nearer to an antenna than this, in effect, unless their heights say so."""

# The terms: a constant, decades of distance, tens of metres, walls, whether on another floor, and floors.
TYPICAL_DB = np.array([-70.0, -20.0, 0.0, -3.0, -8.0, -5.0])
TYPICAL_SPREAD_DB = np.array([30.0, 6.0, 3.0, 3.0, 8.0, 5.0])
MIDDLE_DECADES = 0.8
SHAPES = 11
TYPICAL_VARIANCE = 2.0
BLOCK_PLACES = 256
"""Few enough that their shapes stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class View:
    """Places as an anchor sees them."""

    places: Array
    direction: Array
    """Shorter than 1 under the anchor, where a step changes the bearing most."""
    terms: Array

    @classmethod
    def of(cls, site: Site, anchor: Array, places: Array, rise_m: Array | None = None) -> "View":
        """`anchor` is x, y, floor and height above the tags. `rise_m` is that above each place, if they differ."""
        across = places[:, :2] - anchor[:2]
        floors = np.abs(places[:, 2] - anchor[2])
        rise_m = anchor[3] if rise_m is None else rise_m
        height_m = np.where(rise_m, np.hypot(rise_m, 0.5), CLEARANCE_M)
        distance_m = np.sqrt((across**2).sum(axis=1) + height_m**2 + (STOREY_M * floors) ** 2)
        walls = count_walls(places[:, :2], anchor[:2], site.floors[int(anchor[2])].walls) * (floors == 0)
        decades = np.log10(distance_m) - MIDDLE_DECADES
        terms = np.column_stack([np.ones(len(places)), decades, distance_m / 10, walls, floors > 0, floors])
        return cls(places, across / distance_m[:, None], terms)

    def __getitem__(self, rows: Array | slice) -> "View":
        return View(self.places[rows], self.direction[rows], self.terms[rows])


def shapes(first: View, second: View) -> Iterator[Array]:
    """Give each shape's correlation between two sets of places."""
    apart_m = cdist(first.places[:, :2], second.places[:, :2]).astype(np.float32)
    same_floor = (first.places[:, [2]] == second.places[:, 2]).astype(np.float32)
    turn = cdist(first.direction, second.direction).astype(np.float32)
    decades = (first.terms[:, [1]] - second.terms[:, 1]).astype(np.float32)
    # The anchor's own gain, and its own rate of loss.
    yield np.ones_like(apart_m)
    yield same_floor
    yield np.outer(first.terms[:, 1], second.terms[:, 1]).astype(np.float32)
    # Patches of several sizes, of which the widest also pass through floors.
    yield np.exp(apart_m / -0.7) * same_floor
    yield _matern(apart_m / 2.5) * same_floor
    yield (wide := _matern(apart_m / 8))
    yield wide * same_floor
    # Shadows, which fall along rays from the anchor.
    yield _matern(np.sqrt((turn / 0.25) ** 2 + (decades / 0.6) ** 2)) * same_floor
    yield _matern(np.sqrt(turn**2 + (decades / 1.5) ** 2)) * same_floor
    # The antenna's pattern: narrow lobes, then the first two harmonics.
    yield _matern(turn / 0.5) * same_floor
    cosine = (first.direction @ second.direction.T).astype(np.float32)
    lengths = np.outer((first.direction**2).sum(axis=1), (second.direction**2).sum(axis=1)).astype(np.float32)
    yield (cosine + 2 * cosine**2 - lengths) / 2 * same_floor


def _matern(distance: Array) -> Array:
    scaled = distance * np.float32(np.sqrt(3))
    correlation: Array = (1 + scaled) * np.exp(-scaled)
    return correlation


def covariance(variances: Array, first: View, second: View) -> Array:
    total = np.zeros((len(first.places), len(second.places)), np.float32)
    for start in range(0, len(total), BLOCK_PLACES):
        rows = slice(start, start + BLOCK_PLACES)
        for variance, shape in zip(variances[:SHAPES].tolist(), shapes(first[rows], second), strict=True):
            total[rows] += variance * shape
    return total.astype(float)


def inverse(matrix: Array) -> Array:
    lower = lapack.dpotri(lapack.dpotrf(matrix, lower=1)[0], lower=1)[0]
    symmetric: Array = lower + np.tril(lower, -1).T
    return symmetric


def fit_path_loss_terms(terms: Array, dbm: Array) -> Array:
    """Return the loss per term, drawn towards typical values where the survey says little.

    No term may be a gain. Far from an anchor only its luckier readings are heard, so levels seem to stop falling, and a
    free fit would have them rise again in the next building.
    """
    scatter_db = 10.0  # neighbouring residuals are alike, so each counts for less than its own scatter suggests
    design = np.vstack([terms / scatter_db, np.diag(1 / TYPICAL_SPREAD_DB)])
    wanted = np.append(dbm / scatter_db, TYPICAL_DB / TYPICAL_SPREAD_DB)
    losses: Array = -nnls(design, -wanted)[0]
    return losses


def fit_variances(batches: list[tuple[View, Array, Array]], rounds: int = 15) -> Array:
    """Return each shape's variance, then that of a spot's own fading, then that of one short stay.

    A batch is one anchor's places, residuals and 1 / weights. This is MacKay's fixed point for the marginal
    likelihood, with a weak pull towards a typical variance, which decides matters in a tiny survey.
    """
    stacks = [
        np.array([*shapes(view, view), np.eye(len(residual)), np.diag(scatter)], np.float32).reshape(SHAPES + 2, -1)
        for view, residual, scatter in batches
    ]
    variances = np.full(SHAPES + 2, TYPICAL_VARIANCE)
    for _ in range(rounds):
        explained, spent = np.zeros((2, SHAPES + 2))
        for stack, (_, residual, _) in zip(stacks, batches, strict=True):
            precision = inverse((variances.astype(np.float32) @ stack).reshape(len(residual), -1).astype(float))
            pull = precision @ residual
            explained += stack @ np.outer(pull, pull).ravel().astype(np.float32)
            spent += stack @ precision.ravel().astype(np.float32)
        variances = (variances**2 * explained + TYPICAL_VARIANCE / 2) / (variances * spent + 1 / 2)
    return variances


@dataclass(frozen=True, eq=False)
class Process:
    """One anchor's process, given its residuals at some spots."""

    variances: Array
    view: View
    fold: Array
    precision: Array

    @classmethod
    def of(cls, variances: Array, view: View, fold: Array, scatter: Array) -> "Process":
        noise = np.diag(variances[SHAPES] + variances[SHAPES + 1] * scatter)
        return cls(variances, view, fold, inverse(covariance(variances, view, view) + noise))

    def pulls(self, residual: Array, folds: int) -> Array:
        """Return [spots, folds + 1] weights for `covariance`: without each fold in turn, then with all."""
        whole = self.precision @ residual
        pulls = np.tile(whole[:, None], folds + 1)
        for fold in range(folds):
            out = self.fold == fold
            pulls[:, fold] -= self.precision[:, out] @ np.linalg.solve(self.precision[np.ix_(out, out)], whole[out])
        return pulls
