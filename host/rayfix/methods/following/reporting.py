"""The last stage: from a core's estimate to a fix that is steady, and says no more than is known."""

from dataclasses import dataclass

import numpy as np

from rayfix.methods.following.borders import Borders
from rayfix.methods.following.buffers import (
    ARRIVED,
    COUNT,
    FIX,
    GAP,
    MOVING,
    OUTSIDE_ODDS,
    OUTSIDE_PLACE,
    RESTED,
    SILENCE,
    TRAVEL,
    scalar,
    table,
)
from rayfix.methods.following.listening import COUNT_SILENCE, LONGEST_SILENCE, rest_periods
from rayfix_codegen.ops.grid import COSTS_PER_NAT
from rayfix_codegen.ops.outside import JudgeOutside
from rayfix_codegen.ops.steady import SteadyPoint, WidenPoint, WithholdLabel
from rayfix_codegen.program import Buffer, Op
from rayfix_codegen.storage import Array

DEADBAND = 0.25
"""A resting tag's fix moves only when the average of its estimates has gone this share of the radius."""
LEAP = 1.5
"""An estimate that is this many radii from the average starts it afresh."""
OUTSIDE_MARGIN = 0.4
"""The log odds by which the other side must be likelier, for a tag to go in or out."""
PATIENCE_S = 5.0
"""Every anchor that can hear a new tag has reported within this time, an ESPresense node too."""
ENOUGH = 0.7
"""Before that, a tag gets a zone only with this share of the levels that a poorly covered place gives."""
UNSURE = scalar("unsure")
WAITED = scalar("waited", "state")


def enough_levels(counts: Array) -> int:
    """`counts` says how many anchors hear a tag at each of many places."""
    return max(round(ENOUGH * np.percentile(counts, 25)), 1)


def stray_m(silence_s: Array) -> Array:
    """Return how much a tag's radius has grown since it was due."""
    grown_m: Array = 0.5 * (np.sqrt(1 + silence_s) - 1)
    return grown_m


def places_table(places_m: Array, origin_m: tuple[int, int]) -> Buffer:
    """`places_m` has rows of x, y and a radius."""
    return table("outside_places", "int32", 100 * (places_m - (*origin_m, 0)))


@dataclass(frozen=True, eq=False)
class Reporter:
    period_s: float
    enough: int
    borders: Borders | None = None
    outside_m: Array | None = None
    """The places at which a tag may be said to be outside: rows of x, y and a radius."""
    margin: Buffer | None = None
    """What the core adds to the radius, once the zone is found."""
    smoothing_s: float = 0.0
    """How long even a moving tag's estimates are averaged over, for a core that has little memory of its own."""

    def ops(self, origin_m: tuple[int, int]) -> list[Op]:
        strays = table("stray_by_silence", "uint16", 100 * stray_m(np.arange(LONGEST_SILENCE + 1) * self.period_s))
        return [
            *self._judging(origin_m),
            self._steadying(),
            *(self.borders.ops(origin_m, self.period_s) if self.borders else ()),
            self.withholding(),
            COUNT_SILENCE,
            WidenPoint(self.margin, SILENCE, GAP, MOVING, strays, FIX),
        ]

    def withholding(self) -> Op:
        unsure = None if self.outside_m is None else UNSURE
        return WithholdLabel(COUNT, self.enough, unsure, self._patience, SILENCE, WAITED, FIX)

    @property
    def _patience(self) -> int:
        return int(np.ceil(PATIENCE_S / self.period_s))

    def _judging(self, origin_m: tuple[int, int]) -> list[Op]:
        if self.outside_m is None:
            return []
        places, verdict = places_table(self.outside_m, origin_m), Buffer("verdict", "int16", 5, "state")
        margin = round(COSTS_PER_NAT * OUTSIDE_MARGIN)
        return [
            JudgeOutside(
                COUNT, OUTSIDE_ODDS, OUTSIDE_PLACE, MOVING, margin, places, verdict, FIX, ARRIVED, TRAVEL, UNSURE
            )
        ]

    def _steadying(self) -> Op:
        return SteadyPoint(
            count=COUNT,
            arrived=ARRIVED,
            fewest_runs=round(16 + 16 * self.smoothing_s / self.period_s),
            most_runs=rest_periods(self.period_s),
            leap=round(256 * LEAP),
            deadband=round(256 * DEADBAND),
            runs=RESTED,
            average=Buffer("average", "int32", 3, "state"),
            shown=Buffer("shown", "int32", 3, "state"),
            point=FIX,
            waited=WAITED,
            patience=self._patience,
        )
