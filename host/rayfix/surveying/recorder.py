"""Label a carried tag's readings with where the surveyor says they were."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from rayfix.errors import RayfixError
from rayfix.records import Averaging, Reading
from rayfix.site.adapting import Selection
from rayfix.site.loading import SURVEY_FILE
from rayfix.site.plausibility import OUTSIDE_TOLERANCE_M
from rayfix.site.schema import Site, Zone, check_span
from rayfix.site.steps import remove_from_survey, undo_step
from rayfix.site.transaction import locked
from rayfix.site.undo_history import latest_step
from rayfix.surveying.file import UNDONE_FILE, Place, SurveyFile
from rayfix.surveying.rooms import list_room, unlist_room
from rayfix.surveying.takes import Message, Take, Walk, unsaved
from rayfix.text import counted, name_fault

LONGEST_S = 3600
LONGEST_LEG_S = 300
"""After this long with no waypoint, the walk has been forgotten."""
HEARD_S = 35
"""A tag that sends every 30 s still counts as heard."""
REMEMBERED_TAKES = 1000


@dataclass(frozen=True)
class Recording:
    mode: Literal["point", "walk", "room"]
    tag: str
    path: list[Place]
    starts: float
    ends: float | None
    readings: int
    """On a walk, those that wait for the next waypoint."""
    anchors: int
    settle_s: float = 0


class Recorder:
    """A subscriber to a live session. Its methods may be called from any thread."""

    def __init__(self, file: SurveyFile, site: Callable[[], Site], clock: Callable[[], float] = time.time) -> None:
        self._file, self._site, self._clock = file, site, clock
        self._lock = threading.RLock()
        self._takes: deque[Take] = deque(maxlen=REMEMBERED_TAKES)
        """What Undo takes back, one at a time. A walk with no leg yet is there as an empty take."""
        self._heard: dict[str, float] = {}
        self._message: Message | None = None
        self._told_of = ""
        """The survey's revision after the last undo or removal, of which the message is true."""
        self._mean_over_s = 0.0

    def __call__(self, records: Sequence[object]) -> None:
        with self._lock:
            for averaging in (record for record in records if isinstance(record, Averaging)):
                self._allow_for_means(averaging.seconds)
            anchors = set(self._site().anchor_ids)
            readings = [record for record in records if isinstance(record, Reading) and record.anchor in anchors]
            self._heard = self._heard_lately() | {reading.tag: reading.time for reading in readings}
            if walk := self._walk():
                walk.waiting += [reading for reading in readings if reading.tag == walk.tag]
            for take in list(self._takes)[-2:]:
                self._write(take, readings)

    def stay(self, tag: str, place: Place, seconds: float) -> None:
        """Record for `seconds` at a point, or anywhere in a room."""
        if not 0 < seconds <= LONGEST_S:
            raise RayfixError(f"a recording lasts more than 0 and at most {LONGEST_S} seconds")
        with self._lock:
            self._check(place, self.recording() is None)
            if place.zone is not None:
                place = place._replace(zone=list_room(self._file.folder, Zone(name=place.zone, floor=place.floor)))
            now, settle_s = self._clock(), self._mean_over_s
            self._begin(Take(tag, now, now + settle_s + seconds, place, place, self._site(), settle_s=settle_s))

    def waypoint(self, tag: str, place: Place, moment: float | None = None) -> None:
        """Say where the walker is, or was at `moment`. Readings since the last waypoint are spread along the line."""
        with self._lock:
            if self._mean_over_s:
                raise RayfixError(
                    f"the anchors report means over {self._mean_over_s:g} s, which blur a walk: stand at points instead"
                )
            walk, now = self._walk(), self._clock()
            self._check(place, self.recording() is None or (walk is not None and walk.tag == tag))
            if walk:
                self._add_leg(walk, place, now if moment is None else min(now, max(walk.since, moment)))
            else:
                self._begin(Take(tag, now, now, place, place, self._site(), Walk(tag, [place], now)))

    def stop(self) -> None:
        """End a stay early, or a walk at its last waypoint. What was recorded stays."""
        with self._lock:
            if walk := self._walk():
                walk.ending, self._message = "The walk has ended.", None
            if self._takes:
                self._takes[-1].ends = min(self._takes[-1].ends, self._clock())

    def undo(self) -> None:
        """Take back the last point, room or leg of a walk, or else the last removal."""
        with self._lock, locked(folder := self._file.folder):
            ending = " The walk has ended." if self._walk() else ""
            self.stop()
            take = self._takes.pop() if self._takes else None
            if take and not take.readings:
                room, text = take.origin.zone, "That recording had no readings, so the survey is as it was."
            elif not take and self._follows_removal():
                undo_step(folder)
                room, text = None, "The readings that were removed are back."
            else:
                count, room = self._file.undo()
                text = f"{counted(count, 'reading')} went to {UNDONE_FILE}."
            self._message, self._told_of = Message(True, f"Undone. {text}{ending}"), self._file.revision
            if room:
                unlist_room(folder, room)

    def can_undo(self) -> bool:
        return bool(self._takes or self._file.revision or self._follows_removal())

    def remove(self, selection: Selection | None) -> None:
        """Set some of the survey aside, or with no selection all of it."""
        with self._lock:
            self._check_free(self.recording() is None)
            removed = remove_from_survey(self._file.folder, selection).removed
            self._takes.clear()
            self._message = Message(True, f"Set aside {' and '.join(removed)}, in {UNDONE_FILE}.")
            self._told_of = self._file.revision

    def recording(self) -> Recording | None:
        with self._lock:
            if walk := self._walk():
                anchors = {reading.anchor for reading in walk.waiting}
                return Recording("walk", walk.tag, walk.path[:], walk.since, None, len(walk.waiting), len(anchors))
            if not (take := self._stay()):
                return None
            counts = take.readings, len(take.anchors), take.settle_s
            return Recording(
                "room" if take.origin.zone else "point", take.tag, [take.origin], take.starts, take.ends, *counts
            )

    def message(self) -> Message | None:
        """Say how the last action went."""
        with self._lock:
            self._walk()  # which may have been forgotten by now
            if not self._takes:
                return self._message if self._told_of == self._file.revision else None
            return self._message or (None if self._stay() else self._takes[-1].outcome())

    def heard(self) -> list[str]:
        """Return the tags that have been heard lately."""
        with self._lock:
            return sorted(self._heard_lately())

    def _stay(self) -> Take | None:
        """Return the stay that is under way."""
        return self._takes[-1] if self._takes and self._takes[-1].ends > self._clock() else None

    def _walk(self) -> Walk | None:
        """Return the walk that is under way, after ending one that can't go on."""
        if not self._takes or not (walk := self._takes[-1].walk) or walk.ending:
            return None
        if self._clock() - walk.since > LONGEST_LEG_S:
            walk.ending = f"The walk ended after {LONGEST_LEG_S // 60} minutes with no waypoint."
        elif not self._takes[-1].fits(self._site()):
            walk.ending = "The walk ended because its floor was edited."
        else:
            return walk
        self._message = Message(False, walk.outcome().text)
        return None

    def _add_leg(self, walk: Walk, place: Place, moment: float) -> None:
        leg = Take(walk.tag, walk.since, moment, walk.path[-1], place, self._site(), walk)
        readings = [reading for reading in walk.waiting if reading.time < moment]
        if len(walk.path) == 1:
            self._takes.pop()
        walk.path, walk.since = [*walk.path, place], moment
        walk.waiting = [reading for reading in walk.waiting if reading.time >= moment]
        self._begin(leg)
        if fault := leg.fault_as_leg():
            leg.starts, leg.origin = moment, place
            self._message = Message(False, f"{fault}. {unsaved(readings)}. The walk goes on from here.")
        else:
            walk.legs.append(leg)
            self._write(leg, readings)

    def _follows_removal(self) -> bool:
        step = latest_step(self._file.folder)
        return step is not None and step.is_removal and step.left_as_is(self._file.folder, SURVEY_FILE)

    def _heard_lately(self) -> dict[str, float]:
        oldest = self._clock() - HEARD_S
        return {tag: moment for tag, moment in self._heard.items() if moment > oldest}

    def _allow_for_means(self, over_s: float) -> None:
        """A stay may have begun before the first report told of this."""
        self._mean_over_s = over_s
        if take := self._stay():
            take.settle_for(over_s)

    def _begin(self, take: Take) -> None:
        self._takes.append(take)
        self._message = None

    def _write(self, take: Take, readings: list[Reading]) -> None:
        rows = [(reading, take.place_at(reading.time)) for reading in readings if take.holds(reading)]
        if not rows:
            return
        try:
            with locked(self._file.folder):
                if not take.fits(site := self._site()):
                    raise RayfixError("its place was edited meanwhile. What it had until then is saved")
                self._file.append(site, rows, begins=take.readings == 0)
        except RayfixError as error:
            self.stop()
            take.ends = take.starts
            self._message = Message(False, f"Recording stopped: {error}.")
            return
        take.readings += len(rows)
        take.anchors.update(reading.anchor for reading, _ in rows)

    def _check_free(self, free: bool) -> None:
        if not free:
            raise RayfixError("a recording is under way: wait for it to end, or stop it")

    def _check(self, place: Place, free: bool) -> None:
        """Refuse a place that would make the survey unreadable."""
        site = self._site()
        self._check_free(free)
        if place.floor not in site.floor_ids:
            raise RayfixError(f"there is no floor {place.floor!r}: choose one of {', '.join(site.floor_ids)}")
        if place.zone is not None and (fault := name_fault(place.zone)):
            raise RayfixError(f"the room's name {fault}")
        if place.x is None or place.y is None:
            return
        outline = site.floors[site.floor_index(place.floor)].outline
        if (
            outline
            and not shapely.Polygon(outline).distance(shapely.Point(place.x, place.y)) <= OUTSIDE_TOLERANCE_M / 2
        ):
            raise RayfixError(f"({place.x:g}, {place.y:g}) is outside the floor's outline: stay inside, or widen it")
        try:
            check_span(np.vstack([site.points(), [place.x, place.y]]))
        except ValueError as error:
            raise RayfixError(f"({place.x:g}, {place.y:g}) is too far from the site: {error}") from error
