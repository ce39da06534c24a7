"""The site key, which signs every packet, and the IRKs of tags whose addresses rotate."""

import base64
import binascii
import re
import secrets

from rayfix.errors import RayfixError
from rayfix.site.secrets import Secrets

KEY_BYTES = 32
IRK_BYTES = 16


def new_key() -> bytes:
    return secrets.token_bytes(KEY_BYTES)


def has_site_key(store: Secrets) -> bool:
    return store.get("network", "key") is not None


def site_key(store: Secrets) -> bytes:
    """Return the key, which is made when it is first needed."""
    text = store.ensure("network", "key", lambda: new_key().hex()).strip()
    if not re.fullmatch(f"[0-9a-fA-F]{{{2 * KEY_BYTES}}}", text):
        raise RayfixError(
            f"{store.path}: key in [network] must be {2 * KEY_BYTES} hexadecimal digits: restore it from a copy, "
            "or delete the line and flash the gateway and every reader again"
        )
    return bytes.fromhex(text)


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
