"""The dispatcher's queue."""

import contextlib
import threading
from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Inbox(Generic[T]):
    """A queue with one consumer, which any thread or signal handler may add to.

    A handler could find `queue.Queue`'s lock taken. CPython 3.11's `queue.SimpleQueue.get` waits for ever if it is
    woken with nothing to take after its timeout has passed, as in a process that was stopped or starved.
    """

    def __init__(self) -> None:
        self._items: deque[T] = deque()
        self._empty = threading.Lock()

    def __len__(self) -> int:
        return len(self._items)

    def put(self, item: T) -> None:
        self._items.append(item)
        with contextlib.suppress(RuntimeError):  # released already
            self._empty.release()

    def take(self, timeout_s: float) -> Iterator[T]:
        """Wait for an item, and yield those that are there by then."""
        self._empty.acquire(timeout=timeout_s)
        for _ in range(len(self._items)):
            yield self._items.popleft()
