"""Traffic boiled down to the stretches that have something to teach. It holds no tag's name, and no time."""

import zlib
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix.methods.following.listening import LONGEST_SILENCE, Listener, held_peaks
from rayfix.methods.unlabelled import Unlabelled, read_visits
from rayfix.methods.visits import Visits
from rayfix.site.moves import displaced_anchors
from rayfix.site.schema import Site
from rayfix.site.stream import NOT_HEARD
from rayfix.site.tables import TableSource
from rayfix_codegen.storage import Array

FORMAT_VERSION = 1
SUFFIX = ".npz"
STRETCH_PERIODS = 40
MOST_LEVELS = 4_000_000
"""Periods times anchors, of all the stretches that are kept."""
MOST_STRETCHES = 2000
LOOKED_AT = 10
"""Of a long recording, this many times as many stretches are drawn as can be kept."""
SETTLING_PERIODS = 4
"""Until a tag has been heard this often, it seems to move whether it does or not."""
FEWEST_RESTS = 10
REST_CHANGES = 2.0
"""A walk's levels change by this many times what those of the site's resting tags usually do."""
SAME_PLACE_DB = 2.0
_ARRAYS = ("levels", "up", "silences", "moving")


@dataclass(frozen=True, eq=False)
class Traffic:
    """Stretches lie side by side, oldest first, as [steps, stretches, ...]. A step is a period with a reading."""

    anchor_ids: tuple[str, ...]
    period_s: float
    levels: Array
    """A stretch that has ended has none."""
    up: Array
    silences: Array
    """The periods that were left out before each step."""
    moving: Array
    """How surely the tag moves, from 0 to 1."""

    @classmethod
    def of(cls, site: Site, source: TableSource | Unlabelled) -> "Traffic":
        """Take readings, a log, or traffic that was kept."""
        if is_kept(source):
            return cls.load(Path(str(source)))._on(_as_if_moved(site))
        traffic = _with_motion(_stretches(site, read_visits(site, source)))
        return traffic._distinct().thinned(_most_stretches(site, len(traffic.levels)))

    @classmethod
    def load(cls, path: Path) -> "Traffic":
        try:
            with np.load(path) as kept:
                if kept["format"] > FORMAT_VERSION:
                    raise RayfixError(f"{path} was made by a newer rayfix: upgrade rayfix")
                return cls(tuple(kept["anchor_ids"].tolist()), kept["period_s"].item(), *(kept[a] for a in _ARRAYS))
        except (RayfixError, OSError):
            raise
        except Exception as error:  # zip, zlib and NumPy each fail in their own ways
            raise RayfixError(f"{path} is damaged, or isn't traffic that rayfix kept: restore or delete it") from error

    def save(self, path: Path) -> None:
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, format=FORMAT_VERSION, **vars(self))

    def __len__(self) -> int:
        return int(self.levels.shape[1])

    def __getitem__(self, stretches: Array) -> "Traffic":
        return replace(self, **{name: getattr(self, name)[:, stretches] for name in _ARRAYS})

    @property
    def active(self) -> Array:
        """Which steps there are."""
        active: Array = (self.levels != NOT_HEARD).any(axis=2)
        return active

    @property
    def walks(self) -> Array:
        """Which stretches show a tag on the move. Each of the others shows one place."""
        walks: Array = self.moving.sum(axis=0) > 0.25 * self.active.sum(axis=0)
        return walks

    @property
    def walked_s(self) -> float:
        return float((self.active + self.silences)[:, self.walks].sum() * self.period_s)

    @property
    def checksums(self) -> Array:
        """What tells each stretch from the others."""
        steps = self.active.sum(axis=0)
        return np.array([zlib.crc32(self.levels[:n, index].tobytes()) for index, n in enumerate(steps)], np.uint32)

    def followed_by(self, newer: "Traffic", site: Site) -> "Traffic":
        parts = [self._on(site), newer._on(site)]
        steps = max(len(part.levels) for part in parts)
        both = _empty(site, steps, len(parts[0]) + len(parts[1]))
        for part, stretches in zip(parts, (slice(len(parts[0])), slice(len(parts[0]), None)), strict=True):
            for name in _ARRAYS:
                getattr(both, name)[: len(part.levels), stretches] = getattr(part, name)
        firsts = np.sort(np.unique(both.checksums, return_index=True)[1])
        return both[firsts]._distinct().thinned(_most_stretches(site, steps))

    def thinned(self, most: int) -> "Traffic":
        return self[np.sort(self.by_worth()[:most])]

    def by_worth(self) -> Array:
        """Put the newest stretches near each anchor first, so that a busy corridor can't crowd out a quiet room."""
        loudest = (self.levels.astype(np.int16) - NOT_HEARD).sum(axis=0).argmax(axis=1)
        walks = self.walks
        newer_alike = pd.Series(loudest).groupby([loudest, walks]).cumcount(ascending=False).to_numpy()
        return np.lexsort((-np.arange(len(self)), newer_alike * np.where(walks, 1, 4)))

    def _distinct(self) -> "Traffic":
        """Keep only the newest stretch of each place at which tags rest, whatever their strengths."""
        peaks_dbm, kept = self.levels.max(axis=0), self.walks
        heard, places = peaks_dbm != NOT_HEARD, np.zeros(0, int)
        for rest in np.flatnonzero(~kept & heard.any(axis=1))[::-1]:
            own = np.flatnonzero(heard[rest])
            both = heard[np.ix_(places, own)]
            shared = both.sum(axis=1).clip(1)
            apart_db = (peaks_dbm[np.ix_(places, own)] - peaks_dbm[rest, own].astype(np.float32)) * both
            apart_db = np.abs(apart_db - (apart_db.sum(axis=1) / shared)[:, None]) * both
            if not ((apart_db.sum(axis=1) < SAME_PLACE_DB * shared) & (2 * both.sum(axis=1) > len(own))).any():
                places = np.append(places, rest)
            if len(places) == MOST_STRETCHES:
                break
        kept[places] = True
        return self[kept]

    def _on(self, site: Site) -> "Traffic":
        """Return it for the site's anchors as they are now. Levels of another period teach nothing."""
        if self.period_s != site.period:
            return _empty(site, 1, 0)
        moved = replace(_empty(site, *self.silences.shape), silences=self.silences, moving=self.moving)
        _, old, new = np.intersect1d(self.anchor_ids, moved.anchor_ids, return_indices=True)
        moved.levels[..., new], moved.up[..., new] = self.levels[..., old], self.up[..., old]
        return moved[np.flatnonzero(moved.active.any(axis=0))]


