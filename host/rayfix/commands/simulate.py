"""rayfix simulate"""

import logging
from pathlib import Path
from typing import Annotated

import typer


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The site folder to write.")],
    site: Annotated[Path | None, typer.Argument(help="A site's folder. Without one, the demo's site.")] = None,
    spacing: Annotated[float, typer.Option(min=0.1, max=100, help="Metres between surveyed points.")] = 2.0,
    dwell: Annotated[float, typer.Option(min=1, max=86_400, help="Seconds at each surveyed or still point.")] = 20.0,
    interval: Annotated[float, typer.Option(min=0.01, max=3600, help="Seconds between a tag's packets.")] = 0.5,
    walks: Annotated[int, typer.Option(min=0, max=1000, help="Walking tags in the trial `walks`.")] = 8,
    duration: Annotated[float, typer.Option(min=1, max=86_400, help="Seconds that each walk lasts.")] = 60.0,
    speed: Annotated[float, typer.Option(min=0.01, max=10, help="Walking speed in metres a second.")] = 1.0,
    points: Annotated[int, typer.Option(min=0, max=10_000, help="Standing tags in the trial `still`.")] = 20,
    links: Annotated[bool, typer.Option("--links", help="The anchors hear each other: write links.csv.")] = False,
    boards_apart: Annotated[float, typer.Option(min=0, max=60, help="The range of mixed boards' gains, in dB.")] = 0.0,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another building, and other walks.")] = 0,
) -> None:
    """Write a copy of a site with a simulated survey and trials."""
    from rayfix import load_site
    from rayfix.radio.example import example_site
    from rayfix.radio.folder import Experiment, simulate_site
    from rayfix.radio.simulator import Radio

    experiment = Experiment(spacing, dwell, interval, walks, duration, speed, points, links)
    simulate_site(
        load_site(site) if site else example_site(), output, experiment, Radio(boards_apart_db=boards_apart), seed
    )
    logging.getLogger(__name__).info("Wrote a simulated site to %s. Next: rayfix evaluate %s", output, output)
