"""The live pipeline: sources and inputs, then the live state, the log and the alerts, then the outputs."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from rayfix.gateway.source import Source
from rayfix.live.delivery import Delivery, Subscribers
from rayfix.live.inbox import Inbox
from rayfix.live.interfaces import Input, Output
from rayfix.live.losses import LossWarnings
from rayfix.live.state import LiveState
from rayfix.log.writer import LogWriter
from rayfix.records import Gain, Health, Reading, Record, Subscriber

if TYPE_CHECKING:
    from rayfix.site.schema import Site

logger = logging.getLogger(__name__)

TICK_S = 0.25
STALL_S = 10.0
MOST_WAITING = 256
"""Batches. Past this the gateways are made to wait."""
PARTING_S = 15.0
"""How long a session that is stopped waits for its outputs."""
HOST = ""


class Session:
    """Call `run` once, after adding inputs and outputs. Any thread may call the other methods."""

    def __init__(self, sources: Sequence[Source] = (), log: LogWriter | None = None, site: "Site | None" = None):
        self.state = LiveState(site)
        self.log = log
        self.sources = sources
        self.resources = contextlib.ExitStack()
        """Whatever is entered here is closed when `run` ends."""
        self.on_source_end: Callable[[BaseException | None], None] = self._end
        self.check_alerts: Callable[[list[Record]], Sequence[Record]] = lambda records: ()
        """Given each batch as soon as the state has taken it, return the alerts that were raised or cleared."""
        self._inputs: list[Input] = []
        self._subscribers, self._losses = Subscribers(), LossWarnings()
        self._deliveries = [Delivery(self._subscribers)]
        self._inbox: Inbox[Callable[[], object]] = Inbox()
        self._passed: list[Record] = []
        self._threads: list[threading.Thread] = []
        self._tick_at = 0.0
        self._ran_at = math.inf
        self._is_stopping = self._is_hurried = False  # no Event, whose lock a signal handler could find taken
        self._failure: BaseException | None = None
        self.state.expect([source.name for source in sources])

    def add_input(self, added: Input) -> None:
        self._inputs.append(added)

    def add_output(self, output: Output) -> None:
        self._deliveries.append(Delivery(output))

    def subscribe(self, subscriber: Subscriber) -> None:
        """Have it called with the latest records several times a second, on the thread that called `run`."""
        self._subscribers.functions += (subscriber,)

    def unsubscribe(self, subscriber: Subscriber) -> None:
        self._subscribers.functions = tuple(other for other in self._subscribers.functions if other != subscriber)

    def errors(self) -> list[str]:
        """Say what is wrong with the log, the connections and the outputs."""
        own = [self.log and self.log.trouble, *(delivery.error for delivery in self._deliveries)]
        return [*self.state.equipment.errors(), *(error for error in own if isinstance(error, str))]

    def feed(self, records: Iterable[Reading | Health | Gain]) -> None:
        """Give the gateways what the host has just heard, timed by `time.time()`. Each takes its own anchors'."""
        records = list(records)
        self.state.equipment.fed.update(record.anchor for record in records if isinstance(record, Health))
        for source in self.sources:
            source.feed(records)
        if readings := [record for record in records if type(record) is Reading]:
            self.call(partial(self.state.note_fed, readings))

    def ask_radios(self, request: dict[str, Any]) -> None:
        for source in self.sources:
            source.ask_radios(request)

    def publish(self, *records: Record) -> None:
        """Send the host's own records down the pipeline."""
        self.receive(HOST, list(records))

    def receive(self, gateway: str, records: list[Record]) -> None:
        """Merge in the records of a gateway, which may be one that another host follows."""
        self.call(partial(self._take, gateway, records))

    def call(self, function: Callable[[], object]) -> None:
        """Have the dispatcher call it, in its turn among the records."""
        self._inbox.put(function)

    def flush(self) -> None:
        """Wait until the log has what has been received so far."""
        done = threading.Event()
        if log := self.log:
            self.call(partial(log.commit_if_due, is_due=True))
        self.call(done.set)
        while not (done.wait(TICK_S) or self._is_stopping):
            pass

    def forget(self, tag: str) -> None:
        """Drop what is held of a tag that has been erased."""
        self.call(lambda: self.state.tags.by_name.pop(tag, None))
        for delivery in self._deliveries:
            delivery.output.forget(tag)

    def start_sources(self, sources: Sequence[Source], missing: Sequence[str] = ()) -> None:
        """Follow these, once the earlier ones are stopped. `missing` names gateways that are waited for too."""
        self.call(partial(self.state.expect, [*(source.name for source in sources), *missing]))
        self.sources = sources
        for delivery in self._deliveries:
            delivery.is_lossless = any(source.is_replay for source in sources)
        self._threads = [threading.Thread(target=self._follow, args=[source], daemon=True) for source in sources]
        for thread in self._threads:
            thread.start()

    def stop_sources(self) -> None:
        """Return once their ports are free."""
        for source in self.sources:
            source.stop()
        for thread in self._threads:
            thread.join()
        self.sources = ()

    def stop(self) -> None:
        """Make `run` return, with the ports free and the log complete."""
        self._is_hurried = True
        self._end(None)

    def run(self) -> None:
        """Return when stopped, or when a replay is over. Raise what a source or the log raises."""
        own, *others = self._deliveries
        writers = [threading.Thread(target=one.run, name=one.output.name, daemon=True) for one in others]
        dispatcher = threading.Thread(target=self._dispatch_all, name="dispatcher", daemon=True)
        with self.resources:
            if self.sources and not self._threads:
                self.start_sources(self.sources)
            for thread in *writers, dispatcher:
                thread.start()
            try:
                own.run()
            except BaseException:  # Ctrl-C, or a subscriber's sys.exit()
                self.stop()
                raise
            finally:
                dispatcher.join()
                self._await_outputs(writers)
        if self._failure:
            raise self._failure

    def _end(self, failure: BaseException | None) -> None:
        self._failure = self._failure or failure
        self._is_stopping = True
        self.publish()

    def _follow(self, source: Source) -> None:
        try:
            source.run(partial(self.receive, source.name), self._is_backed_up)
        except BaseException as error:
            self.on_source_end(error)
        else:
            self.on_source_end(None)

    def _is_backed_up(self) -> bool:
        return len(self._inbox) > MOST_WAITING or any(one.is_lossless and one.is_full for one in self._deliveries)

    def _dispatch_all(self) -> None:
        """Each step of the winding up is taken even if the one before it fails."""
        try:
            with contextlib.ExitStack() as ending:
                if self.log:
                    ending.callback(self.log.close)
                ending.callback(self._losses.warn)
                ending.callback(self._dispatch, 0, ())
                for one in reversed(self._inputs):
                    ending.callback(one.close)
                ending.callback(self.stop_sources)
                while not self._is_stopping:
                    self._dispatch(TICK_S, self._inputs)
        except BaseException as error:
            self._end(error)
        for delivery in self._deliveries:
            delivery.finish()

    def _dispatch(self, wait_s: float, inputs: Sequence[Input]) -> None:
        for function in self._inbox.take(wait_s):
            self._notice_stall()
            function()
        self._notice_stall()
        if time.monotonic() >= self._tick_at:
            self._tick_at = time.monotonic() + TICK_S
            for gateway, events in self.state.tick() or [(HOST, [])]:
                self._pass_on(gateway, events)
        if self.log:
            self.log.follow(self.state.site)
            self.log.commit_if_due()
        records, self._passed = self._passed, []
        all_but_readings: list[Record] = [record for record in records if type(record) is not Reading]
        self._losses(all_but_readings)
        for one in inputs:
            one.poll(all_but_readings)
        for delivery in self._deliveries:
            delivery.put(records if delivery.output.takes_readings else all_but_readings)

    def _notice_stall(self) -> None:
        before, self._ran_at = self._ran_at, time.monotonic()
        if (stalled_s := self._ran_at - before) > STALL_S:
            logger.warning("rayfix stood still for %.0f s: this computer, or its disk, is overloaded.", stalled_s)
            self.state.note_stall()

    def _take(self, gateway: str, records: list[Record]) -> None:
        self._pass_on(gateway, self.state.apply(gateway, records))

    def _pass_on(self, gateway: str, records: list[Record]) -> None:
        records += self.check_alerts(records)
        self._passed += records
        if self.log:
            self.log.add(gateway, records)

    def _await_outputs(self, writers: list[threading.Thread]) -> None:
        """A replay that ends by itself waits for as long as it takes."""
        deadline = time.monotonic() + PARTING_S
        for delivery, writer in zip(self._deliveries[1:], writers, strict=True):
            while writer.is_alive() and (
                time.monotonic() < deadline or (delivery.is_lossless and not self._is_hurried)
            ):
                writer.join(TICK_S)
        for delivery in self._deliveries:
            delivery.report_losses()
