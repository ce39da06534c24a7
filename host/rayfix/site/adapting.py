"""Make the survey and the trials agree with an edit of the site, setting aside the rows that no longer fit."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rayfix.errors import RayfixError
from rayfix.site.cells import merge_spellings
from rayfix.site.changes import KEYS, Change, names_of
from rayfix.site.loading import SURVEY_FILE
from rayfix.site.plausibility import outside_outlines
from rayfix.site.schema import Site, check_span
from rayfix.site.sheet import COLUMNS, Sheet
from rayfix.site.survey import floors_of
from rayfix.site.tables import read_table
from rayfix.text import counted, to_cell

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    """Rows of the survey that the user wants removed."""

    points: Collection[tuple[str, float, float]] = ()
    """Floor, x and y."""
    rooms: Collection[str] = ()
    misfits: bool = False
    """Those that are on no floor of the site, or outside its outline."""


@dataclass
class Adapted:
    sheet: Sheet
    removed: bytes = b""
    """The rows that were taken out, as they were, under their header."""
    reasons: list[str] = field(default_factory=list)


def adapt(path: Path, change: Change, selection: Selection | None = None) -> Adapted | None:
    """Return the table as it has to become, or None if it is right as it is."""
    try:
        rows = _read(path, change.before)
    except RayfixError as error:
        if selection or change.move or change.renames or len(change.before.floors) < len(change.after.floors):
            raise RayfixError(f"{path.name} has to change too, and can't be read. First mend {error}") from error
        logger.warning("%s was left as it is, since it can't be read: %s", path.name, error)
        return None
    changed = _changed(rows, change)
    groups = _selected(rows, change.before, selection) if selection else _stranded(rows, changed, change, path.name)
    leaving, reasons = pd.Series(False, rows.index), []
    for reason, group in groups.items():
        if count := int((group & ~leaving).sum()):
            what = "survey reading" if path.name == SURVEY_FILE else "row"
            reasons.append(f"{counted(count, what)} {reason}" + ("" if path.name == SURVEY_FILE else f" ({path.name})"))
            leaving |= group
    cells = _new_cells(rows[~leaving], changed[~leaving], change)
    if not cells and not reasons:
        return None
    sheet = Sheet(path)
    removed = sheet.cut(rows.index[leaving]) if reasons else b""
    for column, values in cells.items():
        sheet.write_cells(column, values)
    return Adapted(sheet, removed, reasons)


def _read(path: Path, site: Site) -> pd.DataFrame:
    """Return every column, with names spelt as in the site. `blank_floor` marks floors that the file leaves unsaid."""
    read = read_table(path, COLUMNS[:1], COLUMNS[1:])[0]
    rows = read.reindex(columns=list(COLUMNS))
    rows = rows.assign(**{kind: merge_spellings(rows[kind], names_of(kind, site)) for kind in KEYS})
    has_places = "x" in read or "zone" in read
    floors = floors_of(rows, site) if has_places else rows["floor"]
    return rows.assign(floor=floors.astype("category"), blank_floor=rows["floor"].isna() & floors.notna())


def _changed(rows: pd.DataFrame, change: Change) -> pd.DataFrame:
    changed = rows.astype(dict.fromkeys(KEYS, object))
    for kind, renamed in change.renames.items():
        for old, new in renamed.items():
            changed.loc[rows[kind] == old, kind] = new
    changed.loc[rows["zone"].isin(change.removed("zone")), "zone"] = None
    if move := change.move:
        moved = changed["floor"] == move.floor
        changed.loc[moved, "x"], changed.loc[moved, "y"] = move.apply(rows["x"][moved], rows["y"][moved])
    return changed


def _stranded(rows: pd.DataFrame, changed: pd.DataFrame, change: Change, name: str) -> dict[str, "pd.Series[bool]"]:
    """Return the rows that the edit leaves with no place or no anchor, by the reason."""
    groups = {f"on floor {floor}": rows["floor"] == floor for floor in change.removed("floor")}
    groups |= {f"of the room {zone}": (rows["zone"] == zone) & rows["x"].isna() for zone in change.removed("zone")}
    if anchors := change.removed("anchor"):
        groups[f"from {anchors[0] if len(anchors) == 1 else 'those anchors'}"] = rows["anchor"].isin(anchors)
    if name == SURVEY_FILE:
        groups["outside the outline"] = outside_outlines(changed, change.after)
        staying = changed[["x", "y"]][~pd.concat(groups, axis=1).any(axis=1)].dropna()
        try:
            check_span(np.vstack([change.after.points(), staying.to_numpy()]))
        except ValueError as error:
            raise RayfixError(f"with the survey, {error}") from error
    return groups


def _selected(rows: pd.DataFrame, site: Site, selection: Selection) -> dict[str, "pd.Series[bool]"]:
    places = pd.MultiIndex.from_frame(rows[["floor", "x", "y"]].round(4))
    points = [(floor, np.round(x, 4), np.round(y, 4)) for floor, x, y in selection.points]
    groups = {"at the selected points": pd.Series(places.isin(points) if points else False, rows.index)}
    groups |= {f"of the room {room}": (rows["zone"] == room) & rows["x"].isna() for room in selection.rooms}
    if selection.misfits:
        groups["on no floor of the site"] = ~rows["floor"].isin(site.floor_ids)
        groups["outside the outline"] = outside_outlines(rows, site)
    return groups


def _new_cells(rows: pd.DataFrame, changed: pd.DataFrame, change: Change) -> dict[str, "pd.Series[Any]"]:
    """Return the text of the cells that change, by column."""
    differing = {kind: rows[kind].isin(list(change.renames.get(kind, ()))) for kind in KEYS}
    unzoned = rows["zone"].isin(change.removed("zone"))
    differing["zone"] |= unzoned
    # A row may leave its floor unsaid only while the site has one floor, or its zone tells.
    needs_floor = len(change.after.floors) > 1 and (unzoned | (len(change.before.floors) == 1))
    differing["floor"] = (differing["floor"] & ~rows["blank_floor"]) | (rows["blank_floor"] & needs_floor)
    cells = {kind: _texts(changed[kind][where], to_cell) for kind, where in differing.items()}
    for axis in "xy":
        cells[axis] = _texts(changed[axis][(rows[axis] - changed[axis]).abs() > 0], str)
    return {column: values for column, values in cells.items() if len(values)}


def _texts(values: "pd.Series[Any]", spell: Any) -> "pd.Series[Any]":
    return values.astype("category").map(spell, na_action="ignore")
