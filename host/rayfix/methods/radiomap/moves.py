"""The map of an anchor that may not be where the survey heard it from."""

from dataclasses import replace

import numpy as np

from rayfix.methods.radiomap import field
from rayfix.methods.radiomap.field import Process, View
from rayfix.methods.radiomap.fitting import Fitted, SurveyFit
from rayfix.methods.radiomap.map import QUIETEST_DBM
from rayfix.methods.radiomap.placement import LEAST_SPOTS, best_place, misfit, stated_places
from rayfix.methods.radiomap.stays import Stays, as_levels, totals
from rayfix.site.moves import displaced_anchors
from rayfix.site.samples import Samples
from rayfix.site.schema import Site
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.storage import Array

GIVE_TIME = "For a new survey to count, give the time of the move in place of `moved = true`"


def with_moves(site: Site, fitted: Fitted, fit: SurveyFit, samples: Samples) -> Fitted:
    """Map the anchors that have moved from their new places, and leave out those that may have."""
    old, doubts = fitted.map, _doubts(site, fit)
    indices = [site.anchor_ids.index(anchor) for anchor in site.move_times]
    if not (doubts or indices):
        return fitted
    dbm, used, notes = old.every_dbm, old.used.copy(), list(doubts.values())
    for column, (index, moved_s) in enumerate(zip(indices, site.move_times.values(), strict=True)):
        is_older = samples.period * site.period < moved_s
        if used[index] or index in doubts or site.anchors[index].x is None:
            continue
        heard = replace(samples, rssi=samples.moved_rssi[:, [column]])
        dbm[:, index], used[index] = _new_dbm(site, fit, index, heard, is_older, old.places), True
        source = "its new place" if (heard.rssi[~is_older] == NOT_HEARD).all() else "its new place and its newer rows"
        notes.append(
            f"Anchor {site.anchor_ids[index]} has moved, so its older rows in the survey are set aside, and its map "
            f"comes from {source}. {'Surveying near it will make that finer' if np.isfinite(moved_s) else GIVE_TIME}."
        )
    dbm[:, list(doubts)], used[list(doubts)] = QUIETEST_DBM, False
    radio_map = replace(old.with_dbm(dbm), used=used)
    return replace(fitted, map=radio_map, doubted=tuple(doubts), notes=(*notes, *fitted.notes))


def _doubts(site: Site, fit: SurveyFit) -> dict[int, str]:
    """Return a note on each anchor whose survey is of another place than its own, unless site.toml says why.

    If the reader has moved, its survey would mislead, and if the drawing is wrong, its place would.
    """
    stated, doubts = stated_places(site), {}
    for anchor, was in displaced_anchors(site).items():
        index = site.anchor_ids.index(anchor)
        floor = site.floor_ids.index(was.floor) if was.floor in site.floor_ids else stated[index, 2]
        former = np.array([was.x, was.y, floor, stated[index, 3]])
        if _may_have_been_at(site, fit, index, former):
            doubts[index] = (
                f"Anchor {anchor} was at {site.describe_place(*former[:3])} for the survey, and is now drawn at "
                f"{site.describe_place(*stated[index, :3])}. The model ignores it until you say whether its reader "
                "moved: on the page of `rayfix serve`, or with `moved = true` or `false` for it in site.toml."
            )
    for index in np.flatnonzero(fit.placement.misplaced).tolist():
        anchor, found = site.anchor_ids[index], site.describe_place(*fit.placement.anchors[index, :3])
        if site.anchors[index].moved is not False:
            doubts[index] = (
                f"Anchor {anchor}'s readings don't fit its stated place, {site.describe_place(*stated[index, :3])}. "
                f"They fit {found}. The model ignores it: in site.toml, correct its x and y, or add `moved = true` if "
                "its reader has moved since the survey."
            )
    return doubts


def _may_have_been_at(site: Site, fit: SurveyFit, index: int, former: Array) -> bool:
    """An edit that brings an anchor nearer to what its survey says has corrected the drawing."""
    if not (heard := fit.heard[:, index]).any():
        return bool(site.anchors[index].moved)
    spots, dbm = fit.stays.places[heard], fit.dbm[heard, index]
    misfits = [misfit(site, place, spots, dbm, fit.losses) for place in (former, stated_places(site)[index])]
    return bool(heard.sum() < LEAST_SPOTS or misfits[0] <= misfits[1])


def _new_dbm(site: Site, fit: SurveyFit, index: int, heard: Samples, is_older: Array, places: Array) -> Array:
    """Return the building's path loss, with the gain that the reader had before, and what it has heard since."""
    anchor = stated_places(site)[index]
    spots, levels_dbm, _ = _spots(site, heard[is_older])
    gain_db = 0.0
    if len(spots) >= LEAST_SPOTS:
        path_dbm = View.of(site, np.append(best_place(spots, levels_dbm), anchor[3]), spots).terms @ fit.losses
        near = path_dbm >= np.median(path_dbm)  # further off, only its luckier readings were heard
        gain_db = (levels_dbm - path_dbm)[near].mean()
    view = View.of(site, anchor, places)
    dbm: Array = view.terms @ fit.losses + gain_db
    spots, levels_dbm, weight = _spots(site, heard[~is_older])
    if len(spots):
        newer = View.of(site, anchor, spots)
        process = Process.of(fit.variances, newer, np.zeros(len(spots)), 1 / weight)
        pull = process.precision @ (levels_dbm - newer.terms @ fit.losses - gain_db)
        dbm += field.covariance(fit.variances, view, newer) @ pull
    return dbm


def _spots(site: Site, samples: Samples) -> tuple[Array, Array, Array]:
    """Return the spots at which the samples' one anchor heard anything, its level at each, and that level's weight."""
    if (samples.rssi == NOT_HEARD).all():
        return np.zeros((0, 3)), np.zeros(0), np.zeros(0)
    stays = Stays.of(as_levels(samples, site.period), np.random.default_rng(0))
    stay_weight = stays.times_heard / (stays.times_heard + 2)
    weight, summed = totals(stays.spot, np.hstack([stay_weight, stay_weight * stays.mean_dbm])).T
    heard = weight > 0
    return stays.places[heard], summed[heard] / weight[heard], weight[heard]
