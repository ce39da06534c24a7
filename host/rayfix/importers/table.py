"""A site from a wide table: a row for each scan, and a column for each anchor."""

import logging
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.importers.columns import ColumnChoices, Layout, find_markers, header_fitness, read_layout
from rayfix.importers.template import name_of, refuse_to_overwrite
from rayfix.site.cells import Cells, recode
from rayfix.site.csv_file import CsvFile
from rayfix.site.editing import check_site, save_site
from rayfix.site.loading import SURVEY_FILE
from rayfix.site.names import Names, mac_key
from rayfix.site.plausibility import check_metres
from rayfix.site.readings import READING_COLUMNS, clean_readings
from rayfix.site.schema import Site
from rayfix.site.survey import PLACE_COLUMNS, TRUTH_SUFFIX
from rayfix.site.tables import writing_tables
from rayfix.text import counted, from_cell, name_fault

logger = logging.getLogger(__name__)

UNTIMED_S = 0.5
"""Independent scans are different tags at one moment, so each gets one fix and none sees another."""


@dataclass(frozen=True)
class _Table:
    rows: pd.DataFrame
    cells: Cells


def site_from_table(folder: Path, table: Path, trial: Path | None = None, choices: ColumnChoices | None = None) -> Site:
    """Write site.toml and survey.csv and, given a `trial` table, its readings and truth."""
    choices = choices or ColumnChoices()
    surveyed = _read(table, choices)
    layout = read_layout(surveyed.rows, surveyed.cells, choices)
    logger.info("%s was read so:\n  %s", table, "\n  ".join(layout.describe()))
    scans = _scans(surveyed, layout)
    files = {SURVEY_FILE: _readings(surveyed, layout, scans)}
    floors = set(scans.get("floor", ["1"]))
    if trial:
        name = "trial" if trial.stem.lower() == "survey" else trial.stem
        tested = _renamed_like(_read(trial, choices), layout)
        layout = _with_own_marker(tested, layout)
        scans = _scans(tested, layout)
        floors |= set(scans.get("floor", []))
        files[f"{name}.csv"] = _readings(tested, layout, scans)[list(READING_COLUMNS)]
        files[name + TRUTH_SUFFIX] = scans.assign(time=scans["time"] // 1 + 1).drop_duplicates(
            ["time", "tag"], keep="last"
        )
    data = {
        "name": name_of(folder),
        "floors": [{"id": floor} for floor in sorted(floors)],
        "anchors": [{"id": anchor} for anchor in layout.anchors],
    }
    check_site(folder, data)
    refuse_to_overwrite(folder, files)
    with writing_tables(folder, files):
        return save_site(folder, data)


def _read(path: Path, choices: ColumnChoices) -> _Table:
    if not path.is_file():
        raise RayfixError(f"{path} isn't a file: name a CSV file with a column for each anchor")
    file = CsvFile.open(path, lambda titles: header_fitness(titles, choices))
    titles = [from_cell(title) for title in file.titles]
    where = f"{path}, line {file.header_line}"
    if all(re.fullmatch(r"[-+\d.,]*", title) for title in titles) and not choices.roles:
        raise RayfixError(f"{path} has no header: add a first line that names each column, such as AP1,AP2,x,y")
    for title in filter(None, titles):
        if fault := name_fault(title):
            raise RayfixError(f"{where}: the title {title[:40]!r} {fault}: rename the column")
    if repeated := [title for title, uses in Counter(map(mac_key, titles)).items() if title and uses > 1]:
        raise RayfixError(f"{where}: two columns are called {repeated[0]!r}: rename or remove one")
    if len(titles) > 2 * limits.ANCHORS:
        raise RayfixError(f"{where}: {len(titles):,} columns, and the limit is {limits.ANCHORS:,} anchors: drop some")
    if {"anchor", "rssi"} <= {title.lower() for title in titles}:
        raise RayfixError(f"{where}: this has a row for each reading already: use it as a site's {SURVEY_FILE}")
    named = [place for place, title in enumerate(titles) if header_fitness([title], choices) >= 1]
    rows = pd.concat(list(file.chunks(named)) or [pd.DataFrame(columns=range(len(titles)))]).set_axis(titles, axis=1)
    rows = rows.loc[:, [bool(title) for title in titles]]
    if len(rows.columns):
        rows = rows[rows.iloc[:, -1].astype(str).str.strip() != rows.columns[-1]]  # the header again
    if rows.empty:
        raise RayfixError(f"{path} has no rows below its header")
    return _Table(rows, Cells(str(path), delimiter=file.delimiter))


