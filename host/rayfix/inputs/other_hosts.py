"""Take into a session what other hosts publish."""

import logging
import time
from urllib.parse import unquote

from rayfix.live.session import Session
from rayfix.mqtt import messages
from rayfix.records import Contact
from rayfix.text import name_fault

logger = logging.getLogger(__name__)

TOPICS = ("tags/+", "events", "status")


class Collector:
    """Each site that publishes counts as one gateway."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._online: dict[str, bool] = {}

    def read(self, topic: str, payload: bytes, is_retained: bool) -> None:
        """Raise ValueError for a message that no host of ours sent."""
        _, level, kind = topic.split("/")[:3]
        site = unquote(level)
        if name_fault(site) or (kind == "status" and payload not in (b"online", b"offline")):
            raise ValueError("not ours")
        if kind != "status":
            if not is_retained:  # who knows how old it is
                self._session.receive(site, [messages.decode(topic, payload)])
        elif payload == b"offline" and is_retained and site not in self._online:
            logger.info("MQTT: no host is publishing %s now.", site)  # it may have been shut down for good
        else:
            self._set_online(site, payload == b"online")

    def lose_contact(self) -> None:
        for site in self._online:
            self._set_online(site, False)

    def _set_online(self, site: str, online: bool) -> None:
        if self._online.get(site) != online:
            if site in self._online or not online:
                logger.warning("MQTT: %s is %s.", site, "back" if online else "silent")
            self._online[site] = online
            self._session.receive(site, [Contact(time.time(), site, online)])
