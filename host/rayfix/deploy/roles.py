"""What `rayfix flash` puts on a board for each role, and how it then checks the board."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

from serial import Serial

from rayfix.deploy import confirming, radio_settings
from rayfix.deploy.bundle import firmware_sources
from rayfix.deploy.radio_settings import Prompt
from rayfix.enrolment.enrolling import site_listing
from rayfix.enrolment.readers import reader_identity
from rayfix.enrolment.roster import access_points, anchor_listing, encode_identity, tag_listing
from rayfix.errors import RayfixError
from rayfix.gateway_memory import Radios
from rayfix.site import keys
from rayfix.site.loading import SITE_FILE, load_site
from rayfix.site.lookup import find_site, folder_of, secrets_of, tag_named, with_anchor, with_tag
from rayfix.site.names import Names
from rayfix.site.schema import Site
from rayfix.site.secrets import Secrets
from rayfix.site.steps import edit_site
from rayfix_firmware.radio import packets
from rayfix_firmware.radio.keys import key_of

log = logging.getLogger(__name__)

_HUB = "rayfix_firmware.radio.hub"
_READER = "rayfix_firmware.radio.reader"
_BEACON = "rayfix_firmware.radio.beacon"
_BUILD_BYTES = 8
_RADIOS = {"gateway": ("ble", "xbee"), "reader": ("ble", "xbee"), "tag": ("ble", "wifi")}


@dataclass(frozen=True)
class RadioOptions:
    anchor: str | None = None
    tag: str | None = None
    radio: str | None = None
    link: str | None = None
    """A reader's link, if it isn't the site's."""
    site: Path | None = None
    """For a model: the folder with today's tags and the secrets."""


@dataclass(frozen=True)
class RolePlan:
    entry: str | None
    """The firmware module to launch. None for the gateway's own."""
    modules: tuple[str, ...]
    config: dict[str, Any] = field(repr=False)
    """Goes under config["radio"]. It holds secrets."""
    confirm: Callable[[Serial], str] = field(repr=False)
    """Given the restarted board's port, say that its radios work, or raise RayfixError saying why they don't."""

    @property
    def radios(self) -> Radios:
        """What a gateway needs heap for, on top of the hub's code."""
        tags, anchors = self.config.get("tags", ()), self.config.get("anchors", ())
        access_points, has_links = len(self.config.get("access_points", ())), bool(self.config.get("links"))
        name_bytes = sum(len(name.encode()) for name in [*tags, *anchors])
        readers = len(anchors) - access_points if has_links else 0
        return Radios(name_bytes, len(tags), readers, has_links and access_points > 0, "radio" in self.config)


def plan_site(site: Site, role: str, board: str, options: RadioOptions, ask: Prompt | None = None) -> RolePlan | None:
    """Plan a board with no model. Return None for a gateway that has no way to hear a radio."""
    _check_options(role, options)
    scans = options.radio == "wifi" or (options.radio is None and any(anchor.mac for anchor in site.anchors))
    named, name = site, ""
    if options.anchor:
        named, name = with_anchor(site, options.anchor)
        named = _with_owner(named, name, role, options)
    elif options.tag:
        named, name = _with_tag(site, options.tag, is_beacon=not scans)

    if role == "gateway":
        plan = _gateway(named, named, board, ask)
    elif role == "reader":
        plan = plan_member(named, packets.READER, name, options.radio or "ble", board, options.link, ask=ask)
    elif scans:
        _need_access_points(named)
        plan = plan_member(named, packets.TAG, name, "wifi", board, options.link, ask=ask)
    else:
        plan = _beacon(named, name, board)

    if named != site:  # only now, so that a refusal changes nothing
        _save_board(named, name, role, options)
    if (named.anchors, named.tags) != (site.anchors, site.tags):
        step = "`rayfix enrol SITE` tells the gateway" if options.tag else "give it a place there, or in `rayfix serve`"
        log.info("Added %s to %s: %s.", name, folder_of(site) / SITE_FILE, step)
    return plan


