"""History as CSV for a person with a spreadsheet: local times, and names as the page shows them."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from operator import itemgetter
from zoneinfo import ZoneInfo

from rayfix.fixes import NAMES, Cells
from rayfix.log.database import reading
from rayfix.log.fix_blocks import Block
from rayfix.log.fix_export import FROM_CM, FROM_MS, windows
from rayfix.log.history import History, Period
from rayfix.site.outside import Outlines
from rayfix.site.schema import Site
from rayfix.web.summary import outside_of_block

HEADER = "\ufefftime,time_zone,name,tag,x,y,floor,zone,outside,radius,age\n"
"""Excel takes a file for UTF-8 only if it starts with a byte order mark."""


def local_csv(history: History, period: Period, site: Site, zone: ZoneInfo) -> Iterator[str]:
    names, outlines = tag_names(history, site), Outlines(site)
    floors = {floor.id: floor.name for floor in site.floors if floor.name}
    times = Cells(lambda ms: _local_time(ms, zone))

    def lines(block: Block) -> Iterator[tuple[int, str]]:
        who = f"{NAMES[names.get(block.tag, block.tag)]},{NAMES[block.tag]}"
        place = f"{NAMES[floors.get(block.floor, block.floor)]},{NAMES[block.zone]}"
        for time, x, y, radius, age, out in zip(
            block.times, *block.values(), outside_of_block(block, outlines), strict=True
        ):
            position = f"{FROM_CM[x]},{FROM_CM[y]},{place},{'yes' if out else ''}"
            yield time, f"{times[time]},{who},{position},{FROM_CM[radius]},{FROM_MS[age]}\n"

    with reading(history.log) as database:
        yield HEADER
        for window in windows(database, None, *period):
            rows = sorted((row for block in window for row in lines(block)), key=itemgetter(0))
            yield "".join(map(itemgetter(1), rows))


def file_name(history: History, period: Period, site: Site, zone: ZoneInfo) -> str:
    """Say whose fixes they are, and of which days."""
    who = f"{site.name}, all tags" if period.tag is None else tag_names(history, site).get(period.tag, period.tag)
    spans = history.overlaps(period)
    edges = [min(span.first for span in spans), max(span.last for span in spans)] if spans else []
    days = " to ".join(dict.fromkeys(f"{datetime.fromtimestamp(edge, zone):%Y-%m-%d}" for edge in edges))
    return re.sub(r'[\\/:*?"<>|]', "_", f"{who} {days}".strip(". ")) + ".csv"


def tag_names(history: History, site: Site) -> Mapping[str, str]:
    """A tag that the site no longer lists keeps the name that it was logged under."""
    return history.names() | site.tag_names


def _local_time(ms: int, zone: ZoneInfo) -> str:
    """The offset has a cell of its own, since a spreadsheet takes a time that has one for text."""
    moment = datetime.fromtimestamp(ms / 1000, zone)
    text = moment.replace(tzinfo=None).isoformat(" ", "milliseconds" if ms % 1000 else "seconds")
    offset = f"{moment:%z}"
    return f"{text},UTC{offset[:3]}:{offset[3:5]}"
