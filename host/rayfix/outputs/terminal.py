"""What `monitor` shows on a terminal: the gateways, the anchors, and each tag's newest fix."""

import sys
import time
from collections import Counter, deque
from collections.abc import Callable
from datetime import datetime

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from rayfix.live.equipment import GatewayState
from rayfix.live.interfaces import Output
from rayfix.live.state import LiveState
from rayfix.live.tags import TagState
from rayfix.records import Reading, Record, Run
from rayfix.text import printable

REDRAW_EVERY_S = 0.25
RATE_SECONDS = 5
FIXED_LINES = 8
CALENDAR_TIMES = (1e9, 4e9)
STYLES = {"live": None, "stale": "yellow", "away": "dim"}


class LiveTable(Output):
    """Draws the live state, except while the terminal `is_paused`. Messages appear above it."""

    name = "The terminal"
    takes_readings = True

    def __init__(self, state: LiveState, is_paused: Callable[[], bool], live: Live | None = None) -> None:
        self._state, self._is_paused = state, is_paused
        self._live = live or Live(auto_refresh=False, redirect_stderr=sys.stderr.isatty())
        self._redraw_at = 0.0
        self._counts: deque[tuple[int, Counter[str]]] = deque(maxlen=RATE_SECONDS + 1)
        self._live.start()

    def write(self, records: list[Record]) -> None:
        for reading in (record for record in records if isinstance(record, Reading)):
            if not self._counts or not 0 <= self._counts[-1][0] - int(reading.time) <= RATE_SECONDS:
                self._counts.append((int(reading.time), Counter()))
            self._counts[-1][1][reading.anchor] += 1
        if time.monotonic() >= self._redraw_at and not self._is_paused():
            self._redraw()

    def close(self) -> None:
        self._redraw()
        self._live.stop()

    def _redraw(self) -> None:
        self._redraw_at = time.monotonic() + REDRAW_EVERY_S
        tags, gateways = self._state.tags.by_name.copy(), self._state.equipment.gateways.copy().values()
        parts: list[RenderableType] = [self._headline(one, one.run) for one in gateways if one.run]
        rows = max(4, self._live.console.height - FIXED_LINES - len(parts))
        anchor_rows = min(len(self._state.equipment.anchors), max(rows // 2, rows - len(tags)))
        tables = self._tag_table(tags, rows - anchor_rows), self._anchor_table(anchor_rows)
        self._live.update(Group(*parts, *tables) if parts or tags else "waiting for the gateway", refresh=True)

    def _headline(self, gateway: GatewayState, run: Run) -> Text:
        model = f"model {run.model}" if run.model else "no model: readings only"
        parts = [run.gateway, model, _clock(self._state.now())]
        if heartbeat := gateway.heartbeat:
            parts += [f"{heartbeat.tags} of {heartbeat.slots} tags"] if run.model else []
            parts += [f"{heartbeat.free_bytes // 1024} KB free"] if heartbeat.free_bytes else []
            parts += [f"{cause} {count:,}" for cause, count in heartbeat.drops.items()]
        line = Text.assemble((printable(run.legend.site), "bold"), "  ", printable("  ".join(parts)))
        return line.append("  SILENT", "bold red") if gateway.status == "silent" else line

    def _tag_table(self, tags: dict[str, TagState], rows: int) -> Table:
        state = self._state
        table = _table(["tag", "zone", "floor"], ["x m", "y m", "radius m", "heard"], len(tags) - rows)
        for name, tag in sorted(tags.items(), key=lambda item: (not item[1].is_present, item[0]))[:rows]:
            if fix := tag.fix:
                freshness = state.freshness(fix)
                metres = ("" if value is None else f"{value:.2f}" for value in (fix.x, fix.y, fix.radius))
                heard = "away" if freshness == "away" else _ago(state.age_s(fix))
                table.add_row(*_cells(name, fix.zone or "", fix.floor, *metres, heard), style=STYLES[freshness])
            elif readings := list(tag.readings):
                table.add_row(*_cells(name, "", "", "", "", "", _ago(state.now() - readings[-1].time)))
        return table

    def _anchor_table(self, rows: int) -> Table:
        now, anchors = self._state.now(), self._state.equipment.anchors.copy()
        recent = sum((counts for second, counts in self._counts if 0 < int(now) - second <= RATE_SECONDS), Counter())
        table = _table(["anchor", "health"], ["readings/s", "last dBm", "heard"], len(anchors) - rows)
        for name, anchor in sorted(anchors.items(), key=lambda item: item[1].status != "down")[:rows]:
            health = "" if anchor.status == "unknown" else anchor.status
            last = (str(anchor.newest.rssi), _ago(now - anchor.newest.time)) if anchor.newest else ("", "never")
            cells = _cells(name, health, f"{recent[name] / RATE_SECONDS:.1f}", *last)
            table.add_row(*cells, style="red" if health == "down" else None)
        return table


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
