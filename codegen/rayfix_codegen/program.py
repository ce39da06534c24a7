"""An integer program: a short list of operations on fixed-size buffers."""

import dataclasses
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Literal, get_args

import numpy as np

from rayfix_codegen.errors import CodegenError
from rayfix_codegen.storage import Array, Stored
from rayfix_codegen.targets import Target

Dtype = Literal["int8", "uint8", "int16", "uint16", "int32"]
Role = Literal["input", "output", "state", "scratch", "constant"]
Ints = list[int]
"""How a kernel annotates a buffer."""

ALIGNMENT = 4


def check_identifier(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise CodegenError(f"{name!r} can't be a name in C: use a letter, then letters, digits and underscores")


@dataclass(frozen=True)
class Buffer(Stored):
    """A flat array of integers.

    The caller owns inputs and outputs (an output may be read too, and keeps what no operation writes).
    State lasts from one run to the next and starts as zeros. Scratch holds anything when a run starts.
    """

    name: str
    dtype: Dtype
    size: int
    role: Role = "scratch"
    data: Array | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        check_identifier(self.name)
        if self.size < 1:
            raise CodegenError(f"buffer {self.name} is empty")
        # These come from model files too, and are written into C.
        if self.dtype not in get_args(Dtype) or self.role not in get_args(Role):
            raise CodegenError(f"buffer {self.name} has an unknown type or role")
        held = None if self.data is None else (self.data.dtype.name, self.data.shape)
        if held != ((self.dtype, (self.size,)) if self.role == "constant" else None):
            raise CodegenError(f"buffer {self.name} holds other values than it says")

    @property
    def bytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize


def constant(name: str, dtype: Dtype, values: Array | list[int]) -> Buffer:
    """Return a read-only table, flattened in row order."""
    wanted = np.ravel(values)
    data = wanted.astype(dtype)
    if not np.array_equal(data, wanted):
        raise CodegenError(f"table {name} holds values from {wanted.min()} to {wanted.max()}, not all {dtype}")
    return Buffer(name, dtype, data.size, "constant", data)


class Memory:
    """The buffers of a batch of runs. A constant reads as [size], anything else as [batch, size]."""

    def __init__(self, batch: int, arrays: dict[str, Array]) -> None:
        self.batch = batch
        self.arrays = arrays

    def __getitem__(self, buffer: Buffer) -> Array:
        """Return the buffer itself, in its own narrow type: widen it before doing arithmetic."""
        if buffer.data is not None:
            return buffer.data
        if buffer.name not in self.arrays:
            self.arrays[buffer.name] = np.zeros((self.batch, buffer.size), buffer.dtype)
        return self.arrays[buffer.name]

    def rows(self, buffer: Buffer, items: Array) -> Array:
        """Return [items, size], of a constant too."""
        rows: Array = np.broadcast_to(self[buffer], (self.batch, buffer.size))[items]
        return rows

    def __setitem__(self, buffer: Buffer, values: Array) -> None:
        self[buffer][:] = values.reshape(self.batch, buffer.size)


@dataclass(frozen=True)
class CFunction:
    """Hand-shaped C for one operation: its tables and a static function, which takes `parameters` in order."""

    source: str
    parameters: tuple[Buffer, ...]
    ops: int = 1
    """How many operations it stands for, if it does those that follow too."""


class Op(Stored, ABC):
    """One operation: a frozen dataclass of buffers and integers.

    `run` is the specification. `kernel` is a static method that does the same for one item of the batch, in the
    subset of Python that `emit.kernel` describes; its parameters are this object's attributes of the same names.
    """

    kernel: ClassVar[Callable[..., None]]

    @abstractmethod
    def run(self, memory: Memory) -> None: ...

    def c_function(self, name: str, target: Target) -> CFunction | None:
        """Return C that beats the translated kernel on this target, if there is any."""
        return None

    def fused_c_function(self, following: Sequence["Op"], name: str, target: Target) -> CFunction | None:
        """Return C for this and perhaps some of `Program.chain_after` it, which needn't write the buffers between."""
        return self.c_function(name, target)

    def buffers(self) -> Iterator[Buffer]:
        assert dataclasses.is_dataclass(self)
        for member in dataclasses.fields(self):
            if isinstance(value := getattr(self, member.name), Buffer):
                yield value


@dataclass(frozen=True)
class Program(Stored):
    """Compiled, it is the function `name(*arguments, state, work)`."""

    name: str
    arguments: tuple[Buffer, ...]
    ops: tuple[Op, ...]

    def __post_init__(self) -> None:
        check_identifier(self.name)
        known: dict[str, Buffer] = {}
        for buffer in (*self.arguments, *(buffer for op in self.ops for buffer in op.buffers())):
            first = known.setdefault(buffer.name, buffer)
            if first != buffer or not np.array_equal(np.asarray(first.data), np.asarray(buffer.data)):
                raise CodegenError(f"program {self.name} has two different buffers called {buffer.name}")
            if (buffer.role in ("input", "output")) != (buffer in self.arguments):
                raise CodegenError(f"the arguments of {self.name} must be its inputs and outputs: see {buffer.name}")

    @cached_property
    def buffers(self) -> tuple[Buffer, ...]:
        return tuple(dict.fromkeys((*self.arguments, *(buffer for op in self.ops for buffer in op.buffers()))))

    def having(self, role: Role) -> list[Buffer]:
        return [buffer for buffer in self.buffers if buffer.role == role]

    def replacing(self, buffers: dict[Buffer, Buffer], arguments: tuple[Buffer, ...] = ()) -> "Program":
        """Return the program with other buffers in place of some, and with more arguments."""

        def changed(op: Any) -> Any:
            fields = {name: value for name, value in vars(op).items() if isinstance(value, Buffer)}
            return dataclasses.replace(op, **{name: buffers.get(old, old) for name, old in fields.items()})

        return Program(self.name, (*self.arguments, *arguments), tuple(map(changed, self.ops)))

    def chain_after(self, index: int) -> list[Op]:
        """Return the operations after this one, while each shares with the one before only scratch of their own."""
        chain = []
        for before, op in pairwise(self.ops[index:]):
            shared = {buffer for buffer in op.buffers() if buffer.role != "constant"} & set(before.buffers())
            if not shared or any(buffer.role != "scratch" or self._users[buffer] > 2 for buffer in shared):
                break
            chain.append(op)
        return chain

    @cached_property
    def _users(self) -> Counter[Buffer]:
        """How many operations use each buffer."""
        return Counter(buffer for op in self.ops for buffer in set(op.buffers()))

    def offsets(self, role: Role) -> dict[Buffer, int]:
        """Return where each state or scratch buffer starts within its block of bytes."""
        sizes = [_aligned(buffer.bytes) for buffer in self.having(role)]
        return {buffer: sum(sizes[:index]) for index, buffer in enumerate(self.having(role))}

    def bytes(self, role: Role) -> int:
        return sum(_aligned(buffer.bytes) for buffer in self.having(role))

    def start(self, batch: int) -> dict[str, Array]:
        """Return fresh state."""
        return {buffer.name: np.zeros((batch, buffer.size), buffer.dtype) for buffer in self.having("state")}

    def run(self, state: dict[str, Array] | None = None, /, **arguments: Array) -> dict[str, Array]:
        """Run once on [batch, size] arguments, updating `state` in place, and return the outputs."""
        batch = len(next(iter(arguments.values())))
        memory = Memory(batch, dict(state or {}))
        for buffer in self.arguments:
            if buffer.role == "input" or buffer.name in arguments:
                memory[buffer] = arguments[buffer.name]
        for op in self.ops:
            op.run(memory)
        return {buffer.name: memory[buffer] for buffer in self.having("output")}


def _aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT
