"""Which alerts are on. Every alert is a condition: it is raised once, and cleared when it ends."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rayfix.records import Alert
from rayfix.site.alerts import AlertRule, Kind, rules_in_force
from rayfix.site.schema import Site

ABOUT_TAGS = ("enter", "leave", "stay", "silent", "battery")
ABOUT_ANCHORS = ("anchor_down", "drift")
_GATEWAY = "\n"
"""No tag's or anchor's name holds it."""


class Condition(NamedTuple):
    """A rule without its tags, so that two rules which differ only in those raise one alert."""

    when: Kind
    zone: str | None
    seconds: float | None
    below_percent: float | None
    below_millivolts: float | None
    db: float | None

    @classmethod
    def of(cls, rule: AlertRule) -> "Condition":
        return cls._make(getattr(rule, field) for field in cls._fields)

    @property
    def severity(self) -> tuple[float, ...]:
        """Of two conditions of one kind, the less severe is met first."""
        return self.seconds or 0, self.db or 0, -(self.below_percent or 0), -(self.below_millivolts or 0)


class Ledger:
    """A subject is a `gateway_subject`, or else a tag or an anchor, by the condition's kind. The disk's is empty."""

    def __init__(self, site: Site) -> None:
        self.active: dict[tuple[Condition, str], Alert] = {}
        self._news: list[Alert] = []
        self.follow(site, 0)

    def follow(self, site: Site, now: float) -> None:
        """Take up the site's rules, and clear the alerts that none of them covers any more."""
        self._names = {tag.id: tag.name or tag.id for tag in site.tags}
        self.anchor_names = site.anchor_names
        self._subjects: defaultdict[str, dict[Condition, set[str | None]]] = defaultdict(dict)
        """By kind. None stands for any subject."""
        for rule in rules_in_force(site.alerts):
            self._subjects[rule.when].setdefault(Condition.of(rule), set()).update(rule.tags or [None])
        for condition, subject in list(self.active):
            if condition not in self.conditions(subject, condition.when):
                self.withdraw([self.active.pop((condition, subject))], now)

    def restore(self, alerts: Sequence[Alert], now: float) -> None:
        """Take as still on a subject's alerts of one kind and zone, the oldest first."""
        subject = alerts[0].tag or alerts[0].anchor or (gateway_subject(alerts[0].gateway) if alerts[0].gateway else "")
        conditions = [one for one in self.conditions(subject, alerts[0].kind) if one.zone == alerts[0].zone]
        for condition, alert in zip(sorted(conditions, key=lambda one: one.severity), alerts, strict=False):
            self.active[condition, subject] = alert
        if not conditions:
            self.withdraw(alerts, now)

    def conditions(self, subject: str, *kinds: str) -> list[Condition]:
        watched = (item for kind in kinds for item in self._subjects[kind].items())
        return [condition for condition, subjects in watched if None in subjects or subject in subjects]

    def name(self, tag: str) -> str:
        return self._names.get(tag, tag)

    def raise_(self, condition: Condition, subject: str, time: float, message: str) -> None:
        if (condition, subject) not in self.active:
            gateway = subject.removeprefix(_GATEWAY) if subject.startswith(_GATEWAY) else None
            anchor = subject if condition.when in ABOUT_ANCHORS and gateway is None else None
            tag = subject if condition.when in ABOUT_TAGS else None
            alert = Alert(time, condition.when, message, True, tag, anchor, condition.zone, gateway)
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


def gateway_subject(name: str) -> str:
    return _GATEWAY + name


def spoken(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.3g} min" if seconds < 7200 else f"{seconds / 3600:.3g} h"
