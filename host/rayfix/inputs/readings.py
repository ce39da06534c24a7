"""Check the plain readings that any scanner may send, and feed the listed tags' to a session."""

import contextlib
import logging
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AwareDatetime, BaseModel, BeforeValidator, Field, ValidationError, WithJsonSchema, model_validator

from rayfix import limits
from rayfix.drops import count_drops
from rayfix.enrolment.readers import Readers, is_reader_beacon
from rayfix.errors import RayfixError
from rayfix.gateway.real_time import STALE_S
from rayfix.live.session import Session
from rayfix.records import Health, Link, Reading, Record, Run, Stranger
from rayfix.site.fields import Name
from rayfix.site.keys import stored_irks
from rayfix.site.secrets import Secrets
from rayfix.site.tags import Tag
from rayfix.text import printable

if TYPE_CHECKING:
    from rayfix.inputs.advertisements import Recogniser

logger = logging.getLogger(__name__)

MOST_NAMED = 20
"""Faults, in one answer or in the warnings of `WARN_EVERY_S`."""
WARN_EVERY_S = 600
TOO_FAST = f"an anchor may send {limits.ANCHOR_READINGS_PER_S:,} readings a second"
_PUNCTUATION = re.compile(r"^0x|[-: ]", re.IGNORECASE)
_AS_TEXT = WithJsonSchema({"type": "string", "description": "In hexadecimal."})


class NoGatewayError(RayfixError):
    """Nothing could take a reading now."""


def _hexadecimal(sizes: range | tuple[int, ...], expected: str) -> BeforeValidator:
    """Parse hexadecimal of one of these sizes. The refusal doesn't quote the text, which may be a passer-by's."""

    def parse(text: object) -> bytes:
        with contextlib.suppress(ValueError):
            if isinstance(text, str | None) and len(found := bytes.fromhex(_PUNCTUATION.sub("", text or ""))) in sizes:
                return found
        raise ValueError(f"must be {expected}")

    return BeforeValidator(parse)


Address = Annotated[bytes, _hexadecimal((0, 6), "a Bluetooth address, such as c3:00:00:12:34:56"), _AS_TEXT]
Payload = Annotated[
    bytes,
    _hexadecimal(
        range(limits.ADVERTISEMENT_BYTES + 1),
        f"an advertisement of up to {limits.ADVERTISEMENT_BYTES:,} bytes, in hexadecimal",
    ),
    _AS_TEXT,
]
Rssi = Annotated[float, Field(ge=limits.WEAKEST_DBM, le=limits.STRONGEST_DBM)]


class PlainReading(BaseModel):
    """One packet that an anchor heard. It needs `tag`, or else `address`, `data` or both."""

    anchor: Name
    rssi: Rssi
    tag: Name | None = None
    address: Address = b""
    data: Payload = b""
    time: Annotated[AwareDatetime | None, WithJsonSchema({"type": ["number", "string", "null"]})] = None

    @model_validator(mode="after")
    def _has_sender(self) -> Self:
        if not (self.tag or self.address or self.data):
            raise ValueError('give "tag", or "address" and "data"')
        return self


@dataclass
class Receipt:
    """What became of a message's readings. `errors` names the first faults."""

    accepted: int = 0
    unlisted: int = 0
    refused: int = 0
    errors: list[str] = field(default_factory=list)


