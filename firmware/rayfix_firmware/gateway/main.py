"""The gateway on a board. The launcher calls `main`."""

import gc
import os
import sys
import time

from rayfix_firmware.gateway.console import Console, open_console
from rayfix_firmware.gateway.core import Gateway
from rayfix_firmware.gateway.locator import Locator
from rayfix_firmware.gateway.server import Server

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

HUB = "rayfix_firmware.radio.hub"
FLASH_PAGES = "rayfix_firmware.gateway.flash_pages"
"""These are named in strings so that they are shipped only to gateways that need them."""
LONGEST_SLEEP_MS = 250
RADIO_POLL_MS = 5


def main(config: "dict[str, Any]", feed: "Callable[[], None]") -> None:
    gateway = _build(config)
    console = open_console()
    server = Server(gateway, config, console, lambda: _facts(console))
    if config.get("radio"):
        _serve_with_radios(server, console, config["radio"], feed)
    while True:
        feed()
        idle_ms = server.poll()
        if idle_ms:
            console.wait(min(idle_ms, LONGEST_SLEEP_MS))


def _build(config: "dict[str, Any]") -> Gateway:
    kernels = __import__(config["kernels"])
    locator = None
    if config["program"]:
        program = getattr(kernels, config["program"])
        stride = 12 if config.get("radio") else 32  # a socket holds only a few packets, where the host can wait
        locator = Locator(program, config["slots"], config["state_bytes"], config["work_bytes"], stride)
        if "atlas" in config:
            __import__(FLASH_PAGES)
            locator.atlas = sys.modules.pop(FLASH_PAGES).find_atlas(*config["atlas"])
    ticks_ms: Any = time.ticks_ms  # the stubs hide that ticks are integers
    boot = int.from_bytes(os.urandom(3), "big") + ticks_ms() % 4096
    return Gateway(config, kernels, locator, ticks_ms, boot)


def _serve_with_radios(server: Server, console: Console, config: "Any", feed: "Callable[[], None]") -> None:
    __import__(HUB)
    hub = sys.modules[HUB].start(config, server.gateway)
    server.radios = hub
    try:
        is_due, idle_ms, since_ms = True, 0, time.ticks_ms()
        while True:
            feed()
            now_ms = time.ticks_ms()
            is_busy = hub.poll(now_ms)
            if is_busy or is_due or time.ticks_diff(now_ms, since_ms) >= idle_ms:
                idle_ms, since_ms = min(server.poll(is_busy), LONGEST_SLEEP_MS), now_ms
            is_due = console.wait(0 if is_busy else min(idle_ms, RADIO_POLL_MS))
    finally:
        hub.stop()


def _facts(console: Console) -> "dict[str, Any]":
    gc.collect()
    version = ".".join(str(part) for part in sys.implementation.version[:3])
    return {"runtime": "micropython-" + version, "free": gc.mem_free(), "window": console.window_bytes}
