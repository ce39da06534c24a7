"""The expectation step: where the traffic probably was, and so what was probably heard in each cell."""

from dataclasses import dataclass

import numpy as np

from rayfix.methods.learning.traffic import Traffic
from rayfix.methods.radiomap.map import RadioMap
from rayfix.methods.tracker.filter import Filter
from rayfix.methods.tracker.model import Settings, TrackerModel
from rayfix.methods.tracker.smoothed import Smoothed
from rayfix.site.schema import Site
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.storage import Array

SETTINGS = Settings(speed_m_s=0.8, miss_trust=0.1)
"""A reader that has gone deaf is silent where the map expects it, so silence counts little."""


@dataclass(frozen=True, eq=False)
class Tally:
    """Every level is shared among the cells by the whole belief, not given to its mean."""

    weight: Array
    dbm: Array
    """[cells, anchors]: how much was heard there, and its mean level from a tag of the traffic's usual strength."""
    misfit_db: Array
    """Of each anchor: the spread of its levels about the map."""
    surprise: Array
    """Of each stretch: minus the log likelihood of its levels."""
    outside: Array
    """Which stretches are likelier outside than in."""
    places: Array
    """[steps, stretches, 3]: the mean x and y, and the likeliest floor."""

    @classmethod
    def of(cls, site: Site, radio_map: RadioMap, traffic: Traffic) -> "Tally":
        floors = np.arange(len(site.floors))
        model = TrackerModel(radio_map, site.period, radio_map.grid.floor, floors, np.full_like(floors, -1), SETTINGS)
        smoothed = Smoothed(Filter(model), traffic.heard(radio_map.listener(site.period)))
        beliefs = np.array([weights / weights.sum(axis=0) for weights in smoothed.weights()])
        counted = ((traffic.levels != NOT_HEARD) & traffic.up & radio_map.used) * traffic.weights[..., None]
        excess_db = traffic.levels - beliefs.swapaxes(1, 2) @ radio_map.dbm
        strength_db = (excess_db * counted).sum(axis=(0, 2)) / counted.sum(axis=(0, 2)).clip(1e-9)
        excess_db -= strength_db[:, None]
        excess_db -= _mean(excess_db, counted)
        shares = beliefs.swapaxes(0, 1).reshape(len(radio_map.grid), -1)
        levels = traffic.levels - (strength_db - np.median(strength_db))[:, None]
        weight, summed = (
            shares @ part.reshape(shares.shape[1], -1).astype(np.float32) for part in (counted, counted * levels)
        )
        grid = radio_map.grid
        floors = grid.floor[beliefs.argmax(axis=1)]
        return cls(
            weight=weight,
            dbm=summed / weight.clip(1e-9),
            misfit_db=np.sqrt(_mean(excess_db**2, counted)),
            surprise=(smoothed.surprise() * traffic.weights).sum(axis=0),
            outside=(smoothed.outside_odds * traffic.weights).sum(axis=0) > 0,
            places=np.dstack([beliefs.swapaxes(1, 2) @ grid.column_row * grid.cell_m + grid.corner_m, floors]),
        )


def _mean(values: Array, weights: Array) -> Array:
    """Return each anchor's."""
    means: Array = (values * weights).sum(axis=(0, 1)) / weights.sum(axis=(0, 1)).clip(1e-9)
    return means
