"""Read other people's tables of scans: wide, with a column for each anchor, or long, with a row for each one heard."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.site.cells import Cells, merge_spellings
from rayfix.site.columns import TYPICAL_DBM, ColumnChoices, Layout, read_layout
from rayfix.site.headers import joining_key
from rayfix.site.names import mac_key
from rayfix.site.tables import RawTable
from rayfix.site.titles import PLACE_ROLES, RSSI_TITLES, TIME_UNITS, TITLES, header_fitness, title_key
from rayfix.text import counted, from_cell, name_fault
from rayfix_codegen.storage import Array

logger = logging.getLogger(__name__)

UNTIMED_S = 0.5
"""Lone scans are different tags at one moment, so each gets one fix and none sees another."""


@dataclass(frozen=True)
class Scans:
    rows: pd.DataFrame
    """Indexed by line, under the table's own titles."""
    cells: Cells
    layout: Layout

    def column(self, role: str) -> pd.Series | None:
        return self.rows.get(self.layout.roles.get(role))

    def track_moments(self, places: pd.DataFrame) -> pd.DataFrame | str:
        """Return each row's time and tag, or the reason that the rows aren't tracks."""
        times, tags = self.column("time"), self.column("tag")
        if times is None:
            return f"{self.cells.origin} has no times"
        if (dates := self.column("date")) is not None:  # a workbook's dates end in 00:00:00
            times = (dates.astype("string").str.split().str[0] + " " + times.astype("string")).rename(str(times.name))
        try:
            moments = pd.DataFrame({"time": self.cells.times(times, TIME_UNITS.get(title_key(str(times.name)), 1))})
            moments["tag"] = "tag" if tags is None else self.cells.names(tags)
            for name in moments:
                self.cells.require(moments[name])
        except RayfixError as error:
            raise RayfixError(f"{error}. Or leave the times out, with --lone-scans") from error
        placed = pd.concat([moments, places], axis=1, ignore_index=True)
        if len(moments.drop_duplicates()) < len(placed.drop_duplicates()):
            return f"some rows of {self.cells.origin} share a time but not a place"
        return moments

    def lone_moments(self, places: pd.DataFrame) -> pd.DataFrame:
        """Return each row's time and tag, with each scan as a tag of its own."""
        numbers = self._scan_numbers(places) if self.layout.is_long else np.arange(len(self.rows))
        count = numbers.max() + 1
        tags = pd.Index([f"scan-{number:0{len(str(count))}}" for number in range(1, count + 1)], dtype=object)
        return pd.DataFrame({"time": UNTIMED_S, "tag": pd.Categorical.from_codes(numbers, tags)}, self.rows.index)

    def readings(self, labels: pd.DataFrame) -> pd.DataFrame:
        """Return a row for each anchor heard: its row of `labels`, then anchor and rssi."""
        titles = self.layout.rssi_titles
        if not titles:
            raise RayfixError(f"{self.cells.origin} has none of the site's anchors: check that it is from this site")
        values = np.column_stack([self.cells.numbers(self.rows[title]) for title in titles])
        row, column = np.nonzero(~np.isnan(values) & ~np.isin(values, self.layout.not_heard))
        anchors = (
            self.anchors.array[row] if self.layout.is_long else pd.Categorical.from_codes(column, pd.Index(titles))
        )
        rows = labels.iloc[row].assign(anchor=anchors, rssi=values[row, column]).astype({"tag": "category"})
        if self.layout.is_long:
            self.cells.require(rows["anchor"].rename(self.layout.roles["anchor"]))
        return rows

    @cached_property
    def anchors(self) -> pd.Series:
        """Each row's anchor, in a long table."""
        *prefixes, names = (self.cells.names(self.rows[title]) for title in self.layout.anchor_titles)
        for prefix in reversed(prefixes):
            names = prefix.astype("string") + "-" + names.astype("string")
        return merge_spellings(names)

    def _scan_numbers(self, places: pd.DataFrame) -> Array:
        """Return each row's scan, in a long table. A scan's rows share their labels, and name no anchor twice."""
        labels = {role: column for role in ("tag", "scan", "time") if (column := self.column(role)) is not None}
        if "time" in labels and ("scan" in labels or labels["time"].duplicated().mean() < 1 / 3):
            del labels["time"]  # each row has a time of its own
        keys = places.assign(**{f"{role} label": column for role, column in labels.items()}, every=0)
        group = keys.groupby(list(keys), dropna=False, observed=True, sort=False).ngroup().to_numpy()
        rounds = _rounds(group, self.anchors.cat.codes.to_numpy())
        numbers: Array = pd.factorize(group * len(group) + rounds)[0]
        return numbers


