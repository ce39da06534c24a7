"""HMAC-SHA256 keys, and how a member's follows from its gateway's. hashlib is the one primitive of every build."""

from hashlib import sha256

from rayfix_firmware.radio.packets import SIGNATURE_BYTES, STAMP_BYTES

SECRET_BYTES = 16
ROSTER_NONCE_BYTES = 8


def xor(text: bytes, mask: bytes) -> bytes:
    result = bytearray(text)
    for index in range(len(result)):
        result[index] ^= mask[index]
    return bytes(result)


class Key:
    """`pads` is the secret under each of HMAC's two masks: all that a gateway keeps of each member's key."""

    def __init__(self, pads: bytes) -> None:
        self._size = len(pads) // 2
        self._inner, self._outer = bytearray(b"\x36" * 64), bytearray(b"\x5c" * 64)
        self.load(pads, 0)

    def load(self, pads: bytes, start: int) -> None:
        """Become another key of the same size."""
        size = self._size
        view = memoryview(pads)
        self._inner[:size] = view[start : start + size]
        self._outer[:size] = view[start + size :]

    def digest(self, message: "bytes | memoryview") -> bytes:
        inner = sha256(self._inner)
        inner.update(message)
        outer = sha256(self._outer)
        outer.update(inner.digest())
        return outer.digest()  # type: ignore[no-any-return]

    def derive(self, label: bytes) -> bytes:
        """Return a secret that tells nothing of this key, or of any other label's secret."""
        return self.digest(label)[:SECRET_BYTES]

    def sign(self, message: bytes) -> bytes:
        return message + self.digest(message)[:SIGNATURE_BYTES]

    def verify(self, packet: bytes) -> bool:
        size = len(packet) - SIGNATURE_BYTES
        if size <= 0:
            return False
        expected = self.digest(memoryview(packet)[:size])
        difference = 0
        for index in range(SIGNATURE_BYTES):  # no early exit, whose timing would guide a forger
            difference |= packet[size + index] ^ expected[index]
        return difference == 0


def pads_of(secret: bytes) -> bytes:
    return xor(secret * 2, b"\x36" * len(secret) + b"\x5c" * len(secret))


def key_of(secret: bytes) -> Key:
    return Key(pads_of(secret))


def member_secret(parent: Key, role: int, board: bytes, name: bytes) -> bytes:
    """Derive the secret of one name and one time of flashing, so that a board can claim no other."""
    return parent.derive(b"member" + bytes([role]) + board[:STAMP_BYTES] + name)


def roster_secret(gateway: Key, roster: bytes) -> bytes:
    """Derive the secret of one roster, so that a member which is struck off can read no later one."""
    return gateway.derive(b"roster" + roster[:ROSTER_NONCE_BYTES])


def wrap(secret: bytes, member: Key, roster: bytes) -> bytes:
    """Encrypt a roster's secret for one member, or decrypt it."""
    return xor(secret, member.derive(b"wrap" + roster[:ROSTER_NONCE_BYTES]))
