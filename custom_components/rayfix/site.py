"""Gather what one rayfix site has asked for."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

from homeassistant.components import bluetooth
from homeassistant.components.bluetooth import MONOTONIC_TIME, BluetoothServiceInfoBleak
from homeassistant.core import CALLBACK_TYPE, HomeAssistant, callback
from homeassistant.util.json import json_loads_object

from .advertisements import has_signal, is_random, may_rotate, payload_of

STALE_S = 2.0
"""A reading is sent without its time, so that the two clocks needn't agree. One that has waited longer is dropped."""
IN_RANGE_S = 1.0
ASK_AGAIN_S = 10.0


@dataclass(frozen=True)
class Wanted:
    """A site's request. Addresses are in capitals."""

    anchors: dict[str, str] = field(default_factory=dict)
    """Anchors' ids, by their scanners' addresses."""
    addresses: dict[str, str] = field(default_factory=dict)
    """Tags' ids, by their addresses."""
    beacons: dict[bytes, str] = field(default_factory=dict)
    """Tags' ids, by bytes that their advertisements hold."""
    rotating: bool = False
    enrolling: bool = False

    @classmethod
    def parse(cls, payload: str | bytes | bytearray) -> Self:
        """Raise ValueError for anything but a request."""
        data = json_loads_object(payload)

        def table(name: str) -> dict[str, str]:
            if not isinstance(found := data.get(name), dict):
                raise ValueError(f"it has no table of {name}")
            return {key.upper(): str(value) for key, value in found.items() if key}

        beacons = {bytes.fromhex(key): tag for key, tag in table("beacons").items()}
        return cls(
            table("anchors"), table("addresses"), beacons, bool(data.get("rotating")), bool(data.get("enrolling"))
        )


class Site:
    """Collects the packets that one site wants.

    Home Assistant passes on every packet only by address, so a beacon's address is found first, then followed.
    """

    def __init__(self, hass: HomeAssistant) -> None:
        self.answered_at = MONOTONIC_TIME()
        self._hass, self._wanted = hass, Wanted()
        self._beacons: re.Pattern[bytes] | None = None
        self._followed: dict[str, CALLBACK_TYPE] = {}
        self._beacon_at: dict[str, bytes] = {}
        """The beacon that each address has last sent."""
        self._heard: list[BluetoothServiceInfoBleak] = []
        self._rotating: set[str] = set()
        self._ask_at = self._look_at = 0.0
        self._stop_watching = bluetooth.async_register_callback(
            hass, self._notice, {"connectable": False}, bluetooth.BluetoothScanningMode.PASSIVE
        )

    def want(self, wanted: Wanted) -> None:
        self.answered_at, self._wanted = MONOTONIC_TIME(), wanted
        self._beacons = re.compile(b"|".join(map(re.escape, wanted.beacons))) if wanted.beacons else None
        present = {info.address: info for info in self._present()}
        self._beacon_at = {
            address: beacon
            for address, beacon in self._beacon_at.items()
            if address in present and beacon in wanted.beacons
        }
        for address in self._followed.keys() - wanted.addresses.keys() - self._beacon_at.keys():
            self._followed.pop(address)()
        for address in wanted.addresses:
            self._follow(address)
        for info in present.values():
            self._find_beacon(info)

    def close(self) -> None:
        self._stop_watching()
        self.want(Wanted())

    def take_messages(self) -> dict[str, list[Any]]:
        """Return what is due to be sent, by the last level of its topic."""
        now, heard, self._heard = MONOTONIC_TIME(), self._heard, []
        return {
            "readings": [self._reading(info) for info in heard if self._is_wanted(info) and now - info.time < STALE_S],
            "rotating": self._take_rotating(now),
            "in-range": self._take_in_range(now),
        }

    @callback
    def _notice(self, info: BluetoothServiceInfoBleak, _change: bluetooth.BluetoothChange) -> None:
        """Take an advertisement from a new address, or with new contents."""
        if info.address not in self._followed:
            if self._find_beacon(info):
                self._hear(info)
            elif self._wanted.rotating and may_rotate(info):
                self._rotating.add(info.address)

    @callback
    def _hear(self, info: BluetoothServiceInfoBleak) -> None:
        self._heard.append(info)

    def _find_beacon(self, info: BluetoothServiceInfoBleak) -> bytes | None:
        """Return the wanted beacon that it holds, if any, and follow its address."""
        if not (found := self._beacons and self._beacons.search(payload_of(info))):
            return None
        self._beacon_at[info.address] = found[0]
        self._follow(info.address)
        return found[0]

    def _follow(self, address: str) -> None:
        if address not in self._followed:
            self._followed[address] = bluetooth.async_register_advertisement_callback(self._hass, self._hear, address)

    def _is_wanted(self, info: BluetoothServiceInfoBleak) -> bool:
        return info.address in self._followed and info.source.upper() in self._wanted.anchors and has_signal(info)

    def _reading(self, info: BluetoothServiceInfoBleak) -> dict[str, Any]:
        """Return a plain reading. A beacon's other frames get no `tag`, as they may be sent at another power."""
        wanted = self._wanted
        tag = wanted.addresses.get(info.address) or wanted.beacons.get(self._find_beacon(info) or b"")
        return _packet(info) | {"anchor": wanted.anchors[info.source.upper()], "tag": tag}

    def _take_rotating(self, now: float) -> list[str]:
        """Return the addresses for rayfix, which has the keys, to resolve: new ones, and now and then all."""
        if self._wanted.rotating and now >= self._ask_at:
            self._ask_at = now + ASK_AGAIN_S
            self._rotating.update(info.address for info in self._present() if may_rotate(info))
        addresses, self._rotating = self._rotating, set()
        return sorted(addresses - self._followed.keys())

    def _take_in_range(self, now: float) -> list[dict[str, Any]]:
        if not self._wanted.enrolling or now < self._look_at:
            return []
        self._look_at = now + IN_RANGE_S
        return [
            _packet(info) | {"scanner": info.source, "name": info.device.name, "random": is_random(info)}
            for info in self._present()
            if now - info.time < STALE_S and info.address not in self._followed and has_signal(info)
        ]

    def _present(self) -> list[BluetoothServiceInfoBleak]:
        """Return each device's last advertisement, from the scanner that hears it best."""
        return list(bluetooth.async_discovered_service_info(self._hass, connectable=False))


def _packet(info: BluetoothServiceInfoBleak) -> dict[str, Any]:
    return {"address": info.address, "data": payload_of(info).hex(), "rssi": info.rssi}
