"""Unix MicroPython made to behave like a board: a file system, main.py, Ctrl-C, the REPL and resets. POSIX only."""

import contextlib
import os
import pty
import subprocess
import termios
import threading
import time
import tty
from pathlib import Path

from rayfix.device.pseudo_terminal import POLL_S, VirtualPort
from rayfix_codegen.boards import BOARDS
from rayfix_firmware.launcher import RESTART_STATUS

RAW_REPL, FRIENDLY_REPL, INTERRUPT = b"\x01", b"\x02", b"\x03"
CHUNK_BYTES = 4096
HEAP_BYTES = BOARDS["unix"].ram_bytes * 5 // 4
"""The collector's tables take some, and objects are larger than on a 32-bit board."""
INTERRUPT_PATIENCE_S = 5.0
LOCAL_MODES = 3
PRIVATE_FILES = 0o077  # a board's configuration holds its keys


class UnixBoard:
    """Relays between the port and a second terminal, MicroPython's own, whose modes it changes as it likes."""

    def __init__(self, micropython: str, folder: Path) -> None:
        self.port = VirtualPort()
        self._command = [micropython, "-X", f"heapsize={HEAP_BYTES}"]
        self._folder = folder
        self._terminal, self._far_end = pty.openpty()
        os.set_blocking(self._terminal, False)
        self._input = b""
        self._raw_repl = False
        self._hold_until = 0.0
        self._start(run_main=True)

    def run(self, stop: threading.Event) -> None:
        try:
            while not stop.is_set():
                self._step()
        finally:
            self._process.kill()
            self._process.wait()
            self.port.close()
            os.close(self._terminal)
            os.close(self._far_end)

    def _step(self) -> None:
        status = self._process.poll()
        if len(self._input) < CHUNK_BYTES:
            self._input += self.port.read(CHUNK_BYTES)
        output = b""
        if not self.port.unsent:
            with contextlib.suppress(BlockingIOError):
                output = os.read(self._terminal, CHUNK_BYTES)
        self.port.write(output)
        if status is not None and not output:
            self._restart(status)
        holding = self._holding()
        if self._input and not holding:
            self._type()
        self.port.wait(
            POLL_S / 10 if holding else POLL_S,
            readers=[] if self.port.unsent else [self._terminal],
            writers=[self._terminal] if self._input and not holding else [],
            listening=len(self._input) < CHUNK_BYTES,
        )

    def _type(self) -> None:
        before, interrupt, _ = self._input.partition(INTERRUPT)
        if interrupt and self._running_main:
            termios.tcflush(self._far_end, termios.TCIFLUSH)  # as USB does, so a full buffer can't block Ctrl-C
            self._input = self._input[len(before) :]
            self._hold_until = time.monotonic() + INTERRUPT_PATIENCE_S
            before = b""
        with contextlib.suppress(BlockingIOError):
            typed = self._input[: os.write(self._terminal, before + interrupt)]
            self._input = self._input[len(typed) :]
            if not self._running_main and (RAW_REPL in typed or FRIENDLY_REPL in typed):
                self._raw_repl = typed.rfind(RAW_REPL) > typed.rfind(FRIENDLY_REPL)

    def _holding(self) -> bool:
        """The REPL discards what was typed before it set its modes, which a board's doesn't: so wait for it."""
        if self._hold_until and not termios.tcgetattr(self._far_end)[LOCAL_MODES] & termios.ISIG:
            self._hold_until = 0.0
        return time.monotonic() < self._hold_until

    def _restart(self, status: int) -> None:
        if self._running_main:
            self._start(run_main=status == RESTART_STATUS or (status < 0 and not self._holding()))
            return
        self.port.write(b"MPY: soft reboot\r\n")
        self._start(run_main=not self._raw_repl)
        if self._raw_repl:
            self._input = RAW_REPL + self._input

    def _start(self, run_main: bool) -> None:
        self._running_main = run_main and (self._folder / "main.py").exists()
        self._hold_until = 0.0 if self._running_main else time.monotonic() + INTERRUPT_PATIENCE_S
        tty.setraw(self._far_end, termios.TCSANOW)
        modes = termios.tcgetattr(self._far_end)
        modes[LOCAL_MODES] |= termios.ISIG | termios.NOFLSH
        modes[-1][termios.VQUIT] = modes[-1][termios.VSUSP] = os.fpathconf(self._far_end, "PC_VDISABLE")
        termios.tcsetattr(self._far_end, termios.TCSANOW, modes)
        # Opened by the new session's leader, the terminal controls it: Ctrl-C interrupts it, and it ends if we do.
        shell = ["sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(self._far_end)]
        script = ["main.py"] if self._running_main else []
        command = [*shell, *self._command, *script]
        self._process = subprocess.Popen(command, cwd=self._folder, start_new_session=True, umask=PRIVATE_FILES)
