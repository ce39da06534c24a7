"""Authenticated encryption from HMAC, with the text's own signature as the nonce (the SIV construction)."""

import struct

from rayfix_firmware.radio.keys import SECRET_BYTES, Key, xor

SEAL_BYTES = SECRET_BYTES
_BLOCK_BYTES = 32


def seal(key: Key, plain: bytes) -> bytes:
    nonce = key.derive(b"seal" + plain)
    return nonce + _masked(key, nonce, plain)


def unseal(key: Key, sealed: bytes) -> bytes | None:
    """Return the text, or None if it was changed or sealed with another key."""
    nonce = sealed[:SEAL_BYTES]
    plain = _masked(key, nonce, sealed[SEAL_BYTES:])
    expected = key.derive(b"seal" + plain)
    return plain if len(nonce) == SEAL_BYTES and not sum(xor(nonce, expected)) else None  # sum has no early exit


def _masked(key: Key, nonce: bytes, text: bytes) -> bytes:
    return b"".join(
        xor(text[start : start + _BLOCK_BYTES], key.digest(b"mask" + nonce + struct.pack("<I", start)))
        for start in range(0, len(text), _BLOCK_BYTES)
    )
