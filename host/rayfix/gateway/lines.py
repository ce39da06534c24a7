"""Sort what a board prints into the protocol's lines, damaged ones, and plain text such as a traceback."""

import logging
import re
from typing import NamedTuple

from rayfix_firmware import protocol

logger = logging.getLogger(__name__)

PROMPT = b">>>"
MEMBER_SUMMARY = b"rayfix: member "
"""How a reader's or a tag's own report begins."""
_PART_OF_A_LINE = re.compile(rb"^.{,3}$|^. [0-9a-f]{4}|\*[0-9a-f]{6}|\S{60}|\d,-?\d+,|[^\t\x20-\x7e\x80-\xff]")


class Line(NamedTuple):
    kind: bytes
    boot: bytes
    number: int
    fields: list[bytes]


class LineReader:
    def __init__(self, name: str) -> None:
        self._name = name
        self._rest = b""
        self.damaged = 0
        self.prompts = 0
        self.is_member = False

    def take(self, data: bytes) -> list[Line]:
        *whole, self._rest = (self._rest + data).split(b"\n")
        if len(self._rest) > protocol.LONGEST_LINE:
            self._rest = b""
            self.damaged += 1
        lines = []
        for text in filter(None, map(bytes.rstrip, whole)):
            try:
                line = Line(*protocol.unframe(text))
            except ValueError:
                self._sort_out(text)
                continue
            if line.kind.isupper():
                lines.append(line)
        return lines

    def _sort_out(self, text: bytes) -> None:
        if text.startswith(PROMPT):
            self.prompts += 1
        elif text.startswith(MEMBER_SUMMARY):
            self.is_member = True
        elif not _PART_OF_A_LINE.search(text):
            logger.warning("%s: %s", self._name, text.decode(errors="replace"))
        else:
            self.damaged += 1
