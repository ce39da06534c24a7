"""Holds a site's alert rules against the live state."""

import math
from typing import TYPE_CHECKING

from rayfix.alerts.equipment import OutageAlerts, check_disk, check_drift
from rayfix.alerts.ledger import ABOUT_ANCHORS, ABOUT_TAGS, Ledger
from rayfix.alerts.listing import Listing
from rayfix.alerts.past import Past
from rayfix.alerts.places import PlaceAlerts
from rayfix.alerts.tags import SilenceAlerts, check_battery
from rayfix.live.state import LiveState
from rayfix.log.writer import LogWriter
from rayfix.records import (
    Acknowledgement,
    Alert,
    Battery,
    Connection,
    Contact,
    Event,
    Fix,
    Health,
    Reading,
    Record,
    Run,
)
from rayfix.site.schema import Site

if TYPE_CHECKING:
    from rayfix.alerts.drift import Drift
    from rayfix.model.model import Model

TICK_S = 0.5
SAME_HEARING_S = 0.5
DRIFT_EVERY_S = 10.0


class Watcher:
    """A session's `check_alerts`. Only the dispatcher may call it, but for `active` and `follow_model`."""

    def __init__(self, state: LiveState, log: LogWriter | None = None) -> None:
        assert state.site
        self._state, self._site, self._log = state, state.site, log
        self._model: Model | None = None
        self._drift: Drift | None = None
        self._ledger, self._listing = Ledger(self._site), Listing()
        self._silence = SilenceAlerts(self._ledger, self._listing, state)
        self._places = PlaceAlerts(self._ledger, self._listing, state)
        self._outages = OutageAlerts(self._ledger, state.equipment)
        self._follow_site(self._site, state.now())
        self._clock_steps_s = state.clock_steps_s
        self._ticked_at = self._drift_checked_at = 0.0

    def __call__(self, records: list[Record]) -> list[Alert]:
        """Return the alerts that were raised or cleared, once the state has taken these records."""
        now = self._state.now()
        if step_s := self._state.clock_steps_s - self._clock_steps_s:
            self._clock_steps_s = self._state.clock_steps_s
            self._listing.shift(step_s)
            self._silence.shift(step_s)
            self._places.shift(step_s)
            self._outages.shift(step_s)
        if (site := self._state.site) and site is not self._site:
            self._follow_site(site, now)
        drift = self._drift
        for record in records:
            if type(record) is not Reading:
                self._take(record, now)
                continue
            if record.time > self._silence.heard.get(record.tag, -math.inf) + SAME_HEARING_S:  # most tell nothing new
                self._silence.hear(record.tag, record.time, now)
            if drift:
                drift.hear(record)
        if abs(now - self._ticked_at) >= TICK_S:
            self._tick(now)
        return self._ledger.take_news()

    def follow_model(self, model: "Model | None") -> None:
        """Take up the model that the gateway runs. Drift needs one that was surveyed."""
        if model is not self._model:
            from rayfix.alerts.drift import Drift  # it needs SciPy, which `monitor` doesn't load

            self._model, self._drift = model, Drift(model) if model and model.survey_digest else None

    def resume(self, past: Past) -> None:
        """Go on from before a restart. An alert whose rule, tag or anchor has been removed meanwhile is cleared."""
        tags, now = set(self._site.tag_ids or past.heard), self._state.now()
        self._silence.heard.update((tag, min(past.heard[tag], now)) for tag in tags & past.heard.keys())
        for fix, event, left in past.places:
            self._places.resume(fix, event, left, now)
        for alerts in past.alerts:
            tag, anchor = alerts[0].tag, alerts[0].anchor
            if (tag and tag not in tags) or (anchor and anchor not in self._site.anchor_ids):
                self._ledger.withdraw(alerts, now)
            else:
                self._ledger.restore(alerts, now)

    def forget(self, tag: str) -> list[Alert]:
        """Drop a tag's alerts without a word, which would put its name back in the log, and return them."""
        self._listing.forget(tag, self._state.now())
        self._silence.forget(tag)
        self._places.forget(tag)
        return self._ledger.remove(tag, *ABOUT_TAGS)

    def active(self) -> list[Alert]:
        return sorted(self._ledger.active.copy().values(), key=lambda alert: -alert.time)

    def _follow_site(self, site: Site, now: float) -> None:
        before, self._site = self._site, site
        self._ledger.follow(site, now)
        self._listing.follow(site.tag_ids, now)
        self._silence.follow(site)
        self._places.follow(site)
        for tag in set(before.tag_ids) - set(site.tag_ids):
            self._ledger.withdraw(self.forget(tag), now)
        for anchor in set(before.anchor_ids) - set(site.anchor_ids):
            self._ledger.withdraw(self._ledger.remove(anchor, *ABOUT_ANCHORS), now)

    def _take(self, record: Record, now: float) -> None:
        match record:
            case Event() if record.tag in self._state.removed:
                pass
            case Fix():
                # Raw readings are the first to be dropped from a full link, so the fix vouches for the tag too.
                self._silence.hear(record.tag, min(record.time, now) - record.age - self._site.period, now)
                self._places.take_fix(record, now)
                if drift := self._drift:
                    drift.place(record)
            case Event():
                self._places.take_event(record, now)
            case Acknowledgement():
                self._ledger.acknowledge(record)
            case Battery():
                check_battery(self._ledger, record)
            case Run() if record.replay:
                self._listing.rewind(record.time)
                self._silence.rewind()
                self._places.rewind()
            case Run() | Health() | Contact() | Connection():
                self._ticked_at = 0.0

    def _tick(self, now: float) -> None:
        self._ticked_at = now
        self._outages.tick(now, self._state.equipment.anchors.keys() - set(self._site.anchor_ids))
        self._ledger.expire(now)
        self._silence.tick(now)
        self._places.tick(now)
        if self._log and self._log.disk:
            check_disk(self._ledger, self._log.disk, now)
        if (drift := self._drift) and abs(now - self._drift_checked_at) >= DRIFT_EVERY_S:
            self._drift_checked_at = now
            drift.keep_only(self._silence.heard)
            check_drift(self._ledger, drift.misfits_db(), now)
