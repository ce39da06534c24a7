"""Run a program's own C on the host, as WebAssembly.

Unlike a shared library, that is built and loaded alike on every system, and can touch no memory but its own.
"""

import tempfile
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from rayfix_codegen.emit.c import emit_c
from rayfix_codegen.errors import CodegenError
from rayfix_codegen.mpy.compilers import run_tool, zig_path
from rayfix_codegen.program import Program
from rayfix_codegen.storage import Array
from rayfix_codegen.targets import Target

FLAGS = ("-O2", "-mbulk-memory", "-fno-sanitize=all", "-g0")
RUNS_PER_CALL = 256
"""Ctrl-C is noticed only between calls."""
MOST_INSTRUCTIONS = 10**7
MOST_INSTRUCTIONS_PER_TABLE_BYTE = 100
"""A run may take the sum of these. One that goes on longer is stopped."""

DRIVER = """
uint8_t afresh[{rows}];
int32_t tracks[{rows}];
{declarations}

void run(int32_t count)
{{
    static {function}_state states[{tracks}];
    static {function}_work work;
    for (int32_t row = 0; row < count; row++) {{
        {function}_state *state = &states[tracks[row]];
        if (afresh[row])
            __builtin_memset(state, 0, sizeof *state);
        {function}({arguments}, state, &work);
    }}
}}
"""


class CompiledProgram:
    """Runs a program many times in a row, carrying the state of each of some tracks from run to run."""

    def __init__(self, program: Program, tracks: int = 1) -> None:
        tables: dict[str, Array] = {}

        def declare_empty(name: str, values: Array, target: Target) -> str:
            """A large table would take seconds to compile as text, so it is filled in after loading."""
            tables[name] = values
            return f"{values.dtype}_t {name}[{values.size}];"

        library = emit_c("model", [program], declare=declare_empty)
        self._sandbox = Sandbox(compile_module(library.header, library.source + _driver(program, tracks)))
        for name, values in tables.items():
            self._sandbox.array(name, values.dtype.name, values.size)[:] = values
        self._afresh = self._sandbox.array("afresh", "uint8", RUNS_PER_CALL)
        self._tracks = self._sandbox.array("tracks", "int32", RUNS_PER_CALL)
        self._arguments = {
            buffer.name: self._sandbox.array(f"{buffer.name}_rows", buffer.dtype, RUNS_PER_CALL, buffer.size)
            for buffer in program.arguments
        }
        self._outputs = program.having("output")
        self._most_instructions = MOST_INSTRUCTIONS + MOST_INSTRUCTIONS_PER_TABLE_BYTE * program.bytes("constant")

    def run(self, afresh: Array, tracks: Array | None = None, /, **inputs: Array) -> dict[str, Array]:
        """Run once for each row of the inputs, and return the outputs.

        Each row is of the first track, unless `tracks` says. Its state is first cleared where `afresh` is true.
        """
        outputs = {buffer.name: np.zeros((len(afresh), buffer.size), buffer.dtype) for buffer in self._outputs}
        for start in range(0, len(afresh), RUNS_PER_CALL):
            count = min(RUNS_PER_CALL, len(afresh) - start)
            rows = slice(start, start + count)
            self._afresh[:count] = afresh[rows]
            self._tracks[:count] = 0 if tracks is None else tracks[rows]
            for name, values in (inputs | outputs).items():
                self._arguments[name][:count] = values[rows]
            self._sandbox.run(count, count * self._most_instructions)
            for name, values in outputs.items():
                values[rows] = self._arguments[name][:count]
        return outputs


def _driver(program: Program, tracks: int) -> str:
    declarations = [f"{b.dtype}_t {b.name}_rows[{RUNS_PER_CALL}][{b.size}];" for b in program.arguments]
    return DRIVER.format(
        rows=RUNS_PER_CALL,
        tracks=tracks,
        function=f"model_{program.name}",
        declarations="\n".join(declarations),
        arguments=", ".join(f"{buffer.name}_rows[row]" for buffer in program.arguments),
    )


@lru_cache(maxsize=16)
def compile_module(header: str, source: str, flags: tuple[str, ...] = ("-target", "wasm32-freestanding")) -> bytes:
    """Compile model.h and model.c, with no C library."""
    if not (zig := zig_path()):
        raise CodegenError("there is no C compiler: run `pip install ziglang`")
    try:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "model.h").write_text(header, encoding="utf-8")
            (folder / "model.c").write_text(source, encoding="utf-8")
            run_tool([zig, "cc", *flags, *FLAGS, "-c", "model.c", "-o", "model.o"], folder)
            run_tool([zig, "wasm-ld", "--no-entry", "--export-all", "model.o", "-o", "model.wasm"], folder)
            return (folder / "model.wasm").read_bytes()
    except OSError as error:
        raise CodegenError(f"the C compiler can't run: {error}") from error


class Sandbox:
    """A loaded module, whose global arrays NumPy can see for as long as this lives."""

    def __init__(self, module: bytes) -> None:
        try:
            import wasmtime
        except (ImportError, OSError, RuntimeError) as error:  # it is built for x86-64 and 64-bit Arm only
            raise CodegenError(f"wasmtime doesn't load: {error}") from error

        self._failures = wasmtime.WasmtimeError, wasmtime.Trap
        config = wasmtime.Config()
        config.consume_fuel = True
        config.parallel_compilation = False  # its threads wouldn't survive a fork
        self._store = store = wasmtime.Store(wasmtime.Engine(config))
        try:
            self._exports: Any = wasmtime.Instance(store, wasmtime.Module(store.engine, module), []).exports(store)
        except self._failures as error:
            raise CodegenError(f"wasmtime can't load the program: {_cause(error)}") from error

    def array(self, name: str, dtype: str, *shape: int) -> Array:
        memory = self._exports["memory"].get_buffer_ptr(self._store)
        return np.ndarray(shape, dtype, memory, self._exports[name].value(self._store))

    def run(self, count: int, most_instructions: int) -> None:
        self._store.set_fuel(most_instructions)
        try:
            self._exports["run"](self._store, count)
        except self._failures as error:
            raise CodegenError(f"the program was stopped: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    """A backtrace comes first."""
    return str(error).strip().splitlines()[-1].strip()
