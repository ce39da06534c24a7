"""Keeps a session's gateways open for as long as the server runs: through a missing board, a flash, or a new model."""

import logging
import queue
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Literal

from rayfix.device import lending
from rayfix.device.ports import NoBoardError
from rayfix.errors import RayfixError
from rayfix.gateway.source import Source
from rayfix.live.session import Session
from rayfix.records import Contact
from rayfix.service.model_store import ModelFile
from rayfix.service.ports import GatewayPorts, gateway_names
from rayfix.site.schema import Site
from rayfix.sources import SourceOptions, open_sources
from rayfix.text import capitalised

logger = logging.getLogger(__name__)

RETRY_S = 3.0
LONGEST_RETRY_S = 120.0
"""Calling a board restarts it, so one that doesn't answer as a gateway is called less and less often."""


@dataclass(frozen=True)
class Target:
    """The gateways that should be open. They are opened again whenever this changes."""

    source: SourceOptions | None = None
    depends_on: object = None
    idle_state: Literal["absent", "flashing", "finished"] = "absent"
    reason: str = ""
    """Why there is no `source`."""


class Supervisor:
    """One thread calls `open`, `start`, then `review` again and again, then `close`."""

    def __init__(self, source: SourceOptions, ports: GatewayPorts, models: ModelFile) -> None:
        self.ports, self.target = ports, Target()
        self._source, self._models = source, models
        self._lent = ExitStack()
        self._ends: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
        self._is_replayed = False
        self._error, self._retry_at, self._retry_s = "", 0.0, RETRY_S

    def open(self, site: Site) -> list[Source]:
        """Open the first gateways. Raise what a retry wouldn't cure, such as a port in use."""
        if self._source.replay:
            self._source = self._with_ports()
        try:
            return self._open(site)
        except NoBoardError as error:
            if self._source.replay:
                raise
            self._note_error(error)
            return self._open(site)

    def start(self, session: Session, on_start: Callable[[Site], None], site: Site) -> None:
        """Start the session's first gateways. `on_start` is called for those, and for any later ones."""
        self._session, self._on_start = session, on_start
        session.on_source_end = self._ends.put
        self._start(list(session.sources), site)

    def review(self, site: Site) -> None:
        """Replace the gateways if others are called for. Raise what ends a replay, or was never expected."""
        if not self._ends.empty():
            self._take_end(self._ends.get())
        elif self._error and self.target.source and self._session.state.equipment.runs():
            self._error, self._retry_s = "", RETRY_S
        is_replaying = self._source.replay and not self._is_replayed
        if is_replaying or self._next_target(site) == self.target:
            return
        self.close()
        try:
            sources = self._open(site)
        except RayfixError as error:
            self._note_error(error)
            sources = self._open(site)
        self._start(sources, site)

    def close(self) -> None:
        self._session.stop_sources()
        self._lent.close()
        while not self._ends.empty():
            self._ends.get()

    def runs_on_host(self) -> bool:
        """Return whether the model runs on this computer, as soon as there is one."""
        return bool(self._source.on_host) or not self.needs_board()

    def needs_board(self) -> bool:
        source = self._source
        return bool(self.ports.known()) or not (source.on_host or source.no_board or source.mqtt)

    def _take_end(self, error: BaseException | None) -> None:
        if error is None:
            self._session.flush()
            self._is_replayed = True
        elif isinstance(error, RayfixError) and not self._source.replay:
            self.ports.note_no_answer()
            self._note_error(error)
            self.target = Target(reason="")  # so that it is replaced, however soon the retry is due
        else:
            raise error

    def _note_error(self, error: RayfixError) -> None:
        message = f"{capitalised(str(error))}."
        if message != self._error:
            logger.warning("%s", error)
        self._retry_s = RETRY_S if isinstance(error, NoBoardError) else min(2 * self._retry_s, LONGEST_RETRY_S)
        self.ports.note_error()
        self._error, self._retry_at = message, time.monotonic() + self._retry_s

    def _open(self, site: Site) -> list[Source]:
        target, sources = self._next_target(site), []
        if target.source:
            with ExitStack() as undo:
                for port in target.source.ports:
                    undo.enter_context(lending.lendable(port))
                sources = open_sources(target.source, site)[0]
                self._lent = undo.pop_all()
        self._opened = target
        return sources

    def _start(self, sources: list[Source], site: Site) -> None:
        target = self._opened
        missing = self.ports.missing_gateways(target.source is None and target.idle_state == "absent")
        lent = gateway_names(port for port in self.ports.known() if lending.is_wanted(port))
        self._session.start_sources(sources, [*missing, *lent])
        self._session.publish(*(Contact(time.time(), gateway, False) for gateway in missing))
        self._on_start(site)
        self.target = target

    def _next_target(self, site: Site) -> Target:
        if self._is_replayed:
            return Target(idle_state="finished", reason="The replay has finished.")
        source = self._source if self._source.replay else self._with_ports()
        if lent := [port for port in source.ports if lending.is_wanted(port)]:
            self.ports.note_flashed(lent)
            self._retry_at = 0.0
            source = replace(source, ports=[port for port in source.ports if port not in lent])
            if not source.ports:
                return Target(idle_state="flashing", reason=f"{lent[0]} is lent to another command.")
        if time.monotonic() < self._retry_at or self.ports.is_left_alone():
            return Target(reason=self._error)
        tags = [
            (tag.id, tag.name, tag.mac, tag.ibeacon, tag.eddystone, tag.xbee) for tag in site.tags
        ]  # not groups or homes
        if source.replay or (source.ports and not source.on_host):
            return Target(source, (site.name, tags, site.anchor_ids))
        if not self.runs_on_host():
            return Target(reason=self.ports.why_none())
        model = self._models.current()
        hosted = replace(source, on_host=self._models.path if model else None, no_board=True)
        return Target(hosted, (site.name, tags, model.hash if model else site.legend()))

    def _with_ports(self) -> SourceOptions:
        return replace(self._source, ports=self.ports.choose(search_again=bool(self._error)))
