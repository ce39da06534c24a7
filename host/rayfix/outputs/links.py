"""Keep a site's links.csv up to date with what its anchors hear of each other, and of fixed tags."""

import logging
import time
from collections import defaultdict, deque
from statistics import median
from typing import TYPE_CHECKING

from rayfix import limits
from rayfix.enrolment.readers import Readers
from rayfix.errors import RayfixError
from rayfix.live.interfaces import Output
from rayfix.live.state import LiveState
from rayfix.records import Link, RadioNews, Reading, Record

if TYPE_CHECKING:
    from rayfix.site.schema import Site

logger = logging.getLogger(__name__)

ROUND_S = 30.0
ROUNDS = 21
"""A link's level is the median of this many rounds, so a passer-by can't move it, and a new board soon does."""
SAVED_ROUNDS = 3
"""What a level counts as when it is read back from the file."""
MOST_IN_ROUND = 31
MOST_PER_ANCHOR = 40
"""The strongest are kept."""
MOST_COUNTED = 1000

_Pair = tuple[str, str]


class LinksOutput(Output):
    """The file is rewritten only when the links differ enough to matter to a model."""

    name = "The record of links"

    def __init__(self, state: LiveState, site: "Site") -> None:
        self._state, self._site = state, site
        self._follow(site)
        self._round_end = 0.0
        self._heard: dict[_Pair, list[float]] = defaultdict(list)
        self._rounds: dict[_Pair, deque[float | None]] = {}
        self._counts: dict[_Pair, int] = defaultdict(int)
        self._firsts: dict[_Pair, float] = {}
        self._measured_on: Site | None = None

    def _follow(self, site: "Site") -> None:
        self._site, self._readers = site, Readers(site.anchor_ids)
        self._fixed = {tag.id for tag in site.tags if tag.x is not None}
        self._placed = {anchor.id for anchor in site.anchors if anchor.x is not None}
        self.takes_readings = bool(self._fixed)

    def write(self, records: list[Record]) -> None:
        if (site := self._state.site) and site is not self._site:
            self._end_round()
            self._follow(site)
        for record in records if self._state.replay_time is None else ():
            if isinstance(record, Reading) and record.tag in self._fixed:
                self._hear(Link(*record))
            elif isinstance(record, Link):
                self._hear(record)
            elif isinstance(record, RadioNews):
                for link in self._readers.links(record):
                    self._hear(link)
        if time.monotonic() >= self._round_end:
            self._end_round()

    def close(self) -> None:
        self._end_round()

    def _hear(self, link: Link) -> None:
        is_placed = link.anchor in self._placed and (link.sender in self._placed or link.sender in self._fixed)
        if not (is_placed and limits.WEAKEST_DBM <= link.rssi <= limits.STRONGEST_DBM):
            return
        if not self._heard:
            self._round_end = time.monotonic() + ROUND_S
        pair = link.sender, link.anchor
        self._counts[pair] = min(self._counts[pair] + link.readings, MOST_COUNTED)
        if len(levels := self._heard[pair]) < MOST_IN_ROUND:
            levels.append(link.rssi)

    def _end_round(self) -> None:
        heard, self._heard = self._heard, defaultdict(list)
        if not heard:
            return
        try:
            self._save(heard)
            self.error = None
        except (RayfixError, OSError) as error:
            if not self.error:
                logger.warning("The links aren't being saved: %s", error)
            self.error = f"The links aren't being saved: {error}."

    def _save(self, heard: dict[_Pair, list[float]]) -> None:
        from rayfix.site import links  # it loads pandas, which `monitor` starts without

        site, saved = self._site, links.read_links(self._site)
        if self._measured_on is None:
            for pair, level in saved.items():
                self._rounds[pair] = deque([level.dbm] * SAVED_ROUNDS, ROUNDS)
                self._firsts[pair] = level.first_dbm
                self._counts[pair] = min(self._counts[pair] + level.readings, MOST_COUNTED)
        elif self._measured_on is not site:
            self._rounds = {pair: self._rounds[pair] for pair in links.unmoved(self._measured_on, site, self._rounds)}
        self._firsts = {pair: dbm for pair, dbm in self._firsts.items() if pair in self._rounds}
        self._measured_on, listening = site, {anchor for _, anchor in heard}
        for pair in (pair for pair in {*self._rounds, *heard} if pair[1] in listening):
            self._rounds.setdefault(pair, deque(maxlen=ROUNDS)).append(median(heard[pair]) if pair in heard else None)
        levels = self._prune()
        now = {pair: links.Level(dbm, self._counts[pair], self._firsts.get(pair, dbm)) for pair, dbm in levels.items()}
        now = links.usable(site, now)
        self._firsts = {pair: level.first_dbm for pair, level in now.items()}
        if links.differ(saved, now):
            links.write_links(site, now)

    def _prune(self) -> dict[_Pair, float]:
        """Forget the links that have gone silent, and each anchor's weakest. Return the levels of the rest."""
        by_anchor = defaultdict(list)
        for pair, rounds in self._rounds.items():
            if levels := [dbm for dbm in rounds if dbm is not None]:
                by_anchor[pair[1]].append((median(levels), pair))
        kept = {pair: dbm for own in by_anchor.values() for dbm, pair in sorted(own)[-MOST_PER_ANCHOR:]}
        self._rounds = {pair: self._rounds[pair] for pair in kept}
        self._counts = defaultdict(int, {pair: self._counts[pair] for pair in kept})
        return kept
