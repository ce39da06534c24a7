"""The model that the page shows, trains and flashes, and what has changed since it was trained."""

import contextlib
import math
import shutil
import threading
from pathlib import Path
from typing import Any, Literal

from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix.methods.options import ANY_BOARD, HOST_BOARD, USUAL_BOARD
from rayfix.model.learning import options_like
from rayfix.model.model import Model, load_model
from rayfix.model.training import load_samples
from rayfix.site.schema import Site
from rayfix.surveying.file import SurveyFile

DEFAULT_NAME = "model.rayfix"


class ModelFile:
    def __init__(self, named: Path | None, folder: Path) -> None:
        self.path = named or folder / DEFAULT_NAME
        self._unsearched = [] if named else [folder, Path.cwd()]
        self._sought: list[str] = []
        self.problem: str | None = None
        self._lock = threading.Lock()
        self._stamp = self._stamp_on_disk()
        self._model = load_model(self.path) if self._stamp else None
        self._comparing = threading.Lock()
        self._compared = "", "", False

    def current(self) -> Model | None:
        """Return the model as it is on the disk now: `rayfix train` may have replaced it."""
        with self._lock:
            if (stamp := self._stamp_on_disk()) != self._stamp:
                self._stamp, self._model, self.problem = stamp, None, None
                try:
                    self._model = load_model(self.path) if stamp else None
                except (RayfixError, OSError) as error:
                    self.problem = str(error)
            return self._model

    def look_for(self, hashes: list[str]) -> None:
        """Take up the model that a gateway runs, if it is the staged one, or if none was named and it is near."""
        if not hashes or hashes == self._sought:
            return
        self._sought = hashes
        with contextlib.suppress(RayfixError, OSError):  # the server was killed as it flashed, or lost the answer
            if load_model(self._beside("next")).hash in hashes:
                self.promote()
        if self.current():
            return
        folders, self._unsearched = self._unsearched, []
        for path in (path for folder in folders for path in sorted(folder.glob("*.rayfix"))):
            with contextlib.suppress(RayfixError, OSError):
                if load_model(path).hash in hashes:
                    self.path = path
                    return

    def install(self, model: Model, is_return: bool = False) -> None:
        """Save a model in the place of the present one, which is kept beside it unless it is the same."""
        self.stage(model)
        if is_return:
            self._beside("returned").touch()
        self.promote()
        if not is_return:
            self.forget_return()

    def stage(self, model: Model) -> None:
        """Write the next model beside the present one, so that a full disk is found before anything changes."""
        model.save(self._beside("next"))

    def promote(self) -> None:
        """Put the staged model in the place of the present one."""
        staged, present = self._beside("next"), self.current()
        if self.path.exists() and load_model(staged).hash != (present and present.hash):
            with replacing(self._beside("previous")) as draft:
                shutil.copyfile(self.path, draft)
        with replacing(self.path) as draft:
            shutil.move(staged, draft)

    def has_previous(self) -> bool:
        return self._beside("previous").is_file()

    def previous(self) -> Model:
        return load_model(self._beside("previous"))

    def returned_at(self) -> float:
        """Return when the user went back to the previous model. An empty file notes it, to outlast a restart."""
        try:
            return self._beside("returned").stat().st_mtime
        except OSError:
            return -math.inf

    def forget_return(self) -> None:
        self._beside("returned").unlink(missing_ok=True)

    def options(self, site: Site, surveyed: bool, place: Literal["host", "board", "unknown"]) -> dict[str, Any]:
        """Say how to train: with the method of the model there is, and for the `place` where it will run."""
        before = self.current()
        options = (options_like(site, before) if before else {}) | {"no_survey": not surveyed}
        if place == "host":
            options["board"] = HOST_BOARD
        elif not before or before.board == HOST_BOARD:
            options["board"] = USUAL_BOARD if place == "board" else ANY_BOARD
        return options

    def changes(self, site: Site, survey: SurveyFile, revision: str) -> list[str]:
        """Name what differs from when the model was trained, of the things that training uses."""
        if not (model := self.current()):
            return []
        found = site_changes(model.site, site)
        # The survey's digest depends on the site too, so it tells of the survey only if the site is the same.
        return found or (["survey"] if self._survey_differs(site, survey, revision, model) else [])

    def _survey_differs(self, site: Site, survey: SurveyFile, revision: str, model: Model) -> bool:
        """Return whether the model had another survey. One that has only been added to isn't read again."""
        with self._comparing:
            last_hash, last_revision, differs = self._compared
            added = survey.added_between(last_revision, revision) if last_hash == model.hash else None
            if added is None:
                differs = _survey_digest(site, revision) != model.survey_digest
            self._compared = model.hash, revision, differs or bool(added)
            return differs or bool(added)

    def _beside(self, suffix: str) -> Path:
        return Path(f"{self.path}.{suffix}")

    def _stamp_on_disk(self) -> tuple[Path, int] | None:
        try:
            return self.path, self.path.stat().st_mtime_ns
        except OSError:
            return None


def _survey_digest(site: Site, revision: str) -> str | None:
    try:
        return load_samples(site)[1].digest() if revision else None
    except (RayfixError, OSError):
        return "unreadable"


def site_changes(before: Site, after: Site) -> list[str]:
    """Name the parts that differ, of those that training uses."""
    then, now = trained_on(before), trained_on(after)
    return [part for part in now if then[part] != now[part]]


def trained_on(site: Site) -> dict[str, object]:
    """Return the parts of a site that training uses, by name."""
    return {
        "anchors": {
            one.id: (one.x, one.y, one.z, site.floor_index(one.floor), one.zone, one.moved) for one in site.anchors
        },
        "floors and walls": [(floor.id, floor.outline, floor.walls, floor.obstacles) for floor in site.floors],
        "zones": [(zone.name, site.floor_index(zone.floor), zone.polygon) for zone in site.zones if zone.polygon],
        "settings": (site.frequency_mhz, site.tag_height, site.period, site.away_after),
    }
