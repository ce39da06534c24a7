"""rayfix serve"""

from pathlib import Path
from typing import Annotated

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


def command(
    site: Annotated[Path, typer.Argument(help="The site's folder. An empty one starts a new site.")],
    log: Annotated[Path | None, typer.Option(metavar="FILE", help="The SQLite log. Default: SITE/log.db.")] = None,
    ports: Ports = None,
    on_host: OnHost = None,
    replay: Replay = None,
    stay: Annotated[bool, typer.Option("--stay", help="Keep serving when a replay has ended.")] = False,
    mqtt: Mqtt = None,
    model: Annotated[
        Path | None, typer.Option(help="The model file to explain, train and flash. Default: SITE/model.rayfix.")
    ] = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Any address but loopback needs a token, which is printed.")
    ] = "127.0.0.1:8000",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Answer to this name too. Give a proxy's URL.")
    ] = None,
    embed_in: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Let the dashboard at this address show the map.")
    ] = None,
    keep_days: KeepDays = None,
    keep_event_days: KeepEventDays = None,
    max_readings: MaxReadings = None,
    postgres: Postgres = None,
) -> None:
    """Run the web app: live map, site editor, survey, history and alerts."""
    from rayfix.service.station import Station
    from rayfix.sources import LogOptions, SourceOptions
    from rayfix.web.running import serve

    source = SourceOptions(ports or (), on_host, replay, mqtt)
    kept = LogOptions(
        log or (site.parent if site.is_file() else site) / "log.db", keep_days, max_readings, keep_event_days, postgres
    )
    serve(Station(site, source, kept, model), listen, allow_host or (), stay, embed_in or ())
