"""The gateway's firmware, run on the host: the same logic and protocol, with NumPy for its kernels."""

import platform
import random
import time
from array import array
from collections import deque
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from rayfix.gateway.config import gateway_config, gateway_programs
from rayfix.gateway.decoding import MOST_NUMBERS
from rayfix.gateway.wires import HOSTED, READ_TIMEOUT_S, Clock
from rayfix_codegen.program import Memory, Program
from rayfix_firmware.gateway.core import Gateway
from rayfix_firmware.gateway.locator import FIX_NUMBERS, Locator
from rayfix_firmware.gateway.server import Server

if TYPE_CHECKING:
    from rayfix.model.model import Model
    from rayfix.site.schema import Site

SLOTS = 2000
BACKLOG_BYTES = [2**20] * 3
WINDOW_BYTES = 2**16
PASSES_PER_READ = 500
POURING_LINES = 6


def hosted_config(model: "Model | None", site: "Site") -> dict[str, Any]:
    return gateway_config(model, site, SLOTS) | {"backlog_bytes": BACKLOG_BYTES, "host_numbers": MOST_NUMBERS}


class BatchLocator(Locator):
    """Steps all of a period's tags at once, which is what makes the host fast."""

    def __init__(self, model: "Model", slots: int) -> None:
        self.stride = slots
        self._tracks = model.tracks(slots)

    def locate(self, slots: list[int], rows: memoryview, up: bytearray) -> "array[int]":
        fixes = np.zeros((len(slots), FIX_NUMBERS), np.int32)
        if slots:
            rssi = np.frombuffer(rows, np.int8).reshape(-1, len(up))[slots]
            fixes[:, :-1] = self._tracks.step(slots, rssi, np.tile(np.array(up), (len(slots), 1)))
        return array("i", fixes.tobytes())

    def forget(self, slot: int) -> None:
        self._tracks.forget(slot)


def as_function(program: Program) -> Callable[..., None]:
    """Give a program with no state the calling convention that it has when compiled."""

    def call(*buffers: Any) -> None:
        given = zip(program.arguments, buffers, strict=False)
        memory = Memory(1, {spec.name: np.frombuffer(data, spec.dtype)[None] for spec, data in given})
        for op in program.ops:
            op.run(memory)

    return call


class _Port:
    def __init__(self) -> None:
        self.lines: deque[bytes] = deque()
        self.output = bytearray()

    def read_line(self) -> bytes | None:
        return self.lines.popleft() if self.lines else None

    def is_writable(self) -> bool:
        return True

    def write(self, line: bytes | memoryview) -> None:
        self.output += line


class HostedWire:
    """A gateway that runs whenever its output is read."""

    name = HOSTED

    def __init__(self, model: "Model | None", config: dict[str, Any], clock: Clock = time) -> None:
        self._clock = clock
        self.port = _Port()
        locator = BatchLocator(model, config["slots"]) if model else None
        kernels = SimpleNamespace(**{program.name: as_function(program) for program in gateway_programs(config)})
        gateway = Gateway(config, kernels, locator, lambda: int(1000 * clock.monotonic()), random.getrandbits(20))
        facts = {"runtime": f"python-{platform.python_version()}", "window": WINDOW_BYTES}
        self.server = Server(gateway, config, self.port, lambda: facts)
        self._grace_ms, self._longest_grace_ms = gateway.grace_ms, config["period_ms"] * 9 // 10

    def open(self) -> None:
        pass

    def read(self) -> bytes:
        # A period stays open while its readings pour in: on a busy host they are only waiting their turn.
        is_pouring = len(self.port.lines) >= POURING_LINES
        self.server.gateway.grace_ms = self._longest_grace_ms if is_pouring else self._grace_ms
        for _ in range(PASSES_PER_READ):
            if (idle_ms := self.server.poll()) and not self.port.lines:
                if not self.port.output:
                    self._clock.sleep(min(READ_TIMEOUT_S, idle_ms / 1000))
                break
        output, self.port.output = self.port.output, bytearray()
        return bytes(output)

    def write(self, data: bytes) -> None:
        self.port.lines.extend(data.splitlines(keepends=True))

    def close(self) -> None:
        pass
