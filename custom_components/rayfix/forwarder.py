"""Report the scanners over MQTT, and send each rayfix site that answers what it asks for."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from homeassistant.components import mqtt
from homeassistant.components.bluetooth import MONOTONIC_TIME
from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant, callback
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import issue_registry
from homeassistant.helpers.json import json_bytes

from .const import DOMAIN
from .scanners import describe_scanners
from .site import STALE_S, Site, Wanted

logger = logging.getLogger(__name__)

SEND_EVERY_S = 0.1
LOOK_EVERY_S = 1.0
REPORT_EVERY_S = 5.0
SITE_SILENT_S = 20.0
NO_ANSWER_S = 60.0
LARGEST_BYTES = 16_384
"""rayfix drops a larger message."""


class Forwarder:
    def __init__(self, hass: HomeAssistant) -> None:
        self._hass = hass
        self._sites: dict[str, Site] = {}
        """By the start of their topics."""
        self._scanners: dict[str, dict[str, Any]] = {}
        self._look_at = self._report_at = 0.0
        self._answered_at = MONOTONIC_TIME()

    async def start(self, entry: ConfigEntry) -> None:
        self._unsubscribe = await mqtt.async_subscribe(self._hass, "rayfix/+/scanners/wanted", self._take_request)
        self._task = entry.async_create_background_task(self._hass, self._run(), "rayfix forwarder")

    async def stop(self) -> None:
        """Call every scanner down, so that rayfix doesn't take their silence for the tags'."""
        self._task.cancel()
        self._unsubscribe()
        while self._sites:
            self._sites.popitem()[1].close()
        issue_registry.async_delete_issue(self._hass, DOMAIN, "no_answer")
        await self._publish("rayfix/scanners", [scanner | {"up": False} for scanner in self._scanners.values()])

    @callback
    def _take_request(self, message: mqtt.ReceiveMessage) -> None:
        try:
            wanted = Wanted.parse(message.payload)
        except ValueError as error:
            logger.warning("Can't read %s (%s): are rayfix and this integration of one version?", message.topic, error)
            return
        if (root := message.topic.removesuffix("/wanted")) not in self._sites:
            self._sites[root] = Site(self._hass)
        self._sites[root].want(wanted)
        self._answered_at = MONOTONIC_TIME()

    async def _run(self) -> None:
        while True:
            if (now := MONOTONIC_TIME()) >= self._look_at:
                self._look_at = now + LOOK_EVERY_S
                self._check_answers(now)
                await self._report_scanners(now)
            for root, site in list(self._sites.items()):
                for leaf, items in site.take_messages().items():
                    if items:
                        await self._publish(f"{root}/{leaf}", items)
            await asyncio.sleep(SEND_EVERY_S)

    def _check_answers(self, now: float) -> None:
        for root in [root for root, site in self._sites.items() if now > site.answered_at + SITE_SILENT_S]:
            self._sites.pop(root).close()
        if now < self._answered_at + NO_ANSWER_S:
            issue_registry.async_delete_issue(self._hass, DOMAIN, "no_answer")
        else:
            severity = issue_registry.IssueSeverity.WARNING
            issue_registry.async_create_issue(
                self._hass, DOMAIN, "no_answer", is_fixable=False, severity=severity, translation_key="no_answer"
            )

    async def _report_scanners(self, now: float) -> None:
        before, self._scanners = self._scanners, describe_scanners(self._hass, self._scanners)
        if self._scanners != before or now >= self._report_at:
            self._report_at = now + REPORT_EVERY_S
            await self._publish("rayfix/scanners", list(self._scanners.values()))

    async def _publish(self, topic: str, items: list[Any]) -> None:
        """Publish the items, or drop them while the broker is away: they would be stale by its return."""
        # A message that is under way as the MQTT integration reloads is never confirmed.
        with suppress(HomeAssistantError, TimeoutError):
            async with asyncio.timeout(STALE_S):
                for payload in _payloads(items):
                    await mqtt.async_publish(self._hass, topic, payload)


def _payloads(items: list[Any]) -> Iterator[bytes]:
    """Yield the list as JSON, in as many parts as it takes."""
    if len(payload := json_bytes(items)) <= LARGEST_BYTES or len(items) == 1:
        yield payload
    else:
        yield from _payloads(items[: len(items) // 2])
        yield from _payloads(items[len(items) // 2 :])
