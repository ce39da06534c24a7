"""Opening a log, and saying what is wrong with one."""

import contextlib
import errno
import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rayfix.errors import RayfixError
from rayfix.log.migrations import VERSION, create_schema, migrate, version_of

logger = logging.getLogger(__name__)

APPLICATION_ID = int.from_bytes(b"rayf")
LOCK_PATIENCE_S = 5.0
PAGE_BYTES = 512
"""Each commit rewrites a few pages that have hardly changed, so small pages spare an SD card."""
CHECKPOINT_PAGES = 32_000

ADVICE = {
    sqlite3.SQLITE_BUSY: "is locked by another program, or by an erasure: wait for that to end, or log to another file",
    sqlite3.SQLITE_FULL: "can't grow, as the disk is full: free some space, or log to another disk",
    sqlite3.SQLITE_IOERR: "can't be read or written: check that the disk isn't full or failing",
    sqlite3.SQLITE_CANTOPEN: "can't be opened: check that its folder exists, and that you may write there",
    sqlite3.SQLITE_READONLY: "is read-only: check the permissions of the file and of its folder",
    sqlite3.SQLITE_NOTADB: "isn't a rayfix log: name a file that `rayfix monitor --log` wrote, or a new one",
    sqlite3.SQLITE_CORRUPT: "is damaged: restore it from a copy, or try the sqlite3 tool's .recover",
}


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's errors about the file into messages for its user."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        advice = ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
        if advice is None:
            raise
        raise RayfixError(f"{path} {advice}") from error


def open_log(path: Path, create: bool = False) -> sqlite3.Connection:
    """Open a log for writing, and upgrade it if it is old. Readers never block the writer.

    The connection is in autocommit mode, and one thread at a time may use it.
    """
    if not create:
        _check_exists(path)
    with contextlib.suppress(OSError):  # it exists, or SQLite will say why it can't
        path.touch(0o600, exist_ok=False)  # people's whereabouts are for the owner to share
    with explained(path), contextlib.ExitStack() as undo:
        database = _connect(path)
        undo.callback(database.close)
        if create and _is_empty(database):
            _create(database)
        _check(database, path)
        database.execute("PRAGMA journal_mode = WAL")  # a new log isn't in it yet, nor is a restored one
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute("PRAGMA secure_delete = FAST")  # zeroing every freed page would double what is written
        database.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")
        database.execute("PRAGMA journal_size_limit = 67108864")
        if version_of(database) < VERSION:
            _upgrade(database, path)
        undo.pop_all()
    return database


@contextlib.contextmanager
def reading_any_version(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a log without changing it, even on a read-only disk. Its `runs` and `events` are alike in every version."""
    _check_exists(path)
    with explained(path), contextlib.ExitStack() as stack:
        database = stack.enter_context(contextlib.closing(_connect_to_read(path, stack)))
        _check(database, path)
        yield database


@contextlib.contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a log without changing it. An old one is read through an upgraded temporary copy."""
    with reading_any_version(path) as database, contextlib.ExitStack() as stack:
        if version_of(database) < VERSION:
            original, database = database, stack.enter_context(contextlib.closing(_connect("")))
            original.backup(database)
            with transaction(database):
                migrate(database)
        yield database


@contextlib.contextmanager
def snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """Read the log as it is now, though a monitor may go on writing it. Don't hold it for long."""
    with reading(path) as database:
        database.execute("BEGIN")
        yield database


def is_log(path: Path) -> bool:
    """Look only at the file's header. Not for a process that has it open: closing a file drops its locks."""
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3\0") and header[68:] == APPLICATION_ID.to_bytes(4)


def copy_log(path: Path, target: Path) -> None:
    """Write the log as it is at this moment to one new file, while a monitor goes on writing it."""
    with reading_any_version(path) as database:
        try:
            database.execute("VACUUM INTO ?", [str(target.resolve())])
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_FULL:
                raise
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error  # the target's disk, not the log's


@contextlib.contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


def set_lock_patience(database: sqlite3.Connection, seconds: float | None) -> None:
    """With None, wait as long as a new connection does."""
    database.execute(f"PRAGMA busy_timeout = {1000 * (seconds or LOCK_PATIENCE_S):.0f}")


def empty_write_ahead_log(database: sqlite3.Connection) -> bool:
    """Return whether that could be done, which it can't while another program is reading."""
    return not database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]


def _connect(target: Path | str) -> sqlite3.Connection:
    """Text is a URI, or empty for a temporary file."""
    is_uri = isinstance(target, str)
    return sqlite3.connect(target, LOCK_PATIENCE_S, isolation_level=None, check_same_thread=False, uri=is_uri)


def _connect_to_read(path: Path, stack: contextlib.ExitStack) -> sqlite3.Connection:
    """SQLite reads a log through two files beside it, which it can't make, or remove, where it may not write."""
    path = path.resolve()
    if all(os.access(place, os.W_OK) for place in (path, path.parent)):
        return _connect(path)
    if not Path(f"{path}-wal").exists():
        return _connect(f"{path.as_uri()}?immutable=1")
    if Path(f"{path}-shm").exists():
        return _connect(f"{path.as_uri()}?mode=ro")
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "log")
    for suffix in "", "-wal":
        shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
    return _connect(copy)


def _check_exists(path: Path) -> None:
    if not path.is_file():
        raise RayfixError(f"there is no log {path}: `rayfix monitor --log FILE` writes one")


def _is_empty(database: sqlite3.Connection) -> bool:
    return database.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _create(database: sqlite3.Connection) -> None:
    database.execute(f"PRAGMA page_size = {PAGE_BYTES}")
    with transaction(database):
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        create_schema(database)


def _upgrade(database: sqlite3.Connection, path: Path) -> None:
    logger.info("upgrading %s to version %s, which takes a minute or two for each gigabyte", path, VERSION)
    with transaction(database):
        migrate(database)
    database.execute("VACUUM")  # the old rows' pages are free, but still hold them
    empty_write_ahead_log(database)


def _check(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise RayfixError(f"{path} {ADVICE[sqlite3.SQLITE_NOTADB]}")
    if (version := version_of(database)) > VERSION:
        raise RayfixError(f"{path} is a log of version {version}, from a newer rayfix: upgrade rayfix to use it")
