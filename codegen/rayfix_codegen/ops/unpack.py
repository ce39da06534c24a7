"""Unpack printable runs of samples that share a key and an age into the four-byte samples of `fold`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rayfix_codegen.ops.fold import COUNT
from rayfix_codegen.program import Buffer, Ints, Memory, Op, Program

NEXT_KEY, SKIP_ONE = 118, 119
SAMPLE_SHIFT = 13
LOW_SAMPLE, HIGH_SAMPLE, SKIP, MOVE_KEY, SET_AGE = range(122, 127)
"""Each of these takes the next byte's low six bits as its number."""


@dataclass(frozen=True)
class Unpack(Op):
    """Obey the first COUNT bytes of `packed`, and replace COUNT by the number of samples, of which only so many fit.

    The key, age and column start at 0. A sample moves on a column, and a new key or age goes back to column 0.

    | Byte | Does |
    | under NEXT_KEY | gives a sample, whose negated value is the byte less SAMPLE_SHIFT |
    | NEXT_KEY | moves on a key |
    | SKIP_ONE and the next two | moves on 1 to 3 columns |
    | LOW_SAMPLE, HIGH_SAMPLE | gives a sample, whose negated value is the number, or 64 more |
    | SKIP, MOVE_KEY | moves on by the number plus 1 |
    | SET_AGE and above | sets the age to the number |
    """

    packed: Buffer
    samples: Buffer
    batch: Buffer

    def run(self, memory: Memory) -> None:
        for packed, samples, batch in zip(*(memory[b] for b in (self.packed, self.samples, self.batch)), strict=True):
            key, column, size, age = np.array(list(_samples(packed[: batch[COUNT]].tolist())), int).reshape(-1, 4).T
            fields = np.stack([key, column, column >> 8 << 7 | size & 127, key >> 8 << 6 | age], axis=1) & 255
            unpacked = fields.ravel()[: len(samples)]
            samples[: len(unpacked)], batch[COUNT] = unpacked, len(fields)

    @staticmethod
    def kernel(packed: Ints, samples: Ints, batch: Ints) -> None:
        key = 0
        age = 0
        column = 0
        at = 0
        code = 0
        size = batch[COUNT]
        for index in range(size):
            number = packed[index]
            if code:
                number = (number & 63) + (64 if code == HIGH_SAMPLE else 0)
            elif number >= LOW_SAMPLE:
                code = number
                continue
            elif number < NEXT_KEY:
                code = LOW_SAMPLE
                number -= SAMPLE_SHIFT
            else:
                code = MOVE_KEY if number == NEXT_KEY else SKIP
                number = max(number - SKIP_ONE, 0)
            if code <= HIGH_SAMPLE:
                if at < len(samples):
                    samples[at] = key
                    samples[at + 1] = column
                    samples[at + 2] = (column >> 8) << 7 | number & 127
                    samples[at + 3] = (key >> 8) << 6 | age
                at += 4
                column += 1
            elif code == SKIP:
                column += number + 1
            else:
                column = 0
                if code == MOVE_KEY:
                    key += number + 1
                else:
                    age = number
            code = 0
        batch[COUNT] = at >> 2


def _samples(packed: list[int]) -> Iterator[tuple[int, int, int, int]]:
    """Yield each one's key, column, negated value and age. A last byte that lacks its number does nothing."""
    key = column = age = 0
    codes = iter(packed)
    for code in codes:
        if code < LOW_SAMPLE:
            number = code - SAMPLE_SHIFT if code < NEXT_KEY else max(code - SKIP_ONE, 0)
        elif (number := next(codes, -1)) < 0:
            return
        else:
            number = number % 64 + 64 * (code == HIGH_SAMPLE)
        if code < NEXT_KEY or code in (LOW_SAMPLE, HIGH_SAMPLE):
            yield key, column, number, age
            column += 1
        elif code in (NEXT_KEY, MOVE_KEY):
            key, column = key + number + 1, 0
        elif code <= SKIP:
            column += number + 1
        else:
            age, column = number, 0


def unpack_program(capacity: int, packed_bytes: int = 1) -> Program:
    """Return the program `unpack(packed, samples, batch)`. Given a longer `packed`, it takes more bytes."""
    packed = Buffer("packed", "uint8", packed_bytes, "input")
    samples = Buffer("samples", "uint8", 4 * capacity, "output")
    arguments = (packed, samples, Buffer("batch", "int32", COUNT + 1, "output"))
    return Program("unpack", arguments, (Unpack(*arguments),))
