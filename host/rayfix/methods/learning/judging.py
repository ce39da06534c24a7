"""Whether one map is better than another, going by traffic that neither has seen.

A map that has been bent as a whole explains traffic as well as a true one, since the tags' places bend with it. The
anchors' stated places don't. So some anchors locate the tags, and the others' levels must then fall off with distance.
"""

from dataclasses import dataclass, replace

import numpy as np

from rayfix.methods.learning.beliefs import Beliefs, blind_beliefs, levelled
from rayfix.methods.learning.scans import Scans
from rayfix.methods.learning.walking import Walker
from rayfix.methods.radiomap.fitting import textbook_dbm
from rayfix.methods.radiomap.map import RadioMap
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array

LIKELIER = 1.0
BENT = 2.0
"""In standard errors: how much likelier the traffic must be, and how much worse it may fit the anchors' places."""


@dataclass(frozen=True, eq=False)
class _Marks:
    """Of each stretch. Less is better."""

    surprise: Array
    misfit: Array


def is_better(site: Site, old: RadioMap, new: list[tuple[RadioMap, Scans]], likelier: float = LIKELIER) -> bool:
    """Each of the new maps comes with scans that it wasn't learnt from."""
    used = old.used & new[0][0].used
    old = replace(old, used=used)
    parts = [(replace(radio_map, used=used, noise=old.noise), scans) for radio_map, scans in new]
    before, after = _marks(site, [(old, scans) for _, scans in parts]), _marks(site, parts)
    return _evidence(before.surprise - after.surprise) > likelier and _evidence(after.misfit - before.misfit) < BENT


def _evidence(gains: Array) -> float:
    """Return their mean in standard errors."""
    return float(gains.mean() * np.sqrt(len(gains) - 1) / (gains.std() + 1e-9))


def _marks(site: Site, parts: list[tuple[RadioMap, Scans]]) -> _Marks:
    grid = parts[0][0].grid
    grid = replace(grid, free=np.ones(len(grid)))  # a map mustn't win by where it has seen tags go
    walker, path_dbm = Walker(grid, site.period), textbook_dbm(site, grid.places)
    surprises, blind = [], []
    for radio_map, scans in parts:
        radio_map = levelled(replace(radio_map, grid=grid), scans)
        surprises.append(Beliefs.of(radio_map, scans, walker).surprise)
        levels, expected, weights = own = np.zeros((3, *scans.dbm.shape))
        for group, beliefs in blind_beliefs(radio_map, scans, walker):
            levels[:, group] = scans.dbm[:, group] - beliefs.strength_db[:, None]
            expected[:, group] = beliefs.cells @ path_dbm[:, group]
            weights[:, group] = scans.heard[:, group] * scans.weight[:, None]
        blind.append(own)
    misfits = np.split(_misfit(*np.hstack(blind)), np.cumsum([len(scans) for _, scans in parts]))
    summed = [scans.summed(misfit) for (_, scans), misfit in zip(parts, misfits, strict=False)]
    return _Marks(np.concatenate(surprises), np.concatenate(summed))


def _misfit(levels: Array, expected: Array, weights: Array) -> Array:
    """Return each scan's squared error, given any gain for each anchor, and any rate of loss for them all."""
    levels, expected = (own - np.average(own, 0, weights + 1e-9) for own in (levels, expected))
    rate = max((weights * levels * expected).sum() / ((weights * expected**2).sum() + 1e-9), 0)
    misfit: Array = (weights * (levels - rate * expected) ** 2).sum(axis=1)
    return misfit
