"""Reading and editing the site."""

from dataclasses import asdict
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response

from rayfix.enrolment.enrolling import enrol_irk
from rayfix.enrolment.nearby import typed_keys
from rayfix.errors import RayfixError
from rayfix.service.station import Station
from rayfix.site.changes import Move
from rayfix.site.fields import Name
from rayfix.site.loading import draft_site
from rayfix.site.lookup import tag_named
from rayfix.site.moves import displaced_anchors
from rayfix.site.schema import Site
from rayfix.site.steps import Dependents, edit_site, explain_move, undo_step
from rayfix.site.store import Conflict
from rayfix.site.transaction import locked
from rayfix.site.undo_history import latest_step
from rayfix.web.api import answers
from rayfix.web.http import Endpoint
from rayfix.web.plans import MEDIA_TYPES, store_picture


class _Edit(BaseModel):
    site: Annotated[dict[str, Any], BeforeValidator(lambda data: data, json_schema_input_type=Site)]
    """It may still refer to what it renames or removes, so it isn't a `Site` yet."""
    revision: str
    move: Move | None = None
    dependents: Dependents = None


class _Undo(BaseModel):
    step: int | None = None
    dependents: Dependents = None


class _Moved(BaseModel):
    anchor: Name
    moved: bool
    """True if its reader was moved, and false if only the drawing was wrong."""


class _Irk(BaseModel):
    tag: Name
    irk: str
    revision: str


class _Typed(BaseModel):
    id: Name


class _Picture(BaseModel):
    image: str


def _read(station: Station) -> dict[str, Any]:
    """Give the site, its revision, and the step that can be undone."""
    site, revision = station.sites.current()
    step = latest_step(station.sites.folder)
    undo = step and {"step": step.number, "label": step.label}
    saved = {"site": site.model_dump(mode="json", exclude_none=True), "revision": revision, "undo": undo}
    return saved | {"displaced": _displaced(site)}


def _displaced(site: Site) -> list[str]:
    """List the anchors to ask about. A damaged record gives none, so that the page opens: training names it."""
    try:
        return list(displaced_anchors(site))
    except RayfixError:
        return []


def _save(station: Station, body: _Edit) -> dict[str, Any]:
    """Replace the site, and carry the change through its rules and tables."""
    draft = draft_site(body.site)
    with station.sites.editing(body.revision):
        done = edit_site(station.sites.folder, lambda _: draft, body.move, body.dependents)
        return _read(station) | asdict(done)


def _undo(station: Station, body: _Undo) -> dict[str, Any]:
    """Take back the last edit."""
    folder = station.sites.folder
    with locked(folder):
        if (step := latest_step(folder)) and body.step not in (None, step.number):
            raise Conflict(f"the last change is now another, {step.label}: undo again if that is the one")
        done = undo_step(folder, body.dependents)
        return _read(station) | asdict(done)


def _moved(station: Station, body: _Moved) -> dict[str, Any]:
    """Say why an anchor isn't where it was for the survey."""
    done = explain_move(station.sites.folder, body.anchor, body.moved)
    return _read(station) | asdict(done)


def _add_by_irk(station: Station, body: _Irk) -> dict[str, Any]:
    """List a phone or watch, and keep its identity resolving key with the secrets."""
    with station.sites.editing(body.revision):
        if tag_named(site := station.sites.site, body.tag) in site.tags:
            raise RayfixError(f"a tag is already called {body.tag!r}: choose another name, or remove that one")
        enrol_irk(site, body.tag, body.irk)
        return _read(station)


def _nearby(station: Station) -> object:
    """Listen for radios that the site doesn't list, and give those heard so far."""
    return station.nearby.listen(station.site)


def _typed(station: Station, body: _Typed) -> object:
    """Turn a typed address or identity into keys for a tag."""
    return {"keys": typed_keys(body.id, station.site)}


def _upload(station: Station, content: bytes) -> dict[str, Any]:
    """Store a floor's picture."""
    name, width, height = store_picture(station.sites.folder, content)
    return {"image": name, "width": width, "height": height}


def _picture(station: Station, query: _Picture) -> Response:
    """Give a picture that a floor names."""
    # No other file, and only from the site's folder: the secrets lie there too.
    name, folder = query.image, station.sites.folder.resolve()
    if any(floor.plan and floor.plan.image == name for floor in station.site.floors):
        path = (folder / name).resolve()
        if path.is_relative_to(folder) and path.suffix.lower() in MEDIA_TYPES and path.is_file():
            return FileResponse(path, media_type=MEDIA_TYPES[path.suffix.lower()])
    raise HTTPException(404, f"no floor has a picture {name!r} in the site's folder")


ENDPOINTS = [
    Endpoint("GET", "/api/site", _read, answers.SavedSite),
    Endpoint("PUT", "/api/site", _save, answers.EditedSite),
    Endpoint("POST", "/api/site/undo", _undo, answers.EditedSite),
    Endpoint("POST", "/api/site/moved", _moved, answers.EditedSite),
    Endpoint("POST", "/api/site/irk", _add_by_irk, answers.SavedSite),
    Endpoint("GET", "/api/plan", _picture, "image/*"),
    Endpoint("POST", "/api/plan", _upload, answers.Picture),
    Endpoint("POST", "/api/nearby", _nearby, answers.Candidates),
    Endpoint("POST", "/api/nearby/typed", _typed, answers.Keys),
]
