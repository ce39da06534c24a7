"""Plain readings from `rayfix/SITE/readings/ANCHOR`."""

import time
from urllib.parse import unquote

from pydantic_core import from_json

from rayfix.inputs.readings import Intake, NoGatewayError
from rayfix.live.interfaces import Input
from rayfix.live.session import Session
from rayfix.mqtt import messages
from rayfix.mqtt.broker import Broker
from rayfix.records import Health, Record


class MqttReadings(Input):
    def __init__(self, session: Session, broker: Broker) -> None:
        self._session, self._broker = session, broker
        self._intake = Intake(session, "MQTT")
        self._site: str | None = None
        self._anchors: set[str] = set()
        self._is_connected = True

    def poll(self, records: list[Record]) -> None:
        site, runs = self._session.state.site, self._session.state.equipment.runs()
        if any(not run.replay for run in runs) or (site and not site.anchors):
            self._listen(site.name if site else runs[0].legend.site)
        if self._is_connected != (not self._broker.error):  # without it, their silence says nothing about the tags
            self._is_connected = not self._is_connected
            self._session.feed(Health(time.time(), anchor, self._is_connected) for anchor in self._anchors)

    def _listen(self, site: str) -> None:
        if site != self._site:
            self._site, topic = site, f"{messages.root(site)}/readings/+"
            self._broker.unsubscribe(self._read)
            self._broker.subscribe([topic], self._read, f"taking readings from {topic}")

    def _read(self, topic: str, payload: bytes, is_retained: bool) -> None:
        anchor = unquote(topic.rpartition("/")[2])
        if is_retained:
            return self._intake.refuse("it was retained, so it may be old: publish without retain", anchor)
        try:
            receipt = self._intake.take(from_json(payload), anchor)
        except ValueError:
            self._intake.refuse("the message isn't JSON", anchor)
        except NoGatewayError as error:
            self._intake.refuse(str(error), anchor)
        else:
            if (receipt.accepted or receipt.unlisted) and anchor not in self._anchors:
                self._anchors.add(anchor)
                self._session.feed([Health(time.time(), anchor, True)])
