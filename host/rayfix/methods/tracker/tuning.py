"""Choose the filter's settings on held-out parts of the survey and on simulated tracks."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from rayfix.methods.base import FLOOR
from rayfix.methods.radiomap.fitting import Fitted
from rayfix.methods.radiomap.map import RadioMap
from rayfix.methods.radiomap.rehearsal import Tracks, aged, errors_m, play, simulate, tuning_tracks
from rayfix.methods.radiomap.stays import OTHER_FLOOR_M
from rayfix.methods.tracker.filter import Filter
from rayfix.methods.tracker.model import LEAST_MISS_TRUST, Settings, TrackerModel
from rayfix_codegen.storage import Array

Rehearsal = list[tuple[RadioMap, Tracks]]
"""Tracks, each set with the map that may be used to locate it."""

RADIO_CHOICES = {
    "resting_memory_s": (1.0, 2.0, 4.0, 10.0),
    "caution": (0.3, 0.5, 0.7, 1.0),
    "trust": (0.25, 0.45, 0.7, 1.0),
    "miss_trust": (LEAST_MISS_TRUST, 0.3, 0.6, 1.0),
}
MOTION_CHOICES = {
    "speed_m_s": (0.8, 1.2, 1.6),
    "lingering": (0.25, 0.5, 0.7),
    "lead_s": (0.0, 0.35, 0.7, 1.1),
    "furniture": (0.5, 1.0, 1.5),
}
LARGEST_SETTINGS = Settings(speed_m_s=max(MOTION_CHOICES["speed_m_s"]))
"""Those that take a board the most memory: a faster flow reaches more cells."""
LEAST_GAIN = 0.025
"""A setting moves only if the error falls by this much more than the standard error of that fall."""
SIMULATED_PERIODS = 40
WORK = 3e6
"""Tags times cells times anchors in one step of a rehearsal. It bounds the time that tuning takes."""
FEWEST_TRACKS = 24
FEWEST_RADIUS_TRACKS = 150
WRONG_FLOOR_M = 10.0


def simulated_walks(fitted: Fitted, period_s: float, rng: np.random.Generator) -> Tracks:
    # A track for each cell, or for each square metre if the cells are coarse.
    wanted = len(fitted.map.grid) * max(fitted.map.grid.cell_m**2, 1)
    tags = int(max(min(WORK / fitted.map.dbm.size, wanted), FEWEST_TRACKS))
    if fitted.levels is not None:
        return simulate(fitted.plausible, period_s, SIMULATED_PERIODS, tags, rng)
    # With no survey these alone set the radius, so anchors that stand together mustn't count as independent.
    anchors = np.nan_to_num(fitted.placement.anchors[:, :3]) * [1, 1, OTHER_FLOOR_M]
    tags = max(tags, FEWEST_RADIUS_TRACKS)
    return simulate(fitted.plausible, period_s, SIMULATED_PERIODS, tags, rng, cdist(anchors, anchors))


def tune(
    model: TrackerModel, fitted: Fitted, walks: Tracks, rng: np.random.Generator, progress: Callable[[float], None]
) -> TrackerModel:
    held_out = tuning_tracks(fitted, 2 * walks.levels.shape[1], rng)
    if fitted.levels is None:
        # Tuning would only fit the textbook to itself.
        return replace(model, settings=replace(model.settings, miss_trust=LEAST_MISS_TRUST))
    simulated = [(model.map, walks)]
    later = [(radio_map, aged(tracks, rng)) for radio_map, tracks in held_out]
    model = _best(model, RADIO_CHOICES, [simulated, later] if later else [simulated], lambda done: progress(0.6 * done))
    return _best(model, MOTION_CHOICES, [simulated], lambda done: progress(0.6 + 0.4 * done))


def _losses(model: TrackerModel, rehearsal: Rehearsal) -> Array:
    """Return each track's mean error, counting a wrong floor as a long way."""
    losses = []
    for radio_map, tracks in rehearsal:
        estimates, truth = play(Filter(replace(model, map=radio_map)), tracks)
        track = np.nonzero(~np.isnan(tracks.truth[..., 0]))[1]
        loss_m = errors_m(estimates, truth) + WRONG_FLOOR_M * (estimates[:, FLOOR] != truth[:, 2])
        losses.append(np.bincount(track, loss_m) / np.bincount(track))
    return np.concatenate(losses)


def _best(
    model: TrackerModel,
    choices: Mapping[str, tuple[float, ...]],
    rehearsals: list[Rehearsal],
    progress: Callable[[float], None],
) -> TrackerModel:
    """Take each setting in turn, and move it along its choices for as long as that clearly helps."""
    losses = [_losses(model, rehearsal) for rehearsal in rehearsals]
    for done, (name, values) in enumerate(choices.items()):
        progress(done / len(choices))
        if name == "furniture" and model.map.grid.free.min() > 0.5:
            continue
        start = values.index(getattr(model.settings, name))
        for direction in values[:start][::-1], values[start + 1 :]:
            for value in direction:
                tried = replace(model, settings=replace(model.settings, **{name: value}))
                tried_losses = [_losses(tried, rehearsal) for rehearsal in rehearsals]
                if not _clearly_less(tried_losses, losses):
                    break
                model, losses = tried, tried_losses
            if getattr(model.settings, name) != values[start]:
                break
    return model


def _clearly_less(after: list[Array], before: list[Array]) -> bool:
    """Each rehearsal counts alike, and its tracks are compared in pairs."""
    gains = [(old - new) / (old.mean() + 0.01) for new, old in zip(after, before, strict=True)]
    standard_error = np.sqrt(sum(gain.var() / len(gain) for gain in gains)) / len(gains)
    return bool(np.mean([gain.mean() for gain in gains]) > LEAST_GAIN + standard_error)
