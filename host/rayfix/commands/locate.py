"""rayfix locate"""

import sys
from pathlib import Path
from typing import Annotated

import typer


def command(
    model: Annotated[Path, typer.Argument(help="A model file from `rayfix train`.")],
    readings: Annotated[Path, typer.Argument(help="A table: time, tag, anchor, rssi, or a column for each anchor.")],
    floating: Annotated[bool, typer.Option("--float", help="Use the model as it was before quantisation.")] = False,
    smooth: Annotated[bool, typer.Option("--smooth", help="Use later readings too. Implies --float.")] = False,
    lone_scans: Annotated[
        bool, typer.Option("--lone-scans", help="Take each scan on its own, not as a track.")
    ] = False,
) -> None:
    """Print the fixes for a file of readings, as CSV."""
    from rayfix import load_model
    from rayfix.fixes import Fix, write_fix_columns, write_header
    from rayfix.site.readings import read_readings

    trained = load_model(model)
    source = read_readings(readings, trained.site.anchor_ids, lone=True) if lone_scans else readings
    chunks = trained.fix_columns(source, floating=floating, smooth=smooth)
    write_header(Fix._fields, sys.stdout)
    for columns in chunks:
        write_fix_columns((column.tolist() for column in columns), sys.stdout)
