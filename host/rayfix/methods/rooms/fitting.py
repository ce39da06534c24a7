"""Train a classifier of rooms that fits the board."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.neural_network import MLPClassifier

from rayfix.methods.base import ZONE, Progress
from rayfix.methods.following.inputs import Inputs
from rayfix.methods.following.listening import Listener
from rayfix.methods.following.reporting import enough_levels
from rayfix.methods.following.training import train_network
from rayfix.methods.options import Options
from rayfix.methods.radiomap.budget import memory_used
from rayfix.methods.rooms.anchors import anchor_rooms, room_labels, too_large
from rayfix.methods.rooms.locator import Rooms
from rayfix.methods.rooms.nearest import Scoring
from rayfix.methods.rooms.recordings import (
    CLIP_PERIODS,
    UNKNOWN,
    UNSURVEYED,
    drawn,
    joined,
    shows_passages,
    spliced,
    transplanted,
    varied,
    whole_periods,
)
from rayfix.methods.visits import follow_samples
from rayfix.site.samples import Samples
from rayfix.site.schema import Site
from rayfix.site.stream import NOT_HEARD
from rayfix.text import counted
from rayfix_codegen.storage import Array

HIDDEN_UNITS = (48, 24, 12)
CLIPS = (2500, 6000)
CLIPS_PER_ROOM = 400
FOLD_CLIPS = 0.4
"""A fold's network only has to judge the survey, and makes do with this share of the clips."""
SCHEDULE = ((1e-2, 10), (3e-3, 6), (5e-4, 4))
"""Learning rates, and the epochs at each."""
PENALTY = 0.01
SILENCE_DB = 4
"""An anchor that goes unheard is taken to be this much under the weakest readings."""
TYPICAL_ROWS = 400
MOST_UNSURVEYED = 0.9
"""The largest share of the clips that stand for rooms with no recording."""
WITH_ANCHORS = (6.0, 20.0)
ALONE = (2.0, 16.0)
"""The margin in dB and the evidence in dB seconds. Logits that are added to anchors' levels vary more than alone."""
RESTING_WEIGHT = 0.25
"""Unlike the anchors' levels, the logits aren't smoothed for longer at rest."""


def fit_rooms(site: Site, samples: Samples, options: Options, progress: Progress) -> Rooms:
    """Train the largest classifier that fits the board, and judge it by folds. Every sample must have a zone."""
    progress("Learning the rooms", 0.0)
    samples, rng = whole_periods(samples), np.random.default_rng(options.seed)
    surveyed = np.unique(samples.zone)
    clips = int(np.clip(CLIPS_PER_ROOM * len(np.union1d(surveyed, _unsurveyed(site, samples))), *CLIPS))
    train = partial(_trained, site, has_passages=shows_passages(samples), rng=rng)
    for units in HIDDEN_UNITS:
        rooms = train(samples, units=units, count=clips)
        if memory_used(rooms.lower((0, 0)), site, options) <= 1:
            break
    else:
        raise too_large(options)
    notes = [
        f"Chose a {'-'.join(map(str, rooms.network.shape))} classifier of {counted(len(rooms.labels) - 1, 'room')}: "
        "its fixes have a zone and no x and y."
    ]
    train = partial(train, units=units, count=round(FOLD_CLIPS * clips))
    if (right := _share_right(train, samples, site.away_periods, options.folds, progress)) is not None:
        notes.append(f"The room was right {right:.0%} of the time in held-out stretches, delays at changes included.")
    if guessed := [site.zone_names[zone] for zone in _unsurveyed(site, samples)]:
        notes.append(f"Rooms that weren't surveyed are known only by their anchors: {', '.join(guessed)}.")
    if missing := [name for index, name in enumerate(site.zone_names) if index not in rooms.labels[:, 1]]:
        notes.append(f"The survey doesn't cover every room. Survey next in: {', '.join(missing)}.")
    return replace(rooms, notes=tuple(notes), expected_right_zone=right)


def _unsurveyed(site: Site, samples: Samples) -> Array:
    """Return the zones that have an anchor and no recording."""
    return np.setdiff1d(anchor_rooms(site), [-1, *np.unique(samples.zone)])


