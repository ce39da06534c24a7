"""Readings and requests, as commands for a gateway."""

import json
from base64 import b64encode
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rayfix.gateway.heartbeat import Greeting
from rayfix.gateway.sequence import Command
from rayfix_firmware import protocol, readings

FRAME_BYTES = 29
REQUEST_PIECE_BYTES = 96

Heard = tuple[str, int, int, int]
"""A tag, an anchor's index, dBm, and an age in milliseconds."""


class ReadingEncoder:
    """Gives each tag a number, taking back the one that was used longest ago when they run out."""

    def __init__(self, greeting: Greeting, is_known: Callable[[str], bool]) -> None:
        self._capacity = greeting.tag_numbers
        self._is_known = is_known
        self._numbers: OrderedDict[str, int] = OrderedDict()
        characters = min(greeting.window_bytes, protocol.LONGEST_LINE) - FRAME_BYTES
        self.per_line = max(1, min(characters // 4 * 3 // readings.SIZE, readings.BATCH))

    def encode(self, heard: Sequence[Heard], stale_at: float = float("inf")) -> Iterator[Command]:
        records = bytearray(readings.SIZE * self.per_line)
        count = page = 0
        in_line: set[str] = set()

        def line() -> Command:
            text = b64encode(records[: readings.SIZE * count])
            return Command(protocol.HEAR, b"%d %s" % (page, text) if page else text, stale_at, count)

        if self._capacity > readings.TAG_NUMBERS:  # a line holds one page of numbers
            heard = sorted(heard, key=lambda one: self._numbers.get(one[0], 0) // readings.TAG_NUMBERS)
        for tag, anchor, rssi_dbm, age_ms in heard:
            if count == self.per_line or (tag not in in_line and len(in_line) == self._capacity):
                yield line()
                count, in_line = 0, set()
            if tag not in in_line:
                in_line.add(tag)
                yield from self._use(tag)
            its_page, number = divmod(self._numbers[tag], readings.TAG_NUMBERS)
            if count and its_page != page:
                yield line()
                count, in_line = 0, {tag}
            page = its_page
            readings.pack(records, readings.SIZE * count, number, anchor, rssi_dbm, age_ms)
            count += 1
        if count:
            yield line()

    def _use(self, tag: str) -> Iterator[Command]:
        if tag in self._numbers:
            self._numbers.move_to_end(tag)
            return
        number = len(self._numbers) if len(self._numbers) < self._capacity else self._numbers.popitem(last=False)[1]
        self._numbers[tag] = number
        yield Command(protocol.NAME_TAG, b"%d %s %d" % (number, protocol.escape(tag), self._is_known(tag)))


def health_command(anchor: int, up: bool) -> Command:
    return Command(protocol.SET_HEALTH, b"%d %d" % (anchor, up))


def radio_request(request: dict[str, Any]) -> Iterator[Command]:
    data = json.dumps(request, separators=(",", ":")).encode()
    for start in range(0, len(data), REQUEST_PIECE_BYTES):
        piece = b64encode(data[start : start + REQUEST_PIECE_BYTES])
        yield Command(protocol.ASK_RADIOS, b"%d %d %s" % (start, len(data), piece))
