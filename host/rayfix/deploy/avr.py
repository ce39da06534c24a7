"""The bare-metal gateway for an ATmega1281: sizing it, building it with avr-gcc, and flashing it with avrdude."""

import logging
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from rayfix.deploy.building import kilobytes
from rayfix.deploy.c_library import TooBigError, firmware_files, fitting_target, library_files, render, write_files
from rayfix.deploy.compiling import device_program
from rayfix.device.lending import borrowed
from rayfix.device.ports import find_port, open_port
from rayfix.errors import RayfixError
from rayfix.gateway.config import gateway_config
from rayfix.gateway.heartbeat import await_heartbeat
from rayfix.gateway_memory import avr_bytes
from rayfix.model.model import Model
from rayfix.text import counted
from rayfix_codegen.boards import AVR_TABLES_BYTES, BOARDS
from rayfix_firmware import protocol

logger = logging.getLogger(__name__)

BOARD = BOARDS["atmega1281"]
HEARTBEAT_TIMEOUT_S = 30.0
BAUD_ERROR = 0.04
SHOWN_LINES = 12
GRACE_MS = 200
SPARE_NUMBERS = 2
SIZES = {
    "NAME_BYTES": 64,
    "WINDOW_BYTES": 200,
    "LINE_BYTES": 232,  # a command that names a tag, every byte escaped
    "FIELDS_BYTES": 272,  # a fix for that tag
    "COMMAND_BYTES": 256,
    "EVENT_BYTES": 320,
    "READING_BYTES": 640,
}
BUFFERS = ("LINE_BYTES", "COMMAND_BYTES", "EVENT_BYTES", "READING_BYTES")
OTHER_BYTES = 1200
"""The UART's buffer, small variables and the stack. A test checks that the stack never uses it all."""
FIXED_BYTES = OTHER_BYTES + SPARE_NUMBERS * (SIZES["NAME_BYTES"] + 3) + sum(SIZES[name] for name in BUFFERS)
"""With the smallest backlog of fixes, this makes the board's `firmware_bytes`."""
SERIAL_PROGRAMMERS = ("arduino", "urclock", "wiring", "avr109", "avr911", "butterfly", "stk500", "avrisp", "jtag1")

ADVICE = "on Debian or Ubuntu, `sudo apt install gcc-avr avr-libc avrdude`; elsewhere, add the Arduino IDE's to PATH"


def flash_avr(
    model: Model,
    port: str | None = None,
    programmer: str = "arduino",
    clock_mhz: float = 16,
    progress: Callable[[str], None] = logger.info,
) -> None:
    """`port` is the board's UART. A bootloader or a serial programmer is reached there too; a USB one finds itself."""
    port = find_port(port)
    with tempfile.TemporaryDirectory() as scratch:
        image = build_gateway(model, Path(scratch), clock_mhz)
        progress(f"Compiled to C (avr-gcc) for the {BOARD.name}, with room for {counted(slots_for(model), 'tag')}")
        with borrowed(port):
            _upload(image, port, programmer)
            _confirm(model, port, clock_mhz)
    progress(f"The gateway on {port} is running model {model.hash}")


def _upload(image: Path, port: str, programmer: str) -> None:
    open_port(port).close()  # to say so clearly if it is missing or in use
    on_port = programmer.startswith(SERIAL_PROGRAMMERS) and programmer not in ("avrispmkII", "avrisp2")
    avrdude = ["avrdude", "-q", "-p", BOARD.name, "-c", programmer]
    avrdude += ["-P", port.partition("?")[0], "-b", "115200"] if on_port else []
    avrdude += ["-D"] if programmer == "wiring" else []  # that bootloader refuses to erase the chip
    _run(["avr-objcopy", "-O", "ihex", image.name, "gateway.hex"], image.parent)
    _run([*avrdude, "-U", "flash:w:gateway.hex:i"], image.parent, "check the port and the --programmer")


