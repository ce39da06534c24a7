"""rayfix compile"""

from pathlib import Path
from typing import Annotated, Literal

import typer


def _fetch(asked: bool) -> None:
    if asked:
        from rayfix_codegen.mpy.headers import micropython_headers

        micropython_headers()
        raise typer.Exit


def command(
    model: Annotated[Path, typer.Argument(help="A model file from `rayfix train`.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")],
    board: Annotated[
        str | None,
        typer.Option(
            help="unix, pico, picow, pico2, pico2w, esp32, esp32s3 or esp32c3; for plain C, atmega1281, "
            "cortex-m0plus, cortex-m4 or generic. Default: the board that the model was trained for."
        ),
    ] = None,
    form: Annotated[
        Literal["c", "native", "viper"] | None,
        typer.Option("--format", help="Default: native, or viper with no compiler; c without MicroPython."),
    ] = None,
    compact: Annotated[bool, typer.Option("--compact", help="Prefer small code to fast code.")] = False,
    fetch: Annotated[
        bool,
        typer.Option("--fetch", callback=_fetch, is_eager=True, help="Only fetch MicroPython's headers, for later."),
    ] = False,
) -> None:
    """Compile a model to C or to a MicroPython module, and report the flash and RAM that it needs."""
    from rayfix import load_model
    from rayfix.deploy.avr import write_gateway
    from rayfix.deploy.building import Format
    from rayfix.deploy.c_library import write_library
    from rayfix.deploy.compiling import write_module
    from rayfix_codegen.boards import board_named

    loaded = load_model(model)
    chosen = board_named(board or loaded.board)
    if form == "c" or (form is None and chosen.architecture is None):
        print(write_library(loaded, chosen, output, compact or None))
        if chosen.core == "avr":
            print(write_gateway(loaded, output))
    else:
        print(write_module(loaded, chosen, output, Format(form) if form else None, compact))
