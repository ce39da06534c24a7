"""The atlas: all that a grid filter knows of its site, as one table of bytes.

It has a row for each cell and each place outside, and then a guide for each input: the numbers of some rows near it.
Rows are found through a list of pages, so the pages needn't lie together. That lets a board leave them in its flash.
"""

from dataclasses import dataclass, replace

import numpy as np

from rayfix_codegen.program import Buffer, Op, Program, constant
from rayfix_codegen.storage import Array

PAGE_BYTES = 4096
GUIDE_BITS = 3
"""A page has eight guides."""
MOST_GUIDED = PAGE_BYTES >> GUIDE_BITS >> 1

NEIGHBOURS, COLUMN, ROW, GROUP, COST, EXPECTED = 0, 8, 10, 12, 14, 15
"""Where a row's fields start. Up to COST they have two bytes, low first. The neighbours are in the next column, the
previous one, the next row and the previous one. The expected levels are less ABSENT, from 0 to 127."""


@dataclass(frozen=True)
class AtlasOp(Op):
    atlas: Buffer
    pages: Buffer
    """Where each page starts in `atlas`."""
    width: int
    """Of a row."""

    @property
    def page_bits(self) -> int:
        return _page_bits(self.width)

    def starts(self, numbers: Array) -> Array:
        """Return where these rows start."""
        numbers = numbers.astype(np.intp)
        page, row = np.divmod(numbers, 1 << self.page_bits)
        starts: Array = np.asarray(self.pages.data)[page] + row * self.width
        return starts

    def bytes_at(self, at: Array) -> Array:
        found: Array = np.asarray(self.atlas.data).take(at).astype(np.int32)
        return found

    def words_at(self, at: Array) -> Array:
        words: Array = self.bytes_at(at) | self.bytes_at(at + 1) << 8
        return words


def bind_atlas(words: Array, costs: Array, expected: Array, guides: Array) -> tuple[Buffer, Buffer, int]:
    """Return the fields of an `AtlasOp`. `words` has each row's two-byte fields, and `guides` a row for each input."""
    rows = np.column_stack([_split(words), costs, expected])
    pages = [*_cut(rows, _page_bits(rows.shape[1])), *_cut(_split(guides), GUIDE_BITS)]
    starts = np.cumsum([0, *map(len, pages[:-1])])
    return constant("atlas", "uint8", np.concatenate(pages)), constant("pages", "int32", starts), rows.shape[1]


def without_atlas(program: Program) -> tuple[Program, list[bytes]]:
    """Return the program with any atlas and its `pages` as its last two arguments, and the pages, all of one size."""
    reader = next((op for op in program.ops if isinstance(op, AtlasOp)), None)
    if reader is None:
        return program, []
    given = {buffer: replace(buffer, role="input", data=None) for buffer in (reader.atlas, reader.pages)}
    pages = np.split(np.asarray(reader.atlas.data), np.asarray(reader.pages.data)[1:])
    paged = program.replacing(given, tuple(given.values()))
    return paged, [page.tobytes().ljust(PAGE_BYTES, b"\0") for page in pages]


def _page_bits(width: int) -> int:
    return (PAGE_BYTES // width).bit_length() - 1


def _split(words: Array) -> Array:
    return np.stack([words & 255, words >> 8], axis=2).reshape(len(words), -1)


def _cut(rows: Array, bits: int) -> list[Array]:
    return [rows[first : first + (1 << bits)].ravel() for first in range(0, len(rows), 1 << bits)]
