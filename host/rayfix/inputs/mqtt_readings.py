"""Plain readings from `rayfix/SITE/readings/ANCHOR`."""

import time
from urllib.parse import unquote

from pydantic_core import from_json

from rayfix.inputs.readings import Intake, NoGatewayError, Receipt
from rayfix.live.interfaces import Input
from rayfix.live.session import Session
from rayfix.live.state import LiveState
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
        if site := listening_site(self._session.state):
            self._listen(site)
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
        receipt = take_message(self._intake, payload, is_retained, anchor)
        if (receipt.accepted or receipt.unlisted) and anchor not in self._anchors:
            self._anchors.add(anchor)
            self._session.feed([Health(time.time(), anchor, True)])


def listening_site(state: LiveState) -> str | None:
    """Return the site's name once a gateway can take readings, or for the editor of a site that has no anchors yet."""
    site, runs = state.site, state.equipment.runs()
    if any(not run.replay for run in runs) or (site and not site.anchors):
        return site.name if site else runs[0].legend.site
    return None


def take_message(intake: Intake, payload: bytes, is_retained: bool, anchor: str | None = None) -> Receipt:
    fault = "it was retained, so it may be old: publish without retain"
    try:
        if not is_retained:
            return intake.take(from_json(payload), anchor)
    except ValueError:
        fault = "the message isn't JSON"
    except NoGatewayError as error:
        fault = str(error)
    intake.refuse(fault, anchor)
    return Receipt(refused=1, errors=[fault])
