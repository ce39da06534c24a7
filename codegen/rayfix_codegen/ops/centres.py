"""From the weights of a grid filter's cells to a group of cells, and a point in it."""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.ops.atlas import COLUMN, GROUP, ROW, AtlasOp
from rayfix_codegen.ops.levels import active
from rayfix_codegen.program import Buffer, Ints, Memory

PARTS = 256
"""Positions and spreads are in these parts of a cell."""
COARSE_PARTS = 8
"""Distances that are summed over cells are in these."""


@dataclass(frozen=True)
class LikeliestGroup(AtlasOp):
    """Find the group of cells with the most weight. The one that had it last time counts `loyalty` / 4 times."""

    count: Buffer
    weights: Buffer
    rows: Buffer
    """Where each cell's row starts."""
    loyalty: Buffer
    masses: Buffer
    """Scratch: one for each group."""
    chosen: Buffer
    """State: the group plus 1."""
    arrived: Buffer
    """Receives 1 if the group has changed, or else 0."""

    def run(self, memory: Memory) -> None:
        items = active(memory, self.count)
        before, groups = memory[self.chosen][items], np.arange(1, self.masses.size + 1)
        chosen = np.ones_like(before)
        if self.masses.size > 1:
            bins = self.words_at(memory[self.rows][items] + GROUP) + len(groups) * np.arange(len(items))[:, None]
            masses = np.bincount(bins.ravel(), memory[self.weights][items].ravel(), len(items) * len(groups))
            masses = masses.reshape(-1, len(groups))
            masses *= np.where(groups == before, memory[self.loyalty][items], 4)
            chosen[:, 0] = groups[masses.argmax(axis=1)]
        memory[self.chosen][items] = chosen
        memory[self.arrived][items] = chosen != before

    @staticmethod
    def kernel(
        atlas: Ints, count: Ints, weights: Ints, rows: Ints, loyalty: Ints, masses: Ints, chosen: Ints, arrived: Ints
    ) -> None:
        if count[0] == 0:
            return
        best = 0
        if len(masses) > 1:
            for group in range(len(masses)):
                masses[group] = 0
            for cell in range(len(weights)):
                if weights[cell]:
                    group = atlas[rows[cell] + GROUP] | atlas[rows[cell] + GROUP + 1] << 8
                    masses[group] += weights[cell]
            for group in range(len(masses)):
                masses[group] *= loyalty[0] if group + 1 == chosen[0] else 4
                if masses[group] > masses[best]:
                    best = group
        arrived[0] = 0 if chosen[0] == best + 1 else 1
        chosen[0] = best + 1


@dataclass(frozen=True)
class FindCentre(AtlasOp):
    """Find the mean column and row of the chosen group's weight, and the mean distance of all weight from there.

    The weights of all cells, times the grid's longer side, times twice COARSE_PARTS, must stay under 2^31.
    """

    count: Buffer
    weights: Buffer
    rows: Buffer
    chosen: Buffer
    centre: Buffer
    spread: Buffer

    def run(self, memory: Memory) -> None:
        items = active(memory, self.count)
        weights = memory[self.weights][items].astype(np.int32)
        *places, groups = (self.words_at(memory[self.rows][items] + field) for field in (COLUMN, ROW, GROUP))
        within = weights * (groups == memory[self.chosen][items] - 1)
        centre = (within * places).sum(axis=2).T * PARTS // within.sum(axis=1, keepdims=True)
        coarse = centre // (PARTS // COARSE_PARTS)
        across, along = (np.abs(places[axis] * COARSE_PARTS - coarse[:, [axis]]) for axis in (0, 1))
        distances = np.maximum(across, along) + (np.minimum(across, along) * 3 >> 3)
        memory[self.centre][items] = centre
        mean = np.einsum("ij,ij->i", weights, distances.astype(np.int32)) // weights.sum(axis=1)
        memory[self.spread][items, 0] = mean * (PARTS // COARSE_PARTS)

    @staticmethod
    def kernel(atlas: Ints, count: Ints, weights: Ints, rows: Ints, chosen: Ints, centre: Ints, spread: Ints) -> None:
        if count[0] == 0:
            return
        x = 0
        y = 0
        total = 0
        for cell in range(len(weights)):
            weight = weights[cell]
            at = rows[cell]
            if weight and (atlas[at + GROUP] | atlas[at + GROUP + 1] << 8) + 1 == chosen[0]:
                x += weight * (atlas[at + COLUMN] | atlas[at + COLUMN + 1] << 8)
                y += weight * (atlas[at + ROW] | atlas[at + ROW + 1] << 8)
                total += weight
        centre[0] = x // total * PARTS + x % total * PARTS // total
        centre[1] = y // total * PARTS + y % total * PARTS // total
        x = centre[0] // (PARTS // COARSE_PARTS)
        y = centre[1] // (PARTS // COARSE_PARTS)
        distance = 0
        total = 0
        for cell in range(len(weights)):
            weight = weights[cell]
            if weight:
                at = rows[cell]
                across = (atlas[at + COLUMN] | atlas[at + COLUMN + 1] << 8) * COARSE_PARTS - x
                along = (atlas[at + ROW] | atlas[at + ROW + 1] << 8) * COARSE_PARTS - y
                across = abs(across)
                along = abs(along)
                distance += weight * (max(across, along) + (min(across, along) * 3 >> 3))
                total += weight
        spread[0] = distance // total * (PARTS // COARSE_PARTS)
