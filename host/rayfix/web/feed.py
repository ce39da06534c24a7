"""Keep a session open for as long as the server runs: through a missing board, a flash, and a changed site."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Literal

from rayfix.device import lending
from rayfix.device.ports import NoBoardError
from rayfix.errors import RayfixError
from rayfix.live.session import Session
from rayfix.log.history import History
from rayfix.records import Contact, Record, Run
from rayfix.service.model_store import ModelFile
from rayfix.site.schema import Site
from rayfix.site.store import SiteFile
from rayfix.sources import LogOptions, SourceOptions, open_session
from rayfix.web.gateway_ports import GatewayPorts

logger = logging.getLogger(__name__)

RETRY_S = 3.0
LOG_RETRY_S = 0.5
LONGEST_RETRY_S = 120.0
"""Calling a board restarts it, so one that doesn't answer as a gateway is called less and less often."""


@dataclass(frozen=True)
class Plan:
    """What a session is opened with. With no `source` it has no gateway, but ages the log and takes alerts."""

    source: SourceOptions | None = None
    depends_on: object = None
    idle_state: Literal["absent", "flashing", "finished"] = "absent"
    reason: str = ""


class Feed:
    def __init__(
        self,
        source: SourceOptions,
        log: LogOptions,
        sites: SiteFile,
        models: ModelFile,
        prepare: Callable[[Session, Site], None],
    ) -> None:
        """`prepare` is given each new session before it runs."""
        self.failure: BaseException | None = None
        """Why the feed has ended, if it wasn't asked to."""
        self._source, self._log, self._sites, self._models, self._prepare = source, log, sites, models, prepare
        self.ports = GatewayPorts(source, History(log.path))
        self._lock = threading.RLock()
        self._stopping = False
        self._replayed = False
        self._trouble, self._retry_at, self._retry_s = "", 0.0, RETRY_S
        self._thread = threading.Thread(target=self._keep_running, name="feed", daemon=True)

    def open(self) -> None:
        """Raise what a retry wouldn't cure, such as a port in use or a file that is no log."""
        if self._source.replay:
            self._source = self._with_ports()
        try:
            self._open(self._next_plan())
        except NoBoardError as error:
            if self._source.replay:
                raise
            self._open_after(error)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            self.session.stop()
        self._thread.join()

    def review(self) -> None:
        """End the session if another is called for. A replay is left to finish."""
        with self._lock:
            if not (self.plan.source and self.plan.source.replay) and self._next_plan() != self.plan:
                self.session.stop()

    def publish(self, record: Record) -> None:
        self.session.publish(record)

    def runs_on_host(self) -> bool:
        source = self._source
        return not self.ports.known() and bool(source.on_host or source.no_board or source.mqtt)

    def _keep_running(self) -> None:
        try:
            trouble = self._run()
            while not self._stopping:
                if self._reopen(trouble):
                    trouble = self._run()
                else:
                    trouble = None
                    time.sleep(LOG_RETRY_S)
        except Exception as error:
            self.failure = error

    def _run(self) -> RayfixError | None:
        try:
            self.session.run()
        except RayfixError as error:
            if self._stopping or (self._source.replay and not self._replayed):
                raise
            self.ports.note_no_answer()
            return error
        self._replayed = self._source.replay is not None
        return None

    def _notice_gateway(self, records: list[Record]) -> None:
        if self._trouble and any(isinstance(record, Run) for record in records):
            self._trouble, self._retry_s = "", RETRY_S

    def _reopen(self, trouble: RayfixError | None) -> bool:
        """Return whether there is a new session. Not even an idle one opens while the log is locked, as by `erase`."""
        with self._lock:
            if self._stopping:
                return False
            if trouble is None:
                try:
                    self._open(self._next_plan())
                    return True
                except RayfixError as error:
                    trouble = error
            try:
                self._open_after(trouble)
            except RayfixError as error:
                self.plan, self._retry_at, self._retry_s = Plan(reason=f"{error}."), 0.0, RETRY_S
                return False
            return True

    def _open_after(self, error: RayfixError) -> None:
        message = f"{str(error)[:1].upper()}{str(error)[1:]}."
        if message != self._trouble:
            logger.warning("%s", error)
        self._retry_s = RETRY_S if isinstance(error, NoBoardError) else min(2 * self._retry_s, LONGEST_RETRY_S)
        self.ports.note_trouble()
        self._trouble, self._retry_at = message, time.monotonic() + self._retry_s
        self._open(self._next_plan())

    def _open(self, plan: Plan) -> None:
        site = self._sites.current()[0]
        with ExitStack() as undo:
            for port in plan.source.ports if plan.source else ():
                undo.enter_context(lending.lendable(port))
            # The station's own connection to the broker outlasts the sessions.
            source = replace(plan.source, mqtt=None) if plan.source else SourceOptions(no_board=True)
            session = open_session(source, self._log, site if plan.source else None)
            session.resources.enter_context(undo.pop_all())
        session.subscribe(self._notice_gateway)
        self._prepare(session, site)
        missing = self.ports.missing_gateways(plan.source is None and plan.idle_state == "absent")
        session.publish(*(Contact(time.time(), gateway, False) for gateway in missing))
        self.session, self.plan = session, plan

    def _next_plan(self) -> Plan:
        if self._replayed:
            return Plan(idle_state="finished", reason="The replay has finished.")
        source = self._source if self._source.replay else self._with_ports()
        if lent := [port for port in source.ports if lending.is_wanted(port)]:
            self.ports.note_flashed(lent)
            self._retry_at = 0.0
            source = replace(source, ports=[port for port in source.ports if port not in lent])
            if not source.ports:
                return Plan(idle_state="flashing", reason=f"{lent[0]} is lent to another command.")
        if time.monotonic() < self._retry_at or self.ports.is_left_alone():
            return Plan(reason=self._trouble)
        site = self._sites.current()[0]
        if source.ports or source.replay:
            return Plan(source, (site.name, site.tags, site.anchor_ids))
        if not self.runs_on_host():
            return Plan(reason=self.ports.why_none())
        model = self._models.current()
        hosted = replace(source, on_host=self._models.path if model else None, no_board=True)
        return Plan(hosted, (site.name, site.tags, model.hash if model else site.legend()))

    def _with_ports(self) -> SourceOptions:
        return replace(self._source, ports=self.ports.choose(search_again=bool(self._trouble)))
