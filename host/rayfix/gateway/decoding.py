"""A gateway's reports, as records."""

import json
from base64 import b64decode
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import unquote

from rayfix.gateway.lines import Line
from rayfix.gateway.link import Link
from rayfix.records import Battery, Event, Health, RadioNews, Reading, Record
from rayfix_firmware import protocol, readings

MOST_NUMBERS = 2 * readings.TAG_NUMBERS

_name = lru_cache(maxsize=4096)(unquote)


class Decoder:
    """`absolute` turns the gateway's period number into one that counts from time zero."""

    def __init__(self, link: Link, absolute: Callable[[int], int]) -> None:
        self._link = link
        self._legend = link.description.legend
        self._absolute = absolute
        self._tags: dict[int, str] = {}
        self._health: dict[str, bool] = {}
        self._readers: dict[bytes, Callable[[int, list[bytes]], list[Record]]] = {
            protocol.FIXES: self._fixes,
            protocol.EVENT: self._event,
            protocol.HEALTH: self._health_changes,
            protocol.NAMES: self._names,
            protocol.READINGS: self._readings,
            protocol.RECEIPT: self._receipt,
            protocol.BATTERY: self._battery,
            protocol.RADIO_NEWS: self._news,
        }

    def decode(self, lines: list[Line]) -> list[Record]:
        records: list[Record] = []
        for line in lines:
            if line.kind == protocol.HEARTBEAT:
                records.append(self._link.heartbeat())
                continue
            try:
                records += self._readers[line.kind](self._absolute(int(line.fields[0])), line.fields[1:])
            except (ValueError, KeyError, IndexError, OverflowError, StopIteration):
                self._link.reader.damaged += 1
        return records

    def retell_health(self) -> None:
        self._health.clear()

    def _start(self, period: int) -> float:
        return period * self._legend.period_ms / 1000

    def _fixes(self, period: int, items: list[bytes]) -> list[Record]:
        fixes: list[Record] = []
        for item in items:
            tag, *numbers, age = item.decode().split(",")
            fixes.append(self._legend.fix(period, _name(tag), [int(number) for number in numbers], int(age)))
        return fixes

    def _event(self, period: int, fields: list[bytes]) -> list[Record]:
        tag, kind, zone = (field.decode() for field in fields)
        return [
            Event(self._start(period + 1), _name(tag), kind, None if kind == "away" else self._legend.zones[int(zone)])
        ]

    def _health_changes(self, period: int, fields: list[bytes]) -> list[Record]:
        down = int.from_bytes(bytes.fromhex(fields[0].decode()), "little")
        health = {anchor: not down >> index & 1 for index, anchor in enumerate(self._legend.anchors)}
        before, self._health = self._health, health
        return [Health(self._start(period), anchor, up) for anchor, up in health.items() if before.get(anchor) != up]

    def _names(self, _period: int, items: list[bytes]) -> list[Record]:
        for item in items:
            number, tag = item.decode().split(",")
            self._tags[int(number) % MOST_NUMBERS] = _name(tag)
        return []

    def _readings(self, period: int, fields: list[bytes]) -> list[Record]:
        phase_ms, data = int(fields[0]), b64decode(fields[-1])
        first = int(fields[1]) * readings.TAG_NUMBERS if len(fields) > 2 else 0
        heard = (readings.unpack(data, at) for at in range(0, len(data), readings.SIZE))
        tags, anchors, start_ms = self._tags, self._legend.anchors, period * self._legend.period_ms + phase_ms
        return [
            Reading((start_ms - age_ms) / 1000, tags[first + tag], anchors[anchor], rssi_dbm)
            for tag, anchor, rssi_dbm, age_ms in heard
        ]

    def _receipt(self, period: int, fields: list[bytes]) -> list[Record]:
        command = int(fields[1])
        sent = (data for number, data in reversed(self._link.sender.recent) if number == command)
        return self._readings(period, [fields[0], *next(sent).split(b" ")])

    def _battery(self, period: int, fields: list[bytes]) -> list[Record]:
        millivolts, percent = (None if int(field) < 0 else int(field) for field in fields[1:])
        return [Battery(self._start(period), _name(fields[0].decode()), millivolts, percent)]

    def _news(self, period: int, fields: list[bytes]) -> list[Record]:
        return [RadioNews(self._start(period), json.loads(b64decode(fields[0])))]
