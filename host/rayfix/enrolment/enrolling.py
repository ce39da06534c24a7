"""Adding a tag to a site, and telling a running gateway."""

import json
import logging
import threading
import time
from typing import Any

from rayfix.enrolment.conversation import Conversation
from rayfix.enrolment.roster import access_points, identities_of, listing_version, tag_listing
from rayfix.enrolment.sightings import (
    Glimpse,
    Sighting,
    decode_sightings,
    glimpse_of,
    held_tag,
    summarise,
    with_address,
)
from rayfix.errors import RayfixError
from rayfix.live.session import Session
from rayfix.records import Advertisement, Enrolling, Heartbeat, RadioNews, Record
from rayfix.site import keys
from rayfix.site.loading import load_site
from rayfix.site.lookup import folder_of, secrets_of, tag_named, with_tag
from rayfix.site.names import Names
from rayfix.site.schema import Site
from rayfix.site.steps import edit_site
from rayfix.site.tags import Tag
from rayfix_firmware.gateway.server import LONGEST_RADIO_REQUEST

log = logging.getLogger(__name__)

WEAKEST_DBM = -90
LEAD_IN_S = 3
"""Readers learn of an enrolment with their next heartbeat, and report every two seconds."""
MOST_GLIMPSES = 10_000


class InRange:
    """What a session's readers hear, listed or not. It is held in memory only. Any thread may call it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._lock = threading.Lock()
        self._strongest: dict[tuple[Any, ...], Glimpse] = {}
        session.subscribe(self._take)

    def listen(self, seconds: float) -> None:
        """Start afresh. The first sightings come within LEAD_IN_S."""
        with self._lock:
            self._strongest.clear()
        self._session.ask_radios({"enrol_ms": round(1000 * (seconds + LEAD_IN_S)), "weakest_dbm": WEAKEST_DBM})
        self._session.publish(Enrolling(time.time(), seconds + LEAD_IN_S))

    def sightings(self, anchor: str | None = None) -> list[Sighting]:
        with self._lock:
            return summarise(glimpse for glimpse in self._strongest.values() if anchor in (None, glimpse.anchor))

    def _take(self, records: list[Record]) -> None:
        batches = [record.data for record in records if isinstance(record, RadioNews) and "sightings" in record.data]
        glimpses = [one for news in batches for one in decode_sightings(news["sightings"], news["anchor"])]
        glimpses += [glimpse_of(one) for one in records if isinstance(one, Advertisement) and one.rssi >= WEAKEST_DBM]
        with self._lock:
            for glimpse in glimpses:
                key = glimpse.anchor, glimpse.address, glimpse.beacon
                known = self._strongest.get(key)
                if glimpse.rssi_dbm > known.rssi_dbm if known else len(self._strongest) < MOST_GLIMPSES:
                    self._strongest[key] = glimpse


def site_listing(site: Site) -> dict[str, Any]:
    store = secrets_of(site)
    if not keys.has_site_key(store):
        raise RayfixError(f"{store.path} has no site key: restore it, or start with `rayfix flash SITE --role gateway`")
    return tag_listing(site, keys.site_keys(store).gateway, keys.stored_irks(store), keys.struck_off(store))


def _sendable(listing: dict[str, Any]) -> dict[str, Any]:
    if len(json.dumps(listing)) > LONGEST_RADIO_REQUEST:
        count = len(listing["tags"])
        raise RayfixError(f"{count} tags are too many to send to a running gateway: flash it again instead")
    return listing


def refusal(site: Site) -> str:
    return (
        f"the gateway didn't take the tags of {folder_of(site)}: it was flashed with another site key or before rayfix "
        "0.3, or has no room for them while it runs. Check the folder, or flash it again"
    )


class TagSender:
    """Makes a session's gateways follow a site's tags, and warns if one doesn't."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._seen: set[str] = set()
        self._refusal = ""
        session.subscribe(self._check)

    def send(self, site: Site) -> None:
        """A site that has no readers of ours needs nothing."""
        if keys.has_site_key(secrets_of(site)):
            listing = site_listing(site)
            self._seen, self._refusal = {listing_version(listing)}, refusal(site)
            self._session.ask_radios(_sendable(listing))

    def _check(self, records: list[Record]) -> None:
        for news in (record.data for record in records if isinstance(record, RadioNews)):
            if self._refusal and "roster" in news and news["roster"] not in self._seen:
                self._seen.add(news["roster"])
                log.warning("Warning: %s.", self._refusal)


