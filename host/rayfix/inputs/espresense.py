"""Feed a session's gateways with what ESPresense's nodes report."""

import logging
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rayfix.enrolment.readers import Readers
from rayfix.errors import RayfixError
from rayfix.inputs.espresense_payloads import SUBSCRIPTIONS, Nodes, aliases_of
from rayfix.inputs.espresense_reports import MEAN_OVER_S, HeldReports, Report
from rayfix.live.interfaces import Input
from rayfix.live.session import Session
from rayfix.mqtt.broker import Broker
from rayfix.records import Averaging, Connection, Gain, Health, Record, Run
from rayfix.site.keys import stored_irks
from rayfix.site.secrets import Secrets

if TYPE_CHECKING:
    from rayfix.site.schema import Site

logger = logging.getLogger(__name__)


class Espresense(Input):
    """Listens to the nodes once a gateway has named its anchors, or at once for the editor of an empty site."""

    def __init__(self, session: Session, broker: Broker) -> None:
        self._session, self._broker = session, broker
        self._nodes: Nodes | None = None
        self._reports = HeldReports()
        self._up: dict[str, bool] = {}
        self._gains: dict[str, Gain] = {}
        self._has_means = self._has_listened = False

    def poll(self, records: list[Record]) -> None:
        state = self._session.state
        for record in records:
            if isinstance(record, Run) and not record.replay:
                self._listen(state.equipment.runs())
            elif isinstance(record, Health) and not record.up and self._up.get(record.anchor):
                # A gateway that also has readers calls every other anchor down. A node's next report puts that right.
                del self._up[record.anchor]
        if not self._has_listened and state.site and not state.site.anchors:
            self._listen([])
        if self._broker.error:  # the nodes' silence says nothing about the tags
            self._set_up(self._up, False)
        self._session.feed(self._reports.due(time.time(), state.timing_s()[0]))

    def _listen(self, runs: list[Run]) -> None:
        site, error = self._session.state.site, None
        try:
            aliases = _aliases(site) if site else {tag: tag for run in runs for tag in run.tags}
            anchors = [anchor for run in runs for anchor in run.legend.anchors]
            readers = Readers(site.anchor_ids, site.anchor_addresses) if site else None
            self._nodes = Nodes(anchors, aliases, readers)
        except RayfixError as refusal:  # a mistake in the site's files, which may be mended while this runs
            self._nodes, error = None, f"ESPresense's reports can't be read: {refusal}."
            logger.warning("%s", error)
        self._has_listened = True
        self._session.publish(Connection(time.time(), "ESPresense", error))
        self._session.feed([*self._gains.values(), *(Health(time.time(), *item) for item in self._up.items())])
        self._broker.subscribe(SUBSCRIPTIONS, self._read, "listening for ESPresense's nodes")

    def _read(self, topic: str, payload: bytes, is_retained: bool) -> None:
        if not self._nodes or (is_retained and not topic.startswith("espresense/rooms/")):
            return  # who knows how old it is
        for record in self._nodes.read(topic, payload, time.time()):
            if isinstance(record, Report):
                self._hold(record)
            elif isinstance(record, Health):
                self._set_up([record.anchor], record.up)
            elif isinstance(record, Gain):
                self._set_gain(record)
            else:
                self._session.publish(record)

    def _hold(self, report: Report) -> None:
        if not self._up.get(report.anchor):
            self._set_up([report.anchor], True)
        self._reports.add(report)
        if report.is_mean and not self._has_means:
            self._has_means = True
            self._session.publish(Averaging(report.time, MEAN_OVER_S))

    def _set_gain(self, gain: Gain) -> None:
        if self._gains.get(gain.anchor) != gain:
            self._gains[gain.anchor] = gain
            self._session.feed([gain])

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
