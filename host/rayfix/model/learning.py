"""Train a model again with newer links and traffic, and keep the new one only if it is better."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from rayfix.errors import RayfixError
from rayfix.methods.base import Progress, no_progress
from rayfix.methods.learning.choosing import informative
from rayfix.methods.learning.judging import is_better
from rayfix.methods.learning.scans import Scans
from rayfix.methods.learning.traffic import Traffic
from rayfix.methods.tracker.locator import Tracker
from rayfix.model.model import Model
from rayfix.model.training import load_samples, train
from rayfix.site.schema import Site

HELD_OUT = 4
"""One new stretch in this many judges what the others taught."""
FEWEST_JUDGES = 2


def can_learn(model: Model) -> bool:
    return isinstance(model.locator, Tracker) and model.locator.has_position


def options_like(site: Site, model: Model) -> dict[str, Any]:
    """Return the options of `train` that give a model of the same kind, with room for today's tags."""
    tags = max(model.tags, len(site.tags))
    return {"method": model.method, "no_survey": model.survey_digest is None, "board": model.board, "tags": tags}


def relink(site: Site, current: Model, progress: Progress = no_progress) -> Model | None:
    """Return a model like `current`, if today's links give it another map.

    One that has learnt from traffic knows more than links tell. They reach it when it next learns, and is judged.
    """
    if not isinstance(old := current.locator, Tracker) or old.lesson:
        return None
    model = train(site, progress=progress, **options_like(site, current))
    new = model.locator
    return model if isinstance(new, Tracker) and not np.array_equal(new.model.map.dbm, old.model.map.dbm) else None


def relearn(site: Site, current: Model, kept: Path, progress: Progress = no_progress) -> Model | None:
    """Return a model like `current`, if it does better on traffic that neither has seen."""
    assert isinstance(current.locator, Tracker)
    if current.survey_digest is not None and load_samples(site)[1].digest() != current.survey_digest:
        raise RayfixError("the model wasn't trained on the site's survey as it is now: train it again")
    traffic, lesson = Traffic.of(site, kept), current.locator.lesson
    unseen = np.flatnonzero(~np.isin(traffic.checksums, lesson.stretches if lesson else []))
    if len(judges := unseen[::-HELD_OUT]) < FEWEST_JUDGES:
        return None
    with TemporaryDirectory() as folder:
        traffic[np.delete(np.arange(len(traffic)), judges)].save(rest := Path(folder) / kept.name)
        model = train(site, progress=progress, unlabelled=rest, **options_like(site, current))
    if not (isinstance(model.locator, Tracker) and model.locator.lesson):
        return None
    if current.site.anchor_ids != site.anchor_ids:
        return model  # it has beaten the unlearnt model of these anchors, and the current one is of others
    old, new = current.locator.model.map, model.locator.model.map
    held_out = informative(site, new, traffic[np.sort(judges)])
    return model if len(held_out) >= FEWEST_JUDGES and is_better(site, old, [(new, Scans.of(held_out))]) else None
