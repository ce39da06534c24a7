"""rayfix erase"""

import logging
from pathlib import Path
from typing import Annotated

import typer

logger = logging.getLogger(__name__)


def command(
    log: Annotated[Path, typer.Argument(help="A log from `rayfix monitor` or `rayfix serve`.")],
    tag: Annotated[str, typer.Argument(help="The tag's id, as `rayfix export` prints it, or its name.")],
    site: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The site, for a name that the log lacks. Default: the log's folder."),
    ] = None,
) -> None:
    """Erase one tag's history from a log, for good."""
    from rayfix.errors import RayfixError
    from rayfix.log.changes import waiting_rows
    from rayfix.log.forgetting import erase_tag, find_tag
    from rayfix.text import counted, from_cell

    found = find_tag(log, from_cell(tag), lambda: _listed_names(site, log))
    records = erase_tag(log, found)
    if waiting_rows(log) is not None:
        logger.info("PostgreSQL's rows of the tag go as soon as `monitor` or `serve` reaches it, with this log")
    if not records:
        raise RayfixError(
            f"{log} holds nothing about a tag with the id or name {tag!r}: "
            f"check the id against `rayfix export {log}`, or give the name with --site"
        )
    who = found if found == from_cell(tag) else f"{tag} ({found})"
    logger.info("erased %s about %s from %s", counted(records, "record"), who, log)


def _listed_names(site: Path | None, log: Path) -> dict[str, str]:
    from rayfix import load_site

    if site is None and not log.with_name("site.toml").exists():
        return {}
    return {tag.id: tag.name for tag in load_site(site or log.parent).tags if tag.name}
