"""How a radio is recognised, and what a BLE advertisement says about its sender.

An identity is one byte that gives its kind, then the bytes that the radio sends, most significant first.
"""

from rayfix_firmware.radio.batteries import UNKNOWN as UNKNOWN
from rayfix_firmware.radio.batteries import (
    manufacturer_millivolts,
    manufacturer_percent,
    service_millivolts,
    service_percent,
)

MAC = b"\x01"  # 6 bytes
IBEACON = b"\x02"  # UUID, major, minor: 20 bytes
EDDYSTONE = b"\x03"  # namespace, instance: 16 bytes
XBEE = b"\x04"  # 8 bytes or 2
IRK = b"\x05"  # 16 bytes, never sent: the key behind a rotating address
ACCESS_POINT = b"\x06"  # BSSID: 6 bytes

_SERVICE_DATA = 0x16
_MANUFACTURER_DATA = 0xFF
_APPLE = b"\x4c\x00"
_IBEACON_TYPE = b"\x02\x15"
_ALTBEACON_TYPE = b"\xbe\xac"
_EDDYSTONE_UID = b"\xaa\xfe\x00"


def parse_advertisement(payload: bytes) -> tuple[bytes, int, int]:
    """Return the beacon identity (or b""), the battery's millivolts and its percentage (or UNKNOWN)."""
    beacon, millivolts, percent = b"", UNKNOWN, UNKNOWN
    end, size = 0, len(payload)
    while end + 1 < size:
        start, end = end, end + 1 + payload[end]
        if end > size or end == start + 1:  # zeros may pad an advertisement before its scan response
            continue
        field = payload[start + 1]
        if field == _MANUFACTURER_DATA:
            data = payload[start + 2 : end]
            # Clones send it under their own company's id, and some leave out the last byte, the power at 1 m.
            if len(data) >= 24 and (data.startswith(_IBEACON_TYPE, 2) or data.startswith(_ALTBEACON_TYPE, 2)):
                beacon = IBEACON + data[4:24]
            else:
                millivolts = max(millivolts, manufacturer_millivolts(data))
                percent = max(percent, manufacturer_percent(data))
        elif field == _SERVICE_DATA:
            data = payload[start + 2 : end]
            if len(data) >= 20 and data.startswith(_EDDYSTONE_UID):
                beacon = EDDYSTONE + data[4:20]
            else:
                millivolts = max(millivolts, service_millivolts(data))
                percent = max(percent, service_percent(data))
    return beacon, millivolts, percent


def ibeacon_advertisement(identity: bytes) -> bytes:
    """What a beacon tag sends. It claims -59 dBm at 1 m, the customary figure, which rayfix itself never uses."""
    return b"\x02\x01\x06\x1a\xff" + _APPLE + _IBEACON_TYPE + identity[1:] + b"\xc5"


def is_resolvable(address: bytes, is_random: int) -> bool:
    return bool(is_random) and address[0] >> 6 == 1


def is_lasting(address: bytes, is_random: int) -> bool:
    """Public and static addresses last; the two private kinds change every few minutes."""
    return not is_random or address[0] >> 6 == 3
