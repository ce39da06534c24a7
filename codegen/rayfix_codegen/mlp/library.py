"""Compile somebody's own MLP: no site, no radios."""

import keyword
import logging
import sys
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rayfix_codegen.boards import AVR_OBJECT_BYTES, AVR_TABLES_BYTES, Board, board_named
from rayfix_codegen.emit.c import emit_c
from rayfix_codegen.errors import CodegenError
from rayfix_codegen.mlp import emlearn_float, footprint
from rayfix_codegen.mlp.classes import Classes
from rayfix_codegen.mlp.companions import companion_files
from rayfix_codegen.mlp.compiled import CompiledMlp, Errors, Format, checked_rows
from rayfix_codegen.mlp.estimator import Parts, take_apart
from rayfix_codegen.mlp.folder import write_folder
from rayfix_codegen.mlp.network import Network
from rayfix_codegen.mlp.quantise import TOLERANCE
from rayfix_codegen.mlp.scaled import ScaledMlp
from rayfix_codegen.mpy.compilers import ARCHITECTURES
from rayfix_codegen.mpy.cross import build_viper
from rayfix_codegen.mpy.native import build_native
from rayfix_codegen.program import Program, check_identifier
from rayfix_codegen.storage import Array
from rayfix_codegen.targets import Target

MIN_SAMPLE_ROWS = 20
MAX_REFERENCE_ROWS = 2000
MICROPYTHON_MODULES = {
    *("bluetooth", "btree", "cryptolib", "deflate", "esp", "esp32", "espnow", "framebuf", "lwip", "machine"),
    *("micropython", "network", "rp2", "tls", "uctypes", "vfs", "websocket"),
}
"""Built in, beside those that CPython has too. A file of the same name would hide one, or be hidden by it."""
C_HEADERS = {
    *("assert", "complex", "ctype", "errno", "features", "fenv", "float", "inttypes", "limits", "locale", "math"),
    *("setjmp", "signal", "stdarg", "stdbool", "stddef", "stdint", "stdio", "stdlib", "string", "time", "wchar"),
}
"""With the folder on the include path, a header of the same name would hide one."""
SHRINK = "train a smaller MLP, or raise the tolerance to keep 8-bit weights"
REFINE = "Scale the inputs, and clip or take the logarithm of any whose few extreme values use up its range"

logger = logging.getLogger(__name__)


def compile_mlp(
    estimator: Any,
    sample: ArrayLike,
    folder: str | Path | None = None,
    *,
    name: str = "mlp",
    board: str = "generic",
    format: Format | None = None,
    max_bytes: int | None = None,
    tolerance: float = TOLERANCE,
) -> CompiledMlp:
    """Compile a fitted MLPRegressor or MLPClassifier, with any scalers before it, to integer code. See docs/mlp.md.

    `sample` is typical input, as `estimator.predict` takes it. Files go in `folder` (by default, one called `name`),
    and the code's files and symbols all start with `name`. The code is the fastest that fits the board and `max_bytes`.
    Layers get 16-bit weights where 8 would leave an RMS error above `tolerance` times an output's deviation.
    """
    chosen = board_named(board)
    format = _format_for(chosen, format)
    _check_name(name, format)
    if not (isinstance(tolerance, Real) and 0 < tolerance <= 1):
        raise CodegenError(f"the tolerance is a fraction above 0, not {tolerance!r}: for 1%, give 0.01")
    if not (max_bytes is None or isinstance(max_bytes, Real)):
        raise CodegenError(f"max_bytes is a number of bytes, not {max_bytes!r}")
    parts = take_apart(estimator)
    network = Network.from_parts(parts)
    columns = list(getattr(estimator, "feature_names_in_", []))
    rows = checked_rows(sample, "the sample", network.shape[0], columns, MIN_SAMPLE_ROWS)
    classes = Classes.of(parts.mlp)
    if classes:
        mlp, expected = ScaledMlp.of_classifier(network, classes, rows, tolerance), estimator.predict_proba(sample)
    else:
        mlp, expected = ScaledMlp.of(network, rows, tolerance), np.reshape(estimator.predict(sample), (len(rows), -1))
    build = _fastest_that_fits(name, mlp, chosen, format, max_bytes)
    compiled = CompiledMlp(
        name,
        Path(name if folder is None else folder),
        chosen.name,
        format,
        build.target.compact,
        build.flash_bytes,
        build.ram_bytes,
        mlp,
        columns,
        classes,
        Errors.of(mlp, classes, rows, expected),
        _against_emlearn(parts, mlp, classes, rows),
    )
    if (error := (compiled.rms_error if classes else compiled.relative_error).max()) > 1.5 * tolerance:
        logger.warning("%s: 16-bit values leave an error of %.2g%%, above the tolerance. %s", name, 100 * error, REFINE)
    if (constant := np.flatnonzero(np.ptp(rows, axis=0) == 0)).size:
        logger.warning("%s: inputs %s never vary in the sample, so their ranges are guesses", name, constant.tolist())
    labels = [str(label) for label in getattr(sample, "columns", columns)]
    write_folder(compiled, build.files | companion_files(compiled, build.target, rows, labels), chosen.core)
    return compiled


