"""Python source as a .mpy module, through mpy-cross."""

import tempfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import mpy_cross

from rayfix_codegen.emit.viper import emit_viper
from rayfix_codegen.mpy.compilers import ARCHITECTURES, run_tool
from rayfix_codegen.program import Program

COMPILER_HEAP_BYTES = 256 * 1024 * 1024


def build_viper(name: str, programs: Sequence[Program], architecture: str) -> bytes:
    """Return the contents of NAME.mpy, with the same functions as `build_native` gives."""
    source = emit_viper(programs, word_bits=8 * ARCHITECTURES[architecture].word_bytes)
    return cross_compile(f"{name}.py", source, architecture)


@lru_cache(maxsize=128)  # each reader that is updated takes the same firmware
def cross_compile(shown_name: str, source: str, architecture: str | None) -> bytes:
    """Compile a module, which tracebacks will call `shown_name`. Viper and native functions need the architecture."""
    mpy_cross.fix_perms()
    command = [mpy_cross.mpy_cross, "-X", f"heapsize={COMPILER_HEAP_BYTES}", "-s", shown_name, "-o", "out.mpy", "in.py"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "in.py").write_text(source, encoding="utf-8")
        run_tool(command + ([f"-march={architecture}"] if architecture else []), folder)
        return (folder / "out.mpy").read_bytes()
