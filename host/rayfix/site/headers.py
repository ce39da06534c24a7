"""Find a table's header below any title, and the later headers of files that were joined end to end."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rayfix import limits
from rayfix.site.names import loose_key

DELIMITERS = ",;\t|"
TITLE_LINES = 50
HEADER_WORDS = 3
_UNIT = re.compile(r"[ _]*[(\[_](s|dbm|m)[)\]]?$")
_NUMBER = r"\d[\d.,]*(e[+-]?\d+)? ?(dbm|m|s)?"
_NEGATIVE = re.compile(rf"[-\N{{MINUS SIGN}}]{_NUMBER}", re.IGNORECASE)
_VALUE = re.compile(rf"[-+\N{{MINUS SIGN}}]?{_NUMBER}|\d{{4}}-\d\d-\d\d.*", re.IGNORECASE)

Fitness = Callable[[list[str]], float]
"""Rates a line's cells as the header. A title that has a meaning is worth at least 1."""


def column_key(title: str) -> str:
    """Read " RSSI (dBm)" as "rssi"."""
    return _UNIT.sub("", title.strip('\ufeff "#').strip().lower())


def joining_key(title: str) -> str:
    """Titles with the same key are one column in files that were joined."""
    return loose_key(column_key(title))


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    titles: tuple[str, ...]

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(joining_key, self.titles))

    @property
    def holds_rssi(self) -> bool:
        """Whether it is really a row of data: no column is called -60."""
        return any(_NEGATIVE.fullmatch(title.partition(" ")[0]) for title in self.titles)

    def repeats(self, other: "Header") -> bool:
        """Whether this line names some of the other's columns, and holds no time or number of its own."""
        shared = set(self.keys).intersection(other.keys) - {""}
        values = {key for title, key in zip(self.titles, self.keys, strict=True) if _VALUE.fullmatch(title)}
        words = {key for key in other.keys if key and not _VALUE.fullmatch(key)}
        if words <= shared and any(map(str.isdigit, other.keys)):  # its anchors have numbers, and may be other ones
            values = {key for key in values if not key.isdigit()}
        is_all_titles = all(self.keys) and len(set(self.keys)) == len(self.keys) > 1
        return values <= shared and bool(shared & words) and (len(shared) > 1 or is_all_titles)


def splits(number: int, line: str) -> Iterator[Header]:
    """Give the line as each delimiter would split it."""
    for delimiter in DELIMITERS if len(line) <= limits.LINE_CHARACTERS else ():
        for cells in csv.reader([line.lstrip("\ufeff")], delimiter=delimiter, skipinitialspace=True):
            if any(cells):
                yield Header(number, delimiter, tuple(cell.strip() for cell in cells))


def first_header(lines: Sequence[str], fitness: Fitness) -> Header | None:
    """Return the line, split by the delimiter, that `fitness` rates highest, or an earlier header like it."""
    candidates = [split for number, line in enumerate(lines, 1) for split in splits(number, line)]
    if not candidates:
        return None
    best = max(candidates, key=lambda split: (fitness(list(split.titles)), -split.line, len(split.titles)))
    above = [split for split in candidates if split.line < best.line]
    for earlier in (split for split in above if split.repeats(best)):
        if any(_is_row_of(earlier, split) for split in above if split.line > earlier.line):
            return earlier
    return best


def row_above(header: Header, lines: Sequence[str]) -> int | None:
    """Return the first line above the header that is a row of readings, and no title."""
    above = (split for number, line in enumerate(lines[: header.line - 1], 1) for split in splits(number, line))
    rows = (split for split in above if split.holds_rssi and _is_row_of(header, split))
    return next((row.line for row in rows), None)


def rarest_words(header: Header, lines: Sequence[str], fitness: Fitness) -> list[str]:
    """Return titles that few rows hold. A later header may lack some, and only lines that hold one need splitting."""
    text = "".join(lines[header.line :]).lower()
    words = {column_key(title): fitness([title]) >= 1 for title in header.titles if column_key(title)}
    counts = {word: text.count(word) for word in words}
    best = sorted(words, key=lambda word: (not words[word], counts[word]))[:HEADER_WORDS]
    return [word for word in best if counts[word] <= counts[best[0]] + 1]


def column_places(headers: Sequence[Header]) -> tuple[list[str], list[list[int]]]:
    """Return every title, the first header's first, and where each header's columns are among them."""
    titles: list[str] = []
    by_key: dict[str, list[int]] = {}
    places = []
    for header in headers:
        own: dict[int, None] = {}
        for title, key in zip(header.titles, header.keys, strict=True):
            free = [place for place in by_key.setdefault(key, []) if place not in own]
            place = min(free, key=lambda place: titles[place] != title, default=len(titles))
            if not free:
                by_key[key].append(place)
                titles.append(title)
            own[place] = None
        places.append(list(own))
    return titles, places


def _is_row_of(header: Header, split: Header) -> bool:
    cells, titles = (sum(map(bool, line.titles)) for line in (split, header))
    is_full = split.delimiter == header.delimiter and len(split.titles) >= titles and cells > min(2, titles - 1)
    return is_full and any(map(_VALUE.fullmatch, split.titles))
