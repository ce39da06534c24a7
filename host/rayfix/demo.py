"""The whole path on the example site: simulate, train, learn, flash, monitor and score."""

import contextlib
import logging
from collections.abc import Iterator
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
from rayfix.methods.learning.traffic import Traffic
from rayfix.model.learning import relearn
from rayfix.model.model import Model
from rayfix.model.training import train
from rayfix.progress import progress_bar
from rayfix.radio.example import write_example_site
from rayfix.radio.simulator import Simulator
from rayfix.records import Fix, Record
from rayfix.site.loading import TRAFFIC_FILE
from rayfix.site.survey import Trial, find_trials
from rayfix.sources import LogOptions, SourceOptions, open_session

logger = logging.getLogger(__name__)

MODEL_FILE = "model.rayfix"
LOG_FILE = "demo.db"
PICTURE_FILE = "tracks.png"
TRIAL = "walks"
LEARNING_METHODS = ("auto", "tracker")
SPEEDS_M_S = (0.6, 0.7, 0.8, 0.9, 1.0)
"""One for each of the people who walk about."""
WALK_MINUTES = (1, 2, 4)


@dataclass(frozen=True)
class Outcome:
    where: str
    fixes: int
    mean_m: float
    p90_m: float
    zone_hit: float


def prepare(folder: Path, method: str) -> Model:
    """Write the simulated site and a model of it. A method that learns starts with no survey."""
    find_method(method)
    site = write_example_site(folder)
    (folder / TRAFFIC_FILE).unlink(missing_ok=True)  # an earlier demo's
    logger.info("Simulated %d rooms with %d readers", len(site.zones), len(site.anchors))
    with progress_bar() as progress:
        model = train(site, method, no_survey=method in LEARNING_METHODS, progress=progress)
    model.save(folder / MODEL_FILE)
    logger.info("Trained %s %s", method, "on a simulated survey" if model.survey_digest else "with no survey")
    return model


def learn_from_walkers(folder: Path, model: Model) -> Iterator[tuple[int, Model]]:
    """Let people walk about, and learn as `serve` does. Yield the minutes so far, and the best model by then."""
    site, path = model.site.kept_in(folder), folder / TRAFFIC_FILE
    simulator, kept, minutes = Simulator(site), None, 0
    for more in WALK_MINUTES:
        tracks = {f"at-{speed}": simulator.walk(60 * more, speed_m_s=speed, pause_s=8) for speed in SPEEDS_M_S}
        new = Traffic.of(site, simulator.readings(tracks))
        kept, minutes = kept.followed_by(new, site) if kept else new, minutes + more
        kept.save(path)
        with progress_bar() as progress:
            model = relearn(site, model, path, progress) or model
        model.save(folder / MODEL_FILE)
        yield minutes, model


def mean_error_m(folder: Path, model: Model) -> float:
    """Score a model on the trial's walks, which nothing learns from."""
    return float(_errors(folder, model, model.locate(_trial(folder, model).readings_path))["error_m"].mean())


def follow_walks(folder: Path, model: Model, on_host: bool) -> Outcome:
    """Replay the walks through a gateway, score what it says, and draw it."""
    trial = _trial(folder, model)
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
    errors = _errors(folder, model, fixes)
    errors = errors.assign(split=TRIAL, method=model.method, arithmetic="integer" if model.program else "float")
    table = summarise(errors)
    mean_m, p90_m, zone_hit = table.iloc[0][["mean_m", "p90_m", "zone_hit"]]
    with house_style(), replacing(folder / PICTURE_FILE) as draft:
        title = f"Simulated walks: mean error {mean_m:.2f} m"
        save(tracks(title, model.site, errors, table, line_styles([model.method])), draft, "png")
    return Outcome("the host" if obstacle else "a virtual MicroPython gateway", len(fixes), mean_m, p90_m, zone_hit)


def _trial(folder: Path, model: Model) -> Trial:
    return next(trial for trial in find_trials(model.site.kept_in(folder)) if trial.name == TRIAL)


def _errors(folder: Path, model: Model, fixes: pd.DataFrame) -> pd.DataFrame:
    truth = describe_truth(model.site, _trial(folder, model).read(model.site)[1])
    return score(model.site, pair(model.site, truth, fixes))


def _why_not_on_a_board(model: Model) -> str | None:
    if model.program is None:
        return f"{model.method} has no integer program"
    if not can_emulate():
        return "no suitable one was found. On x86-64, `conda install -c conda-forge micropython` gives one"
    return None
