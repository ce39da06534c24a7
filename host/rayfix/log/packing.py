"""Pack columns of integers into a few bytes a row, in a way that plain SQL can undo.

Each column keeps its least value and its span, the count of values from the least to the greatest. A row becomes one
mixed-radix number, its code, with the first column as the lowest digit. Codes are stored little-endian, in as many
bytes as the greatest possible one needs, which is none if no column varies.
"""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

MOST_ROWS = 2048
CODE_SQL = f"""(
        SELECT ifnull(sum(
            instr(x'{bytes(range(1, 256)).hex()}', substr(codes, row.n * length(codes) / count + byte.n + 1, 1))
            << 8 * byte.n
        ), 0) FROM counting AS byte WHERE byte.n < length(codes) / count
    )"""
"""The code of a block's row number `row.n`."""

Ranges = Sequence[Any]
"""Each column's least value and then its span. The least is None in a column of None."""
Row = TypeVar("Row")
Block = TypeVar("Block")


def pack(columns: Sequence[Sequence[Any]]) -> tuple[Ranges, bytes]:
    """Raise OverflowError if the codes wouldn't fit SQLite's integers."""
    ranges: list[Any] = []
    codes, scale = [0] * len(columns[0]), 1
    for column in columns:
        least = None if column[0] is None else min(column)
        span = 1 if least is None else max(column) - least + 1
        if span > 1:
            codes = [code + (value - least) * scale for code, value in zip(codes, column, strict=True)]
        ranges += least, span
        scale *= span
    if scale >= 2**63:
        raise OverflowError
    return ranges, to_bytes(codes, width_for(scale))


def width_for(codes: int) -> int:
    """Return the bytes that it takes to tell so many codes apart."""
    return math.ceil((codes - 1).bit_length() / 8)


def unpack(ranges: Ranges, data: bytes, count: int) -> list[list[Any]]:
    codes, scale, columns = to_codes(data, count), 1, []
    for least, span in zip(ranges[::2], ranges[1::2], strict=True):
        columns.append([least] * count if span == 1 else [least + code // scale % span for code in codes])
        scale *= span
    return columns


def to_bytes(codes: Sequence[int], width: int) -> bytes:
    wide, data = struct.pack(f"<{len(codes)}q", *codes), bytearray(width * len(codes))
    for byte in range(width):
        data[byte::width] = wide[byte::8]
    return bytes(data)


def to_codes(data: bytes, count: int) -> Sequence[int]:
    wide, width = bytearray(8 * count), len(data) // count
    for byte in range(width):
        wide[byte::8] = data[byte::width]
    return struct.unpack(f"<{count}q", wide)


def in_blocks(rows: Sequence[Row], make: Callable[[Sequence[Row]], Block], most: int = MOST_ROWS) -> Iterator[Block]:
    """Make blocks of at most `most` rows, and halve any that overflows."""
    for start in range(0, len(rows), most):
        some = rows[start : start + most]
        try:
            block = make(some)
        except OverflowError:
            yield from in_blocks(some, make, len(some) // 2)
        else:
            yield block
