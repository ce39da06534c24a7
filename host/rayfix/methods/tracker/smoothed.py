"""Forward-backward smoothing: each period's belief, given what was heard before it and after it."""

from collections.abc import Iterator

import numpy as np

from rayfix.methods.following.buffers import OUTSIDE_ODDS, OUTSIDE_PLACE
from rayfix.methods.following.listening import Heard
from rayfix.methods.tracker import strength
from rayfix.methods.tracker.filter import Filter
from rayfix.methods.tracker.lowering import CELL, outside_ops
from rayfix_codegen.ops.grid import COSTS_PER_NAT, LARGEST_OFFSET
from rayfix_codegen.ops.outside import MOST_ODDS
from rayfix_codegen.storage import Array


class Smoothed:
    """Several tags, side by side. Arrays are [steps, tags], or [steps, cells, tags]."""

    def __init__(self, tracker: Filter, heard: list[Heard]) -> None:
        self.tracker = tracker
        strength_db, seen, odds, place = forwards(tracker, heard)
        self.outside_odds, self.outside_place = odds.clip(-MOST_ODDS, MOST_ODDS) / COSTS_PER_NAT, place.astype(int)
        self.moving, silences = np.array([now.moving for now in heard]), np.array([now.silence for now in heard])
        offset_db = np.round(strength_db).astype(int)
        self._evidence = [
            tracker.evidence(now.levels, now.listening, now.moving, offset_db[step], strength.worth(seen[step]))
            for step, now in enumerate(heard)
        ]
        self._costs = np.array([own.costs * now.any for own, now in zip(self._evidence, heard, strict=True)])
        self._before = _predictions(tracker, self._costs, self.moving[1:], silences[1:])
        self._after = _predictions(tracker, self._costs[::-1], self.moving[:0:-1], silences[:0:-1])[::-1]

    def weights(self) -> Iterator[Array]:
        for before, costs, after, evidence in zip(self._before, self._costs, self._after, self._evidence, strict=True):
            total = before + costs + after
            yield self.tracker.weights(total - total.min(axis=0), evidence.strength_db)


def forwards(tracker: Filter, heard: list[Heard]) -> tuple[Array, ...]:
    """Return the tags' strengths, the levels behind those, and the odds and the place outside."""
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


def _predictions(tracker: Filter, evidence: Array, moving: Array, gaps: Array) -> Array:
    """Return each step's costs given only the steps before it."""
    predictions = np.zeros_like(evidence)
    for step, gap in enumerate(gaps):
        costs = predictions[step] + evidence[step]
        predictions[step + 1] = tracker.spread(costs - costs.min(axis=0), moving[step], gap, np.zeros((len(gap), 2)))
    return predictions
