"""The tokens that open a server, what each allows, and the links that hold them."""

import hashlib
import secrets
import socket
from collections.abc import Iterable, Sequence
from typing import Literal
from urllib.parse import quote, urlencode

from rayfix.errors import RayfixError
from rayfix.site.secrets import Secrets
from rayfix.web.address import is_loopback, own_names, page_urls, parse_allowed_host, parse_dashboard

Role = Literal["editor", "viewer"]
KEYS: dict[Role, str] = {"editor": "token", "viewer": "view_token"}
"""Under [web] in the site's secrets."""
SHORTEST_TOKEN = 16


class Access:
    """With no `store` there are no tokens, and whoever reaches the server is an editor."""

    def __init__(
        self, hosts: Iterable[str], pages: Sequence[str], store: Secrets | None = None, dashboards: Sequence[str] = ()
    ) -> None:
        self.hosts = frozenset(hosts)
        """Names that the server goes by, besides its addresses."""
        self.pages = pages
        """The page's addresses, the best for another device first."""
        self.dashboards = dashboards
        """The origins that may show the page in a frame."""
        self.tokens = _stored_tokens(store) if store else {}
        self._store = store
        self._first_user: str | None = None

    def role_of(self, given: str) -> Role | None:
        """Return what a token allows now, if anything."""
        if not self.tokens:
            return "editor"
        matches = (role for role, own in self.tokens.items() if secrets.compare_digest(given.encode(), own.encode()))
        return next(matches, None)

    def first_user(self, user: str) -> str:
        """Return the id of the first user whom Home Assistant signed in. If there was none, it is this one."""
        assert self._store
        self._first_user = self._first_user or self._store.ensure("web", "first_user", lambda: user)
        return self._first_user

    def link(self, role: Role, page: str | None = None) -> str:
        return f"{page or self.pages[0]}?{urlencode({'token': self.tokens[role]})}"

    def embed_link(self) -> str:
        """A frame in another site gets no cookies, so the token is in the path, where every request repeats it."""
        return f"{self.pages[0]}embed/{quote(self.tokens['viewer'], safe='')}/"

    def cookie_name(self, role: Role) -> str:
        """Name the role's cookie. Browsers share cookies between a host's ports, so each server needs its own."""
        return "rayfix-" + hashlib.sha256(self.tokens[role].encode()).hexdigest()[:8]

    def replace(self, role: Role) -> None:
        """Store a new token. The old one opens nothing from now on."""
        assert self._store
        self._store.set("web", KEYS[role], token := _new_token())
        self.tokens[role] = token


def access_for(
    store: Secrets,
    host: str,
    listener: socket.socket,
    allowed_hosts: Iterable[str] = (),
    dashboards: Iterable[str] = (),
) -> Access:
    """Ask for tokens if others can get in: by an address other than loopback, a proxy's name, or a dashboard."""
    address, port = listener.getsockname()[:2]
    allowed = list(map(parse_allowed_host, allowed_hosts))
    pages = [*(page for _, page in allowed if page), *page_urls(address, port)]
    origins = list(map(parse_dashboard, dashboards))
    if is_loopback(address) and not (allowed or origins):
        return Access([host], pages)
    return Access([host, *(name for name, _ in allowed), *own_names()], list(dict.fromkeys(pages)), store, origins)


def _new_token() -> str:
    return secrets.token_urlsafe(SHORTEST_TOKEN)


def _stored_tokens(store: Secrets) -> dict[Role, str]:
    tokens = {role: store.ensure("web", key, _new_token) for role, key in KEYS.items()}
    for role, token in tokens.items():
        if len(token) < SHORTEST_TOKEN:
            raise RayfixError(f"{store.path}: the {KEYS[role]} in [web] is too short: delete it to get a new one")
    if tokens["editor"] == tokens["viewer"]:
        raise RayfixError(f"{store.path}: the view_token in [web] is the same as the token: delete it to get a new one")
    return tokens
