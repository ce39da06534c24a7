"""Recording the survey."""

from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field

from rayfix.service.station import Station
from rayfix.site.adapting import Selection
from rayfix.site.fields import Name, Table
from rayfix.surveying.file import Place
from rayfix.web.api import answers
from rayfix.web.grids import floor_grids
from rayfix.web.http import Endpoint


class _Carried(Table):
    tag: Name
    floor: Name | None = None

    def on_floor(self, station: Station) -> Place:
        """The floor may be left out on a site that has only one."""
        floors = station.site.floor_ids
        return Place(self.floor or (floors[0] if len(floors) == 1 else ""))


class _Placed(_Carried):
    x: float
    y: float


class _Waypoint(_Placed):
    time: float | None = None


class _Point(_Placed):
    seconds: float = 10


class _Surveyed(Table):
    """A point of the overview, which may be sent back as it came."""

    model_config = ConfigDict(extra="ignore")
    floor: Name
    x: float
    y: float


class _Removal(Table):
    points: list[_Surveyed] = Field(default_factory=list)
    rooms: list[Name] = Field(default_factory=list)
    misfits: bool = False
    everything: bool = False


class _Room(_Carried):
    zone: Name
    seconds: float = 60


def progress(station: Station) -> dict[str, Any]:
    recording, message = station.recorder.recording(), station.recorder.message()
    revision = station.survey_revision()
    return {
        "exists": bool(revision),
        "revision": f"{revision}-{station.sites.revision}",
        "can_undo": station.recorder.can_undo(),
        "heard": station.recorder.heard(),
        "recording": recording and {**vars(recording), "path": [place._asdict() for place in recording.path]},
        "message": message and asdict(message),
    }


def _overview(station: Station) -> dict[str, Any]:
    """Say what has been surveyed, and where the gaps are."""
    site = station.site
    survey = station.overseer.overview(site)
    points = [{**place._asdict(), "walked": False} for place in survey.stood]
    points += [{**place._asdict(), "walked": True} for place in survey.walked]
    answer = {
        "readings": survey.readings,
        "points": points,
        "rooms": [{"zone": zone, "readings": count} for zone, count in survey.rooms.items()],
        "next": survey.next and survey.next._asdict(),
    }
    if not (coverage := survey.coverage):
        return {**answer, "covered": None, "reach": None, "gaps": []}
    floors = np.array(site.floor_ids, object)[coverage.floor]
    gaps = floor_grids(coverage.cell_m, coverage.xy, floors, np.minimum(coverage.distance_m, 2 * coverage.reach_m))
    return {**answer, "covered": coverage.fraction, "reach": coverage.reach_m, "gaps": gaps}


def _point(station: Station, body: _Point) -> dict[str, Any]:
    """Record a tag that stands at a point."""
    station.recorder.stay(body.tag, body.on_floor(station)._replace(x=body.x, y=body.y), body.seconds)
    return progress(station)


def _waypoint(station: Station, body: _Waypoint) -> dict[str, Any]:
    """Mark where a walking tag is."""
    station.recorder.waypoint(body.tag, body.on_floor(station)._replace(x=body.x, y=body.y), body.time)
    return progress(station)


def _room(station: Station, body: _Room) -> dict[str, Any]:
    """Record a tag that is carried round a room."""
    station.recorder.stay(body.tag, body.on_floor(station)._replace(zone=body.zone), body.seconds)
    return progress(station)


def _stop(station: Station) -> dict[str, Any]:
    """End the recording."""
    station.recorder.stop()
    return progress(station)


def _undo(station: Station) -> dict[str, Any]:
    """Take back the last recording."""
    station.recorder.undo()
    return progress(station)


def _remove(station: Station, body: _Removal) -> dict[str, Any]:
    """Set some of the survey aside."""
    shown = [Place(point.floor, point.x, point.y) for point in body.points]
    places = station.overseer.places_behind(station.site, shown) if shown else []
    selection = Selection([(floor, x or 0, y or 0) for floor, x, y, _ in places], body.rooms, body.misfits)
    station.recorder.remove(None if body.everything else selection)
    return progress(station)


ENDPOINTS = [
    Endpoint("GET", "/api/survey", _overview, answers.Survey),
    Endpoint("POST", "/api/survey/point", _point, answers.Progress),
    Endpoint("POST", "/api/survey/waypoint", _waypoint, answers.Progress),
    Endpoint("POST", "/api/survey/room", _room, answers.Progress),
    Endpoint("POST", "/api/survey/stop", _stop, answers.Progress),
    Endpoint("POST", "/api/survey/undo", _undo, answers.Progress),
    Endpoint("POST", "/api/survey/remove", _remove, answers.Progress),
]
