"""Traffic as learning sees it: a scan for each step of a walk, and one for the whole of a rest."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from rayfix.methods.learning.traffic import Traffic
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.storage import Array

REST_WEIGHT = 2.0
"""However long a tag rests, it has shown one place. That counts as this many steps of walking."""


@dataclass(frozen=True, eq=False)
class Scans:
    """In order of stretch, and then of step."""

    dbm: Array
    heard: Array
    missed: Array
    """[scans, anchors]: the share of the time for which each anchor heard the tag, and listened in vain."""
    stretch: Array
    step: Array
    silence: Array
    moving: Array
    weight: Array

    @classmethod
    def of(cls, traffic: Traffic) -> "Scans":
        active, walks = traffic.active, traffic.walks
        stretch, step = np.nonzero(active.T)
        is_first = np.diff(stretch, prepend=-1) > 0
        scan = np.cumsum(starts := is_first | walks[stretch]) - 1
        steps = np.bincount(scan)
        mean = csr_array((1 / steps[scan], (scan, np.arange(len(scan)))), (len(steps), len(scan)), np.float32)
        levels, up = traffic.levels[step, stretch], traffic.up[step, stretch]
        is_heard = (levels != NOT_HEARD) & up
        heard, missed, summed = (mean @ part for part in (is_heard, up & ~is_heard, levels * is_heard))
        moving, resting = traffic.moving[step, stretch], REST_WEIGHT / active.sum(axis=0).clip(REST_WEIGHT)[stretch]
        weight = np.bincount(scan, np.where(walks[stretch], moving + (1 - moving) * resting, resting))
        silence, moving = traffic.silences[step, stretch], moving * walks[stretch]
        dbm, weight = summed / heard.clip(1e-6), weight.astype(np.float32)
        return cls(dbm, heard, missed, stretch[starts], step[starts], silence[starts], moving[starts], weight)

    def __len__(self) -> int:
        return len(self.stretch)

    def __getitem__(self, rows: Array) -> "Scans":
        return Scans(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def number(self) -> Array:
        """Of each scan's stretch, among those that are here."""
        return np.unique(self.stretch, return_inverse=True)[1]

    @cached_property
    def walking(self) -> Array:
        walking: Array = np.bincount(self.number)[self.number] > 1
        return walking

    def summed(self, values: Array) -> Array:
        """Return the total of each stretch."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.number, prepend=-1)))
