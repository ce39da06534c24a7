"""Measure the default locator beside its peers, on real sites, and print the tables of docs/accuracy.md.

Usage: python benchmarks/accuracy.py [peers] [stress] [thin] [zones] [nodes]
RAYFIX_SITES names the folder of the sites that prepare.py makes.
"""

import itertools
import logging
import os
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from peers import bermuda, espresense, fingerprints
from score import score

import rayfix
from rayfix.inputs.espresense_reports import HeldReports, Report
from rayfix.site.schema import Site, Zone
from rayfix.site.survey import find_trials, read_survey

SITES = ("cetc", "guelph", "hcxy", "library", "tetam")


@cache
def site_of(name: str) -> Site:
    return rayfix.load_site(Path(os.environ["RAYFIX_SITES"]) / name)


@cache
def trained(name: str, **options: object) -> tuple[rayfix.Model, float]:
    started = time.perf_counter()
    return rayfix.train(site_of(name), **options), time.perf_counter() - started


def trials(name: str) -> dict[str, tuple[pd.DataFrame, pd.DataFrame]]:
    return {trial.name: trial.read(site_of(name)) for trial in find_trials(site_of(name))}


def scored(model: rayfix.Model, readings: pd.DataFrame, truth: pd.DataFrame, **options: bool) -> dict[str, float]:
    return score(model.locate(readings, **options), truth.astype({"floor": str}))


def best_peers(name: str, readings: pd.DataFrame, truth: pd.DataFrame, survey: pd.DataFrame) -> pd.Series:
    """Return each family's error at the setting that suits this very trial best."""
    settings = itertools.chain(
        *(peer.all_settings(site_of(name), survey, readings) for peer in (espresense, fingerprints))
    )
    errors = pd.DataFrame([(family, score(fixes, truth)["mean_m"]) for family, _, fixes in settings])
    return errors.groupby(0, sort=False)[1].min()


def show(title: str, rows: list[dict[str, object]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(rows[0])} |\n|{'---|' * len(rows[0])}")
    for row in rows:
        print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row.values()), "|")


def peers() -> None:
    errors, details = [], []
    for name in SITES:
        model, seconds = trained(name)
        for trial, (readings, truth) in trials(name).items():
            others = best_peers(name, readings, truth, read_survey(site_of(name)))
            ours = scored(model, readings, truth)
            ratios = {
                "÷ ESPresense": ours["mean_m"] / others["ESPresense"],
                "÷ best other": ours["mean_m"] / others.drop("ESPresense").min(),
            }
            errors.append({"Trial": f"{name}/{trial}", **others, "rayfix": ours["mean_m"], **ratios})
            details.append({
                "Trial": f"{name}/{trial}",
                "Median": ours["median_m"],
                "90%": ours["p90_m"],
                "Inside radius": f"{ours['inside_radius']:.0%}",
                "Mean radius": ours["mean_radius_m"],
                "Missed": f"{ours['missed']:.1%}",
                "Right floor": f"{ours['right_floor']:.1%}",
                "No survey": scored(trained(name, no_survey=True)[0], readings, truth)["mean_m"],
                "Training, s": round(seconds),
            })  # fmt: skip
    means = np.exp(np.log(pd.DataFrame(errors).set_index("Trial")).mean())
    show("Mean error, metres", [*errors, {"Trial": "geometric mean", **means}])
    show("The default locator in detail", details)


def stress() -> None:
    site, (model, _) = site_of("tetam"), trained("tetam")
    readings, truth = trials("tetam")["walks"]
    small_survey = site.folder / "survey-16.csv"

    def error(changed: pd.DataFrame = readings, using: rayfix.Model = model, **options: bool) -> float:
        return scored(using, changed, truth, **options)["mean_m"]

    dead = [error(readings[~readings["anchor"].isin(three)]) for three in itertools.combinations(site.anchor_ids, 3)]
    quick = [table.assign(time=table["time"] / 4) for table in (readings, truth[truth["time"] % 4 == 0])]
    cases = {
        "as recorded": error(),
        "`--float`": error(floating=True),
        "`--smooth`": error(smooth=True),
        "trained with `--tags 100`": error(using=trained("tetam", tags=100)[0]),
        "trained on 16 points, not 81": error(using=trained("tetam", survey=small_survey)[0]),
        "the best peer on those 16 points": best_peers("tetam", readings, truth, read_survey(site, small_survey)).min(),
        "tag 6 dB weaker": error(readings.assign(rssi=readings["rssi"] - 6)),
        "tag 6 dB stronger": error(readings.assign(rssi=readings["rssi"] + 6)),
        f"three readers dead: mean of all {len(dead)} choices": float(np.mean(dead)),
        "three readers dead: worst choice": max(dead),
        "walked four times as fast": scored(model, *quick)["mean_m"],
    }
    show("tetam/walks", [{"Case": case, "Mean error, m": value} for case, value in cases.items()])