@dataclass(frozen=True)
class _Build:
    files: dict[str, bytes]
    target: Target
    flash_bytes: int
    ram_bytes: int


def _format_for(board: Board, format: Format | None) -> Format:
    possible: list[Format] = ["c"]
    if board.architecture:
        possible = ["native", "viper", "c"] if ARCHITECTURES[board.architecture].zig_flags else ["viper", "c"]
    possible.append("emlearn")
    if format is not None and format not in possible:
        raise CodegenError(f"there is no format {format!r} for {board.name}: choose from {', '.join(possible)}")
    return format or possible[0]


def _check_name(name: str, format: Format) -> None:
    check_identifier(name)
    if format == "emlearn" and emlearn_float.emlearn.cgen.identifier_is_reserved(name):
        raise CodegenError(f"{name!r} is a word of C's, so it can't name the network: choose another name")
    is_module = format in ("native", "viper")
    if not is_module and name.lower() in C_HEADERS:
        raise CodegenError(f"{name}.h would hide the C library's own header: choose another name")
    if keyword.iskeyword(name) or (is_module and name in sys.stdlib_module_names | MICROPYTHON_MODULES):
        raise CodegenError(f"{name!r} is a word of Python's, so it can't name a module: choose another name")


def _fastest_that_fits(name: str, mlp: ScaledMlp, board: Board, format: Format, max_bytes: int | None) -> _Build:
    if board.core == "avr":
        _check_avr_tables(name, mlp.program)
    flash_bytes = board.flash_bytes if max_bytes is None else min(max_bytes, board.flash_bytes)
    for compact in (False, True):
        build = _build(name, mlp, board, format, Target(board.core, compact))
        if build.flash_bytes <= flash_bytes and build.ram_bytes <= board.ram_bytes:
            return build
    if build.flash_bytes > flash_bytes:
        raise CodegenError(f"{name} needs {build.flash_bytes:,} bytes of flash, and has {flash_bytes:,}: {SHRINK}")
    raise CodegenError(f"{name} needs {build.ram_bytes:,} bytes of RAM, and has {board.ram_bytes:,}: {SHRINK}")


def _check_avr_tables(name: str, program: Program) -> None:
    """The kernels read flash through 16-bit pointers, and would take wrong weights from beyond their reach."""
    total_bytes, largest_bytes = program.bytes("constant"), max(table.bytes for table in program.having("constant"))
    if total_bytes > AVR_TABLES_BYTES or largest_bytes > AVR_OBJECT_BYTES:
        raise CodegenError(
            f"{name} has {total_bytes:,} bytes of tables, {largest_bytes:,} in the largest, and an AVR can take "
            f"{AVR_TABLES_BYTES:,} and {AVR_OBJECT_BYTES:,}: {SHRINK}"
        )


def _build(name: str, mlp: ScaledMlp, board: Board, format: Format, target: Target) -> _Build:
    program = mlp.program
    buffer_bytes = program.bytes("scratch") + sum(buffer.bytes for buffer in program.arguments)
    if format == "emlearn":  # its one header is rendered with the companions
        scale_bytes = 8 * sum(buffer.size for buffer in program.arguments)
        return _Build({}, target, footprint.flash_bytes(program, target) + scale_bytes, buffer_bytes)
    if format == "c" or board.architecture is None:
        library = emit_c(name, [program], target)
        files = {f"{name}.h": library.header.encode(), f"{name}.c": library.source.encode()}
        return _Build(files, target, footprint.flash_bytes(program, target), buffer_bytes)
    if format == "native":
        module = build_native(name, [program], board.architecture, target)
    else:
        module = build_viper(name, [program], board.architecture)
    # MicroPython loads a module's code and tables into RAM.
    return _Build({f"{name}.mpy": module}, target, len(module), len(module) + buffer_bytes)


def _against_emlearn(parts: Parts, mlp: ScaledMlp, classes: Classes | None, sample: Array) -> Errors | None:
    rows = sample[:: -(-len(sample) // MAX_REFERENCE_ROWS)]
    try:
        return Errors.of(mlp, classes, rows, emlearn_float.predict(parts, rows))
    except CodegenError as error:
        logger.warning("not compared with emlearn's float C: %s", error)
        return None
