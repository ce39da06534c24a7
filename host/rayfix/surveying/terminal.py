"""The guided survey as a dialogue in a terminal."""

import math
import re
import sys
import time
from collections.abc import Callable

from rayfix.errors import RayfixError
from rayfix.site.schema import Site
from rayfix.site.store import SiteFile
from rayfix.surveying.file import Place, SurveyFile
from rayfix.surveying.overview import Overseer, Overview
from rayfix.surveying.recorder import Recorder
from rayfix.surveying.text_map import text_map
from rayfix.text import counted, printable

HELP = """\
  Enter        record at the proposed point
  X Y          record where you stand, in metres
  room NAME    record while you walk round a room
  walk         from now on, each point is a waypoint: enter it as you get there. `stop` ends the walk
  floor ID     change floor
  undo         take back the last recording
  quit         end. Everything recorded is already saved"""
LATE_READINGS_S = 1.5
_NUMBER = r"([+-]?\d+(?:[.,]\d+)?)"
_POINT = re.compile(rf"{_NUMBER}[,;]?\s+{_NUMBER}")


def say(text: str, end: str = "\n") -> None:
    print(printable(text), end=end, file=sys.stderr, flush=True)


class Dialogue:
    def __init__(
        self, store: SiteFile, file: SurveyFile, recorder: Recorder, tag: str, seconds: float, room_seconds: float
    ) -> None:
        self._store, self._overseer, self._recorder, self._tag = store, Overseer(file), recorder, tag
        self._seconds, self._room_seconds = seconds, room_seconds
        self._floor = store.site.floor_ids[0]
        self._walking = False

    @property
    def _site(self) -> Site:
        return self._store.site

    def run(self, read_line: Callable[[], str]) -> None:
        say(f"Surveying {self._site.name} with {self._tag}.\n{HELP}")
        while True:
            survey = self._overseer.overview(self._site)
            self._show(survey)
            line = read_line()
            if not line or line.strip().lower() in ("quit", "q"):
                break
            try:
                self._obey(line.strip(), survey.next)
            except RayfixError as error:
                say(f"Not done: {error}.")
        self._end_walk()

    def _show(self, survey: Overview) -> None:
        if self._floor not in self._site.floor_ids:  # it was removed on the page meanwhile
            self._floor = self._site.floor_ids[0]
        say("\n" + text_map(self._site, self._floor, survey))
        parts = [counted(survey.readings, "reading"), counted(len(survey.stood) + len(survey.walked), "place")]
        parts += [counted(len(survey.rooms), "room")] if survey.rooms else []
        parts += [f"{survey.coverage.fraction:.0%} covered"] if survey.coverage else []
        say(", ".join(parts) + ".")
        if survey.next:
            say(f"Next: {self._describe(survey.next)}. Go there and press Enter.")
        say("waypoint> " if self._walking else "> ", end="")

    def _describe(self, place: Place) -> str:
        point = (place.x or 0, place.y or 0)
        gaps = [
            (math.dist(point, (anchor.x, anchor.y)), anchor.id)
            for anchor in self._site.anchors
            if anchor.x is not None and anchor.y is not None and anchor.floor in (place.floor, None)
        ]
        floor = f" on floor {place.floor}" if len(self._site.floors) > 1 else ""
        landmark = ", {:.1f} m from {}".format(*min(gaps)) if gaps else ""
        return f"x {point[0]:.1f}, y {point[1]:.1f}{floor}{landmark}"

    def _obey(self, line: str, proposed: Place | None) -> None:
        word, _, rest = line.partition(" ")
        match word.lower(), rest.strip():
            case "", "" if proposed:
                self._record(proposed)
            case "room", name if name:
                self._stay(Place(self._floor, zone=name), self._room_seconds, f"Walk round {name}")
            case "walk" | "stop", "":
                self._end_walk()
                self._walking = word.lower() == "walk"
            case "floor", floor if floor in self._site.floor_ids:
                self._floor = floor
            case "undo", "":
                self._recorder.undo()
                self._report()
            case _ if point := _POINT.fullmatch(line):
                x, y = (float(number.replace(",", ".")) for number in point.groups())
                self._record(Place(self._floor, x, y))
            case _:
                say(f"That wasn't understood. The floors are {', '.join(self._site.floor_ids)}.\n{HELP}")

    def _record(self, place: Place) -> None:
        self._floor = place.floor
        if self._walking:
            self._recorder.waypoint(self._tag, place)
            self._report()
        else:
            self._stay(place, self._seconds, "Turn slowly on the spot")

    def _end_walk(self) -> None:
        if self._recorder.recording():
            self._recorder.stop()
            time.sleep(LATE_READINGS_S)
            self._report()

    def _stay(self, place: Place, seconds: float, instruction: str) -> None:
        self._recorder.stay(self._tag, place, seconds)
        say(instruction, end=":")
        while (recording := self._recorder.recording()) and recording.ends:
            left_s = recording.ends - time.time()
            say(f" {math.ceil(left_s)}", end="")
            time.sleep(left_s % 1)
        time.sleep(LATE_READINGS_S)
        say("")
        self._report()

    def _report(self) -> None:
        if message := self._recorder.message():
            say(message.text)
