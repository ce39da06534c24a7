"""Sorts what a radio hears. Only listed tags leave the board, except as sightings while someone is enrolling."""

import struct

from rayfix_firmware.radio import packets
from rayfix_firmware.radio.identity import MAC, UNKNOWN, is_lasting, is_resolvable, parse_advertisement
from rayfix_firmware.radio.outbox import Outbox
from rayfix_firmware.radio.roster import Roster
from rayfix_firmware.radio.ticks import TICKS_MASK, Timer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rayfix_firmware.radio.neighbours import Neighbours

BATTERY_MS = 60_000
MAX_SIGHTINGS = 16
MAX_SIGHTINGS_BYTES = 135  # as base64, with the anchor's name, they must fit one of the gateway's lines


class Listener:
    def __init__(self) -> None:
        self.outbox = Outbox()
        self.ready = False
        self.heard = 0
        self.enrolling_dbm = 0
        self.neighbours: Neighbours | None = None
        self._roster = Roster()
        self._addresses: dict[int, bytes] = {}  # where each tag known by a beacon identity last sent from
        self._batteries: dict[int, bytes] = {}  # this minute's; emptied once sent
        self._battery_minute = Timer()
        self._sightings: dict[bytes, tuple[int, bytes]] = {}

    def follow(self, roster: Roster) -> None:
        self._roster = roster
        self.ready = True
        self.outbox.clear()  # numbers mean other tags now
        self._addresses.clear()
        self._batteries.clear()
        self._sightings.clear()

    def forget_batteries(self) -> None:
        self._batteries.clear()

    def hear(self, identity: bytes, rssi_dbm: int, at_ms: int) -> None:
        self.heard = (self.heard + 1) & TICKS_MASK
        number = self._roster.numbers.get(identity, UNKNOWN)
        if number != UNKNOWN:
            self.outbox.add(number, rssi_dbm, at_ms)
        if self.enrolling_dbm <= rssi_dbm < 0:
            self._sight(identity, True, b"", number, rssi_dbm)

    def hear_advertisement(self, address: bytes, is_random: int, payload: bytes, rssi_dbm: int, at_ms: int) -> None:
        self.heard = (self.heard + 1) & TICKS_MASK
        numbers = self._roster.numbers
        beacon, millivolts, percent = parse_advertisement(payload)
        tag = numbers.get(MAC + address, UNKNOWN)
        if tag == UNKNOWN and is_resolvable(address, is_random):
            tag = self._roster.resolve(address)
        if tag == UNKNOWN and beacon in numbers:
            tag = numbers[beacon]
            self._addresses[tag] = address
        if tag != UNKNOWN:
            self.outbox.add(tag, rssi_dbm, at_ms)
        elif beacon and self.neighbours:
            self.neighbours.hear(beacon, rssi_dbm)
        if millivolts != UNKNOWN or percent != UNKNOWN:
            self._note_battery(self._owner(address) if tag == UNKNOWN else tag, millivolts, percent)
        if self.enrolling_dbm <= rssi_dbm < 0:
            self._sight(MAC + address, is_lasting(address, is_random), beacon, tag, rssi_dbm)

    def _owner(self, address: bytes) -> int:
        """Telemetry comes in a frame of its own, which has only the address in common with the identity's."""
        for tag, known in self._addresses.items():
            if known == address:
                return tag
        return UNKNOWN

    def _note_battery(self, tag: int, millivolts: int, percent: int) -> None:
        if tag != UNKNOWN and tag not in self._batteries:
            self._batteries[tag] = struct.pack(packets.BATTERY, tag, millivolts, percent)

    def _sight(self, address: bytes, lasts: bool, beacon: bytes, tag: int, rssi_dbm: int) -> None:
        """Keep the strongest few: the tag being enrolled is held next to a reader."""
        sightings, key = self._sightings, address + beacon
        rival = key
        if key not in sightings and len(sightings) >= MAX_SIGHTINGS:
            rival = min(sightings, key=lambda other: sightings[other][0])
        if rival in sightings:
            if sightings[rival][0] >= rssi_dbm:
                return
            del sightings[rival]
        head = struct.pack(packets.SIGHTING, rssi_dbm, tag, lasts, len(address), len(beacon))
        sightings[key] = rssi_dbm, head + key

    def take_extras(self, now_ms: int) -> list[tuple[int, bytes]]:
        """Batches of the battery levels that haven't been sent this minute, of sightings, and of links."""
        batteries = _batches(packets.BATTERIES, list(self._batteries.values()), packets.MAX_BODY_BYTES)
        sightings = _batches(packets.SIGHTINGS, [entry[1] for entry in self._sightings.values()], MAX_SIGHTINGS_BYTES)
        self._batteries = {} if self._battery_minute.every(now_ms, BATTERY_MS) else dict.fromkeys(self._batteries, b"")
        self._sightings.clear()
        return batteries + sightings + (self.neighbours.take(now_ms) if self.neighbours else [])


def _batches(kind: int, records: list[bytes], most_bytes: int) -> list[tuple[int, bytes]]:
    bodies = [b""]
    for record in records:
        if len(bodies[-1]) + len(record) > most_bytes:
            bodies.append(b"")
        bodies[-1] += record
    return [(kind, body) for body in bodies if body]
