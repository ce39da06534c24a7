"""Scale the filter's radius so that it holds the truth, and measure the filter's error on the way."""

from dataclasses import dataclass, replace

import numpy as np

from rayfix.methods.base import RADIUS, State
from rayfix.methods.following.listening import Heard
from rayfix.methods.following.reporting import stray_m
from rayfix.methods.radiomap.holding_out import covering, nearest_cells, pooled_quantile
from rayfix.methods.radiomap.map import RadioMap
from rayfix.methods.radiomap.rehearsal import Tracks, errors_m, play
from rayfix.methods.tracker.filter import Filter
from rayfix.methods.tracker.model import TrackerModel, Widening
from rayfix_codegen.storage import Array

WIDENING = Widening(untravelled=1.5, pace_s=1.25)
SPARSE_COVERED = 0.86
DENSE_COVERED = 0.94
"""The radius should hold the truth 90% of the time in use. Holding points out of a sparse survey leaves gaps that
the real map lacks, and overstates the error. A dense one understates it: its points share one day's conditions."""
SCALES = (0.1, 8.0)


class _Witness(Filter):
    """Also gives what the radius is made from."""

    def step(self, state: State, heard: Heard) -> Array:
        estimates = super().step(state, heard)
        estimates[:, RADIUS] += self.margin_m(state) + stray_m((heard.silence + 1) * self.period_s) * ~heard.any
        return np.column_stack([estimates, state["spread_m"], heard.travel])


@dataclass(frozen=True, eq=False)
class _Fixes:
    truth: Array
    error_m: Array
    margin_m: Array
    """The part of the radius that speed and silence give, which isn't scaled."""
    spread_m: Array
    travel: Array

    @classmethod
    def of(cls, model: TrackerModel, parts: list[tuple[RadioMap, Tracks]]) -> "_Fixes":
        played = []
        for radio_map, tracks in parts:
            group = model.group[nearest_cells(model.map.grid, radio_map.grid)]
            unscaled = replace(model, map=radio_map, group=group, radius_m=(0.0, 0.0))
            played.append(play(_Witness(unscaled), tracks))
        estimates, truth = map(np.vstack, zip(*played, strict=True))
        return cls(truth, errors_m(estimates, truth), *estimates[:, RADIUS:].T)

    def needed_scales(self, base_m: float) -> Array:
        needed: Array = (self.error_m - self.margin_m) / ((base_m + self.spread_m) * WIDENING.factor(self.travel))
        return needed

    def as_sure_as(self, other: "_Fixes") -> "_Fixes":
        """Return the same errors, as if the filter had been as sure of these fixes as of the others."""
        sharper = min(np.median(other.spread_m) / max(np.median(self.spread_m), 1e-9), 1)
        return replace(self, spread_m=self.spread_m * sharper, travel=np.full_like(self.travel, other.travel.mean()))


def calibrate(
    model: TrackerModel, walks: Tracks, held_out: list[tuple[RadioMap, Tracks]], dense: bool
) -> tuple[TrackerModel, Array]:
    """Return the model, and rows of each held-out fix's true x, y and floor, and its error.

    The radius is in proportion to the spread plus its typical value, as the spread is itself uncertain.
    """
    model = replace(model, widening=WIDENING)
    simulated = _Fixes.of(model, [(model.map, walks)])
    real = _Fixes.of(model, held_out) if held_out else None
    if real and all(tracks.single_scans for _, tracks in held_out):
        # A live tag is heard by more anchors than one scan shows, and its levels waver. That makes the filter surer,
        # but no better where the map is wrong.
        real = real.as_sure_as(_Fixes.of(model, [(model.map, walks.resting())]))
    if real and dense:
        base_m = _base_m([real])
        scale = pooled_quantile([real.needed_scales(base_m)], DENSE_COVERED)
    else:
        base_m = _base_m([simulated, real] if real else [simulated])
        scale = covering(simulated.needed_scales(base_m), real.needed_scales(base_m) if real else None, SPARSE_COVERED)
    scale = float(np.clip(scale, *SCALES))
    tried = np.column_stack([real.truth, real.error_m]) if real else np.zeros((0, 4))
    return replace(model, radius_m=(scale * base_m, scale)), tried


def _base_m(parts: list[_Fixes]) -> float:
    return pooled_quantile([fixes.spread_m for fixes in parts], 0.5) + 0.1
