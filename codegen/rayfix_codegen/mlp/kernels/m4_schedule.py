"""Give straight-line Cortex-M4 code its registers, and gather its loads into runs.

A load takes two cycles, but one if it follows another load or a store. So after each store, and whenever a step lacks
a value, every free register is filled with the values that are needed next.
"""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

TABLE = "r2"
REGISTERS = ("r0", "r1", *(f"r{number}" for number in range(3, 13)), "lr")
MAX_OFFSET = 4095


@dataclass(frozen=True, eq=False)
class Step:
    """Assembly with {0}, {1} and so on for the registers of `values`."""

    text: str
    values: tuple["Value", ...]
    ends_in_store: bool = False


@dataclass(frozen=True, eq=False)
class Value:
    """What a register holds from its first use to its last. With no `word` and no `load` it starts undefined."""

    word: int | None = None
    """A constant, which goes in the table."""
    load: str = ""
    """An instruction, with {0} for the register and {1} for that of `pointer`."""
    pointer: "Value | None" = None
    after: tuple[Step, ...] = ()
    """The steps that store what it loads."""


class Schedule:
    """The assembly for `steps`, and the table that it reads through TABLE. `given` is in registers at first."""

    def __init__(self, steps: Sequence[Step], given: dict[Value, str]) -> None:
        self.lines: list[str] = []
        self.table: list[int] = []
        self._table_base = 0
        self._registers = dict(given)
        self._done: set[Step] = set()
        loaded = dict.fromkeys(value for step in steps for value in step.values)
        in_order = dict.fromkeys(needed for value in loaded for needed in (value.pointer, value) if needed)
        self._waiting = deque(value for value in in_order if value not in given)
        self._uses = Counter(value for step in steps for value in step.values)
        self._uses.update(value.pointer for value in loaded if value.pointer)
        for step in steps:
            self._take(step)

    def _take(self, step: Step) -> None:
        if any(value not in self._registers for value in step.values):
            self._load_ahead()
        if 4 * (len(self.table) + 2 * len(REGISTERS)) - self._table_base > MAX_OFFSET:
            self.lines.append(f"addw {TABLE}, {TABLE}, #{4 * len(self.table) - self._table_base}")
            self._table_base = 4 * len(self.table)
        self.lines.append(step.text.format(*map(self._use, step.values)))
        self._done.add(step)
        if step.ends_in_store:
            self._load_ahead()

    def _load_ahead(self) -> None:
        while self._waiting and self._done.issuperset((value := self._waiting[0]).after):
            last_of_pointer = value.pointer and self._uses[value.pointer] == 1
            if len(self._registers) == len(REGISTERS) and not last_of_pointer:
                break
            pointer = value.pointer and self._use(value.pointer)
            register = next(register for register in REGISTERS if register not in self._registers.values())
            self._registers[self._waiting.popleft()] = register
            if value.word is not None:
                self.lines.append(f"ldr {register}, [{TABLE}, #{4 * len(self.table) - self._table_base}]")
                self.table.append(value.word)
            elif value.load:
                self.lines.append(value.load.format(register, pointer))

    def _use(self, value: Value) -> str:
        """Return a value's register, which its last use frees."""
        self._uses[value] -= 1
        return self._registers[value] if self._uses[value] else self._registers.pop(value)
