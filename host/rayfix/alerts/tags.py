"""Alerts about tags: whether they are heard, and their batteries."""

import math

from rayfix.alerts.ledger import Ledger, spoken
from rayfix.alerts.listing import Listing
from rayfix.live.state import LiveState
from rayfix.live.tags import LONGEST_GAP_S
from rayfix.records import Battery
from rayfix.site.schema import Site

LOW_PERCENT = 15
LOW_MILLIVOLTS = 2500
"""A coin cell near its end."""
RECOVERY_PERCENT, RECOVERY_MILLIVOLTS = 5, 100
"""A level that hovers round its limit must get this far above it before the alert clears."""


class SilenceAlerts:
    """After a time when nobody listened, a tag has the site's `away_after` to be heard before it counts as silent."""

    def __init__(self, ledger: Ledger, listing: Listing, state: LiveState) -> None:
        self.heard: dict[str, float] = {}
        self._ledger, self._listing, self._state = ledger, listing, state
        self._grace_s = 0.0

    def follow(self, site: Site) -> None:
        self._grace_s = site.away_after

    def forget(self, tag: str) -> None:
        self.heard.pop(tag, None)

    def shift(self, by_s: float) -> None:
        self.heard = {tag: time + by_s for tag, time in self.heard.items()}

    def rewind(self) -> None:
        self.heard = {}

    def hear(self, tag: str, time: float, now: float) -> None:
        if self._state.replay_time is None:
            time = min(time, now)
        if time <= self.heard.get(tag, -math.inf):
            return
        if tag in self.heard:
            self._check(tag, self.heard[tag], time)
        self.heard[tag] = time
        for rule in self._ledger.conditions(tag, "silent"):
            self._ledger.clear(rule, tag, time, f"{self._ledger.name(tag)} is heard again")

    def tick(self, now: float) -> None:
        for tag, heard in (self._listing.since | self.heard).items():
            is_told = self._check(tag, heard, now)
            if is_told and tag not in self._listing.since and now - heard > 2 * self._grace_s + LONGEST_GAP_S:
                del self.heard[tag]

    def _check(self, tag: str, heard: float, now: float) -> bool:
        """Return whether every alert that this silence can raise has been raised."""
        is_told = True
        for rule in self._ledger.conditions(tag, "silent"):
            limit_s = rule.seconds or 0
            if now >= (due := heard + limit_s):
                due = max(due, self._listened_for_since(tag) + min(limit_s, self._grace_s))
            if now >= due and self._ledger.is_watched(rule, tag, now):
                time = due if self._ledger.is_always_watched(rule, tag) else now
                self._ledger.raise_(
                    rule, tag, time, f"{self._ledger.name(tag)} hasn't been heard for {spoken(limit_s)}"
                )
            else:
                is_told = False
        return is_told

    def _listened_for_since(self, tag: str) -> float:
        known = self._state.tags.by_name.get(tag)
        if known and known.is_present:
            return self._state.tags.listened_for_since(known)
        return self._state.equipment.listening_since


def check_battery(ledger: Ledger, battery: Battery) -> None:
    time, tag, millivolts, percent = battery
    for rule in ledger.conditions(tag, "battery"):
        if percent is not None and (millivolts is None or rule.below_percent or not rule.below_millivolts):
            margin, recovery, level = percent - (rule.below_percent or LOW_PERCENT), RECOVERY_PERCENT, f"{percent}%"
        elif millivolts is not None:
            margin, recovery = millivolts - (rule.below_millivolts or LOW_MILLIVOLTS), RECOVERY_MILLIVOLTS
            level = f"{millivolts / 1000:.2f} V"
        else:
            return
        if margin < 0:
            ledger.raise_(rule, tag, time, f"The battery of {ledger.name(tag)} is low: {level}")
        elif margin >= recovery:
            ledger.clear(rule, tag, time, f"The battery of {ledger.name(tag)} is good again: {level}")