def _trained(
    site: Site, samples: Samples, units: int, count: int, has_passages: bool, rng: np.random.Generator
) -> Rooms:
    heard, anchor_zones, unsurveyed = samples.rssi != NOT_HEARD, anchor_rooms(site), _unsurveyed(site, samples)
    used = heard.any(axis=0) | np.isin(anchor_zones, unsurveyed)
    faintest_dbm = max(round(np.percentile(samples.rssi[heard], 0.5)) - SILENCE_DB, NOT_HEARD + 1)
    inputs = Inputs(np.maximum(samples.rssi, faintest_dbm).mean(axis=0).round(), faintest_dbm, rows=(0, 3))
    share = min(len(unsurveyed) / (len(unsurveyed) + len(np.unique(samples.zone))), MOST_UNSURVEYED)
    clips = drawn(samples, count - round(share * count), rng)
    if share:
        clips = joined(
            clips, transplanted(drawn(samples, round(share * count), rng), anchor_zones, unsurveyed, used, rng)
        )
    decides_alone = has_passages and not share
    clips = varied(clips if decides_alone else spliced(clips, rng), faintest_dbm, rng)
    listener = Listener(site.period, tuple(used.tolist()))
    up = rng.random(clips.rssi.shape[1:]) > 0.01
    periods = listener.replay(clips.rssi, np.broadcast_to(up, clips.rssi.shape))
    known = clips.zone != UNKNOWN
    examples, zones = np.array([inputs.of(listener, now) for now in periods], np.float32)[known], clips.zone[known]
    mlp = MLPClassifier((units,), alpha=PENALTY, random_state=int(rng.integers(2**31)))
    network = train_network(mlp, examples, zones, SCHEDULE)
    if len(mlp.classes_) == 2:  # scikit-learn gives only the second's logit
        network = network.before(np.array([[0.0, 1.0]]), np.zeros(2))
    rooms = np.append(mlp.classes_[mlp.classes_ != UNSURVEYED], unsurveyed)
    # The rooms that weren't surveyed share the last logit, and their anchors tell them apart.
    sources = np.minimum(np.arange(len(rooms)), len(mlp.classes_) - 1)
    margin_db, evidence_db_s = WITH_ANCHORS if (anchor_zones >= 0).any() else ALONE
    return Rooms(
        period_s=site.period,
        used=used,
        enough_levels=enough_levels(heard.sum(axis=1)),
        inputs=inputs,
        network=network,
        labels=room_labels(site, rooms),
        typical_inputs=rng.choice(examples, TYPICAL_ROWS),
        scoring=None if decides_alone else Scoring(anchor_zones, margin_db, evidence_db_s, sources, RESTING_WEIGHT),
    )


def _share_right(
    train: Callable[[Samples], Rooms], samples: Samples, away_periods: int, folds: int, progress: Progress
) -> float | None:
    """Return how often the room is right in held-out stretches, which are followed through their changes of room."""
    fold, right = _folds(samples, max(folds, 1)), []
    # A stretch that is cut out of a track breaks it.
    broken = replace(samples, track=np.cumsum(np.diff(fold, prepend=-1) != 0) + samples.track)
    for number in range(folds):
        progress("Trying held-out stretches", (1 + number) / (1 + folds))
        training = broken[fold != number]
        held_out = broken[(fold == number) & np.isin(samples.zone, training.zone)]
        if len(held_out):
            estimates = follow_samples(train(training), replace(held_out, place=held_out.track), away_periods)
            right.append(estimates[:, ZONE] == held_out.zone)
    return float(np.concatenate(right).mean()) if right else None


def _folds(samples: Samples, folds: int) -> Array:
    """Return each row's fold. A long track is cut into one stretch for each, and short ones are dealt out whole."""
    lengths = np.bincount(samples.track)[samples.track]
    done = np.arange(len(samples)) - np.searchsorted(samples.track, samples.track)
    fold: Array = (samples.track + done * folds // np.maximum(lengths, folds * CLIP_PERIODS // 2)) % folds
    return fold
