"""A model as a plain C library, for firmware that isn't MicroPython. docs/c-library.md describes it."""

from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

import rayfix_firmware
from rayfix.deploy.building import kilobytes
from rayfix.deploy.compiling import device_program
from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix.gateway_memory import c_tag_bytes, c_work_bytes
from rayfix.model.model import Model
from rayfix.text import counted
from rayfix_codegen.boards import AVR_OBJECT_BYTES, AVR_TABLES_BYTES, UNLIMITED, Board
from rayfix_codegen.emit.c import emit_c, string_literal
from rayfix_codegen.manifests import manifest_files
from rayfix_codegen.mlp import footprint
from rayfix_codegen.program import Program
from rayfix_codegen.targets import Target

FIRMWARE_FOLDER = Path(rayfix_firmware.__file__).parent
EXAMPLE_PERIODS = 6
STACK_BYTES = 512


class TooBigError(RayfixError):
    def __init__(self, board: Board, need: str, available_bytes: int) -> None:
        super().__init__(
            f"the model doesn't fit the {board.name}: it needs {need}, and there is {kilobytes(available_bytes)}. "
            f"Train it with `--board {board.name}` and fewer `--tags`, or choose a larger board"
        )


def write_library(model: Model, board: Board, folder: Path, compact: bool | None = None) -> str:
    """Write the library and an example, and return a report. By default the code is the fastest that fits."""
    target = fitting_target(model, board, compact)
    program, anchors = device_program(model), len(model.legend.anchors)
    tag_bytes, work_bytes = c_tag_bytes(program, anchors), c_work_bytes(program, anchors)
    ram_bytes = model.tags * tag_bytes + work_bytes
    if ram_bytes > board.ram_bytes - STACK_BYTES:
        need = f"{kilobytes(ram_bytes + STACK_BYTES)} of RAM for {counted(model.tags, 'tag')} and a stack"
        raise TooBigError(board, need, board.ram_bytes)
    files = library_files(model, target) | {"rayfix_example.c": _example(model)}
    write_files(folder, files)
    write_files(folder, manifest_files(folder, "rayfix", ["rayfix.c", "rayfix_model.c"], board.core))
    available = f" of the {kilobytes(board.ram_bytes)}" if board.ram_bytes < UNLIMITED else ""
    return "\n".join(
        [
            f"Wrote {', '.join(files)} to {folder}: {'compact ' if target.compact else ''}C99 for {board.name}",
            f"flash: about {kilobytes(footprint.flash_bytes(program, target))}",
            f"RAM: {kilobytes(ram_bytes)}{available} for {counted(model.tags, 'tag')} "
            f"({tag_bytes:,} bytes each, and {work_bytes:,} shared), and the stack",
        ]
    )


def fitting_target(model: Model, board: Board, compact: bool | None = None) -> Target:
    program = device_program(model)
    if board.core == "avr":
        _check_avr_addresses(program, board)
    for choice in (False, True) if compact is None else (compact,):
        target = Target(board.core, choice)
        flash_bytes = footprint.flash_bytes(program, target)
        if flash_bytes <= board.flash_bytes:
            return target
    raise TooBigError(board, f"{kilobytes(flash_bytes)} of flash", board.flash_bytes)


def library_files(model: Model, target: Target) -> dict[str, str]:
    generated = emit_c("rayfix_model", [device_program(model)], target)
    return {
        **firmware_files("library"),
        "rayfix_site.h": render("rayfix_site.h", legend=model.legend, model_hash=model.hash),
        "rayfix_model.h": generated.header,
        "rayfix_model.c": generated.source,
    }


def firmware_files(folder: str) -> dict[str, str]:
    return {path.name: path.read_text(encoding="utf-8") for path in sorted((FIRMWARE_FOLDER / folder).glob("*.[ch]"))}


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        with replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")


def render(name: str, **facts: object) -> str:
    loader = PackageLoader("rayfix.deploy")
    templates = Environment(loader=loader, undefined=StrictUndefined, keep_trailing_newline=True, trim_blocks=True)
    templates.filters["literal"] = string_literal
    return templates.get_template(f"{name}.jinja").render(facts)


def _check_avr_addresses(program: Program, board: Board) -> None:
    if program.bytes("constant") > AVR_TABLES_BYTES:
        raise TooBigError(board, f"{kilobytes(program.bytes('constant'))} of flash for tables", AVR_TABLES_BYTES)
    largest_bytes = max(buffer.bytes for buffer in program.buffers)
    if largest_bytes > AVR_OBJECT_BYTES:
        raise TooBigError(board, f"{kilobytes(largest_bytes)} for a single table", AVR_OBJECT_BYTES)


def _example(model: Model) -> str:
    anchors = len(model.legend.anchors)
    rssi_dbm = -55 - (7 * np.arange(anchors) + 3 * np.arange(EXAMPLE_PERIODS)[:, None]) % 37
    stepper = model.stepper()
    state = stepper.start(1)
    fixes = [stepper.step(state, row[None], np.ones((1, anchors), np.uint8))[0].tolist() for row in rssi_dbm]
    return render("rayfix_example.c", rssi_dbm=rssi_dbm.tolist(), fixes=fixes)
