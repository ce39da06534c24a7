"""The site that is being served, which the page or a text editor may change at any time."""

import hashlib
import threading
from pathlib import Path

from rayfix.errors import RayfixError
from rayfix.site.editing import save_site
from rayfix.site.loading import SITE_FILE, load_site
from rayfix.site.schema import Site
from rayfix.text import name_fault


class Conflict(RayfixError):
    """An edit was based on a site that has changed since."""


class SiteFile:
    """While site.toml is broken, the last good site stays in force and `problem` says what is wrong."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.parent if folder.name == SITE_FILE else folder
        self.problem: str | None = None
        self._lock = threading.RLock()
        self.revision = self._revision_on_disk()
        is_new = self.folder.is_dir() and not self.revision
        self.site = _blank_site(self.folder) if is_new else load_site(self.folder)

    def current(self) -> tuple[Site, str]:
        """Return the site as it is on the disk now, and its revision."""
        with self._lock:
            if (revision := self._revision_on_disk()) != self.revision:
                try:
                    self.site, self.problem = load_site(self.folder), None
                except (RayfixError, OSError) as error:
                    self.problem = str(error)
                self.revision = revision
            return self.site, self.revision

    def save(self, site: Site, revision: str) -> None:
        with self._lock:
            if revision != self.current()[1]:
                raise Conflict(
                    f"{SITE_FILE} was changed elsewhere, so this edit wasn't saved: look again, then repeat it"
                )
            if self.problem and self.revision:
                raise RayfixError(f"this edit wasn't saved. First mend {self.problem}")
            save_site(self.folder, site)
            self.current()

    def _revision_on_disk(self) -> str:
        try:
            return hashlib.sha256((self.folder / SITE_FILE).read_bytes()).hexdigest()[:12]
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except OSError:  # as while an editor on Windows is saving it
            return "unreadable"


def _blank_site(folder: Path) -> Site:
    name = folder.resolve().name.strip()
    return Site(name="site" if name_fault(name) else name).kept_in(folder)
