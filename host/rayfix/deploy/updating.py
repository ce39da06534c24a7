"""`rayfix update`: bring a site's readers to this version and today's settings, through their gateways."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from importlib.metadata import version

from rayfix.deploy.mailing import Mailer, Member
from rayfix.deploy.member_update import MemberUpdate, Outcome, State
from rayfix.enrolment.enrolling import TagSender, refusal, site_listing
from rayfix.enrolment.roster import access_points, identities_of, listing_version
from rayfix.errors import RayfixError
from rayfix.live.session import Session
from rayfix.records import Heartbeat
from rayfix.site import keys
from rayfix.site.lookup import secrets_of
from rayfix.site.names import Names
from rayfix.site.schema import Site
from rayfix.text import counted
from rayfix_firmware.radio import packets

CHECKED_AT_ONCE = 16
UPDATED_AT_ONCE = 3
MOST_FAILURES = 3
"""If this many fail or fall silent before any succeeds, the fault is the update's, and the rest are spared it."""
LISTING_S = 30.0
POLL_S = 0.1

Progress = Callable[[str, float], None]


@dataclass
class Result:
    outcomes: dict[Member, Outcome] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        return all(outcome.is_good for outcome in self.outcomes.values())

    def count(self, state: State) -> int:
        return sum(outcome.state == state for outcome in self.outcomes.values())

    def lines(self) -> list[str]:
        """Sum it up, and name whatever needs attention."""
        done = f"{counted(self.count(State.UPDATED), 'reader')} updated, {self.count(State.CURRENT)} up to date already"
        left: dict[str, list[str]] = {}
        for member, outcome in self.outcomes.items():
            if not outcome.is_good:
                left.setdefault(outcome.text, []).append(member.name)
        lines = [f"{done}, {sum(map(len, left.values()))} not." if left else f"{done}."]
        lines += [f"{', '.join(names)}: {text}." for text, names in left.items()]
        if self.count(State.SILENT):
            lines.append("Check the silent ones' power. A reader that rayfix 0.2 or 0.1 flashed needs USB once more.")
        if waiting := [member.name for member, outcome in self.outcomes.items() if outcome.is_on_old_route]:
            lines.append(
                f"{', '.join(waiting)}: the new Wi-Fi or link settings don't lead to the gateway yet, so the old ones "
                "serve until they do. Change the access point, and flash the gateway."
            )
        return lines + self.notes


def members_of(site: Site) -> tuple[list[Member], list[Member]]:
    """Return the readers, and whatever else may be a member: tags that may scan, and anchors named like a BSSID."""
    points = access_points(site)
    anchors = [anchor.id for anchor in site.anchors if not anchor.mac and anchor.id != site.network.gateway_anchor]
    tags = [Member(packets.TAG, tag.id) for tag in site.tags if points and not identities_of(tag)]
    readers = [Member(packets.READER, name) for name in anchors]
    return [one for one in readers if one.name not in points], [one for one in readers if one.name in points] + tags


def member_named(site: Site, name: str) -> Member:
    members = [member for kind in members_of(site) for member in kind]
    index = Names([member.name for member in members]).index(name)
    if index < 0:
        choices = f"use one of {', '.join(member.name for member in members)}" if members else "it has none"
        raise RayfixError(f"the site has no reader {name!r}: {choices}")
    return members[index]


def strike_off(site: Site, names: Iterable[str]) -> list[Member]:
    """Refuse every board that has been flashed with one of these names so far, once the gateway has been told."""
    members = [member_named(site, name) for name in names]
    site_listing(site)  # refuses a site with no keys
    for member in members:
        keys.strike_off(secrets_of(site), *member)
    return members


def struck_off_message(member: Member) -> str:
    return (
        f"{member.name} is struck off. Flash its replacement after this, under the same name. "
        "The board still holds the Wi-Fi password: change that in secrets.toml, and update the readers."
    )


def tell_gateways(site: Site, session: Session, sender: TagSender) -> None:
    """Send the list of tags and of boards that are struck off, and wait until each gateway has it."""
    wanted = listing_version(site_listing(site))
    if not _heartbeats(session):
        raise RayfixError("no gateway with readers is connected: plug it in, or run `rayfix flash SITE --role gateway`")

    def have_it() -> bool:
        return {beat.facts["roster"] for beat in _heartbeats(session)} == {wanted}

    if not have_it():
        sender.send(site)
    deadline = time.monotonic() + LISTING_S
    while not have_it():
        if time.monotonic() > deadline:
            raise RayfixError(refusal(site))
        time.sleep(POLL_S)


def update_readers(
    site: Site,
    session: Session,
    progress: Progress,
    only: Sequence[Member] = (),
    without: Collection[Member] = (),
    stop: threading.Event | None = None,
) -> Result:
    """Update one reader, and once one has succeeded, a few at a time. Setting `stop` leaves each a whole version."""
    expected, possible = (list(only), []) if only else members_of(site)
    stop, result = stop or threading.Event(), Result()
    with Mailer(session, stop).listening() as mailer:
        updates = [MemberUpdate(site, one, mailer) for one in dict.fromkeys(expected + possible) if one not in without]
        progress("Asking each reader what it runs", 0)
        checked = dict(_each(updates, MemberUpdate.check, CHECKED_AT_ONCE, stop))
        for member in (update.member for update in updates):
            if member in expected or checked[member].state != State.SILENT:
                result.outcomes[member] = checked[member]
        waiting = [update for update in updates if checked[update.member].state == State.OUTDATED]
        total, ended = len(waiting), Counter[State]()
        while waiting and not stop.is_set():
            if ended.total() >= MOST_FAILURES and not ended[State.UPDATED]:
                result.notes.append("The rest were left alone, since no update succeeded. Try one with --only NAME.")
                break
            batch, waiting = (waiting, []) if ended[State.UPDATED] else (waiting[:1], waiting[1:])
            progress(f"Updating {batch[0].member.name if len(batch) == 1 else 'the rest'}", ended.total() / total)
            for member, outcome in _each(batch, MemberUpdate.run, UPDATED_AT_ONCE, stop):
                result.outcomes[member] = outcome
                ended[outcome.state] += 1
                progress(f"{member.name} {outcome.text} ({ended.total()} of {total})", ended.total() / total)
    for beat in _heartbeats(session):
        if beat.firmware != version("rayfix"):
            result.notes.append(f"The gateway on {beat.gateway} has firmware {beat.firmware}: flash it too.")
    return result


def _each(
    updates: list[MemberUpdate], step: Callable[[MemberUpdate], Outcome], at_once: int, stop: threading.Event
) -> Iterator[tuple[Member, Outcome]]:
    with ThreadPoolExecutor(at_once) as pool:
        try:
            members = {pool.submit(step, update): update.member for update in updates}
            for future in as_completed(members):
                yield members[future], future.result()
        except BaseException:  # such as Ctrl-C, which the pool would otherwise sit out
            stop.set()
            raise


def _heartbeats(session: Session) -> list[Heartbeat]:
    """Return the latest of each gateway that is connected and has readers."""
    beats = [one.heartbeat for one in list(session.state.equipment.gateways.values()) if one.status != "silent"]
    return [beat for beat in beats if beat and "roster" in beat.facts and "self_locating" not in beat.facts]
