"""A small example site to edit."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

import tomlkit

from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix.site.loading import SITE_FILE, parse_site
from rayfix.site.schema import Site


def site_from_template(folder: Path) -> Site:
    refuse_to_overwrite(folder)
    document = tomlkit.parse(files(__package__).joinpath("template.toml").read_text(encoding="utf-8"))
    document["name"] = name_of(folder)
    site = parse_site(tomlkit.dumps(document), folder / SITE_FILE)
    with replacing(folder / SITE_FILE) as draft:
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")
    return site


def name_of(folder: Path) -> str:
    return folder.resolve().name or "site"


def refuse_to_overwrite(folder: Path, names: Iterable[str] = ()) -> None:
    if folder.is_file():
        raise RayfixError(f"{folder} is a file: name a new folder, as in `rayfix init DIR --from-table {folder}`")
    for name in (SITE_FILE, *names):
        if (folder / name).exists():
            raise RayfixError(f"{folder / name} exists already, and was left alone: name a new folder")
