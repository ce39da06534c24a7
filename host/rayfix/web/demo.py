"""`rayfix demo --serve`: simulated people walk round a site, live, and the server learns from them."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from rayfix.demo import MODEL_FILE, mean_error_m
from rayfix.errors import RayfixError
from rayfix.radio.simulator import Simulator
from rayfix.records import Reading, Record, Subscriber
from rayfix.service.learner import Pace
from rayfix.service.station import Station
from rayfix.site.editing import save_site
from rayfix.site.loading import SURVEY_FILE, load_site
from rayfix.site.schema import Site
from rayfix.site.tags import Tag
from rayfix.sources import LogOptions, SourceOptions
from rayfix.web.running import serve

logger = logging.getLogger(__name__)

WALKERS = ("Technician", "Visitor", "Cleaner", "Trolley", "Courier")
PACKET_EVERY_S = 0.5
LOOP_S = 300
BRISK = Pace(round_periods=40, first_wait_s=10, longest_wait_s=600)


class Crowd:
    """Each of the site's tags walks its own loop, with pauses."""

    def __init__(self, site: Site) -> None:
        self._site, self._simulator = site, Simulator(site)
        speeds_m_s = np.linspace(0.6, 1.1, len(site.tags))
        self._tracks = [
            self._simulator.walk(LOOP_S, number % len(site.floors), speed, pause_s=8).there_and_back()
            for number, speed in enumerate(speeds_m_s)
        ]
        self._due = 0.0

    def readings(self, now: float) -> list[Reading]:
        """Return a packet from each tag, if one is due."""
        if now < self._due:
            return []
        self._due = max(self._due + PACKET_EVERY_S, now)
        xy, floors = zip(*(track.at(now % track.duration_s) for track in self._tracks), strict=True)
        rssi = self._simulator.hear(np.array(xy), np.array(floors))
        tags, anchors = self._site.tag_ids, self._site.anchor_ids
        return [Reading(now, tags[t], anchors[a], int(rssi[t, a])) for t, a in np.argwhere(~np.isnan(rssi)).tolist()]


def demo_station(folder: Path, model: Path, pace: Pace | None = None, watchers: Sequence[Subscriber] = ()) -> Station:
    site = load_site(folder)
    if not site.tags:
        tags = tuple(Tag(id=name.lower(), name=name) for name in WALKERS)
        site = save_site(folder, site.model_copy(update={"tags": tags}))
    crowd = Crowd(site)

    def transmit(records: list[Record]) -> None:
        listed = station.site.tag_ids  # as real readers do, stop reporting a tag that is removed on the page
        station.session.feed([reading for reading in crowd.readings(time.time()) if reading.tag in listed])

    log = LogOptions(folder / "live.db")
    station = Station(folder, SourceOptions(on_host=model), log, subscribers=[transmit, *watchers], pace=pace)
    return station


def serve_demo(folder: Path, listen: str) -> None:
    measured = [""]

    def measure(records: list[Record]) -> None:
        if (now := station.models.current()) and now.hash != measured[-1]:
            measured.append(now.hash)
            with suppress(RayfixError):  # the site may have been edited beyond what the trial fits
                error_m, lesson = mean_error_m(folder, now), now.locator.lesson
                station.true_errors.append((lesson.walked_s if lesson else 0.0, error_m))
                logger.info("Mean error (simulated): %.2f m", error_m)

    station = demo_station(folder, folder / MODEL_FILE, BRISK, [measure])
    station.models.forget_return()  # an earlier demo's
    if (model := station.models.current()) and not model.survey_digest:
        (folder / SURVEY_FILE).unlink()
    serve(station, listen)
