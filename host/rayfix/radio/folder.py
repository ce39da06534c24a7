"""Write a site folder whose survey and trials are simulated."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from rayfix.errors import RayfixError
from rayfix.radio.movement import Track, stand
from rayfix.radio.simulator import Radio, Simulator
from rayfix.site.editing import save_site
from rayfix.site.links import split_links, write_links
from rayfix.site.loading import LINKS_FILE, SITE_FILE, SURVEY_FILE, load_site
from rayfix.site.moves import note_places
from rayfix.site.readings import read_readings
from rayfix.site.schema import Site
from rayfix.site.survey import TRUTH_SUFFIX
from rayfix.site.tables import writing_tables


@dataclass(frozen=True)
class Experiment:
    """What is recorded. Walks and still points are shared out between the floors."""

    spacing_m: float = 2.0
    dwell_s: float = 20.0
    """How long a tag stands at each point, in the survey and in the trial `still`."""
    interval_s: float = 0.5
    walks: int = 8
    walk_s: float = 60.0
    speed_m_s: float = 1.0
    still_points: int = 20
    """They stand at the same time, and this many fit the default model's gateway."""
    links: bool = False
    """Whether the anchors hear each other for a minute."""


def simulate_site(
    site: Site, folder: Path, experiment: Experiment | None = None, radio: Radio | None = None, seed: int = 0
) -> Site:
    """Write site.toml, survey.csv and the trials `walks` and `still`, and return the new site."""
    experiment = experiment or Experiment()
    simulator = Simulator(site, radio, seed)
    _check_holds_nothing_real(folder)
    tables = {SURVEY_FILE: simulator.survey(experiment.spacing_m, experiment.dwell_s, experiment.interval_s)}
    trials = _trials(simulator, experiment)
    for name, tracks in trials.items():
        if tracks:
            tables[f"{name}.csv"] = simulator.readings(tracks, experiment.interval_s)
            tables[name + TRUTH_SUFFIX] = simulator.truth(tracks)

    # The tables appear last, so that simulated readings never lie in a folder that doesn't say what they are.
    with writing_tables(folder, tables):
        _copy_plans(site, folder)
        written = save_site(folder, site.model_copy(update={"simulated": True}))
        for name in trials:
            for stale in (f"{name}.csv", name + TRUTH_SUFFIX):
                (folder / stale).unlink(missing_ok=True)
    (folder / LINKS_FILE).unlink(missing_ok=True)
    if experiment.links:
        write_links(written, split_links(written, read_readings(simulator.links(), site.anchor_ids))[0])
    note_places(written, is_new_survey=True)
    return written


def _trials(simulator: Simulator, experiment: Experiment) -> dict[str, dict[str, Track]]:
    floors = len(simulator.plans)
    walks = {
        f"walk-{number + 1}": simulator.walk(experiment.walk_s, number % floors, experiment.speed_m_s)
        for number in range(experiment.walks)
    }
    still = {}
    for number in range(experiment.still_points):
        plan = simulator.plans[number % floors]
        still[f"point-{number + 1}"] = stand(plan.random_points(1, simulator.rng)[0], experiment.dwell_s, plan.floor)
    return {"walks": walks, "still": still}


def _check_holds_nothing_real(folder: Path) -> None:
    is_free = load_site(folder).simulated if (folder / SITE_FILE).exists() else not any(folder.glob("[!.]*.csv"))
    if not is_free:
        raise RayfixError(f"{folder} holds a site or readings that aren't simulated: name a new folder with -o")


def _copy_plans(site: Site, folder: Path) -> None:
    if site.folder is None or site.folder.resolve() == folder.resolve():
        return
    for image in (site.folder / Path(floor.plan.image).name for floor in site.floors if floor.plan):
        if image.is_file():
            shutil.copy(image, folder)
