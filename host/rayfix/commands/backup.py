"""rayfix backup"""

import logging
from pathlib import Path
from typing import Annotated

import typer

logger = logging.getLogger(__name__)


def command(
    site: Annotated[Path, typer.Argument(help="The site's folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The archive to write, a ZIP file.")],
    log: Annotated[Path | None, typer.Option(metavar="FILE", help="The log, if it isn't in the site's folder.")] = None,
) -> None:
    """Archive a site, with its survey, model and log, even while it is being served."""
    from rayfix.backup import back_up
    from rayfix.text import counted

    manifest = back_up(site.parent if site.is_file() else site, output, log)
    size_mb = output.stat().st_size / 1e6
    logger.info("wrote %s: %s, %.1f MB, readable by you alone", output, counted(len(manifest.files), "file"), size_mb)
    if manifest.logs:
        logger.info("It holds people's whereabouts, in %s.", " and ".join(manifest.logs))
    else:
        logger.warning("It holds no log. If there is one outside the site's folder, name it with --log.")
    if not any(name.endswith(".rayfix") for name in manifest.files):
        logger.warning("It holds no model, since the site's folder has none.")
    logger.info("It holds %s.", "secrets: the site's keys and passwords" if manifest.has_secrets else "no secrets")
