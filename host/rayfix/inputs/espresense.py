"""Feed a session's gateways with what ESPresense's nodes report."""

import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rayfix.inputs.espresense_payloads import Nodes, aliases_of
from rayfix.inputs.espresense_reports import MEAN_OVER_S, HeldReports, Report
from rayfix.live.session import Session
from rayfix.records import Gain, Health, RadioNews, Record, Run
from rayfix.site.keys import stored_irks
from rayfix.site.secrets import Secrets

if TYPE_CHECKING:
    from rayfix.site.schema import Site


class NodeFeed:
    def __init__(self, session: Session, runs: Sequence[Run], site: "Site | None") -> None:
        anchors = [anchor for run in runs for anchor in run.legend.anchors]
        aliases = _aliases(site) if site else {tag: tag for run in runs for tag in run.tags}
        self._session, self._nodes, self._reports = session, Nodes(anchors, aliases), HeldReports()
        self._period_s = min((run.legend.period_ms for run in runs), default=1000) / 1000
        self._up: dict[str, bool] = {}
        self._has_means = False

    def read(self, topic: str, payload: bytes) -> None:
        """Raise ValueError for a payload that is no report."""
        for record in self._nodes.read(topic, payload, time.time()):
            if isinstance(record, Report):
                self._hold(record)
            elif isinstance(record, Health):
                self._set_up([record.anchor], record.up)
            elif isinstance(record, Gain):
                self._session.feed([record])
            else:
                self._session.publish(record)

    def follow(self, records: list[Record]) -> None:
        """A gateway that also has readers calls every other anchor down. A node's next report puts that right."""
        for record in records:
            if isinstance(record, Health) and not record.up:
                self._up.pop(record.anchor, None)

    def feed(self, has_broker: bool) -> None:
        """With no broker the nodes are down: their silence says nothing about the tags."""
        if not has_broker:
            self._set_up(self._up, False)
        self._session.feed(self._reports.due(time.time(), self._period_s))

    def _hold(self, report: Report) -> None:
        self._set_up([report.anchor], True)
        self._reports.add(report)
        if report.is_mean and not self._has_means:
            self._has_means = True
            self._session.publish(RadioNews(report.time, {"mean_over_s": MEAN_OVER_S}))  # a survey must allow for it

    def _set_up(self, anchors: Iterable[str], up: bool) -> None:
        for anchor in [anchor for anchor in anchors if self._up.get(anchor) != up]:
            self._up[anchor] = up
            self._session.feed([Health(time.time(), anchor, up)])


def _aliases(site: "Site") -> dict[str, str]:
    from rayfix.enrolment.roster import identities_of  # it loads the site's schema, which `monitor` may not need

    irks = stored_irks(Secrets(site.folder)) if site.folder else {}
    aliases = {tag: tag for tag in site.tag_ids}
    for tag in site.tags:
        aliases = aliases_of(tag.id, identities_of(tag), irks.get(tag.id)) | aliases
    return aliases
