"""rayfix enrol"""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)


def command(
    site: Annotated[Path, typer.Argument(help="The site's folder.")],
    tag: Annotated[str | None, typer.Argument(help="A name for the tag that you hold against a reader.")] = None,
    port: Annotated[
        str | None, typer.Option(help="The gateway's. Found by itself when one board is plugged in.")
    ] = None,
    anchor: Annotated[str | None, typer.Option(help="Listen with this reader only.")] = None,
    address: Annotated[str | None, typer.Option(help="Take the radio with this address, wherever it is.")] = None,
    irk: Annotated[bool, typer.Option("--irk", help="Ask for the key of a phone or watch instead.")] = False,
    seconds: Annotated[float, typer.Option(min=1, max=600, help="How long to listen.")] = 5,
) -> None:
    """Add or replace a tag. With no TAG, send the site's tags to the gateway and show what is in range."""
    from rayfix.enrolment import enrolling
    from rayfix.enrolment.conversation import converse
    from rayfix.errors import RayfixError
    from rayfix.site import keys
    from rayfix.site.loading import load_site
    from rayfix.site.lookup import secrets_of, tag_named
    from rayfix.text import counted, printable

    if tag is None and (irk or address):
        raise RayfixError(f"the tag needs a name: run `rayfix enrol {site} NAME ...`")
    if irk and (address or anchor):
        raise RayfixError("a tag with an IRK isn't listened for: drop --address and --anchor, or --irk")
    loaded = load_site(site)
    name = None if tag is None else tag_named(loaded, tag).id
    if name and irk:
        loaded = enrolling.enrol_irk(loaded, name, _ask_irk())
        if not keys.has_site_key(secrets_of(loaded)):  # it has no gateway to tell, as with ESPresense's nodes
            return
    with converse(port) as gateway:
        enrolling.update_gateway(gateway, loaded)
        if name is None:
            for sighting in enrolling.look_around(gateway, seconds, anchor):
                print(printable(sighting.describe(loaded.tag_ids)))
        elif not irk:
            log.info("Listening%s...", "" if address else ": hold the tag against a reader")
            loaded = enrolling.enrol_sighted(loaded, name, enrolling.look_around(gateway, seconds, anchor), address)
            enrolling.update_gateway(gateway, loaded)
    log.info("The gateway follows %s.", counted(len(loaded.tags), "tag"))
    if warning := enrolling.slots_warning(gateway.heartbeat, loaded):
        log.warning("Warning: %s.", warning)
    if unknowable := enrolling.unknowable_tags(loaded):
        log.warning("Warning: readers have no address or identity to know %s by: enrol each.", ", ".join(unknowable))


def _ask_irk() -> str:
    """Never an argument, which the shell's history and other users would see."""
    return str(typer.prompt("IRK", hide_input=True, err=True)) if sys.stdin.isatty() else sys.stdin.readline()
