"""Bring the tracker of model formats 1 to 3, and the network of 1 and 2, to today's operations."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from rayfix.methods.base import Locator
from rayfix.methods.following.borders import Borders
from rayfix.methods.mlp.locator import Mlp
from rayfix.methods.options import Options
from rayfix.methods.radiomap.budget import memory_used
from rayfix.site.schema import Site

logger = logging.getLogger(__name__)

CURRENT_SINCE = {"Mlp": 3, "Tracker": 4}
"""The first format in which each kind of locator has today's operations."""
PEAKS_SHARE = 0.3
PEAK_ABOVE_MEAN_DB = 0.5
"""The old network's slow mean of levels is about that share of the peaks' mean and the rest the level, less this."""


def needs_migration(version: int, manifest: dict[str, Any]) -> bool:
    return version < CURRENT_SINCE.get(manifest["locator"]["kind"], 0)


def migrated_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return it with today's fields, and with no program."""
    locator = manifest["locator"]
    fields = dict(locator["fields"]["model"]["fields"])
    fields.pop("unrest_db", None)
    if means := fields.pop("means", None):
        old = means["fields"]
        inputs = {"typical_dbm": old["usual_dbm"], "faintest_dbm": old["faintest_dbm"], "rows": [0, 2]}
        fields |= {"period_s": old["period_s"], "inputs": {"kind": "Inputs", "fields": inputs}}
    model = locator["fields"]["model"] | {"fields": fields}
    return manifest | {"locator": locator | {"fields": locator["fields"] | {"model": model}}, "program": None}


def migrated_fields(site: Site, fields: dict[str, Any]) -> dict[str, Any]:
    """Take a `Model`'s fields as they were decoded from `migrated_manifest`, and lower the locator afresh."""
    locator: Locator = fields["locator"]
    if isinstance(locator, Mlp):
        locator = _migrated_network(site, locator)
    program, options = locator.lower(fields["origin_m"]), Options(board=fields["board"], tags=fields["tags"])
    assert program
    # Today's program may keep more for each tag.
    while options.tags > 1 and memory_used(program, site, options) > 1:
        options = replace(options, tags=options.tags - 1)
    if options.tags < fields["tags"]:
        logger.warning(
            "this model, from an earlier rayfix, now leaves a %s room for %d of its %d tags: train it again for all",
            *(options.board, options.tags, fields["tags"]),
        )
    return fields | {"locator": locator, "program": program, "tags": options.tags}


def _migrated_network(site: Site, mlp: Mlp) -> Mlp:
    """Feed it today's inputs. The old ones were a quick mean of the levels and a slow one."""
    anchors = len(site.anchors)
    matrix = np.kron([[0, PEAKS_SHARE], [1, 1 - PEAKS_SHARE]], np.eye(anchors))
    network = mlp.model.network.after(matrix, np.repeat([0, -PEAK_ABOVE_MEAN_DB], anchors))
    model = replace(mlp.model, network=network, typical_inputs=np.roll(mlp.model.typical_inputs, anchors, axis=1))
    return replace(mlp, model=model, borders=Borders.of(site, slack=0.0), smoothing_s=1.0, decides_zones=True)