def plan_model(
    trained: Site, model_path: Path, role: str, board: str, options: RadioOptions, ask: Prompt | None = None
) -> RolePlan | None:
    """Plan the radios of a board that runs a model, trained on `trained`. Return None if it is to have none."""
    if role == "reader":
        raise RayfixError("a reader holds no model: use `rayfix flash SITE --role reader --anchor ID`")
    _check_options(role, options)
    if role == "tag":
        return _self_locating_tag(trained, board, options)
    site = load_site(options.site) if options.site else find_site(trained.name, model_path)
    if site is None:
        if options.anchor:
            raise RayfixError("--anchor needs the site's tags and key: add --site DIR")
        if board in radio_settings.WIRELESS_BOARDS and (trained.tags or board != radio_settings.VIRTUAL_BOARD):
            log.warning("This gateway won't listen for readers, as no site with readers was found: add --site DIR.")
        return None
    if untrained := [name for name in site.anchor_ids if name not in trained.anchor_ids]:
        log.warning("The model doesn't know %s: survey and train again to use them.", ", ".join(untrained))
    named = _with_owner(site, with_anchor(site, options.anchor)[1], role, options) if options.anchor else site
    plan = _gateway(named, trained, board, ask)
    if named != site:
        _save_board(named, options.anchor or "", role, options)
    return plan


def _save_board(planned: Site, name: str, role: str, options: RadioOptions) -> None:
    """List the board in the site as that is now: it may have been edited while the user answered a question."""

    def listed(site: Site) -> Site:
        if options.tag:
            return with_tag(site, tag_named(planned, name))
        return _with_owner(*with_anchor(site, name), role, options)

    edit_site(folder_of(planned), listed)


def _with_owner(site: Site, anchor: str, role: str, options: RadioOptions) -> Site:
    """Note that the gateway is this anchor, or that a reader has taken it over."""
    if role == "gateway":
        changes = {"gateway_anchor": anchor, "gateway_radio": options.radio or "ble"}
        return site.model_copy(update={"network": site.network.model_copy(update=changes)})
    if anchor == site.network.gateway_anchor:
        return site.model_copy(update={"network": site.network.model_copy(update={"gateway_anchor": None})})
    return site


def _check_options(role: str, options: RadioOptions) -> None:
    if role not in _RADIOS:
        raise RayfixError(f"there is no role {role!r}: choose gateway, reader or tag")
    if role == "reader" and not options.anchor:
        raise RayfixError("a reader needs a name: add --anchor ID, such as --anchor hall-1")
    if role == "tag" and not options.tag:
        raise RayfixError("a tag needs a name: add --tag ID, such as --tag trolley")
    if options.anchor if role == "tag" else options.tag:
        raise RayfixError("--anchor names a reader or a gateway, and --tag names a tag: remove the other")
    if options.radio not in (None, *_RADIOS[role]):
        raise RayfixError(f"a {role}'s radio is {' or '.join(_RADIOS[role])}, not {options.radio!r}: correct --radio")
    if options.link not in (None, "udp", "espnow", "uart"):
        raise RayfixError(f"there is no link {options.link!r}: choose udp, espnow or uart")
    if role == "gateway" and options.link:
        raise RayfixError("--link is for a reader: set a gateway's links in site.toml's [network]")
    if role == "gateway" and options.radio and not options.anchor:
        raise RayfixError("a gateway with a radio of its own is also an anchor: name it with --anchor ID")


def _gateway(site: Site, served: Site, board: str, ask: Prompt | None) -> RolePlan | None:
    """`served` gives the anchors and the period; `site`, everything that may change without retraining."""
    own = site.network.gateway_anchor
    if site.network.link == "espnow" and own and site.network.gateway_radio == "ble":
        raise RayfixError(
            "scanning for Bluetooth would deafen a gateway to ESP-NOW: "
            "drop --anchor, and any gateway_anchor in site.toml"
        )
    wired = site.network.link == "uart" or site.network.gateway_uarts
    if board not in radio_settings.WIRELESS_BOARDS and not wired and not own:
        log.warning("A %s has no Wi-Fi, so it takes readings only from its host.", board)
        return None
    store = secrets_of(site)
    site_keys, flashed = keys.site_keys(store), keys.next_stamp(store)
    links = radio_settings.gateway_links(site.network, site_keys.site, board)
    config = _hub_config(site, served, site_keys, flashed) | site_listing(site) | {"links": links}
    if own:
        index = Names(served.anchor_ids).index(own)
        if index < 0:
            raise RayfixError(f"the model has no anchor {own!r}: use one of {', '.join(served.anchor_ids)}")
        radio = radio_settings.radio(site.network.gateway_radio, site.network, board, links)
        config |= _identity(site_keys, packets.READER, served.anchor_ids[index], flashed) | {"radio": radio}
    return _finish(None, config, board, store, ask)


