"""Publish a site's fixes, events, battery levels and alerts, and whether they can be relied on."""

import json
import time

from rayfix.live.interfaces import Output
from rayfix.live.state import LiveState
from rayfix.mqtt import messages
from rayfix.mqtt.broker import Broker
from rayfix.records import Alert, Battery, Event, Fix, Record, Run

OFFLINE_AFTER_S = 10.0
"""Once nothing has been listening for this long, the last rooms can't be vouched for. A restart is quicker."""
COUNT_EVERY_S = 1.0


def published_site(state: LiveState, records: list[Record], before: str | None) -> str | None:
    """Return the site that this host publishes after these records: none, unless it runs a model."""
    if not (runs := [record for record in records if isinstance(record, Run)]):
        return before
    site = next((run.legend.site for run in [*runs, *state.equipment.runs()] if run.model), None)
    return site and (state.site.name if state.site else site)


class MqttOutput(Output):
    name = "MQTT"

    def __init__(self, state: LiveState, broker: Broker) -> None:
        self._state, self._broker = state, broker
        self._site: str | None = None
        self._started, self._fixes, self._events = time.time(), 0, 0
        self._listening_at = self._counted_at = time.monotonic()

    def write(self, records: list[Record]) -> None:
        self._site = published_site(self._state, records, self._site)
        self._broker.set_status_topic(self._site and f"{messages.root(self._site)}/status")
        if self._site:
            self._tell_status()
            if time.monotonic() > self._counted_at + COUNT_EVERY_S:
                self._tell_counts()
            self._publish(self._site, [one for one in records if isinstance(one, Fix | Event | Battery | Alert)])
        elif site := self._state.site:  # a collector adds its alerts, but doesn't repeat what it collects
            self._publish(site.name, [record for record in records if isinstance(record, Alert)])
        if self._state.replay_time is not None:
            self._broker.flush()  # a replay would otherwise outrun the network

    def close(self) -> None:
        self._broker.flush()
        self._tell_counts()

    def _publish(self, site: str, records: "list[Fix | Event | Battery | Alert]") -> None:
        for record in records:
            self._broker.publish(*messages.encode(site, record), reliable=isinstance(record, Event | Alert))
            self._fixes += isinstance(record, Fix)
            self._events += isinstance(record, Event)

    def _tell_status(self) -> None:
        if not self._state.is_deaf():
            self._listening_at = time.monotonic()
        self._broker.set_online(time.monotonic() - self._listening_at < OFFLINE_AFTER_S)

    def _tell_counts(self) -> None:
        """Let collectors count what they have missed. It must follow all that it counts."""
        if self._site and not self._broker.error and not self._broker.unconfirmed():
            self._counted_at = time.monotonic()
            sent = messages.Sent(self._started, self._fixes, self._events)
            self._broker.publish(f"{messages.root(self._site)}/sent", json.dumps(sent._asdict()), reliable=True)
