"""What links and the key `moved` do for the default locator. Every figure is simulated, but for the last two groups.

Usage: python anchors.py [links] [surveyed] [moved] [exchanged] [fixed]
RAYFIX_SITES names the folder of the sites that prepare.py makes, for those.
"""

import logging
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from conditions import CARE_HOME, READING, SITES, TETAM, fixes, table, trial
from score import score

import rayfix
from rayfix.methods.unlabelled import Unlabelled
from rayfix.radio.example import example_site
from rayfix.radio.simulator import Radio, Simulator
from rayfix.site.links import write_links
from rayfix.site.schema import Site
from rayfix.site.tags import Tag

SEEDS = range(4)
LINK_SHARE = 0.85
"""Links have this much of the tags' exponent and wall loss, as if they passed over the furniture."""

Row = tuple[str, dict[str, float]]


def plan(width: float, depth: float, walls: list[list[list[float]]], places: list[tuple[float, float]]) -> Site:
    floor = {"id": "1", "outline": [[0, 0], [width, 0], [width, depth], [0, depth]], "walls": walls}
    anchors = [{"id": f"a{number}", "x": x, "y": y, "z": 2.2} for number, (x, y) in enumerate(places)]
    return Site.model_validate({"name": "plan", "simulated": True, "floors": [floor], "anchors": anchors})


def buildings() -> dict[str, tuple[Site, Radio]]:
    walls = [[[x, a], [x, b]] for x in (4, 8) for a, b in ((0, 3.4), (5.6, 9))]
    walls += [[[a, 4.5], [a + 2.8, 4.5]] for a in (0, 4.6, 9.2)]
    flat = plan(12, 9, walls, [(0.5, 0.5), (6, 1), (11.5, 1.5), (1, 8), (6.5, 8.5), (11, 8.5)])
    hall = plan(30, 20, [], [(x, y) for x in (1, 10, 20, 29) for y in (1, 10, 19)])
    return {
        "flat, 6 anchors, 8 dB walls": (flat, Radio(wall_loss_db=8)),
        "laboratory, 15 anchors": (example_site(), Radio()),
        "open hall, 12 anchors, exponent 2": (hall, Radio(exponent=2)),
        "care home, three floors": (rayfix.load_site(CARE_HOME), Radio()),
    }


def heard_links(site: Site, radio: Radio, seed: int, duration_s: float = 60) -> pd.DataFrame:
    overhead = replace(radio, exponent=radio.exponent * LINK_SHARE, wall_loss_db=radio.wall_loss_db * LINK_SHARE)
    return Simulator(site, overhead, seed).links(duration_s)


def walks(simulator: Simulator) -> tuple[pd.DataFrame, pd.DataFrame]:
    tracks = {f"walk-{number}": simulator.walk(60, number % len(simulator.plans)) for number in range(12)}
    return simulator.readings(tracks), simulator.truth(tracks)


