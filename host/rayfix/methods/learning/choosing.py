"""Choose as much of the traffic as there is time to learn from, without the tags that were outside."""

import numpy as np

from rayfix.methods.learning.traffic import Traffic
from rayfix.methods.radiomap.map import RadioMap
from rayfix.methods.tracker.filter import Filter
from rayfix.methods.tracker.model import LEAST_MISS_TRUST, Settings, TrackerModel
from rayfix.methods.tracker.smoothed import forwards
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array

MOST_BELIEFS = 5_000_000
"""Cells times steps. It bounds the time and the memory that learning takes."""
REST_STEPS = 8
"""A rest is one scan to learning, but it takes the tracker this many steps to say whether it is outside."""
REST_COST = 2
"""The two together take about as long as this many steps of a walk."""
SETTINGS = Settings(miss_trust=LEAST_MISS_TRUST)


def informative(site: Site, radio_map: RadioMap, given: Traffic) -> Traffic:
    steps = np.where(given.walks, given.active.sum(axis=0), REST_COST)
    order = given.by_worth()
    traffic = given[np.sort(order[steps[order].cumsum() * len(radio_map.grid) <= MOST_BELIEFS])]
    if not radio_map.outside:
        return traffic
    outside, walks = np.zeros(len(traffic), bool), traffic.walks
    for some, most_steps in (walks, None), (~walks, REST_STEPS):
        if some.any():
            outside[some] = _is_outside(site, radio_map, traffic[some], slice(most_steps))
    return traffic[~outside]


def _is_outside(site: Site, radio_map: RadioMap, traffic: Traffic, steps: slice) -> Array:
    floors = np.arange(len(site.floors))
    model = TrackerModel(radio_map, site.period, radio_map.grid.floor, floors, np.full_like(floors, -1), SETTINGS)
    listener = radio_map.listener(site.period).without_holding()
    heard = list(listener.replay(traffic.levels[steps], traffic.up[steps], traffic.silences[steps]))
    odds = forwards(Filter(model), heard)[2]
    outside: Array = (odds * traffic.active[steps]).sum(axis=0) > 0
    return outside
