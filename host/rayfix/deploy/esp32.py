"""What is special about a gateway on an ESP32, whose radios and Python share one heap.

No board has measured the thresholds here: docs/boards.md says where they come from.
"""

import contextlib
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from serial import Serial

from rayfix.deploy.building import Build, DoesNotFitError, Format
from rayfix.deploy.jobs import Job
from rayfix.deploy.radio_settings import ESP32_BOARDS
from rayfix.device.repl import Repl
from rayfix.errors import RayfixError
from rayfix_codegen.boards import Board

DRIVERS = "rayfix_firmware.radio.drivers"
RESET_S = 3.0
REAPPEAR_TIMEOUT_S = 30.0


def shares_heap(job: Job, board: Board) -> bool:
    """Say whether this is a gateway on an ESP32 that uses the chip's own radios."""
    return board.name in ESP32_BOARDS and bool(job.bundle.programs) and bool(_radios(job.bundle.config))


def build_job(job: Job, board: Board, wanted: Format | None = None) -> Build:
    """Build for any board."""
    return _build_gateway(job, board, wanted) if shares_heap(job, board) else job.build(board, wanted)


def _build_gateway(job: Job, board: Board, wanted: Format | None) -> Build:
    """Build a gateway that starts its radios first, and leaves them their memory."""
    radios = _radios(job.bundle.config)
    has_model = bool(job.bundle.config["program"])
    left = board.beside_radios(has_model, "ble" in radios)
    try:
        build = job.build(left, wanted)
    except DoesNotFitError:
        if left == board:
            raise
        steps = ["drop --anchor, and any gateway_anchor in site.toml"] if "ble" in radios else []
        if has_model:
            steps.append(f"train it again with `--board {board.name}`")
            steps.append("flash the site with `--role gateway` and locate with `--on-host`")
        raise DoesNotFitError(
            f"this {board.name} has no PSRAM, and the gateway would take the memory that its radios need: "
            + "; or ".join([*steps, "use a Pico W, or an ESP32 with PSRAM and MicroPython's SPIRAM build"])
        ) from None
    bundle = replace(build.bundle, modules=(*build.bundle.modules, DRIVERS), start_first={DRIVERS: radios})
    return replace(build, bundle=bundle)


def start_cold(connection: Serial) -> None:
    """Reset the whole chip, as replugging it would: a soft reset leaves the radios the memory that they had."""
    timeout_s = connection.timeout
    Repl(connection).hard_reset()
    connection.close()  # a chip with USB of its own leaves the bus, and gets its name back only if that is free
    time.sleep(RESET_S)
    deadline = time.monotonic() + REAPPEAR_TIMEOUT_S
    while not connection.is_open:
        if time.monotonic() > deadline:
            raise RayfixError(
                f"the gateway is installed, but {connection.name} didn't come back after a reset: "
                "replug it, and run `rayfix doctor`"
            )
        with contextlib.suppress(OSError):
            connection.open()
        time.sleep(0.25)
    connection.timeout = timeout_s


def _radios(config: Mapping[str, Any]) -> list[str]:
    settings = config.get("radio", {})
    kinds = {part["kind"] for part in [*settings.get("links", ()), settings.get("radio", {"kind": None})]}
    return ["wifi"] * bool(kinds & {"udp", "espnow", "wifi"}) + ["ble"] * ("ble" in kinds)
