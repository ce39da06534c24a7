"""rayfix monitor"""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rayfix.commands._source import (
    KeepDays,
    KeepEventDays,
    MaxReadings,
    Mqtt,
    OnHost,
    Ports,
    Postgres,
    Replay,
)

if TYPE_CHECKING:
    from rayfix.live.interfaces import Output
    from rayfix.live.session import Session
    from rayfix.outputs.spool import Spool
    from rayfix.sources import SourceOptions


def command(
    ports: Ports = None,
    on_host: OnHost = None,
    replay: Replay = None,
    mqtt: Mqtt = None,
    site: Annotated[Path | None, typer.Option(help="The site's folder, for its tags, alerts and passwords.")] = None,
    log: Annotated[Path | None, typer.Option(metavar="FILE", help="Add everything to this SQLite file.")] = None,
    keep_days: KeepDays = None,
    keep_event_days: KeepEventDays = None,
    max_readings: MaxReadings = None,
    postgres: Postgres = None,
) -> None:
    """Follow a gateway: a live table on a terminal, CSV when piped."""
    import rayfix
    from rayfix.errors import RayfixError
    from rayfix.outputs.spool import spooled_output
    from rayfix.sources import LogOptions, SourceOptions, open_session

    if postgres is not None and not log:
        raise RayfixError("--postgres copies the log, which holds the rows through an outage: give --log FILE too")
    loaded = rayfix.load_site(site) if site else None
    source = SourceOptions(ports or (), on_host, replay, mqtt)
    is_terminal = sys.stdout.isatty()
    with spooled_output(lossless=replay is not None) as output:
        session = open_session(
            source, LogOptions(log, keep_days, max_readings, keep_event_days, postgres) if log else None, loaded
        )
        if loaded:
            from rayfix.service.alerting import raise_alerts

            raise_alerts(session, source, log, tell_of_tags=True)
        session.add_output(_printer(session, output, is_terminal, source, must_finish=bool(replay and log)))
        interruptions = _stop_on_signals(session, output)
        session.run()
    if output.error and not is_terminal:
        raise OSError(output.error.errno, output.error.strerror, "standard output")
    if replay and interruptions:
        raise typer.Exit(128 + interruptions[0])


def _printer(
    session: "Session", output: "Spool", is_terminal: bool, source: "SourceOptions", must_finish: bool
) -> "Output":
    if is_terminal:
        from rayfix.outputs.terminal import LiveTable

        return LiveTable(session.state, lambda: output.is_behind)
    from rayfix.outputs.csv_lines import CsvLines

    def watch_output() -> None:
        output.report_dropped()
        if output.error and not must_finish:
            session.stop()

    return CsvLines(sys.stdout, source.on_host is not None, watch_output)


def _stop_on_signals(session: "Session", output: "Spool") -> list[int]:
    """Return a list that gathers the signals which came."""
    received: list[int] = []

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        output.lossless = False  # no more waiting for a pager
        session.stop()

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, stop)
    return received
