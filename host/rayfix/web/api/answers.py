"""The shapes of the API's answers, for its OpenAPI document. The tests hold the real answers to them."""

from typing import Any, Literal, get_type_hints

from pydantic import ConfigDict, Field, create_model

from rayfix import records
from rayfix.enrolment.nearby import Candidate
from rayfix.log import history
from rayfix.service.jobs import Job
from rayfix.service.learner import Learning
from rayfix.service.metrics import Verdict
from rayfix.site import steps
from rayfix.site.schema import Site
from rayfix.surveying import file, recorder, takes
from rayfix.web.access import Role


def _shape(name: str, like: type | None = None, /, **fields: Any) -> Any:
    """Describe an object with the fields of the record `like`, and these."""
    hints = (get_type_hints(like) if like else {}) | fields
    described: dict[str, Any] = {key: hint if isinstance(hint, tuple) else (hint, ...) for key, hint in hints.items()}
    return create_model(name, __config__=ConfigDict(defer_build=True), **described)


def _left_out(hint: Any) -> tuple[Any, Any]:
    return hint, Field(default_factory=hint)


def list_of(shape: Any) -> Any:
    return list[shape]


_Number, _Text = float | None, str | None
_AnchorState = Literal["up", "down", "unknown"]

Refusal = _shape("Refusal", error=str, label=_left_out(str), dependents=_left_out(list[str]))
Health = _shape("Health", status=Verdict)
Link = _shape("Link", link=str)
Token = _shape("Token", token=str)

Fix = _shape("Fix", records.Fix)
Tag = _shape("LiveTag", records.Fix, name=str, state=Literal["live", "stale", "away"])
Anchor = _shape(
    "LiveAnchor",
    anchor=str,
    state=_AnchorState,
    heard=_Number,
    name=_left_out(str),
    zone=_left_out(str),
    floor=_left_out(str),
)
Evidence = _shape(
    "Evidence",
    records.Fix,
    anchors=list_of(_shape("Signal", anchor=str, rssi=_Number, expected=_Number, state=_AnchorState)),
    battery_millivolts=int | None,
    battery_percent=int | None,
)
Alert = _shape("Alert", records.Alert)
Alerts = _shape("Alerts", active=list_of(Alert), recent=list_of(Alert))

Grids = list_of(_shape("Grid", floor=str, size=float, x=list[float], y=list[float], value=list[float]))
Span = _shape("Span", history.Span, name=_left_out(str))
Summary = _shape(
    "Summary",
    seconds=float,
    step=_Number,
    zones=list_of(_shape("ZoneTime", zone=_Text, seconds=float)),
    outside=float,
    visits=list_of(_shape("Visit", zone=_Text, outside=bool, start=float, end=float)),
    gaps=list_of(_shape("Gap", start=float, end=float, away=bool)),
    heat=Grids,
)
Erased = _shape("Erased", records=int, remains=list[str])

_saved = {"site": Site, "revision": str, "undo": _shape("Step", step=int, label=str) | None, "displaced": list[str]}
SavedSite = _shape("SavedSite", **_saved)
EditedSite = _shape("EditedSite", steps.Done, **_saved)
Picture = _shape("Picture", image=str, width=int, height=int)
Candidates = list[Candidate]
Keys = _shape("Keys", keys=dict[str, str])

_Place = _shape("Place", file.Place)
Survey = _shape(
    "Survey",
    readings=int,
    points=list_of(_shape("SurveyedPlace", file.Place, walked=bool)),
    rooms=list_of(_shape("SurveyedRoom", zone=str, readings=int)),
    next=_Place | None,
    covered=_Number,
    reach=_Number,
    gaps=Grids,
)
Progress = _shape(
    "SurveyProgress",
    exists=bool,
    revision=str,
    can_undo=bool,
    heard=list[str],
    recording=_shape("Recording", recorder.Recording, path=list_of(_Place)) | None,
    message=takes.Message | None,
)

_Gateway = _shape(
    "Gateway",
    state=Literal["live", "connecting", "silent", "deaf", "absent", "flashing", "replaying", "finished"],
    message=str,
    model=_Text,
    on_host=bool,
    has_board=bool,
    unknown_anchors=list[str],
    heartbeats=list_of(_shape("Heartbeat", records.Heartbeat)),
    wifi_known=bool,
)
_Lesson = _shape(
    "Lesson",
    walked_s=float,
    places=int,
    changes=list_of(_shape("AnchorChange", anchor=str, kind=str, message=str)),
    survey_point=_shape("SurveyPoint", x=float, y=float, floor=str) | None,
)
_Model = _shape(
    "Model",
    hash=str,
    method=str,
    expected_error=_Number,
    expected_right_zone=_Number,
    notes=list[str],
    changes=list[str],
    lesson=_Lesson | None,
    has_previous=bool,
)
Status = _shape(
    "Status",
    time=float,
    site_revision=str,
    simulated=bool,
    shared=bool,
    role=Role,
    stale_after=float,
    problem=_Text,
    erasures=int,
    advice=_Text,
    gateway=_Gateway,
    model=_Model | None,
    learning=Learning,
    true_errors=list_of(_shape("TrueError", walked_s=float, error=float)),
    job=Job | None,
    survey=Progress,
)
