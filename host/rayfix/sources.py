"""From a command's SOURCE options to a session: its gateways, and the list of inputs and outputs."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rayfix.device.ports import NoBoardError, find_port
from rayfix.errors import RayfixError
from rayfix.gateway.pass_through import GRACE_MS, PassThroughSource, Relay
from rayfix.gateway.real_time import LiveSource
from rayfix.gateway.source import Source
from rayfix.gateway.wires import SerialWire, Wire
from rayfix.live.interfaces import Input, Output
from rayfix.live.session import Session
from rayfix.log.writer import MOST_READINGS, LogWriter
from rayfix.records import Subscriber

if TYPE_CHECKING:
    from rayfix.mqtt.broker import Broker
    from rayfix.outputs.postgres_tables import Address as PostgresAddress
    from rayfix.site.schema import Site


@dataclass(frozen=True)
class SourceOptions:
    ports: Sequence[str] = ()
    on_host: Path | None = None
    """A model file. With `ports`, those boards pass their readers' readings through to it."""
    replay: Path | None = None
    mqtt: str | None = None
    no_board: bool = False
    """With no model either, pass what `Session.feed` is given through a gateway on the host."""
    visiting: bool = False
    """Leave the gateway's fixes and events in its backlog, for the next host that logs them."""

    def check(self) -> None:
        if len(set(self.ports)) < len(self.ports):
            raise RayfixError("the same --port is given twice: name each gateway once")
        if self.replay and len(self.ports) + bool(self.on_host) > 1:
            raise RayfixError("a replay goes to one gateway: give one --port or --on-host, not both")
        if self.replay and not self.replay.is_file():
            raise RayfixError(f"{self.replay} isn't a file: give --replay a CSV file of readings")


@dataclass(frozen=True)
class LogOptions:
    path: Path
    keep_days: float | None = None
    most_readings: int | None = None
    keep_event_days: float | None = None
    postgres: str | None = None
    """The URL of a database to copy the log to."""

    def __post_init__(self) -> None:
        for option, days in ("--keep-days", self.keep_days), ("--keep-event-days", self.keep_event_days):
            if days is not None and not days > 0:  # elsewhere 0 often means "for ever"
                raise RayfixError(f"{option} {days:g} would empty the log: give inf to keep everything")
        if self.postgres is not None:
            _postgres_address(self.postgres)  # refuse it before any port is opened


def open_session(
    source: SourceOptions,
    log: LogOptions | None = None,
    site: "Site | None" = None,
    subscribers: Iterable[Subscriber] = (),
) -> Session:
    """Open the ports, the log and the broker. `Session.run` closes them."""
    sources, site = open_sources(source, site)
    try:
        session = wire_session(sources, source, log, site)
    except BaseException:
        for one in sources:
            one.close()
        raise
    for subscriber in subscribers:
        session.subscribe(subscriber)
    return session


def wire_session(
    sources: Sequence[Source], source: SourceOptions, log: LogOptions | None, site: "Site | None", retry: bool = False
) -> Session:
    """Open the log and the broker, and add the inputs and outputs. With `retry`, a missing broker is waited for."""
    with contextlib.ExitStack() as undo:
        broker = _open_broker(source.mqtt, site, retry) if source.mqtt else None
        if broker:
            undo.callback(broker.close)
        session = Session(sources, _open_log(log, source) if log else None, site)
        session.resources.enter_context(undo.pop_all())
    for one in _inputs(session, broker):
        session.add_input(one)
    for output in _outputs(session, broker, log):
        session.add_output(output)
    return session


def _inputs(session: Session, broker: "Broker | None") -> Iterator[Input]:
    """Each is imported only when it is used, so that `monitor` starts quickly."""
    if broker:
        from rayfix.inputs.broker import BrokerInput
        from rayfix.inputs.espresense import Espresense
        from rayfix.inputs.mqtt_readings import MqttReadings
        from rayfix.inputs.other_hosts import OtherHosts
        from rayfix.inputs.scanners import Scanners

        yield from (kind(session, broker) for kind in (BrokerInput, Espresense, OtherHosts, MqttReadings, Scanners))


def _outputs(session: Session, broker: "Broker | None", log: LogOptions | None) -> Iterator[Output]:
    if (site := session.state.site) and site.folder:
        from rayfix.outputs.links import LinksOutput

        yield LinksOutput(session.state, site)
    if broker:
        from rayfix.outputs.home_assistant import HomeAssistant
        from rayfix.outputs.mqtt import MqttOutput

        yield from (kind(session.state, broker) for kind in (MqttOutput, HomeAssistant))
    if log and log.postgres:
        from rayfix.outputs.postgres import PostgresOutput

        address = _postgres_address(log.postgres)
        yield PostgresOutput(address, session.state, log.path, log.keep_days, log.keep_event_days)


def open_sources(source: SourceOptions, site: "Site | None") -> "tuple[list[Source], Site | None]":
    """Open the gateways. Return them with the site, which is the model's if none is given."""
    source.check()
    hosted: list[Source] = []
    relay = None
    if not (ports := _ports(source)) or source.on_host:
        from rayfix import load_model
        from rayfix.gateway.hosted import HostedWire, hosted_config

        model = load_model(source.on_host) if source.on_host else None
        site = site or (model.site if model else None)
        if site and (model or site.anchors):
            config = hosted_config(model, site) | ({"grace_ms": GRACE_MS} if ports else {})
            hosted = [_source(HostedWire(model, config), source, site, None)]
            relay = Relay(hosted[0], model.site.anchor_ids) if model else None
    with contextlib.ExitStack() as undo:
        wires = [SerialWire(port) for port in ports]
        for wire in wires:
            wire.open()
            undo.callback(wire.close)
        undo.pop_all()
    return [*hosted, *(_source(wire, source, site, relay) for wire in wires)], site


def _ports(source: SourceOptions) -> Sequence[str]:
    if source.ports or source.on_host or source.no_board:
        return source.ports
    try:
        return [find_port()]
    except NoBoardError:
        if not source.mqtt or source.replay:
            raise
    return []


def _source(wire: Wire, source: SourceOptions, site: "Site | None", relay: Relay | None) -> Source:
    if source.replay:
        from rayfix.gateway.replay import ReplaySource  # pandas is slow to import

        return ReplaySource(wire, source.replay)
    retry = len(source.ports) > 1  # one that doesn't answer mustn't end the others
    if relay:
        return PassThroughSource(wire, relay, source.visiting, retry)
    return LiveSource(wire, listed_tags=site.tag_ids if site else (), visiting=source.visiting, retry=retry)


def _open_log(log: LogOptions, source: SourceOptions) -> LogWriter:
    most = MOST_READINGS if log.most_readings is None else log.most_readings
    return LogWriter(log.path, log.keep_days, most, source.replay is None, log.keep_event_days)


def _postgres_address(url: str) -> "PostgresAddress":
    try:
        from rayfix.outputs.postgres_tables import Address
    except ImportError as error:
        raise RayfixError("--postgres needs psycopg: in rayfix's folder, run pip install '.[postgres]'") from error
    return Address(url)


def _open_broker(url: str, site: "Site | None", retry: bool) -> "Broker":
    from rayfix.mqtt.address import Address
    from rayfix.mqtt.broker import Broker
    from rayfix.site.secrets import Secrets

    broker = Broker(Address.parse(url, Secrets(site.folder).section("mqtt") if site and site.folder else {}))
    broker.open(retry)
    return broker
