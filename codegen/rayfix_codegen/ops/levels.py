"""Operations on a row of int8 levels, in which ABSENT marks one that is missing."""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.program import Buffer, Ints, Memory, Op
from rayfix_codegen.storage import Array

ABSENT = -128
GAP_PARTS = 16
"""The usual gap between runs with levels is in these parts of a run."""


@dataclass(frozen=True)
class HoldPeaks(Op):
    """Take the highest of each input's last few values, and count the levels. With no new value, there are none."""

    values: Buffer
    enabled: Buffer
    wanted: Buffer
    """An input counts only if it is enabled and wanted, and `live` says which are."""
    recent: Buffer
    """State: rows of earlier values less ABSENT, newest first."""
    held: int
    """How much of `recent` is used: whole rows, and maybe none."""
    silence: Buffer
    bridged: int
    """The newest values are repeated through this many runs that have none, so that slow sources have peaks too."""
    live: Buffer
    levels: Buffer
    count: Buffer

    def run(self, memory: Memory) -> None:
        live = (memory[self.enabled] != 0) & (memory[self.wanted] != 0)
        newest = np.where(live, memory[self.values].astype(np.int16) - ABSENT, 0)
        recent, news = memory[self.recent][:, : self.held], newest.any(axis=1, keepdims=True)
        if self.held:
            newest = np.where(news | (memory[self.silence] >= self.bridged), newest, recent[:, : self.values.size])
        history = np.hstack([newest, recent])
        peaks = np.where(live & news, history.reshape(memory.batch, -1, self.values.size).max(axis=1), 0)
        memory[self.recent][:, : self.held] = history[:, : self.held]
        memory[self.live] = live
        memory[self.levels] = peaks + ABSENT
        memory[self.count] = np.count_nonzero(peaks, axis=1)

    @staticmethod
    def kernel(
        values: Ints, enabled: Ints, wanted: Ints, recent: Ints, held: int, silence: Ints, bridged: int, live: Ints,
        levels: Ints, count: Ints,
    ) -> None:  # fmt: skip
        news = 0
        for index in range(len(values)):
            live[index] = 1 if enabled[index] and wanted[index] else 0
            news |= (values[index] - ABSENT) * live[index]
        count[0] = 0
        for index in range(len(values)):
            newer = (values[index] - ABSENT) * live[index]
            if held:  # noqa: SIM102 (a test on literals alone is settled at compile time)
                if news == 0 and silence[0] < bridged:
                    newer = recent[index]
            peak = newer
            at = index
            while at < held:
                older = recent[at]
                recent[at] = newer
                newer = older
                peak = max(peak, older)
                at += len(values)
            if not (news and live[index]):
                peak = 0
            levels[index] = peak + ABSENT
            if peak:
                count[0] += 1


@dataclass(frozen=True)
class CountSilence(Op):
    """Count the runs since there was a level, up to `longest`, and keep a fading maximum of past gaps."""

    count: Buffer
    silence: Buffer
    longest: int
    gap: Buffer

    def run(self, memory: Memory) -> None:
        heard, silence, gap = memory[self.count] != 0, memory[self.silence], memory[self.gap]
        memory[self.gap] = np.where(heard, np.maximum(GAP_PARTS * silence, 7 * gap >> 3), gap)
        memory[self.silence] = np.where(heard, 0, np.minimum(silence + 1, self.longest))

    @staticmethod
    def kernel(count: Ints, silence: Ints, longest: int, gap: Ints) -> None:
        if count[0]:
            gap[0] = max(GAP_PARTS * silence[0], 7 * gap[0] >> 3)
        silence[0] = 0 if count[0] else min(silence[0] + 1, longest)


@dataclass(frozen=True)
class LookUp(Op):
    """Take a table's entry at `index` >> `shift`. An index past its end takes the last."""

    index: Buffer
    table: Buffer
    result: Buffer
    shift: int = 0

    def run(self, memory: Memory) -> None:
        memory[self.result] = memory[self.table].take(memory[self.index] >> self.shift, mode="clip")

    @staticmethod
    def kernel(index: Ints, table: Ints, result: Ints, shift: int) -> None:
        result[0] = table[max(0, min(index[0] >> shift, len(table) - 1))]


def active(memory: Memory, count: Buffer) -> Array:
    """Return the items that have levels."""
    return np.flatnonzero(memory[count][:, 0])
