"""The list of tags as the gateway takes it: their names, and their identities sealed for the readers."""

import base64
import contextlib
import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from rayfix.errors import RayfixError
from rayfix.site.schema import Site
from rayfix.site.tags import Tag, spell_eddystone, spell_ibeacon, spell_mac
from rayfix_firmware.radio import identity
from rayfix_firmware.radio.keys import ROSTER_NONCE_BYTES, key_of, roster_secret
from rayfix_firmware.radio.packets import VERSION_BYTES
from rayfix_firmware.radio.roster import encode_roster
from rayfix_firmware.radio.sealing import seal

KINDS = {"mac": identity.MAC, "ibeacon": identity.IBEACON, "eddystone": identity.EDDYSTONE, "xbee": identity.XBEE}
_NAMES_DIGEST = b"\x00"  # matches no radio; with it, a renaming or a striking off changes the roster's version


def encode_identity(kind: str, text: str) -> bytes:
    """Turn a key of [[tags]] into the bytes that the radio sends."""
    if kind == "ibeacon":
        uuid, major, minor = text.rsplit("-", 2)
        text = f"{uuid}{int(major):04x}{int(minor):04x}"
    return KINDS[kind] + bytes.fromhex(text.replace("-", "").replace(":", ""))


def decode_identity(encoded: bytes) -> tuple[str, str]:
    """Undo `encode_identity`. Raises ValueError for bytes that are no identity."""
    kind = {code: kind for kind, code in KINDS.items()}.get(encoded[:1])
    if kind is None:
        raise ValueError("unknown kind of identity")
    body = encoded[1:]
    text = body.hex()
    if kind == "ibeacon" and len(body) == 20:
        text = f"{body[:16].hex()}-{int.from_bytes(body[16:18])}-{int.from_bytes(body[18:])}"
    return kind, Tag.model_validate({"id": kind, kind: text}).identities[kind]


def identities_of(tag: Tag) -> dict[str, str]:
    """A tag that gives no identity, but whose id is one, is known by that."""
    found = tag.identities
    if not found:
        for kind, spell in (("mac", spell_mac), ("ibeacon", spell_ibeacon), ("eddystone", spell_eddystone)):
            with contextlib.suppress(ValueError):
                found[kind] = spell(tag.id)
    return found


def access_points(site: Site) -> dict[str, bytes]:
    """Return the BSSID of each anchor that could be an access point, by its id."""
    found = {}
    for anchor in site.anchors:
        with contextlib.suppress(ValueError):
            found[anchor.id] = encode_identity("mac", spell_mac(anchor.mac or anchor.id))[1:]
    return found


def roster_entries(tags: Sequence[Tag], irks: Mapping[str, bytes]) -> list[tuple[int, bytes]]:
    """Return each identity, after its tag's number."""
    owners: dict[bytes, int] = {}
    for number, tag in enumerate(tags):
        ways = {kind: encode_identity(kind, text) for kind, text in identities_of(tag).items()}
        if tag.id in irks:
            ways["IRK"] = identity.IRK + irks[tag.id]
        for kind, encoded in ways.items():
            if owners.setdefault(encoded, number) != number:
                raise RayfixError(
                    f"tags {tags[owners[encoded]].id!r} and {tag.id!r} have the same {kind}, so no reader could "
                    "tell them apart: enrol each again with `rayfix enrol SITE TAG`"
                )
    return [(number, encoded) for encoded, number in owners.items()]


def tag_listing(
    site: Site, key: bytes, irks: Mapping[str, bytes], struck_off: Mapping[tuple[int, str], str] | None = None
) -> dict[str, Any]:
    """`key` is the gateway's."""
    entries = roster_entries(site.tags, irks)
    names = {
        "tags": list(site.tag_ids),
        "struck_off": sorted([*name, stamp] for name, stamp in (struck_off or {}).items()),
    }
    entries.append((0, _NAMES_DIGEST + hashlib.sha256(json.dumps(names).encode()).digest()[:8]))
    return {**names, "roster": _seal(entries, key)}


def anchor_listing(site: Site, anchors: Sequence[str], key: bytes) -> dict[str, Any]:
    """`anchors` are the gateway's, in its order: the site's, or those that its model was trained with."""
    bssids = access_points(site)
    entries = [(number, identity.ACCESS_POINT + bssids[name]) for number, name in enumerate(anchors) if name in bssids]
    silent = {anchor.id for anchor in site.anchors if anchor.mac}  # they send no heartbeats
    return {
        "anchors": list(anchors),
        "access_points": [number for number, name in enumerate(anchors) if name in silent],
        "scanning_roster": _seal(entries, key),
    }


def _seal(entries: list[tuple[int, bytes]], key: bytes) -> str:
    """Encrypt a roster under a secret of its own, and sign it for the gateway."""
    gateway, plain = key_of(key), encode_roster(entries)
    nonce = gateway.derive(b"nonce" + plain)[:ROSTER_NONCE_BYTES]
    return base64.b64encode(gateway.sign(nonce + seal(key_of(roster_secret(gateway, nonce)), plain))).decode()


def listing_version(listing: Mapping[str, Any]) -> str:
    return base64.b64decode(listing["roster"])[:VERSION_BYTES].hex()
