"""Tell a broker what a site's gateways find."""

import time

from rayfix.mqtt import messages
from rayfix.mqtt.broker import Broker
from rayfix.outputs.home_assistant import HomeAssistant
from rayfix.records import Battery, Event, Fix, Record

OFFLINE_AFTER_S = 10.0
"""With no gateway for this long, the last rooms can't be vouched for. A restart is quicker."""


class Publisher:
    def __init__(self, broker: Broker, site: str) -> None:
        self.assistant = HomeAssistant(broker, site)
        self._broker, self._site = broker, site
        self._connections = 0
        self._gateway_seen_at = time.monotonic()

    def publish(self, records: list[Record], has_gateway: bool) -> None:
        if self._broker.connections != self._connections:
            self._connections = self._broker.connections
            self.assistant.announce_all()
        for record in records:
            if isinstance(record, Fix | Event | Battery):
                self._broker.publish(*messages.encode(self._site, record), reliable=isinstance(record, Event))
        self.assistant.update(records)
        if has_gateway:
            self._gateway_seen_at = time.monotonic()
        self._broker.set_online(time.monotonic() - self._gateway_seen_at < OFFLINE_AFTER_S)
