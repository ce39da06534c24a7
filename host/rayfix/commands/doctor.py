"""rayfix doctor"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    site: Annotated[Path | None, typer.Argument(help="A site's folder, to compare the gateway with.")] = None,
    port: Annotated[str | None, typer.Option(help="Found by itself when one board is plugged in.")] = None,
) -> None:
    """Check the toolchain, the board on USB and, through a gateway, each reader; then measure them."""
    from itertools import chain

    from rayfix.doctor.checkup import check_board, check_toolchain
    from rayfix.doctor.health import Level
    from rayfix.site.loading import load_site
    from rayfix.text import printable

    loaded = load_site(site) if site else None
    levels = set()
    report: list[str] = []
    for level, subject, text in chain(check_toolchain(), check_board(port, loaded, report)):
        print(printable(f"{level:8}{subject:12} {text}"), flush=True)
        levels.add(level)
    if report:
        print("\nTo paste into a bug report:\n", *map(printable, report), sep="\n")
    raise typer.Exit(Level.PROBLEM in levels)
