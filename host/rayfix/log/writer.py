"""Writing records to a log, through a locked file, a full disk and the file's removal."""

import contextlib
import logging
import os
import sqlite3
import time
from pathlib import Path
from typing import TYPE_CHECKING

from rayfix.drops import count_drops
from rayfix.errors import RayfixError
from rayfix.log import disk, fix_store, forgetting, inserting, reading_blocks
from rayfix.log.database import empty_write_ahead_log, explained, open_log, set_lock_patience, transaction
from rayfix.log.inserting import LOGGED, WITH_A_RUN, LoggedRun, Rows
from rayfix.records import Heartbeat, Reading, Record, Run
from rayfix.text import counted

if TYPE_CHECKING:
    from rayfix.site.schema import Site

logger = logging.getLogger(__name__)

COMMIT_EVERY_S = 0.7
"""With a session's quarter of a second between calls, a killed process loses under a second."""
TIDY_EVERY_S = 600.0
DISK_EVERY_S = 5.0
MOST_READINGS = 25_000_000
"""About 100 MB."""
MOST_UNWRITTEN = 500_000
"""Of each kind of record, so that readings don't crowd out fixes, nor fixes events and alerts."""
RECORDS_PER_S_OF_PAUSE = 50_000
PATIENT_LOCK_WAIT_S = 0.05
SMALL_LOG_PAGES = 16_000


