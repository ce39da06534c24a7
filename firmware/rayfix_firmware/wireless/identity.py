"""How a radio is recognised, and what a BLE advertisement says about its sender.

An identity is one byte that gives its kind, then the bytes that the radio sends, most significant first.
"""

MAC = b"\x01"  # 6 bytes
IBEACON = b"\x02"  # UUID, major, minor: 20 bytes
EDDYSTONE = b"\x03"  # namespace, instance: 16 bytes
XBEE = b"\x04"  # 8 bytes or 2
IRK = b"\x05"  # 16 bytes, never sent: the key behind a rotating address
ACCESS_POINT = b"\x06"  # BSSID: 6 bytes

UNKNOWN = -1

_SERVICE_DATA = 0x16
_MANUFACTURER_DATA = 0xFF
_IBEACON_PREFIX = b"\x4c\x00\x02\x15"
_EDDYSTONE_UID = b"\xaa\xfe\x00"
_EDDYSTONE_PLAIN_TLM = b"\xaa\xfe\x20\x00"
_BATTERY_SERVICE = b"\x0f\x18"
_BTHOME = b"\xd2\xfc"


def parse_advertisement(payload: bytes) -> tuple[bytes, int, int]:
    """The beacon identity (or b""), the battery's millivolts and its percentage (or UNKNOWN)."""
    beacon, millivolts, percent = b"", UNKNOWN, UNKNOWN
    start, size = 0, len(payload)
    while start + 1 < size:
        end = start + 1 + payload[start]
        if end == start + 1 or end > size:
            break
        field = payload[start + 1]
        if field == _MANUFACTURER_DATA:
            # Some beacons leave out the last byte, their power at 1 m.
            if end - start >= 26 and payload.startswith(_IBEACON_PREFIX, start + 2):
                beacon = IBEACON + payload[start + 6 : start + 26]
        elif field == _SERVICE_DATA:
            data = payload[start + 2 : end]
            if len(data) >= 20 and data.startswith(_EDDYSTONE_UID):
                beacon = EDDYSTONE + data[4:20]
            elif len(data) >= 6 and data.startswith(_EDDYSTONE_PLAIN_TLM):
                millivolts = (data[4] << 8 | data[5]) or UNKNOWN  # zero means no battery
            elif percent == UNKNOWN:
                percent = _battery_percent(data)
        start = end
    return beacon, millivolts, percent


def _battery_percent(data: bytes) -> int:
    if len(data) == 3 and data.startswith(_BATTERY_SERVICE):
        level = data[2]
    elif len(data) >= 5 and data.startswith(_BTHOME) and data[2] & 0xE1 == 0x40:  # version 2, not encrypted
        # Objects come in order of id, and only the packet number (0) precedes the battery (1).
        at = 5 if data[3] == 0 else 3
        level = data[at + 1] if len(data) > at + 1 and data[at] == 1 else UNKNOWN
    else:
        return UNKNOWN
    return level if level <= 100 else UNKNOWN


def ibeacon_advertisement(identity: bytes) -> bytes:
    """What a beacon tag sends. It claims -59 dBm at 1 m, the customary figure, which rayfix itself never uses."""
    return b"\x02\x01\x06\x1a\xff" + _IBEACON_PREFIX + identity[1:] + b"\xc5"


def is_resolvable(address: bytes, is_random: int) -> bool:
    return bool(is_random) and address[0] >> 6 == 1


def is_lasting(address: bytes, is_random: int) -> bool:
    """Public and static addresses last; the two private kinds change every few minutes."""
    return not is_random or address[0] >> 6 == 3
