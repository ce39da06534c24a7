"""The first stage: from a period's readings to levels, and to how surely the tag moves."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rayfix.methods.base import locating_arguments
from rayfix.methods.following.buffers import COUNT, GAP, MOVING, RESTED, SILENCE, TRAVEL, scalar, table
from rayfix_codegen.ops.levels import CountSilence, HoldPeaks, LookUp
from rayfix_codegen.ops.rest import FRACTION_BITS, JudgeMotion, MeasureUnrest, RaiseLevels
from rayfix_codegen.program import Buffer, Dtype, Memory, Op, constant
from rayfix_codegen.storage import Array

HOLD_S = 2.0
"""Fades only cut a signal, so the strongest reading of the last moments is steadier than any one. That is a level."""
LONGEST_SILENCE = 63
"""In periods. Longer ones are all alike."""
CALM_DB = 1.2
"""The unrest that a resting tag seldom exceeds, whatever its packet rate."""
RAMP_DB = 0.3
"""With this much more unrest, a tag moves."""
SLOW_TAG_DB = 0.3
"""What the unrest is higher by for a tag that sends less than once a second."""
REST_S = 40.0
RESTED_DB = 0.5
"""After a rest this long, it takes this much more unrest to move."""
MOVING_STEPS = np.linspace(0, 1, 17)


def hold_periods(period_s: float) -> int:
    return int(np.clip(round(HOLD_S / period_s), 1, 10))


def second_periods(period_s: float) -> int:
    return max(round(1 / period_s), 1)


def rest_periods(period_s: float) -> int:
    return int(np.clip(REST_S / period_s, 16, 400))


def held_peaks(rssi: Array, period: Array, track: Array, period_s: float) -> Array:
    """Return the levels that `Listener.hold` makes of these rows: the periods in which tags were heard, in order."""
    levels, hold = rssi.copy(), hold_periods(period_s)
    repeated_until = np.minimum(period[1:] - 1, period[:-1] + hold)
    for lag in range(1, min(hold, len(rssi))):
        recent = (track[lag:] == track[:-lag]) & (period[lag:] - repeated_until[: len(rssi) - lag] < hold)
        levels[lag:][recent] = np.maximum(levels[lag:], rssi[:-lag])[recent]
    return levels


def by_moving(name: str, dtype: Dtype, values: Array) -> LookUp:
    """Return the operation that looks up one of the values, which go with MOVING_STEPS."""
    return LookUp(MOVING, table(f"{name}_by_moving", dtype, values), scalar(name), shift=4)


@dataclass(frozen=True, eq=False)
class Heard:
    """One period's result, for a core that works in floating point. Arrays have a row a tag."""

    memory: Memory
    levels: Array
    listening: Array
    """Which anchors are up and of any use."""
    moving: Array
    travel: Array
    silence: Array
    """The periods between the last in which the tag was heard and this one."""

    @property
    def any(self) -> Array:
        """Which tags were heard."""
        heard: Array = self.memory[COUNT][:, 0] != 0
        return heard


@dataclass(frozen=True)
class Listener:
    period_s: float
    used: tuple[bool, ...]
    calm_db: float = CALM_DB
    holding: bool = True
    """False for readings that are levels already."""

    @cached_property
    def hold(self) -> HoldPeaks:
        anchors, periods = len(self.used), hold_periods(self.period_s) if self.holding else 1
        rssi, up, _ = locating_arguments(anchors)
        return HoldPeaks(
            values=rssi,
            enabled=up,
            wanted=constant("anchors_used", "uint8", np.array(self.used)),
            recent=Buffer("recent", "uint8", max(anchors * (periods - 1), 1), "state"),
            held=anchors * (periods - 1),
            silence=SILENCE,
            bridged=periods,
            live=Buffer("listening", "uint8", anchors),
            levels=Buffer("levels", "int8", anchors),
            count=COUNT,
        )

    @cached_property
    def peaks(self) -> Buffer:
        return Buffer("peaks", "uint8", 2 * len(self.used), "state")

    @cached_property
    def usual(self) -> Buffer:
        return Buffer("usual_levels", "uint16", len(self.used), "state")

    @cached_property
    def ops(self) -> tuple[Op, ...]:
        levels, tick = self.hold.levels, second_periods(self.period_s)
        clock, blocks = Buffer("clock", "uint16", 2, "state"), self.peaks
        unrest, slow = scalar("unrest", "state"), scalar("slow")
        thresholds = (round(db * 2**FRACTION_BITS) for db in (self.calm_db, RAMP_DB, SLOW_TAG_DB, RESTED_DB))
        calm, ramp, allowance, hysteresis = thresholds
        longest = rest_periods(self.period_s)
        return (
            self.hold,
            MeasureUnrest(levels, COUNT, SILENCE, tick, clock, blocks, self.usual, unrest),
            JudgeMotion(
                COUNT,
                unrest,
                calm,
                ramp,
                allowance,
                hysteresis,
                longest,
                GAP,
                tick,
                SILENCE,
                MOVING,
                slow,
                TRAVEL,
                RESTED,
            ),
            RaiseLevels(blocks, MOVING, slow, levels),
        )

    def without_holding(self) -> "Listener":
        return replace(self, holding=False)

    def heard(self, memory: Memory) -> Heard:
        """Read what `ops` have left in the memory."""
        moving, travel = (memory[buffer][:, 0] / 256 for buffer in (MOVING, TRAVEL))
        listening, silence = memory[self.hold.live] != 0, memory[SILENCE][:, 0].copy()
        return Heard(memory, memory[self.hold.levels], listening, moving, travel, silence)

    def replay(self, rssi: Array, up: Array | None = None, silences: Iterable[Array] = ()) -> Iterator[Heard]:
        """Run this stage alone on [periods, tags, anchors]. `silences` are the periods left out before each."""
        memory, silences = Memory(rssi.shape[1], {}), iter(silences)
        for period, values in enumerate(rssi):
            memory[self.hold.values], memory[self.hold.enabled][:] = values, 1 if up is None else up[period]
            memory[SILENCE][:, 0] += next(silences, 0)
            for op in self.ops:
                op.run(memory)
            yield self.heard(Memory(memory.batch, {name: array.copy() for name, array in memory.arrays.items()}))
            COUNT_SILENCE.run(memory)


COUNT_SILENCE = CountSilence(COUNT, SILENCE, LONGEST_SILENCE, GAP)
"""It runs after everything that asks how long the silence before this period was."""
