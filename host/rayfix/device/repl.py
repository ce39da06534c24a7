"""Running code on a board, over mpremote's raw REPL."""

import ast
import base64
import struct
import time
from typing import Any

import serial
from mpremote.transport import TransportError
from mpremote.transport_serial import SerialTransport

from rayfix.errors import RayfixError

RAW_PROMPT = b"raw REPL; CTRL-B to exit\r\n"
INTERRUPT_TIMEOUT_S = 20.0
RETRY_S = 2.0
REPLY_TIMEOUT_S = 30.0
CHUNK_BYTES = 3072


class NoAnswerError(RayfixError):
    """Whatever is on the port doesn't behave like MicroPython."""


class _Transport(SerialTransport):  # type: ignore[misc]
    def __init__(self, port: serial.Serial) -> None:
        super().__init__("loop://")  # mpremote can't be handed a port that is already open
        self.serial = port

    def read_until(self, min_num_bytes: int, ending: bytes, *_: object, **__: object) -> bytes:
        """mpremote's own polls every 10 ms, and waits for ever on a board that was reset and keeps printing."""
        data: bytes = self.serial.read_until(ending)
        if not data.endswith(ending):
            raise TransportError("timeout")
        return data


class Repl:
    """Stops whatever the board is running, and starts it on a clean heap."""

    def __init__(self, port: serial.Serial) -> None:
        self.port = port
        self._transport = _Transport(port)
        self._interrupt(time.monotonic() + INTERRUPT_TIMEOUT_S)
        port.timeout = REPLY_TIMEOUT_S
        port.write(b"\x04")
        self._expect(b"soft reboot")
        if not port.read_until(RAW_PROMPT).endswith(RAW_PROMPT):
            # Interrupted in the raw REPL, the board would prompt twice, and put mpremote out of step.
            self._interrupt(time.monotonic() + INTERRUPT_TIMEOUT_S)
            self._leave_raw_repl()
            raise RayfixError(
                f"the board on {port.name} restarted, but its boot.py doesn't finish, so nothing else can run: "
                "change it, or take it off with `mpremote resume cp :boot.py . + rm boot.py`"
            )

    def _interrupt(self, deadline: float) -> None:
        """Keep asking: a board that is still booting misses the first Ctrl-C, and opening the port resets some."""
        self.port.timeout = self.port.write_timeout = RETRY_S
        heard = b""
        while not heard.endswith(RAW_PROMPT + b">"):
            if time.monotonic() > deadline:
                shown = f"it sent {heard[-120:]!r}" if heard else "it sent nothing"
                raise NoAnswerError(f"MicroPython doesn't answer on {self.port.name} ({shown})")
            try:
                self.port.write(b"\r\x03")
                self.port.write(b"\r\x01")
            except serial.SerialTimeoutException:
                self.port.reset_output_buffer()
            heard = heard[-120:] + self.port.read_until(RAW_PROMPT + b">")
        self.port.write_timeout = REPLY_TIMEOUT_S

    def _leave_raw_repl(self) -> None:
        self.port.timeout = REPLY_TIMEOUT_S
        self._transport.exit_raw_repl()
        self._expect(b">>> ")

    def _expect(self, text: bytes) -> None:
        if not self.port.read_until(text).endswith(text):
            raise NoAnswerError(f"the board on {self.port.name} stopped answering")

    def run(self, code: str) -> str:
        """Return what the code prints."""
        try:
            output, traceback = self._transport.exec_raw(code)
        except (TransportError, struct.error) as error:
            raise NoAnswerError(f"the board on {self.port.name} stopped answering") from error
        if traceback:
            cause = traceback.decode(errors="replace").strip().splitlines()[-1]
            raise RayfixError(f"the board on {self.port.name} reported {cause}")
        return str(output.decode(errors="replace"))

    def value(self, expression: str) -> Any:
        printed = self.run(f"print(repr({expression}))").strip()
        try:
            return ast.literal_eval(printed)
        except (SyntaxError, ValueError):
            raise RayfixError(
                f"the board on {self.port.name} garbled an answer ({printed[:80]!r}): stop whatever its boot.py "
                "prints in the background, or try another cable"
            ) from None

    def write_file(self, path: str, data: bytes) -> None:
        """Base64 in long pieces is several times as fast as mpremote's own copy, which escapes each byte."""
        code = f"from binascii import a2b_base64\nfile = open({path!r}, 'wb')\n"
        for start in range(0, len(data), CHUNK_BYTES):
            chunk = data[start : start + CHUNK_BYTES]
            self.run(code + f"file.write(a2b_base64({base64.b64encode(chunk)!r}))")
            code = ""
        self.run(code + "file.close()")

    def hard_reset(self) -> None:
        self._leave_raw_repl()
        self.port.write(b"import machine; machine.reset()\r")
        self.port.flush()

    def restart(self) -> None:
        """Soft reset into main.py. Unlike a hard reset it keeps USB up, so we miss nothing that the board prints."""
        self._leave_raw_repl()
        self.port.write(b"\x04")
        self._expect(b"soft reboot")
