"""Work out what each column of a table of scans holds."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import pandas as pd

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.site.cells import Cells
from rayfix.site.long_tables import long_roles, naming_titles
from rayfix.site.names import Names
from rayfix.site.titles import ROOM_TITLES, TITLES, is_other_measure, radio_rank, title_key
from rayfix.text import counted

NOT_HEARD = (100.0, -200.0, 0.0)
MARKER_AT_MOST_DBM = -100
MARKER_REACH_DB = 5
TYPICAL_DBM = -20
_TIME_OF_DAY = r"\d\d:\d\d:\d\d.*"
_MOMENT = rf"\d{{4}}-\d\d-\d\d[T ]{_TIME_OF_DAY}|1\d{{9}}(\d{{3}})*([.,]\d*)?"
"""ISO 8601, or a Unix time in any unit."""


@dataclass(frozen=True)
class ColumnChoices:
    """What the user says of the columns. `anchors` and `ignore` hold titles, or patterns such as WAP*."""

    roles: dict[str, str] = field(default_factory=dict)
    anchors: Sequence[str] = ()
    ignore: Sequence[str] = ()
    not_heard: Sequence[float] = ()


@dataclass(frozen=True)
class Layout:
    roles: dict[str, str]
    anchor_titles: list[str]
    """A wide table's column for each anchor, or the columns that name a long table's."""
    ignored: dict[str, str]
    """Each title, and why."""
    not_heard: tuple[float, ...]

    @property
    def is_long(self) -> bool:
        return "rssi" in self.roles

    @property
    def rssi_titles(self) -> list[str]:
        return [self.roles["rssi"]] if self.is_long else self.anchor_titles

    def describe(self) -> list[str]:
        anchors = self.anchor_titles
        shown = ", ".join(anchors if len(anchors) <= 60 else [*anchors[:30], "...", *anchors[-30:]])
        unused: dict[str, list[str]] = {}
        for title, reason in self.ignored.items():
            unused.setdefault(reason, []).append(title)
        return [
            *(f"{title}: {role}" for role, title in self.roles.items() if role != "anchor"),
            f"{shown}: anchor" if self.is_long else f"{shown}: {counted(len(anchors), 'anchor')}",
            *(f"{', '.join(titles)[:300]}: ignored, {reason}" for reason, titles in unused.items()),
            "not heard: blank, " + ", ".join(f"{value:g}" for value in self.not_heard),
        ]


def read_layout(table: pd.DataFrame, cells: Cells, choices: ColumnChoices, anchors: Sequence[str] = ()) -> Layout:
    """Give each column its role. With a site's `anchors`, no places are needed, and other anchors are ignored."""
    titles, names = list(table.columns), Names(anchors)
    ignored = dict.fromkeys(_matching(titles, choices.ignore, cells), "as asked")
    asked = _matching(titles, choices.anchors, cells) or [title for title in titles if names.index(title) >= 0]
    free = [title for title in titles if title not in ignored and title not in asked]
    roles = {role: _matching(free, [title], cells)[0] for role, title in choices.roles.items()}
    roles |= _usual_roles(table[free], cells, roles)
    if not anchors and (("x" in roles) != ("y" in roles) or not {"x", "zone"} & set(roles)):
        raise RayfixError(
            f"{cells.origin}: can't tell which columns say where each scan was taken: name them with --x and --y, "
            f"or --zone. The columns are {', '.join(titles)[:300]}"
        )
    if "building" in roles and table[roles["building"]].nunique() < 2:
        ignored[roles.pop("building")] = "one building"
    rest = [title for title in free if title not in ignored and title not in roles.values()]
    columns = {title: cells.parse_numbers(table[title]) for title in asked or rest if title not in ignored}
    known_markers = (*NOT_HEARD, *choices.not_heard)
    markers = find_markers([numbers for numbers, _ in columns.values()], known_markers)
    if asked:
        unused = dict.fromkeys(rest, "no anchor of the site" if anchors else "not among --anchors")
    else:
        unused = {title: why for title, column in columns.items() if (why := _why_not_rssi(*column, markers))}
        unused |= {title: "not RSSI" for title in columns if is_other_measure(title)}
    signals = sorted(set(columns) - set(unused), key=natural_order)
    heard = [title for title in signals if ((columns[title][0] < 0) & ~columns[title][0].isin(markers)).any()]
    if not asked and (long := long_roles(table, cells, roles, rest, heard, names)):
        named_by = naming_titles(table, long["anchor"])
        unused = {title: "not needed" for title in (*rest, *roles.values()) if title not in (*long.values(), *named_by)}
        return Layout(
            long, named_by, ignored | unused, find_markers([cells.numbers(table[long["rssi"]])], known_markers)
        )
    if not heard:
        raise RayfixError(
            f"{cells.origin}: no column holds RSSI, which is in dBm and negative: "
            "if the values lack their minus sign, add it" + "; else name the columns with --anchors" * (not anchors)
        )
    if "tag" not in roles and (radios := [title for title in unused if radio_rank(title) == 1]):
        roles["tag"] = radios[0]
        del unused[radios[0]]
    return Layout(roles, signals, ignored | unused, markers)


