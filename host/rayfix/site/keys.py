"""A site's keys, the boards that are struck off, and the IRKs of tags whose addresses rotate."""

import base64
import binascii
import re
import secrets
import time
from dataclasses import dataclass

from rayfix.errors import RayfixError
from rayfix.site.secrets import Secrets
from rayfix.site.transaction import locked
from rayfix_firmware.radio import packets
from rayfix_firmware.radio.keys import key_of, member_secret

KEY_BYTES = 32
IRK_BYTES = 16
_STRUCK_OFF = {packets.READER: "struck_off_readers", packets.TAG: "struck_off_tags"}


@dataclass(frozen=True, repr=False)
class SiteKeys:
    """No board holds either. The site key alone wouldn't do, since releases before 0.3 put it on every reader."""

    site: bytes
    host: bytes

    @property
    def gateway(self) -> bytes:
        return key_of(self.host).derive(b"gateway" + self.site)

    def member(self, role: int, name: str, flashed: str) -> bytes:
        """Return the key that signs a member's packets, which its gateway can derive too."""
        return member_secret(key_of(self.gateway), role, bytes.fromhex(flashed), name.encode())

    def update(self, role: int, name: str, flashed: str) -> bytes:
        """Return the key that seals a member's updates, which its gateway can't derive."""
        parent = key_of(key_of(self.host).derive(b"update" + self.site))
        return member_secret(parent, role, bytes.fromhex(flashed), name.encode())


def new_key() -> bytes:
    return secrets.token_bytes(KEY_BYTES)


def has_site_key(store: Secrets) -> bool:
    return store.get("network", "key") is not None


def site_keys(store: Secrets) -> SiteKeys:
    """Return the keys, each of which is made when it is first needed."""
    return SiteKeys(_stored_key(store, "key"), _stored_key(store, "host_key"))


def _stored_key(store: Secrets, name: str) -> bytes:
    text = store.ensure("network", name, lambda: new_key().hex())
    step = "delete the line and flash the gateway and every reader again"
    return bytes.fromhex(_hexadecimal(store, "network", name, text, KEY_BYTES, step))


def _hexadecimal(store: Secrets, section: str, name: str, text: str, size: int, step: str) -> str:
    if not re.fullmatch(f"[0-9a-fA-F]{{{2 * size}}}", text.strip()):
        raise RayfixError(
            f"{store.path}: {name} in [{section}] must be {2 * size} hexadecimal digits: "
            f"restore it from a copy, or {step}"
        )
    return text.strip().lower()


def next_stamp(store: Secrets) -> str:
    """Return the time, for a flash or a striking off. It is later than the last, even if the clock has gone back."""
    with locked(store.path.parent):
        last = store.get("network", "last_stamp") or "00" * packets.STAMP_BYTES
        last = _hexadecimal(store, "network", "last_stamp", last, packets.STAMP_BYTES, "delete the line")
        stamp = max(time.time_ns() // 1_000_000, int(last, 16) + 1).to_bytes(packets.STAMP_BYTES).hex()
        store.set("network", "last_stamp", stamp)
    return stamp


def strike_off(store: Secrets, role: int, name: str) -> None:
    store.set(_STRUCK_OFF[role], name, next_stamp(store))


def struck_off(store: Secrets) -> dict[tuple[int, str], str]:
    """Return, by role and name, the time before which a board must have been flashed to be refused."""
    step = "delete the line and strike it off again"
    return {
        (role, name): _hexadecimal(store, section, name, stamp, packets.STAMP_BYTES, step)
        for role, section in _STRUCK_OFF.items()
        for name, stamp in store.section(section).items()
    }


def parse_irk(text: str, source: str) -> bytes:
    """Read it as Home Assistant does: hexadecimal as it stands, and base64 (Apple's keychain) reversed."""
    text = re.sub(r"^irk:", "", text.strip(), flags=re.IGNORECASE)
    digits = re.sub(r"^0x|[-: ]", "", text)
    if re.fullmatch(f"[0-9a-fA-F]{{{2 * IRK_BYTES}}}", digits):
        return bytes.fromhex(digits)
    try:
        key = base64.b64decode(text, validate=True)[::-1]
    except (binascii.Error, ValueError):
        key = b""
    if len(key) != IRK_BYTES:
        raise RayfixError(f"{source} isn't an IRK: give 32 hexadecimal digits, or 24 characters of base64")
    return key


def stored_irks(store: Secrets) -> dict[str, bytes]:
    """Return each tag's IRK, by its id."""
    return {tag: parse_irk(text, f"{store.path}: {tag} in [irks]") for tag, text in store.section("irks").items()}
