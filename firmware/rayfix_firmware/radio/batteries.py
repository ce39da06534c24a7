"""Battery levels in common tags' advertisements. Each function gets one field's data, with its UUID or company."""

UNKNOWN = -1

_KKM_SENSOR = b"\xaa\xfe\x21"  # also sold as Blue Charm
_RUUVI_3 = b"\x99\x04\x03"
_RUUVI_5 = b"\x99\x04\x05"
_MIKROTIK = b"\x4f\x09"
_FEASYCOM = b"\xf0\xff"
_BTHOME_1 = b"\x1c\x18"
_BTHOME_2 = b"\xd2\xfc"
# How service data starts, and where its millivolts are.
_MILLIVOLTS_AT = (
    (b"\xaa\xfe\x20\x00", 4),  # Eddystone's plain telemetry
    (b"\xab\xfe\x40", 5),  # MOKO's three frames
    (b"\xab\xfe\x60", 14),
    (b"\xab\xfe\x70", 9),
)
# How service data starts, and where its percentage is.
_PERCENT_AT = (
    (b"\x0f\x18", 2),  # the Battery Service
    (b"\x19\x2a", 2),  # its Battery Level characteristic
    (b"\xaa\xfe\x22", 4),  # KKM's system frame
    (b"\xe1\xff\xa1", 4),  # Minew
    (b"\x42\x52", 3),  # Holyiot
)
# The size of each BTHome object's value, by its id. 0 is one that can't be skipped by size alone.
_BTHOME_SIZES = (
    b"112233222133222111222111111111111111111111111111000000000010224222322212222344444220042111244222124411"
)


def service_millivolts(data: bytes) -> int:
    for prefix, at in _MILLIVOLTS_AT:
        if len(data) >= at + 2 and data.startswith(prefix):
            return _millivolts(data, at)
    if len(data) >= 7 and data.startswith(_KKM_SENSOR) and data[4] & 1:  # a mask says which values follow
        return _millivolts(data, 5)
    return UNKNOWN


def manufacturer_millivolts(data: bytes) -> int:
    if len(data) >= 16 and data.startswith(_RUUVI_3):
        return _millivolts(data, 14)
    if len(data) >= 17 and data.startswith(_RUUVI_5):
        excess = data[15] << 3 | data[16] >> 5
        return UNKNOWN if excess == 0x7FF else 1600 + excess
    return UNKNOWN


def manufacturer_percent(data: bytes) -> int:
    is_plain_mikrotik = len(data) == 20 and data.startswith(_MIKROTIK) and not data[3] & 1
    return _percent(data, 19) if is_plain_mikrotik else UNKNOWN


def service_percent(data: bytes) -> int:
    if data.startswith(_BTHOME_2):
        return _bthome_2_percent(data)
    if data.startswith(_BTHOME_1):
        return _bthome_1_percent(data)
    if len(data) == 13 and data.startswith(_FEASYCOM):  # other makers use its UUID too
        return _percent(data, 12)
    for prefix, at in _PERCENT_AT:
        if data.startswith(prefix):
            return _percent(data, at)
    return UNKNOWN


def _bthome_1_percent(data: bytes) -> int:
    at = 2
    while at + 2 < len(data):  # an object is its size in five bits, its id and its value
        if data[at + 1] == 1 and data[at] == 2:
            return _percent(data, at + 2)
        at += 1 + (data[at] & 31)
    return UNKNOWN


def _bthome_2_percent(data: bytes) -> int:
    if len(data) < 3 or data[2] & 0xE1 != 0x40:  # not encrypted
        return UNKNOWN
    at = 9 if data[2] & 2 else 3  # the address may come first
    while at + 1 < len(data):
        kind = data[at]
        if kind == 1:
            return _percent(data, at + 1)
        size = _BTHOME_SIZES[kind] - ord("0") if kind < len(_BTHOME_SIZES) else 0
        if not size:
            break
        at += 1 + size
    return UNKNOWN


def _millivolts(data: bytes, at: int) -> int:
    """Zero means no battery, and the top bit is no voltage that a tag has."""
    return (data[at] < 0x80 and data[at] << 8 | data[at + 1]) or UNKNOWN


def _percent(data: bytes, at: int) -> int:
    return data[at] if at < len(data) and data[at] <= 100 else UNKNOWN
