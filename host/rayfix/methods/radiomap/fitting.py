"""From a site and its survey to a radio map."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from rayfix.methods.lesson import Lesson
from rayfix.methods.radiomap import field, scatter
from rayfix.methods.radiomap.field import Process, View
from rayfix.methods.radiomap.map import QUIETEST_DBM, Grid, Noise, RadioMap, tidy
from rayfix.methods.radiomap.placement import Placement, place_anchors, stated_places
from rayfix.methods.radiomap.stays import FOLDS, MOST_SPOTS, OTHER_FLOOR_M, Stays, as_levels, standing, totals
from rayfix.site.samples import Samples
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array

ROUNDS = 3
SURVEYED_M = (1.0, 3.0)
"""A surveyed point tells all of the floor within the first of these, and nothing beyond the second."""
WELL_SURVEYED = 0.45
"""The share of the floor that a point every 5 m or so gives."""
SILENCE_SCATTER = 3.0
"""A level that is inferred from silence is as vague as this many short stays' noise."""

# ITU-R P.1238 gives offices 30 dB a decade and 15 dB for the first floor, walls included. Where walls are drawn,
# they take a part of that loss, as in the COST 231 multi-wall model.
TEXTBOOK_OPEN_DB = np.array([-79.0, -30.0, 0.0, 0.0, -11.0, -4.0])
TEXTBOOK_WALLED_DB = np.array([-75.0, -23.0, 0.0, -3.4, -11.0, -4.0])
TEXTBOOK_FLATTENING = 0.7
"""Open halls and corridors lose about this much of what the textbook says."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """A radio map, and what is needed to judge it."""

    map: RadioMap
    placement: Placement
    levels: Samples | None = None
    fold: Array | None = None
    """Of each sample."""
    fold_dbm: Array | None = None
    """[folds, cells, anchors]: the map as it would be without each fold."""
    variances: Array | None = None
    """Of the shapes in the survey's Gaussian process."""
    lesson: Lesson | None = None
    """What traffic taught, if it has corrected the map."""
    simulated: RadioMap | None = None
    """The map on which to simulate, if it is a special one."""
    losses_db: Array | None = None
    """Of each term of `View`, as the survey gives them."""
    from_links: bool = False
    """Whether links gave the losses and the gains, for want of a survey."""
    doubted: tuple[int, ...] = ()
    """The anchors that aren't used, since they may have moved."""
    notes: tuple[str, ...] = ()
    """What moves and links have changed, for the user."""

    @cached_property
    def surveyed(self) -> Array:
        """How well the survey knows each cell, from 0 to 1."""
        if self.levels is None:
            return np.zeros(len(self.map.grid))
        points = np.unique(np.column_stack([self.levels.xy, self.levels.floor * OTHER_FLOOR_M]), axis=0)
        apart_m = KDTree(points).query(self.map.grid.places * [1, 1, OTHER_FLOOR_M])[0]
        surveyed: Array = np.interp(apart_m, SURVEYED_M, (1, 0))
        return surveyed

    @property
    def surveyed_share(self) -> float:
        return float(np.average(self.surveyed, weights=self.map.grid.free + 0.01))

    @property
    def is_well_surveyed(self) -> bool:
        """Whether the survey is enough to show how each anchor heard then."""
        return self.surveyed_share > WELL_SURVEYED

    @property
    def plausible(self) -> RadioMap:
        """Return the map on which to simulate. A textbook is wrong about any one building, so that is another."""
        if self.simulated or self.levels is not None:
            return self.simulated or self.map
        usual_dbm = np.mean(self.map.noise.strongest_dbm)
        return replace(self.map, dbm=usual_dbm + (self.map.dbm - usual_dbm) * TEXTBOOK_FLATTENING)


def textbook_losses_db(site: Site, anchor: Array) -> Array:
    return TEXTBOOK_WALLED_DB if site.floors[int(anchor[2])].walls else TEXTBOOK_OPEN_DB


