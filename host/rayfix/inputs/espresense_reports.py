"""Turn ESPresense's slow reports into a reading each period."""

from typing import NamedTuple

from rayfix import limits
from rayfix.records import Reading

REPORT_EVERY_S = 5
MEAN_OVER_S = 15
STANDS_S = 1.5 * REPORT_EVERY_S


class Report(NamedTuple):
    time: float
    tag: str
    anchor: str
    rssi_dbm: float
    is_mean: bool
    """Version 4 sends the mean of the last 15 s, and version 3 its latest packet."""


class HeldReports:
    """Repeats each report until the next is clearly late, so that the seconds between aren't taken for silence.

    A mean describes the middle of its window, so it is carried forward along its trend to the time that it was sent.
    """

    def __init__(self) -> None:
        self._held: dict[tuple[str, str], tuple[Report, int]] = {}
        self._period: float | None = None

    def add(self, report: Report) -> None:
        rssi_dbm = report.rssi_dbm
        if report.is_mean and (held := self._held.get((report.tag, report.anchor))):
            slope_db_s = (rssi_dbm - held[0].rssi_dbm) / max(report.time - held[0].time, REPORT_EVERY_S)
            rssi_dbm += slope_db_s * MEAN_OVER_S / 2
        possible_dbm = max(limits.WEAKEST_DBM, min(round(rssi_dbm), limits.STRONGEST_DBM))
        self._held[report.tag, report.anchor] = report, possible_dbm

    def due(self, now: float, period_s: float) -> list[Reading]:
        """Return the standing readings, the first time that it is called in each period."""
        if now // period_s == self._period:
            return []
        self._period = now // period_s
        self._held = {key: held for key, held in self._held.items() if abs(now - held[0].time) <= STANDS_S}
        return [Reading(now, tag, anchor, rssi_dbm) for (tag, anchor), (_, rssi_dbm) in self._held.items()]
