"""Learn from traffic by expectation-maximisation, and keep the result only if other traffic bears it out."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from rayfix.methods.learning.correction import LEAST_WEIGHT, Corrector
from rayfix.methods.learning.judging import HELD_OUT
from rayfix.methods.learning.tally import Tally
from rayfix.methods.learning.traffic import Traffic
from rayfix.methods.lesson import Lesson
from rayfix.methods.radiomap.fitting import Fitted
from rayfix.methods.radiomap.map import RadioMap
from rayfix.methods.radiomap.paths import favouring_paths
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array

ROUNDS = 3
MOST_BELIEFS = 12_000_000
"""Cells times periods. It bounds the time and the memory that learning takes."""
FEWEST_STRETCHES = 4
LEARNT_MAP_DB = 3.5
"""How far a textbook map is out once it has been corrected. A survey measures its own figure."""
LEARNT_OFFSET_DB = 2.0
SUSPECTS = 4
SWAP_GAIN = 0.25
"""Two anchors have been swapped if that raises the log likelihood by this much a period."""
CHANGED_DB = 5.0


def learn(site: Site, fitted: Fitted, given: Traffic) -> tuple[Fitted, list[str]]:
    """Return the map, corrected if that made it better, and what to tell the user."""
    traffic = given.thinned(max(MOST_BELIEFS // (len(given.levels) * len(fitted.map.grid)), FEWEST_STRETCHES))
    if len(traffic) >= FEWEST_STRETCHES:
        traffic = traffic[np.flatnonzero(~Tally.of(site, fitted.map, traffic).outside)]
    if len(traffic) < FEWEST_STRETCHES:
        return fitted, [
            "The unlabelled readings taught nothing: they show too few places indoors. Record a few minutes of walking."
        ]
    start, notes = (fitted, []) if fitted.levels is None else _with_swaps_undone(site, fitted, traffic)
    if fitted.levels is None:
        start = replace(start, map=replace(start.map, noise=replace(start.map.noise, map_db=LEARNT_MAP_DB)))
    judges = np.arange(len(traffic)) % HELD_OUT == 0
    corrector = _corrector(site, start, Tally.of(site, start.map, traffic))
    tried = _improved(site, start.map, corrector, traffic[~judges])
    before, after = (Tally.of(site, own, traffic[judges]).surprise.sum() for own in (start.map, tried))
    if after >= before:
        kept = start if notes else fitted
        return kept, [
            *notes,
            "A map learnt from the unlabelled readings explained the rest no better, so it isn't used.",
        ]
    learnt = _with_paths(site, _improved(site, tried, corrector, traffic), traffic)
    seconds = (traffic.weights > 0).sum() * site.period
    notes.append(f"Corrected the map from {seconds:,.0f} s of the unlabelled readings.")
    lesson = Lesson(traffic.walked_s, int((~traffic.walks).sum()), (), None, given.checksums)
    if fitted.levels is not None:
        return replace(start, map=learnt, lesson=lesson), notes + _changed_gains(site, start.map, learnt)
    # The radius is set by simulation, which mustn't take the corrected map's word for how good it is.
    simulated = replace(learnt, noise=replace(fitted.map.noise, offset_db=LEARNT_OFFSET_DB))
    learnt = replace(learnt, noise=replace(learnt.noise, offset_db=LEARNT_OFFSET_DB))
    return replace(start, map=learnt, simulated=simulated, lesson=lesson), notes


def _corrector(site: Site, fitted: Fitted, tally: Tally) -> Corrector:
    outside = fitted.map.outside
    places = outside.beside(np.unique(fitted.map.grid.floor)) if outside else np.zeros((0, 3))
    return Corrector(site, fitted, places, tally.weight > LEAST_WEIGHT / 100)


def _improved(site: Site, radio_map: RadioMap, corrector: Corrector, traffic: Traffic) -> RadioMap:
    for _ in range(ROUNDS):
        dbm, outside_dbm = np.split(corrector.corrected_dbm(Tally.of(site, radio_map, traffic)), [len(radio_map.grid)])
        outside = radio_map.outside and replace(radio_map.outside, dbm=outside_dbm)
        radio_map = replace(radio_map, dbm=dbm, outside=outside)
    return radio_map


def _with_paths(site: Site, radio_map: RadioMap, traffic: Traffic) -> RadioMap:
    step, stretch = np.nonzero(traffic.weights > 0.5)
    places, times_s = Tally.of(site, radio_map, traffic).places[step, stretch], (step + 1000 * stretch) * site.period
    return replace(radio_map, grid=favouring_paths(radio_map.grid, places, times_s))


def _with_swaps_undone(site: Site, fitted: Fitted, traffic: Traffic) -> tuple[Fitted, list[str]]:
    """Try each pair of the anchors that fit worst in each other's place, for as long as that clearly helps."""
    notes: list[str] = []
    while len(notes) < SUSPECTS:
        tally = Tally.of(site, fitted.map, traffic)
        suspects = [anchor for anchor in np.argsort(-tally.misfit_db) if fitted.map.used[anchor]][:SUSPECTS]
        pairs = list(combinations(sorted(suspects), 2))
        surprises = [Tally.of(site, _swapped(fitted, pair).map, traffic).surprise.sum() for pair in pairs]
        if tally.surprise.sum() - min(surprises, default=np.inf) < SWAP_GAIN * traffic.weights.sum():
            break
        fitted = _swapped(fitted, pair := pairs[np.argmin(surprises)])
        first, second = (site.anchor_ids[anchor] for anchor in pair)
        notes.append(f"Anchors {first} and {second} have changed places since the survey. The model allows for that.")
    return fitted, notes


def _swapped(fitted: Fitted, pair: tuple[int, ...]) -> Fitted:
    order, old = np.arange(len(fitted.map.used)), fitted.map
    order[list(pair)] = pair[::-1]
    outside = old.outside and replace(old.outside, dbm=old.outside.dbm[:, order])
    placement = replace(fitted.placement, anchors=fitted.placement.anchors[order])
    return replace(fitted, map=replace(old, dbm=old.dbm[:, order], outside=outside), placement=placement)


def _changed_gains(site: Site, before: RadioMap, after: RadioMap) -> list[str]:
    gains_db: Array = np.average(after.dbm - before.dbm, axis=0, weights=before.noise.chance_heard(before.dbm) + 1e-6)
    gains_db -= np.median(gains_db[before.used])
    return [
        f"Anchor {site.anchor_ids[anchor]}'s levels are {gains_db[anchor]:+.0f} dB from those of the survey: "
        "it may have been replaced or covered. The model allows for that."
        for anchor in np.flatnonzero(before.used & (np.abs(gains_db) > CHANGED_DB))
    ]
