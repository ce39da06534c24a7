"""Turn a column of cells into numbers, times or names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rayfix.errors import RayfixError
from rayfix.site.names import Names, loose_key
from rayfix.text import from_cell, name_fault
from rayfix_codegen.storage import Array

NO_VALUE = ["", "nan", "na", "n/a", "#n/a", "null", "none", "-"]
LATEST_TIME_S = 1e11
"""The year 5138 in seconds, but 1973 in milliseconds."""
EPOCH_SECONDS = (1e9, 4e9)
"""From 2001 to 2096."""
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")
_LOST_DIGITS = "was rounded when the file was saved, as spreadsheets do to long numbers: use the original file"


@dataclass(frozen=True)
class Cells:
    """Reads columns whose index says where each row came from."""

    origin: str
    row_word: str = "line"
    delimiter: str = ","
    has_rounded_numbers: bool = False

    def error(self, row: object, message: str) -> RayfixError:
        return RayfixError(f"{self.origin}, {self.row_word} {row}: {message}")

    def refuse(self, column: "pd.Series[Any]", wrong: "pd.Series[bool]", message: str) -> None:
        """Stop at the first wrong cell. `message` follows the column's name and the cell's value."""
        if wrong.any():
            row, value = column.index[wrong][0], column[wrong].iloc[0]
            shown = "" if pd.isna(value) else f" {str(value)[:40]!r}"
            raise self.error(row, f"{column.name}{shown} {message}")

    def require(self, column: "pd.Series[Any]") -> None:
        self.refuse(column, column.isna(), "is missing: fill it in, or delete the row")

    def numbers(self, column: "pd.Series[Any]") -> "pd.Series[float]":
        numbers, unread = self.parse_numbers(column)
        self.refuse(column, unread | np.isinf(numbers), "isn't a number")
        return numbers

    def times(self, column: "pd.Series[Any]", per_second: float = 1) -> "pd.Series[float]":
        """Return seconds. Plain numbers count `per_second` to one, unless they are a finer Unix time."""
        if pd.api.types.is_datetime64_any_dtype(column):
            return _seconds(pd.to_datetime(column, utc=True))
        numbers, unread = self.parse_numbers(column)
        seconds = numbers / per_second
        if unread.any():
            codes, written = _distinct(column[unread])
            written = written.str.replace(",", ".").str.removesuffix(" UTC")
            moments = pd.to_datetime(written, format="ISO8601", utc=True, errors="coerce")
            seconds[unread] = _seconds(moments).to_numpy()[codes]
            self.refuse(
                column, unread & seconds.isna(), "is neither seconds nor ISO 8601, such as 2026-03-01T12:00:05Z"
            )
        if (finer := seconds.abs() >= LATEST_TIME_S).any():
            for scale in (1e3, 1e6, 1e9):
                seconds = seconds.mask(finer & (seconds / scale).between(*EPOCH_SECONDS), seconds / scale)
            fault = "is no Unix time in seconds, milliseconds, microseconds or nanoseconds: give seconds or ISO 8601"
            self.refuse(column, seconds.abs() >= LATEST_TIME_S, fault)
        if self.has_rounded_numbers:
            self.refuse(column, _are_rounded(seconds), f"{_LOST_DIGITS}, or the workbook itself")
        return seconds

    def blank_rows(self, rows: pd.DataFrame) -> "pd.Series[bool]":
        """Return which rows hold only spaces, or the columns' units."""
        blank = pd.Series(True, rows.index)
        for _, column in sorted(rows.items(), key=lambda item: not pd.api.types.is_numeric_dtype(item[1])):
            if blank.any():
                text = column[blank].dropna().astype(str).str.strip(" \t\xa0()[]").str.lower()
                blank[text.index[~text.isin(["", "-", "s", "ms", "m", "dbm"])]] = False
        return blank

    def names(self, column: "pd.Series[Any]") -> "pd.Series[Any]":
        """Return the names as categories, each cleaned just once."""
        column = column.astype("category")
        cleaned = [from_cell(str(name).strip()) or None for name in column.cat.categories]
        for code, name in enumerate(cleaned):
            if name and (fault := _LOST_DIGITS if _ROUNDED.fullmatch(name) else name_fault(name)):
                self.refuse(column, column.cat.codes == code, fault)
        return recode(column, cleaned)

    def parse_numbers(self, column: "pd.Series[Any]") -> tuple["pd.Series[float]", "pd.Series[bool]"]:
        """Return the numbers, and which cells hold something else."""
        if pd.api.types.is_numeric_dtype(column):
            return column.astype(float), pd.Series(False, column.index)
        codes, text = _distinct(column)
        text = text.str.lower().str.replace("\N{MINUS SIGN}", "-").str.replace(r"\s*(dbm|m|s)$", "", regex=True)
        if self.delimiter == ",":
            doubtful = pd.Series(text.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").to_numpy(bool)[codes], column.index)
            self.refuse(column, doubtful, "may have a decimal comma or a thousands comma: use a decimal point")
        text = text.str.replace(",", ".")
        readable = text.str.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?").to_numpy(bool)
        numbers = text.where(readable, "nan").to_numpy(object).astype(float)
        unread = ~readable & ~text.isin(NO_VALUE).to_numpy()
        return pd.Series(numbers[codes], column.index, name=column.name), pd.Series(unread[codes], column.index)


def recode(column: "pd.Series[Any]", new_names: list[str | None] | list[str]) -> "pd.Series[Any]":
    """Give each category a new name, or None. Those that share one merge."""
    codes, names = pd.factorize(np.array([*new_names, None], object), sort=True)
    merged = pd.Categorical.from_codes(codes.astype(np.int32)[column.cat.codes], pd.Index(names, dtype=object))
    return pd.Series(merged, column.index, name=column.name)


def merge_spellings(column: "pd.Series[Any]", known: Sequence[str] = ()) -> "pd.Series[Any]":
    """Spell Kitchen and kitchen one way: as in `known`, or else as most rows do."""
    column, names = column.astype("category"), Names(known)
    counts = column.value_counts(sort=False)
    commonest = {loose_key(name): name for name in sorted(counts.index, key=lambda name: (-counts[name], name))[::-1]}
    return recode(
        column, [known[i] if (i := names.index(name)) >= 0 else commonest[loose_key(name)] for name in counts.index]
    )


def _are_rounded(seconds: "pd.Series[float]") -> "pd.Series[bool]":
    """Mark the times that were rounded. One that is round by chance has exact ones beside it."""
    is_round = (seconds >= EPOCH_SECONDS[0]) & (seconds % 10 == 0)
    exact = np.sort(seconds[~is_round].to_numpy())
    is_alone: Array = np.searchsorted(exact, seconds - 60) == np.searchsorted(exact, seconds + 60)
    return is_round & is_alone


def _distinct(column: "pd.Series[Any]") -> tuple[Array, "pd.Series[str]"]:
    """Return each cell's place among the column's distinct texts, and those. Text is slow, and most cells repeat."""
    codes, values = pd.factorize(column.astype(object), use_na_sentinel=False)
    return codes, pd.Series(values).astype("string").fillna("").str.strip()


def _seconds(moments: "pd.Series[Any]") -> "pd.Series[float]":
    seconds: pd.Series[float] = (moments - pd.Timestamp(0, tz="UTC")) // pd.Timedelta(microseconds=1) / 1e6
    return seconds
