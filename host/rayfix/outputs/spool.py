"""Standard output and error that can't hold up the log and the alerts.

A pager, a paused terminal (Ctrl-S, or a click in a Windows console) and a full disk all stop a plain write.
"""

import contextlib
import errno
import io
import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any, TextIO

from rayfix.drops import count_drops
from rayfix.text import counted

logger = logging.getLogger(__name__)

MOST_BYTES = 16 * 2**20
MOMENT_S = 0.25
PARTING_S = 2.0
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Spool(io.RawIOBase):
    """Writes to a stream's file from a thread of its own, and holds what the file doesn't take at once.

    Past `MOST_BYTES` a `lossless` one makes its writer wait. Any other drops whole writes, and outlasts a full disk.
    """

    def __init__(self, stream: TextIO, lossless: bool = False) -> None:
        self.name = stream.name
        self.lossless = lossless
        self.error: OSError | None = None
        """Why it has stopped writing."""
        self._file = open(stream.fileno(), "wb", buffering=0, closefd=False)  # noqa: SIM115
        self._changed = threading.Condition()
        self._held: deque[memoryview] = deque()
        self._held_bytes = self._dropped_lines = 0
        threading.Thread(target=self._write_held, daemon=True).start()

    @property
    def is_behind(self) -> bool:
        return bool(self._held)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._file.fileno()

    def isatty(self) -> bool:
        return self._file.isatty()

    def write(self, data: Any) -> int:
        data = bytes(data)
        with self._changed:
            while self.lossless and self._held_bytes > MOST_BYTES:
                self._changed.wait(MOMENT_S)
            if self._held_bytes > MOST_BYTES:
                self._dropped_lines += count_drops("terminal_blocked", data.count(b"\n"))
            elif data and not self.error:
                self._held.append(memoryview(data))
                self._held_bytes += len(data)
                self._changed.notify_all()
                if len(self._held) == 1:  # while the file keeps up, output stays in order with other streams'
                    self._changed.wait_for(lambda: not self._held, MOMENT_S)
        return len(data)

    def report_dropped(self) -> None:
        if self._dropped_lines and not self._held:
            dropped, self._dropped_lines = self._dropped_lines, 0
            logger.warning("%s went unprinted while the output was blocked", counted(dropped, "line"))

    def finish(self) -> None:
        """Wait for what is held: for ever while it is `lossless`, and otherwise for a moment."""
        with self._changed:
            while self.lossless and self._held:
                self._changed.wait(MOMENT_S)
            self._changed.wait_for(lambda: not self._held, PARTING_S)
            self._dropped_lines += sum(bytes(data).count(b"\n") for data in self._held)
            self._discard()
        self.report_dropped()

    def _write_held(self) -> None:
        while True:
            with self._changed:
                data = self._changed.wait_for(lambda: self._held)[0]
            try:
                while data:
                    data = data[self._write_some(data) :]
            except OSError as error:
                self.error = error
            with self._changed:
                if self.error:
                    return self._discard()
                self._held_bytes -= len(self._held.popleft()) if self._held else 0
                self._changed.notify_all()

    def _write_some(self, data: memoryview) -> int:
        try:
            if written := self._file.write(data):
                return written
        except OSError as error:
            if self.lossless or error.errno not in NO_ROOM:
                raise
        time.sleep(MOMENT_S)
        return 0

    def _discard(self) -> None:
        self._held.clear()
        self._held_bytes = 0
        self._changed.notify_all()


@contextlib.contextmanager
def spooled_output(lossless: bool) -> Iterator[Spool]:
    """Put spools behind `sys.stdout` and `sys.stderr`, and yield the first."""
    output, messages = Spool(sys.stdout, lossless), Spool(sys.stderr)
    stdout = io.TextIOWrapper(output, "utf-8", newline="\n")
    stderr = io.TextIOWrapper(messages, sys.stderr.encoding, sys.stderr.errors, line_buffering=True)
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            yield output
        finally:
            stdout.flush()
            output.finish()
            messages.finish()
