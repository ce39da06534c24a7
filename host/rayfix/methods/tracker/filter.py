"""A Bayes filter over the grid, in floating point. Belief is kept as costs: minus its logarithm, least 0."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rayfix.methods.base import State
from rayfix.methods.following.listening import Heard, second_periods
from rayfix.methods.radiomap.map import RadioMap
from rayfix.methods.tracker import strength
from rayfix.methods.tracker.matching import Matcher
from rayfix.methods.tracker.model import HASTE_S, LONGEST_STRIDE_M_S, TrackerModel
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.ops.grid import LARGEST_OFFSET, MOST_GAP_BLURS
from rayfix_codegen.storage import Array


class Evidence(NamedTuple):
    """One period's, as [cells, tags]."""

    costs: Array
    strength_db: Array
    """The tag's strength, were it in that cell."""


@dataclass(frozen=True)
class Filter:
    """Inside a step, arrays over cells are [cells, tags]: gathering whole rows is what NumPy does fastest."""

    model: TrackerModel

    @property
    def map(self) -> RadioMap:
        return self.model.map

    @property
    def period_s(self) -> float:
        return self.model.period_s

    def start(self, tags: int) -> State:
        state = {name: np.zeros(tags) for name in ("strength_db", "levels_seen", "spread_m", "pace_m")}
        state |= {name: np.zeros(tags, int) for name in ("group", "cell", "arrived")}
        state |= {name: np.zeros((tags, 2)) for name in ("xy", "stride_m")}
        return state | {"costs": np.zeros((tags, len(self.map.grid)), np.float32)}

    def step(self, state: State, heard: Heard) -> Array:
        """Return [tags, 5] estimates. A tag that wasn't heard stays as it was."""
        if len(tags := np.flatnonzero(heard.any)):
            own = {name: state[name][tags] for name in self._state_names}
            self._update(own, heard.levels[tags], heard.listening[tags], heard.moving[tags], heard.silence[tags])
            for name, values in own.items():
                state[name][tags] = values
        stride_m = np.hypot(*state["stride_m"].T)
        xy = state["xy"] + state["stride_m"] * self.model.lead(stride_m)[:, None]
        radius_m = self.radius_m(state["spread_m"], heard.travel) + stride_m * HASTE_S / self.period_s
        return self.estimates(xy.clip(*self._corners_m), state["group"], radius_m)

    @cached_property
    def _state_names(self) -> list[str]:
        return list(self.start(0))

    @cached_property
    def _corners_m(self) -> tuple[Array, Array]:
        return self.map.grid.xy.min(axis=0), self.map.grid.xy.max(axis=0)

    def radius_m(self, spread_m: Array, travel: Array | float) -> Array:
        base_m, per_spread = self.model.radius_m
        radius_m: Array = (base_m + per_spread * spread_m) * self.model.widening.factor(travel)
        return radius_m

    def margin_m(self, state: State) -> Array:
        """Return what the tags' pace adds to their radii."""
        return state["pace_m"] * self.model.widening.pace_s / self.period_s

    def estimates(self, xy: Array, group: Array, radius_m: Array) -> Array:
        return np.column_stack([xy, self.model.group_floor[group], self.model.group_zone[group], radius_m])

    def _update(self, state: State, levels: Array, listening: Array, moving: Array, silence: Array) -> None:
        new = state["levels_seen"] == 0
        offset_db, worth = strength.choose(self.map, state, levels)
        evidence = self.evidence(levels, listening, moving, offset_db, worth)
        costs = self.spread(state["costs"].T, moving, silence, state["stride_m"]) + evidence.costs
        costs -= costs.min(axis=0)
        weights = self.weights(costs, evidence.strength_db)
        state["costs"], state["cell"] = costs.T, weights.argmax(axis=0)
        strength.learn(state, levels, (weights * evidence.strength_db).sum(axis=0) / weights.sum(axis=0))
        group = self.likeliest_group(weights, np.where(new, -1, state["group"]), moving)
        xy, state["spread_m"] = self.centre(weights, group)
        state["arrived"] = new | (group != state["group"])
        unbroken = ~state["arrived"] & (silence <= second_periods(self.period_s)) & (moving > 0)
        self._learn_stride(state, xy, moving, unbroken)
        state["group"], state["xy"] = group, xy

    def evidence(self, levels: Array, listening: Array, moving: Array, offset_db: Array, worth: Array) -> Evidence:
        summed = self._matcher.summed(levels, listening, offset_db)
        count = np.maximum((levels != NOT_HEARD).sum(axis=1), 1)
        # In each cell, the tag's strength may be off by whatever suits that cell best, at a price.
        relief = (self.model.trust * self.model.information / 2 / (count + worth)).astype(np.float32)
        costs = summed.real - relief * summed.imag**2
        costs += np.outer(self.model.cell_costs, self.model.obstacle_weight(moving)).astype(np.float32)
        return Evidence(costs, summed.imag / count.astype(np.float32) + offset_db.astype(np.float32))

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.model)

    def spread(self, costs: Array, moving: Array, silence: Array, stride_m: Array) -> Array:
        """Return the costs after the tags have had a period, and their silence, in which to move."""
        model = self.model
        lean = stride_m.T / max(2 * model.blurs * self.map.grid.cell_m, 1e-6)
        across, along = lean.clip(-0.2, 0.2).astype(np.float32)
        shares = 0.2 - across, 0.2 + across, 0.2 - along, 0.2 + along
        before = blurred = np.exp(np.ascontiguousarray(costs) * -model.memory(moving).astype(np.float32))
        blurs = model.blurs * np.minimum(silence + 1, MOST_GAP_BLURS)
        for done in range(blurs.max()):
            again = self._blurred(blurred, shares)
            blurred = again if done < blurs.min() else np.where(done < blurs, again, blurred)
        lingering = (model.lingering(moving) * model.lingering_factor(np.hypot(*stride_m.T))).astype(np.float32)
        anywhere = model.jump_chance(silence).astype(np.float32) * before.mean(axis=0)
        spread: Array = -np.log(blurred + lingering * (before - blurred) + anywhere)
        return spread

    def _blurred(self, belief: Array, shares: tuple[Array, ...]) -> Array:
        """Average each cell with its four neighbours. Working in place halves the time."""
        blurred: Array = 0.2 * belief
        for share, side in zip(shares, self.map.grid.neighbours.T, strict=True):
            beside = belief.take(side, axis=0)
            beside *= share
            blurred += beside
        return blurred

    def weights(self, costs: Array, strength_db: Array) -> Array:
        """`costs` must have a least of 0."""
        likelihoods = self._strength_likelihoods.take((4 * np.abs(strength_db)).astype(np.int32), mode="clip")
        weights: Array = np.exp(costs * -self.model.settings.caution) * likelihoods
        return weights

    @cached_property
    def _strength_likelihoods(self) -> Array:
        """By quarters of a dB."""
        likelihoods: Array = np.exp(-strength.penalties(self.map, (np.arange(4 * LARGEST_OFFSET) + 0.5) / 4))
        return likelihoods.astype(np.float32)

    def likeliest_group(self, weights: Array, current: Array, moving: Array) -> Array:
        groups = np.arange(len(self.model.group_floor))[:, None]
        mass = (self.model.group == groups).astype(np.float32) @ weights
        group: Array = (mass * np.where(groups == current, self.model.hysteresis(moving), 1)).argmax(axis=0)
        return group

    def centre(self, weights: Array, group: Array) -> tuple[Array, Array]:
        """Return the mean position within each tag's group, and the mean distance of all belief from that."""
        grid = self.map.grid
        cells = grid.column_row.astype(np.float32)
        within = weights * (self.model.group[:, None] == group)
        centre = cells.T @ within / within.sum(axis=0)
        apart = np.sqrt((cells[:, [0]] - centre[0]) ** 2 + (cells[:, [1]] - centre[1]) ** 2)
        spread = (weights * apart).sum(axis=0) / weights.sum(axis=0)
        return centre.T.astype(float) * grid.cell_m + grid.corner_m, spread.astype(float) * grid.cell_m

    def _learn_stride(self, state: State, xy: Array, moving: Array, unbroken: Array) -> None:
        longest_m = LONGEST_STRIDE_M_S * self.period_s
        stride_m = (xy - state["xy"]).clip(-longest_m, longest_m) * moving[:, None]
        state["stride_m"] = (state["stride_m"] + (stride_m - state["stride_m"]) * 3 / 8) * unbroken[:, None]
        faded_m = state["pace_m"] * self.model.pace_kept
        state["pace_m"] = np.maximum(np.hypot(*state["stride_m"].T), faded_m) * (moving > 0)
