"""Tell which tag sent an advertisement, as a reader does."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from rayfix.enrolment.roster import decode_identity, roster_entries
from rayfix.records import Battery
from rayfix.site.tags import Tag
from rayfix_firmware.radio.identity import MAC, UNKNOWN, is_resolvable, parse_advertisement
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
        self._roster = _HostRoster(encode_roster(roster_entries(tags, irks)))
        self._addresses: dict[str, bytes] = {}
        self._battery_at: dict[str, float] = {}

    def read(self, address: bytes, payload: bytes, now: float) -> tuple[str, list[Battery]]:
        """Return the listed tag's id, or else an id that the sender could be listed by, and any battery that is due."""
        numbers = self._roster.numbers
        beacon, millivolts, percent = parse_advertisement(payload)
        number = numbers.get(MAC + address, UNKNOWN)
        # Scanners seldom tell an address's type. A public one passes for an IRK's once in 16 million.
        if number == UNKNOWN and address and is_resolvable(address, True):
            number = self._roster.resolve(address)
        if number == UNKNOWN and beacon in numbers:
            number = numbers[beacon]
            if address:
                self._addresses[self._ids[number]] = address
        tag = None if number == UNKNOWN else self._ids[number]
        batteries = []
        if millivolts != UNKNOWN or percent != UNKNOWN:
            # Telemetry comes in a frame of its own, which has only the address in common with the identity's.
            owner = tag or next((one for one, known in self._addresses.items() if known == address), None)
            if owner and abs(now - self._battery_at.get(owner, 0)) >= BATTERY_MS / 1000:
                self._battery_at[owner] = now
                batteries = [Battery(now, owner, _known(millivolts), _known(percent))]
        return tag or (_spell(beacon) if beacon else address.hex(":")), batteries


def _known(value: int) -> int | None:
    return None if value == UNKNOWN else value


@lru_cache(maxsize=1024)
def _spell(beacon: bytes) -> str:
    return decode_identity(beacon)[1]