def _self_locating_tag(trained: Site, board: str, options: RadioOptions) -> RolePlan:
    if options.radio == "ble":
        raise RayfixError("a beacon holds no model: use `rayfix flash SITE --role tag --tag ID`")
    site = load_site(options.site) if options.site else trained
    _need_access_points(site)
    tag = tag_named(site, options.tag or "")
    own_keys, flashed = keys.SiteKeys(keys.new_key(), keys.new_key()), bytes(packets.STAMP_BYTES).hex()
    config = _hub_config(site, trained, own_keys, flashed) | _identity(own_keys, packets.TAG, tag.id, flashed)
    config |= tag_listing(site.model_copy(update={"tags": (tag,)}), own_keys.gateway, {})
    config |= {"links": [], "radio": radio_settings.radio("wifi", site.network, board)}
    return RolePlan(None, (_HUB,), config, lambda port: confirming.confirm_gateway(port, config, None))


def _hub_config(site: Site, served: Site, site_keys: keys.SiteKeys, flashed: str) -> dict[str, Any]:
    config = {"key": site_keys.gateway.hex(), "flashed": flashed, "firmware": version("rayfix")}
    return config | anchor_listing(site, served.anchor_ids, site_keys.gateway) | {"period_ms": served.period_ms}


def plan_member(
    site: Site,
    role: int,
    name: str,
    radio_kind: str,
    board: str,
    link_kind: str | None,
    flashed: str | None = None,
    ask: Prompt | None = None,
) -> RolePlan:
    """Plan a reader or a reporting tag. An update gives the time that it was `flashed`, and so keeps its keys."""
    radio_settings.check_radio(radio_kind, board)
    own_link = None if link_kind == site.network.link and not flashed else link_kind
    kind = own_link or site.network.link
    if kind != site.network.link and not (kind == "uart" and site.network.gateway_uarts):
        raise RayfixError(f"the gateway doesn't listen on {kind}: set link or gateway_uarts in site.toml's [network]")
    store = secrets_of(site)
    site_keys = keys.site_keys(store)
    link = radio_settings.member_link(kind, site.network, site_keys.site, board)
    radio = radio_settings.radio(radio_kind, site.network, board, [link])
    flashed = flashed or keys.next_stamp(store)
    update_key = site_keys.update(role, name, flashed)
    config = _identity(site_keys, role, name, flashed) | {"update_key": update_key.hex(), "firmware": version("rayfix")}
    config |= {"board": board, "radio": radio, "links": [link], "own_link": own_link}
    if radio_kind == "ble" and site.network.advertise:
        config["identity"] = reader_identity(site_keys.site, name).hex()
    plan = _finish(_READER, config, board, store, ask)
    config["route_ms"] = radio_settings.WIFI_ROUTE_MS if "wifi" in config else radio_settings.ROUTE_MS
    everything = json.dumps([firmware_sources([_READER]), config], sort_keys=True)
    config["build"] = key_of(update_key).derive(b"build" + everything.encode())[:_BUILD_BYTES].hex()
    return plan


def _identity(site_keys: keys.SiteKeys, role: int, name: str, flashed: str) -> dict[str, Any]:
    return {"role": role, "name": name, "flashed": flashed, "member_key": site_keys.member(role, name, flashed).hex()}


def _finish(entry: str | None, config: dict[str, Any], board: str, store: Secrets, ask: Prompt | None) -> RolePlan:
    radio_settings.check_uarts(config["links"] + ([config["radio"]] if "radio" in config else []), board)
    account = None
    if board != radio_settings.VIRTUAL_BOARD and any(link["kind"] == "udp" for link in config["links"]):
        account = confirming.WifiAccount(store, is_new=store.get("wifi", "password") is None)
        config["wifi"] = radio_settings.wifi(store, ask)
    confirm = confirming.confirm_member if entry else confirming.confirm_gateway
    return RolePlan(entry, () if entry else (_HUB,), config, lambda port: confirm(port, config, account))


def _with_tag(site: Site, name: str, is_beacon: bool) -> tuple[Site, str]:
    tag = tag_named(site, name)
    if is_beacon and not tag.ibeacon:
        tag = tag.model_copy(update={"ibeacon": f"{uuid4()}-1-1"})
    return with_tag(site, tag), tag.id


def _beacon(site: Site, name: str, board: str) -> RolePlan:
    radio_settings.check_radio("ble", board)
    tag = tag_named(site, name)
    identity = encode_identity("ibeacon", tag.ibeacon or "")
    config = {"name": tag.id, "identity": identity.hex(), "firmware": version("rayfix")}
    return RolePlan(_BEACON, (), config, lambda port: confirming.confirm_member(port, config, None))


def _need_access_points(site: Site) -> None:
    if not access_points(site):
        raise RayfixError('no anchor is an access point: give each its BSSID in site.toml, as mac = "a4:2b:b0:..."')
