"""The broker's connection as an input: it hands other inputs their messages, and tells when it fails."""

import time

from rayfix.live.interfaces import Input
from rayfix.live.session import Session
from rayfix.mqtt.broker import Broker
from rayfix.records import Connection, Record


class BrokerInput(Input):
    def __init__(self, session: Session, broker: Broker) -> None:
        self._session, self._broker = session, broker
        self._told = self._connection()
        session.state.equipment.take(self._told, time.time())  # before any gateway, or its old alert would be withdrawn

    def poll(self, records: list[Record]) -> None:
        self._broker.deliver()
        if self._broker.error != self._told.error:
            self._told = self._connection()
            self._session.publish(self._told)

    def close(self) -> None:
        self._broker.deliver_rest()

    def _connection(self) -> Connection:
        return Connection(time.time(), self._broker.name, self._broker.error)
