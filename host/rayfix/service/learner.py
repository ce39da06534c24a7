"""Decide when `serve` trains by itself, on new traffic, new links or an edited site, and adopt the model."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from rayfix.errors import RayfixError
from rayfix.model.learning import can_learn, options_like
from rayfix.model.model import Model
from rayfix.service.adoption import Adoption
from rayfix.service.jobs import Jobs, Report
from rayfix.service.model_store import ModelFile, site_changes, trained_on
from rayfix.service.traffic import TrafficStore
from rayfix.service.training import Training
from rayfix.site.links import links_revision
from rayfix.site.store import SiteFile
from rayfix.surveying.file import SurveyFile
from rayfix.surveying.recorder import Recorder

logger = logging.getLogger(__name__)

RETURN_PAUSE_S = 7 * 86_400


@dataclass(frozen=True)
class Pace:
    round_periods: int = 120
    """Readings become traffic this often."""
    first_wait_s: float = 120.0
    """After a start, or a change by the user. It doubles with each attempt."""
    longest_wait_s: float = 6 * 3600.0
    least_walk_s: float = 60.0
    """Of new walking, for an attempt before the longest wait is over."""
    niceness: int = 19


@dataclass(frozen=True)
class Learning:
    state: Literal["off", "blocked", "paused", "gathering", "training"]
    message: str
    walked_s: float
    fraction: float | None = None


class Learner:
    """One thread calls `review` again and again, then `close`. Any may call the rest."""

    def __init__(
        self,
        sites: SiteFile,
        survey: SurveyFile,
        recorder: Recorder,
        models: ModelFile,
        changes: Callable[[], list[str]],
        traffic: TrafficStore,
        adoption: Adoption,
        jobs: Jobs,
        pace: Pace,
    ) -> None:
        self._sites, self._survey, self._recorder, self._models = sites, survey, recorder, models
        self._changes, self._traffic, self._adoption, self._jobs, self._pace = changes, traffic, adoption, jobs, pace
        self._attempts = Jobs()
        """Apart from the user's jobs, which never wait for one."""
        self._better: Model | None = None
        """A model that waits to be adopted."""
        self._basis: object = None
        """What the user controls. The wait starts again when it changes."""
        self._known_hash: str | None = None
        self._is_asked = False
        self._outcome = ""
        """Why the latest attempt changed nothing."""
        self._start_over()

    def status(self) -> Learning:
        attempt, walked_s = self._attempts.latest, self._traffic.walked_s
        if not self._sites.site.learning:
            return Learning("off", "Nothing is gathered or learnt.", walked_s)
        if not self._jobs.is_busy() and (obstacle := self._obstacle()):  # a flash takes the gateway away for a while
            return Learning("blocked", f"It can't learn now: {obstacle}.", walked_s)
        if attempt and attempt.state == "running":
            return Learning("training", attempt.message, walked_s, attempt.fraction)
        if self._is_asked or self._better:
            return Learning("training", "Waiting for its turn", walked_s)
        if self._is_paused():
            return Learning("paused", "After a return to the previous model, it adopts none for a week.", walked_s)
        return Learning("gathering", self._traffic.problem or self._outcome or self._plan(), walked_s)

    def will_retrain(self) -> bool:
        """Return whether it is about to replace a model that an edit of the site has put out of date."""
        return self._is_outdated() and not self._outcome and self.status().state in ("gathering", "training")

    def learn_now(self) -> Learning:
        """Skip the wait, and end any pause."""
        if (status := self.status()).state in ("off", "blocked"):
            raise RayfixError("learning is switched off" if status.state == "off" else status.message)
        self._traffic.save()
        if not (self._traffic.path.exists() or links_revision(self._sites.site) or self._is_outdated()):
            raise RayfixError("there is no traffic yet: carry a tag about for a few minutes")
        self._models.forget_return()
        self._is_asked = True
        return self.status()

    def review(self) -> None:
        """Start an attempt or an adoption if one is due, and end an attempt that the user has overtaken."""
        if self._jobs.is_busy() or self._recorder.recording():
            self._attempts.cancel()
            return
        site, model = self._sites.site, self._models.current()
        basis, model_hash = (trained_on(site), self._survey.revision, site.learning), model.hash if model else None
        if basis != self._basis or model_hash != self._known_hash:
            self._attempts.cancel()
            self._basis, self._known_hash = basis, model_hash
            self._start_over()
        if self._attempts.is_busy() or not (self._better or self._is_asked or self._is_due()):
            return
        if not site.learning or self._is_paused() or self._obstacle():
            return
        if better := self._better:
            with suppress(RayfixError):  # a user's job may have just begun
                self._jobs.start("adopt", partial(self._adopt, better))
        else:
            self._start_training(model)

    def close(self) -> None:
        self._attempts.cancel()

    def _start_over(self) -> None:
        self._better, self._outcome = None, ""
        self._wait_s, self._tried_at, self._tried_walk_s = self._pace.first_wait_s, time.monotonic(), -math.inf
        self._tried_links: int | None = None

    def _is_due(self) -> bool:
        waited_s, pace = time.monotonic() - self._tried_at, self._pace
        if waited_s >= self._wait_s and (self._is_outdated() or self._new_links()):
            return True
        has_walked = self._traffic.gathered_s - self._tried_walk_s >= pace.least_walk_s
        return waited_s >= (self._wait_s if has_walked else pace.longest_wait_s) and self._traffic.path.exists()

    def _is_outdated(self) -> bool:
        return bool((model := self._models.current()) and site_changes(model.site, self._sites.site))

    def _new_links(self) -> int | None:
        """Return the revision of the site's links, unless an attempt has had them."""
        return None if (revision := links_revision(self._sites.site)) == self._tried_links else revision

    def _plan(self) -> str:
        if self._is_outdated():
            return "It trains again once the site has been left alone for a few minutes."
        return "It learns as tags move about." if self._models.current() else "It trains soon after tags are heard."

    def _is_paused(self) -> bool:
        return time.time() < self._models.returned_at() + RETURN_PAUSE_S

    def _obstacle(self) -> str | None:
        model = self._models.current()
        if self._sites.problem or self._models.problem:
            return "the site or the model can't be read"
        if model and not can_learn(model):
            return f"only the default method's tracker learns, and this model is {model.locator.name or model.method}"
        # Only the user knows when a survey is complete. A model that had none goes on without one.
        if model and model.survey_digest and (not self._survey.revision or self._changes() == ["survey"]):
            return "the survey isn't the one that the model was trained on. Train it again"
        return self._adoption.obstacle()

    def _start_training(self, model: Model | None) -> None:
        site, links = self._sites.site, self._new_links()
        start: Model | dict[str, Any]
        if model:
            start = options_like(site, model) if self._is_outdated() else model
        else:
            start = self._models.options(site, bool(self._survey.revision), self._adoption.place())
        training = Training(self._sites.folder, start, self._traffic.path, self._pace.niceness, bool(links))
        self._attempts.start("learn", partial(self._train, training, links), training.cancel)
        self._is_asked = False

    def _train(self, training: Training, links: int | None, report: Report) -> str:
        walk_s = self._traffic.gathered_s
        try:
            self._traffic.save()
            if self._traffic.problem:
                raise RayfixError(self._traffic.problem)
            model = training.run(report)
            if _may_replace(self._models.current(), model):
                self._better = model
            self._tried_links = links or self._tried_links
            self._outcome = "" if self._better else "The latest attempt gave no better model."
        except Exception as error:  # whatever it is, the next attempt must wait its turn
            if self._attempts.is_cancelled:
                raise
            self._note_failure("It couldn't learn", error)
        self._tried_at, self._tried_walk_s = time.monotonic(), walk_s
        self._wait_s = min(2 * self._wait_s, self._pace.longest_wait_s)
        return self._outcome

    def _adopt(self, model: Model, report: Report) -> str:
        self._better = None
        try:
            message = self._adoption.adopt(model, report)
        except Exception as error:
            self._note_failure("It couldn't adopt a better model", error)
            self._wait_s = self._pace.longest_wait_s  # each try stops the gateway
            raise
        self._known_hash, lesson = model.hash, model.locator.lesson
        logger.info("%s", " ".join([message, *(change.message for change in (lesson.changes if lesson else ()))]))
        return message

    def _note_failure(self, what: str, error: Exception) -> None:
        if (outcome := f"{what}: {error}") != self._outcome:
            logger.warning("%s", outcome.replace("It", "The server", 1))
        self._outcome = outcome


def _may_replace(current: Model | None, new: Model) -> bool:
    """Return whether the model is another, and has learnt from traffic if the current one has."""
    return not current or (new.hash != current.hash and bool(new.locator.lesson or not current.locator.lesson))