def update_gateway(gateway: Conversation, site: Site) -> None:
    """Send the site's tags, and wait until the gateway has taken them."""
    if not gateway.has_radios:
        raise RayfixError(
            f"the gateway on {gateway.run.gateway} has no readers: flash it with `rayfix flash SITE --role gateway`, "
            "or `rayfix flash MODEL --site SITE`"
        )
    listing = site_listing(site)
    wanted = listing_version(listing)
    if gateway.ask({})["roster"] != wanted and gateway.ask(_sendable(listing))["roster"] != wanted:
        raise RayfixError(refusal(site))


def slots_warning(heartbeat: Heartbeat, site: Site) -> str | None:
    if not heartbeat.model or len(site.tags) <= heartbeat.slots:
        return None
    return (
        f"the gateway has room for {heartbeat.slots} of the {len(site.tags)} tags at once: "
        f"`rayfix flash MODEL --site {site.folder}` makes room for all"
    )


def unknowable_tags(site: Site) -> list[str]:
    """Return the tags that no reader could recognise, such as a phone that was renamed and so parted from its IRK."""
    if access_points(site):  # they may be tags that scan
        return []
    irks = keys.stored_irks(secrets_of(site))
    return [tag.id for tag in site.tags if not identities_of(tag) and tag.id not in irks]


def look_around(gateway: Conversation, seconds: float, anchor: str | None = None) -> list[Sighting]:
    anchors = gateway.run.legend.anchors
    if anchor is not None:
        if (index := Names(anchors).index(anchor)) < 0:
            raise RayfixError(f"the gateway has no anchor {anchor!r}: use one of {', '.join(anchors)}")
        anchor = anchors[index]
    in_range = InRange(gateway.session)
    in_range.listen(seconds)
    gateway.wait(seconds + LEAD_IN_S)
    if not gateway.ask({})["members"]:
        raise RayfixError("no reader has reached the gateway: power one, or run `rayfix doctor`")
    return in_range.sightings(anchor)


def enrol_sighted(site: Site, name: str, sightings: list[Sighting], address: str | None = None) -> Site:
    """List the radio with this address, or else the one that is held against a reader."""
    tag = tag_named(site, name)
    chosen = with_address(sightings, address) if address else held_tag(sightings, site.tag_ids, tag.id)
    if not chosen.keys:
        raise RayfixError(f"{chosen.label} can't be enrolled: {chosen.warning}")
    site = _save(site, tag.recognised_by(chosen.keys), None)
    log.info("%s is %s, heard by %s at %d dBm.", tag.id, chosen.label, chosen.anchor, chosen.rssi_dbm)
    if chosen.warning:
        log.warning("Warning: %s.", chosen.warning)
    return site


def enrol_irk(site: Site, name: str, irk: str) -> Site:
    tag = tag_named(site, name)
    site = _save(site, tag.recognised_by({}), keys.parse_irk(irk, "that"))
    log.info("%s is listed, and its key is in %s.", tag.id, secrets_of(site).path)
    return site


def _save(site: Site, tag: Tag, irk: bytes | None) -> Site:
    """Whatever had the tag's name before is no longer followed."""
    store, changed = secrets_of(site), with_tag(site, tag)
    irks = {name: key for name, key in keys.stored_irks(store).items() if name != tag.id}
    tag_listing(changed, keys.new_key(), irks | ({tag.id: irk} if irk else {}))  # refuses an identity that is taken
    edit_site(folder_of(site), lambda current: with_tag(current, tag), irks={tag.id: irk.hex() if irk else None})
    return load_site(folder_of(site))
