"""A board that passes its readers' readings through, to the gateway on the host."""

import logging
import threading
from collections.abc import Callable, Collection, Iterable

from rayfix.gateway.real_time import LiveSource
from rayfix.gateway.source import Source
from rayfix.gateway.wires import Wire
from rayfix.records import Contact, Event, Fix, Gain, Health, Reading, Record, Run, Subscriber

logger = logging.getLogger(__name__)

GRACE_MS = 500
"""How long the host keeps a period open. Readers report just after its end, and the board then has all to send."""


class Relay:
    """Feeds `locator` what any number of boards hear from its `anchors`. The locator's echo is what is logged."""

    def __init__(self, locator: Source, anchors: Collection[str]) -> None:
        self._locator, self._anchors = locator, set(anchors)
        self._lock = threading.Lock()
        self._up: dict[str, dict[str, bool]] = {}
        """By board and anchor."""
        self._silent: set[str] = set()

    def take(self, board: str, records: list[Record]) -> list[Record]:
        """Return what the session needs of a board's records."""
        heard: list[Reading] = []
        kept: list[Record] = []
        for record in records:
            match record:
                case Reading() if record.anchor in self._anchors:
                    heard.append(record)
                case Health() if record.anchor in self._anchors:
                    self._set_health(board, record.time, {record.anchor: record.up}, True)
                case Run():
                    self._check(record)
                    kept.append(record._replace(model=None))
                case Contact():
                    self._set_health(board, record.time, {}, record.up)
                    kept.append(record)
                case Fix() | Event():
                    pass
                case _:
                    kept.append(record)
        self._locator.feed(heard)
        return kept

    def _set_health(self, board: str, time: float, changes: dict[str, bool], is_in_contact: bool) -> None:
        """An anchor is up if any board that is in contact says so."""
        with self._lock:
            self._up.setdefault(board, {}).update(changes)
            (self._silent.discard if is_in_contact else self._silent.add)(board)
            reports = [up for name, up in self._up.items() if name not in self._silent]
            anchors = changes or self._up[board]
            self._locator.feed([Health(time, name, any(up.get(name) for up in reports)) for name in anchors])

    def _check(self, run: Run) -> None:
        if run.model:
            logger.warning(
                "%s runs a model of its own, which isn't used, and limits the tags that it passes through: "
                "run `rayfix flash SITE --role gateway`",
                run.gateway,
            )
        if unknown := [anchor for anchor in run.legend.anchors if anchor not in self._anchors]:
            logger.warning("The model doesn't know %s: survey and train again to use them.", ", ".join(unknown))


class PassThroughSource(LiveSource):
    def __init__(self, wire: Wire, relay: Relay, visiting: bool, retry: bool) -> None:
        super().__init__(wire, visiting=visiting, retry=retry)
        self._relay = relay

    def run(self, emit: Subscriber, is_backed_up: Callable[[], bool] = lambda: False) -> None:
        super().run(lambda records: emit(self._relay.take(self.name, records)), is_backed_up)

    def feed(self, records: Iterable[Reading | Health | Gain]) -> None:
        """Take nothing: what the host hears goes straight to its own gateway."""
