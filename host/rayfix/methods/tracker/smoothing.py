"""Fixes for whole visits, from beliefs that use later readings too."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rayfix.methods.base import FLOOR, RADIUS, ZONE
from rayfix.methods.following.listening import LONGEST_SILENCE, held_peaks
from rayfix.methods.following.reporting import OUTSIDE_MARGIN, stray_m
from rayfix.methods.tracker.filter import Filter
from rayfix.methods.tracker.smoothed import Smoothed
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.ops.outside import MOST_RUNS
from rayfix_codegen.storage import Array

PIECE_PERIODS = 120
OVERLAP_PERIODS = 20
"""Evidence is forgotten within this many heard periods, so a long visit is smoothed in pieces, side by side."""
BATCH_VALUES = 2_000_000


class _Piece(NamedTuple):
    periods: Array
    kept: slice
    """The rest overlaps other pieces."""


def smooth_visits(tracker: Filter, rssi: Array, listening: Array, bounds: Array) -> Array:
    """Return [periods, 5] estimates. In a silence, a tag stays where it was last heard."""
    levels, latest = np.where(listening, rssi, NOT_HEARD), np.full(len(rssi), -1)
    pieces: list[_Piece] = []
    for start, stop in pairwise(bounds):
        if len(heard := start + np.flatnonzero((levels[start:stop] != NOT_HEARD).any(axis=1))):
            levels[heard] = held_peaks(levels[heard], heard, np.zeros(len(heard)), tracker.period_s)
            pieces += _pieces(heard)
            latest[start:stop] = heard[np.maximum(np.searchsorted(heard, np.arange(start, stop), "right") - 1, 0)]
    estimates: Array = _smooth_pieces(tracker, levels, listening, pieces)[latest]
    # A visit that no anchor in use heard is nowhere in particular.
    nowhere = tracker.estimates(tracker.map.grid.xy[:1], np.zeros(1, int), tracker.radius_m(np.zeros(1), 0))
    estimates[latest < 0] = nowhere
    silence = np.where(latest < 0, 0, np.minimum(abs(np.arange(len(rssi)) - latest), LONGEST_SILENCE))
    estimates[:, RADIUS] += stray_m(silence * tracker.period_s)
    if tracker.model.borders:
        estimates[:, ZONE] = tracker.model.borders.zones(estimates[:, :2], estimates[:, FLOOR])
    estimates[latest < 0, ZONE] = -1
    return estimates


def _pieces(heard: Array) -> Iterator[_Piece]:
    length = PIECE_PERIODS + 2 * OVERLAP_PERIODS
    if len(heard) <= length:
        yield _Piece(heard, slice(None))
        return
    for first in range(0, len(heard), PIECE_PERIODS):
        start = min(max(first - OVERLAP_PERIODS, 0), len(heard) - length)
        yield _Piece(heard[start : start + length], slice(first - start, first - start + PIECE_PERIODS))


def _smooth_pieces(tracker: Filter, levels: Array, listening: Array, pieces: list[_Piece]) -> Array:
    """Return [periods, 5], filled in where a tag was heard. Pieces of one length go side by side."""
    found = np.zeros((len(levels), 5))
    by_length = defaultdict(list)
    for piece in pieces:
        by_length[len(piece.periods)].append(piece)
    for length, alike in by_length.items():
        at_once = max(BATCH_VALUES // (length * len(tracker.map.grid)), 1)
        for first in range(0, len(alike), at_once):
            batch = alike[first : first + at_once]
            results = _smooth(tracker, levels, listening, np.column_stack([piece.periods for piece in batch]))
            for index, piece in enumerate(batch):
                found[piece.periods[piece.kept]] = results[piece.kept, index]
    return found


def _smooth(tracker: Filter, levels: Array, listening: Array, periods: Array) -> Array:
    """Return [steps, pieces, 5] estimates. `periods` is [steps, pieces]."""
    gaps = np.minimum(np.diff(periods, axis=0, prepend=periods[:1] - 1) - 1, LONGEST_SILENCE)
    listener = tracker.map.listener(tracker.period_s).without_holding()
    smoothed = Smoothed(tracker, list(listener.replay(levels[periods], listening[periods], gaps)))
    found, group = [], np.full(periods.shape[1], -1)
    for weights, moving in zip(smoothed.weights(), smoothed.moving, strict=True):
        group = tracker.likeliest_group(weights, group, moving)
        xy, spread_m = tracker.centre(weights, group)
        found.append(tracker.estimates(xy, group, tracker.radius_m(spread_m, 0.5)))
    return _put_outside(tracker, np.array(found), smoothed.outside_odds, smoothed.outside_place)


def _put_outside(tracker: Filter, estimates: Array, odds: Array, place: Array) -> Array:
    """Move the estimates of the steps around which the odds favour being outside."""
    if outside := tracker.map.outside:
        steps = np.arange(len(odds))
        near = np.abs(steps[:, None] - steps) <= MOST_RUNS // 2
        out = near @ odds / near.sum(axis=1)[:, None] > OUTSIDE_MARGIN
        x, y, radius_m = outside.places_m[place[out] % len(outside.places_m)].T
        estimates[out] = np.column_stack([x, y, estimates[out, FLOOR], np.full(len(x), -1), radius_m])
    return estimates
