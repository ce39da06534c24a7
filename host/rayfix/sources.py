"""From a command's SOURCE options to a session."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rayfix.device.ports import NoBoardError, find_port
from rayfix.errors import RayfixError
from rayfix.gateway.real_time import LiveSource
from rayfix.gateway.source import Source
from rayfix.gateway.wires import SerialWire, Wire
from rayfix.live.session import Session
from rayfix.log.writer import MOST_READINGS, LogWriter
from rayfix.records import Subscriber

if TYPE_CHECKING:
    from rayfix.site.schema import Site


@dataclass(frozen=True)
class SourceOptions:
    ports: Sequence[str] = ()
    on_host: Path | None = None
    """A model file."""
    replay: Path | None = None
    mqtt: str | None = None
    no_board: bool = False
    """With no model either, pass what `Session.feed` is given through a gateway on the host."""
    visiting: bool = False
    """Leave the gateway's fixes and events in its backlog, for the next host that logs them."""


@dataclass(frozen=True)
class LogOptions:
    path: Path
    keep_days: float | None = None
    most_readings: int | None = None

    def __post_init__(self) -> None:
        if self.keep_days == 0:  # which elsewhere often means "for ever"
            raise RayfixError("--keep-days 0 would empty the log: leave the option out to keep everything")


def open_session(
    source: SourceOptions,
    log: LogOptions | None = None,
    site: "Site | None" = None,
    subscribers: Iterable[Subscriber] = (),
) -> Session:
    """Open the ports, the log and the broker. `Session.run` closes them."""
    _check(source)
    with contextlib.ExitStack() as undo:
        wires, site = _wires(source, site)
        for wire in wires:
            wire.open()
            undo.callback(wire.close)
        writer = None
        if log:
            most = MOST_READINGS if log.most_readings is None else log.most_readings
            writer = LogWriter(log.path, log.keep_days, most, patient=source.replay is None)
            undo.callback(writer.close)
        session = Session([_source(wire, source, site) for wire in wires], writer)
        for subscriber in subscribers:
            session.subscribe(subscriber)
        if source.mqtt:
            from rayfix.inputs.bridge import connect

            session.resources.enter_context(connect(session, source.mqtt, site))
        undo.pop_all()
    return session


def _check(source: SourceOptions) -> None:
    if source.ports and source.on_host:
        raise RayfixError("the model runs either on a board or here: give --port or --on-host, not both")
    if len(set(source.ports)) < len(source.ports):
        raise RayfixError("the same --port is given twice: name each gateway once")
    if source.replay and len(source.ports) > 1:
        raise RayfixError("a replay goes to one gateway: give one --port")
    if source.replay and not source.replay.is_file():
        raise RayfixError(f"{source.replay} isn't a file: give --replay a CSV file of readings")


def _wires(source: SourceOptions, site: "Site | None") -> "tuple[list[Wire], Site | None]":
    if source.ports:
        return [SerialWire(port) for port in source.ports], site
    if not source.on_host and not source.no_board:
        try:
            return [SerialWire(find_port())], site
        except NoBoardError:
            if not source.mqtt or source.replay:
                raise
    from rayfix import load_model
    from rayfix.gateway.hosted import HostedWire, hosted_config

    model = load_model(source.on_host) if source.on_host else None
    site = site or (model.site if model else None)
    if site is None or (model is None and not site.anchors):
        return [], site
    return [HostedWire(model, hosted_config(model, site))], site


def _source(wire: Wire, source: SourceOptions, site: "Site | None") -> Source:
    if source.replay:
        from rayfix.gateway.replay import ReplaySource  # pandas is slow to import

        return ReplaySource(wire, source.replay)
    return LiveSource(wire, listed_tags=site.tag_ids if site else (), visiting=source.visiting)
