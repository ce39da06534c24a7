"""Edit a site in steps that can be undone. In each, site.toml, the survey, the trials and the keys change together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rayfix.errors import RayfixError
from rayfix.site.changes import Change, Move
from rayfix.site.editing import site_text
from rayfix.site.loading import SITE_FILE, SURVEY_FILE, load_site, parse_site
from rayfix.site.moves import PLACES_FILE, places_after
from rayfix.site.schema import Site
from rayfix.site.secrets import SECRETS_FILE, Secrets
from rayfix.site.transaction import Transaction, flush, locked, transaction
from rayfix.site.undo_history import Step, latest_step, pop_step, push_step, sweep
from rayfix.text import refuse_secret_ids

if TYPE_CHECKING:
    from rayfix.site.adapting import Selection

Dependents = Literal["ask", "remove"] | None
"""What to do if an edit takes something else with it. By default rows are set aside, and the site's entries refuse."""


class HasDependents(RayfixError):
    def __init__(self, label: str, dependents: Sequence[str]) -> None:
        super().__init__(f"{label} would also remove {', '.join(dependents)}: change or remove that first")
        self.label, self.dependents = label, dependents


@dataclass(frozen=True)
class Done:
    label: str
    """What the step does, such as "removing the zone hall"."""
    removed: Sequence[str] = ()
    """What went with it."""


def set_aside_name(table: str) -> str:
    """Name the file that keeps the rows which were removed from a table."""
    return f"{table.removesuffix('.csv')}.undone.csv"


def edit_site(
    folder: Path,
    edit: Callable[[Site], Site],
    move: Move | None = None,
    dependents: Dependents = None,
    irks: Mapping[str, str | None] | None = None,
) -> Done:
    """Give `edit` the site as it is now, under the lock, and save what it returns. `irks` are tags' new keys."""
    with _step(folder) as files:
        before = load_site(folder)
        change = Change.completing(before, edit(before), move)
        refuse_secret_ids(set(change.after.tag_ids) - set(before.tag_ids))
        old_keys, new_keys = _key_changes(Secrets(folder), change, irks or {})
        if change.after.kept_in(before.folder) != before:
            files.draft(SITE_FILE).write_text(site_text(folder, change.after), encoding="utf-8")
        removed, reasons = _adapt_tables(files, change, _tables(change))
        if (change.dependents and dependents != "remove") or (reasons and dependents == "ask"):
            raise HasDependents(change.describe(), [*change.dependents, *reasons])
        if files.drafts or new_keys:
            _follow_places(files, change)
            step = push_step(files, change.describe(), removed, renames=change.renames, move=move)
            if new_keys:
                copy = Secrets(step.copies(folder))
                copy.write("irks", old_keys, copy.path)
                flush(copy.path)
                Secrets(folder).write("irks", new_keys, files.draft(SECRETS_FILE))
        return Done(change.describe(), [*change.dependents, *reasons])


def explain_move(folder: Path, anchor_id: str, has_moved: bool) -> Done:
    """Record why an anchor isn't where it was for the survey: its reader has moved, or the drawing was wrong."""
    with _step(folder) as files:
        before = load_site(folder)
        if not (anchor := next((one for one in before.anchors if one.id == anchor_id), None)):
            raise RayfixError(f"there is no anchor {anchor_id!r}: it may have been renamed or removed elsewhere")
        answer = {"moved": datetime.now(UTC).replace(microsecond=0) if has_moved else anchor.moved or False}
        anchors = tuple(one.model_copy(update=answer) if one is anchor else one for one in before.anchors)
        if (after := before.model_copy(update={"anchors": anchors})) != before:
            files.draft(SITE_FILE).write_text(site_text(folder, after), encoding="utf-8")
        _follow_places(files, Change(before, after), [anchor_id])
        label = f"saying that anchor {anchor_id} {'has moved' if has_moved else 'was drawn wrongly'}"
        return Done(push_step(files, label, {}).label if files.drafts else label)


def _follow_places(files: Transaction, change: Change, explained: Sequence[str] = ()) -> None:
    if places := places_after(change, explained):
        files.draft(PLACES_FILE).write_bytes(places)


