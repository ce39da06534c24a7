"""rayfix restore"""

import logging
from pathlib import Path
from typing import Annotated

import typer

logger = logging.getLogger(__name__)


def command(
    backup: Annotated[Path, typer.Argument(metavar="FILE", help="An archive from `rayfix backup`.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Unpack a backup into a new folder. It overwrites nothing."""
    from rayfix.backup import DEFAULT_LOG, restore
    from rayfix.text import counted

    manifest = restore(backup, folder)
    secrets = "with" if manifest.has_secrets else "with no"
    logger.info("restored %s to %s, %s secrets", counted(len(manifest.files), "file"), folder, secrets)
    for log in manifest.logs or [DEFAULT_LOG]:
        logger.info("next: rayfix serve %s%s", folder, "" if log == DEFAULT_LOG else f" --log {folder / log}")
