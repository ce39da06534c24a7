"""Radios in range that the site doesn't list, for the editor to offer. They are kept for seconds, in memory only."""

import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from rayfix.enrolment.enrolling import InRange
from rayfix.enrolment.roster import identities_of
from rayfix.errors import RayfixError
from rayfix.live.session import Session
from rayfix.records import Record, Scanner, Stranger
from rayfix.site.schema import Site
from rayfix.site.tags import spell_eddystone, spell_ibeacon, spell_mac
from rayfix.text import name_fault

WINDOW_S = 10.0
"""Each radio is ranked by its strongest reading in a window, so one that is brought close soon comes to the top."""
ANCHOR_MEMORY_S = 120.0
MOST = 1000
_UUID = re.compile(r"(ibeacon:)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


@dataclass(frozen=True)
class Candidate:
    label: str
    keys: dict[str, str]
    """What to write in [[tags]]. Empty if it can't be followed as it is."""
    rssi: float
    anchor: str
    warning: str | None = None


def typed_keys(text: str, site: Site) -> dict[str, str]:
    """Return what to write in [[tags]] for a typed address, beacon identity, or ESPresense name of a device."""
    if text.lower().startswith("irk:"):
        raise RayfixError("an IRK is a secret, so it can't be a tag's id: give it to `rayfix enrol SITE NAME --irk`")
    if _UUID.fullmatch(text):
        raise RayfixError("that is a UUID alone: an iBeacon also needs its major and minor, as UUID-MAJOR-MINOR")
    keys = {"id": text}
    for kind, spell in ("ibeacon", spell_ibeacon), ("eddystone", spell_eddystone), ("mac", spell_mac):
        with suppress(ValueError):
            keys = {kind: spell(text)}
    for tag in site.tags:
        if keys.items() & {("id", tag.id), *identities_of(tag).items()}:
            raise RayfixError(f"that tag is already listed, as {tag.name or tag.id}")
    return keys


class Nearby:
    def __init__(self, session: Session) -> None:
        self._lock = threading.Lock()
        self._in_range = InRange(session)
        self._strangers: dict[str, Candidate] = {}
        self._earlier: list[Candidate] = []
        self._anchors: dict[str, tuple[Scanner, float]] = {}
        self._window_end = 0.0
        session.subscribe(self._take)

    def listen(self, site: Site) -> list[Candidate]:
        """Keep listening for a while, and return what has been heard, the strongest first."""
        with self._lock:
            now = time.monotonic()
            if now > self._window_end:
                self._earlier = self._heard() if now < self._window_end + WINDOW_S else []
                self._strangers, self._window_end = {}, now + WINDOW_S
                self._in_range.listen(WINDOW_S)
            latest = {candidate.label: candidate for candidate in self._earlier + self._heard()}
        listed = {key for tag in site.tags for key in (("id", tag.id), *tag.identities.items())}
        free = [candidate for candidate in latest.values() if not listed.intersection(candidate.keys.items())]
        return sorted(free, key=lambda candidate: -candidate.rssi)

    def anchors(self) -> dict[str, Scanner]:
        """Return the receivers that have called lately, listed or not, by their ids."""
        with self._lock:
            oldest = time.monotonic() - ANCHOR_MEMORY_S
            self._anchors = {anchor: heard for anchor, heard in self._anchors.items() if heard[1] > oldest}
            return {anchor: scanner for anchor, (scanner, _) in sorted(self._anchors.items())}

    def _heard(self) -> list[Candidate]:
        sightings = [sighting for sighting in self._in_range.sightings() if sighting.tag_number is None]
        own = [Candidate(one.label, one.keys, one.rssi_dbm, one.anchor, one.warning) for one in sightings]
        return [*own, *self._strangers.values()]

    def _take(self, records: list[Record]) -> None:
        with self._lock:
            for record in records:
                if isinstance(record, Scanner):
                    self._note_scanner(record)
                elif isinstance(record, Stranger):
                    self._note_scanner(Scanner(record.time, record.anchor))
                    self._note_stranger(record)

    def _note_scanner(self, scanner: Scanner) -> None:
        if (scanner.anchor in self._anchors or len(self._anchors) < MOST) and not name_fault(scanner.anchor):
            self._anchors[scanner.anchor] = scanner, time.monotonic()

    def _note_stranger(self, stranger: Stranger) -> None:
        _, tag, name, anchor, rssi_dbm = stranger
        known = self._strangers.get(tag)
        is_better = rssi_dbm > known.rssi if known else len(self._strangers) < MOST
        if is_better and time.monotonic() < self._window_end and not name_fault(tag):
            self._strangers[tag] = Candidate(f"{name} ({tag})" if name else tag, {"id": tag}, rssi_dbm, anchor)
