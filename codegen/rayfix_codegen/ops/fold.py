"""Fold packed samples into a table of maxima."""

from dataclasses import dataclass

import numpy as np

from rayfix_codegen.program import Buffer, Ints, Memory, Op, Program
from rayfix_codegen.storage import Array

KEYS = 1024
OLDEST = 63
UNBOUND = -1
COUNT, FIRST_KEY, FIRST_COLUMN, EXTRA_AGE, YOUNG_AGE, OLDEST_AGE, BANK, NEEDS_ROW, KEPT, LATE = range(10)
ONE_KEY, ONE_COLUMN = 10, 11


@dataclass(frozen=True)
class Fold(Op):
    """Keep the greatest value in each row and column of two banks, from samples of four bytes.

    A sample is a key (byte 0, and the top two bits of byte 3), a column (byte 1, and the top bit of byte 2), a negated
    value (the rest of byte 2) and an age (the rest of byte 3). `batch` gives their COUNT and what to add to each
    field. `row_of` maps keys to rows. If any key is UNBOUND, the first such is put in NEEDS_ROW and nothing is folded.
    With ONE_KEY or ONE_COLUMN set to 1, that field of every sample is taken to be 0 before the addition.

    A sample goes to BANK up to YOUNG_AGE, and to the other bank beyond it. Past OLDEST_AGE it is LATE, and taken to be
    that old. Samples with no row or no column are left out; the KEPT ones are rewritten in place, as they were taken.
    """

    samples: Buffer
    batch: Buffer
    row_of: Buffer
    greatest: Buffer
    touched: Buffer
    rows: int
    columns: int

    def run(self, memory: Memory) -> None:
        buffers = (self.samples, self.batch, self.row_of, self.greatest, self.touched)
        for arrays in zip(*(memory[buffer] for buffer in buffers), strict=True):
            self._run_one(*arrays)

    def _run_one(self, samples: Array, batch: Array, row_of: Array, greatest: Array, touched: Array) -> None:
        fields = samples.reshape(-1, 4)[: batch[COUNT]].astype(np.int32).T
        key = ((fields[0] | fields[3] >> 6 << 8) & batch[ONE_KEY] - 1) + batch[FIRST_KEY]
        row = np.where(key < KEYS, row_of[key % KEYS], UNBOUND - 1).astype(np.int32)
        unbound = key[row == UNBOUND]
        batch[NEEDS_ROW] = unbound[0] if len(unbound) else -1
        if len(unbound):
            return
        column = ((fields[1] | fields[2] >> 7 << 8) & batch[ONE_COLUMN] - 1) + batch[FIRST_COLUMN]
        kept = (row >= 0) & (column < self.columns)
        key, row, column, size = key[kept], row[kept], column[kept], fields[2][kept] & 127
        age = np.minimum((fields[3][kept] & OLDEST) + batch[EXTRA_AGE], OLDEST)
        batch[KEPT], batch[LATE] = len(key), np.count_nonzero(age > batch[OLDEST_AGE])
        age = np.minimum(age, batch[OLDEST_AGE])
        row += np.where(age > batch[YOUNG_AGE], 1 - batch[BANK], batch[BANK]) * self.rows
        touched[row] = 1
        np.maximum.at(greatest, row * self.columns + column, -size.astype(np.int8))
        packed = np.stack([key & 255, column & 255, column >> 8 << 7 | size, key >> 8 << 6 | age], axis=1)
        samples[: packed.size] = packed.ravel()

    @staticmethod
    def kernel(
        samples: Ints, batch: Ints, row_of: Ints, greatest: Ints, touched: Ints, rows: int, columns: int
    ) -> None:
        end = batch[COUNT] << 2
        first_key = batch[FIRST_KEY]
        key_mask = batch[ONE_KEY] - 1
        column_mask = batch[ONE_COLUMN] - 1
        for at in range(0, end, 4):
            key = ((samples[at] | (samples[at + 3] >> 6) << 8) & key_mask) + first_key
            if key < KEYS and row_of[key] == UNBOUND:
                batch[NEEDS_ROW] = key
                return
        kept = 0
        late = 0
        for at in range(0, end, 4):
            key = ((samples[at] | (samples[at + 3] >> 6) << 8) & key_mask) + first_key
            column = ((samples[at + 1] | (samples[at + 2] >> 7) << 8) & column_mask) + batch[FIRST_COLUMN]
            if key >= KEYS or column >= columns:
                continue
            row = row_of[key]
            if row < 0:
                continue
            size = samples[at + 2] & 127
            age = (samples[at + 3] & OLDEST) + batch[EXTRA_AGE]
            age = min(age, OLDEST)
            if age > batch[OLDEST_AGE]:
                age = batch[OLDEST_AGE]
                late += 1
            bank = batch[BANK]
            if age > batch[YOUNG_AGE]:
                bank = 1 - bank
            row += bank * rows
            touched[row] = 1
            cell = row * columns + column
            if greatest[cell] + size < 0:
                greatest[cell] = -size
            samples[kept] = key
            samples[kept + 1] = column
            samples[kept + 2] = (column >> 8) << 7 | size
            samples[kept + 3] = (key >> 8) << 6 | age
            kept += 4
        batch[NEEDS_ROW] = -1
        batch[KEPT] = kept >> 2
        batch[LATE] = late


def fold_program(capacity: int, rows: int, columns: int) -> Program:
    """Return the program `fold(samples, batch, row_of, greatest, touched)`, for up to `capacity` samples a call."""
    samples = Buffer("samples", "uint8", 4 * capacity, "output")
    batch = Buffer("batch", "int32", ONE_COLUMN + 1, "output")
    row_of = Buffer("row_of", "int16", KEYS, "input")
    greatest = Buffer("greatest", "int8", 2 * rows * columns, "output")
    touched = Buffer("touched", "uint8", 2 * rows, "output")
    arguments = (samples, batch, row_of, greatest, touched)
    return Program("fold", arguments, (Fold(*arguments, rows, columns),))
