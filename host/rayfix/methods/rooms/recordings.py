"""A survey of rooms as the recordings that it was made in, and variations on those for a network to learn from."""

from dataclasses import dataclass, replace

import numpy as np

from rayfix.site.samples import Samples
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.storage import Array

UNKNOWN = -2
"""The zone of a period that mustn't be learnt from."""
UNSURVEYED = 2**15
"""The zone of a period in any room that only anchors name."""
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
SPLICED = 0.5
"""The share of clips that go on as another, where the survey has too few changes of room of its own."""
FEWEST_PASSAGES = 4
"""For each room: the changes of room that a survey needs, to show how they go."""
REORDERING_DB = (3, 20)
"""How much the anchors' order of strength differs between two rooms: from neighbours to those far apart."""
NEARER_DB = (0, 5)
NEXT_DOOR_DB = 8
OWN_ANCHOR_DB = 5
"""What an anchor gains by being in the tag's room."""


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


def shows_passages(samples: Samples) -> bool:
    """Say whether the survey follows a tag from room to room, often enough to learn from."""
    passages = (np.diff(samples.zone) != 0) & (np.diff(samples.track) == 0)
    return bool(passages.sum() >= FEWEST_PASSAGES * len(np.unique(samples.zone)))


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


def drawn(samples: Samples, count: int, rng: np.random.Generator) -> Clips:
    # Halfway between the time that was spent in each room and an equal share for all.
    chances = np.bincount(samples.zone)[samples.zone] ** -0.5
    return cut(samples, rng.choice(len(samples), count, p=chances / chances.sum()))


def transplanted(clips: Clips, anchor_zones: Array, rooms: Array, used: Array, rng: np.random.Generator) -> Clips:
    """Return the clips as if each came from one of `rooms`, which weren't surveyed.

    A clip's strongest readings go to an anchor of that room, and the rest to the other anchors, in a changed order.
    """
    rssi, count = clips.rssi.astype(int), clips.zone.shape[1]
    heard, each = rssi != NOT_HEARD, np.arange(count)
    mean_dbm = np.where(heard.any(axis=0), (rssi * heard).sum(axis=0) / np.maximum(heard.sum(axis=0), 1), NOT_HEARD)
    own = anchor_zones == rng.choice(rooms, (count, 1))
    # An anchor that heard nothing may come next to the weakest that did.
    rank_dbm = np.maximum(mean_dbm, rssi[heard].min()) + OWN_ANCHOR_DB * own
    rank_dbm += rng.normal(size=own.shape) * rng.uniform(*REORDERING_DB, (count, 1))
    top = np.where(own, rank_dbm, -np.inf).argmax(axis=1)
    rank_dbm[each, top], rank_dbm[:, ~used] = np.inf, -np.inf
    sources = np.take_along_axis(np.argsort(-mean_dbm), np.argsort(np.argsort(-rank_dbm)), axis=1)
    rssi = np.take_along_axis(rssi, sources[None], axis=2)
    # It must be stronger than it was next door, and than any anchor was in a room that has none.
    gain_db = OWN_ANCHOR_DB * ~np.isin(clips.zone[0], anchor_zones)
    gain_db = np.maximum(gain_db, mean_dbm[each, top] + NEXT_DOOR_DB - mean_dbm.max(axis=1))
    gain_db += rng.uniform(*NEARER_DB, count)
    rssi[:, each, top] += gain_db.round().astype(int) * (rssi[:, each, top] != NOT_HEARD)
    return Clips(np.minimum(rssi, -1).astype(np.int8), np.where(clips.zone == clips.zone[0], UNSURVEYED, UNKNOWN))


def joined(*parts: Clips) -> Clips:
    return Clips(np.hstack([part.rssi for part in parts]), np.hstack([part.zone for part in parts]))


def spliced(clips: Clips, rng: np.random.Generator) -> Clips:
    """Let some clips go on as others. A network that has seen no change of room trusts its slowest inputs."""
    count = clips.zone.shape[1]
    other, at = rng.permutation(count), rng.integers(CLIP_PERIODS // 6, CLIP_PERIODS * 5 // 6, count)
    later = (np.arange(CLIP_PERIODS)[:, None] >= at) & (rng.random(count) < SPLICED)
    rssi = np.where(later[..., None], clips.rssi[:, other], clips.rssi)
    return Clips(rssi, np.where(later, clips.zone[:, other], clips.zone))


def varied(clips: Clips, faintest_dbm: int, rng: np.random.Generator) -> Clips:
    """Return clips as other tags at other spots might give them. Some are from beyond every room, with zone -1."""
    rssi, zone, (_, count, anchors) = clips.rssi.copy(), clips.zone.copy(), clips.rssi.shape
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
