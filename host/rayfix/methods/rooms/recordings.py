"""A survey of rooms as the recordings that it was made in, and variations on those for a network to learn from."""

from dataclasses import dataclass, replace

import numpy as np

from rayfix.site.samples import Samples
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.storage import Array

UNKNOWN = -2
"""The zone of a period that mustn't be learnt from."""
CLIP_PERIODS = 24
LONGEST_GAP = 10
OTHER_TAG_DB = 4.0
SHADOW_DB = 2.5
"""A survey misses spots, and an anchor's level there differs by about this much."""
FADING_DB = 1.0
LOST = 0.015
DEAF = 0.015
"""The share of readings that are lost, and of anchors that hear nothing of a clip."""
RESTING = 0.15
SLOW = 0.1
"""The shares of clips in which the tag stays at one spot, and in which it sends seldom."""
FAR_DB = (25, 50)
"""A tag that is this much fainter than in a room is in none."""


@dataclass(frozen=True, eq=False)
class Clips:
    rssi: Array
    """int8 [periods, clips, anchors]"""
    zone: Array
    """[periods, clips]: where the tag was at each period's end."""


def whole_periods(samples: Samples) -> Samples:
    """Make one track of each recording, and one row of each period in which the tag changed room."""
    step = np.where(np.diff(samples.tag, prepend=-1) == 0, np.diff(samples.period, prepend=0), -1)
    # Lone scans that were made one after another say nothing of how a tag passes between rooms.
    longer = np.bincount(samples.track)[samples.track] > 1
    passes = (step == 1) & (longer | np.roll(longer, 1))
    stays = (np.diff(samples.track, prepend=-1) == 0) & (step <= LONGEST_GAP)
    track, starts = np.cumsum(~(stays | passes | (step == 0))) - 1, np.flatnonzero(step != 0)
    merged = replace(samples, track=track)[starts]
    # The room that a tag goes on in is the one that it was in at the period's end.
    ahead = np.minimum(np.arange(1, len(starts) + 1), len(starts) - 1)
    split = (np.diff(starts, append=len(samples)) > 1) & (merged.track[ahead] == merged.track)
    zone = np.where(split, merged.zone[ahead], merged.zone)
    return replace(merged, rssi=np.maximum.reduceat(samples.rssi, starts), zone=zone)


def cut(samples: Samples, firsts: Array) -> Clips:
    """Return the periods of each of these rows' tracks from that row on."""
    rssi = np.full((CLIP_PERIODS, len(firsts), samples.rssi.shape[1]), NOT_HEARD, np.int8)
    zone = np.full(rssi.shape[:2], UNKNOWN)
    for ahead in range(CLIP_PERIODS):
        rows = np.minimum(firsts + ahead, len(samples) - 1)
        step = samples.period[rows] - samples.period[firsts]
        clips = np.flatnonzero((samples.track[rows] == samples.track[firsts]) & (step < CLIP_PERIODS))
        rssi[step[clips], clips], zone[step[clips], clips] = samples.rssi[rows[clips]], samples.zone[rows[clips]]
    return Clips(rssi, zone)


def varied(samples: Samples, count: int, faintest_dbm: int, rng: np.random.Generator) -> Clips:
    """Return clips as other tags at other spots might give them. Some are from beyond every room, with zone -1."""
    # Halfway between the time that was spent in each room and an equal share for all.
    chances = np.bincount(samples.zone)[samples.zone] ** -0.5
    clips = cut(samples, rng.choice(len(samples), count, p=chances / chances.sum()))
    rssi, zone, anchors = clips.rssi, clips.zone, samples.rssi.shape[1]
    # A lone scan, too, stands for a tag at rest.
    resting = (rng.random(count) < RESTING) | ((zone != UNKNOWN).sum(axis=0) == 1)
    rssi[:, resting], zone[:, resting] = rssi[0, resting], zone[0, resting]
    far = np.arange(count) % 12 == 0
    offset_db = np.where(far, -rng.uniform(*FAR_DB, count), rng.normal(0, OTHER_TAG_DB, count))
    dbm = rssi + offset_db[:, None] + rng.normal(0, SHADOW_DB, (count, anchors)) + rng.normal(0, FADING_DB, rssi.shape)
    heard = (rssi != NOT_HEARD) & (rng.random(rssi.shape) > LOST) & (rng.random((count, anchors)) > DEAF)
    # However far it goes, a tag that is heard at all is heard faintly by some anchor: any one, for all we know.
    last = (np.arange(anchors) == rng.integers(anchors, size=(count, 1))) & far[:, None]
    dbm = np.where(last, np.maximum(dbm, faintest_dbm + rng.uniform(0, 10, (count, 1))), dbm)
    heard = (heard | last & (zone != UNKNOWN)[..., None]) & (dbm >= faintest_dbm)
    every = np.where(rng.random(count) < SLOW, rng.integers(2, 5, count), 1)
    heard &= (np.arange(CLIP_PERIODS)[:, None] % every == 0)[..., None]
    zone = np.where(heard.any(axis=2) & (zone != UNKNOWN), np.where(far, -1, zone), UNKNOWN)
    return Clips(np.where(heard, dbm.round().clip(NOT_HEARD + 1, -1), NOT_HEARD).astype(np.int8), zone)
