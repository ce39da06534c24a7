"""What remains of a person once their history is erased from the log."""

from contextlib import suppress
from pathlib import Path

from rayfix.errors import RayfixError
from rayfix.log.changes import waiting_rows
from rayfix.site.loading import SURVEY_FILE
from rayfix.site.readings import READING_COLUMNS
from rayfix.site.schema import Site
from rayfix.site.steps import set_aside_name
from rayfix.site.tables import read_table
from rayfix.site.transaction import EDITS_FOLDER
from rayfix.site.undo_history import read_steps
from rayfix.text import counted


def remains_of(folder: Path, site: Site, tag: str, log: Path) -> list[str]:
    remains = []
    if tag in site.tag_ids:
        remains.append("The tag is still listed, so it is logged again whenever it is heard.")
    elif not site.tags:
        remains.append("The site lists no tags, so any that is reported to it is logged, this one too.")
    for name in SURVEY_FILE, set_aside_name(SURVEY_FILE):
        with suppress(RayfixError, OSError):
            if count := int((read_table(folder / name, READING_COLUMNS)[0]["tag"] == tag).sum()):
                remains.append(f"{name} has {counted(count, 'reading')} that this tag recorded for the survey.")
    if read_steps(folder):
        remains.append(f"The copies kept for Undo, in the site's {EDITS_FOLDER} folder, may have its name and key.")
    if waiting_rows(log) is not None:
        remains.append("This site's rows of it in PostgreSQL go as soon as that is reached. Other sites' stay.")
    return [*remains, "Backups, exported files, and what was sent to MQTT or a webhook are beyond rayfix's reach."]
