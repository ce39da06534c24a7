"""The maximisation step: the likeliest correction to a map, given a tally."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from rayfix.methods.learning.tally import Tally
from rayfix.methods.radiomap import field
from rayfix.methods.radiomap.field import View
from rayfix.methods.radiomap.fitting import Fitted
from rayfix.methods.radiomap.map import LOUDEST_DBM, QUIETEST_DBM
from rayfix.methods.radiomap.stays import OTHER_FLOOR_M
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array

LEVEL_VARIANCE = 25.0
SPOT_VARIANCE = 1.5
"""In dB squared: what each level at a spot differs by, and what they all do however many there are."""
GAIN_DB = 3.0
SURVEY_CHANGE = 0.6
"""The share of a surveyed building's own variances by which it may have changed since, or been missed."""
TEXTBOOK_SPREAD_DB = np.array([30.0, 8.0, 3.0, 3.0, 5.0, 5.0])
SURVEYED_SPREAD_DB = np.array([30.0, 2.0, 0.5, 1.0, 2.0, 2.0])
"""How far each of the terms of path loss may be out."""
SPOTS = (100, 500)
ALL_SPOTS = 8000
"""Each anchor gets its share of these spots, within that range. The time grows with the cube of its share."""
LEAST_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class _Prior:
    """One anchor's, over the places that are corrected."""

    terms: Array
    spots: Array
    """Some of the cells."""
    spot: Array
    """The nearest of those to each cell."""
    covariance: Array
    """[places, spots]"""


class Corrector:
    """Path loss is corrected for all anchors together. Each also has a gain, and a Gaussian process for the rest."""

    def __init__(self, site: Site, fitted: Fitted, outside: Array, audible: Array) -> None:
        """`outside` has the places of the map's outside. `audible` is [cells, anchors]: where there is traffic."""
        radio_map, surveyed = fitted.map, fitted.variances is not None
        self.cells, self.spread_db = len(radio_map.grid), SURVEYED_SPREAD_DB if surveyed else TEXTBOOK_SPREAD_DB
        self.dbm = np.vstack([radio_map.dbm, *([radio_map.outside.dbm] if radio_map.outside else [])])
        typical = np.full(field.SHAPES, field.TYPICAL_VARIANCE)
        variances = typical if fitted.variances is None else SURVEY_CHANGE * fitted.variances
        variances[:2] = GAIN_DB**2, 0
        cells, most = radio_map.grid.places * [1, 1, OTHER_FLOOR_M], np.clip(ALL_SPOTS // radio_map.used.sum(), *SPOTS)
        self.priors: dict[int, _Prior] = {}
        for anchor in np.flatnonzero(radio_map.used & audible.any(axis=0)).tolist():
            view = View.of(site, fitted.placement.anchors[anchor], np.vstack([radio_map.grid.places, outside]))
            spots = np.flatnonzero(audible[:, anchor])
            spots = np.unique(spots[np.linspace(0, len(spots) - 1, most).astype(int)])
            covariance = field.covariance(variances, view, view[spots]).astype(np.float32)
            self.priors[anchor] = _Prior(view.terms, spots, KDTree(cells[spots]).query(cells)[1], covariance)

    def corrected_dbm(self, tally: Tally) -> Array:
        """Return the levels in the cells, and then those outside."""
        normal, moments, parts = np.diag(self.spread_db**-2), np.zeros(len(self.spread_db)), {}
        weighted_db = tally.weight * (tally.dbm - self.dbm[: self.cells])
        for anchor, prior in self.priors.items():
            weight = np.bincount(prior.spot, tally.weight[:, anchor])
            summed = np.bincount(prior.spot, weighted_db[:, anchor])
            if not len(seen := np.flatnonzero(weight > LEAST_WEIGHT)):
                continue
            noise = np.diag(LEVEL_VARIANCE / weight[seen] + SPOT_VARIANCE)
            precision = field.inverse(prior.covariance[np.ix_(prior.spots[seen], seen)] + noise)
            terms, residual_db = prior.terms[prior.spots[seen]], summed[seen] / weight[seen]
            normal += terms.T @ precision @ terms
            moments += terms.T @ precision @ residual_db
            parts[anchor] = seen, precision @ residual_db, precision @ terms
        losses, dbm = np.linalg.solve(normal, moments), self.dbm.copy()
        dbm[:, list(set(range(dbm.shape[1])) - set(parts))] += losses[0]
        for anchor, (seen, pull, pull_per_loss) in parts.items():
            prior = self.priors[anchor]
            dbm[:, anchor] += prior.terms @ losses + prior.covariance[:, seen] @ (pull - pull_per_loss @ losses)
        return dbm.clip(QUIETEST_DBM, LOUDEST_DBM)
