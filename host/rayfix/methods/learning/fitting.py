"""Learn from traffic by expectation-maximisation, and keep the result only if other traffic bears it out."""

from dataclasses import replace

import numpy as np

from rayfix.methods.learning.beliefs import Beliefs, levelled
from rayfix.methods.learning.changes import with_changes
from rayfix.methods.learning.choosing import informative
from rayfix.methods.learning.correction import Corrector, tally
from rayfix.methods.learning.judging import is_better
from rayfix.methods.learning.scans import Scans
from rayfix.methods.learning.traffic import Traffic
from rayfix.methods.learning.walking import SPEEDS_M_S, Walker
from rayfix.methods.lesson import Lesson
from rayfix.methods.radiomap import advice
from rayfix.methods.radiomap.area import floor_areas, free_share
from rayfix.methods.radiomap.fitting import Fitted, usual_strongest_dbm
from rayfix.methods.radiomap.map import Grid, Noise, RadioMap
from rayfix.methods.radiomap.paths import favouring_paths
from rayfix.site.schema import Site
from rayfix.text import counted
from rayfix_codegen.storage import Array

FOLDS = 3
ROUNDS = 6
"""In these, each fold is located by a map that was learnt from the others."""
JOINT_ROUNDS = 3
"""With no survey, these follow. A textbook has so much to learn that it can't spare a fold."""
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
    scans, surveyed, first = Scans.of(traffic), fitted.levels is not None, fitted.map
    if not surveyed:
        first = replace(first, noise=replace(first.noise, map_db=LEARNT_MAP_DB))
    start = replace(fitted, map=levelled(first, scans))
    start, scans, changes = with_changes(site, start, scans)
    learning = _Learning(site, start, scans)
    for done in range(ROUNDS):
        if done == SPEED_ROUND:
            learning.choose_speed()
        learning.improve_apart()
    places, walked = int((~traffic.walks).sum()), float(np.average(scans.walking, weights=scans.weight))
    if is_better(site, start.map, list(zip(learning.maps, learning.folds, strict=True))):
        for _ in range(0 if surveyed else JOINT_ROUNDS):
            learning.improve_jointly()
        learnt = _with_paths(site, learning.whole(), scans, learning.places, surveyed)
        note = f"Corrected the map from {traffic.walked_s:,.0f} s of walking and {counted(places, 'resting place')}."
    else:
        note = "A map learnt from some of the unlabelled readings explained the rest no better, so it isn't used."
        if not changes:
            return fitted, [note]
        learnt, walked = start.map, 0.0
    point = _survey_point(site, fitted, learning.places)
    lesson = Lesson(traffic.walked_s, places, tuple(changes), point, given.checksums)
    notes = [note, *(change.message for change in changes)]
    taught = replace(start, map=learnt, lesson=lesson)
    return taught if surveyed else _with_noise(taught, walked, learning.offset_db), notes


def _with_noise(taught: Fitted, walked: float, offset_db: float) -> Fitted:
    """With no survey, nothing has measured the noise.

    `walked` is the share of the lesson that walks gave. Rests don't shrink the noise: each was put where it fits best.
    """
    noise = Noise(offset_db=offset_db, strongest_dbm=usual_strongest_dbm(taught.map.dbm))
    learnt = replace(noise, map_db=float(np.interp(walked, (0, 1), (noise.map_db, LEARNT_MAP_DB))))
    # The radius is set by simulation, which mustn't take the corrected map's word for how good it is.
    simulated = replace(taught.map, noise=replace(noise, map_db=learnt.map_db + UNSEEN_DB))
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
        self.offset_db = 0.0
        """How much the tags differ in strength."""
        self.tallies = self._tallied()
        self.corrector = Corrector(site, start, self.tallies.sum(axis=0)[0])

    def improve_apart(self) -> None:
        """Give each fold the map that the others teach."""
        self.maps = [self.corrector.corrected(others) for others in self.tallies.sum(axis=0) - self.tallies]
        self.tallies = self._tallied()

    def improve_jointly(self) -> None:
        self.maps = [self.whole()] * FOLDS
        self.tallies = self._tallied()

    def whole(self) -> RadioMap:
        return self.corrector.corrected(self.tallies.sum(axis=0))

    def choose_speed(self) -> None:
        def surprise(walker: Walker) -> float:
            return sum(self._beliefs(fold, walker).surprise.sum() for fold in range(FOLDS))

        self.walker = min((Walker(self.grid, self.period_s, speed_m_s) for speed_m_s in SPEEDS_M_S), key=surprise)

    def _beliefs(self, fold: int, walker: Walker) -> Beliefs:
        return Beliefs.of(self.maps[fold], self.folds[fold], walker, self.strengths_db[fold])

    def _tallied(self) -> Array:
        found = [self._beliefs(fold, self.walker) for fold in range(FOLDS)]
        strengths_db, tallies = np.concatenate([beliefs.strength_db for beliefs in found]), []
        usual_db, self.offset_db = np.median(strengths_db), float(strengths_db.std())  # the map is for the usual tag
        for fold, (scans, beliefs) in enumerate(zip(self.folds, found, strict=True)):
            self.strengths_db[fold], self.places[self.rows[fold]] = (
                beliefs.strength_db - usual_db,
                beliefs.places(self.grid),
            )
            tallies.append(tally(scans, beliefs.cells, beliefs.strength_db - usual_db))
        return np.array(tallies)


def _with_paths(site: Site, radio_map: RadioMap, scans: Scans, places: Array, surveyed: bool) -> RadioMap:
    grid = radio_map.grid if surveyed else _as_if_surveyed(site, radio_map.grid, places)
    if (moving := scans.moving > 0.5).any():
        grid = favouring_paths(grid, places[moving], (scans.step + 1000 * scans.stretch)[moving] * site.period)
    return replace(radio_map, grid=grid)


def _as_if_surveyed(site: Site, grid: Grid, places: Array) -> Grid:
    """The floor between the anchors was only a guess at where tags go. Where they went now counts as much."""
    free = grid.free.copy()
    for floor, area in enumerate(floor_areas(site, places)):
        if (places[:, 2] == floor).any():
            free[grid.floor == floor] = free_share(area, grid.xy[grid.floor == floor], grid.cell_m)
    return replace(grid, free=(free + grid.free) / 2)


def _survey_point(site: Site, fitted: Fitted, places: Array) -> tuple[float, float, str] | None:
    """Return the place of which the survey and the traffic say least."""
    if fitted.levels is not None:
        places = np.vstack([places, np.column_stack([fitted.levels.xy, fitted.levels.floor])])
    point = advice.next_point(site, np.round(places))
    return point and (point[0], point[1], site.floor_ids[point[2]])
