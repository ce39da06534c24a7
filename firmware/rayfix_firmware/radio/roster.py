"""The radios that a member listens for. The gateway hands the list out, so members never need reflashing."""

import struct

from rayfix_firmware.radio.identity import IRK, UNKNOWN

_ENTRY = "<HB"  # the tag's or anchor's number, and the length of the identity that follows
_ENTRY_BYTES = struct.calcsize(_ENTRY)
_REMEMBERED_ADDRESSES = 128
_AES_ECB = 1


def encode_roster(entries: list[tuple[int, bytes]]) -> bytes:
    return b"".join(struct.pack(_ENTRY, number, len(identity)) + identity for number, identity in entries)


class Roster:
    def __init__(self, encoded: bytes = b"") -> None:
        self.numbers: dict[bytes, int] = {}
        self._irks: list[tuple[int, bytes]] = []
        self._recent: dict[bytes, int] = {}
        self._older: dict[bytes, int] = {}
        start = 0
        while start + _ENTRY_BYTES <= len(encoded):
            number, length = struct.unpack_from(_ENTRY, encoded, start)
            start += _ENTRY_BYTES + length
            identity = encoded[start - length : start]
            if identity.startswith(IRK) and len(identity) == 17:
                self._irks.append((number, identity[1:]))
            else:
                self.numbers[identity] = number

    def resolve(self, address: bytes) -> int:
        """The tag whose IRK made this rotating address, or UNKNOWN. Hits and misses are both remembered."""
        if not self._irks:
            return UNKNOWN
        number = self._recent.get(address)
        if number is None:
            number = self._older.get(address)
            if number is None:
                number = self._try_keys(address)
            if len(self._recent) >= _REMEMBERED_ADDRESSES:
                self._older, self._recent = self._recent, {}
            self._recent[address] = number
        return number

    def _try_keys(self, address: bytes) -> int:
        block = bytes(13) + address[:3]
        for number, key in self._irks:
            if self._encrypt(key, block)[13:] == address[3:]:
                return number
        return UNKNOWN

    def _encrypt(self, key: bytes, block: bytes) -> bytes:
        import cryptolib

        encrypted: bytes = cryptolib.aes(key, _AES_ECB).encrypt(block)
        return encrypted
