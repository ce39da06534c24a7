"""Describe Home Assistant's Bluetooth scanners: their names, areas and health."""

from typing import Any

from homeassistant.components import bluetooth
from homeassistant.core import HomeAssistant
from homeassistant.helpers import area_registry, device_registry, floor_registry


def describe_scanners(hass: HomeAssistant, before: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Return each scanner's description, by its address. One that is set up, or was there `before`, may be down."""
    entries = hass.config_entries.async_entries("bluetooth")
    addresses = [*before, *(entry.unique_id for entry in entries if entry.unique_id)]
    current = {scanner.source: scanner for scanner in bluetooth.async_current_scanners(hass)}
    return {
        address: before.get(address, {}) | _describe(hass, address) | _health(current.get(address))
        for address in dict.fromkeys([*addresses, *current])
    }


def _health(scanner: bluetooth.BaseHaScanner | None) -> dict[str, Any]:
    if not scanner:
        return {"up": False}
    # A proxy is unregistered when it disconnects. Its `scanning` also turns false when it only has nothing to hear,
    # and rayfix would then keep the last tag that left at home.
    is_up = isinstance(scanner, bluetooth.BaseHaRemoteScanner) or scanner.scanning or scanner.connecting_count > 0
    return {"up": is_up, "node": scanner.adapter}


def _describe(hass: HomeAssistant, address: str) -> dict[str, Any]:
    devices = _devices(hass, address)
    area_id = next((device.area_id for device in devices if device.area_id), None)
    area = area_registry.async_get(hass).async_get_area(area_id) if area_id else None
    floor = floor_registry.async_get(hass).async_get_floor(area.floor_id) if area and area.floor_id else None
    return {
        "address": address,
        "name": next((device.name_by_user or device.name for device in devices), None),
        "area": area and area.name,
        "floor": floor and floor.name,
    }


def _devices(hass: HomeAssistant, address: str) -> list[device_registry.DeviceEntry]:
    """Return the ESPHome or Shelly device, which is the one that people name and move, then its scanner's own."""
    registry = device_registry.async_get(hass)
    entry = hass.config_entries.async_entry_for_domain_unique_id("bluetooth", address)
    own = device_registry.async_entries_for_config_entry(registry, entry.entry_id) if entry else []
    parents = [registry.async_get(device.via_device_id) for device in own if device.via_device_id]
    return [device for device in (*parents, *own) if isinstance(device, device_registry.DeviceEntry)]
