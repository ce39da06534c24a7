"""rayfix flash"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer


def command(
    source: Annotated[Path, typer.Argument(metavar="MODEL|SITE", help="A model file, or a site folder.")],
    port: Annotated[str | None, typer.Option(help="Found by itself when one board is plugged in.")] = None,
    role: Annotated[Literal["gateway", "reader", "tag"] | None, typer.Option(help="What the board is to be.")] = None,
    anchor: Annotated[str | None, typer.Option(help="A reader's name, or that of a gateway which listens too.")] = None,
    tag: Annotated[str | None, typer.Option(help="A tag's name.")] = None,
    radio: Annotated[str | None, typer.Option(help="ble, xbee, or wifi for a tag that scans.")] = None,
    link: Annotated[str | None, typer.Option(help="udp, espnow or uart, if a reader's isn't the site's.")] = None,
    site: Annotated[Path | None, typer.Option(help="With a model: the site's folder, for its tags and keys.")] = None,
    form: Annotated[
        Literal["native", "viper"] | None, typer.Option("--format", help="Default: native C if it can be compiled.")
    ] = None,
    board: Annotated[str | None, typer.Option(help="atmega1281. MicroPython boards are recognised.")] = None,
    programmer: Annotated[str, typer.Option(help="For the atmega1281: avrdude's -c.")] = "arduino",
    clock_mhz: Annotated[float, typer.Option(help="For the atmega1281: its crystal.")] = 16,
    replace_main: Annotated[
        bool, typer.Option("--replace-main", help="Replace a main.py that isn't rayfix's, keeping a copy.")
    ] = False,
    image: Annotated[Path | None, typer.Option(help="First install MicroPython from this .uf2 or .bin.")] = None,
) -> None:
    """Put a model, or a role's firmware, on a board and check that it runs."""
    from rayfix import load_model
    from rayfix.deploy.avr import flash_avr
    from rayfix.deploy.building import Format
    from rayfix.deploy.flashing import FlashOptions, flash_model, flash_role
    from rayfix.deploy.roles import RadioOptions
    from rayfix.errors import RayfixError
    from rayfix_codegen.boards import board_named

    radios = RadioOptions(anchor, tag, radio, link, site)
    ask = _ask if sys.stdin.isatty() else None
    options = FlashOptions(Format(form) if form else None, replace_main, image, radios, ask)
    if not source.exists():
        raise RayfixError(f"there is no {source}: give a model from `rayfix train`, or a site's folder and --role")
    if source.is_dir() or source.suffix == ".toml":
        if role is None:
            raise RayfixError(f"{source} is a site, not a model: add --role gateway, reader or tag")
        if board and board_named(board).architecture is None:
            raise RayfixError(f"the {board} takes only a model: make one with `rayfix train {source} --board {board}`")
        flash_role(source, role, port, options)
        return
    model = load_model(source)
    chosen = board_named(board or model.board)
    if chosen.core == "avr":
        if role not in (None, "gateway") or options != FlashOptions(ask=ask):
            raise RayfixError(
                f"the {chosen.name} has no MicroPython and no radios: give only --port, --programmer and --clock-mhz, "
                "or add `--board pico` to put this model on a MicroPython board"
            )
        flash_avr(model, port, programmer=programmer, clock_mhz=clock_mhz)
    elif board and chosen.architecture is None:
        raise RayfixError(f"{board} is a library for your own firmware, not a board to flash: use `rayfix compile`")
    else:
        flash_model(source, port, options, role=role or "gateway")


def _ask(question: str, hidden: bool) -> str:
    return str(typer.prompt(question, default="" if hidden else None, show_default=False, hide_input=hidden, err=True))
