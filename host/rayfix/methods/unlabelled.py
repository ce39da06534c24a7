"""Readings from unknown positions, for the tracker's map and the cascade's second network."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rayfix.errors import RayfixError
from rayfix.log.database import is_log
from rayfix.log.sampling import sample_readings
from rayfix.methods.visits import Visits
from rayfix.site.links import Links, split_links
from rayfix.site.readers import since_moves
from rayfix.site.readings import read_readings
from rayfix.site.schema import Site
from rayfix.site.stream import Stream
from rayfix.site.survey import TRUTH_SUFFIX
from rayfix.site.tables import TableSource


@dataclass(frozen=True, eq=False)
class Unlabelled:
    links: Links
    rows: pd.DataFrame
    """Of the tags that move."""

    @classmethod
    def read(cls, site: Site, source: TableSource) -> "Unlabelled":
        links, rows = split_links(site, read_readings(_readings(source), site.anchor_ids, site.tag_ids))
        return cls(links, since_moves(site, rows))

    @property
    def has_only_links(self) -> bool:
        return bool(self.links) and bool(self.rows["tag"].isna().all())


def read_visits(site: Site, source: TableSource | Unlabelled) -> Visits:
    rows = source.rows if isinstance(source, Unlabelled) else Unlabelled.read(site, source).rows
    stream = Stream.of(rows, site.period_ms)
    if not len(stream.rssi):
        raise RayfixError(
            f"{name_of(source)}: no reading is from one of this site's anchors: check that they are of this site"
        )
    return Visits.of(stream, site.away_periods, linger=False)


def _readings(source: TableSource) -> TableSource:
    if not isinstance(source, str | Path):
        return source
    _refuse_trial(path := Path(source))
    if not (path.is_file() and is_log(path)):
        return source
    if (readings := sample_readings(path))["tag"].isna().all():
        raise RayfixError(f"{path} holds no raw readings: log some with `rayfix monitor --log` or `rayfix serve`")
    return readings


def name_of(source: object) -> str:
    return str(source) if isinstance(source, str | Path) else "the unlabelled readings"


def _refuse_trial(path: Path) -> None:
    for spelling in path, path.resolve():
        if (truth := spelling.with_name(spelling.stem + TRUTH_SUFFIX)).exists():
            raise RayfixError(
                f"{path} is a trial, since {truth.name} lies beside it, and training on a trial would flatter the "
                "result: give --unlabelled other readings, such as those from `rayfix export LOG --readings`"
            )
