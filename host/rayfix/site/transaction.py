"""Change several files of a site's folder together, or not at all.

Each new file is first written as a draft beside the old. Once all are on the disk, a journal names them, and they are
renamed into place. After a crash, whoever next opens the site finds the journal and finishes the renaming.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rayfix.errors import RayfixError
from rayfix.files import replacing

EDITS_FOLDER = ".edits"
JOURNAL = f"{EDITS_FOLDER}/journal.json"
LOCK_TIMEOUT_S = 60


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep every other thread and process from writing to the site. One thread may nest this."""
    own = folder.resolve() / EDITS_FOLDER
    try:
        if not own.exists():
            own.mkdir(parents=True, exist_ok=True)
            (own / ".gitignore").write_text("*\n")
        lock = FileLock(own / "lock", is_singleton=True)
        lock.acquire(LOCK_TIMEOUT_S, poll_interval=0.005)
    except Timeout:
        raise RayfixError(f"another program has been changing {folder} for a minute: wait for it, or end it") from None
    except OSError as error:
        raise _unwritable(folder, error) from error
    try:
        _finish(folder)
        yield
    finally:
        lock.release()


def recover(folder: Path) -> None:
    """Finish a transaction that was interrupted, or wait for one that is finishing."""
    if (folder / JOURNAL).exists():
        with locked(folder):
            pass


class Transaction:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.drafts: dict[str, Path] = {}

    def draft(self, name: str) -> Path:
        """Return where to write the file's new content. If nothing is written there, the file is removed."""
        self.drafts[name] = _draft_of(self.folder / name)
        self.drafts[name].unlink(missing_ok=True)
        return self.drafts[name]

    def latest(self, name: str) -> Path:
        """Return the file's draft if it has one, or else the file."""
        return self.drafts.get(name, self.folder / name)

    def copy(self, source: Path, name: str) -> None:
        """Make the file a copy of `source`, or remove it if that doesn't exist."""
        draft = self.draft(name)
        if source.exists():
            shutil.copyfile(source, draft)

    def append(self, name: str, lines: bytes) -> None:
        if name not in self.drafts:
            self.copy(self.folder / name, name)
        append_lines(self.drafts[name], lines)


@contextmanager
def transaction(folder: Path) -> Iterator[Transaction]:
    """Lock the site, and put the drafts in place if the block ends well."""
    with locked(folder):
        files = Transaction(folder)
        try:
            yield files
            _commit(files)
        except OSError as error:
            raise _unwritable(folder, error) from error
        finally:
            if not (folder / JOURNAL).exists():
                for draft in files.drafts.values():
                    draft.unlink(missing_ok=True)
        _finish(folder)


def append_lines(path: Path, lines: bytes) -> int:
    """Add whole lines to a file on the disk, or nothing, and return where they start."""
    with path.open("ab+", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        ending = b"" if file.read(1) in (b"", b"\n", b"\r") else b"\n"
        if file.write(ending + lines) < len(ending + lines):
            file.truncate(size)
            raise RayfixError(f"{path}: can't be written: the disk is full")
        os.fsync(file.fileno())
    return size + len(ending)


def flush(path: Path) -> None:
    """Put a file, or a folder's list of names, on the disk. Windows can't open a folder, and needn't."""
    if path.is_dir() and os.name != "posix":
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _commit(files: Transaction) -> None:
    if not files.drafts:
        return
    written = {name: draft.exists() for name, draft in files.drafts.items()}
    for name in filter(written.get, written):
        flush(files.drafts[name])
        with suppress(FileNotFoundError):
            shutil.copymode(files.folder / name, files.drafts[name])
    flush(files.folder)
    with replacing(files.folder / JOURNAL) as journal:
        journal.write_text(json.dumps(written))
    flush(files.folder / EDITS_FOLDER)


def _finish(folder: Path) -> None:
    journal = folder / JOURNAL
    if not journal.exists():
        return
    try:
        for name, is_written in json.loads(journal.read_text()).items():
            if not is_written:
                (folder / Path(name).name).unlink(missing_ok=True)
            elif (draft := _draft_of(folder / name)).exists():
                draft.replace((folder / name).resolve())
        flush(folder)
        journal.unlink()
        flush(journal.parent)
    except OSError as error:
        raise _unwritable(folder, error) from error


def _draft_of(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}.new")


def _unwritable(folder: Path, error: OSError) -> RayfixError:
    return RayfixError(f"{error.filename or folder}: can't be written: {error.strerror or error}")
