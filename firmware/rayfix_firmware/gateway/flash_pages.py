"""Finds a model's atlas in a Pico's flash, which the processor reads as memory, so that it needn't be in RAM.

Each page is a file of exactly one block. littlefs never moves a file's blocks until the file is written again.
"""

import sys
from array import array
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BLOCK_BYTES = 4096
PROGRAM_BYTES = 256  # as MicroPython mounts the flash


class _Watched:
    """The flash as a read-only block device, which notes the block that was read last."""

    def __init__(self, flash: "Any") -> None:
        self._flash = flash
        self.ioctl = flash.ioctl
        self.block = 0

    def readblocks(self, block: int, buffer: bytearray, offset: int = 0) -> None:
        self.block = block
        self._flash.readblocks(block, buffer, offset)


def find_atlas(count: int, checksum: int) -> "tuple[Any, array[int]]":
    """Return the flash, and where in it each page of the running version's atlas starts."""
    flash = __import__("rp2").Flash()
    device = _Watched(flash)
    files = __import__("vfs").VfsLfs2(device, progsize=PROGRAM_BYTES)
    pages, found = array("i", bytes(4 * count)), 0
    for page in range(count):
        with files.open(f"{sys.path[0]}/atlas/{page}", "rb") as file:
            file.read(1)
            start = pages[page] = device.block * BLOCK_BYTES
        found = crc32(memoryview(flash)[start : start + BLOCK_BYTES], found)
    if found != checksum:
        raise RuntimeError("the model's tables in flash are damaged: flash it again")
    return flash, pages
