"""Which alerts are on. Every alert is a condition: it is raised once, and cleared when it ends."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from rayfix.alerts.areas import Area
from rayfix.live.tags import LATE_FIX_S
from rayfix.records import Acknowledgement, Alert
from rayfix.site.alerts import AlertRule, Kind, rules_in_force
from rayfix.site.schedule import Schedule
from rayfix.site.schema import Site

ABOUT_TAGS = ("enter", "leave", "stay", "silent", "battery")
ABOUT_ANCHORS = ("anchor_down", "drift")
_GATEWAY = "\n"
"""No tag's or anchor's name holds it."""


class Condition(NamedTuple):
    """A rule without its tags and hours, so that two rules which differ only in those raise one alert."""

    when: Kind
    area: Area
    home: bool
    seconds: float | None
    below_percent: float | None
    below_millivolts: float | None
    db: float | None

    @classmethod
    def of(cls, rule: AlertRule, home: str | None) -> "Condition":
        limits = rule.seconds, rule.below_percent, rule.below_millivolts, rule.db
        return cls(rule.when, Area.of(rule, home), home is not None, *limits)

    @property
    def severity(self) -> tuple[float, ...]:
        """Of two conditions of one kind, the less severe is met first."""
        return self.seconds or 0, self.db or 0, -(self.below_percent or 0), -(self.below_millivolts or 0)


class Ledger:
    """A subject is a `gateway_subject`, or else a tag or an anchor, by the condition's kind. The disk's is empty."""

    def __init__(self, site: Site) -> None:
        self.active: dict[tuple[Condition, str], Alert] = {}
        self._news: list[Alert] = []
        self._expired: dict[tuple[Condition, str], float] = {}
        self.follow(site, 0)

    def follow(self, site: Site, now: float) -> None:
        """Take up the site's rules, and clear the alerts that none of them covers any more."""
        self._names = site.tag_names
        self.anchor_names = site.anchor_names
        self._schedules: dict[tuple[str, str | None], dict[Condition, list[Schedule | None]]] = {}
        """By kind and subject. None stands for any subject, and for all hours."""
        for rule in rules_in_force(site.alerts):
            is_timed = rule.hours or rule.days
            schedule = Schedule.of(rule.hours, rule.days, site.time_zone) if is_timed and site.time_zone else None
            for subject, condition in _conditions_of(rule, site):
                self._schedules.setdefault((rule.when, subject), {}).setdefault(condition, []).append(schedule)
        self._named = {subject for _, subject in self._schedules}
        self._conditions: dict[tuple[str | None, tuple[str, ...]], Sequence[Condition]] = {}
        """Every fix asks for them."""
        for condition, subject in list(self.active):
            if condition not in self.conditions(subject, condition.when):
                self.withdraw([self.active.pop((condition, subject))], now)

    def restore(self, alerts: Sequence[Alert], now: float) -> None:
        """Take as still on a subject's alerts of one kind and area, the oldest first."""
        subject = alerts[0].tag or alerts[0].anchor or (gateway_subject(alerts[0].gateway) if alerts[0].gateway else "")
        where = alerts[0].zone, alerts[0].area
        conditions = [
            one for one in self.conditions(subject, alerts[0].kind) if (one.area.zone, one.area.label) == where
        ]
        for condition, alert in zip(sorted(conditions, key=lambda one: one.severity), alerts, strict=False):
            self.active[condition, subject] = alert
        if not conditions:
            self.withdraw(alerts, now)

    def conditions(self, subject: str, *kinds: str) -> Sequence[Condition]:
        """Return what is watched of a subject, at any hour."""
        key = subject if subject in self._named else None, kinds
        if (found := self._conditions.get(key)) is None:
            tables = (self._schedules.get((kind, whose), ()) for kind in kinds for whose in (None, subject))
            found = self._conditions[key] = tuple(dict.fromkeys(chain.from_iterable(tables)))
        return found

    def is_watched(self, condition: Condition, subject: str, time: float) -> bool:
        """Return whether this time is within the hours and days of any rule for it."""
        if time <= self._expired.get((condition, subject), -math.inf):  # a fix is a little older than the clock
            return False
        return any(schedule is None or schedule.holds(time) for schedule in self._schedules_of(condition, subject))

    def is_always_watched(self, condition: Condition, subject: str) -> bool:
        return None in self._schedules_of(condition, subject)

    def expire(self, now: float) -> None:
        """End the alerts whose hours are over."""
        self._expired = {key: time for key, time in self._expired.items() if 0 <= now - time < LATE_FIX_S}
        for key in [key for key in self.active if not self.is_watched(*key, now)]:
            self._expired[key] = now
            self.withdraw([self.active.pop(key)], now)

    def acknowledge(self, acknowledgement: Acknowledgement) -> None:
        for key, alert in self.active.items():
            if acknowledgement.is_of(alert) and alert.acknowledged is None:
                self.active[key] = alert._replace(acknowledged=acknowledgement.time)

    def name(self, tag: str) -> str:
        return self._names.get(tag, tag)

    def raise_(self, condition: Condition, subject: str, time: float, message: str) -> None:
        if (condition, subject) not in self.active:
            gateway = subject.removeprefix(_GATEWAY) if subject.startswith(_GATEWAY) else None
            anchor = subject if condition.when in ABOUT_ANCHORS and gateway is None else None
            tag = subject if condition.when in ABOUT_TAGS else None
            alert = Alert(
                time,
                condition.when,
                message,
                True,
                tag,
                anchor,
                condition.area.zone,
                gateway,
                area=condition.area.label,
            )
            self.active[condition, subject] = alert
            self._news.append(alert)

    def clear(self, condition: Condition, subject: str, time: float, message: str) -> None:
        if alert := self.active.pop((condition, subject), None):
            self._news.append(alert._replace(time=time, message=message, active=False))

    def withdraw(self, alerts: Sequence[Alert], now: float) -> None:
        self._news += [
            alert._replace(time=now, message=f"No longer watched: {alert.message}", active=False, withdraws=alert.time)
            for alert in alerts
        ]

    def remove(self, subject: str, *kinds: str) -> list[Alert]:
        """Take a subject's alerts off without a word, and return them."""
        keys = [key for key in self.active if key[1] == subject and key[0].when in kinds]
        return [self.active.pop(key) for key in keys]

    def take_news(self) -> list[Alert]:
        """Return what was raised or cleared since the last call. Two rules that end alike are told of once."""
        news, self._news = self._news, []
        return list(dict.fromkeys(news))

    def _schedules_of(self, condition: Condition, subject: str) -> list[Schedule | None]:
        own, common = (self._schedules.get((condition.when, whose), {}).get(condition, []) for whose in (subject, None))
        return own + common


def _conditions_of(rule: AlertRule, site: Site) -> Iterator[tuple[str | None, Condition]]:
    """Yield each subject of a rule, with its condition. A rule about home zones skips a tag that has none."""
    if rule.home:
        yield from ((tag.id, Condition.of(rule, tag.home)) for tag in site.tags if tag.home and rule.watches(tag))
    else:
        subjects = [tag.id for tag in site.tags if rule.watches(tag)] if rule.tags or rule.groups else [None]
        yield from zip(subjects, repeat(Condition.of(rule, None)))


def gateway_subject(name: str) -> str:
    return _GATEWAY + name


def spoken(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.3g} min" if seconds < 7200 else f"{seconds / 3600:.3g} h"
