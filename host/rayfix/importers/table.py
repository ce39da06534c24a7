"""A site from a table of scans, and a trial from a second one."""

from pathlib import Path

import pandas as pd

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.importers.template import name_of, refuse_to_overwrite
from rayfix.site.cells import Cells, merge_spellings, recode
from rayfix.site.columns import ColumnChoices, Layout, find_markers, natural_order, read_layout
from rayfix.site.editing import check_site, save_site
from rayfix.site.loading import SURVEY_FILE
from rayfix.site.names import Names
from rayfix.site.plausibility import check_metres
from rayfix.site.readings import READING_COLUMNS, clean_readings
from rayfix.site.scans import Scans, tell_reading, titled_rows
from rayfix.site.schema import Site
from rayfix.site.survey import PLACE_COLUMNS, TRUTH_SUFFIX
from rayfix.site.tables import open_table, writing_tables
from rayfix.site.titles import header_fitness, metres_per_unit
from rayfix.site.workbook import split_sheet


def site_from_table(
    folder: Path, table: Path, trial: Path | None = None, choices: ColumnChoices | None = None, lone: bool = False
) -> Site:
    """Write site.toml and survey.csv and, given a `trial` table, its readings and truth."""
    choices = choices or ColumnChoices()
    rows, cells = _read(table, choices)
    survey = Scans(rows, cells, read_layout(rows, cells, choices))
    tables = [survey, _read_like(survey.layout, trial, choices)] if trial else [survey]
    labels = _labels(tables, lone)
    anchors = _anchors(survey)
    files = {SURVEY_FILE: _readings(survey, labels[0], anchors)}
    if trial:
        name, truth = _trial_name(trial), labels[1].assign(time=labels[1]["time"] // 1 + 1)
        files[f"{name}.csv"] = _readings(tables[1], labels[1], anchors)[list(READING_COLUMNS)]
        files[name + TRUTH_SUFFIX] = truth.drop_duplicates(["time", "tag"], keep="last")
    floors = pd.concat([own.get("floor", pd.Series(["1"])).astype(object) for own in labels], ignore_index=True)
    data = {
        "name": name_of(folder),
        "floors": [{"id": floor} for floor in merge_spellings(floors).cat.categories],
        "anchors": [{"id": anchor} for anchor in anchors],
    }
    check_site(folder, data)
    refuse_to_overwrite(folder, files)
    with writing_tables(folder, files):
        return save_site(folder, data)


def _read(path: Path, choices: ColumnChoices) -> tuple[pd.DataFrame, Cells]:
    given = choices.roles.values()
    table = open_table(path, lambda titles: header_fitness(titles, given), "AP1,AP2,x,y", numbered=bool(given))
    return titled_rows(table, choices), table.cells


def _trial_name(path: Path) -> str:
    name = split_sheet(path)[1] or path.stem
    return "trial" if name.lower() == "survey" else name


def _read_like(layout: Layout, path: Path, choices: ColumnChoices) -> Scans:
    """Read a trial by the survey's columns. Only its value for "not heard" may be its own."""
    rows, cells = _read(path, choices)
    used = [*layout.roles.values(), *layout.anchor_titles]
    titles = list(dict.fromkeys([*used, *layout.ignored]))
    names = Names(titles)
    rows = rows.rename(columns=lambda title: titles[index] if (index := names.index(title)) >= 0 else title)
    needed = [title for role, title in layout.roles.items() if role not in ("date", "time", "tag", "scan")]
    if missing := [title for title in needed + (layout.anchor_titles if layout.is_long else []) if title not in rows]:
        raise RayfixError(f"{cells.origin} has no column {missing[0]!r}: a trial needs the survey's columns")
    signals = [cells.numbers(rows[title]) for title in layout.rssi_titles if title in rows]
    own = Layout(
        {role: title for role, title in layout.roles.items() if title in rows},
        [title for title in layout.anchor_titles if title in rows],
        {title: layout.ignored.get(title, "not in the survey") for title in rows.columns if title not in used},
        find_markers(signals, layout.not_heard),
    )
    return Scans(rows, cells, own)


def _labels(tables: list[Scans], lone: bool) -> list[pd.DataFrame]:
    """Return each table's time, tag and place for each row. Either all are tracks, or all are lone scans."""
    places = [_places(scans) for scans in tables]
    reason, tracks = "--lone-scans was given" if lone else None, []
    for scans, own in zip(tables, places, strict=True):
        found = reason or scans.track_moments(own)
        if isinstance(found, str):
            reason = found
        else:
            tracks.append(found)
    labels = []
    for number, (scans, own) in enumerate(zip(tables, places, strict=True)):
        moments = scans.lone_moments(own) if reason else tracks[number]
        tell_reading(scans, moments, reason)
        labels.append(pd.concat([moments, own], axis=1))
    return labels


def _places(scans: Scans) -> pd.DataFrame:
    cells = scans.cells
    columns = {role: column for role in PLACE_COLUMNS if (column := scans.column(role)) is not None}
    readers = {"x": _metres, "y": _metres, "floor": _names, "zone": _names}
    places = pd.DataFrame({role: readers[role](column, cells) for role, column in columns.items()})
    for role in ("x", "y", "floor") if "x" in places else ("zone", "floor"):
        if role in places:
            cells.require(places[role].rename(scans.layout.roles[role]))
    if (column := scans.column("building")) is not None:
        places = _within_buildings(places, _names(column, cells), cells)
    if "x" in places:
        check_metres(places[["x", "y"]].to_numpy(), cells)
    return places


def _metres(column: pd.Series, cells: Cells) -> pd.Series:
    return (cells.numbers(column) * metres_per_unit(str(column.name))).round(9)


def _names(column: pd.Series, cells: Cells) -> pd.Series:
    names = cells.names(column)
    return merge_spellings(recode(names, [name.removesuffix(".0") for name in names.cat.categories]))


def _within_buildings(places: pd.DataFrame, buildings: pd.Series, cells: Cells) -> pd.DataFrame:
    """Put the building before each floor's and room's name: buildings may share those, and coordinates too."""
    cells.require(buildings)
    names = {"floor": places.get("floor", pd.Series("1", places.index)), **places.filter(["zone"])}
    return places.assign(**{role: buildings.astype(str) + "/" + name.astype("string") for role, name in names.items()})


def _anchors(scans: Scans) -> list[str]:
    layout = scans.layout
    anchors = sorted(scans.anchors.cat.categories, key=natural_order) if layout.is_long else layout.anchor_titles
    if len(anchors) > limits.ANCHORS:
        raise RayfixError(
            f"{scans.cells.origin} has {len(anchors):,} anchors, and the limit is {limits.ANCHORS:,}: "
            + ("delete the rows of those that are seldom heard" if layout.is_long else "--ignore some")
        )
    return anchors


def _readings(scans: Scans, labels: pd.DataFrame, anchors: list[str]) -> pd.DataFrame:
    rows = clean_readings(scans.readings(labels), scans.cells, anchors, ())
    return rows.astype({"rssi": int})[[*READING_COLUMNS, *labels.columns[2:]]]
