"""What a survey holds so far, and where to go next."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rayfix.methods.radiomap import advice
from rayfix.site.schema import Site
from rayfix.site.survey import read_survey
from rayfix.surveying.file import Place, Row, SurveyFile

STAY_S = 2
"""Readings at one place that span less than this were taken in passing."""
WALK_STEP_M = 0.5
PLACE = list(Place._fields)


@dataclass(frozen=True)
class Overview:
    readings: int
    stood: list[Place]
    walked: list[Place]
    rooms: dict[str, int]
    """Readings in each room that was surveyed by name."""
    coverage: advice.Coverage | None
    """None while nothing is known of the floors' shape, or if the survey is of rooms alone."""
    next: Place | None


class Overseer:
    """Reads the file once, and then adds what is recorded to its tally, so that no waypoint waits for a long survey."""

    def __init__(self, file: SurveyFile) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._site: Site | None = None
        self._revision, self._tally = "", _tally([])

    def overview(self, site: Site) -> Overview:
        return _overview(site, self._current(site))

    def places_behind(self, site: Site, points: Sequence[Place]) -> list[Place]:
        """Return every place that these points of the overview stand for: a walk is shown by one point a step."""
        stood, passing = _stood_and_passing(self._current(site))
        chosen = set(points)
        steps = {step for step, place in zip(_steps(passing), passing, strict=True) if place in chosen}
        walked = [place for step, place in zip(_steps(passing), passing, strict=True) if step in steps]
        return [place for place in stood if place in chosen] + walked

    def _current(self, site: Site) -> pd.DataFrame:
        with self._lock:
            revision = self._file.revision
            added = self._file.added_between(self._revision, revision) if site is self._site else None
            if added is None:
                self._tally = _tally([_rows_in(read_survey(site, self._file.path))] if revision else [])
            elif added:
                self._tally = _tally([self._tally, _rows_of(added)])
            # What was appended during the reading mustn't be counted again.
            self._site = site if added is not None or self._file.revision == revision else None
            self._revision = revision
            return self._tally


def _rows_in(survey: pd.DataFrame) -> pd.DataFrame:
    return survey[PLACE].assign(first=survey["time"], last=survey["time"], readings=1)


def _rows_of(added: list[Row]) -> pd.DataFrame:
    table = pd.DataFrame([(*place, reading.time) for reading, place in added], columns=[*PLACE, "time"])
    return _rows_in(table.astype({"x": float, "y": float}))


def _tally(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Return one row a place, with the times of its first and last reading, and how many it has."""
    places = pd.concat(tables or [_rows_of([])]).groupby(PLACE, observed=True, dropna=False, as_index=False)
    tally = places.agg({"first": "min", "last": "max", "readings": "sum"})
    return tally.astype({"floor": object, "zone": object})


def _stood_and_passing(tally: pd.DataFrame) -> tuple[list[Place], list[Place]]:
    places = tally.dropna(subset="x").groupby(["floor", "x", "y"], as_index=False).agg({"first": "min", "last": "max"})
    is_passing = places["last"] - places["first"] < STAY_S
    return _places(places[~is_passing]), _places(places[is_passing])


def _steps(places: list[Place]) -> list[tuple[str, float, float]]:
    return [(floor, (x or 0) // WALK_STEP_M, (y or 0) // WALK_STEP_M) for floor, x, y, _ in places]


def _overview(site: Site, tally: pd.DataFrame) -> Overview:
    stood, passing = _stood_and_passing(tally)
    walked = list(dict(zip(_steps(passing), passing, strict=True)).values())
    rooms = {
        str(zone): int(count) for zone, count in tally[tally["x"].isna()].groupby("zone")["readings"].sum().items()
    }
    guidance = (None, None) if rooms and not (stood or walked) else _guidance(site, stood + walked)
    return Overview(int(tally["readings"].sum()), stood, walked, rooms, *guidance)


def _places(table: pd.DataFrame) -> list[Place]:
    return [Place(*row) for row in zip(*(table[column].tolist() for column in ("floor", "x", "y")), strict=True)]


def _guidance(site: Site, places: list[Place]) -> tuple[advice.Coverage | None, Place | None]:
    surveyed = np.array([(place.x, place.y, site.floor_index(place.floor)) for place in places], float).reshape(-1, 3)
    coverage = advice.coverage(site, surveyed)
    if (proposed := coverage.next_point()) is None:
        return None, None
    x, y, floor = proposed
    return coverage, Place(site.floor_ids[floor], x, y)