def judged(name: str, model: rayfix.Model, readings: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    got = score(fixes(model, readings), truth)
    return {f"{name}, m": got["mean_m"], f"{name}, inside": got["inside_radius"]}


def with_anchor(site: Site, index: int, **keys: object) -> Site:
    data = site.model_dump()
    data["anchors"][index].update(keys)
    return Site.model_validate(data)


def links() -> Iterator[Row]:
    for name, (site, usual) in buildings().items():
        textbook = rayfix.train(site, no_survey=True, board="unix")
        for apart_db in 0, 20:
            radio = replace(usual, boards_apart_db=apart_db)
            for seed in SEEDS:
                tried = walks(Simulator(site, radio, seed))
                linked = rayfix.train(site, no_survey=True, board="unix", unlabelled=heard_links(site, radio, seed))
                yield (
                    f"{name}; {apart_db} dB apart",
                    judged("textbook", textbook, *tried) | judged("links", linked, *tried),
                )


def surveyed() -> Iterator[Row]:
    site, radio = example_site().kept_in(Path(tempfile.mkdtemp())), Radio(boards_apart_db=20)
    for seed in SEEDS:
        simulator = Simulator(site, radio, seed)
        survey, (readings, truth) = simulator.survey(2, 6), walks(simulator)
        minutes = heard_links(site, radio, seed, 120)
        first = Unlabelled.read(site, minutes.query("time < 60")).links
        plain = rayfix.train(site.kept_in(None), survey=survey)
        for name, replaced in ("as surveyed", []), ("three readers 10 dB deafer", site.anchor_ids[seed::5]):
            now, heard = (
                rows.assign(rssi=rows.rssi - 10 * rows.anchor.isin(replaced)).query("rssi >= -95")
                for rows in (readings, minutes.query("time >= 60"))
            )
            later = Unlabelled.read(site, heard).links
            write_links(site, {pair: later[pair]._replace(first_dbm=first[pair].dbm) for pair in {*later} & {*first}})
            model = rayfix.train(site, survey=survey)
            yield name, judged("survey", plain, now, truth) | judged("with links", model, now, truth)


def after_move(
    old: Site, new: Site, index: int, surveys: list[pd.DataFrame], tried: tuple[pd.DataFrame, pd.DataFrame]
) -> dict[str, float]:
    """`surveys` are from before the move and after it. No record of the old place helps the model with no key."""
    row = {}
    for label, site, survey in (
        ("old model", old, surveys[0]),
        ("no key", new, surveys[0]),
        ("moved = true", with_anchor(new, index, moved=True), surveys[0]),
        ("new survey", new, surveys[1]),
    ):
        model = rayfix.train(site, survey=survey)
        row |= judged(label, model, *tried) | {f"{label}, stated": model.expected_error_m or np.nan}
    return row


def moved() -> Iterator[Row]:
    name, (site, radio) = next(iter(buildings().items()))
    for seed in SEEDS:
        index, places = seed + 1, site.anchor_positions()[:, :2]
        x, y = places.mean(axis=0) * 1.7 - places[index] * 0.7  # to the other side
        before, after = (Simulator(one, radio, seed) for one in (site, with_anchor(site, index, x=x, y=y)))
        yield name, after_move(site, after.site, index, [before.survey(2, 6), after.survey(2, 6)], walks(after))


def exchanged() -> Iterator[Row]:
    """Real levels: after its move, a reader reports what the one furthest from it did. That one is left out."""
    site, survey, (readings, truth) = rayfix.load_site(TETAM), table(TETAM / "survey.csv"), trial(TETAM, "walks")
    places = site.anchor_positions()[:, :2]
    for index in range(0, len(places), 3):
        mover, other = site.anchors[index], site.anchors[np.hypot(*(places - places[index]).T).argmax()]
        old = site.kept_in(None).model_copy(update={"anchors": tuple(one for one in site.anchors if one != other)})
        new = with_anchor(old, at := old.anchor_ids.index(mover.id), x=other.x, y=other.y, z=other.z)
        later, now = (
            rows[rows.anchor != mover.id].replace({"anchor": {other.id: mover.id}}) for rows in (survey, readings)
        )
        yield "tetam, walks", after_move(old, new, at, [survey[survey.anchor != other.id], later], (now, truth))


def fixed() -> Iterator[Row]:
    """Real levels: the surveyed point nearest to each anchor stands for a fixed tag. Mixed gains are added."""
    for name, recording in ("tetam", "walks"), ("tetam", "still"), ("library", "still"), ("hcxy", "still"):
        site, survey = rayfix.load_site(SITES / name), table(SITES / name / "survey.csv")
        survey["floor"] = survey.get("floor", site.floor_ids[0])
        points = survey[["x", "y", "floor"]].drop_duplicates()
        chosen = [
            (np.hypot(points.x - one.x, points.y - one.y) + 99 * (points.floor != (one.floor or points.floor))).idxmin()
            for one in site.anchors
        ]
        points = points.loc[sorted(set(chosen))].assign(id=lambda rows: "fixed-" + rows.index.astype(str))
        listed = site.model_copy(update={"tags": tuple(map(Tag.model_validate, points.to_dict("records")))})
        heard = survey.merge(points).assign(tag=lambda rows: rows.id)[READING]
        textbook, (readings, truth) = rayfix.train(site, no_survey=True, board="unix"), trial(SITES / name, recording)
        for apart_db, seed in (0, 0), (20, 0), (20, 1):
            gains = np.random.default_rng(seed).uniform(-0.5, 0.5, len(site.anchors)) * apart_db
            now, linked = (
                rows.assign(rssi=(rows.rssi + rows.anchor.map(dict(zip(site.anchor_ids, gains, strict=True)))).round())
                for rows in (readings, heard)
            )
            model = rayfix.train(listed, no_survey=True, board="unix", unlabelled=linked)
            row = judged("textbook", textbook, now, truth) | judged("links", model, now, truth)
            yield f"{name}, {recording}; {apart_db} dB apart", row


def main(groups: list[str]) -> None:
    logging.getLogger("rayfix").setLevel(logging.ERROR)
    for group in (links, surveyed, moved, exchanged, fixed):
        if group.__name__ in (groups or [group.__name__]):
            names, rows = zip(*group(), strict=True)
            means = pd.DataFrame(rows, names).groupby(level=0, sort=False).mean()
            print(f"{group.__name__}\n{means.round(2).to_string()}\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