def _renamed_like(trial: _Table, layout: Layout) -> _Table:
    titles = [*layout.roles.values(), *layout.anchors, *layout.ignored]
    names = Names(titles)
    rows = trial.rows.rename(columns=lambda title: titles[index] if (index := names.index(title)) >= 0 else title)
    if missing := [title for role, title in layout.roles.items() if role not in ("time", "tag") and title not in rows]:
        raise RayfixError(f"{trial.cells.origin} has no column {missing[0]!r}: a trial needs the survey's columns")
    if extra := [title for title in rows.columns if title not in titles]:
        logger.warning("%s: ignored the columns that the survey lacks: %s", trial.cells.origin, ", ".join(extra))
    return _Table(rows, trial.cells)


def _with_own_marker(trial: _Table, layout: Layout) -> Layout:
    columns = [trial.cells.numbers(trial.rows[title]) for title in layout.anchors if title in trial.rows]
    markers = find_markers(columns, layout.not_heard)
    if markers != layout.not_heard:
        logger.info("%s: %g also means not heard", trial.cells.origin, markers[-1])
    return replace(layout, not_heard=markers)


def _scans(table: _Table, layout: Layout) -> pd.DataFrame:
    """Return each row's time, tag and place."""
    cells = table.cells
    columns = {role: table.rows[title] for role, title in layout.roles.items() if title in table.rows}
    read = {"x": cells.numbers, "y": cells.numbers, "floor": cells.names, "zone": cells.names}
    scans = pd.DataFrame({role: read[role](columns[role]) for role in PLACE_COLUMNS if role in columns})
    for role in ("x", "y", "floor") if "x" in scans else ("zone", "floor"):
        if role in scans:
            cells.require(scans[role].rename(layout.roles[role]))
    if "floor" in scans:
        scans["floor"] = recode(scans["floor"], [name.removesuffix(".0") for name in scans["floor"].cat.categories])
    if "building" in columns:
        scans = _within_buildings(scans, columns["building"], cells)
    if "x" in scans:
        check_metres(scans[["x", "y"]].to_numpy(), cells)
    return pd.concat([_moments(columns, scans, cells), scans], axis=1)


def _within_buildings(scans: pd.DataFrame, column: pd.Series, cells: Cells) -> pd.DataFrame:
    """Put the building before each floor's and room's name: buildings may share those, and coordinates too."""
    buildings = cells.names(column)
    cells.require(buildings)
    prefix = buildings.astype(str).str.removesuffix(".0") + "/"
    names = {"floor": scans.get("floor", pd.Series("1", scans.index)), **scans.filter(["zone"])}
    return scans.assign(**{role: prefix + name.astype("string") for role, name in names.items()})


def _moments(columns: dict[str, pd.Series], places: pd.DataFrame, cells: Cells) -> pd.DataFrame:
    if "time" in columns:
        try:
            moments = pd.DataFrame({"time": cells.times(columns["time"])})
            moments["tag"] = cells.names(columns["tag"]) if "tag" in columns else "tag"
            for name in moments:
                cells.require(moments[name])
        except RayfixError as error:
            raise RayfixError(f"{error}. Or read the rows as untimed, with --ignore {columns['time'].name}") from error
        if len(moments.drop_duplicates()) == len(moments.join(places).drop_duplicates()):
            return moments
        logger.warning("%s: some rows share a time but not a place, so the times were left out", cells.origin)
    logger.info("%s: %s, each taken on its own", cells.origin, counted(len(places), "scan"))
    tags = [f"scan-{number:0{len(str(len(places)))}}" for number in range(1, len(places) + 1)]
    return pd.DataFrame({"time": UNTIMED_S, "tag": tags}, places.index)


def _readings(table: _Table, layout: Layout, scans: pd.DataFrame) -> pd.DataFrame:
    anchors = [title for title in layout.anchors if title in table.rows]
    if not anchors:
        raise RayfixError(f"{table.cells.origin} has none of the survey's anchors: check that it is from the same site")
    values = np.column_stack([table.cells.numbers(table.rows[title]) for title in anchors])
    row, column = np.nonzero(~np.isnan(values) & ~np.isin(values, layout.not_heard))
    rows = scans.iloc[row].assign(anchor=pd.Categorical.from_codes(column, pd.Index(anchors)), rssi=values[row, column])
    rows = clean_readings(rows.astype({"tag": "category"}), table.cells, layout.anchors, ())
    return rows.astype({"rssi": int})[[*READING_COLUMNS, *scans.columns[2:]]]
