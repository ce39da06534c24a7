"""rayfix init"""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from rayfix.errors import RayfixError
from rayfix.text import counted

logger = logging.getLogger(__name__)

Titles = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A title or a pattern: WAP*. Repeatable.")]


def _column(holds: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="COLUMN", help=f"The table's column that holds {holds}.")
    return option


def _follows(device: str) -> bool:
    """Ask, if there is someone to ask. Otherwise follow what the companion did."""
    if sys.stdin.isatty():
        return typer.confirm(f"Follow {device}?", default=True, err=True)
    logger.info("Following %s.", device)
    return True


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder for the new site.")],
    from_table: Annotated[Path | None, typer.Option(help="A CSV file or a workbook of surveyed scans.")] = None,
    trial: Annotated[Path | None, typer.Option(help="A second table like it, kept for testing.")] = None,
    from_espresense: Annotated[Path | None, typer.Option(help="The config.yaml of ESPresense's companion.")] = None,
    mqtt: Annotated[str | None, typer.Option(metavar="URL", help="The nodes' broker, to pick devices from.")] = None,
    x: Annotated[str | None, _column("x, in metres")] = None,
    y: Annotated[str | None, _column("y, in metres")] = None,
    floor: Annotated[str | None, _column("the floor")] = None,
    building: Annotated[str | None, _column("the building")] = None,
    zone: Annotated[str | None, _column("the room")] = None,
    time: Annotated[str | None, _column("the time")] = None,
    tag: Annotated[str | None, _column("the device")] = None,
    anchor: Annotated[str | None, _column("the anchor, in a table with a row for each one heard")] = None,
    rssi: Annotated[str | None, _column("that anchor's RSSI")] = None,
    anchors: Titles = None,
    ignore: Titles = None,
    not_heard: Annotated[list[float] | None, typer.Option(help="Another value that means not heard.")] = None,
    lone_scans: Annotated[
        bool, typer.Option("--lone-scans", help="Take each scan on its own, not as a track.")
    ] = False,
) -> None:
    """Make a site to start from: an example to edit, or one of your own data."""
    from rayfix.importers.espresense.site import site_from_espresense
    from rayfix.importers.table import site_from_table
    from rayfix.importers.template import site_from_template
    from rayfix.site.columns import ColumnChoices

    titles = {"x": x, "y": y, "floor": floor, "building": building, "zone": zone, "time": time, "tag": tag}
    roles = {role: title for role, title in (titles | {"anchor": anchor, "rssi": rssi}).items() if title}
    if anchors and (anchor or rssi):
        raise RayfixError(
            "--anchors is for a column to each anchor, --anchor and --rssi for a row to each: give one kind"
        )
    choices = ColumnChoices(roles, anchors or (), ignore or (), not_heard or ())
    if from_table and from_espresense:
        raise RayfixError("give --from-table or --from-espresense, not both")
    if not from_table and (trial or lone_scans or choices != ColumnChoices()):
        raise RayfixError("--trial and the column options describe a table: name it with --from-table")
    if mqtt and not from_espresense:
        raise RayfixError(
            "--mqtt finds the devices that ESPresense's configuration lists: name it with --from-espresense"
        )
    if from_table:
        site, step = site_from_table(folder, from_table, trial, choices, lone_scans), f"rayfix evaluate {folder}"
    elif from_espresense:
        site, step = (
            site_from_espresense(folder, from_espresense, mqtt, _follows),
            f"rayfix train {folder} --no-survey -o MODEL",
        )
    else:
        site, step = site_from_template(folder), f"edit {folder / 'site.toml'}, or rayfix serve {folder} --log LOG"
    parts = {"floor": site.floors, "anchor": site.anchors, "zone": site.zones, "tag": site.tags}
    sizes = ", ".join(counted(len(items), noun) for noun, items in parts.items() if items)
    logger.info("Made the site %s: %s. Next: %s", folder, sizes, step)
