"""A site's keys and passwords, in a file of their own that only its owner can read."""

import contextlib
import getpass
import os
import stat
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import tomlkit

from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix.site.transaction import locked, recover

SECRETS_FILE = "secrets.toml"
_OWNER_ONLY = 0o600
_HEADING = "# Keys and passwords. Keep a copy somewhere safe: without the keys, every reader must be reflashed.\n"


class Secrets:
    """Holds no secret itself, so that none can show in a traceback or a repr. No message here quotes one."""

    def __init__(self, folder: str | Path) -> None:
        self.path = Path(folder) / SECRETS_FILE

    def get(self, section: str, key: str) -> str | None:
        return self.section(section).get(key)

    def section(self, section: str) -> dict[str, str]:
        table = self._read().unwrap().get(section, {})
        if not isinstance(table, Mapping):
            raise RayfixError(f"{self.path}: {section} must be a table: write [{section}] above its keys")
        for key, value in table.items():
            if not isinstance(value, str):
                raise RayfixError(f"{self.path}: {key} in [{section}] must be text: put it in quotes")
        return dict(table)

    def set(self, section: str, key: str, value: str | None) -> None:
        """Store a value, or with None remove it."""
        if self.get(section, key) != value:
            with locked(self.path.parent), replacing(self.path) as draft:
                self.write(section, {key: value}, draft)

    def write(self, section: str, values: Mapping[str, str | None], draft: Path) -> None:
        """Write a private copy of the file, in which these values are set, or removed if they are None."""
        document = self._read()
        table = document.setdefault(section, tomlkit.table())
        for key, value in values.items():
            if value is None:
                table.pop(key, None)
            else:
                table[key] = value
        self._keep_out_of_git()
        draft.touch(_OWNER_ONLY, exist_ok=False)
        make_private(draft)
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")

    def ensure(self, section: str, key: str, make: Callable[[], str]) -> str:
        if (value := self.get(section, key)) is None:
            with locked(self.path.parent):  # two commands mustn't each make their own
                self.set(section, key, value := self.get(section, key) or make())
        return value

    def _read(self) -> tomlkit.TOMLDocument:
        recover(self.path.parent)
        if not self.path.exists():
            return tomlkit.parse(_HEADING)
        if os.name == "posix" and self.path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            make_private(self.path)  # written by hand, or copied
        with contextlib.suppress(OSError, RayfixError):  # a folder that we may only read
            self._keep_out_of_git()
        try:
            return tomlkit.parse(self.path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise RayfixError(f"{self.path} isn't UTF-8 text: save it again as UTF-8") from None
        except tomlkit.exceptions.TOMLKitError as error:
            line = f", line {error.line}" if isinstance(error, tomlkit.exceptions.ParseError) else ""
            raise RayfixError(f'{self.path}{line}: not valid TOML: write each key once, as key = "value"') from None

    def _keep_out_of_git(self) -> None:
        ignore = self.path.with_name(".gitignore")
        lines = ignore.read_bytes().splitlines() if ignore.exists() else []
        if SECRETS_FILE.encode() not in lines:
            with replacing(ignore) as draft:
                draft.write_bytes(b"\n".join([*lines, SECRETS_FILE.encode(), b""]))


def make_private(path: Path) -> None:
    try:
        if sys.platform == "win32":
            grant = ["icacls", str(path), "/inheritance:r", "/grant:r", f"{getpass.getuser()}:F"]
            subprocess.run(grant, check=True, capture_output=True)
        else:
            path.chmod(_OWNER_ONLY)
    except (OSError, subprocess.CalledProcessError) as error:
        raise RayfixError(f"{path} can't be made private ({error}): keep the site on a disk that you own") from error
