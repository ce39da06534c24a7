"""Unpack runs of samples that share a key and an age into the four-byte samples of `fold`."""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.ops.fold import COUNT, OLDEST
from rayfix_codegen.program import Buffer, Ints, Memory, Op, Program

SKIP, NEXT_KEY, SET_AGE = 0x80, 0xA0, 0xC0
LONGEST_STEP = 32


@dataclass(frozen=True)
class Unpack(Op):
    """Obey the first COUNT bytes of `packed`, and replace COUNT by the number of samples, of which only so many fit.

    The key, age and column start at 0. A byte under SKIP is a sample's negated value, and moves on a column. SKIP or
    NEXT_KEY plus n moves the column or the key on by n + 1, and SET_AGE plus n sets the age. The last two go back to
    column 0.
    """

    packed: Buffer
    samples: Buffer
    batch: Buffer

    def run(self, memory: Memory) -> None:
        for packed, samples, batch in zip(*(memory[b] for b in (self.packed, self.samples, self.batch)), strict=True):
            codes = packed[: batch[COUNT]].astype(np.int32)
            steps, order = codes % LONGEST_STEP + 1, np.arange(1, len(codes) + 1)
            key = np.cumsum(steps * ((codes >= NEXT_KEY) & (codes < SET_AGE))) & 1023
            age = np.append(0, codes & OLDEST)[np.maximum.accumulate(order * (codes >= SET_AGE))]
            moved = np.cumsum(np.where(codes < SKIP, 1, steps * (codes < NEXT_KEY)))
            column = (moved - np.maximum.accumulate(moved * (codes >= NEXT_KEY)) - 1) & 511
            fields = np.stack([key & 255, column & 255, column >> 8 << 7 | codes, key >> 8 << 6 | age], axis=1)
            unpacked = fields[codes < SKIP].ravel()[: len(samples)]
            samples[: len(unpacked)], batch[COUNT] = unpacked, np.count_nonzero(codes < SKIP)

    @staticmethod
    def kernel(packed: Ints, samples: Ints, batch: Ints) -> None:
        key = 0
        age = 0
        column = 0
        at = 0
        size = batch[COUNT]
        for index in range(size):
            code = packed[index]
            if code < SKIP:
                if at < len(samples):
                    samples[at] = key
                    samples[at + 1] = column
                    samples[at + 2] = (column >> 8) << 7 | code
                    samples[at + 3] = (key >> 8) << 6 | age
                at += 4
                column += 1
            elif code < NEXT_KEY:
                column += code - SKIP + 1
            else:
                column = 0
                if code < SET_AGE:
                    key += code - NEXT_KEY + 1
                else:
                    age = code & OLDEST
        batch[COUNT] = at >> 2


def unpack_program(capacity: int, packed_bytes: int = 1) -> Program:
    """Return the program `unpack(packed, samples, batch)`. Given a longer `packed`, it takes more bytes."""
    packed, samples = (
        Buffer("packed", "uint8", packed_bytes, "input"),
        Buffer("samples", "uint8", 4 * capacity, "output"),
    )
    arguments = (packed, samples, Buffer("batch", "int32", COUNT + 1, "output"))
    return Program("unpack", arguments, (Unpack(*arguments),))
