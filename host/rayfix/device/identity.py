"""Asking a board what it is."""

import dataclasses
from dataclasses import dataclass

from rayfix.device.repl import Repl
from rayfix.errors import RayfixError
from rayfix_codegen.boards import BOARDS, Board
from rayfix_codegen.mpy.compilers import ARCHITECTURES
from rayfix_codegen.mpy.native import MPY_VERSION

OLDEST_VERSION = (1, 24)
"""1.23 loads the same modules, but its garbage collector can free a native module while it is in use."""
MAPPING_VERSION = (1, 25)
"""From this one on, a Pico's flash can be given to a program as a buffer."""

# An ESP32's Wi-Fi driver takes its memory when it is first named, and keeps it through a soft reset. Naming it here
# makes a new board and one that has been a gateway give the same answer.
QUESTIONS = """
import gc, sys
try:
    import network
    wireless = bool(network.WLAN(network.STA_IF))
except (ImportError, AttributeError):
    wireless = False
gc.collect()
"""
ANSWERS = """(
    tuple(sys.implementation.version[:3]), getattr(sys.implementation, '_machine', ''), sys.platform,
    getattr(sys.implementation, '_mpy', 0), wireless, gc.mem_free(),
)"""


@dataclass(frozen=True)
class Identity:
    version: tuple[int, int, int]
    machine: str
    platform: str
    mpy: int
    """`sys.implementation._mpy`: the .mpy version in bits 0-7, its sub-version in 8-9, the architecture in 10-13."""
    wireless: bool
    free_bytes: int

    @property
    def version_text(self) -> str:
        return ".".join(map(str, self.version))

    def board(self) -> Board:
        """Return the board of this kind, with the RAM that this one really has."""
        if self.version < OLDEST_VERSION:
            raise RayfixError(
                f"the board has MicroPython {self.version_text}, and rayfix needs {'.'.join(map(str, OLDEST_VERSION))} "
                "or later: download it from micropython.org/download and add `--image FILE`"
            )
        mpy_version = (self.mpy & 0xFF, self.mpy >> 8 & 3)
        if mpy_version != MPY_VERSION:
            raise RayfixError(
                "MicroPython {} loads .mpy {}.{}, and this rayfix makes {}.{}: ".format(
                    self.version_text, *mpy_version, *MPY_VERSION
                )
                + "update rayfix, or install MicroPython 1.29 with `--image FILE`"
            )
        usual = BOARDS[self._board_name()]
        maps_flash = usual.maps_flash and self.version >= MAPPING_VERSION
        return dataclasses.replace(usual, ram_bytes=self.free_bytes, maps_flash=maps_flash)

    def _board_name(self) -> str:
        architecture = next((name for name, known in ARCHITECTURES.items() if known.number == self.mpy >> 10 & 15), "")
        radio = "w" if self.wireless else ""
        match self.platform, architecture:
            case "linux" | "darwin", "x64":
                return "unix"
            case "rp2", "armv6m":
                return "pico" + radio
            case "rp2", "armv7emsp":
                return "pico2" + radio
            case "esp32", "xtensawin":
                return "esp32s3" if "ESP32S3" in self.machine.replace("-", "") else "esp32"
            case "esp32", "rv32imc":
                return "esp32c3"
        raise RayfixError(
            f"rayfix has no firmware for this board ({self.machine or self.platform}): use a Pico or Pico 2 (with the "
            "Arm build of MicroPython) or an ESP32, or link the C from `rayfix compile --board generic` into your own"
        )


def identify(repl: Repl) -> Identity:
    repl.run(QUESTIONS)
    return Identity(*repl.value(ANSWERS))
