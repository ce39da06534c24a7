"""Putting a gateway's reports in order of time."""

from collections import deque

from rayfix.records import Event, Fix, Record


class EventHold:
    """Holds each event back until the fixes before it have come.

    A gateway sends events first. A tag whose last fixes followed its `away` would seem present for ever.
    """

    def __init__(self) -> None:
        self._events: deque[Event] = deque()

    def __call__(self, records: list[Record]) -> list[Record]:
        passed: list[Record] = []
        for record in records:
            if isinstance(record, Event):
                self._events.append(record)
                continue
            while self._events and isinstance(record, Fix) and self._events[0].time <= record.time:
                passed.append(self._events.popleft())
            passed.append(record)
        return passed

    def release(self) -> list[Record]:
        events, self._events = self._events, deque()
        return list(events)


class FixSort:
    """Holds each period's fixes until the next begins, to sort them by tag."""

    def __init__(self) -> None:
        self._fixes: list[Fix] = []
        self.count = 0

    def __call__(self, records: list[Record]) -> list[Record]:
        passed: list[Record] = []
        for record in records:
            if not isinstance(record, Fix):
                passed.append(record)
                continue
            if self._fixes and record.time > self._fixes[0].time:
                passed += self.release()
            self._fixes.append(record)
        return passed

    def release(self) -> list[Record]:
        fixes, self._fixes = self._fixes, []
        self.count += len(fixes)
        return [*sorted(fixes, key=lambda fix: fix.tag)]
