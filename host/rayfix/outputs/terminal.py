"""What `monitor` shows on a terminal: the gateways, the anchors, and each tag's newest fix."""

import contextlib
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from rayfix.records import Contact, Event, Fix, Health, Heartbeat, Reading, Record, Run
from rayfix.text import printable

REDRAW_EVERY_S = 0.25
STALE_S = 5
RATE_SECONDS = 5
MOST_TAGS = 1000
FIXED_LINES = 8
CALENDAR_TIMES = (1e9, 4e9)


@dataclass
class _Anchor:
    up: bool | None = None
    newest: Reading | None = None


class LiveTable:
    """A subscriber that draws on a rich `Live`, except while the terminal `is_paused`."""

    def __init__(self, live: Live, is_paused: Callable[[], bool] = lambda: False) -> None:
        self._live = live
        self._is_paused = is_paused
        self._redraw_at = 0.0
        self._time = 0.0
        self._runs: dict[str, Run] = {}
        self._heartbeats: dict[str, Heartbeat] = {}
        self._silent: set[str] = set()
        self._anchors: dict[str, _Anchor] = {}
        self._counts: deque[tuple[int, Counter[str]]] = deque(maxlen=RATE_SECONDS + 1)
        self._tags: dict[str, Fix | Reading] = {}
        self._away: dict[str, float] = {}

    def __call__(self, records: list[Record]) -> None:
        for record in records:
            self._take(record)
        if time.monotonic() >= self._redraw_at and not self._is_paused():
            self.redraw()

    def redraw(self) -> None:
        self._redraw_at = time.monotonic() + REDRAW_EVERY_S
        for table in self._tags, self._away:
            for tag in list(table)[:-MOST_TAGS]:
                del table[tag]
        rows = max(4, self._live.console.height - FIXED_LINES - len(self._runs))
        anchor_rows = min(len(self._anchors), max(rows // 2, rows - len(self._tags)))
        parts: list[RenderableType] = [self._headline(run) for run in self._runs.values()]
        parts += [self._tag_table(rows - anchor_rows), self._anchor_table(anchor_rows)]
        self._live.update(Group(*parts) if self._runs or self._tags else "waiting for the gateway", refresh=True)

    def _take(self, record: Record) -> None:
        match record:
            case Reading():
                self._take_reading(record)
            case Fix():
                self._time = max(self._time, record.time)
                self._tags[record.tag] = record
            case Event(kind="away"):
                self._away[record.tag] = record.time
            case Health():
                self._anchors.setdefault(record.anchor, _Anchor()).up = record.up
            case Run():
                self._runs[record.gateway] = record
                self._anchors |= {anchor: _Anchor() for anchor in record.legend.anchors}
            case Heartbeat():
                self._heartbeats[record.gateway] = record
            case Contact():
                (self._silent.discard if record.up else self._silent.add)(record.gateway)

    def _take_reading(self, reading: Reading) -> None:
        self._time = reading.time
        self._anchors.setdefault(reading.anchor, _Anchor()).newest = reading
        if not isinstance(self._tags.get(reading.tag), Fix):
            self._tags[reading.tag] = reading
        if not self._counts or not 0 <= self._counts[-1][0] - int(reading.time) <= RATE_SECONDS:
            self._counts.append((int(reading.time), Counter()))
        self._counts[-1][1][reading.anchor] += 1

    def _now(self) -> float:
        return self._time if any(run.replay for run in self._runs.values()) else time.time()

    def _headline(self, run: Run) -> Text:
        parts = [run.gateway, f"model {run.model}" if run.model else "no model: readings only", _clock(self._now())]
        if heartbeat := self._heartbeats.get(run.gateway):
            parts += [f"{heartbeat.tags} of {heartbeat.slots} tags"] if run.model else []
            parts += [f"{heartbeat.free_bytes // 1024} KB free"] if heartbeat.free_bytes else []
            parts += [f"{cause} {count:,}" for cause, count in heartbeat.drops.items()]
        line = Text.assemble((printable(run.legend.site), "bold"), "  ", printable("  ".join(parts)))
        return line.append("  SILENT", "bold red") if run.gateway in self._silent else line

    def _tag_table(self, rows: int) -> Table:
        table = _table(["tag", "zone", "floor"], ["x m", "y m", "radius m", "heard"], len(self._tags) - rows)
        for tag in sorted(self._tags, key=lambda tag: (self._is_away(tag), tag))[:rows]:
            newest = self._tags[tag]
            if isinstance(newest, Reading):
                table.add_row(*_cells(tag, "", "", "", "", "", _ago(self._now() - newest.time)))
                continue
            away, age_s = self._is_away(tag), self._age_s(newest)
            metres = ("" if value is None else f"{value:.2f}" for value in (newest.x, newest.y, newest.radius))
            cells = _cells(tag, newest.zone or "", newest.floor, *metres, "away" if away else _ago(age_s))
            table.add_row(*cells, style="dim" if away else "yellow" if age_s >= STALE_S else None)
        return table

    def _age_s(self, fix: Fix) -> float:
        """Once the next fix is overdue, as when its gateway is unplugged, the tag's last one grows older too."""
        period_s = max((run.legend.period_ms for run in self._runs.values()), default=0) / 1000
        since_s = self._now() - fix.time
        return fix.age + (since_s if since_s > period_s + STALE_S else 0)

    def _is_away(self, tag: str) -> bool:
        return tag in self._away and self._away[tag] >= self._tags[tag].time

    def _anchor_table(self, rows: int) -> Table:
        now = self._now()
        recent = sum((counts for second, counts in self._counts if 0 < int(now) - second <= RATE_SECONDS), Counter())
        table = _table(["anchor", "health"], ["readings/s", "last dBm", "heard"], len(self._anchors) - rows)
        for name, anchor in sorted(self._anchors.items(), key=lambda item: item[1].up is not False)[:rows]:
            health = {None: "", True: "up", False: "down"}[anchor.up]
            last = (str(anchor.newest.rssi), _ago(now - anchor.newest.time)) if anchor.newest else ("", "never")
            cells = _cells(name, health, f"{recent[name] / RATE_SECONDS:.1f}", *last)
            table.add_row(*cells, style="red" if anchor.up is False else None)
        return table


@contextlib.contextmanager
def live_table(is_paused: Callable[[], bool]) -> Iterator[LiveTable]:
    """Messages appear above the table, which stays on the screen at the end."""
    with Live(auto_refresh=False, redirect_stderr=sys.stderr.isatty()) as live:
        table = LiveTable(live, is_paused)
        yield table
        table.redraw()


def _table(words: list[str], figures: list[str], hidden: int) -> Table:
    caption = f"and {hidden} more" if hidden > 0 else None
    table = Table(box=None, caption=caption, caption_justify="left", header_style="bold", title=" ", pad_edge=False)
    for title in words + figures:
        table.add_column(title, justify="right" if title in figures else "left", no_wrap=True, max_width=32)
    return table


def _cells(*texts: str) -> list[Text]:
    """As Text, a name is never read as rich's markup."""
    return [Text(printable(text)) for text in texts]


def _ago(seconds: float) -> str:
    return "now" if seconds < 1 else f"{seconds:.0f} s ago"


def _clock(when: float) -> str:
    is_date = CALENDAR_TIMES[0] < when < CALENDAR_TIMES[1]
    return f"{datetime.fromtimestamp(when):%Y-%m-%d %H:%M:%S}" if is_date else f"{when:.0f} s"
