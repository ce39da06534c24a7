"""Places that a map never saw: what a method's error and its radius are measured on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from rayfix.methods.radiomap.area import floor_areas, make_grid
from rayfix.methods.radiomap.fitting import Fitted, SurveyFit
from rayfix.methods.radiomap.map import Grid, RadioMap
from rayfix.methods.radiomap.rehearsal import Tracks, aged, cut_tracks
from rayfix.methods.radiomap.stays import DENSE_M, OTHER_FLOOR_M, deal
from rayfix.methods.radiomap.study import Study
from rayfix.site.samples import Samples
from rayfix_codegen.storage import Array

DENSE_PLACES = 150
MOST_TRACKS = 1000
"""A high percentile takes more tracks than a mean does."""
LEAST_COVERED = 0.8
"""Whatever simulation says, the radius holds this share of the survey's own held-out positions."""


def is_dense(fitted: Fitted) -> bool:
    return fitted.levels is not None and len(np.unique(fitted.levels.place)) >= DENSE_PLACES


def unseen_tracks(
    study: Study, fitted: Fitted, folds: int, rng: np.random.Generator
) -> Iterator[tuple[RadioMap, Tracks]]:
    """Give each fold's tracks, with the map that the rest of the survey gives.

    The maps in `Fitted.fold_dbm` know too much: the floor's shape, the anchors' places and the levels inferred from
    silence all come from the whole survey. So each fold gets a floor of its own, and a sparse survey is fitted afresh.
    A dense one would take minutes, and a fifth of its places hardly moves an anchor. Its fault is another: it
    shows one day's conditions, so its tracks are aged.
    """
    if study.samples is None or fitted.levels is None or fitted.fold is None or fitted.fold_dbm is None or not folds:
        return
    dense = is_dense(fitted)
    fold = fitted.fold if dense else deal(study.samples, folds, study.random())
    numbers = np.unique(fold)
    for number in numbers if len(numbers) > 1 else []:
        training = study.samples[fold != number]
        if not len(grid := _grid_of(study, training, fitted.map.grid.cell_m)):
            continue
        tracks = cut_tracks(fitted.levels[fold == number], MOST_TRACKS // len(numbers), rng)
        if dense:
            dbm = fitted.fold_dbm[number][nearest_cells(fitted.map.grid, grid)]
            yield replace(fitted.map, grid=grid, dbm=dbm), aged(tracks, rng)
        else:
            refitted = SurveyFit(study.site, training, study.random()).on(grid).map
            yield replace(refitted, used=refitted.used & fitted.map.used), tracks


def _grid_of(study: Study, training: Samples, cell_m: float) -> Grid:
    """Points that stand close together stay: a block of them is held out to hide its levels, not its floor."""
    spread = study.surveyed * [1, 1, OTHER_FLOOR_M]
    crowded = study.surveyed[KDTree(spread).query(spread, [2])[0][:, 0] < DENSE_M]
    surveyed = np.vstack([crowded, np.column_stack([training.xy, training.floor])])
    return make_grid(study.site, floor_areas(study.site, surveyed), cell_m, in_line_with=study.areas)


def nearest_cells(grid: Grid, other: Grid) -> Array:
    """Return the cell of `grid` that is nearest to each of the other's."""
    nearest: Array = KDTree(grid.places * [1, 1, OTHER_FLOOR_M]).query(other.places * [1, 1, OTHER_FLOOR_M])[1]
    return nearest


def pooled_quantile(parts: list[Array], share: float) -> float:
    """Each part counts alike, whatever its length."""
    weights = np.concatenate([np.full(len(part), 1 / len(part)) for part in parts])
    return float(np.quantile(np.concatenate(parts), share, weights=weights, method="inverted_cdf"))


def covering(simulated: Array, held_out: Array | None, share: float) -> float:
    """Return the least value that covers this share of both, taken together, and most of the held-out ones.

    Tracks are simulated on the fitted map, so they can't show that a thin survey has made that map wrong.
    """
    if held_out is None:
        return pooled_quantile([simulated], share)
    return max(pooled_quantile([simulated, held_out], share), pooled_quantile([held_out], LEAST_COVERED))
