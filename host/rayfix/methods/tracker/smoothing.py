"""Forward-backward smoothing: each period's belief, given what was heard before it and after it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rayfix.methods.base import FLOOR, RADIUS, ZONE
from rayfix.methods.following.buffers import OUTSIDE_ODDS, OUTSIDE_PLACE
from rayfix.methods.following.listening import LONGEST_SILENCE, Heard, held_peaks
from rayfix.methods.following.reporting import OUTSIDE_MARGIN, stray_m
from rayfix.methods.tracker import strength
from rayfix.methods.tracker.filter import Filter
from rayfix.methods.tracker.lowering import CELL, outside_ops
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.ops.grid import COSTS_PER_NAT, LARGEST_OFFSET
from rayfix_codegen.ops.outside import MOST_ODDS, MOST_RUNS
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
    listener = replace(tracker.map.listener(tracker.period_s), holding=False)
    heard = list(listener.replay(levels[periods], listening[periods], gaps))
    strength_db, seen, odds, place = _forwards(tracker, heard)
    offset_db, moving = np.round(strength_db).astype(int), np.array([now.moving for now in heard])
    evidence = [
        tracker.evidence(now.levels, now.listening, now.moving, offset_db[step], strength.worth(seen[step]))
        for step, now in enumerate(heard)
    ]
    costs = np.array([own.costs for own in evidence])
    before = _predictions(tracker, costs, moving[1:], gaps[1:])
    after = _predictions(tracker, costs[::-1], moving[:0:-1], gaps[:0:-1])[::-1]
    found, group = [], np.full(periods.shape[1], -1)
    for total, own, motion in zip(before + costs + after, evidence, moving, strict=True):
        weights = tracker.weights(total - total.min(axis=0), own.strength_db)
        group = tracker.likeliest_group(weights, group, motion)
        xy, spread_m = tracker.centre(weights, group)
        found.append(tracker.estimates(xy, group, tracker.radius_m(spread_m, 0.5)))
    return _put_outside(tracker, np.array(found), odds, place.astype(int))


def _forwards(tracker: Filter, heard: list[Heard]) -> tuple[Array, ...]:
    """Return, as [steps, pieces], the tags' strengths, the levels behind those, and the odds and place outside."""
    state, steps = tracker.start(len(heard[0].levels)), []
    trying_outside = outside_ops(tracker.model, tracker.map.listener(tracker.period_s))
    for now in heard:
        tracker.step(state, now)
        now.memory[CELL] = state["cell"]
        for op in trying_outside:
            op.run(now.memory)
        outside = now.memory[OUTSIDE_ODDS][:, 0], now.memory[OUTSIDE_PLACE][:, 0]
        steps.append(np.array([state["strength_db"], state["levels_seen"], *outside]))
    strength_db, seen, odds, place = np.stack(steps, axis=1)
    for step in reversed(range(len(heard) - 1)):
        # The filter knows a strength better later on, unless it has had to start afresh.
        later = steps[step + 1][1] > steps[step][1]
        strength_db[step, later], seen[step, later] = strength_db[step + 1, later], seen[step + 1, later]
    return strength_db.clip(-LARGEST_OFFSET, LARGEST_OFFSET), seen, odds, place


def _put_outside(tracker: Filter, estimates: Array, odds: Array, place: Array) -> Array:
    """Move the estimates of the steps around which the odds favour being outside."""
    if outside := tracker.map.outside:
        steps = np.arange(len(odds))
        near = np.abs(steps[:, None] - steps) <= MOST_RUNS // 2
        out = near @ odds.clip(-MOST_ODDS, MOST_ODDS) / near.sum(axis=1)[:, None] > COSTS_PER_NAT * OUTSIDE_MARGIN
        x, y, radius_m = outside.places_m[place[out] % len(outside.places_m)].T
        estimates[out] = np.column_stack([x, y, estimates[out, FLOOR], np.full(len(x), -1), radius_m])
    return estimates


def _predictions(tracker: Filter, evidence: Array, moving: Array, gaps: Array) -> Array:
    """Return each step's costs given only the steps before it."""
    predictions = np.zeros_like(evidence)
    for step, gap in enumerate(gaps):
        costs = predictions[step] + evidence[step]
        predictions[step + 1] = tracker.spread(costs - costs.min(axis=0), moving[step], gap, np.zeros((len(gap), 2)))
    return predictions
