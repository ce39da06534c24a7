"""A site's folder and its log as one ZIP archive, and back."""

import contextlib
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path, PurePosixPath, PureWindowsPath

from pydantic import BaseModel

from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix.log.database import copy_log, is_log
from rayfix.site.loading import SITE_FILE
from rayfix.site.secrets import SECRETS_FILE, make_private
from rayfix.site.transaction import flush, locked

FORMAT = 1
MANIFEST = ".rayfix-backup.json"
DEFAULT_LOG = "log.db"
_METHODS = (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError)
"""What `zipfile` and the manifest's reader raise for changed bytes."""


class Manifest(BaseModel):
    format: int = FORMAT
    files: list[str] = []
    """All of them, with the logs."""
    logs: list[str] = []

    @property
    def has_secrets(self) -> bool:
        return any(PurePosixPath(name).name == SECRETS_FILE for name in self.files)


def back_up(folder: Path, output: Path, log: Path | None = None) -> Manifest:
    """Archive the files as they are between two edits, and each log as it is at one moment."""
    if not (folder / SITE_FILE).is_file():
        raise RayfixError(f"{folder / SITE_FILE} doesn't exist: name a site's folder")
    if output.is_file() and output.stat().st_size and not _is_backup(output):
        raise RayfixError(f"{output} exists, and isn't a rayfix backup: name another file")
    with replacing(output) as draft, tempfile.TemporaryDirectory(prefix=".", dir=draft.parent) as scratch:
        for private in draft, *([output] if output.exists() else []):  # the draft takes an old file's mode
            private.touch(0o600)
            make_private(private)
        manifest = _copy_site(folder, log, Path(scratch))
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
            for name in manifest.files:
                archive.write(Path(scratch, name), name)
    return manifest


def restore(backup: Path, folder: Path) -> Manifest:
    """Unpack a backup into a new or empty folder: all of it, or nothing."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RayfixError(f"{folder} exists and isn't an empty folder, and restore overwrites nothing: name a new one")
    with backup.open("rb") as file, contextlib.ExitStack() as undo:
        with _damage_explained(backup):
            archive = zipfile.ZipFile(file)
            manifest = _checked_manifest(backup, archive)
        if not folder.exists():
            folder.mkdir(0o700, parents=True)
            undo.callback(folder.rmdir)
        size = sum(member.file_size for member in archive.infolist())
        if size > shutil.disk_usage(folder).free:
            raise RayfixError(
                f"{backup} unpacks to {size / 1e6:,.0f} MB, more than is free at {folder}: free some space"
            )
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
            with _damage_explained(backup):
                for name in manifest.files:
                    _extract(archive, name, Path(scratch, name))
            for entry in list(Path(scratch).iterdir()):
                entry.rename(folder / entry.name)
        flush(folder)
        undo.pop_all()
    return manifest


def _copy_site(folder: Path, log: Path | None, scratch: Path) -> Manifest:
    with locked(folder) if os.access(folder, os.W_OK) else contextlib.nullcontext():
        paths = {path.relative_to(folder).as_posix(): path for path in _files_in(folder)}
        logs = {name: path for name, path in paths.items() if is_log(path)}
        companions = {f"{name}-{suffix}" for name in logs for suffix in ("wal", "shm", "journal")}
        plain = [name for name in paths if name not in logs and name not in companions and not _is_backup(paths[name])]
        for name in *plain, *logs:
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        for name in plain:
            shutil.copy2(paths[name], scratch / name)
    if log and log.resolve() not in map(Path.resolve, logs.values()):
        names = chain([DEFAULT_LOG], (f"log-{number}.db" for number in count(2)))
        logs[next(name for name in names if name not in paths)] = log
    for name, path in logs.items():
        copy_log(path, scratch / name)
    return Manifest(files=sorted([*plain, *logs]), logs=sorted(logs))


def _files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if _is_kept(path.name) and path.is_file():
            yield path
        elif _is_kept(path.name) and path.is_dir() and not folder.resolve().is_relative_to(path.resolve()):
            yield from _files_in(path)


def _is_kept(name: str) -> bool:
    """Hidden files are drafts, the copies for Undo, and other programs' own."""
    return not name.startswith(".") or name == ".gitignore"


def _is_backup(path: Path) -> bool:
    with contextlib.suppress(*_DAMAGE), zipfile.ZipFile(path) as archive:
        return MANIFEST in archive.namelist()
    return False


def _checked_manifest(backup: Path, archive: zipfile.ZipFile) -> Manifest:
    for name in archive.namelist():
        spelt = PureWindowsPath(name)  # which takes either kind of slash
        if spelt.anchor or ".." in spelt.parts:
            raise RayfixError(f"{backup} has a path that leaves the folder, {name!r}, so nothing was restored")
    if any(one.header_offset < 0 or one.compress_type not in _METHODS for one in archive.infolist()):
        raise ValueError("a damaged directory")  # which zipfile would report as an error of the disk
    manifest = Manifest.model_validate_json(archive.read(MANIFEST))
    if manifest.format > FORMAT:
        raise RayfixError(f"{backup} is from a newer rayfix: upgrade rayfix to restore it")
    is_as_listed = sorted(archive.namelist()) == sorted({MANIFEST, *manifest.files})
    if not (is_as_listed and all(_is_kept(part) for name in manifest.files for part in PureWindowsPath(name).parts)):
        raise ValueError("other files than a backup has")
    return manifest


def _extract(archive: zipfile.ZipFile, name: str, target: Path) -> None:
    target.parent.mkdir(0o700, parents=True, exist_ok=True)
    target.touch(0o600, exist_ok=False)
    if target.name == SECRETS_FILE:
        make_private(target)
    with archive.open(name) as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    flush(target)


@contextlib.contextmanager
def _damage_explained(backup: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise RayfixError(
            f"{backup} is damaged, or isn't from `rayfix backup`, so nothing was restored: try another copy"
        ) from error
