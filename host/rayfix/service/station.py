"""What `serve` keeps running: one session, the stores of the site and the model, the survey, and jobs."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from rayfix.enrolment.enrolling import TagSender
from rayfix.enrolment.nearby import Nearby
from rayfix.errors import RayfixError
from rayfix.inputs.readings import Intake
from rayfix.live.state import LiveState
from rayfix.log.forgetting import erase_tag
from rayfix.log.history import History
from rayfix.model.model import Model
from rayfix.outputs.event_stream import EventStream
from rayfix.records import Subscriber
from rayfix.service.adoption import Adoption
from rayfix.service.alerting import raise_alerts
from rayfix.service.jobs import Jobs
from rayfix.service.learner import Learner, Pace
from rayfix.service.metrics import Metrics
from rayfix.service.model_store import ModelFile
from rayfix.service.ports import GatewayPorts
from rayfix.service.supervisor import Supervisor
from rayfix.service.traffic import TrafficStore
from rayfix.site.moves import note_places
from rayfix.site.schema import Site
from rayfix.site.secrets import Secrets
from rayfix.site.store import SiteFile
from rayfix.sources import LogOptions, SourceOptions, wire_session
from rayfix.surveying.file import SurveyFile
from rayfix.surveying.overview import Overseer
from rayfix.surveying.recorder import Recorder

logger = logging.getLogger(__name__)

TICK_S = 0.5


class Station:
    def __init__(
        self,
        folder: Path,
        source: SourceOptions,
        log: LogOptions,
        model: Path | None = None,
        subscribers: Sequence[Subscriber] = (),
        pace: Pace | None = None,
    ) -> None:
        if source.on_host and model:
            raise RayfixError("--on-host names the model and runs it here: leave out --model")
        self.sites = SiteFile(folder)
        self.secrets = Secrets(self.sites.folder)
        self.models = ModelFile(source.on_host or model, self.sites.folder)
        self.survey = SurveyFile(self.sites.folder)
        self.overseer = Overseer(self.survey)
        self.recorder = Recorder(self.survey, lambda: self.sites.site)
        self.history, self.jobs, self.events = History(log.path), Jobs(), EventStream()
        self.supervisor = Supervisor(source, GatewayPorts(source, self.history), self.models)
        self.failure: BaseException | None = None
        """Why it has ended, if it wasn't asked to."""
        self.logged_tags: set[str] = set()
        self.erasures = 0
        """How often a tag has gone from the log, so that an open page can tell."""
        self.true_errors: list[tuple[float, float]] = []
        """Only the demo knows them: the seconds of walking that each model learnt from, and its mean error."""
        self._source, self._log, self._subscribers, self._pace = source, log, subscribers, pace or Pace()
        self._survey_revision, self._log_inode, self._logged_erasures = self.survey.revision, 0, 0
        self._stopping = threading.Event()

    @contextmanager
    def running(self) -> Iterator["Station"]:
        site, source = self.site, self._source
        with suppress(RayfixError):  # a site that can't be written is still served
            note_places(site)
        with ExitStack() as stack:
            sources = self.supervisor.open(site)
            for one in sources:
                stack.callback(one.close)
            self.session = session = wire_session(sources, source, self._log, site, retry=not source.replay)
            self.watcher = raise_alerts(session, source, self._log.path, tell_of_tags=False)
            self.nearby = Nearby(session)
            self.intake = Intake(session, "HTTP")
            self.metrics = Metrics(session, self.watcher, self.models, self._log.path)
            self.traffic = TrafficStore(self.sites.folder, session.state, self._pace.round_periods)
            self.adoption = Adoption(self.models, self.supervisor, session)
            self.learner = Learner(
                self.sites, self.survey, self.recorder, self.models, self.changes_since_training,
                self.traffic, self.adoption, self.jobs, self._pace,
            )  # fmt: skip
            session.add_output(self.traffic)
            session.add_output(self.events)
            session.add_output(self.metrics)
            session.subscribe(self.recorder)
            for subscriber in self._subscribers:
                session.subscribe(subscriber)
            self.watcher.follow_model(self.running_model())
            self._forget_erased()
            self.tag_sender = TagSender(session)
            self.supervisor.start(session, partial(_send_tags, self.tag_sender), site)
            stack.callback(self.supervisor.close)
            stack.callback(self.learner.close)
            stack.callback(self._finish_adopting)
            for work, stop in (session.run, session.stop), (self._keep_house, self._stopping.set):
                thread = threading.Thread(target=self._work, args=[work], daemon=True)
                thread.start()
                stack.callback(thread.join)
                stack.callback(stop)
            stack.callback(self.jobs.cancel)
            yield self

    @property
    def site(self) -> Site:
        return self.sites.current()[0]

    @property
    def state(self) -> LiveState:
        return self.session.state

    def running_model(self) -> Model | None:
        """Return the model that made the fixes, as far as is known: none if the gateways all run others."""
        model, hashes = self.models.current(), [run.model for run in self.state.equipment.runs()]
        return model if model and (model.hash in hashes or not hashes) else None

    def survey_revision(self) -> str:
        """Return the survey's revision, cached during a timed recording, when the file changes all the time."""
        recording = self.recorder.recording()
        if recording is None or recording.ends is None:
            self._survey_revision = self.survey.revision
        return self._survey_revision

    def changes_since_training(self) -> list[str]:
        return self.models.changes(self.site, self.survey, self.survey_revision())

    def erase(self, tag: str) -> int:
        """Erase a tag from the log, with all that was on its way there. Return how many records there were."""
        self.state.site = self.site
        self.session.publish()  # if it has just left the list, its alerts end now
        self._forget(tag)
        return erase_tag(self._log.path, tag)

    def _work(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:  # better to end, and be restarted, than to serve on with no alerts
            self.failure = error

    def _keep_house(self) -> None:
        while not self._stopping.wait(TICK_S):
            self.state.site = site = self.site
            self.supervisor.review(site)
            if not self.jobs.is_busy():
                self.models.look_for([run.model for run in self.state.equipment.runs() if run.model])
            with suppress(RayfixError, OSError):  # the log's writer tells of its errors
                self._forget_erased()
            self.watcher.follow_model(self.running_model())
            self.learner.review()

    def _finish_adopting(self) -> None:
        """Wait for a change of model, or the gateway might be left stopped, or with another than the file's."""
        if (job := self.jobs.latest) and job.name in ("adopt", "return"):
            self.jobs.wait()

    def _forget_erased(self) -> None:
        """Drop from memory the tags that `rayfix erase` or retention has taken out of the log."""
        inode_before, self._log_inode = self._log_inode, self._log.path.stat().st_ino
        before, self.logged_tags = self.logged_tags, self.history.tags()
        erasures_before, self._logged_erasures = self._logged_erasures, self.history.erasures()
        if self._log.path.stat().st_ino != inode_before:  # the log was moved away for a new one, which ends no alert
            return
        for tag in (gone := before - self.logged_tags):
            self._forget(tag)
        # A tag that is still heard may be back in the log already.
        self.erasures += bool(gone or self._logged_erasures != erasures_before)

    def _forget(self, tag: str) -> None:
        self.session.forget(tag)
        self.session.call(partial(self.watcher.forget, tag))
        self.session.flush()


def _send_tags(sender: TagSender, site: Site) -> None:
    try:
        sender.send(site)
    except RayfixError as error:
        logger.warning("The gateway keeps its old list of tags: %s", error)
