"""Alerts about anchors, gateways and connections. An outage raises one alert, which names its cause."""

from collections.abc import Collection, Iterator, Mapping

from rayfix.alerts.ledger import Ledger, gateway_subject
from rayfix.live.equipment import NEVER, Equipment
from rayfix.live.state import LiveState
from rayfix.log.disk import DiskSpace
from rayfix.site.alerts import Kind
from rayfix.text import counted

PATIENCE_S: dict[Kind, float] = {"anchor_down": 30.0, "gateway_silent": 10.0}
DRIFT_DB = 5.0
RECOVERY_DB = 1.0

Finding = tuple[Kind, str, bool, str]
"""A kind of alert, its subject, whether that works, and the message. What can't be told now has no finding."""


class OutageAlerts:
    """An outage must last a while, so that a restart wakes nobody."""

    def __init__(self, ledger: Ledger, equipment: Equipment) -> None:
        self._ledger, self._equipment = ledger, equipment
        self._since: dict[tuple[Kind, str], float] = {}

    def shift(self, by_s: float) -> None:
        self._since = {key: since + by_s for key, since in self._since.items()}

    def tick(self, now: float, unlisted: Collection[str]) -> None:
        """`unlisted` are the anchors that a gateway still has, but the site doesn't."""
        before, self._since = self._since, {}
        for kind, subject, works, message in findings(self._equipment, self._ledger.anchor_names):
            for rule in self._ledger.conditions(subject, kind) if subject not in unlisted else ():
                if works:
                    self._ledger.clear(rule, subject, now, message)
                    continue
                since = self._since[kind, subject] = before.get((kind, subject), now)
                if now >= (due := since + (rule.seconds or PATIENCE_S[kind])):
                    self._ledger.raise_(rule, subject, round(due, 3), message)
        # With no gateway at all, the one that is missed may yet come.
        if known := self._equipment.gateways and {*self._equipment.gateways, *self._equipment.connections}:
            for name in {alert.gateway for alert in self._ledger.active.values() if alert.gateway} - known:
                self._ledger.withdraw(self._ledger.remove(gateway_subject(name), *PATIENCE_S), now)


def findings(equipment: Equipment, anchor_names: Mapping[str, str]) -> Iterator[Finding]:
    """Say what works and what doesn't, leaving out what is only the result of another outage."""
    gateways, anchors, is_cut_off = equipment.gateways.copy(), equipment.anchors.copy(), bool(equipment.errors())
    for name, connection in equipment.connections.copy().items():
        yield "gateway_silent", gateway_subject(name), not connection.error, connection.error or f"{name} is back"
    for name, gateway in gateways.items():
        if gateway.status == "up" or (gateway.status == "silent" and not (gateway.is_remote and is_cut_off)):
            message = f"The gateway on {name} is {'back' if gateway.status == 'up' else 'silent'}"
            yield "gateway_silent", gateway_subject(name), gateway.status == "up", message
    down = {name for name, anchor in anchors.items() if anchor.status == "down"}
    down -= equipment.fed if is_cut_off else set()
    for name, gateway in sorted(gateways.items(), key=lambda item: item[1].readers is None):
        if equipment.hearing_since(name) < NEVER:
            yield "anchor_down", gateway_subject(name), True, f"The gateway on {name} has anchors up again"
        elif len(down.intersection(gateway.anchors)) > 1:
            down.difference_update(gateway.anchors)
            why = ": no reader is calling it" if gateway.readers == 0 else ""
            yield "anchor_down", gateway_subject(name), False, f"Every anchor of the gateway on {name} is down{why}"
    for name, anchor in anchors.items():
        if name in down or anchor.status == "up":
            message = f"Anchor {anchor_names.get(name, name)} is {'down' if name in down else 'up again'}"
            yield "anchor_down", name, name not in down, message


def why_deaf(state: LiveState) -> str | None:
    """Say why tags can't be heard, if that is so for any but a silent gateway's."""
    equipment, unheard = state.equipment, state.unheard_tags()
    if equipment.errors() and (unheard or state.is_deaf()):
        return equipment.errors()[0]
    found = findings(equipment, state.site.anchor_names if state.site else {})
    down = [message for kind, _, works, message in found if kind == "anchor_down" and not works]
    if down and (unheard or state.is_deaf()):
        return f"{down[0]}. {counted(len(unheard), 'tag') if unheard else 'Tags'} can't be heard."
    return None


def check_drift(ledger: Ledger, misfits_db: Mapping[str, tuple[float, float]], now: float) -> None:
    for anchor, (misfit_db, excused_db) in misfits_db.items():
        name = ledger.anchor_names.get(anchor, anchor)
        for rule in ledger.conditions(anchor, "drift"):
            limit_db = max(rule.db or DRIFT_DB, excused_db)
            if misfit_db > limit_db:
                advice = "If it was moved, put it back, or survey and train again"
                ledger.raise_(rule, anchor, now, f"Anchor {name} is {misfit_db:.0f} dB from the model. {advice}")
            elif misfit_db < limit_db - RECOVERY_DB:
                ledger.clear(rule, anchor, now, f"Anchor {name} fits the model again")


def check_disk(ledger: Ledger, space: DiskSpace, now: float) -> None:
    for rule in ledger.conditions("", "disk"):
        if space.is_low:
            ledger.raise_(rule, "", now, space.message)
        elif space.is_ample:
            ledger.clear(rule, "", now, space.message)