def find_markers(columns: list["pd.Series[float]"], known: tuple[float, ...]) -> tuple[float, ...]:
    """Add the weak value, such as -105, that a table writes for "not heard". Real readings have no such spike."""
    weak = [column[column <= MARKER_AT_MOST_DBM + MARKER_REACH_DB] for column in columns]
    counts = pd.concat([pd.Series(dtype=float), *weak]).value_counts().drop(list(known), errors="ignore")
    for value, count in counts[counts.index <= MARKER_AT_MOST_DBM].head(1).items():
        if count > max(1, counts[abs(counts.index - value) <= MARKER_REACH_DB].sum() - count):
            return (*known, cast(float, value))
    return known


def _usual_roles(table: pd.DataFrame, cells: Cells, given: dict[str, str]) -> dict[str, str]:
    """Add the roles that the titles tell. A time is also known by its values."""
    free = {title_key(title): title for title in reversed(table.columns) if title not in given.values()}
    if "level" in free and cells.parse_numbers(table[free["level"]])[0].median() <= TYPICAL_DBM:
        del free["level"]  # Android's word for RSSI
    roles = dict(given)
    for role, usual in TITLES.items():
        candidates = (*usual, *ROOM_TITLES) if role == "zone" and "x" not in roles else usual
        if role not in roles and (found := [free[key] for key in candidates if key in free]):
            roles[role] = found[0]
    if "time" not in roles:
        untitled = (title for title in table.columns if title not in roles.values() and radio_rank(title) is None)
        if title := next((title for title in untitled if _all_like(table[title], _MOMENT)), None):
            roles["time"] = title
    elif "date" in free and _all_like(table[roles["time"]], _TIME_OF_DAY):
        roles["date"] = free["date"]
    return roles


def _all_like(column: pd.Series, pattern: str) -> bool:
    """Whether the column's first cells all fit the pattern."""
    return all(re.fullmatch(pattern, str(cell).strip()) for cell in column.iloc[:20])


def _why_not_rssi(numbers: "pd.Series[float]", unread: "pd.Series[bool]", markers: tuple[float, ...]) -> str | None:
    heard = numbers[~numbers.isin(markers)].dropna()
    if unread.sum() > numbers.notna().sum():
        return "not numbers"
    if heard.empty:
        return "all zeros" if (numbers == 0).all() else None
    if not limits.WEAKEST_DBM <= heard.median() <= TYPICAL_DBM:
        return f"not RSSI (its values run from {numbers.min():g} to {numbers.max():g})"
    return None


def _matching(titles: list[str], patterns: Sequence[str], cells: Cells) -> list[str]:
    found = []
    for pattern in patterns:
        wanted = pattern.strip().lower()
        matches = [title for title in titles if title.lower() == wanted or fnmatch.fnmatchcase(title.lower(), wanted)]
        if not matches:
            raise RayfixError(f"{cells.origin} has no column {pattern!r}: it has {', '.join(titles)[:300]}")
        found += matches
    return found


def natural_order(title: str) -> tuple[str, str]:
    """Put WAP2 before WAP10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), title.casefold()), title
