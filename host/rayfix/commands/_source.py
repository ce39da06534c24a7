"""The options that say where the model runs and where its fixes go, shared by `monitor`, `serve` and `survey`."""

from pathlib import Path
from typing import Annotated

import typer

Ports = Annotated[
    list[str] | None,
    typer.Option(
        "--port", metavar="PORT", help="A gateway's serial port; repeat it for several. Default: the one board."
    ),
]
OnHost = Annotated[
    Path | None,
    typer.Option("--on-host", metavar="MODEL", help="Run this model here. A --port then only passes readings through."),
]
Replay = Annotated[
    Path | None,
    typer.Option("--replay", metavar="READINGS", help="Feed this file, with its own times, as fast as it goes."),
]
Mqtt = Annotated[
    str | None, typer.Option("--mqtt", metavar="URL", help="Take readings from, and publish to, mqtt://HOST:PORT.")
]
Postgres = Annotated[
    str | None,
    typer.Option("--postgres", metavar="URL", help="Copy the log to postgresql://USER@HOST/DATABASE, as it grows."),
]
KeepDays = Annotated[
    float | None, typer.Option("--keep-days", min=0, help="Delete what is older from the log. Default: keep it all.")
]
KeepEventDays = Annotated[
    float | None,
    typer.Option("--keep-event-days", min=0, help="Keep events and alerts this long, or inf. Default: --keep-days."),
]
MaxReadings = Annotated[
    int | None,
    typer.Option("--max-readings", min=0, help="Raw readings to keep in the log. Default: the newest 25 million."),
]
