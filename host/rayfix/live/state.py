"""The one live state. Alerts, MQTT, the terminal and the page all read it. What has passed is in the log."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from rayfix.gateway.wires import Clock
from rayfix.live.equipment import NEVER, Equipment
from rayfix.live.tags import LONGEST_GAP_S, Tags, TagState
from rayfix.records import Alert, Battery, Connection, Contact, Event, Fix, Health, Heartbeat, Reading, Record, Run

if TYPE_CHECKING:
    from rayfix.site.schema import Site

STALE_S = 10.0
CLOCK_STEP_S = 2.0
DEFAULT_TIMING_S = 1.0, 90.0
"""The period and `away_after`, where neither a gateway nor a site says."""


class LiveState:
    """Only the session's dispatcher changes it, but for `site` and the anchors that `Session.feed` marks as fed.

    Any thread may read it, and copies a table before walking it.
    """

    def __init__(self, site: "Site | None" = None, clock: Clock = time) -> None:
        self.site = site
        """Today's site. Any thread may replace it."""
        self.equipment = Equipment()
        self.tags = Tags(self.equipment)
        self.active_alerts: Callable[[], list[Alert]] = list
        """Return the alerts that are on, the newest first."""
        self.removed: dict[str, float] = {}
        """When tags were taken off the site's list. A gateway goes on locating them for a while, which is dropped."""
        self._listing = site
        self.clock_steps_s = 0.0
        """The sum of the steps by which this computer's clock has been set."""
        self.replay_time: float | None = None
        self._clock = clock
        self._clock_offset_s = clock.time() - clock.monotonic()

    def now(self) -> float:
        """Return the time. A replay is timed by its own fixes."""
        return self._clock.time() if self.replay_time is None else self.replay_time

    def apply(self, gateway: str, records: list[Record]) -> list[Record]:
        """Take in a gateway's records, and return those to pass on, with the events that they cause."""
        self._follow_clock()
        passed: list[Record] = []
        now, is_changed = self.now(), False
        if self._follow_list(now):
            about_tags = Reading, Fix, Event, Battery
            records = [one for one in records if not (isinstance(one, about_tags) and one.tag in self.removed)]
        for record in records:
            if isinstance(record, Reading):
                self.equipment.hear(record)
                self.tags.hear(gateway, record, now)
            elif isinstance(record, Fix | Event):
                if is_changed:
                    self._update(now)
                    is_changed = False
                if self.replay_time is not None:
                    now = self.replay_time = max(now, record.time)
                passed += self._take_tag_record(gateway, record, now)
                continue
            elif isinstance(record, Run | Contact | Heartbeat | Health | Connection):
                now, is_changed = self._take_equipment_record(record), True
            passed.append(record)
        if is_changed:
            self._update(now)
        return passed

    def tick(self) -> list[tuple[str, list[Record]]]:
        """Let time pass. Return the events that this causes, by gateway."""
        self._follow_clock()
        self._update(now := self.now())
        self._follow_list(now)
        self.tags.forget_old(now)
        period_s, away_after_s = self.timing_s()
        return self.tags.expire(now, away_after_s, period_s) if self.replay_time is None else []

    def note_fed(self, readings: list[Reading]) -> None:
        """The gateways have been given these, but one that can't keep up won't have them all."""
        self._follow_clock()
        self.tags.note_fed(readings, self.now())

    def note_stall(self) -> None:
        """The host has stood still until now, which says nothing about the tags."""
        self._follow_clock()
        if self.replay_time is None:
            self.tags.note_stall(self.now())

    def timing_s(self, gateway: str | None = None) -> tuple[float, float]:
        """Return the period and `away_after` of a gateway, or else the longest of any."""
        runs = [run for run in self.equipment.runs() if gateway in (None, run.gateway)]
        if timings := [(run.legend.period_ms, run.legend.period_ms * run.legend.away_periods) for run in runs]:
            period_ms, away_after_ms = max(timings, key=lambda timing: timing[1])
            return period_ms / 1000, away_after_ms / 1000
        return (self.site.period, self.site.away_after) if self.site else DEFAULT_TIMING_S

    def age_s(self, fix: Fix) -> float:
        """Return how long the tag hasn't been heard. It goes on growing when fixes stop."""
        return fix.age + max(0.0, self.now() - fix.time - self.timing_s()[0])

    def stale_after_s(self) -> float:
        return max(STALE_S, 2 * self.timing_s()[0])

    def freshness(self, fix: Fix) -> Literal["live", "stale", "away"]:
        tag = self.tags.by_name.get(fix.tag)
        if not (tag and tag.is_present):
            return "away"
        return "stale" if self.age_s(fix) >= self.stale_after_s() else "live"

    def present(self) -> dict[str, TagState]:
        return {name: tag for name, tag in self.tags.by_name.copy().items() if tag.is_present}

    def is_deaf(self) -> bool:
        return self.equipment.listening_since == NEVER

    def unheard_tags(self) -> list[str]:
        """Return the tags that are taken to be where they were, since no anchor that heard them is listening."""
        held = ((name, tag) for name, tag in self.present().items() if tag.settles_at == NEVER)
        return sorted(name for name, tag in held if not self.tags.can_hear(tag))

    def expect(self, gateways: list[str]) -> None:
        """Wait for these gateways in place of the earlier ones."""
        if self.replay_time is not None:  # its tags were the file's
            self.replay_time = None
            self.tags.by_name.clear()
        self.equipment.expect(gateways, self.now())
        self._update(self.now())

    def _take_tag_record(self, gateway: str, record: Fix | Event, now: float) -> list[Record]:
        if isinstance(record, Fix):
            return self.tags.take_fix(gateway, record, now)
        return self.tags.take_event(gateway, record, now, self.timing_s(gateway)[1])

    def _take_equipment_record(self, record: Run | Contact | Heartbeat | Health | Connection) -> float:
        """Return the time, which a replay's run sets."""
        if isinstance(record, Run) and record.replay:
            self.replay_time = record.time
        self.equipment.take(record, self.now())
        if isinstance(record, Run) or (
            isinstance(record, Contact) and self.equipment.gateways[record.gateway].is_remote
        ):
            self.tags.restart_tracks(record.gateway, record.model if isinstance(record, Run) else None)
        return self.now()

    def _follow_list(self, now: float) -> bool:
        """Keep `removed` up to date, and return whether it has any."""
        before, self._listing = self._listing, self.site
        if (site := self._listing) and before:
            if site is not before:
                known, listed = dict.fromkeys(before.tag_ids, now) | self.removed, set(site.tag_ids)
                self.removed = {tag: at for tag, at in known.items() if tag not in listed}
            self.removed = {tag: at for tag, at in self.removed.items() if now - at < site.away_after + LONGEST_GAP_S}
        return bool(self.removed)

    def _update(self, now: float) -> None:
        if self.equipment.update(now):
            self.tags.hold_unheard()

    def _follow_clock(self) -> None:
        """When the clock is set, as on a computer with no battery for it, no time has passed."""
        step_s = self._clock.time() - self._clock.monotonic() - self._clock_offset_s
        self._clock_offset_s += step_s
        if abs(step_s) > CLOCK_STEP_S and self.replay_time is None:
            self.clock_steps_s += step_s
            self.equipment.shift(step_s)
            self.tags.shift(step_s)
