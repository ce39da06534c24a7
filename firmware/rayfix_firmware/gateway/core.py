"""The gateway as its radios see it: readings and health go in, and periods close as time passes."""

import json
from binascii import b2a_base64

from rayfix_firmware.gateway.clock import Clock
from rayfix_firmware.gateway.intake import (
    BANK,
    EXTRA_AGE,
    FIRST_ANCHOR,
    FIRST_TAG,
    OLDEST_AGE,
    ONE_ANCHOR,
    ONE_TAG,
    YOUNG_AGE,
    Intake,
    collect_garbage,
)
from rayfix_firmware.gateway.outbox import Drops, Outbox
from rayfix_firmware.gateway.tags import Tags
from rayfix_firmware.protocol import BATTERY, LONGEST_LINE, MASK, RADIO_NEWS, READING_QUEUE, escape
from rayfix_firmware.readings import AGE_STEP_MS, SIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from rayfix_firmware.gateway.locator import Locator

RADIO_GRACE_MS = 200
HOST_GRACE_MS = 125
"""How long a period stays open after its end, for readings that are on their way from readers, or from the host."""
SENDING_MS = 2
UNREAD_MS = 250
"""A port that takes no line for this long has nobody reading it."""


class Gateway:
    """With no locator it passes readings through. In a replay the host sets the period, and the radios are ignored.

    `kernels` has the functions `fold`, `unpack` and `write_rows`, which rayfix_codegen.ops describes.
    """

    def __init__(
        self,
        config: "dict[str, Any]",
        kernels: "Any",
        locator: "Locator | None",
        ticks_ms: "Callable[[], int]",
        boot: int,
    ) -> None:
        self._ticks_ms = ticks_ms
        self._boot = boot
        grace_ms: int = config.get("grace_ms", RADIO_GRACE_MS if config.get("radio") else HOST_GRACE_MS)
        self.grace_ms = min(grace_ms, config["period_ms"] // 2)
        self.clock = Clock(config["period_ms"], ticks_ms())
        self.drops = Drops()
        self.outbox = Outbox(self._next_boot(), config["backlog_bytes"], self.drops)
        self.tags = Tags(config, locator, kernels.write_rows, self.outbox, self.drops)
        self.intake = Intake(kernels, config["host_numbers"], self.tags, self.outbox, self.drops)
        self._live_health = self.tags.health
        self.replay_period: int | None = None
        self.began = 0

    def hear(self, records: "bytes | memoryview", anchor: int, held_ms: int, tag: int = -1) -> None:
        """Take a batch as this anchor's, or else this scanning tag's, whatever it says. `held_ms` adds to its ages."""
        if self.replay_period is None:
            batch = self.intake.batch
            batch[FIRST_TAG], batch[FIRST_ANCHOR] = self.intake.host_numbers + (0 if tag < 0 else tag), anchor
            batch[ONE_TAG], batch[ONE_ANCHOR] = tag >= 0, tag < 0
            batch[EXTRA_AGE] = held_ms // AGE_STEP_MS
            self.intake.load(records)
            self._hear_live()
        else:
            self.drops.add("paused", len(records) // SIZE)

    def set_tags(self, names: "list[str]") -> None:
        """Name the radios' tag numbers."""
        collect_garbage()
        self.intake.list_tags([escape(name) for name in names])

    def set_health(self, anchor: int, up: bool) -> None:
        self._live_health[anchor] = 1 if up else 0

    def battery(self, tag: int, millivolts: int, percent: int) -> None:
        names = self.intake.names
        if self.intake.echoing and self.intake.host_numbers + tag < len(names):
            name = names[self.intake.host_numbers + tag]
            self.outbox.put(BATTERY, b"%d %s %d %d" % (self.clock.period, name, millivolts, percent))

    def tell(self, news: "dict[str, Any]") -> bool:
        """Pass news to the host, if one is listening and there is room."""
        fields = b"%d %s" % (self.clock.period, b2a_base64(json.dumps(news).encode())[:-1])
        return self.intake.echoing and len(fields) < LONGEST_LINE // 2 and self.outbox.put(RADIO_NEWS, fields)

    def ms_to_period_end(self) -> int:
        self.clock.advance(self._ticks_ms())
        return self.clock.period_ms - self.clock.phase_ms

    def work(self, wrote_ms: int, is_hearing: bool = False) -> int:
        """Do a little of whatever is due, and return the milliseconds until there is more.

        `wrote_ms` is the tick at which the port last took a line. While it `is_hearing` packets that have queued up,
        a period stays open for up to three times its grace.
        """
        clock, tags = self.clock, self.tags
        clock.advance(self._ticks_ms())
        if self.replay_period is not None:
            if tags.oldest_open == self.replay_period or self.outbox.is_stalled():
                return clock.period_ms
            tags.close_some(self.replay_period)
            return 0
        behind = (clock.period - tags.oldest_open) & MASK
        if behind == 0:
            return clock.period_ms - clock.phase_ms
        if behind == 1 and clock.phase_ms < self.grace_ms:
            return self.grace_ms - clock.phase_ms
        if behind == 1 and is_hearing and tags.closed_slots is None and clock.phase_ms < 3 * self.grace_ms:
            return 0
        if behind == 1 and self.outbox.is_crowded() and (clock.ticks_ms - wrote_ms) & MASK < UNREAD_MS:
            return SENDING_MS  # closing makes lines faster than they go out
        tags.close_some(clock.period)
        return 0

    def hear_from_host(self, command: int, page: int) -> None:
        """Take the readings that the intake has loaded."""
        batch = self.intake.batch
        batch[FIRST_TAG] = batch[FIRST_ANCHOR] = batch[EXTRA_AGE] = batch[ONE_TAG] = batch[ONE_ANCHOR] = 0
        if self.replay_period is None:
            self._hear_live(command, page)
        else:
            batch[YOUNG_AGE] = batch[OLDEST_AGE] = 0
            batch[BANK] = self.replay_period & 1
            self.intake.take(self.replay_period, 0, -1, page)

    def begin_live(self) -> None:
        """A host starts a run here, and gets its readings from now on."""
        if self.replay_period is not None:
            self.end_replay()
        while self.tags.closed_slots is not None:
            self.tags.close_some(self.clock.period)
        self.tags.restart_tracks()
        self.began = self.tags.oldest_open
        self.outbox.queues[READING_QUEUE].clear()
        self.intake.unbind_all()
        self.intake.echoing = True

    def begin_replay(self) -> None:
        self._empty(0, bytearray(b"\x01" * len(self._live_health)))
        self.replay_period = 0
        self.outbox.lossless = True

    def end_replay(self) -> None:
        self.replay_period = None
        self.outbox.lossless = False
        self._empty(self.clock.period, self._live_health)

    def abandon_replay(self) -> None:
        """The new boot id keeps a host that wakes up later from taking live fixes for its replay's."""
        self.end_replay()
        self.outbox.boot = self._next_boot()

    def _next_boot(self) -> bytes:
        self._boot = (self._boot + 1) & 0xFFFFF
        return b"%05x" % self._boot

    def _empty(self, period: int, health: bytearray) -> None:
        self.tags.empty(period, health)
        self.began = period
        self.outbox.clear()
        self.intake.echoing = False

    def _hear_live(self, command: int = -1, page: int = 0) -> None:
        clock, tags, batch = self.clock, self.tags, self.intake.batch
        clock.advance(self._ticks_ms())
        while (clock.period - tags.oldest_open) & MASK > 1:
            tags.close_some(clock.period)
        previous_is_open = tags.oldest_open != clock.period and tags.closed_slots is None
        batch[YOUNG_AGE] = clock.phase_ms // AGE_STEP_MS
        batch[OLDEST_AGE] = (clock.phase_ms + (clock.period_ms if previous_is_open else 0)) // AGE_STEP_MS
        batch[BANK] = clock.period & 1
        self.intake.take(clock.period, clock.phase_ms, command, page)
