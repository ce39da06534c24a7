"""The host's end of a conversation with a member, as rayfix_firmware.radio.updater describes it."""

import base64
import contextlib
import hashlib
import json
import os
import queue
import struct
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from rayfix.errors import RayfixError
from rayfix.live.session import Session
from rayfix.records import RadioNews, Record
from rayfix.site.keys import SiteKeys
from rayfix_firmware.radio import packets, updater
from rayfix_firmware.radio.keys import Key, key_of
from rayfix_firmware.radio.sealing import seal, unseal

RESEND_S = 1.5
SILENCE_S = 10.0

Answer = TypeVar("Answer")


class Member(NamedTuple):
    role: int
    name: str


class NoAnswerError(RayfixError):
    """The member is silent, or has restarted and forgotten the conversation."""


@dataclass(frozen=True)
class Facts:
    """What a member says of itself, signed with its update key."""

    flashed: str
    build: str
    board: str
    radio: str
    own_link: str | None
    is_on_trial: bool
    is_on_old_route: bool
    has_fault: bool
    failure: str
    """The exception that ended its last update's trial, if one did."""


class Mailer:
    """Carries messages to members through a session's gateways. Each member may have a thread of its own."""

    def __init__(self, session: Session, stop: threading.Event) -> None:
        self._session = session
        self._stop = stop
        self._inboxes: dict[Member, queue.Queue[bytes]] = {}

    @contextlib.contextmanager
    def listening(self) -> Iterator["Mailer"]:
        self._session.subscribe(self._take)
        try:
            yield self
        finally:
            self._session.unsubscribe(self._take)

    def exchange(self, member: Member, mail: bytes, read: Callable[[bytes], Answer | None]) -> Answer:
        """Send mail until an answer comes that `read` makes something of."""
        inbox = self._inboxes[member] = queue.Queue()
        deadline = time.monotonic() + SILENCE_S
        while time.monotonic() < deadline:
            if self._stop.is_set():
                raise RayfixError("the update was stopped")
            self._session.ask_radios({"to": member, "mail": base64.b64encode(mail).decode()})
            resend_at = time.monotonic() + RESEND_S
            with contextlib.suppress(queue.Empty):
                while (left_s := resend_at - time.monotonic()) > 0:
                    if (answer := read(inbox.get(timeout=left_s))) is not None:
                        return answer
        raise NoAnswerError("it doesn't answer")

    def _take(self, records: list[Record]) -> None:
        for news in (record.data for record in records if isinstance(record, RadioNews) and "answer" in record.data):
            if inbox := self._inboxes.get(Member(*news["from"])):
                inbox.put(base64.b64decode(news["answer"]))


class Dialogue:
    """Greets a member, and then makes requests that only it can read and only this host can sign."""

    def __init__(self, mailer: Mailer, member: Member, keys: SiteKeys) -> None:
        self._mailer, self._member, self._keys = mailer, member, keys
        self._nonce = os.urandom(updater.NONCE_BYTES)
        self._number = 0
        self._key, self.facts = mailer.exchange(member, updater.GREETING + self._nonce, self._read_greeting)

    def ask(self, action: int, data: bytes = b"") -> bytes:
        self._number += 1
        mail = updater.SEALED + seal(self._key, struct.pack(updater.HEAD, self._number, action) + data)
        return self._mailer.exchange(self._member, mail, self._read_answer)

    def send_file(self, path: str, content: bytes) -> None:
        if self.ask(updater.FILE, hashlib.sha256(content).digest() + path.encode()) == b"\x00":
            for start in range(0, len(content), updater.MAX_DATA_BYTES):
                self.ask(updater.WRITE, content[start : start + updater.MAX_DATA_BYTES])

    def _read_greeting(self, answer: bytes) -> tuple[Key, Facts] | None:
        flashed, rest = answer[1 : 1 + packets.STAMP_BYTES].hex(), answer[1 + packets.STAMP_BYTES :]
        update_key = key_of(self._keys.update(*self._member, flashed))
        key = updater.conversation_key(update_key, self._nonce, rest[: updater.NONCE_BYTES])
        if (text := unseal(key, rest[updater.NONCE_BYTES :])) is None:
            return None
        facts, _, failure = text.decode(errors="replace").partition("\n")
        try:
            build, board, radio, own_link, on_trial, on_old_route, has_fault, *_ = json.loads(facts)
        except (ValueError, TypeError):
            raise RayfixError("it answers with nonsense: flash it over USB") from None
        flags = bool(on_trial), bool(on_old_route), bool(has_fault)
        return key, Facts(flashed, str(build), str(board), str(radio), own_link and str(own_link), *flags, failure)

    def _read_answer(self, answer: bytes) -> bytes | None:
        if answer == updater.LOST:
            raise NoAnswerError("it restarted")
        text = unseal(self._key, answer[1:]) or b""
        data = text[updater.HEAD_BYTES :]
        if text.startswith(struct.pack(updater.HEAD, self._number, updater.FAILED)):
            raise RayfixError(f"it couldn't store the update: {data.decode(errors='replace')}")
        return data if text.startswith(struct.pack(updater.HEAD, self._number, updater.DONE)) else None
