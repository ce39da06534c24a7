"""Tell which tag sent an advertisement, as a reader does."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from rayfix.enrolment.roster import decode_identity, roster_entries
from rayfix.records import Battery
from rayfix.site.tags import Tag
from rayfix_firmware.radio.identity import EDDYSTONE, IBEACON, IRK, MAC, UNKNOWN, is_resolvable, parse_advertisement
from rayfix_firmware.radio.listener import BATTERY_MS
from rayfix_firmware.radio.roster import Roster, encode_roster


class _HostRoster(Roster):
    """The firmware's roster, with AES from a library that CPython has."""

    def __init__(self, encoded: bytes) -> None:
        super().__init__(encoded)
        self._ciphers = {key: Cipher(algorithms.AES(key), modes.ECB()).encryptor() for _, key in self._irks}

    def _encrypt(self, key: bytes, block: bytes) -> bytes:
        return self._ciphers[key].update(block)


class Recogniser:
    def __init__(self, tags: Sequence[Tag], irks: Mapping[str, bytes]) -> None:
        self._ids = [tag.id for tag in tags]
        entries = roster_entries(tags, irks)
        self._roster = _HostRoster(encode_roster(entries))
        self.addresses = {one[1:]: self._ids[number] for number, one in entries if one[:1] == MAC}
        self.beacons = {one[1:]: self._ids[number] for number, one in entries if one[:1] in (IBEACON, EDDYSTONE)}
        """Tags' ids, by the bytes that their advertisements hold."""
        self.has_irks = any(one[:1] == IRK for _, one in entries)
        self._last_address: dict[str, bytes] = {}
        self._owners: dict[bytes, str] = {}
        self._battery_at: dict[str, float] = {}

    def tag_at(self, address: bytes) -> str | None:
        """Return the tag that has this address, or whose IRK made it."""
        # Scanners seldom tell an address's type. A public one passes for an IRK's once in 16 million.
        if address in self.addresses or not (address and is_resolvable(address, True)):
            return self.addresses.get(address)
        return None if (number := self._roster.resolve(address)) == UNKNOWN else self._ids[number]

    def read(self, address: bytes, payload: bytes, now: float, tag: str | None = None) -> tuple[str, list[Battery]]:
        """Return the listed tag's id, or else any id that the sender could be listed by, and any battery that is due.

        Give `tag` if the scanner has recognised it.
        """
        beacon, millivolts, percent = parse_advertisement(payload)
        tag = tag or self.tag_at(address) or self.beacons.get(beacon[1:])
        if tag and address and self._last_address.get(tag) != address:
            self._owners.pop(self._last_address.get(tag, b""), None)
            self._last_address[tag], self._owners[address] = address, tag
        # Telemetry comes in a frame of its own, which has only the address in common with the identity's.
        owner, batteries = tag or self._owners.get(address), []
        has_battery = millivolts != UNKNOWN or percent != UNKNOWN
        if owner and has_battery and abs(now - self._battery_at.get(owner, 0)) >= BATTERY_MS / 1000:
            self._battery_at[owner] = now
            batteries = [Battery(now, owner, _known(millivolts), _known(percent))]
        return tag or (_spell(beacon) if beacon else "" if owner else address.hex(":")), batteries


def _known(value: int) -> int | None:
    return None if value == UNKNOWN else value


@lru_cache(maxsize=1024)
def _spell(beacon: bytes) -> str:
    return decode_identity(beacon)[1]
