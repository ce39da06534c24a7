"""Join live sessions to a broker: settle which jobs there are, and hand each its messages."""

import contextlib
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from paho.mqtt.client import MQTTMessage

from rayfix.inputs import espresense_payloads, other_hosts
from rayfix.inputs.espresense import NodeFeed
from rayfix.live.session import Session
from rayfix.mqtt import messages
from rayfix.mqtt.address import Address
from rayfix.mqtt.broker import Broker
from rayfix.outputs.home_assistant import BIRTH_TOPIC
from rayfix.outputs.mqtt import Publisher
from rayfix.records import Alert, Contact, Fix, Record, Run
from rayfix.site.secrets import Secrets
from rayfix.text import counted

if TYPE_CHECKING:
    from rayfix.site.schema import Site

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def connect(session: Session, url: str, site: "Site | None") -> Iterator[None]:
    with contextlib.closing(Bridge(url, site)) as bridge:
        bridge.attach(session, site)
        yield


class Role(NamedTuple):
    """A host that runs a model publishes. One that runs none collects what other hosts publish."""

    site: str | None
    publishes: bool
    hears_nodes: bool

    @property
    def root(self) -> str:
        return messages.root(self.site) if self.site else "rayfix/+"

    @property
    def subscriptions(self) -> list[str]:
        own = [BIRTH_TOPIC] if self.publishes else [f"{self.root}/{topic}" for topic in other_hosts.TOPICS]
        return [*own, *(espresense_payloads.SUBSCRIPTIONS if self.hears_nodes else ())]

    def __str__(self) -> str:
        jobs = f"{'publishing' if self.publishes else 'collecting'} {self.root}/..."
        return f"listening for ESPresense's nodes, and {jobs}" if self.hears_nodes else jobs


class Bridge:
    """It connects when the gateways have said what they run, since the last will must name the site.

    It may serve one session after another. A `patient` one waits for a broker that it can't reach at the start.
    """

    def __init__(self, url: str, site: "Site | None", patient: bool = False) -> None:
        self._address = Address.parse(url, Secrets(site.folder).section("mqtt") if site and site.folder else {})
        self._patient = patient
        self._role: Role | None = None
        self._broker: Broker | None = None
        self._publisher: Publisher | None = None
        self._unreadable = 0

    @property
    def trouble(self) -> str | None:
        return self._broker.trouble if self._broker else None

    def attach(self, session: Session, site: "Site | None") -> None:
        self._session, self._site = session, site
        self._runs: dict[str, Run] = {}
        self._silent: set[str] = set()
        self._nodes = NodeFeed(session, [], site)
        self._collector = other_hosts.Collector(session)
        self._is_settled = False
        session.subscribe(self._exchange)
        if not session.sources and self._role is None:
            # A site with no anchors yet has no gateway, but its editor offers the nodes that report.
            self._take_up(Role(site.name if site else None, False, hears_nodes=bool(site and not site.anchors)))

    def close(self) -> None:
        if self._broker:
            self._broker.close()
        if self._unreadable:
            logger.warning("MQTT: skipped %s", counted(self._unreadable, "unreadable message"))
        self._unreadable = 0

    def _exchange(self, records: list[Record]) -> None:
        self._follow_gateways(records)
        self._nodes.follow(records)
        if self._broker:
            self._take(self._broker)
            self._give(self._broker, records)

    def _follow_gateways(self, records: list[Record]) -> None:
        for record in records:
            if isinstance(record, Run):
                self._runs[record.gateway], self._is_settled = record, False
            elif isinstance(record, Contact):
                (self._silent.discard if record.up else self._silent.add)(record.gateway)
        if self._runs and not self._is_settled:
            has_all = len(self._runs) >= len(self._session.sources)
            if has_all or any(isinstance(record, Fix) for record in records):
                self._settle(list(self._runs.values()))

    def _settle(self, runs: list[Run]) -> None:
        run, site = max(runs, key=lambda run: run.model is not None), self._site
        self._nodes, self._is_settled = NodeFeed(self._session, runs, site), True
        self._take_up(Role(site.name if site else run.legend.site, run.model is not None, not run.replay))
        if self._publisher and not run.replay:
            listed = {tag: tag for run in runs for tag in run.tags}
            self._publisher.assistant.follow({tag.id: tag.name or tag.id for tag in site.tags} if site else listed)

    def _take_up(self, role: Role) -> None:
        if self._broker and role == self._role:
            self._broker.subscribe()  # for the nodes' retained states, which a new run hasn't had
            return
        self.close()
        self._role, self._broker = role, None
        broker = Broker(self._address, role.subscriptions, f"{role.root}/status" if role.publishes else None)
        broker.open(self._patient)
        self._broker = broker
        self._publisher = Publisher(broker, role.site) if role.site and role.publishes else None
        logger.info("MQTT at %s: %s", self._address, role)

    def _take(self, broker: Broker) -> None:
        for message in broker.received():
            try:
                self._route(message)
            except ValueError:
                self._unreadable += 1
        self._nodes.feed(has_broker=broker.trouble is None)
        if broker.trouble:
            self._collector.lose_contact()

    def _route(self, message: MQTTMessage) -> None:
        topic, payload = message.topic, bytes(message.payload)
        if topic == BIRTH_TOPIC:
            if self._publisher and payload == b"online":
                self._publisher.assistant.announce_all()
        elif topic.startswith("rayfix/"):
            self._collector.read(topic, payload, message.retain)
        elif message.retain and not topic.startswith("espresense/rooms/"):
            pass  # who knows how old it is
        elif self._is_settled or not (self._site and self._site.anchors):  # else every node would seem unlisted
            self._nodes.read(topic, payload)

    def _give(self, broker: Broker, records: list[Record]) -> None:
        if self._publisher:
            self._publisher.publish(records, has_gateway=bool(self._runs.keys() - self._silent))
        # A collector adds its alerts too, but doesn't repeat what it collects.
        if self._role and self._role.site:
            for alert in (record for record in records if isinstance(record, Alert)):
                broker.publish(*messages.encode(self._role.site, alert), reliable=True)
        if any(run.replay for run in self._runs.values()):
            broker.flush()  # a replay would otherwise outrun the network
