"""Write the site."""

import logging
from pathlib import Path

from rayfix.importers.espresense.building import building_of
from rayfix.importers.espresense.config import read_config
from rayfix.importers.espresense.devices import Chooser, tags_of
from rayfix.importers.template import name_of, refuse_to_overwrite
from rayfix.site.editing import check_site, save_site
from rayfix.site.schema import Site
from rayfix.site.secrets import Secrets

logger = logging.getLogger(__name__)


def site_from_espresense(folder: Path, path: Path, mqtt: str | None = None, choose: Chooser = lambda _: True) -> Site:
    """Write the site. With the broker's URL, `choose` is offered each device that fits one of the file's patterns."""
    config = read_config(path)
    refuse_to_overwrite(folder)
    data = {"name": name_of(folder), "away_after": config.away_timeout, **building_of(config)}
    check_site(folder, data)
    data["tags"], irks = tags_of(config, mqtt, choose)
    check_site(folder, data)
    if config.model_extra:
        logger.info("These settings have no use here, and were left out: %s.", ", ".join(config.model_extra))
    for tag, irk in irks.items():
        Secrets(folder).set("irks", tag, irk)
    return save_site(folder, data)
