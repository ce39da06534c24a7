"""Training for the web app, in a process of its own, where it can't hold up the server and can be cancelled."""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix.service.jobs import Report
from rayfix.site.store import SiteFile
from rayfix_codegen.errors import CodegenError


class Training:
    """`options` are those of `rayfix.train`. The model that was at `path` is kept beside it, unless it is the same."""

    def __init__(self, folder: Path, path: Path, earlier_hash: str | None, options: dict[str, Any]) -> None:
        self._path = path
        self._arguments = json.dumps([str(folder), str(path), earlier_hash, options])
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._is_cancelled = False

    def run(self, report: Report) -> str:
        command, pipe = [sys.executable, "-P", "-m", __name__, self._arguments], subprocess.PIPE
        with self._lock:
            if self._is_cancelled:
                raise RayfixError("cancelled")
            self._process = process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        with process:
            assert process.stdout
            for kind, *details in map(json.loads, process.stdout):
                if kind == "error":
                    raise RayfixError(*details)
                report(*details)
            if process.wait():
                raise RayfixError(f"training ended with status {process.returncode}: the computer may be out of memory")
        return f"Saved as {self._path.name}."

    def cancel(self) -> None:
        with self._lock:
            self._is_cancelled = True
            if self._process:
                self._process.terminate()


def _train(folder: str, path: str, earlier_hash: str | None, options: dict[str, Any]) -> None:
    from rayfix.model.training import train

    site = SiteFile(Path(folder)).site
    model = train(site, progress=lambda stage, fraction: _tell("progress", stage, fraction), **options)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it is too late to cancel
    if Path(path).exists() and model.hash != earlier_hash:
        with replacing(Path(f"{path}.previous")) as draft:
            shutil.copyfile(path, draft)
    model.save(Path(path))


def _tell(*news: object) -> None:
    print(json.dumps(news), flush=True)


def _end_with_server() -> None:
    """Its end of the pipe closes however it dies."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to take
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    threading.Thread(target=_end_with_server, daemon=True).start()
    try:
        _train(*json.loads(sys.argv[1]))
    except (RayfixError, CodegenError, OSError) as error:
        _tell("error", str(error))
