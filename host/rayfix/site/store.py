"""A site in use, which the page, another command or a text editor may change at any time."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rayfix.errors import RayfixError
from rayfix.site.editing import save_site
from rayfix.site.loading import SITE_FILE, load_site
from rayfix.site.schema import Site
from rayfix.site.transaction import locked
from rayfix.text import name_fault

TIMESTAMP_STEP_S = 2
"""The coarsest clock of a file system, FAT's. Within it, a file may change again and keep its time."""


class Conflict(RayfixError):
    """An edit was based on a site that has changed since."""


class _Loaded(NamedTuple):
    stamp: tuple[int, ...] | None
    revision: str
    site: Site
    problem: str | None = None


class SiteFile:
    """While site.toml is broken, the last good site stays in force and `problem` says what is wrong.

    Any thread may use it. It has no lock of its own, which could deadlock with the folder's.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.parent if folder.name == SITE_FILE else folder
        stamp, revision = _look_at(self.folder / SITE_FILE, None)
        is_new = self.folder.is_dir() and not revision
        self._loaded = _Loaded(stamp, revision, _blank_site(self.folder) if is_new else load_site(self.folder))

    @property
    def site(self) -> Site:
        return self._refreshed().site

    @property
    def revision(self) -> str:
        return self._refreshed().revision

    @property
    def problem(self) -> str | None:
        return self._refreshed().problem

    def current(self) -> tuple[Site, str]:
        """Return the site as it is on the disk now, and its revision."""
        loaded = self._refreshed()
        return loaded.site, loaded.revision

    @contextmanager
    def editing(self, revision: str) -> Iterator[None]:
        """Lock the site for an edit that was made from this revision."""
        with locked(self.folder):
            _, current, site, problem = self._refreshed()
            if revision != current:
                raise Conflict("the site was changed elsewhere meanwhile: look again, then repeat the edit")
            if problem and current:
                raise RayfixError(f"first mend {problem}")
            if not current:
                save_site(self.folder, site)
            yield

    def _refreshed(self) -> _Loaded:
        known = self._loaded
        stamp, revision = _look_at(self.folder / SITE_FILE, known)
        loaded = known._replace(stamp=stamp, revision=revision)
        if revision != known.revision:
            try:
                loaded = loaded._replace(site=load_site(self.folder), problem=None)
            except (RayfixError, OSError) as error:
                loaded = loaded._replace(problem=str(error))
        self._loaded = loaded
        return loaded


def _look_at(path: Path, known: _Loaded | None) -> tuple[tuple[int, ...] | None, str]:
    """Return the file's stamp and revision. It is read only if the stamp has changed, or is too new to trust."""
    try:
        stat = path.stat()
        stamp = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        if known and stamp == known.stamp:
            return stamp, known.revision
        is_settled = abs(time.time() - stat.st_mtime) > TIMESTAMP_STEP_S
        return stamp if is_settled else None, hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    except (FileNotFoundError, NotADirectoryError):
        return None, ""
    except OSError:  # as while an editor on Windows is saving it
        return None, "unreadable"


def _blank_site(folder: Path) -> Site:
    name = folder.resolve().name.strip()
    return Site(name="site" if name_fault(name) else name).kept_in(folder)
