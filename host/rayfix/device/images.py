"""Getting MicroPython itself onto a blank board."""

import contextlib
import importlib.util
import os
import string
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from typing import TypeVar

from rayfix.device.lending import borrowed
from rayfix.device.ports import board_ports, device_of, find_port, open_port
from rayfix.device.repl import NoAnswerError, Repl
from rayfix.errors import RayfixError

T = TypeVar("T")

ADVICE = """\
A new board needs MicroPython first. Download it for your board from https://micropython.org/download, then:
  Pico    hold BOOTSEL while you plug the board in, and repeat this command with `--image FILE.uf2`
  ESP32   run `pip install esptool`, and repeat this command with `--image FILE.bin`. That erases a
          board on which MicroPython doesn't answer"""

UF2_MAGIC = b"UF2\nWQ]\x9e"
UF2_FAMILIES = {0xE48BFF56: "RPI-RP2", 0xE48BFF57: "RP2350", 0xE48BFF59: "RP2350"}
ESP_MAGIC = b"\xe9"
ESP_CHIPS = {0: ("esp32", 0x1000), 5: ("esp32c3", 0), 9: ("esp32s3", 0)}
"""By the chip id in an image's header: esptool's name for the chip, and the address that its boot ROM reads."""
ESP_PARTITION_TABLE = 0x8000
OLDEST_ESPTOOL = 5
APPEAR_TIMEOUT_S = 30.0
BOOT_S = 3.0
SETTLE_S = 1.0  # Linux lists a port before it lets users open it


def blank_board_advice() -> str:
    waiting = "".join(f"A Pico is waiting for MicroPython at {drive}.\n" for drive in boot_drives())
    return waiting + ADVICE


def mount_points() -> list[Path]:
    if sys.platform == "win32":
        return [Path(f"{letter}:/") for letter in string.ascii_uppercase[2:]]
    patterns = ["Volumes/*", "media/*", "media/*/*", "run/media/*/*", "mnt/*"]
    return [folder for pattern in patterns for folder in Path("/").glob(pattern)]


def boot_drives() -> dict[Path, str]:
    """Return the drives of Picos in their boot loader, each with its chip's name."""
    drives = {}
    for folder in mount_points():
        with contextlib.suppress(OSError):
            description = (folder / "INFO_UF2.TXT").read_text(encoding="utf-8", errors="replace")
            if chip := next((chip for chip in UF2_FAMILIES.values() if chip in description), None):
                drives[folder] = chip
    return drives


def install_image(image: Path, port: str | None, progress: Callable[[str], None]) -> str:
    """Install a MicroPython image, and return the port of the board that now runs it."""
    data = image.read_bytes()
    if data.startswith(UF2_MAGIC):
        return _copy_uf2(image, data, port, progress)
    if data.startswith(ESP_MAGIC):
        return _run_esptool(image, data, find_port(port), progress)
    raise RayfixError(f"{image} is neither a Pico's .uf2 nor an ESP32's .bin.\n{ADVICE}")


def _copy_uf2(image: Path, data: bytes, port: str | None, progress: Callable[[str], None]) -> str:
    chip = UF2_FAMILIES.get(int.from_bytes(data[28:32], "little"))
    if chip is None or len(data) % 512:
        raise RayfixError(f"{image} is cut short, or isn't for a Pico's Arm cores: download it again")
    if not boot_drives():
        port = find_port(port)
        with borrowed(port), open_port(port) as connection:
            Repl(connection)
            connection.write(b"import machine; machine.bootloader()\x04")
    drives = _wait_for(boot_drives, "no Pico drive appeared: hold BOOTSEL while you plug it in, and mount RPI-RP2")
    if len(drives) > 1:
        raise RayfixError(f"several Picos are in their boot loader ({', '.join(map(str, drives))}): unplug all but one")
    [(drive, drive_chip)] = drives.items()
    if drive_chip != chip:
        raise RayfixError(f"{image} is for the {chip}, and the board at {drive} is an {drive_chip}: download its image")
    progress(f"Copying {image.name} to {drive}")
    ports_before = set(board_ports())
    with (drive / "firmware.uf2").open("wb") as file:
        file.write(data)
        file.flush()
        with contextlib.suppress(OSError):  # the drive vanishes as soon as the board has the last block
            os.fsync(file.fileno())
    return _await_port(ports_before)


def _run_esptool(image: Path, data: bytes, port: str, progress: Callable[[str], None]) -> str:
    chip, address = ESP_CHIPS.get(int.from_bytes(data[12:14], "little"), ("", 0))
    if not chip or not data.startswith(b"\xaa\x50", ESP_PARTITION_TABLE - address):
        raise RayfixError(f"{image} isn't a whole image for an ESP32, S3 or C3: download the .bin, not the .app-bin")
    is_old = any(int(found.version.split(".")[0]) < OLDEST_ESPTOOL for found in distributions(name="esptool"))
    if is_old or importlib.util.find_spec("esptool") is None:
        raise RayfixError(
            f"writing an ESP32's image needs esptool {OLDEST_ESPTOOL} or later: run `pip install --upgrade esptool`"
        )
    name = port.partition("?")[0]
    ports_before = set(board_ports())
    others = {other for other in ports_before if device_of(other) != device_of(name)}
    with borrowed(port):
        erase = [] if _runs_micropython(port) else ["--erase-all"]
        progress(f"Erasing the {chip} and writing {image.name}" if erase else f"Writing {image.name}; files are kept")
        command = [sys.executable, "-m", "esptool", "--chip", chip, "--port", name]
        if chip != "esp32":  # over the chip's own USB, no other reset ends a download mode that BOOT started
            command += ["--after", "watchdog-reset"]
        command += ["write-flash", *erase, hex(address), str(image.resolve())]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        cause = "\n".join((done.stdout + done.stderr).strip().splitlines()[-3:])
        raise RayfixError(f"esptool couldn't write to {port}: hold BOOT, press RESET, and try again. It said:\n{cause}")
    if others == ports_before:  # not a USB port, so it keeps its name
        return port
    time.sleep(BOOT_S)  # a chip with USB of its own comes back as another device, under MicroPython
    return _await_port(others) + port.removeprefix(name)


def _runs_micropython(port: str) -> bool:
    with open_port(port) as connection:
        try:
            Repl(connection)
        except NoAnswerError:
            return False
    return True


def _await_port(others: set[str]) -> str:
    complaint = "MicroPython is installed, but the board's port didn't appear: replug it, and repeat without --image"
    appeared = _wait_for(lambda: set(board_ports()) - others, complaint)
    time.sleep(SETTLE_S)
    return min(appeared)


def _wait_for(find: Callable[[], T], complaint: str) -> T:
    deadline = time.monotonic() + APPEAR_TIMEOUT_S
    while not (found := find()):
        if time.monotonic() > deadline:
            raise RayfixError(complaint)
        time.sleep(0.25)
    return found
