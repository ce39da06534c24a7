"""Make tags of the companion's devices, and find on the broker those that it lists by pattern."""

import contextlib
import logging
import re
import time
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from rayfix.importers.espresense.config import Config, Entry, slug
from rayfix.importers.espresense.rooms import unused
from rayfix.inputs.espresense_payloads import NAME_PREFIX
from rayfix.mqtt.address import Address
from rayfix.mqtt.broker import Broker
from rayfix.mqtt.messages import json_object
from rayfix.text import name_fault

logger = logging.getLogger(__name__)

LISTEN_S = 12.0
"""A node reports each device every 5 s."""
IRK_PREFIX = "irk:"
_TOPICS = ("espresense/devices/+/+", "espresense/settings/+/config")
_NODES = ("node:", "ibeacon:e5ca1ade-f007-ba11-")
_SHARED_IDS = ("apple:", "msft:", "md:", "sd:", "ad:")
"""These describe a kind of device, and a neighbour's has the same."""
_KEY = re.compile(r"[0-9a-f]{32}", re.IGNORECASE)

Chooser = Callable[[str], bool]
"""Is shown a device, and says whether to follow it."""


def tags_of(config: Config, mqtt: str | None, choose: Chooser) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """Return the tags, and the keys of those whose id is their IRK."""
    devices = [exact for device in config.devices if (exact := _exact(device))]
    for device in [device for device in devices if _matches(device, config.exclude_devices)]:
        logger.info("Device %s was left out, as exclude_devices says.", _shown(device))
        devices.remove(device)
    patterns = [entry for entry in config.devices if _is_pattern(entry.id) or _is_pattern(entry.name)]
    if mqtt:
        heard = [device for device in _heard(mqtt) if _matches(device, patterns)]
        offered = [one for one in heard if not _matches(one, [*config.exclude_devices, *devices])]
        devices += [device for device in offered if choose(_shown(device))]
        logger.info("Of the devices that the nodes know, %d more fit a pattern.", len(offered))
    elif patterns:
        logger.info(
            "Patterns were left out, since they fit passers-by too: %s. To pick your devices from those that fit, "
            "run this again with --mqtt mqtt://HOST and a new folder, or use the Tags step of `rayfix serve`.",
            ", ".join(_KEY.sub("...", entry.id if _is_pattern(entry.id) else entry.name) for entry in patterns),
        )
    return _tags(devices)


def _tags(devices: Sequence[Entry]) -> tuple[list[dict[str, Any]], dict[str, str]]:
    tags: dict[str, str] = {}
    irks = {}
    for device in {device.id.lower(): device for device in devices}.values():
        tag = device.id
        if tag.lower().startswith(IRK_PREFIX):
            if not _KEY.fullmatch(key := tag[len(IRK_PREFIX) :]):
                logger.info("Device %s was left out: its key isn't 32 hexadecimal digits.", _shown(device))
                continue
            tag = unused(slug(device.name) or "phone", [*tags, *(other.id for other in devices)], "-")
            irks[tag] = key
        tags[tag] = device.name
    return [{"id": tag, "name": name or None} for tag, name in tags.items()], irks


def _exact(entry: Entry) -> Entry | None:
    """Return the one device that an entry names, by its id or else by its name."""
    name = "" if _is_pattern(entry.name) else entry.name
    if entry.id and not _is_pattern(entry.id):
        return Entry(id=entry.id, name=name)
    return Entry(id=NAME_PREFIX + name, name=name) if name else None


def _is_pattern(text: str) -> bool:
    return "*" in text or "?" in text


def _matches(device: Entry, entries: Iterable[Entry]) -> bool:
    pairs = (pair for entry in entries for pair in ((device.id, entry.id), (device.name, entry.name)))
    return any(text and pattern and fnmatchcase(text.lower(), pattern.lower()) for text, pattern in pairs)


def _shown(device: Entry) -> str:
    kind = "known by its key" if device.id.lower().startswith(IRK_PREFIX) else device.id
    return f"{device.name} ({kind})" if device.name else kind


def _heard(url: str) -> list[Entry]:
    """Return the devices in range, and those that were enrolled, which the broker remembers."""
    devices: dict[str, Entry] = {}

    def note(topic: str, payload: bytes, _is_retained: bool) -> None:
        fields: dict[str, Any] = json_object(payload)
        device = Entry(id=fields.get("id") or topic.split("/")[2], name=fields.get("name") or "")
        if device.id.startswith(_SHARED_IDS):
            device = Entry(id=device.name and NAME_PREFIX + device.name, name=device.name)
        if not (device.id.lower().startswith(_NODES) or name_fault(device.id) or name_fault(device.label)):
            devices[device.id] = device if device.name else devices.get(device.id, device)

    with contextlib.closing(Broker(Address.parse(url, {}))) as broker:
        broker.open()
        broker.subscribe(_TOPICS, note)
        logger.info("Listening to the nodes for %g s.", LISTEN_S)
        time.sleep(LISTEN_S)
        broker.deliver_rest()
    return sorted(devices.values(), key=lambda device: device.label.casefold())
