"""`rayfix compile`: a model as a MicroPython module."""

import json
from dataclasses import replace
from pathlib import Path

from rayfix.deploy.building import DoesNotFitError, Format, build_programs, kilobytes
from rayfix.deploy.bundle import gateway_bundle
from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix.model.model import Model
from rayfix.text import counted
from rayfix_codegen.boards import KB, Board
from rayfix_codegen.program import Program

OWN_BYTES = 24 * KB
"""What is left, at the least, for firmware of the user's own."""


def device_program(model: Model) -> Program:
    if model.program is None:
        raise RayfixError(
            f"the method {model.method} runs only on the host: use `--on-host MODEL`, or train with the default method"
        )
    return model.program


def write_module(model: Model, board: Board, folder: Path, wanted: Format | None = None, compact: bool = False) -> str:
    """Write the model's module, with its tables in it, and the names that its numbers stand for. Return a report."""
    program = device_program(model)
    if board.architecture is None:
        raise RayfixError(f"the board {board.name} doesn't run MicroPython: use --format c")
    bundle = gateway_bundle(model, model.site)
    build = build_programs(bundle, board, wanted, compact)
    if build.bundle.files:  # only the gateway reads tables from flash, and other firmware has its room
        try:
            build = build_programs(bundle, replace(board, maps_flash=False, firmware_bytes=OWN_BYTES), wanted, compact)
        except DoesNotFitError:
            raise DoesNotFitError(
                f"a module keeps its tables in RAM, and this model's don't fit the {board.name}'s. `rayfix flash` "
                "leaves them in flash, as `--format c` does: use one of those, or a larger board"
            ) from None
    sizes = {"state_bytes": program.bytes("state"), "work_bytes": program.bytes("scratch")}
    description = {"hash": model.hash, "function": program.name, **sizes, **model.legend.to_json()}
    files = {**build.modules, "rayfix_model.json": json.dumps(description, indent=2).encode() + b"\n"}
    for name, data in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(data)
    return "\n".join(
        [
            f"Wrote {', '.join(files)} to {folder}: {build.kind} for the {board.name} ({board.architecture})",
            f"flash: {kilobytes(build.flash_bytes)}",
            f"RAM: {build.share()}, of which {kilobytes(build.bundle.data_bytes)} is for {counted(model.tags, 'tag')}",
        ]
    )
