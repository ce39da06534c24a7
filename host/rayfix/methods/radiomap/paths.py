"""Where tags go, as a walked survey or traffic shows it. People keep to paths, drawn furniture or not."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from rayfix.methods.radiomap.map import Grid
from rayfix.methods.radiomap.stays import OTHER_FLOOR_M, standing
from rayfix.site.samples import STRETCH_S, Samples
from rayfix_codegen.storage import Array

PATH_M = 0.5
"""How far to either side of a path people stray."""
TRUSTS = np.linspace(0.3, 0.9, 7)
"""The shares of walking that may keep to the surveyed paths."""
MOST_SAMPLES = 3000


def favouring_surveyed_paths(grid: Grid, samples: Samples, period_s: float) -> Grid:
    """A survey that was mostly made standing shows no paths."""
    walked = samples[~standing(samples)]
    if 2 * len(walked) < len(samples):
        return grid
    return favouring_paths(grid, np.column_stack([walked.xy, walked.floor]), walked.period * period_s)


def favouring_paths(grid: Grid, places: Array, times_s: Array) -> Grid:
    """Make the cells beside the paths less free, the more so the more often a path was taken twice.

    `places` has rows of x, y and floor. Cells that are nowhere near a path stay as they are: nobody went there.
    """
    some, scale = slice(None, None, len(places) // MOST_SAMPLES + 1), np.array([1, 1, OTHER_FLOOR_M])
    width_m, times_s = max(PATH_M, grid.cell_m / 2), times_s[some]
    cells, tree = grid.places * scale, KDTree(places[some] * scale)
    near = tree.query(cells)[0] < 5 * width_m
    if not near.any():
        return grid
    cell, _, closeness = _pairs(KDTree(cells), tree, width_m)
    density = np.bincount(cell, closeness, len(grid))
    first, second, closeness = _pairs(tree, tree, width_m)
    apart_s = np.abs(times_s[first] - times_s[second])
    revisits = np.bincount(first, closeness * (apart_s > STRETCH_S), len(times_s)) / density[near].mean()
    trust = TRUSTS[np.log1p(TRUSTS[:, None] * (revisits - 1)).sum(axis=1).argmax()]
    chance = 1 + trust * (density / density[near].mean() - 1)
    share = np.minimum(chance / np.percentile(chance[near], 75), 1)
    return replace(grid, free=grid.free * np.where(near, share, share[near].mean()))


def _pairs(first: KDTree, second: KDTree, width_m: float) -> tuple[Array, Array, Array]:
    """Return the indices of the pairs of points that are close, and how close, from 1 down."""
    pairs = first.sparse_distance_matrix(second, 5 * width_m, output_type="ndarray")
    return pairs["i"], pairs["j"], np.exp(-((pairs["v"] / width_m) ** 2) / 2)
