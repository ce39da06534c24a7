"""Write site.toml."""

import tomllib
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import tomlkit

from rayfix.errors import RayfixError
from rayfix.files import replacing
from rayfix.site.layout import rewritten
from rayfix.site.loading import SITE_FILE, parse_site
from rayfix.site.schema import Site
from rayfix.site.transaction import locked


def site_data(site: Site) -> dict[str, Any]:
    """Return the site as plain data, without what is left at its default."""
    return site.model_dump(mode="json", exclude_defaults=True)


def check_site(folder: Path, data: Mapping[str, Any]) -> Site:
    """Validate plain data as `save_site` would, and write nothing."""
    return parse_site(tomlkit.dumps(_plain(data)), folder / SITE_FILE)


def save_site(folder: Path, site: Site | Mapping[str, Any]) -> Site:
    """Write a whole site.toml, if it is valid. To change a site that is in use, see `steps.edit_site`."""
    path = folder / SITE_FILE
    with locked(folder) if path.exists() else nullcontext():
        text = site_text(folder, site)
        saved = parse_site(text, path)
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")
    return saved


def site_text(folder: Path, site: Site | Mapping[str, Any]) -> str:
    """Return the folder's site.toml, changed to say `site`, with its comments kept."""
    path = folder / SITE_FILE
    data = _plain(site_data(site) if isinstance(site, Site) else site)
    try:
        return rewritten(path.read_text(encoding="utf-8-sig") if path.exists() else "", data)
    except (tomllib.TOMLDecodeError, tomlkit.exceptions.TOMLKitError, UnicodeDecodeError) as error:
        raise RayfixError(f"{path} isn't valid TOML, so it was left alone: {error}") from error


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item not in (None, [], (), {})}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