def textbook_dbm(site: Site, places: Array) -> Array:
    """Return [places, anchors]."""
    anchors = stated_places(site)
    dbm = np.full((len(places), len(anchors)), float(QUIETEST_DBM))
    for index in np.flatnonzero(~np.isnan(anchors[:, 0])):
        dbm[:, index] = View.of(site, anchors[index], places).terms @ textbook_losses_db(site, anchors[index])
    return tidy(dbm)


def usual_strongest_dbm(dbm: Array) -> tuple[float, float]:
    """Guess `Noise.strongest_dbm` from a map's [cells, anchors]."""
    usual_dbm = float(np.median(dbm.max(axis=1)))
    return usual_dbm - 2, usual_dbm + 2


def textbook_map(site: Site, grid: Grid) -> Fitted:
    anchors, dbm = stated_places(site), textbook_dbm(site, grid.places)
    used = ~np.isnan(anchors[:, 0])
    noise = Noise(skew=0.0, strongest_dbm=usual_strongest_dbm(dbm))
    return Fitted(RadioMap(grid, dbm, used, noise), Placement(anchors, np.zeros(len(anchors), bool)))


class SurveyFit:
    """The levels, the strength of each stay's tag and the chance of being heard depend on each other.

    So they are estimated in turn. Each is judged against predictions that never saw the place in question.
    """

    def __init__(self, site: Site, samples: Samples, rng: np.random.Generator) -> None:
        self.site = site
        self.stays = stays = Stays.of(as_levels(samples, site.period), rng)
        self.stay_weight = stays.times_heard / (stays.times_heard + 2)
        self.weight = totals(stays.spot, self.stay_weight)
        self.heard = self.weight > 0
        self.used: list[int] = np.flatnonzero(self.heard.any(axis=0)).tolist()
        self.offsets_db = np.zeros(len(stays.spot))
        self.dbm = self._heard_dbm()
        self.placement = place_anchors(site, stays.places, np.where(self.heard, self.dbm, np.nan), field.TYPICAL_DB)
        self.views = {anchor: View.of(site, self.placement.anchors[anchor], stays.places) for anchor in self.used}
        self.spots = {anchor: np.flatnonzero(self.heard[:, anchor]) for anchor in self.used}
        for round_number in range(ROUNDS):
            if round_number == 1:
                self.spots = {anchor: self._telling_spots(anchor) for anchor in self.used}
            self._fit_path_loss()
            if round_number < 2:
                self.variances = field.fit_variances([self._batch(anchor, rng) for anchor in self.used])
            self._update(self._held_out_dbm())

    def on(self, grid: Grid) -> Fitted:
        dbm = self._dbm_by_fold(grid.places)
        radio_map = RadioMap(grid, dbm[-1], self.heard.sum(axis=0) > 0, self.noise)
        fold = self.stays.fold[self.stays.sample_spot]
        return Fitted(
            radio_map, self.placement, self.stays.samples, fold, dbm[:-1], self.variances, losses_db=self.losses
        )

    def dbm_at(self, places: Array) -> Array:
        """Return [places, anchors]."""
        dbm: Array = self._dbm_by_fold(places)[-1]
        return dbm

    def _dbm_by_fold(self, places: Array) -> Array:
        """Return [folds + 1, places, anchors]: without each fold in turn, then with all."""
        dbm = np.full((self.heard.shape[1], FOLDS + 1, len(places)), float(QUIETEST_DBM))
        for anchor in self.used:
            view, process = View.of(self.site, self.placement.anchors[anchor], places), self._process(anchor)
            between = field.covariance(self.variances, view, process.view)
            dbm[anchor] = view.terms @ self.losses + (between @ process.pulls(self._residual(anchor), FOLDS)).T
        return tidy(np.moveaxis(dbm, 0, -1))

    def _heard_dbm(self) -> Array:
        summed = totals(self.stays.spot, self.stay_weight * (self.stays.mean_dbm - self.offsets_db[:, None]))
        dbm: Array = summed / np.maximum(self.weight, 1e-9)
        return dbm

    def _telling_spots(self, anchor: int) -> Array:
        """Return where the anchor was heard, and the silent spots nearest to those: they show where it fades out."""
        places, heard = self.stays.places * [1, 1, OTHER_FLOOR_M], self.heard[:, anchor]
        nearest_first = np.argsort(KDTree(places[heard]).query(places)[0] - heard, kind="stable")
        return np.sort(nearest_first[: min(heard.sum() * 3 // 2 + 20, MOST_SPOTS + 100)])

    def _fit_path_loss(self) -> None:
        terms = np.vstack([self.views[anchor].terms[spots] for anchor, spots in self.spots.items()])
        dbm = np.concatenate([self.dbm[spots, anchor] for anchor, spots in self.spots.items()])
        self.losses = field.fit_path_loss_terms(terms, dbm)

    def _residual(self, anchor: int, spots: Array | None = None) -> Array:
        spots = self.spots[anchor] if spots is None else spots
        residual: Array = self.dbm[spots, anchor] - self.views[anchor].terms[spots] @ self.losses
        return residual

    def _scatter(self, anchor: int, spots: Array) -> Array:
        return np.where(self.heard[spots, anchor], 1 / np.maximum(self.weight[spots, anchor], 0.1), SILENCE_SCATTER)

    def _batch(self, anchor: int, rng: np.random.Generator) -> tuple[View, Array, Array]:
        """Return few enough spots to be quick, in loose clumps, so that short and long distances both occur."""
        spots = np.flatnonzero(self.heard[:, anchor])
        places = self.stays.places[spots] * [1, 1, OTHER_FLOOR_M]
        from_clump_m = KDTree(rng.choice(places, 4)).query(places)[0] * rng.uniform(0.3, 1, len(spots))
        spots = spots[np.argsort(from_clump_m, kind="stable")[: min(150, int(400 / np.cbrt(len(self.used))))]]
        return self.views[anchor][spots], self._residual(anchor, spots), self._scatter(anchor, spots)

    def _process(self, anchor: int) -> Process:
        spots = self.spots[anchor]
        view = self.views[anchor][spots]
        return Process.of(self.variances, view, self.stays.fold[spots], self._scatter(anchor, spots))

    def _held_out_dbm(self) -> Array:
        dbm = np.full(self.heard.shape, float(QUIETEST_DBM))
        for anchor, view in self.views.items():
            process = self._process(anchor)
            pulls = process.pulls(self._residual(anchor), FOLDS)
            by_fold = field.covariance(self.variances, view, process.view) @ pulls
            dbm[:, anchor] = view.terms @ self.losses + by_fold[np.arange(len(dbm)), self.stays.fold]
        return dbm

    def _update(self, held_out_dbm: Array) -> None:
        stays = self.stays
        expected_dbm = held_out_dbm[stays.spot]
        self.offsets_db, offset_db = scatter.tag_offsets(stays.mean_dbm - expected_dbm, stays.times_heard > 0)
        expected_dbm += self.offsets_db[:, None]
        hearing = scatter.fit_hearing(expected_dbm, stays.times_heard / stays.periods[:, None])
        still = standing(stays.samples)
        self.noise = scatter.measure_noise(hearing, stays.samples, expected_dbm[stays.stay], still, offset_db)
        self.dbm = np.where(self.heard, self._heard_dbm(), self._given_silence(held_out_dbm))

    def _given_silence(self, held_out_dbm: Array) -> Array:
        """Return the mean level at each spot, were the anchor not heard there."""
        chances = np.bincount(self.stays.spot, self.stays.periods / (self.stays.periods + 2)).clip(1, 2)[:, None]
        total, weights = np.zeros((2, *held_out_dbm.shape))
        for deviations in np.linspace(-3, 3, 13):
            dbm = held_out_dbm + deviations * self.noise.map_db
            weight = np.exp(-(deviations**2) / 2) * (1.002 - self.noise.chance_heard(dbm)) ** chances
            total += weight * dbm
            weights += weight
        mean_dbm: Array = total / weights
        return mean_dbm
