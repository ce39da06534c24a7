"""Readings from unknown positions, for the tracker's map and the cascade's second network."""

from pathlib import Path

import numpy as np

from rayfix.errors import RayfixError
from rayfix.methods.history import Window
from rayfix.methods.visits import Visits
from rayfix.site.readings import read_readings
from rayfix.site.schema import Site
from rayfix.site.stream import Stream
from rayfix.site.survey import TRUTH_SUFFIX
from rayfix.site.tables import TableSource
from rayfix_codegen.ops.history import to_levels
from rayfix_codegen.storage import Array

MOST_ROWS = 3000


def read_visits(site: Site, source: TableSource) -> Visits:
    if isinstance(source, str | Path):
        _refuse_trial(Path(source))
    stream = Stream.of(read_readings(source, site.anchor_ids, site.tag_ids), site.period_ms)
    if not len(stream.rssi):
        raise RayfixError(
            f"{_name(source)}: no reading is from one of this site's anchors: check that they are of this site"
        )
    return Visits.of(stream, site.away_periods, linger=False)


def _name(source: TableSource) -> str:
    return str(source) if isinstance(source, str | Path) else "the unlabelled readings"


def read_unlabelled(site: Site, source: TableSource, window: Window, seed: int) -> Array:
    """Return the histories of randomly chosen periods in which one of the window's anchors heard a tag."""
    visits = read_visits(site, source)
    if not np.isin(visits.reading_anchor, window.anchors).any():
        raise RayfixError(
            f"{_name(source)}: no reading is from an anchor with a position: check that they are of this site"
        )
    heard_rows = np.unique(visits.reading_row[np.isin(visits.reading_anchor, window.anchors)])
    rows = np.random.default_rng(seed).permutation(heard_rows)[:MOST_ROWS]
    visit_starts = visits.bounds[np.searchsorted(visits.bounds, rows, "right") - 1]
    history = np.zeros((len(rows), len(window.anchors), window.periods), np.uint8)
    for index, (start, row) in enumerate(zip(visit_starts, rows, strict=True)):
        newest_first = visits.heard(max(start, row + 1 - window.periods), row + 1)[::-1, window.anchors]
        history[index, :, : len(newest_first)] = to_levels(newest_first).T
    return history


def _refuse_trial(path: Path) -> None:
    for spelling in path, path.resolve():
        if (truth := spelling.with_name(spelling.stem + TRUTH_SUFFIX)).exists():
            raise RayfixError(
                f"{path} is a trial, since {truth.name} lies beside it, and training on a trial would flatter the "
                "result: give --unlabelled other readings, such as those from `rayfix export LOG --readings`"
            )
