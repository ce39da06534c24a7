"""The subscriber that holds a site's rules against the live records."""

import threading
import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from rayfix.alerts.equipment import anchor_outages, check_drift, gateway_outages
from rayfix.alerts.ledger import ABOUT_ANCHORS, ABOUT_TAGS, Ledger
from rayfix.alerts.past import Past
from rayfix.alerts.tags import LONGEST_GAP_S, SilenceAlerts, Stay, ZoneAlerts, check_battery
from rayfix.gateway.wires import Clock
from rayfix.records import Alert, Battery, Contact, Event, Fix, Health, Reading, Record, Run
from rayfix.site.schema import Site

if TYPE_CHECKING:
    from rayfix.alerts.drift import Drift
    from rayfix.model.model import Model

TICK_S = 0.5
DRIFT_EVERY_S = 10.0
LATE_FIX_S = 30.0
CLOCK_STEP_S = 2.0


class Watcher:
    """`session.subscribe(Watcher(site, session.publish))`. A replay is timed by its own records.

    It publishes only while it is being called with records, since at other times the session may have ended.
    """

    def __init__(self, site: Site, publish: Callable[[Alert], None], clock: Clock = time) -> None:
        self._site, self._publish, self._clock = site, publish, clock
        self._lock = threading.Lock()
        self._model: Model | None = None
        self._drift: Drift | None = None
        self._ledger = Ledger(site)
        self._zones, self._silence = ZoneAlerts(self._ledger), SilenceAlerts(self._ledger, clock.time())
        self._anchors, self._gateways = anchor_outages(self._ledger), gateway_outages(self._ledger)
        self._silence.follow(site, clock.time())
        self._in_contact: set[str] = set()
        self._without_model: set[str] = set()
        self._removed_at: dict[str, float] = {}
        """Tags that were taken off the site's list, which a gateway goes on locating for a while."""
        self._placed_at: dict[str, float] = {}
        """By this computer's clock, which another host's fixes may not agree with."""
        self._clock_offset_s = clock.time() - clock.monotonic()
        self._replay_time: float | None = None
        self._ticked_at = self._drift_checked_at = self._contact_made_at = 0.0

    def __call__(self, records: list[Record]) -> None:
        with self._lock:
            self._follow_clock()
            for record in records:
                self._take(record)
            self._tick()
            for alert in self._ledger.take_news():
                self._publish(alert)

    def follow(self, site: Site, model: "Model | None" = None) -> None:
        """Take up a changed site, and the model that the gateway runs. Drift needs one that was surveyed."""
        with self._lock:
            if site is not self._site:
                self._follow_site(site, self._now())
            if model and model is not self._model:
                from rayfix.alerts.drift import Drift  # it needs SciPy, which `monitor` doesn't load

                self._model, self._drift = model, Drift(model) if model.survey_digest else None
            elif not model:
                self._model = self._drift = None

    def resume(self, past: Past) -> None:
        """Go on from before a restart. An alert whose rule, tag or anchor has been removed meanwhile is cleared."""
        with self._lock:
            tags, now = set(self._site.tag_ids or past.heard), self._clock.time()
            for tag in tags & past.stays.keys():
                zone, since, known_at = past.stays[tag]
                self._zones.stays[tag] = Stay(zone, min(since, now), min(known_at, now))
            self._silence.heard.update((tag, min(past.heard[tag], now)) for tag in tags & past.heard.keys())
            if past.was_collecting:
                self._gateways.report(self._site.name, False, now)
            for subject, alerts in past.alerts:
                if alerts[0].kind == "gateway_silent":
                    self._gateways.report(subject, False, alerts[0].time)
                elif subject not in (tags if alerts[0].tag else self._site.anchor_ids):
                    self._ledger.withdraw(alerts, now)
                    continue
                self._ledger.restore(subject, alerts, now)

    def begin_session(self, gateways: Collection[str]) -> None:
        """Wait for a new session's gateways. If any are named, no other is missed from now on."""
        with self._lock:
            self._in_contact.clear()
            for gateway in self._gateways.since.keys() - gateways if gateways else ():
                self._stop_missing(gateway)

    def forget(self, tag: str) -> None:
        """Drop a tag's place and alerts without a word, which would put its name back in the log."""
        with self._lock:
            self._forget(tag)

    def active(self) -> list[Alert]:
        with self._lock:
            return sorted(self._ledger.active.values(), key=lambda alert: -alert.time)

    def _now(self) -> float:
        return self._clock.time() if self._replay_time is None else self._replay_time

    def _no_later_than_now(self, time: float) -> float:
        """One time from the future would make all that follows it seem out of date."""
        return time if self._replay_time is not None else min(time, self._clock.time())

    def _follow_clock(self) -> None:
        """When the clock is set, as on a computer with no battery for it, no time has passed."""
        step_s = self._clock.time() - self._clock.monotonic() - self._clock_offset_s
        self._clock_offset_s += step_s
        if abs(step_s) > CLOCK_STEP_S and self._replay_time is None:
            self._contact_made_at = self._clock.time()
            self._placed_at.clear()
            for part in self._zones, self._silence, self._anchors, self._gateways:
                part.shift(step_s)

    def _follow_site(self, site: Site, now: float) -> None:
        before, self._site = self._site, site
        self._ledger.follow(site, now)
        self._silence.follow(site, now)
        for tag in set(before.tag_ids) - set(site.tag_ids):
            self._removed_at[tag] = now
            self._ledger.withdraw(self._forget(tag), now)
        for tag in site.tag_ids:
            self._removed_at.pop(tag, None)
        for anchor in set(before.anchor_ids) - set(site.anchor_ids):
            self._anchors.since.pop(anchor, None)
            self._ledger.withdraw(self._ledger.remove(anchor, *ABOUT_ANCHORS), now)

    def _stop_missing(self, gateway: str) -> None:
        self._gateways.since.pop(gateway, None)
        self._ledger.withdraw(self._ledger.remove(gateway, "gateway_silent"), self._now())

    def _forget(self, tag: str) -> list[Alert]:
        self._zones.stays.pop(tag, None)
        self._placed_at.pop(tag, None)
        self._silence.forget(tag, self._now())
        return self._ledger.remove(tag, *ABOUT_TAGS)

    def _take(self, record: Record) -> None:
        match record:
            case Reading() | Fix() | Event() | Battery() if record.tag in self._removed_at:
                pass
            case Reading():
                self._silence.hear(record.tag, self._no_later_than_now(record.time))
                if self._drift:
                    self._drift.hear(record)
            case Fix():
                self._take_fix(record)
            case Event():
                self._place(record.tag, record.zone if record.kind == "enter" else None, record.time)
            case Battery():
                check_battery(self._ledger, record)
            case Health() if record.anchor in self._site.anchor_ids:
                self._anchors.report(record.anchor, record.up, record.time)
            case Contact():
                self._contact(record.gateway, record.up, record.time)
            case Run():
                self._take_run(record)

    def _take_run(self, run: Run) -> None:
        (self._without_model.discard if run.model else self._without_model.add)(run.gateway)
        self._contact(run.gateway, True, self._clock.time())
        if run.model:  # so this host doesn't collect from another, which goes by the site's name
            self._stop_missing(self._site.name)
        if run.replay:
            self._replay_time = self._contact_made_at = run.time
            self._silence.rewind(run.time)

    def _take_fix(self, fix: Fix) -> None:
        self._place(fix.tag, fix.zone, fix.time)
        # Raw readings are the first to be dropped from a full link, so the fix vouches for the tag too.
        self._silence.hear(fix.tag, self._no_later_than_now(fix.time) - fix.age - self._site.period)
        if self._drift:
            self._drift.place(fix)
        if self._replay_time is not None:
            self._replay_time = fix.time
            self._tick()

    def _place(self, tag: str, zone: str | None, time: float) -> None:
        self._zones.place(tag, zone, self._no_later_than_now(time))
        self._placed_at[tag] = self._now() if self._replay_time is None else time

    def _contact(self, gateway: str, up: bool, time: float) -> None:
        if self._is_deaf():
            self._silence.listening_since = self._now()
        if gateway not in self._in_contact:
            self._contact_made_at = self._now()
        (self._in_contact.add if up else self._in_contact.discard)(gateway)
        self._gateways.report(gateway, up, time)

    def _is_deaf(self) -> bool:
        """A collector's own gateway has no model, and is no stand-in for one that has fallen silent."""
        return not (self._in_contact - self._without_model if self._gateways.since else self._in_contact)

    def _tick(self) -> None:
        now = self._now()
        if abs(now - self._ticked_at) < TICK_S:
            return
        self._ticked_at = now
        self._gateways.tick(now)
        # With no gateway every tag and anchor is silent, and the one alert says more than a hundred would.
        if self._is_deaf():
            return
        self._silence.tick(now)
        self._anchors.tick(now)
        if not self._gateways.since:
            self._see_off_unheard(now)
        oldest = now - self._site.away_after - LONGEST_GAP_S
        self._removed_at = {tag: removed_at for tag, removed_at in self._removed_at.items() if removed_at > oldest}
        if self._drift and abs(now - self._drift_checked_at) >= DRIFT_EVERY_S:
            self._drift_checked_at = now
            self._drift.keep_only(self._silence.heard)
            check_drift(self._ledger, self._drift.misfits_db(), now)

    def _see_off_unheard(self, now: float) -> None:
        """A new session doesn't know the tags that left before it began, so it never says that they are away."""
        patience_s = max(self._site.away_after, self._site.period + LATE_FIX_S)
        for tag in list(self._zones.stays):
            if (
                now - max(self._placed_at.get(tag, 0), self._silence.heard.get(tag, 0), self._contact_made_at)
                > patience_s
            ):
                self._zones.place(tag, None, now)
                del self._zones.stays[tag]
                self._placed_at.pop(tag, None)
