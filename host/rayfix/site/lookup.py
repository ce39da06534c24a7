"""Finding a site's folder, and naming its anchors and tags from the command line."""

import logging
from pathlib import Path

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.site import keys
from rayfix.site.loading import SITE_FILE, load_site
from rayfix.site.names import Names
from rayfix.site.schema import Anchor, Site
from rayfix.site.secrets import SECRETS_FILE, Secrets
from rayfix.site.tags import Tag
from rayfix.text import name_fault

log = logging.getLogger(__name__)


def find_site(name: str, model_path: Path) -> Site | None:
    """Look beside the model and in the working folder, and one level below each, for its site with a site key."""
    roots = dict.fromkeys([model_path.resolve().parent, Path.cwd()])
    for pattern in (SECRETS_FILE, f"*/{SECRETS_FILE}"):
        folders = [path.parent for root in roots for path in sorted(root.glob(pattern))]
        sites = [load_site(folder) for folder in dict.fromkeys(folders) if (folder / SITE_FILE).is_file()]
        found = [site for site in sites if site.name == name and keys.has_site_key(secrets_of(site))]
        if len(found) > 1:
            raise RayfixError(f"{found[0].folder} and {found[1].folder} both hold {name!r}: choose with --site DIR")
        if found:
            log.info("Tags and keys come from %s.", found[0].folder)
            return found[0]
    return None


def folder_of(site: Site) -> Path:
    if site.folder is None:
        raise RayfixError(f"site {site.name!r} has no folder to keep its keys in: load it with load_site")
    return site.folder


def secrets_of(site: Site) -> Secrets:
    return Secrets(folder_of(site))


def with_anchor(site: Site, name: str) -> tuple[Site, str]:
    """Return a site that has this anchor, and its id as the site spells it."""
    index = Names(site.anchor_ids).index(_checked(name))
    if index >= 0:
        return site, site.anchor_ids[index]
    anchor = Anchor(id=name)
    return site.model_copy(update={"anchors": (*site.anchors, anchor)}), anchor.id


def tag_named(site: Site, name: str) -> Tag:
    """Return the listed tag, or a new one."""
    index = Names(site.tag_ids).index(_checked(name))
    return site.tags[index] if index >= 0 else Tag(id=name)


def with_tag(site: Site, tag: Tag) -> Site:
    """Return a site that lists this tag, in place of any with its id."""
    tags = [tag if other.id == tag.id else other for other in site.tags]
    if tag not in tags and len(tags) >= limits.LISTED_TAGS:
        raise RayfixError(f"{SITE_FILE} already lists {limits.LISTED_TAGS} tags, which is the limit: remove one")
    return site.model_copy(update={"tags": tuple(tags if tag in tags else [*tags, tag])})


def _checked(name: str) -> str:
    if fault := name_fault(name.strip()):
        raise RayfixError(f"the name {name!r} {fault}: choose another")
    return name.strip()