class Intake:
    """Checks readings, and feeds the listed tags' to the session. Any thread may call `take`.

    Each input has its own, so that the dispatcher never waits for a request.
    """

    def __init__(self, session: Session, name: str) -> None:
        self._session, self._name = session, name
        self._lock = threading.Lock()
        self._basis: object = None
        self._anchors: set[str] = set()
        self._tags: set[str] = set()
        self._readers = Readers(())
        self._recogniser: Recogniser | None = None
        self._second, self._rates = 0, Counter[str]()
        self._warn_at, self._warned = 0.0, set[str]()

    def take(self, message: object, anchor: str | None = None) -> Receipt:
        """Take a decoded message: a reading, or a list. A bad one costs only itself. `anchor` overrules their own."""
        items = message if isinstance(message, list) else [message]
        if len(items) > limits.MESSAGE_READINGS:
            fault = f"a message may hold {limits.MESSAGE_READINGS:,} readings: split it"
            self.refuse(fault, anchor, len(items))
            return Receipt(refused=len(items), errors=[fault])
        receipt, now = Receipt(), time.time()
        readings: list[Reading] = []
        news: list[Record] = []
        with self._lock:
            self._follow_site()
            for number, item in enumerate(items, 1):
                try:
                    if reading := self._read(_parse(item, anchor), now, news):
                        readings.append(reading)
                    else:
                        receipt.unlisted += 1
                except (ValueError, RayfixError) as error:
                    receipt.refused += 1
                    self.refuse(str(error), anchor)
                    if len(receipt.errors) < MOST_NAMED:
                        receipt.errors.append(f"reading {number}: {error}" if items is message else str(error))
        if receipt.unlisted and not self._tags:
            self.warn("no tags are listed, so readings are ignored: add yours to the site's [[tags]]")
        # A gateway that also has readers calls every other anchor down.
        known, heard = self._session.state.equipment.anchors, {reading.anchor for reading in readings}
        revived = [Health(now, name, True) for name in heard if name in known and not known[name].is_reported_up]
        self._session.feed([*revived, *readings])
        if news:
            self._session.publish(*news)
        receipt.accepted = len(readings)
        return receipt

    def refuse(self, fault: str, anchor: str | None, count: int = 1) -> None:
        count_drops("readings_refused", count)
        sender = f" from {anchor[: limits.NAME_BYTES]!r}" if anchor else ""
        self.warn(f"refused a reading{sender}: {fault}")

    def warn(self, fault: str) -> None:
        """Warn, unless that was done lately."""
        if time.monotonic() >= self._warn_at:
            self._warn_at, self._warned = time.monotonic() + WARN_EVERY_S, set()
        warning = printable(f"{self._name}: {fault}")
        if warning not in self._warned and len(self._warned) < MOST_NAMED:
            self._warned.add(warning)
            logger.warning("%s", warning)

    def recogniser(self) -> "Recogniser":
        """Return what knows today's listed tags."""
        with self._lock:
            self._follow_site()
            return self._recognise()

    def _read(self, heard: PlainReading, now: float, news: list[Record]) -> Reading | None:
        """Return it if its tag is listed. Batteries, links and strangers are added to `news`."""
        self._count(heard.anchor, now)
        when = min(heard.time.timestamp(), now) if heard.time else now
        if now - when >= STALE_S:
            raise ValueError(f"time: over {STALE_S:g} s ago: set the scanner's clock, or leave the time out")
        device, batteries = heard.tag or "", list[Record]()
        known = device if device in self._tags else None
        if heard.data or (heard.address and not known):
            device, found = self._recognise().read(heard.address, heard.data, now, known)
            batteries += found
        is_listed, rssi_dbm = device in self._tags, round(heard.rssi)
        if not is_listed and (sender := self._readers.anchor(device, heard.address.hex(), heard.tag or "")):
            news.append(Link(now, sender, heard.anchor, heard.rssi))
        elif device and not (is_listed or is_reader_beacon(device) or device.lower().startswith("irk:")):  # a secret
            news.append(Stranger(now, device, None, heard.anchor, rssi_dbm))
        if heard.anchor not in self._anchors:
            raise ValueError(f"{heard.anchor!r} isn't an anchor here: to use it, add it to the site and retrain")
        news += batteries
        return Reading(when, device, heard.anchor, rssi_dbm) if is_listed else None

    def _count(self, anchor: str, now: float) -> None:
        if int(now) != self._second:
            self._second, self._rates = int(now), Counter()
        self._rates[anchor] += 1
        if self._rates[anchor] > limits.ANCHOR_READINGS_PER_S:
            raise ValueError(TOO_FAST)

    def _follow_site(self) -> None:
        site, runs = self._session.state.site, self._runs()
        if not runs and not (site and not site.anchors):  # the editor of a new site still wants to hear
            raise NoGatewayError("no gateway is taking readings now")
        secrets = Secrets(site.folder).path if site and site.folder else None
        basis = site, runs, secrets and secrets.exists() and secrets.stat().st_mtime_ns
        if basis != self._basis:
            self._anchors = {anchor for run in runs for anchor in run.legend.anchors}
            self._tags = set(site.tag_ids) if site else {tag for run in runs for tag in run.tags}
            self._readers = Readers(site.anchor_ids, site.anchor_addresses) if site else Readers(self._anchors)
            self._recogniser = None
        self._basis = basis

    def _runs(self) -> list[Run]:
        return [run for run in self._session.state.equipment.runs() if not run.replay]

    def _recognise(self) -> "Recogniser":
        if not self._recogniser:
            from rayfix.inputs.advertisements import Recogniser  # it loads the site's schema, which is slow

            site = self._session.state.site
            irks = stored_irks(Secrets(site.folder)) if site and site.folder else {}
            self._recogniser = Recogniser(site.tags if site else [Tag(id=tag) for tag in self._tags], irks)
        return self._recogniser


def _parse(item: object, anchor: str | None) -> PlainReading:
    if not isinstance(item, dict):
        raise ValueError('a reading must be an object, such as {"tag": "keys", "rssi": -61}')
    try:
        return PlainReading.model_validate(item if anchor is None else item | {"anchor": anchor})
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])) from None
