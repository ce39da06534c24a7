"""Collect what other hosts publish. Each site counts as one gateway."""

import logging
import time
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import unquote

from rayfix.live.interfaces import Input
from rayfix.live.session import Session
from rayfix.mqtt import messages
from rayfix.mqtt.broker import Broker
from rayfix.records import Contact, Heartbeat, Record
from rayfix.text import name_fault

logger = logging.getLogger(__name__)

TOPICS = ("tags/+", "events", "status", "sent", "presence/+")
LOSSES = {"tags": "uncollected_fixes", "events": "uncollected_events"}


@dataclass
class _Remote:
    is_online: bool | None = None
    sent: messages.Sent | None = None
    shortfall: Counter[str] = field(default_factory=Counter)
    """What it has sent less what has come, by topic, since its first `sent`."""
    drops: dict[str, int] = field(default_factory=dict)


class OtherHosts(Input):
    """A host collects while it runs no model."""

    def __init__(self, session: Session, broker: Broker) -> None:
        self._session, self._broker = session, broker
        self._remotes: dict[str, _Remote] = {}
        self._is_collecting: bool | None = None

    def poll(self, records: list[Record]) -> None:
        state = self._session.state
        runs = state.equipment.runs()
        if runs or (self._is_collecting is None and not self._session.sources):
            self._set_collecting(not any(run.model for run in runs) and len(runs) >= len(self._session.sources))
        for site in self._remotes if self._broker.error else ():
            self._set_online(site, False)

    def _set_collecting(self, is_wanted: bool) -> None:
        if is_wanted and not self._is_collecting:
            state = self._session.state
            site = state.site.name if state.site else next((run.legend.site for run in state.equipment.runs()), None)
            root = messages.root(site) if site else "rayfix/+"
            self._broker.subscribe([f"{root}/{topic}" for topic in TOPICS], self._read, f"collecting {root}/...")
        elif self._is_collecting and not is_wanted:
            self._broker.unsubscribe(self._read)
            self._remotes.clear()
        self._is_collecting = is_wanted

    def _read(self, topic: str, payload: bytes, is_retained: bool) -> None:
        _, level, kind, *tag = topic.split("/")
        if name_fault(site := unquote(level)):
            raise ValueError("not ours")
        if not self._is_collecting or (is_retained and kind != "status"):  # who knows how old it is
            return
        remote = self._remotes.setdefault(site, _Remote())
        if kind == "status":
            self._take_status(site, payload, is_retained)
        elif kind == "sent":
            self._count_losses(site, messages.decode_sent(payload))
        elif kind == "presence":
            # That host sends no fixes of a tag that it can't listen for, but still holds it to be there.
            if payload == b"home" and (known := self._session.state.tags.by_name.get(unquote(tag[0]))):
                known.seen_at = time.time()
        else:
            self._session.receive(site, [messages.decode(topic, payload)])
            remote.shortfall[kind] -= 1

    def _take_status(self, site: str, payload: bytes, is_retained: bool) -> None:
        if payload not in (b"online", b"offline"):
            raise ValueError("not ours")
        if payload == b"offline" and is_retained and self._remotes[site].is_online is None:
            logger.info("MQTT: no host is publishing %s now.", site)  # it may have been shut down for good
            del self._remotes[site]
        else:
            self._set_online(site, payload == b"online")

    def _count_losses(self, site: str, sent: messages.Sent) -> None:
        remote, drops = self._remotes[site], self._remotes[site].drops.copy()
        before, remote.sent = remote.sent, sent
        if before is None:
            remote.shortfall.clear()
        else:
            if before.started != sent.started:
                before = messages.Sent(sent.started, 0, 0)
            remote.shortfall.update(tags=sent.fixes - before.fixes, events=sent.events - before.events)
            drops |= {LOSSES[kind]: n for kind, n in remote.shortfall.items() if n > drops.get(LOSSES[kind], 0)}
        if before is None or drops != remote.drops:
            remote.drops = drops
            self._session.receive(site, [Heartbeat(time.time(), site, "", "", None, 0, None, 0, 0, drops, {})])

    def _set_online(self, site: str, is_online: bool) -> None:
        remote = self._remotes[site]
        if remote.is_online != is_online:
            if remote.is_online is not None or not is_online:
                logger.warning("MQTT: %s is %s.", site, "back" if is_online else "silent")
            remote.is_online = is_online
            self._session.receive(site, [Contact(time.time(), site, is_online)])
