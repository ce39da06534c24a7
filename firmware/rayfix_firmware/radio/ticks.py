"""Time on a counter that wraps. Everything here is given `now_ms`, so that tests can supply the clock."""

import time

TICKS_MASK = 0x3FFFFFFF  # ticks_ms wraps here on every 32-bit board


def read_clock() -> int:
    return time.ticks_ms() & TICKS_MASK  # type: ignore[operator]


def since(now_ms: int, then_ms: int) -> int:
    return (now_ms - then_ms) & TICKS_MASK


class Timer:
    """Due until it is first started, and again once the time that it was started with has passed."""

    def __init__(self) -> None:
        self._started_ms = 0
        self._length_ms = 0

    def start(self, now_ms: int, length_ms: int) -> None:
        self._started_ms = now_ms
        self._length_ms = length_ms

    def hasten(self, now_ms: int, length_ms: int) -> None:
        if length_ms < self._length_ms - since(now_ms, self._started_ms):
            self.start(now_ms, length_ms)

    def due(self, now_ms: int) -> bool:
        return (now_ms - self._started_ms) & TICKS_MASK >= self._length_ms

    def every(self, now_ms: int, length_ms: int) -> bool:
        if (now_ms - self._started_ms) & TICKS_MASK < self._length_ms:
            return False
        self.start(now_ms, length_ms)
        return True
