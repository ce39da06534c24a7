"""Run one slow job at a time, training or flashing, while the page follows its progress."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from rayfix.errors import RayfixError
from rayfix_codegen.errors import CodegenError

logger = logging.getLogger(__name__)


class Report(Protocol):
    def __call__(self, message: str, fraction: float | None = None, /) -> None: ...


@dataclass(frozen=True)
class Job:
    name: str
    state: Literal["running", "done", "failed"] = "running"
    message: str = "Starting"
    fraction: float | None = None


class Jobs:
    def __init__(self) -> None:
        self.latest: Job | None = None
        self._lock = threading.Lock()

    def start(self, name: str, work: Callable[[Report], str]) -> Job:
        """`work` returns what to tell the user at the end."""
        with self._lock:
            if self.latest and self.latest.state == "running":
                raise RayfixError(f"{self.latest.name} is still running: wait for it to end")
            self.latest = job = Job(name)
        threading.Thread(target=self._run, args=(job, work), name=name, daemon=True).start()
        return job

    def _run(self, job: Job, work: Callable[[Report], str]) -> None:
        def report(message: str, fraction: float | None = None) -> None:
            self.latest = replace(job, message=message, fraction=fraction)

        try:
            self.latest = replace(job, state="done", message=work(report))
        except (RayfixError, CodegenError, OSError) as error:
            self.latest = replace(job, state="failed", message=str(error))
        except Exception as error:
            logger.exception("%s failed", job.name)
            self.latest = replace(job, state="failed", message=f"{job.name} failed: {error!r}")
