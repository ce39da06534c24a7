"""Gather a session's readings, and keep of them only the anonymous traffic that learning needs."""

import logging
import math
import threading
import time
from array import array
from pathlib import Path

import numpy as np
import pandas as pd

from rayfix.errors import RayfixError
from rayfix.live.equipment import NEVER
from rayfix.live.interfaces import Output
from rayfix.live.state import LiveState
from rayfix.methods.learning.traffic import Traffic
from rayfix.records import Reading, Record
from rayfix.site.loading import TRAFFIC_FILE
from rayfix.site.moves import note_places
from rayfix.site.schema import Site

logger = logging.getLogger(__name__)

MOST_READINGS = 400_000
"""Of one round. The rest of a busier round is passed over."""
SAVE_EVERY_S = 3600.0
"""The file is written whole, which would wear out an SD card if it were done every round."""
RETRY_S = 60.0


class _Round:
    """A few minutes of readings and of the anchors' health. It is never written anywhere."""

    def __init__(self) -> None:
        self.began = time.monotonic()
        self._times, self._rssi_dbm = array("d"), array("h")
        self._tags: list[str] = []
        self._anchors: list[str] = []
        self._health: dict[tuple[float, str], str] = {}
        self._down: set[str] = set()

    def __len__(self) -> int:
        return len(self._times)

    def add(self, readings: list[Reading], down: set[str]) -> None:
        """Readings come late, so a change of health is dated from the reading before these, and not by the clock."""
        if len(self) >= MOST_READINGS:
            return
        since = self._times[-1] if self._times else -math.inf
        self._health |= {(since, anchor): "down" if anchor in down else "up" for anchor in down ^ self._down}
        self._down = down
        if readings:
            times, tags, anchors, rssi_dbm = zip(*readings, strict=True)
            self._times.extend(times)
            self._tags += tags
            self._anchors += anchors
            self._rssi_dbm.extend(rssi_dbm)

    def table(self) -> pd.DataFrame:
        columns = np.array(self._times), pd.Categorical(self._tags), self._anchors, np.array(self._rssi_dbm)
        readings = pd.DataFrame(dict(zip(Reading._fields, columns, strict=True)))
        if not self._health:
            return readings
        first = readings["time"].min()
        changes = [(max(since, first), anchor, state) for (since, anchor), state in self._health.items()]
        health = pd.DataFrame(changes, columns=["time", "anchor", "health"])
        return pd.concat([health, readings], ignore_index=True)


class TrafficStore(Output):
    """Adds each round's stretches to the site's file of traffic. Any thread may call `save`."""

    name = "Learning"
    takes_readings = True

    def __init__(self, folder: Path, state: LiveState, round_periods: int) -> None:
        self.path = folder / TRAFFIC_FILE
        self.walked_s = 0.0
        """In what is kept now."""
        self.gathered_s = 0.0
        """All the walking that has come since the server started."""
        self.problem: str | None = None
        self._state, self._round_periods = state, round_periods
        self._round = _Round()
        self._lock = threading.Lock()
        self._unsaved: Traffic | None = None
        self._save_at = 0.0

    def write(self, records: list[Record]) -> None:
        site, current = self._site, self._round
        if not site.learning or self._state.replay_time is not None:
            self._round = _Round()
            return
        # The silence of an anchor that isn't listening would otherwise be learnt as distance.
        anchors, listed = self._state.equipment.anchors.copy(), set(site.anchor_ids)
        down = listed - {name for name, anchor in anchors.items() if anchor.listening_since < NEVER}
        readings = [record for record in records if type(record) is Reading and record.anchor in listed]
        current.add(readings, down)
        if time.monotonic() >= current.began + self._round_periods * site.period:
            self._end_round()
        if time.monotonic() >= self._save_at and (self._unsaved or (self.path.exists() and not self.walked_s)):
            self.save()

    def save(self) -> None:
        """Bring the file up to date. It is read afresh, so deleting or restoring it takes effect."""
        with self._lock:
            self._save_at = time.monotonic() + SAVE_EVERY_S
            try:
                kept = self._load()
                if self._unsaved:
                    kept = kept.followed_by(self._unsaved, self._site) if kept else self._unsaved
                    kept.save(self.path)
                    note_places(self._site)
                self._unsaved, self.problem, self.walked_s = None, None, kept.walked_s if kept else 0.0
            except (RayfixError, OSError) as error:
                if str(error) != self.problem:
                    logger.warning("Nothing can be learnt: %s", error)
                self.problem, self._save_at = str(error), time.monotonic() + RETRY_S

    def forget(self, tag: str) -> None:
        self._round = _Round()

    def close(self) -> None:
        self._end_round()
        if self._unsaved:
            self.save()

    @property
    def _site(self) -> Site:
        assert self._state.site
        return self._state.site

    def _load(self) -> Traffic | None:
        """Return the file's traffic. Set aside one that can't be read, or nothing would be learnt from then on."""
        try:
            return Traffic.load(self.path) if self.path.exists() else None
        except RayfixError as error:
            aside, self._save_at = self.path.replace(f"{self.path}.unreadable"), 0.0
            logger.warning("%s. It is now %s, and the traffic is gathered anew.", error, aside.name)
            return None

    def _end_round(self) -> None:
        ended, self._round, site = self._round, _Round(), self._site
        if not ended:
            return
        try:
            new = Traffic.of(site, ended.table())
        except RayfixError:  # the anchors that heard them have been removed since
            return
        with self._lock:
            self._unsaved = self._unsaved.followed_by(new, site) if self._unsaved else new
            self.walked_s += new.walked_s
            self.gathered_s += new.walked_s
