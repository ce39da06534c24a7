"""Authenticated encryption from HMAC, with the text's own signature as the nonce (the SIV construction)."""

import struct

from rayfix_firmware.radio.keys import SECRET_BYTES, Key, xor

SEAL_BYTES = SECRET_BYTES
_BLOCK_BYTES = 32


def seal(key: Key, plain: bytes) -> bytes:
    nonce = key.derive(b"seal" + plain)
    return nonce + _masked(key, nonce, plain, 0)


def unseal(key: Key, sealed: bytes) -> bytes | None:
    """Return the text, or None if it was changed or sealed with another key."""
    nonce = sealed[:SEAL_BYTES]
    plain = _masked(key, nonce, sealed, SEAL_BYTES)
    expected = key.derive(b"seal" + plain)
    return plain if len(nonce) == SEAL_BYTES and not sum(xor(nonce, expected)) else None  # sum has no early exit


def _masked(key: Key, nonce: bytes, text: bytes, first: int) -> bytes:
    """Mask the text from `first` on. A full gateway has no room for more copies of a list of tags than these."""
    masked = bytearray(max(len(text) - first, 0))
    for start in range(0, len(masked), _BLOCK_BYTES):
        block = text[first + start : first + start + _BLOCK_BYTES]
        masked[start : start + len(block)] = xor(block, key.digest(b"mask" + nonce + struct.pack("<I", start)))
    return bytes(masked)
