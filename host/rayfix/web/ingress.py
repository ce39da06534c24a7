"""Home Assistant's ingress: a proxy that has signed the user in, and shows the page in a frame of its own origin."""

import os
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rayfix.web.access import Access, Role
from rayfix.web.guard import NO_FRAMES, POLICY


def ingress_address() -> str | None:
    """Return the address that the proxy calls from. Only the add-on sets it."""
    return os.environ.get("RAYFIX_INGRESS")


@dataclass(frozen=True)
class Ingress:
    """Gives the guard the proxy's requests with their user's token, and everyone else's as they are."""

    app: ASGIApp
    access: Access
    address: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_framed(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers[POLICY] = headers[POLICY].replace(NO_FRAMES, "frame-ancestors 'self'")
                del headers["set-cookie"]  # the browser would give the token to every add-on
            await send(message)

        if self.address and scope["client"] and scope["client"][0] == self.address:
            await self.app(self._with_token(scope), receive, send_framed)
        else:
            await self.app(scope, receive, send)

    def _with_token(self, scope: Scope) -> Scope:
        headers = MutableHeaders(raw=list(scope["headers"]))
        # Home Assistant goes by any name. Another site's origin is left for the guard to refuse.
        names = {headers.get(name, "").lower() for name in ("host", "x-forwarded-host")} - {""}
        origin = headers.get("origin", "").lower()
        if origin.partition("://")[2] in names or headers.get("sec-fetch-site") == "same-origin":
            del headers["origin"]
        headers["host"] = "localhost"
        headers["authorization"] = f"Bearer {self.access.tokens.get(self._role(headers), '')}"
        return {**scope, "headers": headers.raw}

    def _role(self, headers: MutableHeaders) -> Role:
        """The proxy admits every user, and doesn't say who is an administrator. Whoever installed it comes first."""
        user = headers.get("x-remote-user-id")
        name = headers.get("x-remote-user-name", "").encode("latin-1").decode(errors="replace")  # it is sent as UTF-8
        is_first = user and self.access.first_user(user) == user
        is_listed = name and name.casefold() in os.environ.get("RAYFIX_EDITORS", "").casefold().splitlines()
        return "editor" if is_first or is_listed else "viewer"
