"""Count the drift alert's catches on simulated moves, and its alerts on real trials, where no move is known of."""

import heapq
import os
from pathlib import Path

import numpy as np

from rayfix import load_site, train
from rayfix.alerts.watcher import Watcher
from rayfix.live.state import LiveState
from rayfix.radio.example import example_site
from rayfix.radio.simulator import Simulator
from rayfix.records import Reading, Run
from rayfix.site.survey import find_trials

WALK_S = 600


def raised(model, readings):
    state = LiveState(model.site)
    watcher = Watcher(state)
    watcher.follow_model(model)
    heard = sorted(map(Reading._make, readings[list(Reading._fields)].itertuples(index=False)))
    records = heapq.merge(model.fixes(readings), heard, key=lambda record: record.time)
    run = Run(heard[0].time, "benchmark", model.hash, model.legend, "replay")
    alerts = [alert for record in [run, *records] for alert in watcher(state.apply(run.gateway, [record]))]
    return {alert.anchor: alert.message for alert in alerts if alert.active}


def with_moved(site, anchor, metres, rng):
    """In a random direction that keeps it in the building."""
    low, high = site.points().min(axis=0), site.points().max(axis=0)
    while True:
        angle = rng.uniform(0, 2 * np.pi)
        place = np.array([anchor.x, anchor.y]) + metres * np.array([np.cos(angle), np.sin(angle)])
        if (low < place).all() and (place < high).all():
            moved = anchor.model_copy(update={"x": place[0], "y": place[1]})
            return site.model_copy(update={"anchors": tuple(moved if one is anchor else one for one in site.anchors)})


def simulated():
    site, rng = example_site(), np.random.default_rng(0)
    model = train(site, survey=Simulator(site).survey())
    for metres in 2, 5, 10:
        caught = wrong = 0
        for anchor in site.anchors:
            air = Simulator(with_moved(site, anchor, metres, rng))
            named = raised(model, air.readings({"tag": air.walk(WALK_S)})).keys()
            caught, wrong = caught + (anchor.id in named), wrong + len(named - {anchor.id})
        print(f"simulated, moved {metres} m: {caught} of {len(site.anchors)} caught, {wrong} others named")


def real(folder):
    site = load_site(folder)
    model = train(site)
    for trial in find_trials(site):
        messages = raised(model, trial.read(site)[0]).values()
        print(f"{site.name} {trial.name}, {len(site.anchors)} anchors:", "; ".join(messages) or "no alert")


if __name__ == "__main__":
    simulated()
    if sites := os.environ.get("RAYFIX_SITES"):
        for path in sorted(Path(sites).glob("*/site.toml")):
            real(path.parent)
