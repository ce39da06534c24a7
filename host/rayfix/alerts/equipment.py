"""Alerts about anchors and gateways."""

from collections.abc import Mapping

from rayfix.alerts.ledger import Ledger
from rayfix.site.alerts import Kind

ANCHOR_DOWN_S = 30.0
GATEWAY_SILENT_S = 10.0
DRIFT_DB = 5.0
RECOVERY_DB = 1.0


class OutageAlerts:
    """An outage must last a while, so that a restart wakes nobody."""

    def __init__(self, ledger: Ledger, kind: Kind, patience_s: float, lost: str, back: str) -> None:
        self.since: dict[str, float] = {}
        self._ledger, self._kind, self._patience_s, self._lost, self._back = ledger, kind, patience_s, lost, back

    def report(self, subject: str, up: bool, time: float) -> None:
        if not up:
            self.since.setdefault(subject, time)
        else:
            self.since.pop(subject, None)
            for rule in self._ledger.conditions(subject, self._kind):
                self._ledger.clear(rule, subject, time, self._back.format(subject))

    def shift(self, by_s: float) -> None:
        self.since = {subject: since + by_s for subject, since in self.since.items()}

    def tick(self, now: float) -> None:
        for subject, since in self.since.items():
            for rule in self._ledger.conditions(subject, self._kind):
                patience_s = rule.seconds or self._patience_s
                if now - since >= patience_s:
                    self._ledger.raise_(rule, subject, since + patience_s, self._lost.format(subject))


def anchor_outages(ledger: Ledger) -> OutageAlerts:
    return OutageAlerts(ledger, "anchor_down", ANCHOR_DOWN_S, "Anchor {} is down", "Anchor {} is up again")


def gateway_outages(ledger: Ledger) -> OutageAlerts:
    messages = "The gateway on {} is silent", "The gateway on {} is back"
    return OutageAlerts(ledger, "gateway_silent", GATEWAY_SILENT_S, *messages)


def check_drift(ledger: Ledger, misfits_db: Mapping[str, tuple[float, float]], now: float) -> None:
    for anchor, (misfit_db, excused_db) in misfits_db.items():
        for rule in ledger.conditions(anchor, "drift"):
            limit_db = max(rule.db or DRIFT_DB, excused_db)
            if misfit_db > limit_db:
                advice = "If it was moved, put it back, or survey and train again"
                ledger.raise_(rule, anchor, now, f"Anchor {anchor} is {misfit_db:.0f} dB from the model. {advice}")
            elif misfit_db < limit_db - RECOVERY_DB:
                ledger.clear(rule, anchor, now, f"Anchor {anchor} fits the model again")
