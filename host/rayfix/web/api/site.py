"""Reading and editing the site."""

from dataclasses import asdict
from typing import Any

from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response

from rayfix.enrolment.nearby import typed_keys
from rayfix.service.station import Station
from rayfix.site.changes import Move
from rayfix.site.fields import Name
from rayfix.site.loading import draft_site
from rayfix.site.steps import Dependents, edit_site, undo_step
from rayfix.site.store import Conflict
from rayfix.site.transaction import locked
from rayfix.site.undo_history import latest_step
from rayfix.web.http import Call, route
from rayfix.web.plans import MEDIA_TYPES, store_picture


class _Edit(BaseModel):
    site: dict[str, Any]
    revision: str
    move: Move | None = None
    dependents: Dependents = None


class _Undo(BaseModel):
    step: int | None = None
    dependents: Dependents = None


class _Typed(BaseModel):
    id: Name


class _Picture(BaseModel):
    image: str


def _read(station: Station, call: Call) -> dict[str, Any]:
    site, revision = station.sites.current()
    step = latest_step(station.sites.folder)
    undo = step and {"step": step.number, "label": step.label}
    return {"site": site.model_dump(mode="json", exclude_none=True), "revision": revision, "undo": undo}


def _save(station: Station, call: Call) -> dict[str, Any]:
    edit = call.body(_Edit)
    draft = draft_site(edit.site)
    with station.sites.editing(edit.revision):
        done = edit_site(station.sites.folder, lambda _: draft, edit.move, edit.dependents)
        return _read(station, call) | asdict(done)


def _undo(station: Station, call: Call) -> dict[str, Any]:
    asked, folder = call.body(_Undo), station.sites.folder
    with locked(folder):
        if (step := latest_step(folder)) and asked.step not in (None, step.number):
            raise Conflict(f"the last change is now another, {step.label}: undo again if that is the one")
        done = undo_step(folder, asked.dependents)
        return _read(station, call) | asdict(done)


def _typed(station: Station, call: Call) -> object:
    return {"keys": typed_keys(call.body(_Typed).id, station.site)}


def _upload(station: Station, call: Call) -> dict[str, Any]:
    name, width, height = store_picture(station.sites.folder, call.content)
    return {"image": name, "width": width, "height": height}


def _picture(station: Station, call: Call) -> Response:
    """Only a picture that a floor names, and only from the site's folder: the secrets lie there too."""
    name, folder = call.query(_Picture).image, station.sites.folder.resolve()
    if any(floor.plan and floor.plan.image == name for floor in station.site.floors):
        path = (folder / name).resolve()
        if path.is_relative_to(folder) and path.suffix.lower() in MEDIA_TYPES and path.is_file():
            return FileResponse(path, media_type=MEDIA_TYPES[path.suffix.lower()])
    raise HTTPException(404, f"no floor has a picture {name!r} in the site's folder")


ROUTES = [
    route("GET", "/site", _read),
    route("PUT", "/site", _save),
    route("POST", "/site/undo", _undo),
    route("GET", "/plan", _picture),
    route("POST", "/plan", _upload),
    route("POST", "/nearby", lambda station, call: station.nearby.listen(station.site)),
    route("POST", "/nearby/typed", _typed),
]
