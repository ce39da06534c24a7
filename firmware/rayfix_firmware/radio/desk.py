"""Gateway control tasks: the tag list, reader health, enrolment, reports, and the mail of updates."""

import binascii
import gc
import json
import os
import struct

from rayfix_firmware.radio import packets
from rayfix_firmware.radio.ticks import Timer, since

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from rayfix_firmware.radio.keys import Key
    from rayfix_firmware.radio.members import Members, Name, Session

ROLL_CALL_MS = 10_000
MINUTE_MS = 60_000
RIVAL_MS = 15_000
MAX_UNLISTED = 8
SPARE_BYTES = 4096
TAG_BYTES = 128  # its name as it is sent, and its identity in the gateway's own radio
_SENT, _SENT_BYTES = "<I", 4  # before each status: the packets that its session had sent by then


def _text(data: bytes) -> str:
    return binascii.b2a_base64(data).decode().strip()


def _has_room(more_tags: int) -> bool:
    """After this collection, what is allocated goes into the heap's lowest gaps."""
    gc.collect()
    return more_tags <= 0 or gc.mem_free() >= SPARE_BYTES + more_tags * TAG_BYTES


class Desk:
    def __init__(self, config: "dict[str, Any]", gateway: "Any", members: "Members") -> None:
        self._gateway = gateway
        self._members = members
        self._flashed = config["flashed"]
        self._tags_file: str = config["folder"] + "/tags.json"
        self._anchors: list[str] = config["anchors"]
        self._access_points = config["access_points"]
        self._accounted_for: set[int] = set()  # anchors
        self.awaited = sum(1 << n for n in range(len(self._anchors)) if n not in self._access_points)
        """A bit for each anchor whose reader hasn't called since the start."""
        self._statuses: dict[Name, bytearray] = {}
        self._rivals: dict[Name, tuple[int, bytes]] = {}
        self._unlisted: set[tuple[int, bytes]] = set()
        self._warned: set[Any] = set()
        self._batteries: set[int] = set()
        self._answering: Iterable[None] = ()
        self.newcomers: set[Name] = set()
        self.mail: dict[Name, bytes] = {}  # the host's last message to each member that is being updated
        self._minute = Timer()
        self._roll_call = Timer()
        self._enrolment = Timer()
        self.enrolling_dbm = 0
        self.rosters = [b"", binascii.a2b_base64(config["scanning_roster"])]  # by role
        listing = self._saved_tags() or config
        self._list(listing["tags"], binascii.a2b_base64(listing["roster"]), listing["struck_off"])

    def _list(self, tags: list[str], roster: bytes, struck_off: "list[Any]") -> None:
        self._struck_off = struck_off  # a role, a name, and the time before which its boards were flashed
        self._names = {packets.READER: self._anchors, packets.TAG: tags}
        self.rosters[packets.READER] = roster
        # A scanning tag's readings hold its own number too, so their meaning depends on both lists.
        both = bytes(roster[at] ^ self.rosters[packets.TAG][at] for at in range(packets.VERSION_BYTES))
        self.versions = roster[: packets.VERSION_BYTES], both
        for session in self._members.by_token.values():
            role, name = session.name
            is_struck_off = self.is_struck_off(role, name.encode(), session.board)
            session.number = -1 if is_struck_off else self.number_of(session.name)
        self._statuses = {name: body for name, body in self._statuses.items() if self.number_of(name) >= 0}
        self._batteries.clear()
        self._gateway.set_tags(tags)

    def number_of(self, name: "Name") -> int:
        names: list[str] = self._names.get(name[0], [])
        return names.index(name[1]) if name[1] in names else -1

    def is_struck_off(self, role: int, encoded: bytes, board: bytes) -> bool:
        return any(one[0] == role and one[1].encode() == encoded and board.hex() < one[2] for one in self._struck_off)

    def _saved_tags(self) -> "dict[str, Any] | None":
        """The list that the host last sent, unless the board has been flashed since."""
        try:
            with open(self._tags_file) as file:
                listing: dict[str, Any] = json.load(file)
        except (OSError, ValueError):
            return None
        return listing if listing.get("flashed") == self._flashed else None

    def listed_name(self, role: int, encoded: bytes) -> "Name | None":
        try:
            name = role, encoded.decode()
        except UnicodeError:
            return None
        if self.number_of(name) >= 0:
            return name
        if len(self._unlisted) < MAX_UNLISTED and (role, encoded) not in self._unlisted:
            self._unlisted.add((role, encoded))
            self._gateway.tell({"unlisted": name[1]})
        return None

    def note_rival(self, now_ms: int, holder: "Session", rival: "Session") -> None:
        self._rivals[holder.name] = now_ms, rival.board
        if holder.name not in self._warned:
            self._warned.add(holder.name)
            self._gateway.tell({"duplicate": holder.name[1], "boards": [holder.board.hex(), rival.board.hex()]})

    def take(self, session: "Session", kind: int, body: bytes) -> None:
        if kind == packets.STATUS and body:
            body = struct.pack(_SENT, session.counter) + body
            if session.name not in self._statuses:
                self._statuses[session.name] = bytearray(len(body))
                self.newcomers.add(session.name)
            self._statuses[session.name][:] = body
            if session.name[0] == packets.READER:
                self._set_health(session.number, bool(body[_SENT_BYTES]))
        elif kind == packets.ANSWER and session.name in self.mail:
            del self.mail[session.name]
            self._gateway.tell({"answer": _text(body), "from": session.name})
        elif kind == packets.LINKS or (kind == packets.SIGHTINGS and self.enrolling_dbm):
            self._gateway.tell(
                {"links" if kind == packets.LINKS else "sightings": _text(body), "anchor": session.name[1]}
            )
        elif kind == packets.BATTERIES:
            for start in range(0, len(body) - packets.BATTERY_BYTES + 1, packets.BATTERY_BYTES):
                tag, millivolts, percent = struct.unpack_from(packets.BATTERY, body, start)
                if tag < len(self._names[packets.TAG]) and tag not in self._batteries:
                    self._batteries.add(tag)
                    self._gateway.battery(tag, millivolts, percent)

    def _set_health(self, anchor: int, up: bool) -> None:
        """Even if it is no news here: the host may have said otherwise, of an ESPresense node that had the name."""
        self._accounted_for.add(anchor)
        if up and self.awaited >> anchor & 1:
            self.awaited -= 1 << anchor
        self._gateway.set_health(anchor, up)

    def tidy(self, now_ms: int, silent: "list[Name]") -> None:
        for name in silent:
            if name[0] == packets.READER:
                self._set_health(self.number_of(name), False)
        if self.newcomers:
            self._settle_newcomers()
        self._call_roll(now_ms)
        if self._enrolment.due(now_ms):
            self.enrolling_dbm = 0
        if self._minute.every(now_ms, MINUTE_MS):
            for told in (self._batteries, self._warned, self._unlisted, self.mail):
                told.clear()
        for name in [name for name, rival in self._rivals.items() if since(now_ms, rival[0]) > RIVAL_MS]:
            del self._rivals[name]
        self._answer_some()

    def _settle_newcomers(self) -> None:
        """What was allocated among a packet's garbage would fragment the heap for good, and MicroPython moves
        nothing. Copies made just after a collection lie together at the bottom."""
        gc.collect()
        while self.newcomers:
            role, text = self.newcomers.pop()
            number = self.number_of((role, text))
            if number >= 0:
                name = role, self._names[role][number]
                self._members.renew(name)
                if name in self._statuses:
                    self._statuses[name] = bytearray(self._statuses.pop(name))

    def _call_roll(self, now_ms: int) -> None:
        """Once this is known to be a site with readers, those that don't show up are down."""
        if not self._accounted_for:
            self._roll_call.start(now_ms, ROLL_CALL_MS)
        elif self._roll_call.every(now_ms, MINUTE_MS):
            for anchor in range(len(self._anchors)):
                if anchor not in self._accounted_for and anchor not in self._access_points:
                    self._set_health(anchor, False)

    def command(self, now_ms: int, request: "dict[str, Any]", key: "Key") -> None:
        if "mail" in request:
            name = tuple(request["to"])
            if name in self._members.joined:
                self.mail[name] = binascii.a2b_base64(request["mail"])
            return
        if "enrol_ms" in request:
            self.enrolling_dbm = request["weakest_dbm"]
            self._enrolment.start(now_ms, request["enrol_ms"])
        elif "roster" in request:
            self._replace_tags(request, key)
        self._answering = self._tell_patiently(self._answer("report" in request))
        self._answer_some()

    def _answer_some(self) -> None:
        for _ in self._answering:
            return
        self._answering = ()  # a spent generator would split the free memory wherever it lay

    def _tell_patiently(self, items: "Iterator[dict[str, Any]]") -> "Iterator[None]":
        """The gateway's queue to its host is short, and readings may fill it. Pause whenever it is full."""
        for news in items:
            while not self._gateway.tell(news):
                yield

    def _replace_tags(self, listing: "dict[str, Any]", key: "Key") -> None:
        """A list is saved only once it is seen to fit, or the board would run out of memory at every start."""
        before = self._names[packets.TAG], self.rosters[packets.READER], self._struck_off
        try:
            roster = binascii.a2b_base64(listing["roster"])
            if roster == before[1] or not key.verify(roster):  # the same list, or another site's
                return
            if not _has_room(len(listing["tags"]) - len(before[0])):
                return
            self._list(listing["tags"], roster, listing["struck_off"])
            with open(self._tags_file + ".new", "w") as file:
                json.dump(dict(listing, flashed=self._flashed), file)
            os.rename(self._tags_file + ".new", self._tags_file)
        except (OSError, MemoryError):
            self._list(*before)  # the host sees that its list wasn't taken

    def _answer(self, with_members: bool) -> "Iterator[dict[str, Any]]":
        yield {"roster": self.versions[packets.READER].hex(), "members": len(self._statuses)}
        if not with_members:
            return
        for name, status in list(self._statuses.items()):
            news = {"member": [name[0], self.number_of(name)], "status": _text(bytes(status[_SENT_BYTES:]))}
            news["sent"] = struct.unpack_from(_SENT, status)[0]
            if name in self._members.joined:
                news["board"] = self._members.joined[name].board.hex()
            if name in self._rivals:
                news["rival"] = self._rivals[name][1].hex()
            yield news
        for _, encoded in list(self._unlisted):
            yield {"unlisted": encoded.decode()}
        yield {"reported": True}