def remove_from_survey(folder: Path, selection: "Selection | None") -> Done:
    """Set some of the survey's rows aside. With no selection, all of it goes, even if it can't be read."""
    with _step(folder) as files:
        site, path = load_site(folder), folder / SURVEY_FILE
        if not path.exists():
            raise RayfixError("there is no survey yet")
        if selection:
            removed, reasons = _adapt_tables(files, Change(site, site), [path], selection)
            if not reasons:
                raise RayfixError("the survey has no such readings: it may have been changed elsewhere")
        else:
            removed, reasons = {SURVEY_FILE: path.read_bytes()}, ["the whole survey"]
            files.append(set_aside_name(SURVEY_FILE), removed[SURVEY_FILE])
            files.draft(SURVEY_FILE)
        return Done(push_step(files, f"removing {' and '.join(reasons)}", removed).label, reasons)


def undo_step(folder: Path, dependents: Dependents = None) -> Done:
    """Take back the latest step. What has been surveyed since stays, adapted as by the opposite edit."""
    with _step(folder) as files:
        if not (step := latest_step(folder)):
            raise RayfixError("there is nothing to undo")
        copies = step.copies(folder)
        restored = [name for name in step.changed if step.left_as_is(folder, name)]
        for name in restored:
            files.copy(copies / name, name)
        earlier = parse_site(files.latest(SITE_FILE).read_text(encoding="utf-8-sig"), copies / SITE_FILE)
        renames = {kind: {new: old for old, new in names.items()} for kind, names in step.renames.items()}
        change = Change(load_site(folder), earlier, renames, step.move and step.move.inverse())
        _, reasons = _adapt_tables(files, change, [path for path in _tables(change) if path.name not in restored])
        if reasons and dependents == "ask":
            raise HasDependents("undoing that", reasons)
        for name in set(step.changed) - set(restored):
            _put_rows_back(files, step, name)
        if keys := Secrets(copies).section("irks"):
            Secrets(folder).write("irks", {tag: key or None for tag, key in keys.items()}, files.draft(SECRETS_FILE))
        pop_step(files)
        return Done(step.label, reasons)


@contextmanager
def _step(folder: Path) -> Iterator[Transaction]:
    with locked(folder):
        with transaction(folder) as files:
            yield files
        sweep(folder)


def _key_changes(
    secrets: Secrets, change: Change, given: Mapping[str, str | None]
) -> tuple[dict[str, str], dict[str, str | None]]:
    """Return the IRKs that change: as they were, with "" for none, and as they will be. A key goes with its tag."""
    renamed, removed = change.renames.get("tag", {}), change.removed("tag")
    stored = secrets.section("irks") if renamed or removed or given else {}
    inherited = {new: stored[old] for old, new in renamed.items() if old in stored}
    wanted = {**dict.fromkeys([*removed, *renamed]), **inherited, **given}
    changed = {tag: key for tag, key in wanted.items() if stored.get(tag) != key}
    return {tag: stored.get(tag, "") for tag in changed}, changed


def _tables(change: Change) -> list[Path]:
    """Return the tables that the change could affect. Most edits affect none, and needn't read any."""
    if not change.before.folder or not (change.affects_rows or change.narrows_outlines):
        return []
    from rayfix.site.survey import find_trials  # it loads pandas, which `flash` and `enrol` do without

    paths = [change.before.folder / SURVEY_FILE]
    if change.affects_rows:
        paths += [path for trial in find_trials(change.before) for path in (trial.readings_path, trial.truth_path)]
    return [path for path in dict.fromkeys(paths) if path.is_file() and path.stat().st_size]


def _adapt_tables(
    files: Transaction, change: Change, paths: list[Path], selection: "Selection | None" = None
) -> tuple[dict[str, bytes], list[str]]:
    """Draft the tables that change. Return the rows that each loses, and why."""
    removed, reasons = {}, []
    for path in paths:
        from rayfix.site.adapting import adapt

        if adapted := adapt(path, change, selection):
            draft = files.draft(path.name)
            if len(adapted.sheet) or path.name != SURVEY_FILE:
                draft.write_bytes(adapted.sheet.content())
            if adapted.removed:
                files.append(set_aside_name(path.name), adapted.removed)
                removed[path.name] = adapted.removed
            reasons += adapted.reasons
    return removed, reasons


def _put_rows_back(files: Transaction, step: Step, name: str) -> None:
    from rayfix.site.sheet import Sheet

    if not (rows := step.removed_rows(files.folder, name)).exists():
        return
    if files.latest(name).exists():
        sheet = Sheet(files.latest(name))
        sheet.prepend(Sheet(rows))
        files.draft(name).write_bytes(sheet.content())
    else:
        files.copy(rows, name)
