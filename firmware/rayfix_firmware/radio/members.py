"""Who is talking to the gateway: sessions, which board holds each name, and a fair share of its attention."""

import os

from rayfix_firmware.radio.packets import BOARD_BYTES, TOKEN_BYTES
from rayfix_firmware.radio.ticks import Timer, since

TYPE_CHECKING = False
if TYPE_CHECKING:
    Name = tuple[int, str]
    """A role, and the anchor's or tag's id."""

SILENT_MS = 5_000
WINDOW_MS = 250
MEMBER_PACKETS = 12  # in a window
STRANGER_PACKETS = 3
STRANGERS = 16


class Session:
    def __init__(self, name: "Name", number: int, credentials: bytes, token: bytes) -> None:
        self.name = name
        self.number = number
        self.credentials = credentials  # its board and its key's pads, which as two objects would take more heap
        self.token = token
        self.sender = 0  # the hash of its address, which unlike the address takes no room on the heap
        self.heard_ms = 0
        self.counter = 0
        self.batch = -1

    @property
    def board(self) -> bytes:
        """It starts with the time of its flashing, so the newer of two compares greater."""
        return self.credentials[:BOARD_BYTES]

    def copy(self, name: "Name") -> "Session":
        copy = Session(name, self.number, bytes(memoryview(self.credentials)), bytes(memoryview(self.token)))
        copy.sender, copy.heard_ms, copy.counter, copy.batch = self.sender, self.heard_ms, self.counter, self.batch
        return copy


class Members:
    """Each listed name has at most one session, and one offer of a session.

    A hello may be a recording, so it earns only an offer, and disturbs nothing until its token is used.
    """

    def __init__(self) -> None:
        self.by_token: dict[bytes, Session] = {}
        self.joined: dict[Name, Session] = {}
        self._offers: dict[Name, Session] = {}
        self.unused_offers = 0

    def offer(self, name: "Name", number: int, credentials: bytes, sender: int, now_ms: int) -> bytes:
        if name in self._offers:
            self._forget(self._offers, name)
            self.unused_offers += 1
        session = Session(name, number, credentials, os.urandom(TOKEN_BYTES))
        session.sender, session.heard_ms = sender, now_ms
        self._offers[session.name] = self.by_token[session.token] = session
        return session.token

    def join(self, session: Session) -> Session | None:
        """Take up an offer. If a board flashed more recently holds the name, return that one's session instead."""
        holder = self.joined.get(session.name)
        if holder and holder.board > session.board:
            self._forget(self._offers, session.name)
            return holder
        if holder:
            self._forget(self.joined, session.name)
        self.joined[session.name] = self._offers.pop(session.name)
        return None

    def renew(self, name: "Name") -> None:
        """Put a copy in place of the session of this name, and of each object that it holds."""
        old = self.joined.pop(name, None)
        if old:
            del self.by_token[old.token]
            session = self.joined[name] = old.copy(name)
            self.by_token[session.token] = session

    def expire(self, now_ms: int) -> "list[Name]":
        """End the sessions that have gone silent, and return their names."""
        self.unused_offers += len(self._expire(self._offers, now_ms))
        return self._expire(self.joined, now_ms)

    def _expire(self, sessions: "dict[Name, Session]", now_ms: int) -> "list[Name]":
        silent = [name for name, session in sessions.items() if since(now_ms, session.heard_ms) > SILENT_MS]
        for name in silent:
            self._forget(sessions, name)
        return silent

    def _forget(self, sessions: "dict[Name, Session]", name: "Name") -> None:
        del self.by_token[sessions.pop(name).token]


class Quota:
    """Limits the packets that are looked into, by sender, before a signature is computed for any of them."""

    def __init__(self) -> None:
        self._window = Timer()
        self._members: dict[int, int] = {}
        self._strangers: dict[int, int] = {}

    def admits(self, now_ms: int, sender: int, session: Session | None) -> bool:
        if self._window.every(now_ms, WINDOW_MS):
            self._members.clear()
            self._strangers.clear()
        if session and session.sender == sender:
            counts, limit = self._members, MEMBER_PACKETS
        elif sender in self._strangers or len(self._strangers) < STRANGERS:
            counts, limit = self._strangers, STRANGER_PACKETS
        else:
            return False
        counts[sender] = counts.get(sender, 0) + 1
        return counts[sender] <= limit