def _confirm(model: Model, port: str, clock_mhz: float) -> None:
    with open_port(port) as connection:
        try:
            heartbeat = await_heartbeat(connection, HEARTBEAT_TIMEOUT_S)
        except RayfixError as error:
            raise RayfixError(
                f"avrdude wrote the gateway, but it doesn't answer on {port}: check that this is the chip's UART 0, "
                f"and give its clock with --clock-mhz if that isn't {clock_mhz:g}"
            ) from error
    if heartbeat.model != model.hash:
        raise RayfixError(f"the gateway on {port} reports model {heartbeat.model}, not the new one: flash again")


def write_gateway(model: Model, folder: Path) -> str:
    """Write the gateway's source, for people who build and flash by other means. Return a line for the report."""
    try:
        write_files(folder / "gateway", _sources(model))
    except TooBigError as error:
        return f"Only the library was written, as {error}"
    return (
        f"{folder / 'gateway'} is a whole gateway for {counted(slots_for(model), 'tag')}, as `rayfix flash` builds it: "
        f"avr-gcc -mmcu={BOARD.name} -DF_CPU=16000000UL -std=gnu99 -O2 *.c"
    )


def build_gateway(model: Model, folder: Path, clock_mhz: float = 16) -> Path:
    """Return the path of an ELF file, built in `folder`."""
    divisor = clock_mhz * 1e6 / (8 * 115_200)
    if not 0 < clock_mhz <= 20 or abs(divisor / max(1, round(divisor)) - 1) > BAUD_ERROR:
        raise RayfixError(f"a clock of {clock_mhz:g} MHz can't make 115,200 baud: use 7.3728, 8, 14.7456 or 16 MHz")
    files = _sources(model)
    write_files(folder, files)
    flags = [f"-mmcu={BOARD.name}", f"-DF_CPU={round(clock_mhz * 1e6)}UL", "-std=gnu99", "-O2", "-Wall", "-Wextra"]
    _run(["avr-gcc", *flags, *(name for name in files if name.endswith(".c")), "-o", "gateway.elf"], folder)
    return folder / "gateway.elf"


def slots_for(model: Model) -> int:
    """As many tags as the model was trained for. One that was sized for another board gets as many as fit."""
    shared_bytes = _table_bytes(model, 0)
    fitting = (BOARD.budget_bytes - shared_bytes) // (_table_bytes(model, 1) - shared_bytes)
    slots = model.tags if model.board == BOARD.name else max(1, min(model.tags, fitting))
    if slots > fitting:
        need = f"{kilobytes(_table_bytes(model, slots))} of RAM as a gateway for {counted(slots, 'tag')}"
        raise TooBigError(BOARD, need, BOARD.budget_bytes)
    return slots


def _table_bytes(model: Model, slots: int) -> int:
    return avr_bytes(device_program(model), slots, len(model.legend.anchors))


def _sources(model: Model) -> dict[str, str]:
    library = library_files(model, fitting_target(model, BOARD))
    return library | firmware_files("avr") | {"settings.h": _settings(model)}


def _settings(model: Model) -> str:
    config, slots = gateway_config(model, model.site), slots_for(model)
    table_bytes = device_program(model).bytes("constant") + len(config["description"])
    if table_bytes > AVR_TABLES_BYTES:
        raise TooBigError(BOARD, f"{kilobytes(table_bytes)} of flash for its tables and names", AVR_TABLES_BYTES)
    numbers = {
        "PROTOCOL": protocol.VERSION,
        "FIRST_BOOT": f"0x{model.hash[:5]}UL",
        "GRACE_MS": min(GRACE_MS, model.legend.period_ms // 2),
        "SLOTS": slots,
        "TAG_NUMBERS": slots + SPARE_NUMBERS,
        **SIZES,
        "FIX_BYTES": BOARD.ram_bytes - FIXED_BYTES - _table_bytes(model, slots),
    }
    return render("settings.h", numbers=numbers, firmware=config["firmware"], description=config["description"])


def _run(command: list[str], folder: Path, advice: str = "") -> None:
    if not shutil.which(command[0]):
        raise RayfixError(f"the {BOARD.name} needs {command[0]}, which isn't installed: {ADVICE}")
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
    said = "\n".join(list(dict.fromkeys(filter(None, done.stderr.splitlines())))[:SHOWN_LINES])
    if done.returncode:
        raise RayfixError(f"{command[0]} failed{advice and ': '}{advice}\n{said}")
