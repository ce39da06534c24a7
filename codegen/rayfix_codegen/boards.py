"""The boards that a program can be compiled for, and how much each can hold. docs/boards.md derives the figures."""

from dataclasses import dataclass, replace

from rayfix_codegen.errors import CodegenError
from rayfix_codegen.targets import Core

KB = 1024
AVR_OBJECT_BYTES = 32 * KB - 1
AVR_TABLES_BYTES = 60 * KB
"""An AVR reads its tables with 16-bit addresses, and the vectors and the gateway's own texts come first."""
UNLIMITED = 1024 * 1024 * KB

FIRMWARE_BYTES = 84 * KB
"""Heap kept for a MicroPython gateway's code, its backlog and the garbage between collections."""
NETWORKED_FIRMWARE_BYTES = FIRMWARE_BYTES + 20 * KB
"""The same, for a gateway that listens to readers."""
BLUETOOTH_BYTES = 40 * KB
"""What it takes of an ESP32's heap."""
PSRAM_BYTES = 1024 * KB
"""No ESP32 has this much free without PSRAM."""


@dataclass(frozen=True)
class Board:
    name: str
    core: Core
    architecture: str | None
    """MicroPython's name for the machine code in a .mpy file. None for a board that takes a plain C library."""
    ram_bytes: int
    """Under MicroPython, the free heap after boot."""
    flash_bytes: int
    """Under MicroPython, half the file system, which holds two versions during an update."""
    firmware_bytes: int = 0
    """The part of the RAM that our firmware needs, whatever the model."""
    maps_flash: bool = False
    """Whether a program can read its atlas straight from the file system."""
    doubled_heap_bytes: int | None = None
    """On an ESP32 with no PSRAM, the most that Python's heap can have free without taking what its radios need."""
    code_room_bytes: int = 0
    """What is free outside that heap, which is where an ESP32 keeps compiled code."""

    @property
    def budget_bytes(self) -> int:
        """The RAM left for a model and its tags. MicroPython loads the model's code and tables into it too."""
        return self.ram_bytes - self.firmware_bytes

    def networked(self) -> "Board":
        """Return the board as it is with the firmware for readers loaded, which one with Wi-Fi always has."""
        return replace(self, firmware_bytes=NETWORKED_FIRMWARE_BYTES)

    def beside_radios(self, has_model: bool, bluetooth: bool) -> "Board":
        """Return the board as it is for a gateway that uses the chip's own radios, which on an ESP32 share its heap."""
        if self.doubled_heap_bytes is None or self.ram_bytes >= PSRAM_BYTES:
            return self
        free_bytes = self.ram_bytes - BLUETOOTH_BYTES * bluetooth
        heap_bytes = min(free_bytes, self.doubled_heap_bytes) if has_model else free_bytes
        return replace(self, ram_bytes=heap_bytes, code_room_bytes=free_bytes - heap_bytes)

    def counted_code_bytes(self, code_bytes: int) -> int:
        """Return how much of the budget this much compiled code takes."""
        return 0 if 0 < code_bytes <= self.code_room_bytes else code_bytes


BOARDS = {
    board.name: board
    for board in [
        Board("unix", "generic", "x64", 16 * 1024 * KB, UNLIMITED, NETWORKED_FIRMWARE_BYTES),
        Board("pico", "cortex-m0plus", "armv6m", 235 * KB, 704 * KB, FIRMWARE_BYTES, maps_flash=True),
        Board("picow", "cortex-m0plus", "armv6m", 184 * KB, 424 * KB, NETWORKED_FIRMWARE_BYTES, maps_flash=True),
        Board("pico2", "cortex-m4", "armv7emsp", 472 * KB, 1536 * KB, FIRMWARE_BYTES, maps_flash=True),
        Board("pico2w", "cortex-m4", "armv7emsp", 424 * KB, 1280 * KB, NETWORKED_FIRMWARE_BYTES, maps_flash=True),
        Board("esp32", "generic", "xtensawin", 136 * KB, 1024 * KB, NETWORKED_FIRMWARE_BYTES, False, 108 * KB),
        Board("esp32s3", "generic", "xtensawin", 176 * KB, 1024 * KB, NETWORKED_FIRMWARE_BYTES, False, 124 * KB),
        Board("esp32c3", "generic", "rv32imc", 144 * KB, 1024 * KB, NETWORKED_FIRMWARE_BYTES, False, 124 * KB),
        Board("esp32psram", "generic", "xtensawin", PSRAM_BYTES, 1024 * KB, NETWORKED_FIRMWARE_BYTES),
        Board("atmega1281", "avr", None, 8 * KB, 120 * KB, 3102),
        Board("cortex-m0plus", "cortex-m0plus", None, UNLIMITED, UNLIMITED),
        Board("cortex-m4", "cortex-m4", None, UNLIMITED, UNLIMITED),
        Board("generic", "generic", None, UNLIMITED, UNLIMITED),
    ]
}


def board_named(name: str) -> Board:
    """Find a board however its name is written: picow, "Pico W", ESP32-S3."""
    for board in BOARDS.values():
        if _letters(board.name) == _letters(name):
            return board
    raise CodegenError(f"there is no board called {name!r}: choose from {', '.join(BOARDS)}")


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
