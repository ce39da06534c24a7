"""A tag's strength: how much louder than the surveyed tags it is. `ops.offsets` does the same in integers."""

import numpy as np

from rayfix.methods.base import State
from rayfix.methods.radiomap.map import RadioMap
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.ops.grid import LARGEST_OFFSET
from rayfix_codegen.ops.offsets import MOST_SEEN, WORTH_PER_SEEN
from rayfix_codegen.storage import Array

SAME_SHARE = 0.4
SAME_TAG_DB = 1.5
OTHER_TAG_DB = 6.5
"""That share of tags are about as strong as the surveyed ones. The rest are of other makes, or in pockets."""
RAREST = 1e-5
"""Beside those two, any strength at all has this density, per dB."""
STEP_DB = 5
STEP_SIGMAS = 3.0
"""If the levels' mean departs from the map by more than both, the tag has gone into a pocket or come out."""


def penalties(radio_map: RadioMap, strength_db: Array) -> Array:
    """Return the cost of each strength, which is 0 for that of the surveyed tags."""
    same_db = float(np.hypot(SAME_TAG_DB, radio_map.noise.offset_db))
    other_db = float(np.hypot(same_db, OTHER_TAG_DB))
    same, other, squared = SAME_SHARE / same_db, (1 - SAME_SHARE) / other_db, strength_db**2 / -2
    density = same * np.exp(squared / same_db**2) + other * np.exp(squared / other_db**2) + RAREST
    costs: Array = -np.log(density / (same + other + RAREST))
    return costs


def choose(radio_map: RadioMap, state: State, levels: Array) -> tuple[Array, Array]:
    """Return each tag's strength in whole dB, and how many levels that knowledge is worth."""
    heard, new = levels != NOT_HEARD, state["levels_seen"] == 0
    count = heard.sum(axis=1)
    mean_dbm = (levels * heard).sum(axis=1) / count
    first_db = mean_dbm - mean_dbm.clip(*radio_map.mean_level_range_dbm[:, count - 1])
    now_db = np.where(new, first_db, mean_dbm - (radio_map.dbm[state["cell"]] * heard).sum(axis=1) / count)
    step_db = np.abs(np.round(now_db) - np.round(state["strength_db"]))
    stepped = ~new & (step_db > np.maximum(STEP_DB, STEP_SIGMAS * radio_map.noise.sigma_db / np.sqrt(count)))
    state["strength_db"] = np.where(new | stepped, now_db, state["strength_db"]).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
    state["levels_seen"] = np.where(stepped, 1, state["levels_seen"])
    return np.round(state["strength_db"]).astype(int), worth(state["levels_seen"])


def worth(levels_seen: Array) -> Array:
    levels: Array = 0.25 + levels_seen * WORTH_PER_SEEN / 64
    return levels


def learn(state: State, levels: Array, strength_db: Array) -> None:
    """Fold one period's estimate into the mean."""
    count = np.minimum((levels != NOT_HEARD).sum(axis=1), MOST_SEEN)
    state["levels_seen"] = np.minimum(state["levels_seen"] + count, MOST_SEEN)
    state["strength_db"] += (strength_db - state["strength_db"]) * count / state["levels_seen"]
