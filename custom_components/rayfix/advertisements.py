"""What rayfix is told of an advertisement. It does the parsing itself."""

from typing import Any

from homeassistant.components.bluetooth import BluetoothServiceInfoBleak

NO_RSSI_DBM = -127
_SERVICE_DATA = 0x16
_MANUFACTURER_DATA = 0xFF
_LONGEST_FIELD = 254
_SHORT_UUID = "0000", "-0000-1000-8000-00805f9b34fb"


def payload_of(info: BluetoothServiceInfoBleak) -> bytes:
    """Return the packet's bytes. Some scanners keep only its fields, from which they are put together again."""
    if info.raw is not None:
        return info.raw
    fields = [
        (_MANUFACTURER_DATA, maker.to_bytes(2, "little") + data) for maker, data in info.manufacturer_data.items()
    ]
    for uuid, data in info.service_data.items():
        if (uuid[:4], uuid[8:]) == _SHORT_UUID:
            fields.append((_SERVICE_DATA, bytes.fromhex(uuid[4:8])[::-1] + data))
    return b"".join(bytes([len(data) + 1, kind]) + data for kind, data in fields if len(data) <= _LONGEST_FIELD)


def has_signal(info: BluetoothServiceInfoBleak) -> bool:
    return bool(info.rssi) and NO_RSSI_DBM < info.rssi < 0


def is_random(info: BluetoothServiceInfoBleak) -> bool | None:
    """Return whether the address is a random one, if the scanner says: proxies by a number, and BlueZ in words."""
    details: dict[str, Any] = info.device.details if isinstance(info.device.details, dict) else {}
    kind = details.get("address_type", details.get("props", {}).get("AddressType"))
    return None if kind is None else kind in (1, "random")


def may_rotate(info: BluetoothServiceInfoBleak) -> bool:
    """Return whether it could be a resolvable private address, whose first two bits are 01."""
    return info.address[0] in "4567" and is_random(info) is not False