def is_kept(source: object) -> bool:
    """Whether it names a file that `Traffic.save` wrote."""
    return isinstance(source, str | Path) and Path(source).suffix == SUFFIX


def _as_if_moved(site: Site) -> Site:
    """Mark as moved each anchor that is drawn elsewhere with no word on why, or its traffic would pull it back."""
    displaced = displaced_anchors(site)
    anchors = [one.model_copy(update={"moved": True}) if one.id in displaced else one for one in site.anchors]
    return site.model_copy(update={"anchors": tuple(anchors)})


def _most_stretches(site: Site, steps: int) -> int:
    return min(MOST_LEVELS // (steps * len(site.anchors)), MOST_STRETCHES)


def _empty(site: Site, steps: int, stretches: int) -> Traffic:
    levels = np.full((steps, stretches, len(site.anchors)), NOT_HEARD, np.int8)
    silences, moving = np.zeros((steps, stretches), np.uint8), np.zeros((steps, stretches), np.float32)
    moves = site.move_times  # to what was kept, an anchor that has moved is another one
    anchor_ids = tuple(f"{anchor}\n{moves[anchor]}" if anchor in moves else anchor for anchor in site.anchor_ids)
    return Traffic(anchor_ids, site.period, levels, np.zeros(levels.shape, bool), silences, moving)


def _stretches(site: Site, visits: Visits) -> Traffic:
    heard_rows = np.unique(visits.reading_row)
    pieces = [
        piece
        for start, stop in pairwise(np.searchsorted(heard_rows, visits.bounds))
        for piece in np.array_split(heard_rows[start:stop], -(-(stop - start) // STRETCH_PERIODS))
    ]
    steps = max(map(len, pieces))
    drawn = np.random.default_rng(0).permutation(len(pieces))[: LOOKED_AT * _most_stretches(site, steps)]
    pieces = sorted((pieces[index] for index in drawn), key=lambda rows: visits.period[rows[0]])
    traffic = _empty(site, steps, len(pieces))
    for index, rows in enumerate(pieces):
        rssi = visits.heard(rows[0], rows[-1] + 1)[rows - rows[0]]
        traffic.levels[: len(rows), index] = held_peaks(rssi, rows, np.zeros(len(rows)), site.period)
        traffic.up[: len(rows), index] = visits.up(rows)
        traffic.silences[1 : len(rows), index] = np.minimum(np.diff(rows) - 1, LONGEST_SILENCE)
    return traffic


def _with_motion(traffic: Traffic) -> Traffic:
    listener = Listener(traffic.period_s, (True,) * len(traffic.anchor_ids), holding=False)
    moving = np.array([now.moving for now in listener.replay(traffic.levels, traffic.up, traffic.silences)])
    active = traffic.active
    settled = active & (active.cumsum(axis=0) > SETTLING_PERIODS)
    moving = np.where(settled, moving, (moving * settled).sum(axis=0) / np.maximum(settled.sum(axis=0), 1))
    traffic = replace(traffic, moving=(moving * active).astype(np.float32))
    # Where levels are noisy, as Wi-Fi's are, resting tags often seem to move.
    change_db = _change_db(traffic)
    if len(rests_db := change_db[~traffic.walks & (change_db > 0)]) < FEWEST_RESTS:
        return traffic
    return replace(traffic, moving=traffic.moving * (change_db > REST_CHANGES * np.median(rests_db)))


def _change_db(traffic: Traffic) -> Array:
    """Return how far each stretch's second half differs from its first, other than in strength."""
    heard = traffic.levels != NOT_HEARD
    early = (2 * np.arange(len(heard))[:, None] < traffic.active.sum(axis=0))[..., None]
    counts = np.array([(heard & half).sum(axis=0) for half in (early, ~early)])
    sums = np.array([(traffic.levels * (heard & half)).sum(axis=0) for half in (early, ~early)])
    apart_db, weights = np.subtract(*(sums / counts.clip(1))), counts.min(axis=0) + 1e-9
    apart_db = (apart_db - np.average(apart_db, 1, weights, keepdims=True)) * counts.all(axis=0)
    change_db: Array = np.sqrt(np.average(apart_db**2, 1, weights))
    return change_db
