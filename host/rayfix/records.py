"""What flows from a gateway to the log, MQTT and the web page. Times are seconds; live ones count from 1970, UTC."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rayfix.fixes import Fix as Fix
from rayfix.legend import Legend


class Reading(NamedTuple):
    time: float
    tag: str
    anchor: str
    rssi: int


class Health(NamedTuple):
    time: float
    anchor: str
    up: bool


class Gain(NamedTuple):
    """How much stronger than a typical receiver an anchor reads, by its owner's calibration. Only gateways are told."""

    anchor: str
    db: int


class Event(NamedTuple):
    """`kind` is enter, leave or away. A tag that goes away leaves its zone first; an away event has no zone."""

    time: float
    tag: str
    kind: str
    zone: str | None


class Battery(NamedTuple):
    time: float
    tag: str
    millivolts: int | None
    percent: int | None


class Alert(NamedTuple):
    time: float
    kind: str
    message: str
    active: bool
    tag: str | None = None
    anchor: str | None = None
    zone: str | None = None
    gateway: str | None = None
    withdraws: float | None = None
    """The time of the alert that this one ends, if it ends only because that is no longer watched."""
    area: str | None = None
    """What its rule watches, in words, unless that is one `zone`."""
    acknowledged: float | None = None


class Acknowledgement(NamedTuple):
    """Someone has seen the alert that was `raised` at that time with this message."""

    time: float
    raised: float
    message: str

    def is_of(self, alert: Alert) -> bool:
        return (alert.time, alert.message) == (self.raised, self.message)


class Run(NamedTuple):
    """Comes before a gateway's other records, and again after it restarts. With no model, it gives no fixes."""

    time: float
    gateway: str
    model: str | None
    legend: Legend
    replay: str | None = None
    """A digest of the readings, if they come from a file."""
    tags: tuple[str, ...] = ()
    """The site's listed tags."""


class Heartbeat(NamedTuple):
    time: float
    gateway: str
    firmware: str
    runtime: str
    model: str | None
    uptime_s: int
    free_bytes: int | None
    tags: int
    slots: int
    drops: dict[str, int]
    """What was dropped, by cause. Causes that never arose are left out."""
    facts: dict[str, str]
    """Every field as text, with those that the radios add."""


class Contact(NamedTuple):
    """A gateway fell silent or was unplugged, or it is back."""

    time: float
    gateway: str
    up: bool


class Connection(NamedTuple):
    """An input's connection, as to a broker, has failed or works. Its `name` can begin a sentence."""

    time: float
    name: str
    error: str | None


class Stranger(NamedTuple):
    """An input heard a device that the site doesn't list. It may be a passer-by, so it is never logged or published."""

    time: float
    device: str
    name: str | None
    anchor: str
    rssi: int


class Enrolling(NamedTuple):
    """Someone is adding a tag, so for this long inputs should tell what is in range."""

    time: float
    seconds: float


class Advertisement(NamedTuple):
    """An input heard it while someone was enrolling. It may be a passer-by's, so it is never logged or published."""

    time: float
    anchor: str
    address: bytes
    is_random: bool | None
    payload: bytes
    name: str | None
    rssi: int


class Scanner(NamedTuple):
    """A receiver that isn't an anchor yet: the id that it could have, and its owner's name and place for it."""

    time: float
    anchor: str
    name: str | None = None
    zone: str | None = None
    floor: str | None = None


class Link(NamedTuple):
    """An anchor heard another, or a fixed tag. `rssi` is the mean of that many `readings`."""

    time: float
    sender: str
    anchor: str
    rssi: float
    readings: int = 1


class Averaging(NamedTuple):
    """An input's readings are means over this long, which a survey must allow for."""

    time: float
    seconds: float


class RadioNews(NamedTuple):
    """From a gateway's radios. It may describe passers-by, so it is never logged or published."""

    time: float
    data: dict[str, Any]


Record = (
    Reading | Fix | Health | Event | Battery | Alert | Run | Heartbeat | Contact | Connection
    | Acknowledgement | Stranger | Enrolling | Advertisement | Scanner | Link | Averaging | RadioNews
)  # fmt: skip
Subscriber = Callable[[list[Record]], None]
