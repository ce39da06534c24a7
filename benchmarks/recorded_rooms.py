"""What recordings of drawn rooms add to a thin survey of points.

Usage: python recorded_rooms.py
RAYFIX_SITES names the folder of the sites that prepare.py makes. The houses are simulated.
"""

import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd
from conditions import TETAM, box, edited, mean_m, table, trial
from houses import house, room_survey

import rayfix
from rayfix.radio.simulator import Simulator
from rayfix.site.schema import Site

POINTS = 8
DRAWS = range(3)

Case = tuple[str, Site, pd.DataFrame, pd.DataFrame, tuple[pd.DataFrame, pd.DataFrame]]
"""A name, the site, a survey of points, the rooms' recordings, and a trial."""


def cases(seed: int) -> Iterator[Case]:
    """tetam's quarters stand in for rooms, and its survey without the coordinates for their recordings."""
    (x, y), survey = (10.33, 8.82), table(TETAM / "survey.csv")
    quarters = [box(left, low, left + x, low + y) for low in (0, y) for left in (0, x)]
    site = rayfix.load_site(edited(TETAM, zones=[{"name": f"{n}", "polygon": one} for n, one in enumerate(quarters)]))
    recordings = survey.assign(zone=(2 * (survey.y > y) + (survey.x > x)).astype(str)).drop(columns=["x", "y"])
    yield "tetam", site, survey, recordings, trial(TETAM, "walks")
    simulator = Simulator(site := house(np.random.default_rng(seed)), seed=seed)
    walks = {f"{n}": simulator.walk(200, n % 2, 1.2, 20) for n in range(8)}
    walked = simulator.readings(walks), simulator.truth(walks)
    yield "simulated houses", site, simulator.survey(dwell_s=10), room_survey(simulator, 60, 0.5), walked


def errors(seed: int) -> Iterator[dict[str, object]]:
    for name, site, survey, recordings, walks in cases(seed):
        places = [column for column in ("x", "y", "floor") if column in survey]
        points = survey.merge(survey[places].drop_duplicates().sample(POINTS, random_state=seed))
        for given, rows in ("points", points), ("and rooms", pd.concat([points, recordings.assign(tag="rooms")])):
            yield {"site": name, "survey": given, "error": mean_m(rayfix.train(site, survey=rows, folds=0), *walks)}


if __name__ == "__main__":
    logging.getLogger("rayfix").setLevel(logging.ERROR)
    rows = pd.DataFrame(row for seed in DRAWS for row in errors(seed))
    print(rows.groupby(["site", "survey"], sort=False).error.agg(["mean", list]).round(2).to_string())
