"""Where each anchor was drawn for the survey and the kept traffic, which shows those that are elsewhere now."""

import math
from collections.abc import Collection, Mapping
from datetime import datetime
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError

from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix.site.changes import Change
from rayfix.site.fields import Table
from rayfix.site.loading import SURVEY_FILE, TRAFFIC_FILE
from rayfix.site.schema import Anchor, Site
from rayfix.site.transaction import locked

PLACES_FILE = "survey.anchors.json"
SAME_PLACE_M = 1.0


class SurveyedPlace(Table):
    x: float
    y: float
    floor: str
    moved: bool | datetime | None = None
    """The anchor's key as it was then. A new value answers for a new place."""

    @classmethod
    def of(cls, site: Site, anchor: Anchor) -> Self:
        assert anchor.x is not None and anchor.y is not None
        return cls(x=anchor.x, y=anchor.y, floor=anchor.floor or site.floor_ids[0], moved=anchor.moved)

    def distance_m(self, other: "SurveyedPlace") -> float:
        return math.dist((self.x, self.y), (other.x, other.y)) if self.floor == other.floor else math.inf


Places = Mapping[str, SurveyedPlace]
"""By the anchor's id."""
_PLACES = TypeAdapter(dict[str, SurveyedPlace])


def displaced_anchors(site: Site) -> Places:
    """Return the surveyed place of each anchor that is drawn elsewhere now, with no word on whether it moved."""
    surveyed, drawn = _read(site), _drawn(site)
    return {
        anchor: surveyed[anchor]
        for anchor, now in drawn.items()
        if _holds(surveyed.get(anchor), now) and surveyed[anchor].distance_m(now) > SAME_PLACE_M
    }


def note_places(site: Site, is_new_survey: bool = False) -> None:
    """Record the places that aren't on record yet, if the site has a survey or traffic."""
    if site.folder and _has_readings(site.folder) and (is_new_survey or _is_behind(site)):
        with locked(site.folder), replacing(site.folder / PLACES_FILE) as draft:
            draft.write_bytes(_text(_updated({} if is_new_survey else _read(site), site)))


def places_after(change: Change, explained: Collection[str] = ()) -> bytes | None:
    """Return the file as an edit leaves it, or None if it needn't be written. `explained` anchors start anew."""
    site = change.before
    if not (site.folder and _has_readings(site.folder)):
        return None
    on_record, places = _read(site), {}
    for anchor, place in _updated(on_record, site).items():
        x, y = place.x, place.y
        floor = change.renames.get("floor", {}).get(place.floor, place.floor)
        if change.move and change.move.floor == floor:
            x, y = change.move.apply(x, y)
        if anchor not in explained:
            name = change.renames.get("anchor", {}).get(anchor, anchor)
            places[name] = place.model_copy(update={"x": x, "y": y, "floor": floor})
    places = _updated(places, change.after)
    return None if places == (on_record or _drawn(change.after)) else _text(places)


def _has_readings(folder: Path) -> bool:
    return (folder / SURVEY_FILE).exists() or (folder / TRAFFIC_FILE).exists()


def _is_behind(site: Site) -> bool:
    on_record = _read(site)
    return _updated(on_record, site) != on_record


def _updated(places: Places, site: Site) -> dict[str, SurveyedPlace]:
    return {anchor: places[anchor] if _holds(places.get(anchor), now) else now for anchor, now in _drawn(site).items()}


def _holds(surveyed: SurveyedPlace | None, drawn: SurveyedPlace) -> bool:
    """Whether the record still stands: the anchor's `moved` has said nothing since."""
    return surveyed is not None and drawn.moved is not True and drawn.moved in (surveyed.moved, None)


def _drawn(site: Site) -> dict[str, SurveyedPlace]:
    return {anchor.id: SurveyedPlace.of(site, anchor) for anchor in site.anchors if anchor.x is not None}


def _read(site: Site) -> Places:
    if not (site.folder and _has_readings(site.folder) and (path := site.folder / PLACES_FILE).exists()):
        return {}
    return _parse(path)


def _parse(path: Path) -> Places:
    try:
        return _PLACES.validate_json(path.read_bytes())
    except ValidationError as error:
        raise RayfixError(f"{path} is damaged: restore it, or delete it if no reader has moved") from error


def _text(places: Places) -> bytes:
    return _PLACES.dump_json(dict(places), indent=1, exclude_none=True) + b"\n"
