"""One gateway, followed through unplugging, silence and restarts."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from rayfix.errors import RayfixError
from rayfix.gateway.link import Link, RestartedError, SilentError
from rayfix.gateway.wires import Clock, Wire
from rayfix.records import Contact, Gain, Health, Reading, Subscriber

logger = logging.getLogger(__name__)

REOPEN_EVERY_S = 0.25


class StoppedError(Exception):
    """The source was told to stop."""


class Source(ABC):
    """The wire must be open. `run` closes it."""

    is_replay = False

    def __init__(self, wire: Wire, clock: Clock = time) -> None:
        self.name = wire.name
        self._wire = wire
        self._clock = clock
        self._stop = threading.Event()
        self._emit: Subscriber = lambda records: None
        self._is_backed_up: Callable[[], bool] = lambda: False
        self._in_contact = True

    def run(self, emit: Subscriber, is_backed_up: Callable[[], bool] = lambda: False) -> None:
        """`emit` mustn't block. While `is_backed_up`, the gateway is made to wait instead."""
        self._emit, self._is_backed_up = emit, is_backed_up
        try:
            self._follow()
        except StoppedError:
            pass
        except (SilentError, RestartedError) as error:
            raise RayfixError(
                f"no rayfix gateway answers on {self.name}: check the port, or run `rayfix flash MODEL`"
            ) from error
        except OSError as error:
            raise RayfixError(f"lost the gateway on {self.name} ({error}): plug it in and try again") from error
        finally:
            self.close()

    def stop(self) -> None:
        self._stop.set()

    def close(self) -> None:
        self._wire.close()

    def feed(self, records: Iterable[Reading | Health | Gain]) -> None:  # noqa: B027
        """Pass on what the host hears, from any thread. A replay takes nothing."""

    def ask_radios(self, request: dict[str, Any]) -> None:  # noqa: B027
        """Send a request to the gateway's radios, from any thread."""

    @abstractmethod
    def _follow(self) -> None: ...

    def _check(self) -> None:
        if self._stop.is_set():
            raise StoppedError

    def _connect(self) -> Link:
        link = Link(self._wire, self._clock, self._check)
        link.connect()
        return link

    def _set_contact(self, up: bool, why: str = "") -> None:
        if up != self._in_contact:
            self._in_contact = up
            logger.warning("%s: %s", self.name, "the gateway is back" if up else f"the gateway {why}; waiting for it")
            self._emit([Contact(self._clock.time(), self.name, up)])

    def _reopen(self, patience_s: float = float("inf")) -> None:
        self._set_contact(False, "is unplugged")
        deadline = self._clock.monotonic() + patience_s
        while True:
            self._wire.close()
            self._check()
            self._clock.sleep(REOPEN_EVERY_S)
            try:
                return self._wire.open()
            except (RayfixError, OSError):  # a board may come and go again while its port is being set up
                if self._clock.monotonic() > deadline:
                    raise
