"""The links that let another device in, and replacing their tokens."""

import io

import segno
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from rayfix.site.fields import Table
from rayfix.web.access import Access, Role
from rayfix.web.api import answers
from rayfix.web.guard import VIEW_ONLY, remember
from rayfix.web.http import Endpoint


class _Sharing(BaseModel):
    role: Role | None = Field(default=None, description="By default, the caller's own.")
    page: str | None = Field(
        default=None,
        pattern=r"^https?://[^?#\s]+$",
        max_length=500,
        description="The page's address. By default, the first that the server printed.",
    )


class _Replacement(Table):
    role: Role


def _access(request: Request) -> Access:
    access: Access = request.app.state.access
    if not access.tokens:
        raise HTTPException(404, "the server listens only on this computer: start it with --listen 0.0.0.0:8000")
    return access


def _link(request: Request, query: _Sharing) -> dict[str, str]:
    """Give the page's link, with a token. A viewer gets only the view token."""
    if query.role == "editor" != request.state.role:
        raise HTTPException(403, VIEW_ONLY)
    return {"link": _access(request).link(query.role or request.state.role, query.page)}


def _code(request: Request, query: _Sharing) -> Response:
    """Draw that link as a QR code."""
    drawing = io.BytesIO()
    segno.make(_link(request, query)["link"]).save(drawing, kind="svg", light="white", omitsize=True)
    return Response(drawing.getvalue(), media_type="image/svg+xml")


def _replace(request: Request, body: _Replacement) -> Response:
    """Replace a token, and end the event streams that the old one opened."""
    access = _access(request)
    access.replace(body.role)
    answer = JSONResponse({"token": access.tokens[body.role]})
    if body.role == "editor":  # whoever did it stays in
        remember(request, answer, access, "editor")
    return answer


ENDPOINTS = [
    Endpoint("GET", "/api/link", _link, answers.Link),
    Endpoint("GET", "/api/link.svg", _code, "image/svg+xml"),
    Endpoint("POST", "/api/token", _replace, answers.Token),
]
