"""Read the tables that say where a tag really was: surveys, and the truth of trials."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.site.cells import Cells, merge_spellings, recode
from rayfix.site.loading import SURVEY_FILE
from rayfix.site.plausibility import check_places
from rayfix.site.readers import without_readers
from rayfix.site.readings import READING_COLUMNS, clean_readings, one_spelling, read_readings
from rayfix.site.schema import Site, Zone
from rayfix.site.tables import TableSource, read_table
from rayfix.site.time_units import check_days

PLACE_COLUMNS = ("x", "y", "floor", "zone")
TRUTH_SUFFIX = ".truth.csv"


def read_survey(site: Site, source: TableSource | None = None) -> pd.DataFrame:
    """Return time, tag, anchor, rssi, x, y, floor, zone. Each row has x and y, or a zone, or both."""
    if source is None:
        if site.folder is None:
            raise RayfixError(
                f"site {site.name} wasn't loaded from a folder, so it has no {SURVEY_FILE}: pass a survey"
            )
        source = site.folder / SURVEY_FILE
        if not source.exists():
            raise RayfixError(f"{source} doesn't exist: record it with `rayfix survey`, or train with --no-survey")
    rows, cells = read_table(source, READING_COLUMNS, PLACE_COLUMNS)
    if rows.empty:
        raise RayfixError(f"{cells.origin} holds no readings: record some with `rayfix survey`")
    rows = clean_readings(_with_places(rows, cells, site), cells, site.anchor_ids, site.tag_ids)
    check_places(rows, cells, site)
    return without_readers(rows, site.anchor_addresses, site.tag_ids)


def with_surveyed_zones(site: Site, survey: pd.DataFrame) -> Site:
    """Add the rooms that only the survey names."""
    floors = survey.dropna(subset="zone").groupby("zone", observed=True)["floor"].first()
    new = [Zone(name=str(name), floor=floor) for name, floor in floors.items() if name not in site.zone_names]
    if len(site.zones) + len(new) > limits.ZONES:
        raise RayfixError(f"the survey names more zones than the limit of {limits.ZONES}: check its zone column")
    return site.model_copy(update={"zones": (*site.zones, *new)})


@dataclass(frozen=True)
class Trial:
    name: str
    readings_path: Path
    truth_path: Path

    def read(self, site: Site) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the readings, and the truth: time, tag, x, y, floor, zone."""
        readings = read_readings(self.readings_path, site.anchor_ids, site.tag_ids)
        readings = without_readers(readings, site.anchor_addresses, site.tag_ids)
        truth, cells = read_table(self.truth_path, ("time", "tag"), PLACE_COLUMNS)
        cells.require(truth["time"])
        cells.require(truth["tag"])
        check_days(truth, cells, ["tag"])
        spellings = one_spelling(list(truth["tag"].cat.categories), list(readings["tag"].cat.categories))
        truth["tag"] = recode(truth["tag"], spellings)
        return readings, _with_places(truth, cells, site)


def find_trials(site: Site) -> list[Trial]:
    # Not hidden files: macOS leaves ._NAME beside each file that it copies to a stick or a zip.
    truths = sorted(site.folder.glob("[!.]*" + TRUTH_SUFFIX)) if site.folder else []
    names = [path.name.removesuffix(TRUTH_SUFFIX) for path in truths]
    return [Trial(name, path.with_name(f"{name}.csv"), path) for name, path in zip(names, truths, strict=True)]


def _with_places(rows: pd.DataFrame, cells: Cells, site: Site) -> pd.DataFrame:
    if "zone" not in rows and not {"x", "y"} <= set(rows):
        raise RayfixError(f"{cells.origin} doesn't say where the tag was: add the columns x and y, or zone")
    rows = rows.reindex(columns=list(dict.fromkeys([*rows.columns, *PLACE_COLUMNS])))
    for axis, other in ("xy", "yx"):
        missing = rows[axis].isna() & (rows[other].notna() | rows["zone"].isna())
        cells.refuse(rows[axis], missing, "is missing: give both x and y, or a zone")
    rows["zone"] = merge_spellings(rows["zone"], site.zone_names)
    floors = floors_of(rows, site)
    cells.refuse(floors, ~floors.isin(site.floor_ids), f"must be one of the site's floors: {', '.join(site.floor_ids)}")
    rows["floor"] = pd.Categorical(floors, site.floor_ids)
    return rows


def floors_of(rows: pd.DataFrame, site: Site) -> pd.Series:
    """Return each row's floor. One that names none is on the only floor, or on that of its zone."""
    floors = merge_spellings(rows["floor"], site.floor_ids).astype(object)
    if len(site.floors) == 1:
        return floors.where(floors.notna(), site.floor_ids[0])
    if floors.isna().any():
        zone_floors = rows["zone"].astype(object).map({zone.name: zone.floor for zone in site.zones})
        return floors.where(floors.notna(), zone_floors)
    return floors
