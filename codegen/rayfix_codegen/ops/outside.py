"""Decide whether an item is inside the area that a filter or a network covers, or at one of some places outside it."""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.ops.atlas import COST, EXPECTED, AtlasOp
from rayfix_codegen.ops.grid import LARGEST_OFFSET, LEVEL_ROWS
from rayfix_codegen.ops.levels import ABSENT, active
from rayfix_codegen.program import Buffer, Ints, Memory, Op

MOST_ODDS = 96
"""No run counts for more than this either way, so the verdict soon follows a change."""
FEWEST_RUNS = 6
MOST_RUNS = 16
"""The odds are averaged over the first of these many runs in motion, and over the second at rest."""


@dataclass(frozen=True)
class WeighOutside(AtlasOp):
    """Give the log odds of the guide's place outside that best explains this run's levels, against the likeliest cell.

    Each is tried with the offset that suits it: the mean of the levels less the expected ones, rounded.
    """

    count: Buffer
    levels: Buffer
    live: Buffer
    inputs: Buffer
    """Of each level."""
    cell: Buffer
    guide: Buffer
    skipped: int
    places: int
    """The guide has so many places, after `skipped` cells."""
    first_place: int
    """The number of the first row that is a place."""
    misfits: Buffer
    """The cost of a level, by its distance from the expected one: a row for the cell, then one for the places."""
    matches: Buffer
    """The table of MatchLevels, for the costs of missing levels."""
    penalties: Buffer
    """The cost of an offset, by half levels."""
    farther: int
    """The most that an offset below 0 costs outside, where an item may be further off than any of the places."""
    handicaps: Buffer
    """What being outside costs, for each count from 1."""
    odds: Buffer
    place: Buffer

    def run(self, memory: Memory) -> None:
        rows = active(memory, self.count)
        count, live = memory[self.count][rows], memory[self.live][rows, None]
        levels = memory[self.levels][rows, None].clip(max=0).astype(np.int32) - ABSENT
        places = self.words_at(memory[self.guide][rows] + 2 * (self.skipped + np.arange(self.places)))
        starts = self.starts(np.hstack([memory[self.cell][rows], places]))
        expected = self.bytes_at(starts[..., None] + EXPECTED + memory.rows(self.inputs, rows)[:, None])
        offsets = (((levels - expected) * (levels != 0)).sum(axis=2) + (count >> 1)) // count
        offsets = offsets.clip(-LARGEST_OFFSET, LARGEST_OFFSET)
        expected += offsets[:, :, None].astype(np.int32)
        missing = (memory[self.matches][LEVEL_ROWS:] >> 16).take(expected + LARGEST_OFFSET) * live
        sizes = np.minimum(np.abs(levels - expected), self.misfits.size // 2 - 1)
        sizes[:, 1:] += self.misfits.size // 2
        costs = np.where(levels, memory[self.misfits].take(sizes), missing).sum(axis=2)
        penalties = memory[self.penalties].take(2 * np.abs(offsets), mode="clip")
        costs += np.where((offsets < 0) & (np.arange(self.places + 1) > 0), penalties.clip(max=self.farther), penalties)
        costs[:, 1:] += self.bytes_at(starts[:, 1:] + COST)
        memory[self.odds][rows, 0] = costs[:, 0] - costs[:, 1:].min(axis=1) - memory[self.handicaps][count[:, 0] - 1]
        memory[self.place][rows, 0] = places[np.arange(len(rows)), costs[:, 1:].argmin(axis=1)] - self.first_place

    @staticmethod
    def kernel(
        atlas: Ints, pages: Ints, width: int, page_bits: int, count: Ints, levels: Ints, live: Ints, inputs: Ints,
        cell: Ints, guide: Ints, skipped: int, places: int, first_place: int, misfits: Ints, matches: Ints,
        penalties: Ints, farther: int, handicaps: Ints, odds: Ints, place: Ints,
    ) -> None:  # fmt: skip
        if count[0] == 0:
            return
        heard = count[0] >> 1
        for index in range(len(levels)):
            if levels[index] != ABSENT:
                heard += min(levels[index], 0) - 2 * ABSENT
        least = 1 << 28
        for tried in range(places + 1):
            at = guide[0] + 2 * (skipped + tried - 1)
            number = atlas[at] | atlas[at + 1] << 8 if tried else cell[0]
            at = pages[number >> page_bits] + (number & (1 << page_bits) - 1) * width + EXPECTED
            total = heard
            for index in range(len(levels)):
                if levels[index] != ABSENT:
                    total -= atlas[at + inputs[index]]
            offset = total // count[0] + ABSENT
            offset = max(-LARGEST_OFFSET, min(offset, LARGEST_OFFSET))
            size = 2 * abs(offset)
            cost = penalties[min(size, len(penalties) - 1)]
            first = 0
            if tried:
                cost = (min(cost, farther) if offset < 0 else cost) + atlas[at + COST - EXPECTED]
                first = len(misfits) // 2
            for index in range(len(levels)):
                if cost >= least:
                    break
                expected = atlas[at + inputs[index]] + offset
                if levels[index] != ABSENT:
                    size = min(levels[index], 0) - ABSENT - expected
                    size = abs(size)
                    cost += misfits[first + min(size, len(misfits) // 2 - 1)]
                elif live[index]:
                    cost += matches[LEVEL_ROWS + LARGEST_OFFSET + expected] >> 16
            if tried == 0:
                odds[0] = cost - handicaps[count[0] - 1]
            elif cost < least:
                least = cost
                place[0] = number - first_place
        odds[0] -= least


@dataclass(frozen=True)
class NearestPlace(Op):
    """Find the first of the places that are nearest to a point, by the sum of the distances along the axes."""

    point: Buffer
    places: Buffer
    """Rows of x, y and a radius."""
    place: Buffer

    def run(self, memory: Memory) -> None:
        apart = np.abs(memory[self.point][:, None, :2] - memory[self.places].reshape(-1, 3)[:, :2])
        memory[self.place] = apart.sum(axis=2).argmin(axis=1)

    @staticmethod
    def kernel(point: Ints, places: Ints, place: Ints) -> None:
        least = 0
        for index in range(len(places) // 3):
            apart = abs(point[0] - places[3 * index]) + abs(point[1] - places[3 * index + 1])
            if index == 0 or apart < least:
                least = apart
                place[0] = index


@dataclass(frozen=True)
class JudgeOutside(Op):
    """Average the log odds of being outside. While they say so, put the point at a place there, with no label.

    The verdict changes once the mean is `margin` past 0. The place changes once another has been proposed for as
    many runs on end as the odds are averaged over.
    """

    count: Buffer
    odds: Buffer
    proposed: Buffer
    """A row of `places`, plus any multiple of their number."""
    moving: Buffer
    margin: int
    places: Buffer
    """Rows of x, y and a radius."""
    verdict: Buffer
    """State: the mean odds in sixteenths; the runs in it; the place plus 1, or 0; its challenger; that one's runs."""
    point: Buffer
    arrived: Buffer
    """Set to 1 when the place changes."""
    travel: Buffer
    """Set to 0 while outside."""
    unsure: Buffer
    """Receives 1 while the mean is over half of `margin`, or else 0."""

    def run(self, memory: Memory) -> None:
        rows = active(memory, self.count)
        mean, runs, before, challenger, streak = memory[self.verdict][rows].astype(np.int32).T
        most = MOST_RUNS - ((MOST_RUNS - FEWEST_RUNS) * memory[self.moving][rows, 0] >> 8)
        runs = (runs + 1).clip(FEWEST_RUNS, most)
        mean += (16 * memory[self.odds][rows, 0].clip(-MOST_ODDS, MOST_ODDS) - mean) * (256 // runs) >> 8
        proposed = memory[self.proposed][rows, 0] % (self.places.size // 3) + 1
        streak = np.where(proposed == challenger, np.minimum(streak + 1, MOST_RUNS), 1)
        place = np.where((before == 0) | (streak >= most), proposed, before)
        place *= mean > 16 * np.where(before, -self.margin, self.margin)
        memory[self.verdict][rows] = np.column_stack([mean, runs, place, proposed, streak])
        memory[self.arrived][rows, 0] |= place != before
        memory[self.unsure][rows, 0] = mean > 8 * self.margin
        outside = np.flatnonzero(memory[self.verdict][:, 2])
        x, y, radius = memory[self.places].reshape(-1, 3)[memory[self.verdict][outside, 2] - 1].T
        memory[self.point][outside[:, None], [0, 1, 3, 4]] = np.column_stack([x, y, np.full_like(x, -1), radius])
        memory[self.travel][outside] = 0

    @staticmethod
    def kernel(
        count: Ints, odds: Ints, proposed: Ints, moving: Ints, margin: int, places: Ints, verdict: Ints, point: Ints,
        arrived: Ints, travel: Ints, unsure: Ints,
    ) -> None:  # fmt: skip
        place = verdict[2]
        if count[0]:
            most = MOST_RUNS - ((MOST_RUNS - FEWEST_RUNS) * moving[0] >> 8)
            verdict[1] = max(FEWEST_RUNS, min(verdict[1] + 1, most))
            verdict[0] += (16 * max(-MOST_ODDS, min(odds[0], MOST_ODDS)) - verdict[0]) * (256 // verdict[1]) >> 8
            newest = proposed[0] % (len(places) // 3) + 1
            verdict[4] = min(verdict[4] + 1, MOST_RUNS) if newest == verdict[3] else 1
            verdict[3] = newest
            if verdict[0] <= (-16 * margin if place else 16 * margin):
                place = 0
            elif place == 0 or verdict[4] >= most:
                place = newest
            if place != verdict[2]:
                arrived[0] = 1
            verdict[2] = place
            unsure[0] = 1 if verdict[0] > 8 * margin else 0
        if place:
            point[0] = places[3 * place - 3]
            point[1] = places[3 * place - 2]
            point[3] = -1
            point[4] = places[3 * place - 1]
            travel[0] = 0
