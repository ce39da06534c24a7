"""The rules that raise alerts."""

from collections.abc import Collection, Sequence
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from rayfix.site.fields import Name, Table
from rayfix.site.schedule import Day, Hours
from rayfix.site.tags import Tag

Kind = Literal["enter", "leave", "stay", "silent", "battery", "anchor_down", "drift", "gateway_silent", "disk"]

WHO, _WHEN = ("tags", "groups"), ("hours", "days")
WHERE = ("zone", "zones", "floor", "home", "outside")
_KEYS: dict[Kind, tuple[str, ...]] = {
    "enter": (*WHERE, *WHO, *_WHEN, "seconds"),
    "leave": (*WHERE, *WHO, *_WHEN, "seconds"),
    "stay": (*WHERE, *WHO, *_WHEN, "seconds"),
    "silent": (*WHO, *_WHEN, "seconds"),
    "battery": (*WHO, "below_percent", "below_millivolts"),
    "anchor_down": ("seconds",),
    "drift": ("db",),
    "gateway_silent": ("seconds",),
    "disk": (),
}
BUILT_IN: tuple[Kind, ...] = ("battery", "anchor_down", "drift", "gateway_silent", "disk")
"""Failing equipment raises an alert even if the site has no rule for it."""


class AlertRule(Table):
    when: Kind
    zone: Name | None = None
    zones: tuple[Name, ...] = ()
    floor: Name | None = None
    home: bool = False
    outside: bool = False
    tags: tuple[Name, ...] = ()
    groups: tuple[Name, ...] = ()
    hours: Hours | None = None
    days: tuple[Day, ...] = ()
    seconds: float | None = Field(default=None, gt=0)
    below_percent: float | None = Field(default=None, gt=0, le=100)
    below_millivolts: float | None = Field(default=None, ge=500)
    db: float | None = Field(default=None, gt=0)
    enabled: bool = True

    @field_validator("zone", mode="before")
    @classmethod
    def _one_zone(cls, zone: object) -> object:
        if isinstance(zone, list):
            raise ValueError("for a list of them, write zones")
        return zone

    @model_validator(mode="after")
    def _keys_suit_kind(self) -> Self:
        given = set(self.model_dump(exclude_defaults=True))
        if extra := given.difference(keys_of(self.when)):
            raise ValueError(f"a rule for {self.when!r} doesn't use {min(extra)}: remove it")
        if "zone" in _KEYS[self.when] and given.isdisjoint(WHERE):
            raise ValueError(f"a rule for {self.when!r} needs zone, zones, floor, home = true or outside = true")
        if self.when in ("stay", "silent") and not self.seconds:
            raise ValueError(f"a rule for {self.when!r} needs seconds")
        return self

    @property
    def zone_names(self) -> tuple[str, ...]:
        return (self.zone, *self.zones) if self.zone else self.zones

    def watches(self, tag: Tag) -> bool:
        return not (self.tags or self.groups) or tag.id in self.tags or not set(self.groups).isdisjoint(tag.groups)

    def check_names(self, zones: Collection[str], floors: Collection[str], tags: Sequence[Tag]) -> None:
        """Refuse a misspelt name: the rule would never fire, and nobody would know."""
        lists = (
            ("zone", self.zone_names, zones),
            ("floor", [self.floor] if self.floor else [], floors),
            ("tag", self.tags, {tag.id for tag in tags} if self.tags else ()),
            ("group", self.groups, {group for tag in tags for group in tag.groups} if self.groups else ()),
        )
        for kind, named, known in lists:
            for name in (name for name in named if name not in known):
                fault = "no tag is in" if kind == "group" else "isn't listed"
                advice = "add it, or change the rule"
                if kind == "zone" and name in ("home", "outside"):
                    advice = f"add it, or write {name} = true"
                raise ValueError(f"an alert rule watches the {kind} {name!r}, which {fault}: {advice}")


def keys_of(kind: object) -> list[str]:
    """Return the keys that a rule of this kind may have, or all of them if there is no such kind."""
    return next((["when", *keys, "enabled"] for one, keys in _KEYS.items() if one == kind), [*AlertRule.model_fields])


def rules_in_force(rules: Sequence[AlertRule]) -> list[AlertRule]:
    written = {rule.when for rule in rules}
    built_in = [AlertRule(when=kind) for kind in BUILT_IN if kind not in written]
    return [rule for rule in (*rules, *built_in) if rule.enabled]
