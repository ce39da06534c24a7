"""Choose the tracker's constants with one site left out at a time, and measure the choice on that site.

Usage: python benchmarks/constants.py
RAYFIX_SITES names the folder of the sites that prepare.py makes. Three simulated buildings of other sizes join them.
A site's figure is the geometric mean of its trials' errors, as recorded and with the tag 8 dB weaker.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
from accuracy import SITES, scored, show, trained, trials

import rayfix
from rayfix.radio.movement import stand
from rayfix.radio.simulator import Radio, Simulator
from rayfix.site.schema import Site

CANDIDATES = {
    "tracker.strength.SAME_SHARE": (0.2, 0.65),
    "tracker.strength.OTHER_TAG_DB": (4.5, 9.0),
    "tracker.strength.STEP_DB": (4, 7),
    "tracker.model.TAILS": (8.0, 30.0),
    "tracker.model.MOVING_MEMORY_S": (5.0, 20.0),
    "tracker.model.JUMPS_PER_S": (0.001, 0.01),
    "tracker.model.RESTING_FURNITURE": (0.15, 0.7),
    "radiomap.map.CALM_DB": (0.9, 1.5),
    "radiomap.map.DRIFT_DB": (1.0, 3.0),
    "following.reporting.DEADBAND": (0.12, 0.4),
}
"""For each constant, the values that may take the place of its default."""
LEAST_GAIN = 0.005
Trial = tuple[pd.DataFrame, pd.DataFrame]


def building(width_m: float, depth_m: float, columns: int, rows: int, room_m: float) -> Site:
    """Return a floor with a lattice of anchors, and a wall with a door every `room_m`."""
    xs, ys = np.linspace(0.4, width_m - 0.4, columns), np.linspace(0.4, depth_m - 0.4, rows)
    anchors = [{"id": f"a{i}-{j}", "x": x, "y": y, "z": 2.3} for i, x in enumerate(xs) for j, y in enumerate(ys)]
    halves = (0, depth_m / 2 - 0.6), (depth_m / 2 + 0.6, depth_m)
    walls = [[[x, low], [x, high]] for x in np.arange(room_m, width_m - 1, room_m) for low, high in halves]
    outline = [[0, 0], [width_m, 0], [width_m, depth_m], [0, depth_m]]
    return Site(name="simulated", floors=[{"id": "1", "outline": outline, "walls": walls}], anchors=anchors)


def simulated() -> Iterator[tuple[str, rayfix.Model, list[Trial]]]:
    def recorded(simulator: Simulator, tracks: list, interval_s: float) -> list[Trial]:
        named = {str(number): track for number, track in enumerate(tracks)}
        return [(simulator.readings(named, interval_s), simulator.truth(named))]

    flat = Simulator(building(9, 7, 3, 2, 4.2), Radio(rice_k=1, wall_loss_db=3), seed=1)
    lap = np.array([(0.6, 0.6), (3.6, 0.6), (8.4, 0.6), (8.4, 6.4), (4.8, 6.4), (3.6, 6.4), (0.6, 6.4), (0.6, 0.6)])
    laps = [flat.route(lap + flat.rng.uniform(-0.2, 0.2, lap.shape), speed_m_s=0.25) for _ in range(6)]
    model = rayfix.train(flat.site, survey=flat.survey_along(laps[0].then(laps[1])), folds=0)
    yield "flat, 9 x 7 m, surveyed by walking", model, recorded(flat, laps[2:], 0.5)

    office = Simulator(building(30, 16, 6, 4, 7), Radio(loss=0.5, sensitivity_dbm=-85, shadowing_db=5), seed=2)
    model = rayfix.train(office.site, survey=office.survey(3, 4, 1), folds=0)
    points = office.plans[0].random_points(60, office.rng)
    yield "office, 30 x 16 m, sparse scans", model, recorded(office, [stand(xy, 5) for xy in points], 1)

    hall = Simulator(building(50, 30, 4, 3, 50), seed=3)
    model = rayfix.train(hall.site, survey=hall.survey(5, 10), folds=0, board="unix")
    yield "hall, 50 x 30 m", model, recorded(hall, [hall.walk(60, pause_s=10) for _ in range(10)], 1)


def measurer(model: rayfix.Model, own: list[Trial]) -> Callable[[dict[str, float]], float]:
    def error_m(constants: dict[str, float]) -> float:
        with ExitStack() as patches:
            for name, value in constants.items():
                patches.enter_context(mock.patch(f"rayfix.methods.{name}", value))
            locator = replace(model.locator, model=replace(model.locator.model))  # afresh, with nothing cached
            changed = replace(model, program=locator.lower(model.origin_m))
        errors_m = [
            scored(changed, readings.assign(rssi=readings["rssi"] - db), truth)["mean_m"]
            for readings, truth in own
            for db in (0, 8)
        ]
        return float(np.exp(np.log(errors_m).mean()))

    return error_m


def chosen(ratios: pd.DataFrame) -> dict[str, float]:
    """`ratios` has each site's error with each candidate, over its error with the defaults."""
    means = np.log(ratios).mean().sort_values(ascending=False)
    return dict(means[means < -LEAST_GAIN].index)


def main() -> None:
    sites = {name: measurer(trained(name, folds=0)[0], list(trials(name).values())) for name in SITES}
    sites |= {f"{name} (simulated)": measurer(model, own) for name, model, own in simulated()}
    defaults = pd.Series({name: error_m({}) for name, error_m in sites.items()})
    ratios = pd.DataFrame(
        {
            (constant, value): {name: error_m({constant: value}) / defaults[name] for name, error_m in sites.items()}
            for constant, values in CANDIDATES.items()
            for value in values
        }
    )
    rows = []
    for name, error_m in sites.items():
        constants = chosen(ratios.drop(name))
        said = ", ".join(f"{constant.split('.')[-1]} {value:g}" for constant, value in constants.items())
        rows.append(
            {"Left out": name, "Defaults": defaults[name], "Chosen on the others": error_m(constants), "": said}
        )
    means = np.exp(np.log(pd.DataFrame(rows).iloc[:, 1:3]).mean())
    show("Mean error, metres", [*rows, {"Left out": "geometric mean", **means, "": f"on all: {chosen(ratios)}"}])


if __name__ == "__main__":
    logging.getLogger("rayfix").setLevel(logging.ERROR)
    main()
