"""Run the real Home Assistant with made-up scanners, by JSON lines on standard input. Its own Python runs this.

Usage: python home_assistant_process.py CONFIG_FOLDER
"""

import asyncio
import json
import logging
import socket
import sys
import time
from functools import partial
from unittest.mock import AsyncMock, patch

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.components import bluetooth
from homeassistant.components.bluetooth import MONOTONIC_TIME
from homeassistant.core_config import async_process_ha_core_config
from homeassistant.helpers import area_registry, device_registry, entity_registry, floor_registry, issue_registry
from homeassistant.helpers.json import json_dumps
from homeassistant.setup import async_setup_component

# isort: split
from bluetooth_adapters import BluetoothAdapters
from bluetooth_data_tools import parse_advertisement_data_bytes

LEFT_OUT = {"http", "websocket_api", "file_upload", "image_upload", "usb"}
"""They would open this computer's ports and devices."""


class NoAdapters(BluetoothAdapters):
    adapters, default_adapter = {}, "hci0"


class House:
    """Each public method is a command."""

    def __init__(self, hass):
        self.hass, self.scanners, self.removers, self.players = hass, {}, {}, {}

    async def flow(self, domain, *answers):
        """Go through a set-up dialog, and return each step."""
        steps = [await self.hass.config_entries.flow.async_init(domain, context={"source": "user"})]
        for answer in answers:
            steps.append(await self.hass.config_entries.flow.async_configure(steps[-1]["flow_id"], answer))
        return [step.get("reason") or step.get("errors") or step["type"] for step in steps]

    async def set_enabled(self, domain, is_enabled):
        disabler = None if is_enabled else config_entries.ConfigEntryDisabler.USER
        await self.hass.config_entries.async_set_disabled_by(self._entry_id(domain), disabler)

    async def add_scanner(self, address, node, name=None, area=None, floor=None):
        """Register a scanner as ESPHome's integration does, with a config entry and a device of its own."""
        entry_id, devices = self._proxy_entry_id(address, node), device_registry.async_get(self.hass)
        device = devices.async_get_or_create(config_entry_id=entry_id, identifiers={("proxy", address)}, name=node)
        areas, floors = area_registry.async_get(self.hass), floor_registry.async_get(self.hass)
        area_id = area and areas.async_get_or_create(area).id
        if floor:
            floor_id = (floors.async_get_floor_by_name(floor) or floors.async_create(floor)).floor_id
            areas.async_update(area_id, floor_id=floor_id)
        devices.async_update_device(device.id, name_by_user=name, area_id=area_id)
        self.scanners[address] = scanner = bluetooth.BaseHaRemoteScanner(address, node)
        source = {"source_domain": "proxy", "source_config_entry_id": entry_id, "source_device_id": device.id}
        self.removers[address] = scanner.async_setup(), bluetooth.async_register_scanner(self.hass, scanner, **source)

    async def remove_scanner(self, address):
        del self.scanners[address]
        for remove in self.removers.pop(address):
            remove()

    async def play(self, name, packets, every_s=None, start=None):
        """Hear each (seconds, scanner, address, data, rssi, is_raw) at its time, once or again and again."""

        async def run():
            began = start or time.time()
            while packets:
                for seconds, *packet in packets:
                    if (wait_s := began + seconds - time.time()) > 0:
                        await asyncio.sleep(wait_s)
                    self._hear(*packet)
                if not every_s:
                    return
                began += every_s

        if name in self.players:
            self.players[name].cancel()
        self.players[name] = self.hass.async_create_background_task(run(), name)

    async def states(self):
        return {one.entity_id: {"state": one.state, **one.attributes} for one in self.hass.states.async_all()}

    async def entities(self):
        """Return whether each is enabled."""
        return {one.entity_id: not one.disabled for one in entity_registry.async_get(self.hass).entities.values()}

    async def enable_entities(self):
        registry = entity_registry.async_get(self.hass)
        for entity_id in list(registry.entities):
            registry.async_update_entity(entity_id, disabled_by=None)
        await self.hass.config_entries.async_reload(self._entry_id("mqtt"))

    async def issues(self):
        return [issue for domain, issue in issue_registry.async_get(self.hass).issues if domain == "rayfix"]

    async def set_constant(self, module, name, value):
        setattr(sys.modules[f"custom_components.rayfix.{module}"], name, value)

    async def cpu_s(self):
        return time.process_time()

    def _entry_id(self, domain):
        return self.hass.config_entries.async_entries(domain)[0].entry_id

    def _proxy_entry_id(self, address, node):
        entries = self.hass.config_entries
        if not (entry := entries.async_entry_for_domain_unique_id("proxy", address)):
            empty = {"data": {}, "options": {}, "discovery_keys": {}, "subentries_data": ()}
            entry = config_entries.ConfigEntry(
                domain="proxy", unique_id=address, title=node, source="user", version=1, minor_version=1, **empty
            )
            entries._entries[entry.entry_id] = entry  # without setting it up
        return entry.entry_id

    def _hear(self, source, address, data, rssi_dbm, is_raw=True):
        if scanner := self.scanners.get(source):
            if is_raw:
                scanner._async_on_raw_advertisement(address, rssi_dbm, bytes.fromhex(data), {}, MONOTONIC_TIME())
            else:
                fields = parse_advertisement_data_bytes(bytes.fromhex(data))
                scanner._async_on_advertisement(address, rssi_dbm, *fields, {}, MONOTONIC_TIME())


def keep_to_loopback(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        sock, address = arguments
        if sock.family != socket.AF_INET or address[0] != "127.0.0.1":
            raise RuntimeError(f"{event} to {address}")


async def start(folder):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    config = {"person": [{"id": "jo", "name": "Jo", "device_trackers": ["device_tracker.keys"]}]}
    hass.config_entries = config_entries.ConfigEntries(hass, config)
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    await async_process_ha_core_config(hass, {"latitude": 50, "longitude": 10, "time_zone": "UTC", "country": "GB"})
    for domain in LEFT_OUT:
        hass.config.components.add(domain)
    for domain in "homeassistant", "bluetooth", "zone", "person":
        assert await async_setup_component(hass, domain, config), domain
    await hass.async_start()
    return hass


async def main():
    house, loop = House(await start(sys.argv[1])), asyncio.get_running_loop()
    while line := await loop.run_in_executor(None, sys.stdin.readline):
        command, arguments, options = json.loads(line)
        print(json_dumps(await getattr(house, command)(*arguments, **options)), flush=True)
    await house.hass.async_stop()


logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s, in %(taskName)s: %(message)s")
sys.addaudithook(keep_to_loopback)
replace = partial(patch, new_callable=AsyncMock)
with (
    patch("homeassistant.components.bluetooth.get_adapters", NoAdapters),
    patch("habluetooth.manager.IS_LINUX", False),
    replace("bleak_retry_connector.BleakSlotManager.async_setup"),
    replace("homeassistant.components.bluetooth._async_start_adapter_discovery"),
    replace("homeassistant.components.bluetooth.async_get_bluetooth", return_value=[]),  # other integrations' devices
):
    asyncio.run(main())
