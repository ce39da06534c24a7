"""Recognise a long table, which has a row for each anchor heard, and the columns that make it one."""

import re
from functools import partial

import pandas as pd

from rayfix.errors import RayfixError
from rayfix.site.cells import Cells
from rayfix.site.names import Names, is_mac
from rayfix.site.titles import BEACON_TITLES, PLACE_ROLES, RADIO_TITLES, RSSI_TITLES, radio_rank, title_key


def long_roles(
    table: pd.DataFrame, cells: Cells, given: dict[str, str], rest: list[str], signals: list[str], anchors: Names
) -> dict[str, str] | None:
    """Return all the table's roles, or None if it is wide.

    `rest` are the titles with no role yet, and `signals` those of them whose values look like RSSI.
    """
    titled = [title for key in RSSI_TITLES for title in rest if title_key(title) == key]
    rssi = given.get("rssi") or _rssi_title(titled, signals)
    others = [title for title in (*rest, given.get("tag")) if title and title != rssi and title not in signals]
    places = [title for role, title in given.items() if role in PLACE_ROLES]
    taking_turns = (title for title in others if _takes_turns(table, title, places))
    if not rssi:
        radios = (title for title in taking_turns if radio_rank(title) == 0)
        if radio := given.get("anchor") or next(radios, None):
            raise _wide_or_long(cells, radio, signals)
        _refuse_lists(cells, [title for title in rest if title not in signals and table[title].nunique() > 1])
        return None
    more_signals = set(signals) - {rssi, *titled}
    anchor = given.get("anchor") or _listing_title(table, others, anchors)
    if not anchor:
        anchor = _anchor_title(table, others)
        if anchor and radio_rank(anchor) != 0 and len(more_signals) > 1:
            raise _wide_or_long(cells, anchor, signals)
    if not anchor:
        if more_signals and (radio := next(taking_turns, None)):
            raise _wide_or_long(cells, radio, signals)
        if more_signals or not any(table[title].nunique() > 1 for title in others):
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
    """Return the one column of RSSI. If no values look right a title will do, so that their fault gets named."""
    found = [title for title in titled if title in signals or not signals]
    return found[0] if found else signals[0] if len(signals) == 1 else None


def _listing_title(table: pd.DataFrame, titles: list[str], anchors: Names) -> str | None:
    """Return the column that holds the site's anchors."""
    found = [title for title in titles if any(anchors.index(str(name)) >= 0 for name in table[title].unique()[:1000])]
    return min(found, key=partial(_unlikeliness, table), default=None)


def _anchor_title(table: pd.DataFrame, titles: list[str]) -> str | None:
    """Return the column that is likeliest to name the anchors."""
    found = [title for title in titles if _rank(table[title]) < len(RADIO_TITLES) and table[title].nunique() > 1]
    return min(found, key=partial(_unlikeliness, table), default=None)


def _rank(column: pd.Series) -> int:
    """Return the title's place in RADIO_TITLES. Addresses under any other title rank as `mac` does."""
    if (rank := radio_rank(str(column.name))) is not None:
        return rank
    return 1 if all(is_mac(str(name)) for name in column.dropna().iloc[:20]) else len(RADIO_TITLES)


def _unlikeliness(table: pd.DataFrame, title: str) -> tuple[int, int]:
    return _rank(table[title]), -table[title].nunique()


def _takes_turns(table: pd.DataFrame, title: str, places: list[str]) -> bool:
    """Whether the column has a few values, and several at each place, as a long table's anchors do."""
    if not places or 2 * table[title].nunique() > len(table):
        return False
    return bool(table.groupby(places, observed=True, dropna=False)[title].nunique().median() > 1)


def _wide_or_long(cells: Cells, anchor: str, signals: list[str]) -> RayfixError:
    return RayfixError(
        f"{cells.origin}: if {anchor} names each row's anchor, give --anchor {anchor!r}, and its RSSI's column with "
        f"--rssi. If each anchor has a column of its own, name those with --anchors. In dBm: {', '.join(signals)[:300]}"
    )


def _tag_title(table: pd.DataFrame, titles: list[str], anchor: str) -> str | None:
    """Return another radio's column, unless it only says more about the anchor."""
    per_anchor = table.groupby(anchor, observed=True)
    radios = (title for title in titles if radio_rank(title) == 1 and title not in naming_titles(table, anchor))
    tags = (title for title in radios if table[title].nunique() == 1 or per_anchor[title].nunique().median() > 1)
    return next(tags, None)


def _refuse_lists(cells: Cells, unused: list[str]) -> None:
    """Refuse mac1, rssi1, mac2, rssi2, where a column of RSSI belongs to no one anchor."""
    numbered = [title for title in unused if re.search(r"\d", title) and radio_rank(re.sub(r"\d", "", title)) in (0, 1)]
    if len(numbered) > 1 and all(re.search("mac|id|addr", title_key(title)) for title in numbered):
        raise RayfixError(
            f"{cells.origin}: {', '.join(numbered[:2])} name other anchors from row to row: "
            "give each anchor a column of its own, or each reading a row"
        )
