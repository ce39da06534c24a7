"""The titles that people give to the columns of a table of scans."""

import re
from collections.abc import Iterable, Sequence

from rayfix.site.headers import column_key

_TIME_TITLES = ("time", "timestamp", "datetime", "ts", "epoch", "unixtime")
_PER_SECOND = {"": 1.0, "ms": 1e3, "millis": 1e3, "us": 1e6, "ns": 1e9}
TIME_UNITS = {title + unit: count for unit, count in _PER_SECOND.items() for title in _TIME_TITLES}
"""For each title of a time, how many of its units make a second."""
_METRES = {"cm": 0.01, "mm": 0.001, "ft": 0.3048, "feet": 0.3048}
_LENGTH_UNIT = re.compile(rf"[ _(\[]({'|'.join(_METRES)})[)\]]?$")
TITLES = {
    "x": ("x", "posx", "xpos", "xcoord", "coordx", "locationx", "ecoord", "easting", "longitude", "lon"),
    "y": ("y", "posy", "ypos", "ycoord", "coordy", "locationy", "ncoord", "northing", "latitude", "lat"),
    "floor": ("floor", "floorid", "level", "storey"),
    "building": ("building", "buildingid"),
    "zone": ("zone", "room", "roomid"),
    "time": tuple(TIME_UNITS),
    "tag": ("tag", "tagid", "device", "deviceid", "phone", "phoneid", "badge", "person"),
    "scan": ("scan", "scanid", "scanno", "scannumber", "sample", "sampleid", "fingerprint", "fingerprintid"),
}
"""The titles that are taken for each role without being told, likeliest first."""
PLACE_ROLES = ("x", "y", "floor", "building", "zone")
ROOM_TITLES = ("location", "label", "place")
"""These name a room only in a table that has no coordinates."""
_SIGNALS = ("rssi", "rss", "rssidbm", "dbm", "signal", "signalstrength", "signallevel", "strength", "level")
_KINDS = ("", "wifi", "ble", "raw", "mean", "avg", "average", "median", "filtered", "max", "min")
RSSI_TITLES = tuple(title for kind in _KINDS for word in _SIGNALS for title in (kind + word, word + kind))
_OTHER_MEASURES = re.compile(
    r"(tx|measured|ref|reference)(power|rssi)(level)?|rssi(at)?1m|noise(floor|level)?"
    r"|mag(netic|netometer)?(field)?[xyz]|azimuth|heading|orientation|yaw|pitch|roll|lng|long"
)
_FIXED_RADIOS = "anchor bssid ap wap accesspoint router gateway reader proxy node station basestation"
_RADIOS = "mac address addr beacon minor major uuid receiver scanner sensor sender transmitter device"
RADIO_TITLES = (_FIXED_RADIOS.split(), _RADIOS.split(), ["ssid", "name", "id"])
"""The titles of a long table's radios, by rank: surely an anchor; an anchor or a tag; perhaps no radio at all."""
BEACON_TITLES = ("uuid", "major", "minor")
"""Only together do these name an iBeacon."""
_MEANINGFUL = {*ROOM_TITLES, *RSSI_TITLES, *(title for titles in TITLES.values() for title in titles)}


def header_fitness(titles: list[str], given: Iterable[str] = ()) -> float:
    """Rate a line as the header: by the titles that have a meaning, or that the user has `given`, then by its words."""
    meaningful = _MEANINGFUL.union(map(title_key, given))
    known = sum(title_key(title) in meaningful or radio_rank(title) in (0, 1) for title in titles)
    words = sum(bool(re.search(r"[^\W\d]", title)) for title in titles)
    return known + words / (words + 1)


def names_radios(titles: Sequence[str]) -> bool:
    """Whether these are the titles of a long table: one for the RSSI, and one for a radio."""
    return any(title_key(title) in RSSI_TITLES for title in titles) and any(
        radio_rank(title) is not None for title in titles
    )


def radio_rank(title: str) -> int | None:
    """Return which of RADIO_TITLES has the title, as it has "WiFi BSSID" and "beacon_id"."""
    key = re.sub("^(ble|wifi)", "", title_key(title))
    stems = {key, re.sub("(?<=.)(id|name|mac|address|macaddress)$", "", key)}
    return next((rank for rank, titles in enumerate(RADIO_TITLES) if stems.intersection(titles)), None)


def is_other_measure(title: str) -> bool:
    """Whether the title names something whose values may look like RSSI, as a longitude's do."""
    return bool(_OTHER_MEASURES.fullmatch(key := title_key(title))) or key in TITLES["x"] + TITLES["y"]


def metres_per_unit(title: str) -> float:
    return _METRES[unit[1]] if (unit := _LENGTH_UNIT.search(column_key(title))) else 1.0


def title_key(title: str) -> str:
    """Read "Pos X (cm)" as "posx"."""
    return re.sub(r"[\W_]", "", _LENGTH_UNIT.sub("", column_key(title)))
