"""The model file: a zip of one JSON manifest and the arrays that it names."""

import io
import json
import textwrap
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix_codegen.storage import Array

FORMAT_VERSION = 4
"""Rises when a release stores a class or a field that the one before doesn't know. Older formats all still open."""
MANIFEST = "model.json"


class Contents(NamedTuple):
    manifest: dict[str, Any]
    arrays: dict[str, Array]
    version: int = FORMAT_VERSION


def write_archive(path: Path, contents: Contents) -> None:
    members = {MANIFEST: json.dumps({"format": contents.version, **contents.manifest}).encode()}
    for name, array in sorted(contents.arrays.items()):
        np.save(saved := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = saved.getvalue()
    _check_size(path, sum(map(len, members.values())))
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)  # carries a fixed date, so the same model gives the same bytes
            entry.create_system = 0
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def read_archive(path: Path) -> Contents:
    if not path.is_file():
        raise RayfixError(f"{path} isn't a model file: make one with `rayfix train SITE -o MODEL`")
    try:
        with zipfile.ZipFile(path) as archive:
            return _unpack(path, archive)
    except (RayfixError, PermissionError):
        raise
    except Exception as error:  # zip, zlib, JSON and NumPy each fail in their own ways
        raise RayfixError(
            f"{path} is damaged, or isn't a rayfix model ({cause(error)}): copy or train it again"
        ) from error


def cause(error: Exception) -> str:
    return textwrap.shorten(f"{type(error).__name__}: {error}", 160)


def _unpack(path: Path, archive: zipfile.ZipFile) -> Contents:
    def read(name: str) -> bytes:
        with archive.open(name) as member:
            return member.read(archive.getinfo(name).file_size)  # with no size, it unpacks however much there is

    _check_size(path, sum(entry.file_size for entry in archive.infolist()))
    manifest = json.loads(read(MANIFEST))
    if (version := manifest.pop("format")) > FORMAT_VERSION:
        raise RayfixError(
            f"{path} was made by a newer rayfix (format {version}; this one reads {FORMAT_VERSION}): upgrade rayfix"
        )
    names = [name for name in archive.namelist() if name != MANIFEST]
    return Contents(manifest, {Path(name).stem: np.load(io.BytesIO(read(name))) for name in names}, version)


def _check_size(path: Path, unpacked_bytes: int) -> None:
    if unpacked_bytes > limits.MODEL_BYTES:
        raise RayfixError(
            f"{path}: unpacked, the model is over the limit of {limits.MODEL_BYTES >> 30} GB: "
            "unless the file is damaged, split the site in two"
        )
