"""Take readings from Home Assistant's Bluetooth scanners, through the integration in `custom_components`."""

import json
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.inputs.mqtt_readings import listening_site, take_message
from rayfix.inputs.readings import Address, Intake, NoGatewayError, Payload, Rssi
from rayfix.live.interfaces import Input
from rayfix.live.session import Session
from rayfix.mqtt import messages
from rayfix.mqtt.broker import Broker
from rayfix.records import Advertisement, Enrolling, Health, Record, Run, Scanner
from rayfix.site.fields import Name
from rayfix.site.names import Names
from rayfix.text import name_fault

REPORTS_TOPIC = "rayfix/scanners"
SILENT_S = 16.0
"""Three reports have been missed."""
ADDRESSES_A_TAG = 16
"""How many of its rotating addresses are followed. A phone may use several at once."""


def _usable(name: object) -> str | None:
    """Return the name, or None if a site couldn't hold it."""
    return name.strip() if isinstance(name, str) and not name_fault(name.strip()) else None


_Label = Annotated[str | None, BeforeValidator(_usable)]


class _Report(BaseModel):
    address: Name
    up: bool
    node: _Label = None
    name: _Label = None
    area: _Label = None
    floor: _Label = None


class _InRange(BaseModel):
    scanner: Name
    address: Annotated[Address, Field(min_length=1)]
    data: Payload
    rssi: Rssi
    name: _Label = None
    random: bool | None = None


_REPORTS, _ADDRESSES, _IN_RANGE = TypeAdapter(list[_Report]), TypeAdapter(list[Address]), TypeAdapter(list[_InRange])


class Scanners(Input):
    """Answers each of the integration's reports with what the site wants, and takes the readings that follow."""

    def __init__(self, session: Session, broker: Broker) -> None:
        self._session, self._broker = session, broker
        self._intake = Intake(session, "Home Assistant")
        self._site: str | None = None
        self._reports: dict[str, tuple[_Report, float]] = {}
        """By address, each with the time at which it came."""
        self._anchors: dict[str, str] = {}
        """The anchor that each scanner is, by its address."""
        self._rotating: dict[str, deque[bytes]] = {}
        self._up: dict[str, bool] = {}
        self._enrolling_until = 0.0
        self._is_due = self._has_reports = False

    def poll(self, records: list[Record]) -> None:
        if (site := listening_site(self._session.state)) and site != self._site:
            self._listen(site)
        for record in records:
            if isinstance(record, Enrolling):
                self._enrolling_until = time.monotonic() + record.seconds
            self._is_due |= isinstance(record, Run | Enrolling)
        is_due, self._is_due = self._is_due and self._has_reports, False
        if is_due:
            self._match_anchors()
        self._tell_health(is_due)
        if is_due and not self._broker.error:
            self._tell_wanted()

    def _listen(self, site: str) -> None:
        self._site = site
        handlers = {"readings": self._take_readings, "rotating": self._take_rotating, "in-range": self._take_in_range}
        for leaf, handler in handlers.items():
            self._broker.unsubscribe(handler)
            self._broker.subscribe([self._topic(leaf)], handler)
        self._broker.subscribe([REPORTS_TOPIC], self._take_reports)

    def _topic(self, leaf: str) -> str:
        return f"{messages.root(self._site or '')}/scanners/{leaf}"

    def _take_reports(self, _topic: str, payload: bytes, is_retained: bool) -> None:
        if is_retained:
            return
        for report in _REPORTS.validate_json(payload):
            if report.address in self._reports or len(self._reports) < limits.ANCHORS:
                self._reports[report.address] = report, time.monotonic()
        self._is_due = self._has_reports = True

    def _take_readings(self, _topic: str, payload: bytes, is_retained: bool) -> None:
        take_message(self._intake, payload, is_retained)

    def _take_rotating(self, _topic: str, payload: bytes, _is_retained: bool) -> None:
        with suppress(RayfixError):  # the next answer tells of it
            recogniser = self._intake.recogniser()
            for address in _ADDRESSES.validate_json(payload):
                if tag := recogniser.tag_at(address):
                    self._rotating.setdefault(tag, deque(maxlen=ADDRESSES_A_TAG)).append(address)
                    self._is_due = True

    def _take_in_range(self, _topic: str, payload: bytes, is_retained: bool) -> None:
        if time.monotonic() < self._enrolling_until and not is_retained:
            now, heard = time.time(), []
            for one in _IN_RANGE.validate_json(payload):
                report, _ = self._reports.get(one.scanner, (None, 0))
                anchor = self._anchors.get(one.scanner) or (report and report.name) or one.scanner
                heard.append(Advertisement(now, anchor, one.address, one.random, one.data, one.name, round(one.rssi)))
            self._session.publish(*heard)

    def _match_anchors(self) -> None:
        state, reports = self._session.state, [report for report, _ in self._reports.values()]
        running = [anchor for run in state.equipment.runs() for anchor in run.legend.anchors]
        listed = list(dict.fromkeys([*running, *(state.site.anchor_ids if state.site else ())]))
        self._anchors = {}
        for is_up in True, False:  # a new proxy takes the place of a dead one of the same name
            scanners = [(one.address, one.node, one.name) for one in reports if self._is_up(one) == is_up]
            self._anchors |= match_anchors(scanners, [one for one in listed if one not in self._anchors.values()])
        offered = (one for one in reports if self._is_up(one) and one.address not in self._anchors)
        now = time.time()
        self._session.publish(*(Scanner(now, one.address.lower(), one.name, one.area, one.floor) for one in offered))

    def _is_up(self, report: _Report) -> bool:
        return report.up and time.monotonic() < self._reports[report.address][1] + SILENT_S

    def _tell_health(self, is_due: bool) -> None:
        """Feed the anchors' health on a change, and when due, since a gateway may have just started."""
        up = {anchor: self._is_up(self._reports[address][0]) for address, anchor in self._anchors.items()}
        if up and (up != self._up or is_due):
            self._session.feed(Health(time.time(), *item) for item in up.items())
        self._up = up

    def _tell_wanted(self) -> None:
        try:
            recogniser = self._intake.recogniser()
        except RayfixError as error:
            if not isinstance(error, NoGatewayError):  # as while one is replaced
                self._intake.warn(f"no signals are asked for: {error}")
            return
        rotating = {one: tag for kept in self._rotating.values() for one in kept if (tag := recogniser.tag_at(one))}
        wanted = {
            "anchors": self._anchors,
            "addresses": {address.hex(":"): tag for address, tag in (recogniser.addresses | rotating).items()},
            "beacons": {beacon.hex(): tag for beacon, tag in recogniser.beacons.items()},
            "rotating": recogniser.has_irks,
            "enrolling": time.monotonic() < self._enrolling_until,
        }
        self._broker.publish(self._topic("wanted"), json.dumps(wanted))


def match_anchors(scanners: Sequence[Sequence[str | None]], anchors: Sequence[str]) -> dict[str, str]:
    """Return the anchor that each scanner is, by its address. A scanner is its address, then its other names.

    An address comes before a name, and a name that two scanners share stands for neither.
    """
    names, found = Names(anchors), dict[str, str]()
    for kind in zip(*scanners, strict=True):
        places = [names.index(name) if name else -1 for name in kind]
        for (address, *_), place in zip(scanners, places, strict=True):
            if address and place >= 0 and places.count(place) == 1 and anchors[place] not in found.values():
                found.setdefault(address, anchors[place])
    return found
