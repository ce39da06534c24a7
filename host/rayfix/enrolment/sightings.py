"""The radios in range while someone is enrolling, and which of them is being held next to a reader."""

import base64
import contextlib
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rayfix.enrolment.readers import is_reader_beacon
from rayfix.enrolment.roster import decode_identity
from rayfix.errors import RayfixError
from rayfix.records import Advertisement
from rayfix.site.names import mac_key
from rayfix_firmware.radio import packets
from rayfix_firmware.radio.identity import MAC, UNKNOWN, is_lasting, is_resolvable, parse_advertisement

HELD_DBM = -55
MARGIN_DB = 10

Identity = tuple[str, str]
"""A key of [[tags]], and its value."""


class Glimpse(NamedTuple):
    anchor: str
    address: Identity
    lasts: bool
    beacon: Identity | None
    tag_number: int
    rssi_dbm: int
    name: str | None = None


@dataclass(frozen=True)
class Sighting:
    keys: dict[str, str]
    """What to write in [[tags]]. Empty for a radio that only an IRK can follow."""
    rssi_dbm: int
    anchor: str
    address: str
    label: str
    warning: str | None
    tag_number: int | None
    """Its place in the gateway's list, if it is a listed tag."""

    def tag(self, tag_ids: Sequence[str]) -> str | None:
        return tag_ids[self.tag_number] if self.tag_number is not None and self.tag_number < len(tag_ids) else None

    def describe(self, tag_ids: Sequence[str]) -> str:
        listed = self.tag(tag_ids)
        remark = f"tag {listed}" if listed else self.warning
        return f"{self.rssi_dbm} dBm at {self.anchor}: {self.label}" + (f" ({remark})" if remark else "")


def decode_sightings(text: str, anchor: str = "") -> list[Glimpse]:
    body, start, glimpses = base64.b64decode(text), 0, []
    with contextlib.suppress(struct.error, ValueError):  # the end, or something that a later firmware sends
        while True:
            rssi_dbm, tag, lasts, address_bytes, beacon_bytes = struct.unpack_from(packets.SIGHTING, body, start)
            middle = start + packets.SIGHTING_BYTES + address_bytes
            address = decode_identity(body[start + packets.SIGHTING_BYTES : middle])
            start = middle + beacon_bytes
            beacon = decode_identity(body[middle:start]) if beacon_bytes else None
            if tag >= 0 or not (beacon and is_reader_beacon(beacon[1])):
                glimpses.append(Glimpse(anchor, address, bool(lasts), beacon, tag, rssi_dbm))
    return glimpses


def glimpse_of(heard: Advertisement) -> Glimpse:
    """An address of unknown type is taken to last unless it looks like a phone's."""
    beacon, address = parse_advertisement(heard.payload)[0], heard.address
    lasts = not is_resolvable(address, True) if heard.is_random is None else is_lasting(address, heard.is_random)
    identity = decode_identity(beacon) if beacon else None
    return Glimpse(heard.anchor, decode_identity(MAC + address), lasts, identity, UNKNOWN, heard.rssi, heard.name)


def summarise(glimpses: Iterable[Glimpse]) -> list[Sighting]:
    """Return one sighting for each address, the strongest first."""
    by_address: dict[Identity, list[Glimpse]] = {}
    senders: dict[Identity, set[Identity]] = {}
    for glimpse in sorted(glimpses, key=lambda glimpse: -glimpse.rssi_dbm):
        by_address.setdefault(glimpse.address, []).append(glimpse)
        if glimpse.beacon:
            senders.setdefault(glimpse.beacon, set()).add(glimpse.address)
    return [_sighting(group, senders) for group in by_address.values()]


def _sighting(glimpses: list[Glimpse], senders: dict[Identity, set[Identity]]) -> Sighting:
    """A lasting address is preferred: a beacon identity may prove to be shared when the next beacon is unboxed."""
    best = glimpses[0]
    beacon = next((glimpse.beacon for glimpse in glimpses if glimpse.beacon), None)
    sharing = len(senders[beacon]) if beacon else 0
    identity = best.address if best.lasts else beacon if sharing == 1 else None
    warning = None
    if beacon and sharing > 1:
        remedy = "this one is told apart by its address" if best.lasts else "give each its own in the maker's app"
        warning = f"{sharing} beacons share the identity {beacon[1]}, as they often do from the factory: {remedy}"
    elif identity is None:
        warning = "its address rotates, as a phone's does: enrol it with --irk"
    label = " ".join([*best.address, *(beacon or ())])
    if name := next((glimpse.name for glimpse in glimpses if glimpse.name), None):
        label = f"{name}, {label}"
    number = max(glimpse.tag_number for glimpse in glimpses)
    keys = dict([identity]) if identity else {}
    return Sighting(keys, best.rssi_dbm, best.anchor, best.address[1], label, warning, None if number < 0 else number)


def with_address(sightings: Sequence[Sighting], address: str) -> Sighting:
    for sighting in sightings:
        if mac_key(sighting.address) == mac_key(address.strip().lower()):
            return sighting
    raise RayfixError(f"{address} wasn't heard: switch it on, and bring it within a few metres of a reader")


def held_tag(sightings: Sequence[Sighting], tag_ids: Sequence[str], tag: str) -> Sighting:
    """Return the radio that is plainly the nearest. Rather than enrol a bystander's, refuse."""
    near = [sighting for sighting in sightings if sighting.rssi_dbm >= HELD_DBM]
    if not near:
        raise RayfixError(
            f"nothing was heard at {HELD_DBM} dBm or more: switch the tag on and hold it against a reader, "
            "or name it with --address"
        )
    # Whoever holds the tag has a phone in their pocket, which is no rival.
    rivals = [sighting for sighting in sightings if sighting.keys and sighting.rssi_dbm > near[0].rssi_dbm - MARGIN_DB]
    if not rivals or rivals[0] not in near:
        raise RayfixError(f"the nearest radio, {near[0].label}, can't be enrolled: {near[0].warning}")
    free = [sighting for sighting in rivals if sighting.tag(tag_ids) in (None, tag)]
    if not free:
        raise RayfixError(
            f"the nearest radio, {rivals[0].label}, is already known as {rivals[0].tag(tag_ids)!r}. If it is "
            "another beacon with the same factory identity, name it with --address"
        )
    if len(free) > 1 or free[0] is not rivals[0]:
        heard = "; ".join(f"{one.label} at {one.rssi_dbm} dBm by {one.anchor}" for one in rivals[:4])
        raise RayfixError(
            f"several radios are near ({heard}): move the others away, or choose with --anchor or --address"
        )
    return free[0]
