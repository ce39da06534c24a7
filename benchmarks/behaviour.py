"""Measure how the default locator behaves, on simulated buildings, and print the table of docs/locator.md.

Usage: python benchmarks/behaviour.py [BUILDINGS]
Each building is the example site with other shadows and anchor gains. Every figure is simulated.
"""

import logging
import sys

import numpy as np
import pandas as pd
import shapely
from peers import bermuda

import rayfix
from rayfix.radio.example import example_site
from rayfix.radio.movement import Track, stand
from rayfix.radio.simulator import Simulator
from rayfix.radio.walls import count_walls

WALKING_M_S = 1.4
INSIDE_M = 2.0
SETTLING_S = 10
FOUND_M = 2.5
DOORWAY_M = 1.0


def trained(simulator: Simulator, **options: object) -> rayfix.Model:
    return rayfix.train(simulator.site, survey=simulator.survey(), **options)


def points_inside_rooms(simulator: Simulator, count: int) -> np.ndarray:
    """Return places that are exactly 2 m from their room's edge, where hopping is likeliest."""
    rings = [shapely.Polygon(zone.polygon).buffer(-INSIDE_M).exterior for zone in simulator.site.zones]
    points = [rings[index % len(rings)].interpolate(simulator.rng.random(), normalized=True) for index in range(count)]
    return shapely.get_coordinates(points)


def zone_changes(fixes: pd.DataFrame) -> pd.DataFrame:
    fixes = fixes.assign(zone=fixes["zone"].astype(object).fillna(""))
    before = fixes.groupby("tag", observed=True)["zone"].shift()
    return fixes[before.notna() & (before != fixes["zone"])]


def at_rest(simulator: Simulator, model: rayfix.Model, tags: int, seconds: int, peer: bool = False) -> dict[str, float]:
    readings = simulator.readings(
        {f"{n}": stand(xy, seconds) for n, xy in enumerate(points_inside_rooms(simulator, tags))}
    )
    hours = tags * (seconds - SETTLING_S) / 3600
    fixes = model.locate(readings).query(f"time >= {SETTLING_S}")
    steps_m = np.hypot(*fixes.groupby("tag")[["x", "y"]].diff().dropna().to_numpy().T)
    figures = {
        "false zone changes an hour": len(zone_changes(fixes)) / hours,
        "wander, m a minute": 60 * steps_m.mean(),
    }
    if peer:
        areas = bermuda.areas(simulator.site, readings.astype({"tag": "category", "anchor": "category"}))
        figures["Bermuda's false changes"] = len(zone_changes(areas.query(f"time >= {SETTLING_S}"))) / hours
    return figures


def walking(simulator: Simulator, model: rayfix.Model, tags: int, seconds: int) -> dict[str, float]:
    tracks = {f"{n}": simulator.walk(seconds, speed_m_s=WALKING_M_S, pause_s=8) for n in range(tags)}
    truth = simulator.truth(tracks)
    truth["zone"] = [bermuda.zone_at(simulator.site, x, y) for x, y in zip(truth["x"], truth["y"], strict=True)]
    pairs = truth.merge(model.locate(simulator.readings(tracks)), on=["tag", "time"], suffixes=("", "_fix"))
    errors_m = np.hypot(pairs["x"] - pairs["x_fix"], pairs["y"] - pairs["y_fix"])
    delays_s = np.concatenate([zone_delays_s(track) for _, track in pairs.groupby("tag")])
    crossings = np.concatenate([through_doors(simulator, track) for _, track in pairs.groupby("tag")])
    return {
        "mean error, m": errors_m.mean(),
        "inside the radius": (errors_m <= pairs["radius"]).mean(),
        "median delay of a zone change, s": np.median(delays_s),
        "changes seen within 4 s": (delays_s <= 4).mean(),
        "changes made through a door": crossings.mean(),
    }


def zone_delays_s(track: pd.DataFrame) -> np.ndarray:
    """Return how long each stay of over 6 s in a room took to show, counted from the last second outside it."""
    stays = [stay for _, stay in track.groupby((track["zone"] != track["zone"].shift()).cumsum())][1:]
    return np.array([np.append(stay["zone"] == stay["zone_fix"], True).argmax() + 1 for stay in stays if len(stay) > 6])


def through_doors(simulator: Simulator, track: pd.DataFrame) -> np.ndarray:
    """Say of each step between rooms whether it could have passed a door. A fix is a second's walk from the last."""
    xy, changed = track[["x_fix", "y_fix"]].to_numpy(), (track["zone_fix"] != track["zone_fix"].shift()).to_numpy()[1:]
    starts, ends = xy[:-1][changed], xy[1:][changed]
    detours = (starts + ends)[:, None] / 2 + DOORWAY_M * (np.indices((9, 9)).reshape(2, -1).T / 4 - 1.001)
    walls = simulator.site.floors[0].walls
    return (count_walls(starts[:, None], detours, walls) + count_walls(detours, ends[:, None], walls) == 0).any(axis=1)


