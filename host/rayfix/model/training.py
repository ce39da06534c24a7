"""From a site and its survey to a model."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from rayfix.errors import RayfixError
from rayfix.methods import DEFAULT_METHOD, find_method
from rayfix.methods.base import Locator, Method, Progress, Unsupported, no_progress
from rayfix.methods.options import ANY_BOARD, HOST_BOARD, USUAL_BOARD, Options, default_tags
from rayfix.methods.radiomap.budget import TooLarge
from rayfix.model.model import Model
from rayfix.model.steppers import zone_finder
from rayfix.site.loading import load_site
from rayfix.site.samples import Samples
from rayfix.site.schema import Site
from rayfix.site.survey import read_survey, with_surveyed_zones
from rayfix.site.tables import TableSource
from rayfix.text import refuse_secret_ids


def train(
    site: Site | str | Path,
    method: str = DEFAULT_METHOD,
    *,
    survey: TableSource | None = None,
    no_survey: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> Model:
    """Train on the site's survey.csv, on another `survey`, or on none. `options` are the fields of `Options`."""
    site = site if isinstance(site, Site) else load_site(site)
    find_method(method)
    known = [field.name for field in fields(Options)]
    if unknown := [name for name in options if name not in known]:
        raise RayfixError(f"there is no option {unknown[0]!r}: choose from {', '.join(known)}")
    if no_survey and survey is not None:
        raise RayfixError("--survey and --no-survey contradict each other: give one of them")
    if not site.anchors:
        raise RayfixError(f"site {site.name} has no anchors: add an [[anchors]] table for each to its site.toml")
    refuse_secret_ids(site.tag_ids)
    if options.get("tags") is None:
        options["tags"] = default_tags(site)
    site, samples = (site, None) if no_survey else load_samples(site, survey)
    return fit_model(site, samples, method, Options(**options), progress)


def load_samples(site: Site, survey: TableSource | None = None) -> tuple[Site, Samples]:
    """Return the site, with any rooms that only the survey names, and the survey's samples."""
    rows = read_survey(site, survey)
    site = with_surveyed_zones(site, rows)
    return site, Samples.of(site, rows)


def fit_model(
    site: Site, samples: Samples | None, method: str, options: Options, progress: Progress = no_progress
) -> Model:
    kind = find_method(method)
    options.check_applies(method)
    usable = samples if samples is None or kind.learns_rooms else samples[samples.placed]
    if usable is not None and not len(usable):
        raise Unsupported(
            f"{method} needs a survey with x and y, and this one names only rooms: use the default method"
        )
    origin_m = _middle(site, samples)
    _keep_freed_memory()
    # Threads reorder sums, and the same inputs must give the same bytes.
    with threadpool_limits(1):
        locator, options = _fit(kind, site, usable, options, progress)
        program = locator.lower(origin_m)
    if program and (zones := zone_finder(site, locator, origin_m)):
        program = replace(program, ops=(*program.ops, zones))
    digest = None if samples is None else samples.digest()
    return Model(site.kept_in(None), method, locator, program, origin_m, options.device.name, options.tags, digest)


def _fit(
    kind: Method, site: Site, samples: Samples | None, options: Options, progress: Progress
) -> tuple[Locator, Options]:
    """Return the locator, and the options with the board that it was fitted to."""
    try:
        return kind.fit(site, samples, options, progress), options
    except TooLarge:
        if options.board != ANY_BOARD:
            raise
    options = replace(options, board=HOST_BOARD)
    locator = kind.fit(site, samples, options, progress)
    note = (
        f"A {USUAL_BOARD} can't hold an accurate model of this site, so this one is for a computer. "
        f"To squeeze one in all the same, train with --board {USUAL_BOARD}."
    )
    return replace(locator, notes=(*locator.notes[:1], note, *locator.notes[1:])), options


def _keep_freed_memory() -> None:
    """Have glibc reuse large arrays' memory, which saves a quarter of tuning's time in page faults.

    It keeps twice as much as the largest block that has been freed, if that is under 32 MB: see mallopt(3).
    """
    np.empty(30 << 20, np.uint8)


def _middle(site: Site, samples: Samples | None) -> tuple[int, int]:
    points = site.points() if samples is None else np.vstack([site.points(), samples.xy[samples.placed]])
    x, y = (points.min(axis=0) + points.max(axis=0)) / 2 if len(points) else (0, 0)
    return round(x), round(y)
