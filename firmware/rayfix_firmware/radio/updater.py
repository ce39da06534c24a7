"""A member's end of an update: a conversation with the host, which the gateway carries and can't read or sign.

The host's greeting and the member's answer each give a fresh nonce, and the conversation's key follows from both,
so nothing recorded is ever accepted. Each later request is sealed and numbered, and gets one sealed answer.
"""

import json
import os
import struct

from rayfix_firmware.radio import packets
from rayfix_firmware.radio.keys import Key, key_of
from rayfix_firmware.radio.sealing import SEAL_BYTES, seal, unseal
from rayfix_firmware.radio.staging import Staging

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Each message starts with one of these. A greeting has the host's nonce; its answer has the member's time of flashing,
# its nonce, and its sealed facts. LOST answers what can't be unsealed, as after a restart.
GREETING, SEALED, LOST = b"g", b"s", b"?"
NONCE_BYTES = 8
HEAD = "<HB"  # the request's number, and what it asks or how it ended; then the data
HEAD_BYTES = struct.calcsize(HEAD)
BEGIN, FILE, WRITE, SWITCH, KEEP, GO_BACK, DONE, FAILED = range(8)
MAX_DATA_BYTES = packets.MAX_PIECE_BYTES - len(SEALED) - SEAL_BYTES - HEAD_BYTES
DIGEST_BYTES = 32
_TEXT_BYTES = 56  # an answer must fit one of the gateway's lines, beside the longest name


def conversation_key(update_key: Key, host_nonce: bytes, member_nonce: bytes) -> Key:
    return key_of(update_key.derive(b"update" + host_nonce + member_nonce))


class Updater:
    def __init__(self, config: "dict[str, Any]", staging: Staging) -> None:
        self._config = config
        self._staging = staging
        self._key: Key | None = None
        self._number = 0
        self._last = b"", b""
        self.wants_restart = False

    def answer(self, mail: bytes, has_fault: bool) -> bytes:
        """Act on a request, once however often it comes."""
        if mail != self._last[0]:
            self._last = mail, self._greet(mail[1:], has_fault) if mail[:1] == GREETING else self._open(mail[1:])
        return self._last[1]

    def _greet(self, host_nonce: bytes, has_fault: bool) -> bytes:
        config, staging, nonce = self._config, self._staging, os.urandom(NONCE_BYTES)
        self._key, self._number = conversation_key(key_of(bytes.fromhex(config["update_key"])), host_nonce, nonce), 0
        facts = [config["build"], config["board"], config["radio"]["kind"], config["own_link"]]
        facts += [int(flag) for flag in (staging.is_on_trial(), staging.is_on_old_route(), has_fault)]
        text = json.dumps(facts).encode() + b"\n" + staging.failure()[:_TEXT_BYTES]
        return GREETING + bytes.fromhex(config["flashed"]) + nonce + seal(self._key, text)

    def _open(self, sealed: bytes) -> bytes:
        request = self._key and unseal(self._key, sealed)
        if not (self._key and request) or struct.unpack_from(HEAD, request)[0] != self._number + 1:
            return LOST
        self._number += 1
        try:
            outcome, data = DONE, self._obey(request[HEAD_BYTES - 1], request[HEAD_BYTES:])
        except (OSError, ValueError, MemoryError) as error:
            outcome, data = FAILED, repr(error).encode()[:_TEXT_BYTES]
        return SEALED + seal(self._key, struct.pack(HEAD, self._number, outcome) + data)

    def _obey(self, action: int, data: bytes) -> bytes:
        staging = self._staging
        if action == BEGIN:
            staging.begin()
        elif action == FILE:
            return bytes([staging.add(data[DIGEST_BYTES:].decode(), data[:DIGEST_BYTES])])
        elif action == WRITE:
            staging.write(data)
        elif action == SWITCH:
            staging.switch(int(data.decode()))
        elif action == KEEP:
            staging.keep()
        elif action != GO_BACK:
            raise ValueError("unknown request")
        self.wants_restart = action in (SWITCH, GO_BACK)
        return b""
