"""rayfix update"""

import logging
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)


def command(
    site: Annotated[Path, typer.Argument(help="The site's folder.")],
    port: Annotated[
        str | None, typer.Option(help="The gateway's. Found by itself when one board is plugged in.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Update just this reader. Repeatable.")] = None,
    strike_off: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="First refuse this reader's board for good. Repeatable.")
    ] = None,
) -> None:
    """Bring every reader to this version and today's settings, through the gateway."""
    from rayfix.deploy import updating
    from rayfix.enrolment.conversation import converse
    from rayfix.enrolment.enrolling import update_gateway
    from rayfix.site.loading import load_site
    from rayfix.text import printable

    loaded = load_site(site)
    chosen = [updating.member_named(loaded, name) for name in only or ()]
    struck = updating.strike_off(loaded, strike_off or ())
    if struck:
        log.info("Noted in secrets.toml. It takes effect once the gateway has been told.")
    with converse(port) as gateway:
        update_gateway(gateway, loaded)
        for member in struck:
            log.info("%s", updating.struck_off_message(member))
        result = updating.update_readers(loaded, gateway.session, lambda text, _: log.info("%s", text), chosen, struck)
    print(*map(printable, result.lines()), sep="\n")
    raise typer.Exit(not result.is_complete)
