"""Train a tracker that fits the board."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from rayfix.gateway_memory import READER_BYTES
from rayfix.methods.base import FLOOR, Progress
from rayfix.methods.following.borders import Borders
from rayfix.methods.learning.fitting import learn
from rayfix.methods.learning.traffic import Traffic, is_kept
from rayfix.methods.options import ANY_BOARD, Options
from rayfix.methods.radiomap import zones
from rayfix.methods.radiomap.budget import TooLarge, memory_used
from rayfix.methods.radiomap.errors import expected_errors
from rayfix.methods.radiomap.holding_out import is_dense, unseen_tracks
from rayfix.methods.radiomap.map import RadioMap
from rayfix.methods.radiomap.study import Study
from rayfix.methods.tracker.calibration import calibrate
from rayfix.methods.tracker.filter import Filter
from rayfix.methods.tracker.locator import Tracker
from rayfix.methods.tracker.model import TrackerModel
from rayfix.methods.tracker.tuning import LARGEST_SETTINGS, simulated_walks, tune
from rayfix.methods.unlabelled import Unlabelled
from rayfix.methods.visits import follow_samples
from rayfix.text import counted

FINE_CELL_M = 2.0
"""Up to this size, cells cost little accuracy."""
COARSEST_CELL_M = 6.0
FEWEST_CELLS = 30
BYTES_PER_CELL = 30
BYTES_PER_LEVEL = 7


def fitting_cell_m(study: Study, options: Options) -> float:
    """Return the side of the finest cells that the board has room for."""

    def fits(cell_cm: int) -> bool:
        model = replace(_untuned(study, study.blank_map(cell_cm / 100)), settings=LARGEST_SETTINGS)
        return memory_used(Tracker(model=model).lower((0, 0)), study.site, options) <= 1

    coarsest_m = max(min(COARSEST_CELL_M, np.sqrt(study.area_m2 / FEWEST_CELLS)), study.finest_cell_m)
    if options.board == ANY_BOARD:
        coarsest_m = min(coarsest_m, max(FINE_CELL_M, study.finest_cell_m))
    sizes_cm = range(round(100 * study.finest_cell_m), round(100 * coarsest_m) + 1)
    first = 0 if fits(sizes_cm[0]) else bisect_left(sizes_cm, True, key=fits)
    if first == len(sizes_cm):
        raise TooLarge(_how_to_split(study, options))
    return sizes_cm[first] / 100


def _untuned(study: Study, radio_map: RadioMap) -> TrackerModel:
    site, samples = study.site, study.labelled
    borders = None if zones.has_surveyed_zones(site, samples) else Borders.of(site)
    return TrackerModel(radio_map, site.period, *zones.cell_groups(site, samples, radio_map.grid), borders=borders)


def with_rooms_placed(study: Study) -> Study:
    """Locate the survey's rows that name a room with no polygon, so that the cells around them can take its name."""
    if (rows := study.room_rows) is None or not zones.has_surveyed_zones(study.site, rows):
        return study
    radio_map = replace(study.fitted(study.finest_cell_m).map, outside=None)
    tracker = Tracker(model=_untuned(study, radio_map))
    estimates = follow_samples(tracker, rows, study.site.away_periods)
    return study.with_located(replace(rows, xy=estimates[:, :2])[estimates[:, FLOOR] == rows.floor])


def _how_to_split(study: Study, options: Options) -> str:
    anchors = len(study.site.anchors)
    # A part has cells of about 2 m, and twice its share of the anchors, since it needs those just outside it too.
    parts = np.arange(2, 1000)
    cells, heard = study.area_m2 / parts / 4, 2 * anchors / parts
    needed = cells * (heard + options.tags + BYTES_PER_CELL) + (BYTES_PER_LEVEL * options.tags + READER_BYTES) * heard
    gateways = parts[np.argmax(needed < 0.75 * options.device.budget_bytes)]
    return (
        f"{study.area_m2:,.0f} m² with {counted(anchors, 'anchor')} and {counted(options.tags, 'tag')} is too much for "
        f"a {options.device.name}. Train for fewer --tags, or for a larger --board (unix is a computer). Or split "
        f"the site between about {gateways} gateways: give each a site folder with its part's outline, the anchors "
        "in and next to that part, and the survey's rows from there"
    )


def tuned_tracker(study: Study, cell_m: float, options: Options, progress: Progress) -> Tracker:
    source = options.unlabelled
    given = None if source is None or is_kept(source) else Unlabelled.read(study.site, source)
    fitted, rng = study.fitted(cell_m, given.links if given else {}), study.random()
    learnt: list[str] = []
    if source is not None and not (given and given.has_only_links):
        progress("Learning from the unlabelled readings", 0.15)
        fitted, learnt = learn(study.site, fitted, Traffic.of(study.site, given or source))
    walks = simulated_walks(fitted, study.site.period, rng)
    model = _untuned(study, fitted.map)
    model = tune(model, fitted, walks, rng, lambda done: progress("Tuning the tracker", 0.3 + 0.6 * done))
    progress("Trying held-out places", 0.9)
    held_out = list(unseen_tracks(study, fitted, options.folds, rng))
    model, tried = calibrate(model, walks, held_out, is_dense(fitted))
    expected = expected_errors(Filter(model), fitted, study.coverage, tried, rng)
    grid = fitted.map.grid
    notes = [
        f"Chose a tracker with {counted(len(grid), 'cell')} of {grid.cell_m:g} m, "
        f"for {counted(options.tags, 'tag')} on a {options.device.name}."
    ]
    if grid.cell_m > max(FINE_CELL_M, study.finest_cell_m):
        notes.append(
            "The cells are coarse, to fit the board. Fewer --tags, a larger --board, or a site split between "
            "gateways would make them finer and the error smaller."
        )
    return Tracker(
        model=model,
        expected_error_m=expected.mean_m,
        cell_error_m=expected.cell_m,
        notes=(*notes, *learnt, *study.notes(fitted)),
        learnt_from_traffic=fitted.lesson is not None or fitted.from_links,
        lesson=fitted.lesson,
    )
