"""Writes a new version beside the running one, for the launcher to try at the next start."""

import os
from hashlib import sha256

from rayfix_firmware import launcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from rayfix_firmware.radio.routes import Routes

_CHUNK_BYTES = 512
_IS_FOLDER = 0x4000


def _chunks(path: str) -> "Iterator[bytes]":
    with open(path, "rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def _digest(path: str) -> bytes | None:
    total = sha256()
    try:
        for chunk in _chunks(path):
            total.update(chunk)
    except OSError:
        return None
    return total.digest()  # type: ignore[no-any-return]


def _remove(path: str) -> None:
    if os.stat(path)[0] & _IS_FOLDER:
        for name in os.listdir(path):
            _remove(path + "/" + name)
        os.rmdir(path)
    else:
        os.remove(path)


class Staging:
    def __init__(self, folder: str, routes: "Routes") -> None:
        """`folder` is the running version's."""
        self._running = folder
        self._slot = folder.rpartition("/")[2]
        self._spare = launcher.other_slot(self._slot)
        self._folder = launcher.FOLDER + "/" + self._spare
        self._routes = routes
        self._digests: dict[str, bytes] = {}
        self._file: Any = None

    def is_on_trial(self) -> bool:
        return bool(launcher.load()["good"] != self._slot)

    def is_on_old_route(self) -> bool:
        return self._routes.is_old()

    def failure(self) -> bytes:
        """Return the exception that ended the last update's trial, if one did."""
        try:
            return b"".join(_chunks(launcher.FAILURE))
        except OSError:
            return b""

    def begin(self) -> None:
        if self.is_on_trial():  # the other slot is the one to go back to
            raise ValueError("on trial")
        self._close()
        self._digests = {}
        for name in os.listdir(launcher.FOLDER):
            if launcher.FOLDER + "/" + name in (self._folder, launcher.FAILURE):
                _remove(launcher.FOLDER + "/" + name)
        os.mkdir(self._folder)

    def add(self, path: str, digest: bytes) -> bool:
        """Start a file. Return whether it is whole already, because the running version has the same."""
        self._close()
        target = self._folder
        *folders, name = path.split("/")
        for folder in folders:
            if folder not in os.listdir(target):
                os.mkdir(target + "/" + folder)
            target += "/" + folder
        self._digests[target + "/" + name] = digest
        self._file = open(target + "/" + name, "wb")  # noqa: SIM115
        is_same = _digest(self._running + "/" + path) == digest
        if is_same:
            for chunk in _chunks(self._running + "/" + path):
                self.write(chunk)
        return is_same

    def write(self, data: bytes) -> None:
        self._file.write(data)

    def switch(self, trial_ms: int) -> None:
        self._close()
        for path, digest in self._digests.items():
            if _digest(path) != digest:
                raise ValueError("damaged: " + path.rpartition("/")[2])
        self._routes.hand_on(self._folder)
        launcher.save(launcher.state_of(self._slot, self._spare, trial_ms))

    def keep(self) -> None:
        launcher.keep(self._slot)

    def _close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()
