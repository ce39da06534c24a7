"""One connection to a broker, kept up through restarts. Inputs and outputs share it."""

import contextlib
import logging
import queue
import re
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from rayfix.drops import count_drops
from rayfix.errors import RayfixError
from rayfix.mqtt.address import PASSWORD_VARIABLE, Address
from rayfix.text import capitalised, counted

logger = logging.getLogger(__name__)

PATIENCE_S = 10
KEEPALIVE_S = 15
PROBE_AFTER_S = 1.0
ANSWER_WITHIN_S = 2.0
"""A frozen broker must be noticed before tags seem gone. The keepalive would take up to 30 s."""
PROBE_TOPIC = "rayfix/probe"
QUIET_S = 0.1
MOST_WAITING = 50_000
"""Messages, each way."""
LARGEST_BYTES = 16_384
REPORT_EVERY_S = 60.0

Handler = Callable[[str, bytes, bool], None]
"""Takes a topic, a payload, and whether that was retained. It raises ValueError for a message that it can't read."""


class Broker:
    """Nothing runs on the network's thread but queueing: `deliver` hands what has come to the handlers."""

    def __init__(self, address: Address) -> None:
        self.name = f"The MQTT broker at {address}"
        self.connections = 0
        self.error: str | None = None
        """Why nothing is coming from it now."""
        self._address = address
        self._handlers: dict[str, tuple[re.Pattern[str], Handler]] = {}
        self._status_topic: str | None = None
        self._online = True
        self._inbox: queue.SimpleQueue[MQTTMessage] = queue.SimpleQueue()
        self._answered, self._reconnecting = threading.Event(), threading.Lock()
        self._calling = threading.RLock()
        self._deferred: list[Callable[[], object]] | None = None
        self._refusal: ReasonCode | None = None
        self._lost = self._unreadable = 0
        self._heard_at, self._probed_at, self._report_at = time.monotonic(), 0.0, 0.0
        self._last: MQTTMessageInfo | None = None
        self._oversized: MQTTMessage | None = None
        self._reliable: deque[MQTTMessageInfo] = deque()
        self._purposes: list[str] = []
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect, client.on_message = self._connected, self._queue
        client.on_subscribe, client.on_unsubscribe = self._subscribed, self._acknowledged
        client.reconnect_delay_set(1, 5)
        client.max_queued_messages_set(MOST_WAITING)
        client.username_pw_set(address.username, address.password)
        if address.tls:
            client.tls_set_context(address.tls)

    def open(self, retry: bool = False) -> None:
        """With `retry`, a failure is only an `error`, and the connection is tried again and again."""
        fault = self._connect()
        if fault and not retry:
            self.close()
            raise RayfixError(fault)
        if fault:
            self._set_error(f"{capitalised(fault)}. Trying again.")
            self._client.loop_start()

    def close(self) -> None:
        self.set_online(False)
        self._disconnect()
        self._lost += self.unconfirmed()
        self._report_losses()

    def subscribe(self, topics: Sequence[str], handler: Handler, purpose: str | None = None) -> None:
        """Topics may hold `+`. Subscribing again brings what is retained again. `purpose` is logged once it holds."""
        self._purposes += [purpose] if purpose and topics[0] not in self._handlers else []
        for topic in topics:
            self._handlers[topic] = re.compile(re.escape(topic).replace(r"\+", "[^/]*")), handler
        self._call(self._client.subscribe, [(topic, 1) for topic in topics])

    def unsubscribe(self, handler: Handler) -> None:
        for topic in [topic for topic, (_, its) in self._handlers.copy().items() if its == handler]:
            del self._handlers[topic]
            self._call(self._client.unsubscribe, topic)

    def deliver(self) -> None:
        """Hand over what has come, and check that the broker still answers."""
        handlers = list(self._handlers.values())
        for _ in range(self._inbox.qsize()):
            message = self._inbox.get_nowait()
            try:
                topic = message.topic
                for pattern, handler in handlers:  # the client's own matching takes as long as the rest of its work
                    if pattern.fullmatch(topic):
                        handler(topic, bytes(message.payload), message.retain)
            except ValueError:
                self._unreadable += count_drops("mqtt_unreadable")
        if self._client.is_connected():
            self._probe(time.monotonic())
        if time.monotonic() >= self._report_at and not self.error:
            self._report_losses()

    def deliver_rest(self) -> None:
        """Stop listening, and hand over all that the broker has already taken for this host."""
        if self._handlers and not self.error:
            self._answered.clear()
            self._call(self._client.unsubscribe, list(self._handlers))
            deadline = time.monotonic() + PATIENCE_S
            while not self.error and not (self._answered.is_set() and time.monotonic() > self._heard_at + QUIET_S):
                if time.monotonic() > deadline:
                    logger.warning("MQTT: stopped while messages were still coming, and the rest are lost")
                    break
                self.deliver()
                time.sleep(QUIET_S / 4)
        self.deliver()

    def set_status_topic(self, topic: str | None) -> None:
        """Say there whether this host is online. It is the last will too, and that takes a new connection."""
        with self._reconnecting:
            if topic != self._status_topic:
                self._reconnect(topic)

    def set_online(self, online: bool) -> None:
        if online != self._online:
            self._online = online
            self._tell_status()

    def publish(self, topic: str, payload: str, reliable: bool = False, retain: bool = False) -> None:
        """A reliable message waits for a broker that is away. Any other is dropped, and counted."""
        self._call(self._publish, topic, payload, reliable, retain)

    def unconfirmed(self) -> int:
        """Return how many reliable messages the broker has yet to take."""
        with contextlib.suppress(IndexError):
            while self._reliable[0].is_published():
                self._reliable.popleft()
        return len(self._reliable)

    def flush(self) -> None:
        deadline = time.monotonic() + PATIENCE_S
        for sent in filter(None, [self._last, *list(self._reliable)[-1:]]):
            if self._client.is_connected() and not self.error:
                with contextlib.suppress(RuntimeError):  # the connection went meanwhile
                    sent.wait_for_publish(max(0.01, deadline - time.monotonic()))

    def _call(self, function: Callable[..., object], *arguments: object) -> None:
        """Use the client now, or once it has been restarted."""
        with self._calling:
            if self._deferred is None:
                function(*arguments)
            else:
                self._deferred.append(partial(function, *arguments))

    @contextlib.contextmanager
    def _deferring_calls(self) -> Iterator[None]:
        """The client is thread-safe only while its own thread runs: otherwise a call may raise, or precede CONNECT."""
        deferred: list[Callable[[], object]] = []
        with self._calling:
            self._deferred = deferred
        try:
            yield
        finally:
            with self._calling:
                self._deferred = None
                for call in deferred:
                    call()

    def _publish(self, topic: str, payload: str, reliable: bool, retain: bool) -> None:
        if not reliable and not self._client.is_connected():
            # The client would use up an id on it, and ids that come round again displace what waits.
            self._lost += count_drops("mqtt_lost")
            return
        sent = self._client.publish(topic, payload, int(reliable), retain)
        if reliable and sent.rc != MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            sent.rc = MQTTErrorCode.MQTT_ERR_SUCCESS  # it is queued, and otherwise couldn't be asked about
            self._reliable.append(sent)
        if sent.rc == MQTTErrorCode.MQTT_ERR_SUCCESS:
            self._last = sent
        else:
            self._lost += count_drops("mqtt_lost")

    def _connect(self) -> str | None:
        """Return what went wrong, if anything."""
        where, before = f"the MQTT broker at {self._address}", self.connections
        self._answered.clear()
        self._client.on_disconnect = self._dropped
        try:
            self._client.connect(self._address.host, self._address.port, KEEPALIVE_S)
        except ssl.SSLCertVerificationError as error:
            return f"{where} isn't trusted ({error.verify_message}): add ?ca=FILE to --mqtt"
        except (OSError, ValueError) as error:
            return f"can't reach {where} ({error}): check that it runs, and the address"
        self._client.loop_start()
        self._answered.wait(PATIENCE_S)
        if self.connections > before:
            return None
        if self._refusal:
            login = f"give mqtt://USER@HOST, and the password in {PASSWORD_VARIABLE} or the site's secrets.toml"
            return f"{where} refused ({self._refusal}): {login}"
        return f"{where} doesn't answer: does it need mqtts://?"

    def _reconnect(self, topic: str | None) -> None:
        self.set_online(False)
        with self._deferring_calls():
            self._disconnect()
            self.unsubscribe(self._correct_status)
            self._status_topic, self._online = topic, True
            self._client.will_clear()
            if topic:
                self._client.will_set(topic, "offline", qos=1, retain=True)
                self.subscribe([topic], self._correct_status, f"publishing {topic.rpartition('/')[0]}/...")
            self.open(retry=True)

    def _disconnect(self) -> None:
        self.flush()
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def _connected(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._refusal = reason
        else:
            self._resume()
            self._tell_status()
        self._answered.set()

    def _resume(self) -> None:
        self._heard_at = time.monotonic()
        if topics := [(topic, 1) for topic in self._handlers.copy()]:
            self._call(self._client.subscribe, topics)
        if self.error:
            self.error = None
            logger.warning("%s is back.", self.name)
        self.connections += 1

    def _probe(self, now: float) -> None:
        """Ask for something that needs no permission and changes nothing."""
        if self._probed_at > self._heard_at:
            if now > self._probed_at + ANSWER_WITHIN_S:
                self._set_error(f"{self.name} doesn't answer. Waiting for it.")
        elif self.error:
            self._resume()
        elif now > self._heard_at + PROBE_AFTER_S:
            self._probed_at = now
            self._call(self._client.unsubscribe, PROBE_TOPIC)

    def _acknowledged(self, *_: Any) -> None:
        self._heard_at = time.monotonic()
        self._answered.set()

    def _subscribed(self, *_: Any) -> None:
        self._heard_at = time.monotonic()
        while self._purposes:
            logger.info("MQTT at %s: %s", self._address, self._purposes.pop(0))

    def _dropped(self, *_: Any) -> None:
        if self.connections:
            self._set_error(f"Lost the MQTT broker at {self._address}. Trying again.")
        self._answered.set()

    def _set_error(self, error: str) -> None:
        if not self.error:
            self.error = error
            logger.warning("%s", error)

    def _tell_status(self) -> None:
        # Never queued: it would follow the status that is sent on connecting, and be older.
        if self._status_topic and self._client.is_connected():
            self.publish(self._status_topic, "online" if self._online else "offline", reliable=True, retain=True)

    def _correct_status(self, _topic: str, payload: bytes, is_retained: bool) -> None:
        if self._online and payload == b"offline" and not is_retained:
            self._tell_status()  # that was the last will of a connection that broke, which can come late

    def _queue(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        self._heard_at = time.monotonic()
        if len(message.payload) > LARGEST_BYTES or self._inbox.qsize() >= MOST_WAITING:
            self._lost += count_drops("mqtt_lost")
            if len(message.payload) > LARGEST_BYTES:
                self._oversized = message
        else:
            self._inbox.put(message)

    def _report_losses(self) -> None:
        lost, unreadable, self._lost, self._unreadable = self._lost, self._unreadable, 0, 0
        if lost:
            logger.warning("MQTT: dropped %s", counted(lost, "message"))
        if oversized := self._oversized:
            self._oversized = None
            with contextlib.suppress(ValueError):  # a topic that isn't UTF-8
                logger.warning("MQTT: a message on %r was over the limit of %d bytes", oversized.topic, LARGEST_BYTES)
        if unreadable:
            logger.warning("MQTT: skipped %s", counted(unreadable, "unreadable message"))
        if lost or unreadable:
            self._report_at = time.monotonic() + REPORT_EVERY_S
