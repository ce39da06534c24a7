"""Learn from traffic by expectation-maximisation, and keep the result only if other traffic bears it out."""

from dataclasses import replace

import numpy as np

from rayfix.methods.learning.beliefs import STRICT, USUAL, Beliefs, levelled
from rayfix.methods.learning.changes import with_changes
from rayfix.methods.learning.choosing import informative
from rayfix.methods.learning.correction import Corrector, tally
from rayfix.methods.learning.judging import is_better
from rayfix.methods.learning.places import among_anchors_or_surveyed, as_if_surveyed, favouring_walks, survey_point
from rayfix.methods.learning.scans import Scans
from rayfix.methods.learning.traffic import Traffic
from rayfix.methods.learning.walking import SPEEDS_M_S, Walker
from rayfix.methods.lesson import Lesson
from rayfix.methods.radiomap.fitting import Fitted, usual_strongest_dbm
from rayfix.methods.radiomap.map import Noise, RadioMap
from rayfix.methods.radiomap.scatter import fit_hearing
from rayfix.site.schema import Site
from rayfix.text import counted
from rayfix_codegen.storage import Array

FOLDS = 3
DETAILS = (0.01, 0.01, 0.01, 0.1, 0.3, 1.0, 1.0, 1.0)
"""For each round, in which a fold is located by a map that was learnt from the others. Path loss and gains come first,
or the first rounds' wrong places would be learnt as shadows."""
JOINT_ROUNDS = 2
"""These follow, with one map for all the folds, once it has been judged better."""
FOLDS_LIKELIER = 2.0
"""In standard errors. The folds have located each other, so they must show more than unseen traffic would."""
SPEED_ROUND = 2
FEWEST_STRETCHES = 4
LEARNT_MAP_DB = 3.5
"""How far a textbook map is out once walks have corrected it. A survey measures its own figure."""
UNSEEN_DB = 1.5
"""What traffic can't show of that, since the tags' places bend with the map."""


def learn(site: Site, fitted: Fitted, given: Traffic) -> tuple[Fitted, list[str]]:
    """Return the map, corrected if that made it better, and what to tell the user."""
    traffic = informative(site, fitted.map, given)
    if len(traffic) < FEWEST_STRETCHES:
        return fitted, [
            "The unlabelled readings taught nothing: they show too few places indoors. Record a few minutes of walking."
        ]
    scans, first = Scans.of(traffic), fitted.map
    if not fitted.is_well_surveyed:
        first = replace(first, grid=among_anchors_or_surveyed(site, fitted))
        first = replace(first, noise=replace(first.noise, map_db=LEARNT_MAP_DB))
    start = replace(fitted, map=levelled(first, scans))
    start, scans, changes = with_changes(site, start, scans)
    learning = _Learning(site, start, scans)
    for done, detail in enumerate(DETAILS):
        if done == SPEED_ROUND:
            learning.choose_speed()
        learning.improve_apart(detail)
    places, walked = int((~traffic.walks).sum()), float(np.average(scans.walking, weights=scans.weight))
    if is_better(site, start.map, list(zip(learning.maps, learning.folds, strict=True)), FOLDS_LIKELIER):
        for _ in range(JOINT_ROUNDS):
            learning.improve_jointly()
        learnt = learning.whole()
        grid = learnt.grid if fitted.is_well_surveyed else as_if_surveyed(site, learnt.grid, learning.places)
        learnt = replace(learnt, grid=favouring_walks(site, grid, scans, learning.places))
        note = f"Corrected the map from {traffic.walked_s:,.0f} s of walking and {counted(places, 'resting place')}."
    else:
        note = "A map learnt from some of the unlabelled readings explained the rest no better, so it isn't used."
        if not changes:
            return fitted, [note]
        learnt, walked = start.map, 0.0
    point = survey_point(site, fitted, learning.places)
    lesson = Lesson(traffic.walked_s, places, tuple(changes), point, given.checksums)
    notes = [note, *(change.message for change in changes)]
    taught = replace(start, map=learnt, lesson=lesson)
    if fitted.levels is None:
        return _with_noise(taught, walked, learning), notes
    return replace(taught, map=replace(learnt, noise=fitted.map.noise)), notes


