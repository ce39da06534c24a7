"""Rooms from anchors that only name theirs, beside Bermuda: with no survey, one of half the rooms, and one of all.

Usage: python rooms.py [tetam] [avl] [houses]
RAYFIX_SITES names the folder of the sites that prepare.py makes. The houses are simulated.
"""

import logging
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from conditions import READING, SITES, TETAM, resting, table, trial
from houses import house, room_survey
from peers import bermuda

import rayfix
from rayfix.radio.movement import stand
from rayfix.radio.simulator import Radio, Simulator
from rayfix.site.loading import validate_site
from rayfix.site.readings import read_readings
from rayfix.site.schema import Site

HOUSES = range(5)
STAY_S = 10
"""A delay is measured for each stay of this length or more, and counts up to it. A change is false if it names a room
that the tag hasn't been in for as long."""
SETTLING_S = 30


@dataclass(frozen=True)
class Case:
    name: str
    site: Site
    """With no coordinates."""
    survey: pd.DataFrame
    trials: dict[str, tuple[pd.DataFrame, pd.DataFrame]]
    """Readings, and the true zones."""


def rooms_only(zones: dict[str, str]) -> Site:
    return validate_site({"name": "rooms", "anchors": [{"id": id, "zone": zone} for id, zone in zones.items()]})


def tetam() -> Iterator[Case]:
    def quartered(rows: pd.DataFrame) -> pd.DataFrame:
        zone = np.where(rows.y > 8.82, "north", "south") + np.where(rows.x > 10.33, "east", "west")
        return rows.assign(zone=zone).drop(columns=["x", "y", "floor"], errors="ignore")

    anchors = quartered(pd.DataFrame(map(dict, rayfix.load_site(TETAM).anchors))).set_index("id")
    (walks, path), (still, points) = trial(TETAM, "walks"), trial(TETAM, "still")
    seconds = pd.DataFrame({"time": np.arange(SETTLING_S, 360.0)})
    places = quartered(points.drop_duplicates("tag")).drop(columns="time").merge(seconds, how="cross")
    trials = {"walking": (walks, quartered(path)), "at rest": (resting(still, 2), places)}
    survey = quartered(table(TETAM / "survey.csv"))
    yield Case("tetam, 3 anchors a quarter", rooms_only(anchors.zone.to_dict()), survey, trials)
    for nth in range(3):
        own = anchors.groupby("zone").nth(nth).zone.to_dict()
        heard = {name: (readings[readings.anchor.isin(own)], truth) for name, (readings, truth) in trials.items()}
        yield Case("tetam, 1 anchor a quarter", rooms_only(own), survey[survey.anchor.isin(own)], heard)


def avl() -> Iterator[Case]:
    """The anchors' names say where they are: outside, inside by the door, or further in."""
    ids = rayfix.load_site(SITES / "avl").anchor_ids
    site = rooms_only({id: "outside" if id[0] == "O" else "doorway" if id[2] == "D" else "bench" for id in ids})
    yield Case("avl", site, table(SITES / "avl" / "survey.csv"), {"driving": trial(SITES / "avl", "drives")})


def houses(seeds: range = HOUSES) -> Iterator[Case]:
    """The tag sends twice a second, 5 dB weaker than the surveyor's, and each anchor misses 30% of its packets."""
    for seed in seeds:
        site, radio = house(np.random.default_rng(seed)), Radio(loss=0.3)
        survey = room_survey(Simulator(site, radio, seed), 60, 0.5)
        simulator = Simulator(site, replace(radio, tag_offset_db=-5), seed)
        places = [(xy, plan.floor) for plan in simulator.plans for xy in plan.random_points(20, simulator.rng)]
        tracks = {
            "walking": {f"{n}": simulator.walk(400, n % 2, 1.2, 20) for n in range(8)},
            "at rest": {f"{n}": stand(xy, 330, floor) for n, (xy, floor) in enumerate(places)},
        }
        trials = {}
        for name, own in tracks.items():
            truth = simulator.truth(own).query(f"time >= {SETTLING_S}")
            spots = truth[["x", "y", "floor"]].drop_duplicates()
            truth = truth.merge(spots.assign(zone=[bermuda.zone_at(site, *spot) for spot in spots.to_numpy()]))
            readings = simulator.readings(own, 0.5)
            trials[name] = readings, truth
            trials[f"{name}, a packet every 3 s"] = simulator.readings(own, 3), truth
            trials[f"{name}, 14% of packets heard"] = readings.sample(frac=0.2, random_state=0), truth
        yield Case("simulated houses", rooms_only({anchor.id: anchor.zone for anchor in site.anchors}), survey, trials)


def figures(fixes: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    both = [
        rows[["time", "tag", "zone"]].astype({"time": float, "tag": str, "zone": object}) for rows in (truth, fixes)
    ]
    pairs = pd.merge_asof(*(rows.sort_values("time") for rows in both), on="time", by="tag", tolerance=5.0)
    pairs = pairs.sort_values(["tag", "time"]).fillna("")
    same_tag, right = pairs.tag == pairs.tag.shift(), pairs.zone_x == pairs.zone_y
    entered, changed = (same_tag & (zone != zone.shift()) for zone in (pairs.zone_x, pairs.zone_y))
    stays = right.groupby((entered | ~same_tag).cumsum())
    is_measured = entered.groupby(stays.ngroup()).first().to_numpy() & (stays.size() >= STAY_S)
    delays_s = stays.agg(lambda own: np.append(own.iloc[:STAY_S], True).argmax())[is_measured]
    recent = [(pairs.zone_x.shift(lag) == pairs.zone_y) & (pairs.tag.shift(lag) == pairs.tag) for lag in range(STAY_S)]
    return {
        "right, %": 100 * right.mean(),
        "changes an hour": 3600 * changed.mean(),
        "false": 3600 * (changed & ~np.any(recent, axis=0)).mean(),
        "true": 3600 * entered.mean(),
        "delay, s": delays_s.mean(),
    }


def compare(case: Case) -> Iterator[dict[str, object]]:
    site, is_half = case.site, case.survey.zone.isin(case.site.zone_names[::2])
    models = {
        "no survey": rayfix.train(site, no_survey=True),
        "half surveyed": rayfix.train(site, survey=case.survey[is_half], folds=0),
        "other half surveyed": rayfix.train(site, survey=case.survey[~is_half], folds=0),
        "all surveyed": rayfix.train(site, survey=case.survey, folds=0),
    }
    for name, (readings, truth) in case.trials.items():
        found = {"Bermuda": bermuda.areas(site, read_readings(readings[READING], site.anchor_ids, ()))}
        for system, fixes in (found | {system: model.locate(readings) for system, model in models.items()}).items():
            yield {"site": case.name, "tag": name, "system": system.removeprefix("other "), **figures(fixes, truth)}


def main(names: list[str]) -> None:
    logging.getLogger("rayfix").setLevel(logging.ERROR)
    groups = [group for group in (tetam, avl, houses) if not names or group.__name__ in names]
    rows = pd.DataFrame(row for group in groups for case in group() for row in compare(case))
    print(rows.groupby(["site", "tag", "system"], sort=False).mean().round(1).to_string())


if __name__ == "__main__":
    main(sys.argv[1:])
