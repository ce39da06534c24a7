"""Gateways in simulated time, behind a cable that can fail."""

import heapq
import itertools
import random

from rayfix.errors import RayfixError
from rayfix.gateway.hosted import HostedWire, hosted_config
from rayfix.records import Reading

EPOCH = 1_800_000_000.3


class Clock:
    """Stands in for the `time` module. Time passes only in `sleep`, which runs whatever was scheduled."""

    def __init__(self, start_s=0.0):
        random.seed(0)  # the links' tokens vary in length, which would move a cable's noise
        self.now = self.start = start_s
        self.calendar_offset_s = EPOCH - start_s
        self._schedule = []
        self._order = itertools.count()

    def monotonic(self):
        return self.now

    def time(self):
        return self.now + self.calendar_offset_s

    def sleep(self, seconds):
        self.now += seconds
        while self._schedule and self._schedule[0][0] <= self.now:
            heapq.heappop(self._schedule)[2]()

    def step(self, seconds):
        """Set the calendar, as a user or a time server may."""
        self.calendar_offset_s += seconds

    def at(self, elapsed_s, action):
        heapq.heappush(self._schedule, (self.start + elapsed_s, next(self._order), action))

    def every(self, interval_s, action, start_s=0.0, end_s=float("inf")):
        def repeat(turn):
            if start_s + (turn + 1) * interval_s < end_s:
                self.at(start_s + (turn + 1) * interval_s, lambda: repeat(turn + 1))
            action()

        self.at(start_s, lambda: repeat(0))


class Cable:
    """A wire to a gateway on the host, which runs on whether or not it is plugged in.

    `noise` is the chance that a byte, in either direction, is changed, dropped or repeated. `drift` is how much
    faster the gateway's clock runs. `bytes_per_s` limits what it can send.
    """

    name = "cable"

    def __init__(self, model, clock, site=None, noise=0.0, drift=0.0, bytes_per_s=None, **config):
        self._model, self._clock, self._drift, self._bytes_per_s = model, clock, drift, bytes_per_s
        self._config = (
            hosted_config(model, site or model.site) | {"slots": 20 if model else 1, "host_numbers": 512} | config
        )
        self._random = random.Random(0)
        self.noise = noise
        self.plugged = True
        self._sent_until = 0.0
        self.restart()

    def restart(self):
        self._wire = HostedWire(self._model, self._config, self)
        self.server = self._wire.server
        self.gateway = self.server.gateway
        if self._bytes_per_s:
            self._wire.port.is_writable = lambda: not self._wire.port.output and self._clock.now >= self._sent_until

    def monotonic(self):
        return self._clock.now * (1 + self._drift)

    def sleep(self, seconds):
        self._clock.sleep(seconds)

    def run_alone(self, seconds):
        """Return what the gateway prints meanwhile."""
        end, printed = self._clock.now + seconds, []
        while self._clock.now < end:
            printed.append(self._step())
        return b"".join(printed)

    def unplug(self, plugged=False):
        self.plugged = plugged

    def open(self):
        if not self.plugged:
            self.run_alone(0.25)
            raise RayfixError("unplugged")

    def read(self):
        self._check_plugged()
        return self._damage(self._step())

    def write(self, data):
        self._check_plugged()
        self._wire.write(self._damage(data))

    def close(self):
        pass

    def _step(self):
        self._clock.sleep(0.001)
        printed = self._wire.read()
        if printed and self._bytes_per_s:
            self._sent_until = self._clock.now + len(printed) / self._bytes_per_s
        return printed

    def _check_plugged(self):
        if not self.plugged:
            raise OSError("unplugged")

    def _damage(self, data):
        if not self.noise:
            return data
        damaged = bytearray()
        for byte in data:
            faults = [self._random.randrange(256)], [], [byte, byte]
            damaged.extend(self._random.choice(faults) if self._random.random() < self.noise else [byte])
        return bytes(damaged)


def follow(source, clock, seconds=None):
    """Run a source, for so many simulated seconds or to its end, and return its records."""
    records = []
    if seconds:
        clock.at(clock.now - clock.start + seconds, source.stop)
    source.run(records.extend)
    return records


def only(kind, records):
    return [record for record in records if isinstance(record, kind)]


def readings_now(clock, tags, anchors, rng):
    return [Reading(clock.time(), tag, anchor, rng.randrange(-90, -40)) for tag in tags for anchor in anchors]
