"""How `auto`, `tracker` and `mlp` get from a survey to a locator, and how `auto` chooses."""

from dataclasses import replace

from rayfix.methods.base import ZONE, Locator, Progress, Unsupported
from rayfix.methods.mlp.locator import Mlp
from rayfix.methods.options import ANY_BOARD, Options
from rayfix.methods.radiomap.budget import TooLarge
from rayfix.methods.radiomap.rehearsal import errors_m, play, simulate
from rayfix.methods.radiomap.study import Study
from rayfix.methods.radiomap.zones import has_surveyed_zones, with_polygon_zones
from rayfix.methods.rooms.anchors import fit_nearest_room, rooms_beat_positions, rooms_off_the_map, with_anchors_rooms
from rayfix.methods.tracker.fitting import fitting_cell_m, tuned_tracker, with_rooms_placed
from rayfix.methods.tracker.locator import Tracker
from rayfix.methods.visits import follow_samples
from rayfix.site.samples import Samples
from rayfix.site.schema import Site

RIVALLED_CELL_M = 2.5
"""With finer cells than this the tracker always wins, so no network is trained."""
NETWORK_AREA_M2 = 3000
"""On a larger site than this, a network that fits the board is several times worse than splitting the site."""
LEAST_RIGHT = 0.7
"""Positions are no use if they put fewer of the survey's own room recordings than this in their rooms."""


def choose(site: Site, samples: Samples | None, options: Options, progress: Progress) -> Locator:
    return fit_tracker(site, samples, options, progress, or_network=options.board != ANY_BOARD)


def fit_tracker(
    site: Site, samples: Samples | None, options: Options, progress: Progress, or_network: bool = False
) -> Locator:
    """Where neither the survey nor the anchors give useful positions, the model is one of rooms."""
    if _knows_only_rooms(site, samples):
        return _fit_rooms(site, samples, options, progress)
    progress("Fitting the radio map", 0.0)
    study = with_anchors_rooms(with_rooms_placed(Study(site, samples, options.seed)))
    # The network knows zones only by their polygons, and doesn't learn from traffic.
    or_network &= (
        not (has_surveyed_zones(site, samples) or has_surveyed_zones(site, study.labelled))
        and options.unlabelled is None
    )
    locator = (_tracker_or_network if or_network else _tracker)(study, options, progress)
    if samples is None and (missed := rooms_off_the_map(site)):
        note = f"No tag is ever put in these rooms: {', '.join(missed)}. Draw them, or give their anchors x and y."
        return replace(locator, notes=(*locator.notes, note))
    if samples is None or not has_surveyed_zones(site, rooms := samples[~samples.placed]):
        return locator
    right = (follow_samples(locator, rooms, site.away_periods)[:, ZONE] == rooms.zone).mean()
    if right >= LEAST_RIGHT:
        return locator
    classifier = _fit_rooms(site, with_polygon_zones(site, samples), replace(options, unlabelled=None), progress)
    reason = (
        f"The survey's points are too few to tell its rooms apart: positions put only {right:.0%} of the room "
        "recordings in their rooms. For x and y, survey points in every room, or draw the rooms."
    )
    unused = ["The unlabelled readings aren't used."] * (options.unlabelled is not None)
    return replace(classifier, notes=(*classifier.notes, reason, *unused))


def fit_network(site: Site, samples: Samples | None, options: Options, progress: Progress) -> Locator:
    return _network(Study(site, samples, options.seed), options, progress)


def _knows_only_rooms(site: Site, samples: Samples | None) -> bool:
    if samples is not None:
        return not samples.placed.any()
    return rooms_beat_positions(site)


def _tracker_or_network(study: Study, options: Options, progress: Progress) -> Tracker | Mlp:
    try:
        cell_m = fitting_cell_m(study, options)
    except TooLarge as how_to_split:
        if study.area_m2 > NETWORK_AREA_M2:
            raise
        try:
            return _network(study, options, progress)
        except TooLarge:
            raise how_to_split from None
    # A network learns the textbook too literally, and with no survey nothing would show it.
    if study.samples is None or cell_m <= max(RIVALLED_CELL_M, study.finest_cell_m):
        return tuned_tracker(study, cell_m, options, progress)
    tracker = tuned_tracker(study, cell_m, options, lambda stage, done: progress(stage, done / 2))
    try:
        return _better(study, tracker, _network(study, options, lambda stage, done: progress(stage, (1 + done) / 2)))
    except TooLarge:
        return tracker


def _tracker(study: Study, options: Options, progress: Progress) -> Tracker:
    return tuned_tracker(study, fitting_cell_m(study, options), options, progress)


def _network(study: Study, options: Options, progress: Progress) -> Mlp:
    from rayfix.methods.mlp.fitting import fit_mlp  # scikit-learn is slow to import, and most sites never need it

    return fit_mlp(study, options, progress)


def _fit_rooms(site: Site, samples: Samples | None, options: Options, progress: Progress) -> Locator:
    if options.unlabelled is not None:
        raise Unsupported(
            "--unlabelled corrects a radio map, and anchors or a survey of rooms alone make none: leave it out"
        )
    if samples is None:
        return fit_nearest_room(site, options)
    from rayfix.methods.rooms.fitting import fit_rooms

    return fit_rooms(site, samples, options, progress)


def _better(study: Study, tracker: Tracker, mlp: Mlp) -> Tracker | Mlp:
    tracks = simulate(study.fitted(study.finest_cell_m).plausible, study.site.period, 30, 300, study.random())
    tracker_m, mlp_m = (errors_m(*play(rival.follower, tracks)).mean() for rival in (tracker, mlp))
    best = tracker if tracker_m <= mlp_m else mlp
    loser, times = "network" if best is tracker else "tracker", max(tracker_m, mlp_m) / min(tracker_m, mlp_m)
    note = f"On the same simulated tags, a {loser} that fits had {times:.1f} times its error."
    return replace(best, notes=(best.notes[0], note, *best.notes[1:]))
