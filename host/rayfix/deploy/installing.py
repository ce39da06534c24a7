"""Writing a version to a board so that a power cut at any moment leaves it the old one or the new one.

The new files go to the slot that isn't in use, and one rename of the launcher's state file then switches to them.
"""

import hashlib
import inspect
import json
import time
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from rayfix.deploy.building import kilobytes
from rayfix.device.repl import Repl
from rayfix.errors import RayfixError
from rayfix_firmware import launcher

LAUNCHER = Path(launcher.__file__).read_text(encoding="utf-8").encode()
OUR_MARK = b"# rayfix launcher"
START_TIMEOUT_S = 120.0
SPARE_BLOCKS = 12  # for folders, the launcher and its state

BOARD_FUNCTIONS = """
import binascii, hashlib, machine, os, sys
def head(path):
    try:
        with open(path, 'rb') as file:
            return file.read(256)
    except OSError:
        return None
def digest(path):
    total = hashlib.sha256()
    with open(path, 'rb') as file:
        while chunk := file.read(1024):
            total.update(chunk)
    return binascii.hexlify(total.digest()).decode()
def make_folder(path):
    try:
        os.stat(path)
    except OSError:
        os.mkdir(path)
def empty(folder):
    for name, kind in [entry[:2] for entry in os.ilistdir(folder)]:
        path = folder + '/' + name
        if kind == 0x4000:
            empty(path)
        (os.rmdir if kind == 0x4000 else os.remove)(path)
def copy(source, target):
    with open(source, 'rb') as old, open(target, 'wb') as new:
        while chunk := old.read(1024):
            new.write(chunk)
"""


class Installer:
    def __init__(self, repl: Repl, replace_main: bool = False) -> None:
        """Refuse a board whose main.py is someone else's, before any work is done."""
        self.repl = repl
        repl.run(BOARD_FUNCTIONS)
        self._main = repl.value("head('main.py')")
        self._main_is_foreign = bool(self._main and self._main.strip()) and not self._main.startswith(OUR_MARK)
        if self._main_is_foreign and not replace_main:
            raise RayfixError(
                f"the board on {repl.port.name} has a main.py that isn't rayfix's: "
                "add --replace-main to take its place, which keeps a copy on the board"
            )
        # The launcher does this at Ctrl-C, but another main.py leaves its watchdog running.
        repl.run(inspect.getsource(launcher.stop_watchdog) + "stop_watchdog()")

    def running_config(self) -> dict[str, Any]:
        """Return the configuration of the version that the board runs."""
        slot = json.loads(self.repl.value(f"head({launcher.STATE!r})"))["good"]
        opening = f"file = open('{launcher.FOLDER}/{slot}/bundle.json')\n"
        text = self.repl.run(opening + "while chunk := file.read(512):\n    print(chunk, end='')\nfile.close()")
        return dict(json.loads(text)["config"])

    def install(self, files: dict[str, bytes], progress: Callable[[str], None]) -> None:
        """Upload and verify a version, and mark it to be tried at the next start."""
        good, slot = self._free_a_slot()
        folder = f"{launcher.FOLDER}/{slot}"
        self.repl.run(f"make_folder({launcher.FOLDER!r}); make_folder({folder!r}); empty({folder!r})")
        self._check_room(files)
        progress(f"Uploading {len(files)} files, {kilobytes(sum(map(len, files.values())))}")
        for parent in sorted({parent for path in files for parent in PurePosixPath(path).parents[:-1]}):
            self.repl.run(f"make_folder('{folder}/{parent}')")
        for path, data in files.items():
            self._write(f"{folder}/{path}", data)
        if self._main_is_foreign:
            progress(f"The board's own main.py is kept there as {self._keep_main()}")
        self._save_state(good, slot)
        if self._main is None or self.repl.value("digest('main.py')") != _digest(LAUNCHER):
            self._replace("main.py", LAUNCHER)

    def _free_a_slot(self) -> tuple[str | None, str]:
        """Return the good slot, if there is one, and a slot that the launcher won't start."""
        try:
            state = json.loads(self.repl.value(f"head({launcher.STATE!r})"))
            good, new = state["good"], state["new"]
        except (TypeError, ValueError, KeyError):
            good = new = None
        if good and new:
            self._save_state(good, None)
        return good, "b" if (good or new) == "a" else "a"

    def _check_room(self, files: dict[str, bytes]) -> None:
        block_bytes, _, _, free_blocks = self.repl.value("os.statvfs('.')[:4]")
        blocks = sum(-(-len(data) // block_bytes) for data in files.values()) + SPARE_BLOCKS
        if blocks > free_blocks:
            raise RayfixError(
                f"the board on {self.repl.port.name} has {kilobytes(free_blocks * block_bytes)} of flash free, and "
                f"this version needs {kilobytes(blocks * block_bytes)}: remove some files with `mpremote rm`"
            )

    def _keep_main(self) -> str:
        taken = self.repl.value("os.listdir()")
        name = next(name for number in range(1, len(taken) + 2) if (name := f"main_old{number}.py") not in taken)
        self.repl.run(f"copy('main.py', {name!r})")
        return name

    def _save_state(self, good: str | None, new: str | None) -> None:
        self._replace(launcher.STATE, json.dumps(launcher.state_of(good, new)).encode())

    def _replace(self, path: str, data: bytes) -> None:
        draft = f"{launcher.FOLDER}/draft"
        self._write(draft, data)
        self.repl.run(f"os.rename({draft!r}, {path!r})")

    def _write(self, path: str, data: bytes) -> None:
        self.repl.write_file(path, data)
        if self.repl.value(f"digest({path!r})") != _digest(data):
            raise RayfixError(
                f"{path} was damaged on its way to the board, which keeps the version it had: "
                "try again, with another cable if it happens twice"
            )


def start(repl: Repl) -> None:
    """Restart the board, and wait for the launcher's verdict on the new version."""
    repl.restart()
    repl.port.timeout = 1
    deadline = time.monotonic() + START_TIMEOUT_S
    lines: list[bytes] = [b""]
    while time.monotonic() < deadline:
        lines[-1:] = (lines[-1] + repl.port.read(repl.port.in_waiting or 1)).split(b"\n")
        said = [line.decode(errors="replace").rstrip() for line in lines[:-1]]
        if launcher.STARTED in said:
            return
        if any(line.startswith(launcher.FAILED) for line in said):
            break
    raise RayfixError(
        "the new version didn't start, so the board goes back to the one before, if it had one. "
        + (_traceback(said) or "It hung, or the board was reset: try again")
    )


def _traceback(lines: list[str]) -> str | None:
    starts = [index for index, line in enumerate(lines) if line.startswith("Traceback")]
    if not starts:
        return None
    return "\n".join(["It said:", *(line for line in lines[starts[-1] :] if not line.startswith(launcher.FAILED))])


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
