"""Training for the web app, in a process of its own, where it can't hold up the server and can be cancelled."""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rayfix.errors import RayfixError
from rayfix.methods.base import Progress
from rayfix.model.learning import can_learn, relearn, relink
from rayfix.model.model import Model, load_model
from rayfix.model.training import train
from rayfix.service.jobs import Report
from rayfix.site.store import SiteFile
from rayfix_codegen.errors import CodegenError

FIRST_SHARE = 0.4
"""Of the progress bar, for the training that comes before any learning from traffic."""


class Training:
    """Train afresh with these options of `rayfix.train`, or `start` from a model. Then learn from any `traffic`."""

    def __init__(
        self,
        folder: Path,
        start: dict[str, Any] | Model,
        traffic: Path | None,
        niceness: int = 0,
        has_new_links: bool = False,
    ) -> None:
        self._folder, self._start, self._traffic, self._niceness = folder, start, traffic, niceness
        self._has_new_links = has_new_links
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._is_cancelled = False

    def run(self, report: Report) -> Model:
        """Return the best model, which may be the one that it started from."""
        with TemporaryDirectory() as scratch:
            path, start = Path(scratch, "model.rayfix"), self._start
            if isinstance(start, Model):
                start.save(path)
            options, traffic = None if isinstance(start, Model) else start, self._traffic and str(self._traffic)
            self._follow(json.dumps([str(self._folder), str(path), options, traffic, self._has_new_links]), report)
            return load_model(path)

    def cancel(self) -> None:
        with self._lock:
            self._is_cancelled = True
            if self._process:
                self._process.terminate()

    def _follow(self, arguments: str, report: Report) -> None:
        command, pipe = [sys.executable, "-P", "-m", __name__, arguments], subprocess.PIPE
        flags = getattr(subprocess, "IDLE_PRIORITY_CLASS", 0) if self._niceness else 0  # Windows' way to be nice
        with self._lock:
            if self._is_cancelled:
                raise RayfixError("cancelled")
            self._process = process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, creationflags=flags)
            if self._niceness and sys.platform != "win32":
                os.setpriority(os.PRIO_PROCESS, process.pid, self._niceness)
        with process:
            assert process.stdout
            for kind, *details in map(json.loads, process.stdout):
                if kind == "error":
                    raise RayfixError(*details)
                report(*details)
            if self._is_cancelled:  # it may have finished meanwhile
                raise RayfixError("cancelled")
            if process.wait():
                raise RayfixError(f"training ended with status {process.returncode}: the computer may be out of memory")


def _train(folder: str, path: str, options: dict[str, Any] | None, traffic: str | None, has_new_links: bool) -> None:
    site = SiteFile(Path(folder)).site
    share = (FIRST_SHARE if traffic else 1.0) if options or has_new_links else 0.0
    model = train(site, progress=_progress(0, share), **options) if options else load_model(path)
    if has_new_links and not options:
        model = relink(site, model, _progress(0, share)) or model
    if traffic and Path(traffic).exists() and can_learn(model):
        model = relearn(site, model, Path(traffic), _progress(share, 1)) or model
    model.save(path)


def _progress(start: float, end: float) -> Progress:
    return lambda stage, done: _tell("progress", stage, start + done * (end - start))


def _tell(*news: object) -> None:
    print(json.dumps(news), flush=True)


def _end_with_server() -> None:
    """End this process once the server's end of the pipe closes, which it does however the server dies."""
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
