"""A bundle as the files for one board."""

import logging
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

from rayfix.deploy.bundle import Bundle, firmware_sources
from rayfix.errors import RayfixError
from rayfix.gateway_memory import backlog_cut_bytes
from rayfix_codegen.boards import BOARDS, KB, Board
from rayfix_codegen.errors import CodegenError
from rayfix_codegen.mpy.compilers import ARCHITECTURES, find_compiler
from rayfix_codegen.mpy.cross import build_viper, cross_compile
from rayfix_codegen.mpy.headers import micropython_headers
from rayfix_codegen.mpy.native import build_native
from rayfix_codegen.targets import Target

logger = logging.getLogger(__name__)

ROOMY_BYTES = 44 * KB
"""With less to spare, collecting garbage so often would cost more than reading the atlas from flash does."""
CROWDED_BYTES = 6 * KB
"""With less, it would cost more than compact code does, and soon take most of the processor."""


class DoesNotFitError(RayfixError):
    pass


class Format(StrEnum):
    NATIVE = "native"
    VIPER = "viper"


@dataclass(frozen=True)
class Build:
    """A bundle's programs, compiled for a board."""

    bundle: Bundle
    board: Board
    kind: str
    modules: dict[str, bytes]
    """The contents of each .mpy file, by its name."""

    @property
    def flash_bytes(self) -> int:
        return sum(map(len, self.modules.values()))

    @property
    def ram_bytes(self) -> int:
        table_bytes = sum(program.bytes("constant") for some in self.bundle.programs.values() for program in some)
        return self.board.counted_code_bytes(self.flash_bytes - table_bytes) + table_bytes + self.bundle.data_bytes

    @property
    def free_bytes(self) -> int:
        """Of the budget, once later tags have their room."""
        return self.board.budget_bytes - self.ram_bytes - self.bundle.spare_bytes

    def fits(self) -> bool:
        return self.ram_bytes <= self.board.budget_bytes

    def share(self) -> str:
        return f"{kilobytes(self.ram_bytes)} of the {kilobytes(self.board.budget_bytes)} that the firmware leaves"


def kilobytes(size: int) -> str:
    return f"{size / KB:,.1f} KB"


def build_programs(bundle: Bundle, board: Board, wanted: Format | None = None, compact: bool = False) -> Build:
    """Compile to native C if that can be done, else to viper.

    As RAM runs short, the atlas stays in flash, then the code is made compact, and last the backlog of fixes is cut.
    """
    assert board.architecture
    if not bundle.programs:
        return Build(bundle, board, "bytecode", {})
    is_viper = wanted == Format.VIPER or (wanted is None and not _can_build_native(board))
    compiled = _build_viper if is_viper else partial(_build_native, compact=compact)
    build = compiled(bundle, board)
    if board.maps_flash and build.free_bytes < ROOMY_BYTES and (paged := bundle.with_atlas_in_flash()).files:
        build = compiled(paged, board)
    if build.free_bytes < CROWDED_BYTES and not (is_viper or compact):
        build = _build_native(build.bundle, board, compact=True)
    if build.free_bytes < CROWDED_BYTES and bundle.config["program"]:
        cut_bytes = backlog_cut_bytes(bundle.config["slots"])
        board = replace(board, firmware_bytes=board.firmware_bytes - cut_bytes)
        build = replace(build, bundle=build.bundle.with_backlog_cut(cut_bytes), board=board)
    if not build.fits() and bundle.config.get("model") == "none":
        raise DoesNotFitError(
            f"the site's tags and anchors don't fit the {board.name}: they need {kilobytes(build.ram_bytes)} of RAM, "
            f"and the firmware leaves {kilobytes(board.budget_bytes)}. Choose a larger board, or split the site"
        )
    if not build.fits():
        raise DoesNotFitError(
            f"the model doesn't fit the {board.name}: it needs {kilobytes(build.ram_bytes)} of RAM "
            f"({kilobytes(build.flash_bytes)} of code and tables, {kilobytes(bundle.data_bytes)} for its tags), and "
            f"the firmware leaves {kilobytes(board.budget_bytes)}. {_how_to_fit(build)}"
        )
    return build


def _how_to_fit(build: Build) -> str:
    board, usual = build.board, BOARDS[build.board.name]
    if build.kind == Format.VIPER and _has_compiler(board):
        return "That is as viper, and `train` counts on native C, which is smaller: use `--format native`"
    if usual.maps_flash and not board.maps_flash and build.bundle.with_atlas_in_flash().files:
        return "`train` counts on the model's tables staying in flash: install MicroPython 1.25 or later"
    if build.ram_bytes > usual.ram_bytes - board.firmware_bytes:
        return (
            f"Train it again with `--board {board.name}` and the default method, which leaves room for its `--tags` "
            "and for the tags, links and gateway_anchor in today's site.toml, or choose a larger board"
        )
    smaller = [other for other in BOARDS.values() if _can_stand_in(other, board)]
    retrain = f", or train with `--board {max(smaller, key=lambda other: other.ram_bytes).name}`" if smaller else ""
    return (
        f"This board has {kilobytes(board.ram_bytes)} free, and `train` counts on {kilobytes(usual.ram_bytes)}: "
        f"install a newer MicroPython, or remove what its boot.py loads{retrain}"
    )


def _can_stand_in(other: Board, board: Board) -> bool:
    """Say whether a model that was sized for `other` fits `board`."""
    has_as_much_code = _has_compiler(board) or other.architecture == board.architecture
    has_as_much_code &= board.maps_flash or not other.maps_flash
    return other.architecture is not None and other.budget_bytes <= board.budget_bytes and has_as_much_code


def _has_compiler(board: Board) -> bool:
    return bool(board.architecture and ARCHITECTURES[board.architecture].zig_flags)


def _can_build_native(board: Board) -> bool:
    if not (board.architecture and _has_compiler(board)):
        return False
    try:
        find_compiler(board.architecture)
        micropython_headers()
    except CodegenError as error:
        logger.warning("Using viper, which is several times slower than native C, because %s", error)
        return False
    return True


def _build_viper(bundle: Bundle, board: Board) -> Build:
    assert board.architecture
    modules = {f"{name}.mpy": build_viper(name, some, board.architecture) for name, some in bundle.programs.items()}
    return Build(bundle, board, Format.VIPER, modules)


def _build_native(bundle: Bundle, board: Board, compact: bool) -> Build:
    assert board.architecture
    compiler = find_compiler(board.architecture)
    modules = {
        f"{name}.mpy": build_native(name, programs, board.architecture, Target(board.core, compact), compiler)
        for name, programs in bundle.programs.items()
    }
    return Build(bundle, board, f"{'compact ' if compact else ''}native C ({compiler.name})", modules)


def version_files(build: Build) -> dict[str, bytes]:
    """Return everything in a version's folder on the board, by path."""
    firmware = {
        path.removesuffix(".py") + ".mpy": cross_compile(path, source, build.board.architecture)
        for path, source in firmware_sources([build.bundle.entry, *build.bundle.modules]).items()
    }
    return {**firmware, **build.modules, **build.bundle.files, "bundle.json": build.bundle.manifest()}