def _with_noise(taught: Fitted, walked: float, learning: "_Learning") -> Fitted:
    """With no survey, nothing has measured the noise.

    `walked` is the share of the lesson that walks gave. Each rest was put where it fits best, so rests neither shrink
    the noise nor vouch for the map's detail.
    """
    noise = replace(learning.noise(), strongest_dbm=usual_strongest_dbm(taught.map.dbm))
    learnt = replace(noise, map_db=float(np.interp(walked, (0, 1), (noise.map_db, LEARNT_MAP_DB))))
    # The radius is set by simulation, which mustn't take the corrected map's word for how good it is.
    smooth_dbm = learning.whole(DETAILS[0]).dbm
    dbm = smooth_dbm + walked * (taught.map.dbm - smooth_dbm)
    simulated = replace(taught.map, dbm=dbm, noise=replace(noise, map_db=learnt.map_db + UNSEEN_DB))
    return replace(taught, map=replace(taught.map, noise=learnt), simulated=simulated)


class _Learning:
    """The folds of the traffic, each with the map that locates it."""

    def __init__(self, site: Site, start: Fitted, scans: Scans) -> None:
        self.period_s, self.grid = site.period, start.map.grid
        self.walker = Walker(self.grid, site.period)
        self.rows = [np.flatnonzero(scans.number % FOLDS == fold) for fold in range(FOLDS)]
        self.folds, self.maps = [scans[rows] for rows in self.rows], [start.map] * FOLDS
        self.places = np.zeros((len(scans), 3))
        self.strengths_db: list[Array | None] = [None] * FOLDS
        self.prior = USUAL if start.is_well_surveyed else STRICT
        self.tallies = self._tallied()
        self.corrector = Corrector(site, start, self.tallies.sum(axis=0)[0])

    def improve_apart(self, detail: float) -> None:
        """Give each fold the map that the others teach."""
        self.maps = [self.corrector.corrected(others, detail) for others in self.tallies.sum(axis=0) - self.tallies]
        self.tallies = self._tallied()

    def improve_jointly(self) -> None:
        self.maps = [self.whole()] * FOLDS
        self.tallies = self._tallied()

    def whole(self, detail: float = 1.0) -> RadioMap:
        return self.corrector.corrected(self.tallies.sum(axis=0), detail)

    def noise(self) -> Noise:
        """Return what the traffic shows: how much the tags differ in strength, and their chance of being heard."""
        strengths_db, expected_dbm, heard = [], [], []
        for radio_map, scans in zip(self.maps, self.folds, strict=True):
            beliefs, listened = Beliefs.of(radio_map, scans, self.walker), scans.heard + scans.missed
            is_up = (listened > 0.5) & radio_map.used
            strengths_db.append(beliefs.strength_db)
            expected_dbm.append((beliefs.cells @ radio_map.dbm + beliefs.strength_db[:, None])[is_up])
            heard.append(scans.heard[is_up] / listened[is_up])
        hearing = fit_hearing(np.concatenate(expected_dbm), np.concatenate(heard))
        return replace(hearing, offset_db=float(np.concatenate(strengths_db).std()))

    def choose_speed(self) -> None:
        def surprise(walker: Walker) -> float:
            return sum(self._beliefs(fold, walker).surprise.sum() for fold in range(FOLDS))

        self.walker = min((Walker(self.grid, self.period_s, speed_m_s) for speed_m_s in SPEEDS_M_S), key=surprise)

    def _beliefs(self, fold: int, walker: Walker) -> Beliefs:
        return Beliefs.of(self.maps[fold], self.folds[fold], walker, self.strengths_db[fold], self.prior)

    def _tallied(self) -> Array:
        found = [self._beliefs(fold, self.walker) for fold in range(FOLDS)]
        usual_db, tallies = np.median(np.concatenate([beliefs.strength_db for beliefs in found])), []
        for fold, (scans, beliefs) in enumerate(zip(self.folds, found, strict=True)):
            self.strengths_db[fold] = strength_db = beliefs.strength_db - usual_db  # the map is for the usual tag
            self.places[self.rows[fold]] = beliefs.places(self.grid)
            tallies.append(tally(scans, beliefs.cells, strength_db))
        return np.array(tallies)
