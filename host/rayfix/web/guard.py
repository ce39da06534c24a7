"""Decide who may see and change what: the Host, Origin and token checks in front of every request."""

import html
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rayfix.text import capitalised
from rayfix.web.access import Access, Role
from rayfix.web.address import is_address, is_loopback

COOKIE_LIFE_S = 400 * 86_400
POLICY = "Content-Security-Policy"
NO_FRAMES = "frame-ancestors 'none'"
HEADERS = {
    POLICY: f"default-src 'self'; base-uri 'none'; form-action 'self'; {NO_FRAMES}",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# It stands alone, since whoever is shown it can't load the style sheets either.
REFUSAL_PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>rayfix</title>
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 30em; margin: 20vh auto; padding: 0 24px">
<h1>rayfix</h1>
<p>{}.</p>
"""
REFUSAL_POLICY = f"default-src 'none'; style-src 'unsafe-inline'; {NO_FRAMES}"
VIEW_ONLY = "this link is for viewing: changes need the other one that rayfix serve printed"
_EMBEDDED = re.compile("/embed/(?P<token>[^/]+)(?P<path>/.*)")

Audience = Literal["anyone", "viewer", "editor"]


def default_audience(method: str) -> Audience:
    """Return who may make a request that says nothing else, so that a new way to change things is closed."""
    return "viewer" if method == "GET" else "editor"


@dataclass(frozen=True)
class Guard:
    """It leaves the `token` of a request that it lets in, and that token's `role`, in the request's state."""

    app: ASGIApp
    access: Access
    audiences: Mapping[tuple[str, str], Audience]
    """By method and path."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
                if embedded:
                    framing = " ".join(["frame-ancestors", *self.access.dashboards])
                    headers[POLICY] = headers[POLICY].replace(NO_FRAMES, framing)
            await send(message)

        embedded = _EMBEDDED.fullmatch(scope["path"]) if self.access.dashboards else None
        request = Request(scope := {**scope, "path": embedded["path"]} if embedded else scope)
        answer = _refuse_foreign(request, self.access) or self._check_token(request, embedded and embedded["token"])
        await (answer or self.app)(scope, receive, send_guarded)

    def _check_token(self, request: Request, embedded_token: str | None) -> Response | None:
        """What may be framed is only ever a viewer's page, so a dashboard can't trick anyone into an edit."""
        method, path = "GET" if request.method == "HEAD" else request.method, request.scope["path"]
        audience = self.audiences.get((method, path), default_audience(method))
        if audience == "anyone":
            return None
        request.state.token = token = embedded_token or _given_token(request, self.access)
        request.state.role = role = self.access.role_of(token)
        if role is None:
            refusal = _refusal(
                request, 401, "a token is needed: open the link that rayfix serve printed, or scan its QR code"
            )
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        if embedded_token and role == "editor":
            return _refusal(request, 403, "only the view token can be embedded: use the link that rayfix serve printed")
        if audience == "editor" != role:
            return _refusal(request, 403, VIEW_ONLY)
        if path == "/" and self.access.tokens and "token" in request.query_params and not embedded_token:
            # Out of the address bar, where it would be seen and copied.
            return remember(request, RedirectResponse("./", 303), self.access, role)
        return None


def remember(request: Request, response: Response, access: Access, role: Role) -> Response:
    """Have the browser keep this role's token and no other: a tablet that is given the view link can't edit."""
    is_secure = request.headers.get("x-forwarded-proto") == "https"
    for other, token in access.tokens.items():
        kept, life_s = (token, COOKIE_LIFE_S) if other == role else ("", 0)
        response.set_cookie(access.cookie_name(other), kept, life_s, secure=is_secure, httponly=True, samesite="lax")
    return response


def _refuse_foreign(request: Request, access: Access) -> Response | None:
    """A web page elsewhere can make a browser call this server, by its address or by a name pointed at it."""
    host = request.headers.get("host", "").lower()
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        name = ""
    # A container's port is published at an address that it doesn't know. Unlike a name, that can't be pointed here.
    is_own = is_address(name) if access.tokens else name == request.scope["server"][0]
    if "@" in host or not (is_loopback(name) or is_own or name in access.hosts):
        return _refusal(
            request, 403, "this server doesn't go by that name: use its address, or start it with --allow-host NAME"
        )
    if request.headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
        return _refusal(request, 403, "requests from other web sites are refused")
    return None


def _given_token(request: Request, access: Access) -> str:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    bearer = credentials if scheme.lower() == "bearer" else None
    cookies = (request.cookies.get(access.cookie_name(role)) for role in access.tokens)
    return next(filter(None, [request.query_params.get("token"), bearer, *cookies]), "")


def _refusal(request: Request, status: int, message: str) -> Response:
    if "text/html" in request.headers.get("accept", ""):
        page = REFUSAL_PAGE.format(html.escape(capitalised(message)))
        return HTMLResponse(page, status, {POLICY: REFUSAL_POLICY})
    return JSONResponse({"error": message}, status)
