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
    state: Literal["running", "done", "failed", "cancelled"] = "running"
    message: str = "Starting"
    fraction: float | None = None
    can_cancel: bool = False


class Jobs:
    def __init__(self) -> None:
        self.latest: Job | None = None
        self._lock = threading.Lock()
        self._cancel: Callable[[], None] | None = None
        self.is_cancelled = False

    def start(self, name: str, work: Callable[[Report], str], cancel: Callable[[], None] | None = None) -> Job:
        """`work` returns what to tell the user at the end. `cancel` makes it raise RayfixError."""
        with self._lock:
            if self.latest and self.latest.state == "running":
                raise RayfixError(f"{self.latest.name} is still running: wait for it to end")
            self.latest = job = Job(name, can_cancel=cancel is not None)
            self._cancel, self.is_cancelled = cancel, False
            self._thread = threading.Thread(target=self._run, args=(job, work), name=name, daemon=True)
            self._thread.start()
        return job

    def is_busy(self) -> bool:
        return bool((job := self.latest) and job.state == "running")

    def wait(self) -> None:
        """Return once no job runs."""
        if self.is_busy():
            self._thread.join()

    def cancel(self) -> Job | None:
        """End the running job if it can be ended, and return it."""
        with self._lock:
            if self._cancel:
                self.is_cancelled = True
                self._cancel()
                self._thread.join()
            return self.latest

    def _run(self, job: Job, work: Callable[[Report], str]) -> None:
        def report(message: str, fraction: float | None = None) -> None:
            self.latest = replace(job, message=message, fraction=fraction)

        try:
            self.latest = replace(job, state="done", message=work(report))
        except (RayfixError, CodegenError, OSError) as error:
            if self.is_cancelled:
                self.latest = replace(job, state="cancelled", message="Cancelled. Nothing was changed.")
            else:
                self.latest = replace(job, state="failed", message=str(error))
        except Exception as error:
            logger.exception("%s failed", job.name)
            self.latest = replace(job, state="failed", message=f"{job.name} failed: {error!r}")
