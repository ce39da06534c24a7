"""A file of readings, laid out for a gateway to replay."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rayfix.errors import RayfixError
from rayfix.gateway.description import Description
from rayfix.gateway.encoding import Heard
from rayfix.records import Health, Reading, Record
from rayfix.site.names import mac_key
from rayfix.site.readers import without_readers
from rayfix.site.readings import read_readings
from rayfix.site.stream import Stream
from rayfix_firmware.protocol import MASK


class Step(NamedTuple):
    """One period's rows, for the gateway and as records."""

    period: int
    health: list[tuple[int, bool]]
    heard: list[Heard]
    records: list[Record]


class Recording:
    """The gateway's periods count from 0, and a gap in which every tag goes away is cut to just that length."""

    def __init__(self, path: Path, description: Description) -> None:
        self._legend = legend = description.legend
        rows = read_readings(path, legend.anchors, description.listed_tags)
        rows = without_readers(rows, {mac_key(anchor): anchor for anchor in legend.anchors}, description.listed_tags)
        self._stream = stream = Stream.of(rows, legend.period_ms)
        self._times = (rows[rows["health"].isna()] if "health" in rows else rows)["time"].to_numpy(float)
        self._order = np.lexsort((stream.tag, stream.period))
        self.readings = len(self._order)
        periods = np.union1d(stream.period, stream.health.period)
        gaps = np.minimum(np.diff(periods, prepend=periods[:1]), legend.away_periods + 1)
        self._periods: list[int] = periods.tolist()
        self._shortened: list[int] = np.cumsum(gaps).tolist()
        self.end = self._shortened[-1] + 1 if self._periods else 0
        if self.end > MASK // 2:
            raise RayfixError(f"{path} covers more than {MASK // 2:,} periods: replay it in parts")
        self.start_time = self._periods[0] * legend.period_ms / 1000 if self._periods else 0.0
        with path.open("rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]

    def absolute(self, period: int) -> int:
        index = bisect_right(self._shortened, period) - 1
        return self._periods[index] + period - self._shortened[index]

    def most_tags_at_once(self) -> int:
        """A tag holds its slot up to and including the period whose close makes it away."""
        stream, away = self._stream, self._legend.away_periods
        if not self.readings:
            return 0
        order = np.lexsort((stream.period, stream.tag))
        tag, period = stream.tag[order], stream.period[order]
        breaks = (np.diff(tag) != 0) | (np.diff(period) > away)
        arrivals, departures = np.sort(period[np.append(True, breaks)]), np.sort(period[np.append(breaks, True)] + away)
        return int((np.arange(1, len(arrivals) + 1) - np.searchsorted(departures, arrivals)).max())

    def steps(self) -> Iterator[Step]:
        stream, legend = self._stream, self._legend
        ends = np.searchsorted(stream.period[self._order], self._periods, "right").tolist()
        health_ends = np.searchsorted(stream.health.period, self._periods, "right").tolist()
        changes = list(zip(stream.health.anchor.tolist(), stream.health.up.tolist(), strict=True))
        start = health_start = 0
        for period, shortened, end, health_end in zip(self._periods, self._shortened, ends, health_ends, strict=True):
            rows, health = self._order[start:end], changes[health_start:health_end]
            start, health_start = end, health_end
            columns = (values[rows].tolist() for values in (self._times, stream.tag, stream.anchor, stream.rssi))
            heard: list[Heard] = []
            records: list[Record] = [
                Health(period * legend.period_ms / 1000, legend.anchors[a], up) for a, up in health
            ]
            for when, tag, anchor, rssi_dbm in zip(*columns, strict=True):
                heard.append((stream.tags[tag], anchor, rssi_dbm, 0))
                records.append(Reading(when, stream.tags[tag], legend.anchors[anchor], rssi_dbm))
            yield Step(shortened, health, heard, records)
