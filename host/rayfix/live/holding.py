"""Keep a resting tag in its zone when the model changes under it, which would otherwise look like a move."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from rayfix.records import Fix, Reading

SAME_LEVELS_DB = 3.0
MOVED_M = 2.0


class Hold:
    """The tag stays at `last`, its place under the old model, until the new `model` sees it move."""

    def __init__(self, model: str, last: Fix, readings: Iterable[Reading]) -> None:
        self.model = model
        self.first: Fix | None = None
        """Where the new model put it, once its track had settled."""
        self._last, self._levels_dbm = last, _mean_levels(readings)

    def applied(self, fix: Fix, readings: Iterable[Reading]) -> Fix | None:
        """Return a settled fix at the old place, or None if the hold is over."""
        last = self._last
        if not self.first:
            if (fix.zone, fix.floor) == (last.zone, last.floor) or not self._sounds_the_same(readings):
                return None
            self.first = fix
        first = self.first
        apart_m = math.dist((fix.x or 0, fix.y or 0), (first.x or 0, first.y or 0))
        if (fix.zone, fix.floor) != (first.zone, first.floor) or apart_m > MOVED_M:
            return None
        return last._replace(time=fix.time, age=fix.age)

    def _sounds_the_same(self, readings: Iterable[Reading]) -> bool:
        before, after = self._levels_dbm, _mean_levels(readings)
        both = before.keys() & after.keys()
        return 2 * len(both) > len(after) and fmean(abs(before[a] - after[a]) for a in both) < SAME_LEVELS_DB


def _mean_levels(readings: Iterable[Reading]) -> dict[str, float]:
    heard = defaultdict(list)
    for reading in readings:
        heard[reading.anchor].append(reading.rssi)
    return {anchor: fmean(levels) for anchor, levels in heard.items()}
