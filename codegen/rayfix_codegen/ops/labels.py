"""Give an item the label whose inputs are strongest, and change it only on accumulated evidence.

Envelopes and scores are in sixteenths of a level.
"""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.ops.levels import ABSENT
from rayfix_codegen.ops.rest import FRACTION_BITS, MEAN_TICKS
from rayfix_codegen.program import Buffer, Ints, Memory, Op

FINE_BITS = 8
"""An envelope is kept in 256ths of a level, so that a slow decay isn't rounded away."""
LARGEST_LEAD = 1 << 14
"""It keeps the products within 32 bits."""


@dataclass(frozen=True)
class FollowEnvelopes(Op):
    """Follow each input's values, up faster than down, and fall ever faster while it has none.

    A moving item's envelope goes all the way up to a value, and half-way down. A resting one's goes 1/2 and 1/16.
    """

    values: Buffer
    live: Buffer
    count: Buffer
    silence: Buffer
    moving: Buffer
    tick: int
    """After n ticks of this many runs with no value, an envelope has fallen by about n² / 20, or n² / 64 at rest."""
    missed: Buffer
    """State: the runs since each input had a value, while others had. A silence counts as at most one tick."""
    envelopes: Buffer
    """State: each less ABSENT, or 0."""

    def run(self, memory: Memory) -> None:
        heard, fall = memory[self.count] != 0, 8 + (memory[self.moving] >> 4)
        value = (memory[self.values].astype(np.int32) - ABSENT << FINE_BITS) * memory[self.live]
        before, runs = memory[self.envelopes].astype(np.int32), np.minimum(memory[self.silence] + 1, self.tick)
        missed = np.minimum(memory[self.missed] + runs, 255) * (value == 0)
        gain = np.where(value < before, 16 + (7 * memory[self.moving] >> 4), 128 + (memory[self.moving] >> 1))
        followed = np.where(before == 0, value, before + ((value - before) * gain >> 8))
        fallen = np.maximum(before - missed * runs * fall // self.tick**2, 0)
        memory[self.envelopes] = np.where(heard, np.where(value, followed, fallen), before)
        memory[self.missed] = np.where(heard, missed, memory[self.missed])

    @staticmethod
    def kernel(
        values: Ints, live: Ints, count: Ints, silence: Ints, moving: Ints, tick: int, missed: Ints, envelopes: Ints
    ) -> None:
        if count[0] == 0:
            return
        fall = 8 + (moving[0] >> 4)
        runs = min(silence[0] + 1, tick)
        for index in range(len(values)):
            value = ((values[index] - ABSENT) << FINE_BITS) * live[index]
            before = envelopes[index]
            if value:
                missed[index] = 0
                if before:
                    gain = 16 + (7 * moving[0] >> 4) if value < before else 128 + (moving[0] >> 1)
                    value = before + ((value - before) * gain >> 8)
            else:
                missed[index] = min(missed[index] + runs, 255)
                value = before - missed[index] * runs * fall // (tick * tick)
            envelopes[index] = max(value, 0)


@dataclass(frozen=True)
class FavourRises(Op):
    """Compare a moving item's envelopes with their running means: add 3/4 to a rise, and take half off a fall.

    Only coming nearer raises a signal, whereas anything in the way lowers it.
    """

    envelopes: Buffer
    count: Buffer
    silence: Buffer
    moving: Buffer
    tick: int
    """The means are over MEAN_TICKS of this many runs. A silence counts as at most one tick."""
    means: Buffer
    """State."""
    favoured: Buffer

    def run(self, memory: Memory) -> None:
        envelopes, means = memory[self.envelopes].astype(np.int32), memory[self.means]
        gain = 256 // MEAN_TICKS * np.minimum(memory[self.silence] + 1, self.tick) // self.tick
        means = np.where(means, means + ((envelopes - means) * gain * (memory[self.count] != 0) >> 8), envelopes)
        bonus = np.maximum(3 * (envelopes - means), 2 * (means - envelopes)) * memory[self.moving] >> 10
        memory[self.means], memory[self.favoured] = means, envelopes + bonus

    @staticmethod
    def kernel(
        envelopes: Ints, count: Ints, silence: Ints, moving: Ints, tick: int, means: Ints, favoured: Ints
    ) -> None:
        gain = 256 // MEAN_TICKS * min(silence[0] + 1, tick) // tick if count[0] else 0
        for index in range(len(envelopes)):
            envelope = envelopes[index]
            mean = means[index]
            mean = mean + ((envelope - mean) * gain >> 8) if mean else envelope
            means[index] = mean
            favoured[index] = envelope + (max(3 * (envelope - mean), 2 * (mean - envelope)) * moving[0] >> 10)


@dataclass(frozen=True)
class ScoreLabels(Op):
    """Score each label by how far its best envelope is under the best of all, and add its logit, if there are any."""

    envelopes: Buffer
    live: Buffer
    owners: Buffer
    """Each input's label, or -1."""
    lowest: int
    unknown: int
    """The score of a label that has no live input."""
    logits: Buffer | None
    sources: Buffer | None
    """Which logit each label takes."""
    scores: Buffer

    @property
    def has_logits(self) -> bool:
        return self.logits is not None

    def run(self, memory: Memory) -> None:
        owned = np.flatnonzero(memory[self.owners] >= 0)
        levels = np.where(memory[self.live], memory[self.envelopes].astype(np.int32) >> FINE_BITS - FRACTION_BITS, -1)
        best = np.full((memory.batch, self.scores.size), -1)
        np.maximum.at(best.T, memory[self.owners][owned], levels.T[owned])
        scores = np.where(best < 0, self.unknown, np.maximum(best - best.max(axis=1, keepdims=True), self.lowest))
        if self.logits and self.sources:
            scores += memory[self.logits][:, memory[self.sources]]
        memory[self.scores] = scores

    @staticmethod
    def kernel(
        envelopes: Ints, live: Ints, owners: Ints, lowest: int, unknown: int, logits: Ints, sources: Ints,
        has_logits: bool, scores: Ints,
    ) -> None:  # fmt: skip
        for label in range(len(scores)):
            scores[label] = -1
        best = 0
        for index in range(len(owners)):
            if live[index] and owners[index] >= 0:
                level = envelopes[index] >> (FINE_BITS - FRACTION_BITS)
                scores[owners[index]] = max(scores[owners[index]], level)
                best = max(best, level)
        for label in range(len(scores)):
            score = unknown if scores[label] < 0 else max(scores[label] - best, lowest)
            scores[label] = score + (logits[sources[label]] if has_logits else 0)


@dataclass(frozen=True)
class AccumulateLeads(Op):
    """Give a point a layer and a label, and no lengths, by a CUSUM test of each label against the one that it has.

    A label's evidence is the weighted sum of its lead, less `margin` and twice what it is behind the best score.
    It is never negative. An item starts with the best label.
    """

    count: Buffer
    silence: Buffer
    scores: Buffer
    margin: Buffer
    weight: Buffer
    """What this run counts for, in 256ths."""
    most_runs: int
    """A run after a silence stands for the silent ones too, up to this many in all."""
    threshold: int
    """The label with the most evidence takes over once that exceeds this, which is under 65,536."""
    labels: Buffer
    """A layer and a label for each score."""
    evidence: Buffer
    chosen: Buffer
    """State: the score's number plus 1."""
    point: Buffer

    def run(self, memory: Memory) -> None:
        heard, before, scores = memory[self.count] != 0, memory[self.chosen], memory[self.scores]
        weight = memory[self.weight] * np.minimum(memory[self.silence] + 1, self.most_runs)
        leads = scores - np.take_along_axis(scores, np.maximum(before - 1, 0), axis=1) - memory[self.margin]
        leads -= 2 * (scores.max(axis=1, keepdims=True) - scores)
        evidence = np.maximum(memory[self.evidence] + (leads.clip(-LARGEST_LEAD, LARGEST_LEAD) * weight >> 8), 0)
        changed = (before == 0) | (evidence.max(axis=1, keepdims=True) > self.threshold)
        best = np.where(before, evidence, scores).argmax(axis=1, keepdims=True) + 1
        memory[self.evidence] = np.where(heard, evidence * ~changed, memory[self.evidence])
        memory[self.chosen] = np.where(heard & changed, best, before)
        memory[self.point][:] = 0
        memory[self.point][:, 2:4] = memory[self.labels].reshape(-1, 2)[np.maximum(memory[self.chosen][:, 0] - 1, 0)]

    @staticmethod
    def kernel(
        count: Ints, silence: Ints, scores: Ints, margin: Ints, weight: Ints, most_runs: int, threshold: int,
        labels: Ints, evidence: Ints, chosen: Ints, point: Ints,
    ) -> None:  # fmt: skip
        held = max(chosen[0] - 1, 0)
        if count[0]:
            share = weight[0] * min(silence[0] + 1, most_runs)
            top = scores[0]
            for number in range(len(scores)):
                top = max(top, scores[number])
            best = 0
            highest = 0
            for number in range(len(scores)):
                total = scores[number]
                if chosen[0]:
                    lead = total - scores[held] - margin[0] - 2 * (top - total)
                    total = evidence[number] + (max(-LARGEST_LEAD, min(lead, LARGEST_LEAD)) * share >> 8)
                    evidence[number] = max(total, 0)
                if number == 0 or total > highest:
                    highest = total
                    best = number
            if chosen[0] == 0 or highest > threshold:
                held = best
                chosen[0] = best + 1
                for number in range(len(scores)):
                    evidence[number] = 0
        for index in range(len(point)):
            point[index] = 0
        point[2] = labels[2 * held]
        point[3] = labels[2 * held + 1]
