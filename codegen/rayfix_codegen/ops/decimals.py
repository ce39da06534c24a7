"""Write rows of numbers as text, which MicroPython takes ten times as long over."""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.program import Buffer, Ints, Memory, Op, Program

PERCENT, LETTER_S, COMMA, MINUS, SPACE, ZERO = b"%s,- 0"
NUMBER_BYTES = 12


@dataclass(frozen=True)
class WriteRows(Op):
    """Write a format for the rows' names: for each, a space, `%s`, and its numbers after commas. None may be -2^31."""

    size: Buffer
    """Gives the number of rows, and receives the length of the text."""
    numbers: Buffer
    columns: int
    text: Buffer

    def run(self, memory: Memory) -> None:
        for size, numbers, text in zip(memory[self.size], memory[self.numbers], memory[self.text], strict=True):
            rows = int(size[0])
            written = (b" %%s" + b",%d" * self.columns) * rows % tuple(numbers[: rows * self.columns].tolist())
            size[0], text[: len(written)] = len(written), np.frombuffer(written, np.uint8)

    @staticmethod
    def kernel(size: Ints, numbers: Ints, columns: int, text: Ints) -> None:
        at = 0
        rows = size[0]
        for row in range(rows):
            text[at] = SPACE
            text[at + 1] = PERCENT
            text[at + 2] = LETTER_S
            at += 3
            for column in range(columns):
                number = numbers[row * columns + column]
                text[at] = COMMA
                at += 1
                if number < 0:
                    text[at] = MINUS
                    at += 1
                    number = -number
                first = at
                while number or at == first:
                    rest = number * 52_429 >> 19 if number < 40_000 else number // 10
                    text[at] = ZERO + number - 10 * rest
                    at += 1
                    number = rest
                last = at - 1
                while first < last:
                    rest = text[first]
                    text[first] = text[last]
                    text[last] = rest
                    first += 1
                    last -= 1
        size[0] = at


def writing_program(columns: int, rows: int = 1) -> Program:
    """Return the program `write_rows(size, numbers, text)`. Given larger buffers, it takes more than `rows`."""
    size, numbers = Buffer("size", "int32", 1, "output"), Buffer("numbers", "int32", rows * columns, "input")
    text = Buffer("text", "uint8", rows * (3 + NUMBER_BYTES * columns), "output")
    return Program("write_rows", (size, numbers, text), (WriteRows(size, numbers, columns, text),))
