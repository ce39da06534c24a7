"""Recording the survey."""

from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field

from rayfix.service.station import Station
from rayfix.site.adapting import Selection
from rayfix.site.fields import Name, Table
from rayfix.surveying.file import Place
from rayfix.web.grids import floor_grids
from rayfix.web.http import Call, route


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


def _overview(station: Station, call: Call) -> dict[str, Any]:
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


def _point(station: Station, call: Call) -> dict[str, Any]:
    point = call.body(_Point)
    station.recorder.stay(point.tag, point.on_floor(station)._replace(x=point.x, y=point.y), point.seconds)
    return progress(station)


def _waypoint(station: Station, call: Call) -> dict[str, Any]:
    point = call.body(_Waypoint)
    station.recorder.waypoint(point.tag, point.on_floor(station)._replace(x=point.x, y=point.y), point.time)
    return progress(station)


def _room(station: Station, call: Call) -> dict[str, Any]:
    room = call.body(_Room)
    station.recorder.stay(room.tag, room.on_floor(station)._replace(zone=room.zone), room.seconds)
    return progress(station)


def _stop(station: Station, call: Call) -> dict[str, Any]:
    station.recorder.stop()
    return progress(station)


def _undo(station: Station, call: Call) -> dict[str, Any]:
    station.recorder.undo()
    return progress(station)


def _remove(station: Station, call: Call) -> dict[str, Any]:
    asked = call.body(_Removal)
    shown = [Place(point.floor, point.x, point.y) for point in asked.points]
    places = station.overseer.places_behind(station.site, shown) if shown else []
    selection = Selection([(floor, x or 0, y or 0) for floor, x, y, _ in places], asked.rooms, asked.misfits)
    station.recorder.remove(None if asked.everything else selection)
    return progress(station)


ROUTES = [
    route("GET", "/survey", _overview),
    route("POST", "/survey/point", _point),
    route("POST", "/survey/waypoint", _waypoint),
    route("POST", "/survey/room", _room),
    route("POST", "/survey/stop", _stop),
    route("POST", "/survey/undo", _undo),
    route("POST", "/survey/remove", _remove),
]
