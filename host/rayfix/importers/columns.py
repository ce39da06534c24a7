"""Work out what each column of a wide table holds."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import pandas as pd

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.site.cells import Cells
from rayfix.site.csv_file import column_key

TITLES = {
    "x": ("x", "posx", "xpos", "xcoord", "coordx", "locationx", "ecoord", "easting", "longitude", "lon"),
    "y": ("y", "posy", "ypos", "ycoord", "coordy", "locationy", "ncoord", "northing", "latitude", "lat"),
    "floor": ("floor", "floorid", "level", "storey"),
    "building": ("building", "buildingid"),
    "zone": ("zone", "room", "roomid"),
    "time": ("time", "timestamp", "datetime"),
    "tag": ("tag", "tagid", "device", "deviceid", "phone", "phoneid"),
}
"""The titles that are taken for each role without being told, likeliest first."""
ROOM_TITLES = ("location", "label", "place")
"""These name a room only in a table that has no coordinates."""
NOT_HEARD = (100.0, -200.0, 0.0)
MARKER_AT_MOST_DBM = -100
MARKER_REACH_DB = 5
TYPICAL_DBM = -20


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
    anchors: list[str]
    ignored: dict[str, str]
    """Each title, and why."""
    not_heard: tuple[float, ...]

    def describe(self) -> list[str]:
        shown = self.anchors if len(self.anchors) <= 60 else [*self.anchors[:30], "...", *self.anchors[-30:]]
        return [
            *(f"{title}: {role}" for role, title in self.roles.items()),
            f"{', '.join(shown)}: {len(self.anchors)} anchors",
            *(f"{title}: ignored, {reason}" for title, reason in self.ignored.items()),
            "not heard: blank, " + ", ".join(f"{value:g}" for value in self.not_heard),
        ]


def header_fitness(titles: list[str], choices: ColumnChoices) -> float:
    """Rate a line as the header: by the titles that have a meaning, then by its words."""
    meaningful = {*ROOM_TITLES, *(title for titles in TITLES.values() for title in titles)}
    meaningful |= set(map(_key, choices.roles.values()))
    words = [title for title in titles if re.search(r"[^\W\d]", title)]
    return sum(_key(title) in meaningful for title in titles) + len(words) / (len(words) + 1)


def read_layout(table: pd.DataFrame, cells: Cells, choices: ColumnChoices) -> Layout:
    titles = list(table.columns)
    ignored = dict.fromkeys(_matching(titles, choices.ignore, cells), "as asked")
    asked = _matching(titles, choices.anchors, cells)
    roles = _roles([title for title in titles if title not in ignored and title not in asked], cells, choices)
    if "building" in roles and table[roles["building"]].nunique() < 2:
        ignored[roles.pop("building")] = "one building"
    rest = [title for title in titles if title not in ignored and title not in roles.values()]
    ignored |= {title: "not among --anchors" for title in rest if asked and title not in asked}
    columns = {title: cells.parse_numbers(table[title]) for title in rest if title not in ignored}
    markers = find_markers([numbers for numbers, _ in columns.values()], (*NOT_HEARD, *choices.not_heard))
    if not asked:
        ignored |= {title: why for title, column in columns.items() if (why := _why_not_rssi(*column, markers))}
    anchors = sorted(set(columns) - set(ignored), key=_natural_order)
    if not any(((columns[title][0] < 0) & ~columns[title][0].isin(markers)).any() for title in anchors):
        raise RayfixError(
            f"{cells.origin}: no column holds RSSI, which is in dBm and negative: "
            "if the values lack their minus sign, add it; else name the columns with --anchors"
        )
    if len(anchors) > limits.ANCHORS:
        raise RayfixError(
            f"{cells.origin} has {len(anchors):,} anchors, and the limit is {limits.ANCHORS:,}: --ignore some"
        )
    return Layout(roles, anchors, ignored, markers)


def find_markers(columns: list["pd.Series[float]"], known: tuple[float, ...]) -> tuple[float, ...]:
    """Add the weak value, such as -105, that a table writes for "not heard". Real readings have no such spike."""
    weak = [column[column <= MARKER_AT_MOST_DBM + MARKER_REACH_DB] for column in columns]
    counts = pd.concat([pd.Series(dtype=float), *weak]).value_counts().drop(list(known), errors="ignore")
    for value, count in counts[counts.index <= MARKER_AT_MOST_DBM].head(1).items():
        if count > max(1, counts[abs(counts.index - value) <= MARKER_REACH_DB].sum() - count):
            return (*known, cast(float, value))
    return known


def _roles(titles: list[str], cells: Cells, choices: ColumnChoices) -> dict[str, str]:
    roles = {role: _matching(titles, [title], cells)[0] for role, title in choices.roles.items()}
    free = {_key(title): title for title in reversed(titles) if title not in roles.values()}
    for role, usual in TITLES.items():
        candidates = (*usual, *ROOM_TITLES) if role == "zone" and "x" not in roles else usual
        if role not in roles and (found := [free[key] for key in candidates if key in free]):
            roles[role] = found[0]
    if ("x" in roles) != ("y" in roles) or not {"x", "zone"} & set(roles):
        raise RayfixError(
            f"{cells.origin}: can't tell which columns say where each scan was taken: name them with --x and --y, "
            f"or --zone. The columns are {', '.join(titles)[:300]}"
        )
    return roles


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


def _key(title: str) -> str:
    return re.sub(r"[\W_]", "", column_key(title))


def _natural_order(title: str) -> tuple[str, str]:
    """Put WAP2 before WAP10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), title.casefold()), title
