"""rayfix monitor"""

import logging
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rayfix.commands._source import KeepDays, MaxReadings, Mqtt, OnHost, Ports, Replay

if TYPE_CHECKING:
    from rayfix.live.session import Session
    from rayfix.outputs.spool import Spool
    from rayfix.records import Record
    from rayfix.site.schema import Site

logger = logging.getLogger(__name__)


def command(
    ports: Ports = None,
    on_host: OnHost = None,
    replay: Replay = None,
    mqtt: Mqtt = None,
    site: Annotated[Path | None, typer.Option(help="The site's folder, for its tags, alerts and passwords.")] = None,
    log: Annotated[Path | None, typer.Option(metavar="FILE", help="Add everything to this SQLite file.")] = None,
    keep_days: KeepDays = None,
    max_readings: MaxReadings = None,
) -> None:
    """Follow a gateway: a live table on a terminal, CSV when piped."""
    import rayfix
    from rayfix.outputs.spool import spooled_output
    from rayfix.sources import LogOptions, SourceOptions, open_session

    loaded = rayfix.load_site(site) if site else None
    source = SourceOptions(ports or (), on_host, replay, mqtt)
    is_terminal = sys.stdout.isatty()
    with spooled_output(lossless=replay is not None) as output:
        session = open_session(source, LogOptions(log, keep_days, max_readings) if log else None, loaded)
        if is_terminal:
            _show_table(session, output)
        else:
            _print_lines(session, output, must_finish=bool(replay and log))
        if loaded:
            _raise_alerts(session, loaded, log, live=replay is None)
        interruptions = _stop_on_signals(session, output)
        session.run()
    if output.error and not is_terminal:
        raise OSError(output.error.errno, output.error.strerror, "standard output")
    if replay and interruptions:
        raise typer.Exit(128 + interruptions[0])


def _show_table(session: "Session", output: "Spool") -> None:
    from rayfix.outputs.terminal import live_table

    session.subscribe(session.resources.enter_context(live_table(lambda: output.is_behind)))


def _print_lines(session: "Session", output: "Spool", must_finish: bool) -> None:
    from rayfix.outputs.csv_lines import PlainLines

    def watch_output(_records: "list[Record]") -> None:
        output.report_dropped()
        if output.error and not must_finish:
            session.stop()

    session.subscribe(PlainLines(sys.stdout))
    session.subscribe(watch_output)


def _raise_alerts(session: "Session", site: "Site", log: Path | None, live: bool) -> None:
    from rayfix.records import Alert
    from rayfix.service.joining import raise_alerts

    def show(records: "list[Record]") -> None:
        for record in records:
            if isinstance(record, Alert):
                logger.warning("%s: %s", "alert" if record.active else "alert over", record.message)

    raise_alerts(session, site, log, live)
    session.subscribe(show)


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
