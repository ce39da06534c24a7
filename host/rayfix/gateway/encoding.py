"""Readings and requests, as commands for a gateway."""

import json
from base64 import b64encode
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rayfix.gateway.heartbeat import Greeting
from rayfix.gateway.sequence import Command
from rayfix_firmware import protocol, readings

FRAME_BYTES = 29
REQUEST_PIECE_BYTES = 96
NAMES_BYTES = 320
FIRST_SAMPLE, NEXT_TAG, SKIP_ONE = 33, 118, 119
SAMPLE_SHIFT = 13
LOW_SAMPLE, HIGH_SAMPLE, SKIP_ANCHORS, MOVE_TAG, SET_AGE = range(122, 127)
"""The codes of packed readings, as rayfix_codegen.ops.unpack describes them. That module needs NumPy."""

Heard = tuple[str, int, int, int]
"""A tag, an anchor's index, dBm, and an age in milliseconds."""


class ReadingEncoder:
    """Gives each tag a number, taking back the one that was used longest ago when they run out."""

    def __init__(self, greeting: Greeting, is_known: Callable[[str], bool]) -> None:
        self._capacity = greeting.tag_numbers
        self._is_known = is_known
        self._numbers: OrderedDict[str, int] = OrderedDict()
        self._unsent_names: deque[bytes] = deque()
        self._line_bytes = min(greeting.window_bytes, protocol.LONGEST_LINE) - FRAME_BYTES
        self._plain = max(1, min(self._line_bytes // 4 * 3 // readings.SIZE, readings.BATCH))
        self._packs = greeting.most_packed > 0
        self.per_line = max(self._plain, min(self._line_bytes // 2, greeting.most_packed))

    def encode(self, heard: Sequence[Heard], stale_at: float = float("inf")) -> Iterator[Command]:
        records = bytearray(readings.SIZE * self.per_line)
        count = page = 0
        in_line: set[str] = set()

        def lines() -> Iterator[Command]:
            yield from self._naming()
            yield from self._commands(bytes(records[: readings.SIZE * count]), page, stale_at)

        if self._capacity > readings.TAG_NUMBERS:  # a line holds one page of numbers
            heard = sorted(heard, key=lambda one: self._numbers.get(one[0], 0) // readings.TAG_NUMBERS)
        for tag, anchor, rssi_dbm, age_ms in heard:
            if count == self.per_line or (tag not in in_line and len(in_line) == self._capacity):
                yield from lines()
                count, in_line = 0, set()
            if tag not in in_line:
                in_line.add(tag)
                self._use(tag)
            its_page, number = divmod(self._numbers[tag], readings.TAG_NUMBERS)
            if count and its_page != page:
                yield from lines()
                count, in_line = 0, {tag}
            page = its_page
            readings.pack(records, readings.SIZE * count, number, anchor, rssi_dbm, age_ms)
            count += 1
        if count:
            yield from lines()

    def _commands(self, records: bytes, page: int, stale_at: float) -> Iterator[Command]:
        """A board takes about 10 µs over each byte that it reads, so packing is most of what feeding it can save."""
        if self._packs and not page:
            packed, in_order = pack_runs(records)
            if len(packed) <= min(self._line_bytes, len(records)):
                count = len(records) // readings.SIZE
                yield Command(protocol.HEAR_PACKED, packed, stale_at, count, b64encode(in_order))
                return
        for start in range(0, len(records), readings.SIZE * self._plain):
            some = records[start : start + readings.SIZE * self._plain]
            fields = b"%d %s" % (page, b64encode(some)) if page else b64encode(some)
            yield Command(protocol.HEAR, fields, stale_at, len(some) // readings.SIZE)

    def _use(self, tag: str) -> None:
        if tag in self._numbers:
            self._numbers.move_to_end(tag)
            return
        number = len(self._numbers) if len(self._numbers) < self._capacity else self._numbers.popitem(last=False)[1]
        self._numbers[tag] = number
        self._unsent_names.append(b"%d %s %d" % (number, protocol.escape(tag), self._is_known(tag)))

    def _naming(self) -> Iterator[Command]:
        """One name a line would keep a board busy for seconds when hundreds of tags arrive at once."""
        names, room = self._unsent_names, min(self._line_bytes, NAMES_BYTES) * self._packs
        while names:
            fields = names.popleft()
            while names and len(fields) + len(names[0]) < room:
                fields += b" " + names.popleft()
            yield Command(protocol.NAME_TAG, fields)


def pack_runs(records: bytes) -> tuple[bytes, bytes]:
    """Return the readings packed, and as they are once unpacked: in order of tag, age and anchor."""
    unpacked = (
        (readings.unpack(records, at), records[at : at + readings.SIZE]) for at in range(0, len(records), readings.SIZE)
    )
    heard = sorted((tag, age_ms, anchor, -dbm, record) for (tag, anchor, dbm, age_ms), record in unpacked)
    packed, last_tag, last_age_ms, column = bytearray(), 0, 0, 0
    for tag, age_ms, anchor, size, _ in heard:
        if tag != last_tag:
            packed += bytes([NEXT_TAG]) if tag == last_tag + 1 else _steps(MOVE_TAG, tag - last_tag)
            last_tag, column = tag, 0
        if age_ms != last_age_ms or anchor < column:
            packed += _numbered(SET_AGE, age_ms // readings.AGE_STEP_MS)
            last_age_ms, column = age_ms, 0
        if skipped := anchor - column:
            packed += bytes([SKIP_ONE + skipped - 1]) if skipped <= 3 else _steps(SKIP_ANCHORS, skipped)
        if FIRST_SAMPLE <= size + SAMPLE_SHIFT < NEXT_TAG:
            packed.append(size + SAMPLE_SHIFT)
        else:
            packed += _numbered(LOW_SAMPLE + size // 64, size % 64)
        column = anchor + 1
    return bytes(packed), b"".join(one[-1] for one in heard)


def _numbered(code: int, number: int) -> bytes:
    """The second byte is a printable one with the number as its low six bits."""
    return bytes([code, number + 64 * (number < 63)])


def _steps(code: int, distance: int) -> bytes:
    whole, rest = divmod(distance - 1, 64)
    return _numbered(code, 63) * whole + _numbered(code, rest)


def health_command(anchor: int, up: bool) -> Command:
    return Command(protocol.SET_HEALTH, b"%d %d" % (anchor, up))


def radio_request(request: dict[str, Any]) -> Iterator[Command]:
    data = json.dumps(request, separators=(",", ":")).encode()
    for start in range(0, len(data), REQUEST_PIECE_BYTES):
        piece = b64encode(data[start : start + REQUEST_PIECE_BYTES])
        yield Command(protocol.ASK_RADIOS, b"%d %d %s" % (start, len(data), piece))
