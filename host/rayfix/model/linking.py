"""Train a model again with the links as they are now."""

import numpy as np

from rayfix.methods.base import Progress
from rayfix.methods.tracker.locator import Tracker
from rayfix.model.model import Model
from rayfix.model.training import train
from rayfix.site.schema import Site


def relinked(site: Site, current: Model, progress: Progress) -> Model | None:
    """Return a model that is trained as `current` was, if the links give it another map.

    One that has learnt from traffic knows more than links tell. They reach it when it next learns, and is judged.
    """
    if not isinstance(old := current.locator, Tracker) or old.lesson:
        return None
    tags, no_survey = max(current.tags, len(site.tags)), current.survey_digest is None
    model = train(site, current.method, no_survey=no_survey, progress=progress, board=current.board, tags=tags)
    new = model.locator
    return model if isinstance(new, Tracker) and not np.array_equal(new.model.map.dbm, old.model.map.dbm) else None