class LogWriter:
    """Records wait in memory for `COMMIT_EVERY_S` at most.

    A `patient` writer outlasts a locked file or a full disk: it warns, keeps what it can, and tries again.
    """

    def __init__(
        self,
        path: Path,
        keep_days: float | None = None,
        most_readings: int = MOST_READINGS,
        patient: bool = True,
        keep_event_days: float | None = None,
    ) -> None:
        self._site: Site | None = None
        self._names: dict[str, str] = {}
        self._path = path
        self._keep_days = keep_days
        self._keep_event_days = keep_event_days or keep_days
        self._most_readings = most_readings
        self._patient = patient
        self._unwritten: dict[type, Rows] = {kind: [] for kind in LOGGED if kind is not Reading or most_readings}
        self._runs: dict[str, LoggedRun] = {}
        """Each gateway's newest."""
        self._changed_runs: dict[LoggedRun, None] = {}
        self._run_ids: dict[LoggedRun, int] = {}
        self._commit_at = self._tidy_at = self._disk_at = 0.0
        self.disk: disk.DiskSpace | None = None
        """As last measured. A replay doesn't measure it."""
        self.trouble: str | None = None
        """Why the log can't be written, while it can't."""
        self._has_readings = self._is_at_cap = self._is_disk_low = False
        self._dropped = 0
        self._database: sqlite3.Connection | None = None
        self._file: os.stat_result
        self._fixes: fix_store.FixStore
        try:
            self._commit(hurry=False)
        except RayfixError:
            self._disconnect()
            raise

    def follow(self, site: "Site | None") -> None:
        """Log the tags' names too, so that `erase` can take one after the tag has left the site's list."""
        if site and site is not self._site:
            self._site, self._names = site, {tag.id: tag.name for tag in site.tags if tag.name}

    def add(self, gateway: str, records: list[Record]) -> None:
        for record in records:
            if (rows := self._unwritten.get(type(record))) is not None:
                rows.append((record, self._run_of(gateway, record) if isinstance(record, WITH_A_RUN) else None))
            elif isinstance(record, Run):
                self._runs[gateway] = run = LoggedRun(record.time, record.gateway, record)
                self._changed_runs[run] = None
            elif isinstance(record, Heartbeat) and gateway in self._runs and record.drops != self._runs[gateway].drops:
                self._runs[gateway].drops = record.drops
                self._changed_runs[self._runs[gateway]] = None

    def commit_if_due(self, is_due: bool = False) -> None:
        if time.monotonic() < self._commit_at and not is_due:
            return
        self._commit_at = time.monotonic() + COMMIT_EVERY_S
        try:
            self._commit(hurry=self._patient)
        except RayfixError as error:
            if not self._patient:
                raise
            self._hold_on(error)

    def close(self) -> None:
        try:
            self._commit(hurry=False)
        except RayfixError as error:
            lost = counted(self._dropped + self._waiting(), "record")
            raise RayfixError(f"{error}. It lacks the last {lost}") from error
        else:
            with contextlib.suppress(sqlite3.OperationalError):  # the log is complete without it
                self._compact(self._connect())
        finally:
            self._disconnect()

    def _run_of(self, gateway: str, record: Record) -> LoggedRun:
        if gateway not in self._runs:
            self._runs[gateway] = LoggedRun(record.time, gateway)
        return self._runs[gateway]

    def _waiting(self) -> int:
        return sum(map(len, self._unwritten.values()))

    def _hold_on(self, error: RayfixError) -> None:
        if not self.trouble:
            logger.warning("%s. Meanwhile, records are held in memory", error)
        self.trouble = str(error)
        before = self._waiting()
        self._commit_at += before / RECORDS_PER_S_OF_PAUSE  # each attempt may write everything before it fails
        for rows in self._unwritten.values():
            del rows[:-MOST_UNWRITTEN]
        self._dropped += count_drops("log_unwritable", before - self._waiting())

    def _commit(self, hurry: bool) -> None:
        with explained(self._path):
            database = self._connect()
            set_lock_patience(database, PATIENT_LOCK_WAIT_S if hurry else None)
            if self._patient and time.monotonic() >= self._disk_at:
                self._measure_disk(database)
            if time.monotonic() >= self._tidy_at:
                self._tidy(database)
            self._has_readings |= bool(self._unwritten.get(Reading))
            if self._waiting() or self._changed_runs:
                with transaction(database):
                    run_ids = self._insert(database)
                    is_at_cap = self._cap_readings(database, exactly=False)
                self._note_written(run_ids, is_at_cap)
        if self.trouble:
            logger.warning("%s is being written again, with %s lost", self._path, counted(self._dropped, "record"))
        self.trouble, self._dropped = None, 0

    def _insert(self, database: sqlite3.Connection) -> dict[LoggedRun, int]:
        """Return the runs' ids, which hold only once the transaction is committed."""
        run_ids = dict(self._run_ids)
        in_use = {run: None for rows in self._unwritten.values() for _, run in rows if run}
        for run in self._changed_runs | in_use:
            if run not in self._run_ids:
                run_ids[run] = inserting.insert_run(database, run)
            if run not in self._run_ids or run in self._changed_runs:
                inserting.update_drops(database, run_ids[run], run.drops)
        inserting.insert_records(database, self._unwritten, run_ids, self._names, self._fixes)
        return run_ids

    def _cap_readings(self, database: sqlite3.Connection, exactly: bool) -> bool:
        """Return whether there were too many. A run that logs none leaves alone those that the log has."""
        excess = reading_blocks.total(database) - self._most_readings if self._has_readings else 0
        if exactly or excess > self._most_readings // 100:  # a little at every commit would write more
            reading_blocks.delete_oldest(database, excess, exactly)
        return excess > 0

    def _note_written(self, run_ids: dict[LoggedRun, int], is_at_cap: bool) -> None:
        self._run_ids = {run: run_ids[run] for run in self._runs.values() if run in run_ids}
        self._changed_runs.clear()
        for rows in self._unwritten.values():
            rows.clear()
        if is_at_cap and not self._is_at_cap:
            self._is_at_cap = True
            logger.warning(
                "%s holds its limit of %s raw readings, so the oldest now make way; every fix is kept. "
                "--max-readings sets the limit",
                self._path,
                f"{self._most_readings:,}",
            )

    def _measure_disk(self, database: sqlite3.Connection) -> None:
        self._disk_at = time.monotonic() + DISK_EVERY_S
        with contextlib.suppress(OSError):  # it was moved this moment, which the next commit finds
            self.disk = space = disk.measure(database, self._path, self._keep_days, time.time())
            if space.is_ample if self._is_disk_low else space.is_low:
                self._is_disk_low = space.is_low
                logger.warning("%s", space.message)

    def _tidy(self, database: sqlite3.Connection) -> None:
        """Pack the recent fixes, and delete what is too old. It also finds out whether the log is locked."""
        with transaction(database):
            fix_store.pack(database)
        self._fixes = fix_store.FixStore()
        self._tidy_at = time.monotonic() + TIDY_EVERY_S
        if self._keep_event_days:
            cutoffs = forgetting.cutoffs(time.time(), self._keep_days, self._keep_event_days)
            forgetting.forget_before(database, *cutoffs)

    def _compact(self, database: sqlite3.Connection) -> None:
        with transaction(database):
            fix_store.pack(database)
            self._cap_readings(database, exactly=True)
        pages, free = database.execute("SELECT * FROM pragma_page_count, pragma_freelist_count").fetchone()
        if pages < SMALL_LOG_PAGES and free > pages / 10:  # the room for recent fixes would be much of a short log
            database.execute("VACUUM")

    def _connect(self) -> sqlite3.Connection:
        if self._database and not self._is_in_place():
            logger.warning("%s was moved or deleted, so a new log begins there", self._path)
            self._let_go(self._database)
        if not self._database:
            self._database = open_log(self._path, create=True)
            self._file = self._path.stat()
            self._run_ids, self._tidy_at = {}, 0.0
        return self._database

    def _is_in_place(self) -> bool:
        """SQLite would go on writing to a file that has no name any more."""
        try:
            return os.path.samestat(self._file, self._path.stat())
        except OSError:
            return False

    def _let_go(self, database: sqlite3.Connection) -> None:
        """Complete the file where it is now. Its two companions stay behind, and would mislead the next log."""
        with contextlib.suppress(sqlite3.OperationalError):
            empty_write_ahead_log(database)
        self._disconnect()
        with contextlib.suppress(OSError):
            if not self._path.exists():
                for suffix in "-wal", "-shm":
                    Path(f"{self._path}{suffix}").unlink()

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None
