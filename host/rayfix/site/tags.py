"""A tag to follow, and how the radios recognise it. Each identity is kept in one spelling, however it was typed."""

import re
from collections.abc import Mapping
from typing import Annotated, Any
from uuid import UUID

from pydantic import AfterValidator, model_validator

from rayfix.site.fields import Name, Placed

_IDENTITIES = {"mac", "ibeacon", "eddystone", "xbee"}
_IBEACON = re.compile(r"(?:ibeacon:)?([0-9a-f-]{32,36})[-:_/, ]+(\d{1,5})[-:_/, ]+(\d{1,5})")


def _hex_bytes(text: str, sizes: tuple[int, ...], expected: str) -> bytes:
    digits = re.sub(r"0x|[-:._ ]", "", text.lower())
    if not re.fullmatch(r"[0-9a-f]*", digits) or len(digits) not in [2 * size for size in sizes]:
        raise ValueError(f"{text!r} isn't {expected}")
    return bytes.fromhex(digits)


def spell_mac(text: str) -> str:
    return _hex_bytes(text, (6,), "a MAC address, such as c3:00:00:12:34:56").hex(":")


def spell_ibeacon(text: str) -> str:
    found = _IBEACON.fullmatch(text.strip().lower())
    if not found or len(found[1].replace("-", "")) != 32 or max(int(found[2]), int(found[3])) > 0xFFFF:
        raise ValueError(f"{text!r} isn't UUID-MAJOR-MINOR, with a major and a minor from 0 to 65535")
    return f"{UUID(found[1])}-{int(found[2])}-{int(found[3])}"


def spell_eddystone(text: str) -> str:
    uid = _hex_bytes(text, (16,), "NAMESPACE-INSTANCE, of 20 and 12 hexadecimal digits")
    return f"{uid[:10].hex()}-{uid[10:].hex()}"


def spell_xbee(text: str) -> str:
    return _hex_bytes(text, (8, 2), "an XBee's address: SH and SL as 16 hexadecimal digits, or MY as 4").hex()


Mac = Annotated[str, AfterValidator(spell_mac)]


class Tag(Placed):
    """One with a place stays there, and so shows the anchors' gains."""

    groups: tuple[Name, ...] = ()
    home: Name | None = None
    mac: Mac | None = None
    ibeacon: Annotated[str, AfterValidator(spell_ibeacon)] | None = None
    eddystone: Annotated[str, AfterValidator(spell_eddystone)] | None = None
    xbee: Annotated[str, AfterValidator(spell_xbee)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _no_secret(cls, data: Any) -> Any:
        if isinstance(data, dict) and "irk" in data:
            raise ValueError("an IRK is a secret: remove it here, and give it to `rayfix enrol SITE TAG --irk`")
        return data

    @property
    def identities(self) -> dict[str, str]:
        """Return the ways in which it is recognised, by their keys in site.toml."""
        return self.model_dump(include=_IDENTITIES, exclude_none=True)

    def recognised_by(self, keys: Mapping[str, str]) -> "Tag":
        """Return the same tag with these identities in place of its own, as when it gets a new radio."""
        return Tag.model_validate(self.model_dump(exclude=_IDENTITIES) | dict(keys))
