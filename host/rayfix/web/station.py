"""Everything behind the API: the site, the model, the gateways, and the subscribers to their records."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rayfix.alerts.past import recall
from rayfix.alerts.watcher import Watcher
from rayfix.enrolment.enrolling import send_tags
from rayfix.enrolment.nearby import Nearby
from rayfix.errors import RayfixError
from rayfix.inputs.bridge import Bridge
from rayfix.live.session import Session
from rayfix.live.state import Present
from rayfix.log.history import History
from rayfix.model.model import Model
from rayfix.outputs.webhook import Webhook, open_webhook
from rayfix.records import Alert, Record, Subscriber
from rayfix.service.jobs import Jobs
from rayfix.service.model_store import ModelFile
from rayfix.site.schema import Site
from rayfix.site.secrets import Secrets
from rayfix.site.store import SiteFile
from rayfix.sources import LogOptions, SourceOptions
from rayfix.surveying.file import SurveyFile
from rayfix.surveying.overview import Overseer
from rayfix.surveying.recorder import Recorder
from rayfix.web.feed import Feed
from rayfix.web.stream import Broadcast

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
    ) -> None:
        if source.on_host and (source.ports or model):
            raise RayfixError("--on-host names the model and runs it here: leave out --port and --model")
        self.sites = SiteFile(folder)
        self.secrets = Secrets(self.sites.folder)
        self.models = ModelFile(source.on_host or model, self.sites.folder)
        self.feed = Feed(source, log, self.sites, self.models, self._prepare)
        self.survey = SurveyFile(self.sites.folder)
        self.overseer = Overseer(self.survey)
        self.recorder = Recorder(self.survey, lambda: self.sites.site)
        self.watcher = Watcher(self.sites.site, self.feed.publish)
        self.history, self.present, self.jobs, self.events = History(log.path), Present(), Jobs(), Broadcast()
        self._subscribers: list[Subscriber] = [self.present, self.watcher, self.recorder, self.events, _log_alerts]
        self._subscribers += subscribers
        self._survey_revision = self.survey.revision
        self._replaying = source.replay is not None
        self.bridge = Bridge(source.mqtt, self.sites.site, patient=not self._replaying) if source.mqtt else None
        self.webhook: Webhook | None = None
        self.logged_tags: set[str] = set()
        self.erasures = 0
        """How often a tag has gone from the log, so that an open page can tell."""
        self._log, self._log_inode = log.path, 0
        self._stopping = threading.Event()

    @contextmanager
    def running(self) -> Iterator["Station"]:
        with ExitStack() as stack:
            if webhook := open_webhook(self.site, self._log):
                self.webhook = webhook
                self._subscribers.append(webhook)
                stack.callback(webhook.close)
            if self.bridge:
                stack.callback(self.bridge.close)
            self.watcher.follow(self.site, self.running_model())
            self.feed.open()
            self._forget_erased()
            if not self._replaying:
                self.watcher.resume(recall(self._log, self.site, time.time()))
                self._expect_gateways(self.feed.session)
            self.feed.start()
            stack.callback(self.feed.stop)
            ticker = threading.Thread(target=self._keep_house, name="station", daemon=True)
            ticker.start()
            stack.callback(ticker.join)
            stack.callback(self._stopping.set)
            yield self

    @property
    def site(self) -> Site:
        return self.sites.current()[0]

    def running_model(self) -> Model | None:
        """Return the model that made the fixes, as far as is known: none if the gateways all run others."""
        model, hashes = self.models.current(), [run.model for run in self.present.runs()]
        return model if model and (model.hash in hashes or not hashes) else None

    def survey_revision(self) -> str:
        """It stands still during a countdown, when the file changes too often to be worth reading."""
        recording = self.recorder.recording()
        if recording is None or recording.ends is None:
            self._survey_revision = self.survey.revision
        return self._survey_revision

    def changes_since_training(self) -> list[str]:
        return self.models.changes(self.site, self.survey, self.survey_revision())

    def _prepare(self, session: Session, site: Site) -> None:
        self.present.disconnect()
        self._expect_gateways(session)
        self.nearby = Nearby(session)
        for subscriber in self._subscribers:
            session.subscribe(subscriber)
        if self.bridge:
            self.bridge.attach(session, site)
        try:
            send_tags(session, site)
        except RayfixError as error:
            logger.warning("The gateway keeps its old list of tags: %s", error)

    def _expect_gateways(self, session: Session) -> None:
        remote = [self.sites.site.name] if self.bridge else []
        self.watcher.begin_session([*self.feed.ports.named_gateways(), *(one.name for one in session.sources), *remote])

    def _keep_house(self) -> None:
        while not self._stopping.wait(TICK_S):
            try:
                self.feed.review()
                self.models.look_for([run.model for run in self.present.runs() if run.model])
                with suppress(RayfixError, OSError):  # the log's writer tells of its troubles
                    self._forget_erased()
                self.watcher.follow(self.site, self.running_model())
                self.present.forget_old(time.time())
            except Exception as error:  # better to end, and be restarted, than to serve on with no alerts
                self.feed.failure = error

    def _forget_erased(self) -> None:
        """What `rayfix erase` or retention has taken out of the log mustn't live on in memory."""
        before, self.logged_tags = self.logged_tags, self.history.tags()
        inode_before, self._log_inode = self._log_inode, self._log.stat().st_ino
        if self._log_inode != inode_before:  # the log was moved away for a new one, which ends no alert
            return
        for tag in before - self.logged_tags:
            self.present.forget(tag)
            self.watcher.forget(tag)
            if self.webhook:
                self.webhook.forget(tag)
            self.erasures += 1


def _log_alerts(records: list[Record]) -> None:
    """Not those about tags: the system's journal would keep them past erasing and retention."""
    for record in records:
        if isinstance(record, Alert) and record.tag is None:
            logger.warning("%s: %s", "alert" if record.active else "alert over", record.message)
