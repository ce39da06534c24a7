"""The whole path on the example site: simulate, train, flash, monitor and score."""

import contextlib
import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rayfix.deploy.flashing import flash_model
from rayfix.device.emulator import can_emulate, virtual_board
from rayfix.evaluation.figures.maps import tracks
from rayfix.evaluation.figures.style import house_style, line_styles, save
from rayfix.evaluation.scoring import pair, score
from rayfix.evaluation.splits import describe_truth
from rayfix.evaluation.statistics import summarise
from rayfix.files import replacing
from rayfix.methods import find_method
from rayfix.model.model import Model
from rayfix.model.training import train
from rayfix.progress import progress_bar
from rayfix.radio.example import write_example_site
from rayfix.records import Fix, Record
from rayfix.site.survey import find_trials
from rayfix.sources import LogOptions, SourceOptions, open_session

logger = logging.getLogger(__name__)

MODEL_FILE = "model.rayfix"
LOG_FILE = "demo.db"
PICTURE_FILE = "tracks.png"
TRIAL = "walks"


@dataclass(frozen=True)
class Outcome:
    where: str
    fixes: int
    mean_m: float
    p90_m: float
    zone_hit: float


def prepare(folder: Path, method: str) -> Model:
    """Write the simulated site and a model of it."""
    find_method(method)
    site = write_example_site(folder)
    logger.info("Simulated a survey and walks in %d rooms with %d readers", len(site.zones), len(site.anchors))
    with progress_bar() as progress:
        model = train(site, method, progress=progress)
    model.save(folder / MODEL_FILE)
    logger.info("Trained %s on the survey", method)
    return model


def follow_walks(folder: Path, model: Model, on_host: bool) -> Outcome:
    """Replay the walks through a gateway, score what it says, and draw it."""
    trial = next(trial for trial in find_trials(model.site.kept_in(folder)) if trial.name == TRIAL)
    obstacle = "--on-host was given" if on_host else _why_not_on_a_board(model)
    records: list[Record] = []
    with contextlib.ExitStack() as stack:
        if obstacle:
            logger.info("Running the gateway's logic on the host, not on MicroPython: %s", obstacle)
            source = SourceOptions(on_host=folder / MODEL_FILE, replay=trial.readings_path)
        else:
            port = flash_model(folder / MODEL_FILE, stack.enter_context(virtual_board()))
            source = SourceOptions(ports=[port], replay=trial.readings_path)
        logger.info("Replaying the walks")
        open_session(source, LogOptions(folder / LOG_FILE), subscribers=[records.extend]).run()

    fixes = pd.DataFrame([record for record in records if isinstance(record, Fix)])
    errors = score(model.site, pair(model.site, describe_truth(model.site, trial.read(model.site)[1]), fixes))
    errors = errors.assign(split=TRIAL, method=model.method, arithmetic="integer" if model.program else "float")
    table = summarise(errors)
    mean_m, p90_m, zone_hit = table.iloc[0][["mean_m", "p90_m", "zone_hit"]]
    with house_style(), replacing(folder / PICTURE_FILE) as draft:
        title = f"Simulated walks: mean error {mean_m:.2f} m"
        save(tracks(title, model.site, errors, table, line_styles([model.method])), draft, "png")
    return Outcome("the host" if obstacle else "a virtual MicroPython gateway", len(fixes), mean_m, p90_m, zone_hit)


def _why_not_on_a_board(model: Model) -> str | None:
    if model.program is None:
        return f"{model.method} has no integer program"
    if not can_emulate():
        return "no suitable one was found. On x86-64, `conda install -c conda-forge micropython` gives one"
    return None