def titled_rows(table: RawTable, choices: ColumnChoices) -> pd.DataFrame:
    """Return the rows of the columns that have a title."""
    titles = [from_cell(title) for title in table.titles]
    for title in filter(None, titles):
        if fault := name_fault(title):
            raise RayfixError(f"{table.where}: the title {title[:40]!r} {fault}: rename the column")
    if repeated := [title for title, uses in Counter(map(mac_key, titles)).items() if title and uses > 1]:
        raise RayfixError(f"{table.where}: two columns are called {repeated[0]!r}: rename or remove one")
    if len(titles) > 2 * limits.ANCHORS:
        raise RayfixError(
            f"{table.where}: {len(titles):,} columns, and the limit is {limits.ANCHORS:,} anchors: drop some"
        )
    _refuse_synonyms(table)
    named = [place for place, title in enumerate(titles) if header_fitness([title], choices.roles.values()) >= 1]
    rows = pd.concat(list(table.chunks(named)) or [pd.DataFrame(columns=range(len(titles)))]).set_axis(titles, axis=1)
    for place in (place for place, title in enumerate(titles) if not title):
        if table.cells.parse_numbers(rows.iloc[:, place])[0].between(limits.WEAKEST_DBM, TYPICAL_DBM).any():
            raise RayfixError(f"{table.where}: column {place + 1} seems to hold RSSI, but has no title: give it one")
    rows = rows.loc[:, [bool(title) for title in titles]]
    rows = rows[~table.cells.blank_rows(rows)]
    if rows.empty:
        raise RayfixError(f"{table.cells.origin} has no rows below its header")
    return rows


def _refuse_synonyms(table: RawTable) -> None:
    """In joined files, `room` and `zone` would be two columns, each blank in the other's part."""
    keys = {title: title_key(title) for title in set().union(*table.headers.values())}
    for usual in (*TITLES.values(), RSSI_TITLES):
        synonyms, first = {title for title, key in keys.items() if key in usual}, list[str]()
        for where, titles in table.headers.items():
            own = [title for title in titles if title in synonyms]
            first = first or own
            if own and set(map(joining_key, own)).isdisjoint(map(joining_key, first)):
                raise RayfixError(f"{where}: this header has {own[0]!r} for an earlier one's {first[0]!r}: use one")


def readings_of_scans(table: RawTable, anchors: Sequence[str], lone: bool) -> pd.DataFrame:
    """Return time, tag, anchor and rssi, from a table of scans by the given anchors."""
    rows = titled_rows(table, ColumnChoices())
    scans = Scans(rows, table.cells, read_layout(rows, table.cells, ColumnChoices(), anchors))
    places = rows[[title for role, title in scans.layout.roles.items() if role in PLACE_ROLES]]
    moments = "--lone-scans was given" if lone else scans.track_moments(places)
    reason = moments if isinstance(moments, str) else None
    moments = scans.lone_moments(places) if isinstance(moments, str) else moments
    tell_reading(scans, moments, reason)
    return scans.readings(moments)


def tell_reading(scans: Scans, moments: pd.DataFrame, lone_because: str | None) -> None:
    """Log what each column and row was taken for."""
    count = moments["tag"].nunique()
    rows = (
        f"{counted(count, 'lone scan')}, since {lone_because}" if lone_because else f"tracks of {counted(count, 'tag')}"
    )
    logger.info("%s was read so:\n  %s", scans.cells.origin, "\n  ".join([*scans.layout.describe(), f"rows: {rows}"]))


def _rounds(groups: Array, anchors: Array) -> Array:
    """Number the rounds of each group's rows. A new one starts when an anchor comes again."""
    rows = pd.DataFrame({"group": groups, "anchor": anchors})
    nth = rows.groupby(["group", "anchor"]).cumcount()
    if (rows.groupby("group")["anchor"].shift() == rows["anchor"])[nth > 0].all():
        return nth.to_numpy()  # the log was sorted by anchor, so each one's nth reading goes with the others' nth
    rounds: Counter[int] = Counter()
    latest: dict[tuple[int, int], int] = {}
    numbers = []
    for key in zip(groups.tolist(), anchors.tolist(), strict=True):
        rounds[key[0]] += latest.get(key) == rounds[key[0]]
        latest[key] = rounds[key[0]]
        numbers.append(latest[key])
    return np.array(numbers)
