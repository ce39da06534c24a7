"""The health of a gateway and of each of its readers."""

from collections.abc import Iterator
from enum import StrEnum
from importlib.metadata import version
from itertools import takewhile
from typing import Any, NamedTuple

from rayfix.deploy.confirming import find_trouble
from rayfix.doctor.figures import decode_status, duration
from rayfix.enrolment.conversation import Conversation
from rayfix.enrolment.enrolling import site_listing, slots_warning, unknowable_tags
from rayfix.enrolment.roster import listing_version
from rayfix.gateway import news
from rayfix.site.schema import Site
from rayfix_firmware.radio import packets

SETTLING_S = 6
"""How long after a gateway's start its readers may need to find it."""
WITHOUT_UPDATES = ("0.1.", "0.2.")
"""Such firmware takes neither an update nor a list of tags from this host."""


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    PROBLEM = "PROBLEM"


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str


def check_firmware(subject: str, firmware: str, step: str = "flash it again") -> Iterator[Finding]:
    if firmware != version("rayfix"):
        yield Finding(Level.NOTE, subject, f"has firmware {firmware}: {step} to get {version('rayfix')}")


def check_gateway(gateway: Conversation, site: Site | None) -> Iterator[Finding]:
    beat = gateway.heartbeat
    facts = [f"firmware {beat.firmware} on {beat.runtime}", f"model {beat.model}" if beat.model else "no model"]
    facts += [f"{beat.free_bytes >> 10:,} KB free"] if beat.free_bytes else []
    yield Finding(Level.OK, "gateway", ", ".join([*facts, f"up {duration(beat.uptime_s)}"]))
    yield from check_firmware("gateway", beat.firmware)
    if beat.drops:
        yield Finding(Level.NOTE, "dropped", ", ".join(f"{cause} {count:,}" for cause, count in beat.drops.items()))
    if beat.drops.get("forged"):
        yield Finding(Level.NOTE, "forged", "a reader flashed before rayfix 0.3, or with other keys, needs USB again")
    if not gateway.has_radios:
        yield Finding(Level.NOTE, "readers", "none: this gateway takes readings only from its host")
        return
    if "wifi" in beat.facts:
        trouble = find_trouble({"wifi": beat.facts["wifi"]})
        level, text = (Level.PROBLEM, trouble.message) if trouble else (Level.OK, beat.facts["address"])
        yield Finding(level, "Wi-Fi", text)
    if "self_locating" in beat.facts:
        site = None  # it has a list of its own, of one tag
    gateway.wait(SETTLING_S - beat.uptime_s)
    yield from _check_members(gateway, site)
    if site:
        yield from _check_site(gateway, site)


def ask_for_report(gateway: Conversation) -> list[dict[str, Any]]:
    gateway.ask({"report": True})
    return list(takewhile(lambda item: "reported" not in item, gateway.news()))


def _check_members(gateway: Conversation, site: Site | None) -> Iterator[Finding]:
    items = ask_for_report(gateway)
    members = {tuple(item["member"]): item for item in items if "member" in item}
    access_points = {anchor.id for anchor in site.anchors if anchor.mac} if site else set()
    has_readers = any(role == packets.READER for role, _ in members) or not members
    for number, name in enumerate(gateway.run.legend.anchors):
        if has_readers and name not in access_points:
            yield from _check_member(name, members.get((packets.READER, number)))
    tags = dict(enumerate(site.tag_ids if site else ()))
    for (role, number), report in sorted(members.items()):
        if role == packets.TAG:
            yield from _check_member(tags.get(number, f"tag {number + 1}"), report)
    for name in sorted({item["unlisted"] for item in items if "unlisted" in item}):
        yield Finding(Level.PROBLEM, name, news.unlisted_warning(name))


def _check_member(name: str, report: dict[str, Any] | None) -> Iterator[Finding]:
    status = decode_status(report["status"]) if report else None
    if report is None or status is None:
        yield Finding(Level.PROBLEM, name, "has never called: power it, or plug it in here and run `rayfix doctor`")
        return
    if "board" not in report:
        yield Finding(Level.PROBLEM, name, "has gone silent: check its power and its Wi-Fi signal")
        return
    if "rival" in report:
        yield Finding(Level.PROBLEM, name, news.duplicate_warning(name, report["board"], report["rival"]))
    step = "flash it over USB" if status.firmware.startswith(WITHOUT_UPDATES) else "run `rayfix update SITE`"
    yield from check_firmware(name, status.firmware, step)
    if status.fault:
        yield Finding(Level.PROBLEM, name, f"its radio doesn't work: {status.fault}")
        return
    facts = [f"up {duration(status.uptime_s)}" + (" since it reset itself" if status.was_reset else "")]
    facts += [f"{status.free_bytes >> 10:,} KB free", f"heard {status.heard:,}"]
    counts = {"dropped": status.dropped, "packets resent": status.resent, "radio restarts": status.radio_restarts}
    yield Finding(Level.OK, name, ", ".join(facts + [f"{what} {count:,}" for what, count in counts.items() if count]))


def _check_site(gateway: Conversation, site: Site) -> Iterator[Finding]:
    if gateway.heartbeat.firmware.startswith(WITHOUT_UPDATES):
        yield Finding(
            Level.PROBLEM, "tags", "can't be checked or changed until the gateway and its readers are flashed"
        )
    elif gateway.heartbeat.facts["roster"] != listing_version(site_listing(site)):
        yield Finding(Level.PROBLEM, "tags", f"the gateway's aren't the site's: run `rayfix enrol {site.folder}`")
    elif site.tags:
        yield Finding(Level.OK, "tags", f"the gateway has the site's {len(site.tags)}")
    else:
        yield Finding(Level.NOTE, "tags", f"none is listed, so none is followed: run `rayfix enrol {site.folder} NAME`")
    if warning := slots_warning(gateway.heartbeat, site):
        yield Finding(Level.PROBLEM, "tags", warning)
    for tag in unknowable_tags(site):
        yield Finding(Level.NOTE, tag, "has no address or identity for readers to know it by: enrol it")
    for name in site.anchor_ids:
        if name not in gateway.run.legend.anchors:
            step = "survey, train and flash again" if gateway.run.model else "flash the gateway again"
            yield Finding(Level.PROBLEM, name, f"is in the site, but the gateway doesn't know it: {step}")
