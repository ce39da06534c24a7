"""A simulated year: gains drift, a reader is replaced each month, one is moved and a wall is added.

Nobody tells rayfix of any of it. Each month it learns from an hour of walking, as `serve` does.
"""

import logging
import tempfile
from pathlib import Path

import numpy as np
from score import score

from rayfix import train
from rayfix.methods.learning.traffic import Traffic
from rayfix.model.learning import relearn
from rayfix.radio.example import write_example_site
from rayfix.radio.simulator import Simulator

DRIFT_DB = 0.7
REPLACED_DB = 8.0
MOVE_MONTH, MOVED, NEW_PLACE = 4, "reader-08", {"x": 16.5, "y": 6.5}
WALL_MONTH, WALL = 8, ((13.5, 10.0), (13.5, 16.5))


class Building(Simulator):
    def __init__(self, site, gains_db, month):
        super().__init__(site)
        self.gains_db, self.rng = gains_db, np.random.default_rng(month)

    def mean_dbm(self, xy, floor=0):
        return super().mean_dbm(xy, floor) + self.gains_db

    def walks(self, tags, duration_s):
        speeds = np.linspace(0.4, 1.2, tags)
        return {f"at-{speed:.2f}": self.walk(duration_s, speed_m_s=speed, pause_s=8) for speed in speeds}


def months(site):
    rng, gains_db = np.random.default_rng(0), np.zeros(len(site.anchors))
    for month, replaced in enumerate(rng.permutation(len(site.anchors))[:12], 1):
        gains_db = gains_db + rng.normal(0, DRIFT_DB, len(gains_db))
        gains_db[replaced] = rng.uniform(-REPLACED_DB, REPLACED_DB)
        if month == MOVE_MONTH:
            anchors = [own.model_copy(update=NEW_PLACE) if own.id == MOVED else own for own in site.anchors]
            site = site.model_copy(update={"anchors": anchors})
        if month == WALL_MONTH:
            floor = site.floors[0]
            site = site.model_copy(update={"floors": [floor.model_copy(update={"walls": (*floor.walls, WALL)})]})
        yield month, Building(site, gains_db, month)


def main(folder):
    site, path = write_example_site(folder), folder / "traffic.npz"
    first, kept, rows = train(site), None, []
    learners = [first, train(site, no_survey=True)]
    print("month  fresh survey  first survey  it, learning  no survey, learning   (mean error, m; inside the radius)")
    for month, building in months(site):
        new = Traffic.of(site, building.readings(building.walks(10, 360)))
        (kept := kept.followed_by(new, site) if kept else new).save(path)
        learners = [relearn(site, model, path) or model for model in learners]
        fresh = train(building.site.kept_in(None), survey=building.survey())
        tracks = building.walks(12, 150)
        readings, truth = building.readings(tracks), building.truth(tracks)
        scores = [score(model.locate(readings), truth) for model in (fresh, first, *learners)]
        rows.append([own["mean_m"] for own in scores])
        changes = [[f"{c.anchor} {c.kind}" for c in m.locator.lesson.changes] for m in learners if m.locator.lesson]
        print(
            f"{month:5}", *(f"{own['mean_m']:8.2f} {own['inside_radius']:.0%}" for own in scores), *changes, flush=True
        )
    print(" mean", *(f"{mean:8.2f}    " for mean in np.mean(rows, axis=0)))
    print("worst month, over the fresh survey:", (rows / np.array(rows)[:, :1]).max(axis=0).round(2))


if __name__ == "__main__":
    logging.getLogger("rayfix").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
