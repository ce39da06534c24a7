"""Opening a log, and saying what is wrong with one."""

import contextlib
import sqlite3
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from rayfix.errors import RayfixError
from rayfix.log.migrations import migrate

APPLICATION_ID = int.from_bytes(b"rayf")
VERSION = 3
LOCK_PATIENCE_S = 5.0
PAGE_BYTES = 1024
"""Each period rewrites a page for each tag, so small pages spare an SD card."""

ADVICE = {
    sqlite3.SQLITE_BUSY: "is locked by another program: close that program, or log to another file",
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
    """Return a connection in autocommit mode, which one thread at a time may use. Readers never block the writer."""
    if not create and not path.is_file():
        raise RayfixError(f"there is no log {path}: `rayfix monitor --log FILE` writes one")
    with contextlib.suppress(OSError):  # it exists, or SQLite will say why it can't
        path.touch(0o600, exist_ok=False)  # people's whereabouts are for the owner to share
    with explained(path), contextlib.ExitStack() as undo:
        database = sqlite3.connect(path, LOCK_PATIENCE_S, isolation_level=None, check_same_thread=False)
        undo.callback(database.close)
        if create and _is_empty(database):
            _create(database)
        _check(database, path)
        if create and version_of(database) < VERSION:
            with transaction(database):
                migrate(database)
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute("PRAGMA secure_delete = ON")
        database.execute("PRAGMA wal_autocheckpoint = 4000")
        database.execute("PRAGMA journal_size_limit = 67108864")
        undo.pop_all()
    return database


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


def version_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _is_empty(database: sqlite3.Connection) -> bool:
    return database.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _create(database: sqlite3.Connection) -> None:
    schema = resources.files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")
    stamps = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};"
    database.execute(f"PRAGMA page_size = {PAGE_BYTES}")
    database.execute("PRAGMA journal_mode = WAL")
    database.executescript(f"BEGIN IMMEDIATE; {schema} {stamps} COMMIT;")


def _check(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise RayfixError(f"{path} {ADVICE[sqlite3.SQLITE_NOTADB]}")
    if (version := version_of(database)) > VERSION:
        raise RayfixError(f"{path} is a log of version {version}, from a newer rayfix: upgrade rayfix to use it")
