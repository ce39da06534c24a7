"""What readers advertise, so that they are heard as each other's links and never taken for tags."""

import base64
import hashlib
import struct
from collections.abc import Iterable, Mapping
from uuid import UUID

from rayfix.records import Link, RadioNews
from rayfix.site.names import mac_key
from rayfix_firmware.radio import identity, packets

MARK = b"rayfixreader"
"""The start of the iBeacon UUID of every reader. The rest of it is its site's, and major and minor are its code."""
_OWN_UUID = str(UUID(bytes=MARK.ljust(16)))[:28]
_ESPRESENSE_UUID = "e5ca1ade-f007-ba11-"


def reader_identity(site_key: bytes, anchor: str) -> bytes:
    return identity.IBEACON + MARK + hashlib.sha256(b"reader" + site_key).digest()[:4] + _code(anchor)


def _code(anchor: str) -> bytes:
    return hashlib.sha256(anchor.encode()).digest()[: packets.CODE_BYTES]


def is_reader_beacon(name: str) -> bool:
    """Whether it spells the iBeacon identity of a reader or an ESPresense node, of any site."""
    return name.lower().removeprefix("ibeacon:").startswith((_OWN_UUID, _ESPRESENSE_UUID))


class Readers:
    """Tells which anchor a radio is."""

    def __init__(self, anchors: Iterable[str], addresses: Mapping[str, str] | None = None) -> None:
        """`addresses` is as `Site.anchor_addresses`."""
        self._codes = {_code(anchor): anchor for anchor in anchors}
        self._names = {mac_key(anchor): anchor for anchor in self._codes.values()} | dict(addresses or {})
        self._numbers = {"-{}-{}".format(*struct.unpack(">HH", code)): one for code, one in self._codes.items()}

    def anchor(self, *names: str) -> str | None:
        """Return the anchor that has one of these as its id, its address or its beacon's identity."""
        for name in names:
            beacon = name.lower().removeprefix("ibeacon:")
            if (
                found := self._numbers.get(beacon[36:])
                if beacon.startswith(_OWN_UUID)
                else self._names.get(mac_key(name))
            ):
                return found
        return None

    def links(self, news: RadioNews) -> list[Link]:
        """Return those that a reader has reported through its gateway."""
        body = base64.b64decode(news.data.get("links", ""))
        heard = struct.iter_unpack(packets.LINK, body[: len(body) - len(body) % struct.calcsize(packets.LINK)])
        return [
            Link(news.time, self._codes[code], news.data["anchor"], total_dbm / count, count)
            for code, total_dbm, count in heard
            if code in self._codes and count
        ]
