"""`rayfix doctor`: the toolchain, the port, and what is on the board."""

import contextlib
import time
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from rayfix.deploy.confirming import find_trouble, parse_summary
from rayfix.device.emulator import find_micropython
from rayfix.device.lending import borrowed
from rayfix.device.ports import NoBoardError, find_port, open_port
from rayfix.doctor.health import Finding, Level, check_firmware, check_gateway
from rayfix.doctor.measuring import MEASURING_S, measure_gateway, measure_member
from rayfix.enrolment.conversation import converse
from rayfix.errors import RayfixError
from rayfix.gateway.heartbeat import ask_heartbeat
from rayfix.site.schema import Site
from rayfix_codegen.errors import CodegenError
from rayfix_codegen.mpy.compilers import find_compiler
from rayfix_codegen.mpy.cross import cross_compile
from rayfix_codegen.mpy.headers import micropython_headers
from rayfix_firmware import protocol

GREETING_S = 10
_CHIPS = {"armv6m": "Pico", "armv7emsp": "Pico 2", "rv32imc": "ESP32-C3"}
_MEASURING = Finding(Level.NOTE, "measuring", f"for about {MEASURING_S} s")


def check_toolchain() -> Iterator[Finding]:
    yield Finding(Level.OK, "rayfix", version("rayfix"))
    try:
        cross_compile("test.py", "", None)
        yield Finding(Level.OK, "mpy-cross", version("mpy-cross"))
    except (CodegenError, OSError) as error:
        yield Finding(Level.PROBLEM, "mpy-cross", f"{error}: run `pip install --force-reinstall mpy-cross`")
    try:
        compilers = [f"{find_compiler(architecture).name} for {chip}" for architecture, chip in _CHIPS.items()]
        micropython_headers()
        yield Finding(Level.OK, "native C", ", ".join(compilers))
    except CodegenError as error:
        yield Finding(Level.NOTE, "native C", f"boards get viper, which is slower, because {error}")
    try:
        yield Finding(Level.OK, "emulator", find_micropython())
    except RayfixError as error:
        yield Finding(Level.NOTE, "emulator", str(error))


def check_board(port: str | None, site: Site | None, report: list[str] | None = None) -> Iterator[Finding]:
    """Check the board on USB. If given a `report`, then measure the boards too, and add the lines to it."""
    try:
        name = find_port(port)
        summary = _greet(name)
        yield Finding(Level.OK, "port", name)
        if summary is None:
            with converse(name) as gateway:
                yield from check_gateway(gateway, site)
                if report is not None:
                    yield _MEASURING
                    report += measure_gateway(gateway)
            return
        trouble = find_trouble(summary)
        yield from check_firmware(summary["name"], summary["firmware"])
        working = "advertising" if summary.get("advertising") else "reached the gateway"
        yield Finding(Level.PROBLEM if trouble else Level.OK, summary["name"], trouble.message if trouble else working)
        if report is not None:
            yield _MEASURING
            report += measure_member(name, summary)
    except RayfixError as error:
        is_expected = isinstance(error, NoBoardError) and port is None and site is None
        yield Finding(Level.NOTE if is_expected else Level.PROBLEM, "board", str(error))


def _greet(name: str) -> dict[str, Any] | None:
    """Return what a reader or a tag says of itself, or None for a gateway. The board is left running."""
    line, summary = b"", None
    deadline = time.monotonic() + GREETING_S
    with borrowed(name), open_port(name, timeout_s=0.5) as connection:
        connection.write(ask_heartbeat(1))
        while time.monotonic() < deadline:
            line += connection.readline()
            if not line.endswith(b"\n"):
                continue
            with contextlib.suppress(ValueError):
                if protocol.unframe(line)[0].isupper():
                    return None
            summary, line = parse_summary(line) or summary, b""
            if summary and not find_trouble(summary):
                break
    if summary is None:
        raise RayfixError(f"nothing of rayfix's answers on {name}: reset the board, or run `rayfix flash`")
    return summary
