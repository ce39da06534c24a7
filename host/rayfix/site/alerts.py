"""The rules that raise alerts."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from rayfix.site.fields import Name, Table

Kind = Literal["enter", "leave", "stay", "silent", "battery", "anchor_down", "drift", "gateway_silent", "disk"]

# For each kind, the keys that it needs and those that it may have.
_KEYS: dict[Kind, tuple[set[str], set[str]]] = {
    "enter": ({"zone"}, {"tags"}),
    "leave": ({"zone"}, {"tags"}),
    "stay": ({"zone", "seconds"}, {"tags"}),
    "silent": ({"seconds"}, {"tags"}),
    "battery": (set(), {"tags", "below_percent", "below_millivolts"}),
    "anchor_down": (set(), {"seconds"}),
    "drift": (set(), {"db"}),
    "gateway_silent": (set(), {"seconds"}),
    "disk": (set(), set()),
}
BUILT_IN: tuple[Kind, ...] = ("battery", "anchor_down", "drift", "gateway_silent", "disk")
"""Failing equipment raises an alert even if the site has no rule for it."""


class AlertRule(Table):
    when: Kind
    zone: Name | None = None
    tags: tuple[Name, ...] = ()
    seconds: float | None = Field(default=None, gt=0)
    below_percent: float | None = Field(default=None, gt=0, le=100)
    below_millivolts: float | None = Field(default=None, ge=500)
    db: float | None = Field(default=None, gt=0)
    enabled: bool = True

    @model_validator(mode="after")
    def _keys_suit_kind(self) -> Self:
        needed, optional = _KEYS[self.when]
        given = set(self.model_dump(exclude_defaults=True)) - {"when", "enabled"}
        if missing := needed - given:
            raise ValueError(f"a rule for {self.when!r} needs {' and '.join(sorted(missing))}")
        if extra := given - needed - optional:
            raise ValueError(f"a rule for {self.when!r} doesn't use {min(extra)}: remove it")
        return self

    def check_names(self, zones: Sequence[str], tags: Sequence[str]) -> None:
        """A rule with a misspelt name would never fire, and nobody would know."""
        if self.zone is not None and self.zone not in zones:
            raise ValueError(
                f"an alert rule watches the zone {self.zone!r}, which isn't listed: add it, or change the rule"
            )
        if strangers := [tag for tag in self.tags if tag not in tags]:
            raise ValueError(
                f"an alert rule watches the tag {strangers[0]!r}, which isn't listed: add it, or change the rule"
            )


def rules_in_force(rules: Sequence[AlertRule]) -> list[AlertRule]:
    written = {rule.when for rule in rules}
    built_in = [AlertRule(when=kind) for kind in BUILT_IN if kind not in written]
    return [rule for rule in (*rules, *built_in) if rule.enabled]
