"""Recognise a long table, which has a row for each anchor heard, and the columns that make it one."""

import re

import pandas as pd

from rayfix.errors import RayfixError
from rayfix.site.cells import Cells
from rayfix.site.names import Names
from rayfix.site.titles import BEACON_TITLES, POWER_TITLES, RADIO_TITLES, RSSI_TITLES, radio_rank, title_key


def long_roles(
    table: pd.DataFrame, cells: Cells, given: dict[str, str], rest: list[str], signals: list[str], anchors: Names
) -> dict[str, str] | None:
    """Return all the table's roles, or None if it is wide.

    `rest` are the titles with no role yet, and `signals` those of them whose values look like RSSI.
    """
    signals = [title for title in signals if title_key(title) not in POWER_TITLES]
    titled = [title for key in RSSI_TITLES for title in rest if title_key(title) == key]
    if not (rssi := given.get("rssi") or _rssi_title(titled, signals)):
        if "anchor" in given:
            raise RayfixError(f"{cells.origin}: can't tell which column holds the RSSI: name it with --rssi")
        _refuse_lists(cells, [title for title in rest if title not in signals and table[title].nunique() > 1])
        return None
    others = [title for title in (*rest, given.get("tag")) if title and title != rssi and title not in signals]
    if not (anchor := given.get("anchor") or _anchor_title(table, others, anchors)):
        if set(signals) - {rssi, *titled} or not any(table[title].nunique() > 1 for title in others):
            return None
        raise RayfixError(
            f"{cells.origin} has one column of RSSI, so another must name each row's anchor: say which with --anchor. "
            f"If it really is one anchor's, give --anchors {rssi}. The columns are {', '.join(table.columns)[:300]}"
        )
    roles = {role: title for role, title in given.items() if title != anchor} | {"anchor": anchor, "rssi": rssi}
    if tag := _tag_title(table, others, anchor):
        roles.setdefault("tag", tag)
    return roles


def naming_titles(table: pd.DataFrame, anchor: str) -> list[str]:
    """Return the columns that together name the anchor."""
    parts = [title for key in BEACON_TITLES for title in table.columns if title_key(title) == key]
    return [title for title in parts if title == anchor or table[title].nunique() > 1] if anchor in parts else [anchor]


def _rssi_title(titled: list[str], signals: list[str]) -> str | None:
    """A title alone will do where no values look right, so that what is wrong with them gets said."""
    found = [title for title in titled if title in signals or not signals]
    return found[0] if found else signals[0] if len(signals) == 1 else None


def _anchor_title(table: pd.DataFrame, titles: list[str], anchors: Names) -> str | None:
    """Prefer a column that holds the site's anchors, then the likeliest title, then the most distinct names."""
    listed = [title for title in titles if any(anchors.index(str(name)) >= 0 for name in table[title].unique()[:1000])]
    ranks = {title: rank for title in titles if (rank := radio_rank(title)) is not None}
    found = listed or [title for title in ranks if table[title].nunique() > 1]
    return min(found, key=lambda title: (ranks.get(title, len(RADIO_TITLES)), -table[title].nunique()), default=None)


def _tag_title(table: pd.DataFrame, titles: list[str], anchor: str) -> str | None:
    """Another radio's column is the tag, unless it only says more about the anchor."""
    per_anchor = table.groupby(anchor, observed=True)
    radios = (title for title in titles if radio_rank(title) == 1 and title not in naming_titles(table, anchor))
    tags = (title for title in radios if table[title].nunique() == 1 or per_anchor[title].nunique().median() > 1)
    return next(tags, None)


def _refuse_lists(cells: Cells, unused: list[str]) -> None:
    """In mac1, rssi1, mac2, rssi2, a column of RSSI is no one anchor's."""
    numbered = [title for title in unused if re.search(r"\d", title) and radio_rank(re.sub(r"\d", "", title)) in (0, 1)]
    if len(numbered) > 1 and all(re.search("mac|id|addr", title_key(title)) for title in numbered):
        raise RayfixError(
            f"{cells.origin}: {', '.join(numbered[:2])} name other anchors from row to row: "
            "give each anchor a column of its own, or each reading a row"
        )
