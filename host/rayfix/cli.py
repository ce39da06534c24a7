"""The `rayfix` command."""

import gc
import importlib
import io
import logging
import pkgutil
import sys
from typing import Annotated

import typer

from rayfix import commands
from rayfix.errors import RayfixError
from rayfix.signals import wake_main_thread_on_signals
from rayfix.text import printable
from rayfix_codegen.errors import CodegenError


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar or a live table puts its own stream there.
        print(printable(self.format(record)), file=sys.stderr, flush=True)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("rayfix", version("rayfix"))
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Indoor locating from radio signal strength, on a microcontroller. Start with `rayfix demo`."""


def build() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for module in pkgutil.iter_modules(commands.__path__):
        if not module.name.startswith("_"):
            app.command(module.name)(importlib.import_module(f"{commands.__name__}.{module.name}").command)
    return app


def main() -> None:
    # Imports and readings make many objects and few cycles. Python's own pace of collecting costs a fifth of the time.
    gc.set_threshold(100_000)
    wake_main_thread_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    for package in ("rayfix", "rayfix_codegen"):
        logging.getLogger(package).addHandler(_StandardError())
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        build()(prog_name="rayfix")
    except (RayfixError, CodegenError) as error:
        sys.exit(printable(f"error: {error}"))
    except OSError as error:
        sys.exit(printable(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"))
