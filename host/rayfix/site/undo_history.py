"""The latest edits of a site, each with the files as they were before it."""

import hashlib
import shutil
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from rayfix.site.changes import Move
from rayfix.site.loading import SITE_FILE, SURVEY_FILE
from rayfix.site.transaction import EDITS_FOLDER, Transaction, flush

STEPS_FILE = f"{EDITS_FOLDER}/steps.json"
MOST_STEPS = 100
MOST_BYTES = 200 * 2**20
"""The latest step is kept whatever its size."""


class Step(BaseModel):
    number: int
    label: str
    renames: dict[str, dict[str, str]] = {}
    move: Move | None = None
    changed: list[Annotated[str, Field(pattern=r"^[^/\\:]+$")]]
    digests: dict[str, str]
    """Of site.toml and the changed files, as the step left them."""
    size: int

    @property
    def is_removal(self) -> bool:
        """Whether it only took rows out of the survey."""
        return SURVEY_FILE in self.changed and SITE_FILE not in self.changed

    def copies(self, folder: Path) -> Path:
        return folder / EDITS_FOLDER / str(self.number)

    def removed_rows(self, folder: Path, name: str) -> Path:
        return self.copies(folder) / f"{name}.removed"

    def left_as_is(self, folder: Path, name: str) -> bool:
        return self.digests.get(name) == _digest(folder / name)


_STEPS = TypeAdapter(list[Step])


def read_steps(folder: Path) -> list[Step]:
    """Return the steps, the oldest first."""
    try:
        return _STEPS.validate_json((folder / STEPS_FILE).read_bytes())
    except (OSError, ValidationError):
        return []


def latest_step(folder: Path) -> Step | None:
    """Return the step that can be undone. After an edit by hand there is none: undoing would throw that away."""
    steps = read_steps(folder)
    return steps[-1] if steps and steps[-1].left_as_is(folder, SITE_FILE) else None


def push_step(files: Transaction, label: str, removed: dict[str, bytes], **details: object) -> Step:
    """Record the drafts that the transaction has so far as one step."""
    folder, steps = files.folder, read_steps(files.folder)
    changed = list(files.drafts)
    number = max([0, *(int(path.name) for path in _step_folders(folder))]) + 1
    digests = {name: _digest(files.latest(name)) for name in {SITE_FILE, *changed}}
    step = Step.model_validate(dict(details, number=number, label=label, changed=changed, digests=digests, size=0))
    copies = step.copies(folder)
    copies.mkdir()
    for name in changed:
        if (folder / name).exists():
            shutil.copy(folder / name, copies)
    for name, rows in removed.items():
        step.removed_rows(folder, name).write_bytes(rows)
    for path in [*copies.iterdir(), copies]:
        flush(path)
        step.size += path.stat().st_size
    steps = steps[1 - MOST_STEPS :]
    while steps and sum(one.size for one in [*steps, step]) > MOST_BYTES:
        del steps[0]
    files.draft(STEPS_FILE).write_bytes(_STEPS.dump_json([*steps, step]))
    return step


def pop_step(files: Transaction) -> None:
    files.draft(STEPS_FILE).write_bytes(_STEPS.dump_json(read_steps(files.folder)[:-1]))


def sweep(folder: Path) -> None:
    """Delete the copies of steps that were undone, are too old, or never happened."""
    for path in set(_step_folders(folder)) - {step.copies(folder) for step in read_steps(folder)}:
        shutil.rmtree(path, ignore_errors=True)


def _step_folders(folder: Path) -> list[Path]:
    return [path for path in (folder / EDITS_FOLDER).iterdir() if path.name.isdecimal()]


def _digest(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