def thinned(site: Site) -> tuple[Site, pd.DataFrame]:
    """Return the site as a table of scans would give it: the first scan at each point, and no plan or positions."""
    survey = read_survey(site)
    point = survey.groupby(["x", "y", "floor"], observed=True).ngroup()
    first = survey["time"] // site.period == survey.groupby(point)["time"].transform("min") // site.period
    floors, anchors = ([{"id": name} for name in names] for names in (site.floor_ids, site.anchor_ids))
    return Site(name=site.name, floors=floors, anchors=anchors), survey.assign(tag=point.astype(str))[first]


def thin() -> None:
    rows = []
    for name in SITES:
        site, survey = thinned(site_of(name))
        model = rayfix.train(site, survey=survey)
        for trial, (readings, truth) in trials(name).items():
            ours = scored(model, readings, truth)
            rows.append({
                "Trial": f"{name}/{trial}",
                "Mean error": ours["mean_m"],
                "Expected by `train`": model.expected_error_m,
                "Inside radius": f"{ours['inside_radius']:.0%}",
                "Mean radius": ours["mean_radius_m"],
            })  # fmt: skip
    show("One scan a point, and no plan or anchor positions", rows)


def zones() -> None:
    """tetam has no rooms, so its four quarters stand in for them."""
    site = site_of("tetam")
    width, depth = np.max(site.floors[0].outline, axis=0) / 2
    quarters = [
        Zone(name=f"{x:.0f},{y:.0f}", polygon=((x, y), (x + width, y), (x + width, y + depth), (x, y + depth)))
        for x, y in itertools.product((0, width), (0, depth))
    ]
    site = site.model_copy(update={"zones": tuple(quarters)})
    model = rayfix.train(site)
    rows = []
    for trial, (readings, truth) in trials("tetam").items():
        truth = truth.assign(zone=[bermuda.zone_at(site, x, y) for x, y in zip(truth["x"], truth["y"], strict=True)])
        for system, fixes in {
            "truth": truth,
            "Bermuda": bermuda.areas(site, readings),
            "rayfix": model.locate(readings),
        }.items():
            both = [table[["tag", "time", "zone"]].astype({"tag": str, "zone": str}) for table in (truth, fixes)]
            pairs = pd.merge(*both, "left", on=["tag", "time"], suffixes=("", "_said"))
            changes = (
                (pairs["zone_said"] != pairs["zone_said"].shift()) & (pairs["tag"] == pairs["tag"].shift())
            ).sum()
            right = (pairs["zone"] == pairs["zone_said"]).mean()
            rows.append({"Trial": f"tetam/{trial}", "System": system, "Right zone": f"{right:.0%}", "Changes": changes})
    show("Zones", rows)


def through_nodes(readings: pd.DataFrame) -> pd.DataFrame:
    """Return the readings that `monitor --mqtt` would make of ESPresense's reports of these packets."""
    rows = []
    for _, reports in espresense.as_published(readings).groupby("tag", observed=True):
        held, seconds = HeldReports(), dict(list(reports.groupby(reports["time"] // 1)))
        for second in range(int(min(seconds)), int(max(seconds)) + 1):
            for report in seconds.get(second, reports[:0]).itertuples(index=False):
                held.add(Report(*report, is_mean=True))
            rows += held.due(second + 0.999, 1)
    return pd.DataFrame(rows)


def nodes() -> None:
    site = site_of("tetam")
    survey = read_survey(site)
    by_point = survey.assign(tag=survey.groupby(["x", "y"]).ngroup().astype(str))
    places = by_point.groupby("tag")[["x", "y"]].first()
    models = {
        "rayfix, surveyed through the nodes": rayfix.train(site, survey=through_nodes(by_point).join(places, on="tag")),
        "rayfix, surveyed with packets": trained("tetam")[0],
        "rayfix, no survey": trained("tetam", no_survey=True)[0],
    }
    rows = []
    for trial, (readings, truth) in trials("tetam").items():
        own = score(espresense.of_reports(site, survey, readings), truth)["mean_m"]
        ours = {name: scored(model, through_nodes(readings), truth)["mean_m"] for name, model in models.items()}
        rows.append({"Trial": f"tetam/{trial}", "ESPresense, calibrated": own, **ours})
    show("Mean error from ESPresense's reports, metres", rows)


if __name__ == "__main__":
    logging.getLogger("rayfix").setLevel(logging.ERROR)
    parts = {"peers": peers, "stress": stress, "thin": thin, "zones": zones, "nodes": nodes}
    if "RAYFIX_SITES" not in os.environ or not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for part in sys.argv[1:] or parts:
        parts[part]()