def reappearing(simulator: Simulator, model: rayfix.Model, tags: int, silence_s: int) -> dict[str, float]:
    """A tag rests for 30 s, and turns up over 6 m away. It is found once its fix is within 2.5 m."""
    pairs = simulator.plans[0].random_points(8 * tags, simulator.rng).reshape(-1, 2, 2)
    pairs = pairs[np.hypot(*(pairs[:, 0] - pairs[:, 1]).T) > 6][:tags]
    tracks = {f"{n}": stand(old, 30 + silence_s).then(stand(new, 20)) for n, (old, new) in enumerate(pairs)}
    fixes = model.locate(simulator.readings(tracks).query(f"not 30 <= time < {30 + silence_s}"))
    delays_s = []
    for tag, own in fixes.query(f"time > {30 + silence_s}").groupby("tag"):
        near = np.hypot(*(own[["x", "y"]].to_numpy() - pairs[int(tag), 1]).T) <= FOUND_M
        delays_s.append(np.append(near, True).argmax() + 1)
    return {"median time to be found, s": np.median(delays_s), "found within 5 s": np.mean(np.array(delays_s) <= 5)}


def seldom_heard(simulator: Simulator, model: rayfix.Model, tags: int, interval_s: int) -> dict[str, float]:
    tracks = {f"{n}": stand(xy, 600) for n, xy in enumerate(points_inside_rooms(simulator, tags))}
    fixes = model.locate(simulator.readings(tracks, interval_s))
    pairs = simulator.truth(tracks).merge(fixes, on=["tag", "time"], suffixes=("", "_fix"))
    return {
        "mean error, m": np.hypot(pairs["x"] - pairs["x_fix"], pairs["y"] - pairs["y_fix"]).mean(),
        "periods with a fix": len(fixes) / (tags * fixes["time"].nunique()),
        "false zone changes an hour": len(zone_changes(fixes)) / (tags * 600 / 3600),
    }


def reported_slowly(simulator: Simulator, model: rayfix.Model, tags: int) -> dict[str, float]:
    """Each anchor's first report of a tag comes at some time in its first 5 s, as an ESPresense node's does."""
    points = simulator.plans[0].random_points(tags, simulator.rng)
    readings = simulator.readings({f"{n}": stand(xy, 12) for n, xy in enumerate(points)}, 1)
    pairs = readings.groupby(["tag", "anchor"])
    first_s = simulator.rng.uniform(0, 5, pairs.ngroups)[pairs.ngroup()]
    reports = readings.assign(rssi=pairs["rssi"].transform("mean").round())[readings["time"] >= first_s]
    first = model.locate(reports).dropna(subset="zone").groupby("tag", observed=True).first()
    right = [zone == bermuda.zone_at(simulator.site, *points[int(tag)]) for tag, zone in first["zone"].items()]
    return {"right first room": np.sum(right) / tags, "mean time to it, s": first["time"].mean()}


def carried_out(simulator: Simulator, model: rayfix.Model, tags: int) -> dict[str, float]:
    """A tag rests 2 m inside a side of the building, and is carried straight out of it, to 20 m away."""
    tracks = {}
    for n in range(tags):
        xy = np.column_stack([[17, 17, 39, 39], np.full(4, simulator.rng.uniform(1, 18))])
        xy = (19 - xy if n % 2 else xy)[:, :: 1 if n % 4 < 2 else -1]
        tracks[f"{n}"] = Track(np.array([0, 20, 42, 70.0]), xy, np.zeros(4, int))
    pairs = simulator.truth(tracks).merge(
        model.locate(simulator.readings(tracks)), on=["tag", "time"], suffixes=("", "_fix")
    )
    away, rooms = pairs.query("time > 50"), pairs.query("time >= 20").dropna(subset="zone").groupby("tag")
    return {
        "in no room, 20 m away": away["zone"].isna().mean(),
        "inside the radius there": (
            np.hypot(away["x"] - away["x_fix"], away["y"] - away["y_fix"]) <= away["radius"]
        ).mean(),
        "median way from the wall when it leaves, m": rooms["time"].max().median() - 22,
        "in another room on the way": (rooms["zone"].nunique() > 1).mean(),
    }


def main(buildings: int) -> None:
    rows = []
    for seed in range(buildings):
        simulator = Simulator(example_site(), seed=seed)
        model = trained(simulator)
        cases = {
            "At rest 2 m inside a room": at_rest(simulator, model, 30, 600, peer=True),
            "Walking at 1.4 m/s": walking(simulator, model, 30, 200),
            "Moved at once": reappearing(simulator, model, 100, 0),
            "Moved in 30 s of silence": reappearing(simulator, model, 100, 30),
            "At rest, sending every 10 s": seldom_heard(simulator, model, 30, 10),
            "At rest, sending every 30 s": seldom_heard(simulator, model, 30, 30),
            "Reported by one anchor after another": reported_slowly(simulator, model, 100),
            "Carried out": carried_out(simulator, model, 40),
        }
        rows += [(case, name, value) for case, figures in cases.items() for name, value in figures.items()]
    print("| Simulated tag | Figure | Mean of the buildings | Range |\n|---|---|---|---|")
    for (case, name), values in pd.DataFrame(rows).groupby([0, 1], sort=False)[2]:
        print(f"| {case} | {name} | {values.mean():.2f} | {values.min():.2f} to {values.max():.2f} |")


if __name__ == "__main__":
    logging.getLogger("rayfix").setLevel(logging.ERROR)
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
