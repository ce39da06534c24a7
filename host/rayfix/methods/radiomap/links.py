"""Correct a radio map by the links: what the anchors hear of each other, and of tags at fixed places.

A link's level is its sender's power, plus its anchor's gain, less the path loss. That is a linear model, whose gains
and losses are the map's too. The senders' powers are of no further use.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.special import log_ndtr

from rayfix.methods.radiomap.field import View
from rayfix.methods.radiomap.fitting import Fitted, textbook_losses_db, usual_strongest_dbm
from rayfix.methods.radiomap.map import QUIETEST_DBM
from rayfix.methods.radiomap.placement import stated_places
from rayfix.site.links import Links, senders
from rayfix.site.schema import Site
from rayfix.text import counted
from rayfix_codegen.storage import Array

LOSS_SPREAD_DB = np.array([30.0, 6.0, 0.1, 2.5, 6.0, 3.0])
"""How far a building's terms of `View` are from the textbook's."""
SLOPE = 1
"""The term of the loss in a decade of distance."""
BOARD_SPREAD_DB = 10.0
"""How far a power or a gain may be from the usual one."""
SHADOW_DB = 5.0
"""The scatter of links about the model, until they show their own."""
SHADOW_WEIGHT = 6
FADING_DB = 4.0
"""Of one reading."""
PATTERN_DB = 3.0
"""An antenna's gain towards the other anchors differs by this much from that towards tags, and links can't show it."""
LOSS_SHARE = 0.7
"""Links pass over the furniture and the people that tags are among, so the map takes this much of what they say."""
ROUNDS = 12
FEWEST_ANCHORS = 3
FEWEST_SHIFTS = 2
CHANGED_DB = 4.0
"""With a survey, an anchor's gain is corrected only if it has shifted by more than this."""


@dataclass(frozen=True, eq=False)
class LinkFit:
    links: int
    losses_db: Array
    """What to add to the textbook's losses."""
    gains_db: Array
    """NaN for an anchor that hears no link."""
    variances: Array
    """Of each gain's error, as a tag would find it."""

    @classmethod
    def of(cls, site: Site, links: Links) -> "LinkFit | None":
        """Return None if too few anchors hear any link to be compared."""
        indices = {anchor: index for index, anchor in enumerate(site.anchor_ids)}
        pairs = sorted(links)
        anchor = np.array([indices[anchor] for _, anchor in pairs], int)
        hearing, receiver = np.unique(anchor, return_inverse=True)
        if len(hearing) < FEWEST_ANCHORS:
            return None
        places = senders(site)
        terms, textbook_dbm = _paths(site, np.array([places[sender] for sender, _ in pairs]), anchor)
        sender = np.unique([sender for sender, _ in pairs], return_inverse=True)[1]
        design = sparse.hstack([sparse.csr_array(terms), _one_hot(receiver), _one_hot(sender)], format="csr")
        spreads = np.append(LOSS_SPREAD_DB, np.full(design.shape[1] - terms.shape[1], BOARD_SPREAD_DB))
        dbm, readings, _ = np.array([links[pair] for pair in pairs]).T
        values, covariance = _solve(design, spreads, dbm, textbook_dbm, readings)
        own = slice(terms.shape[1], terms.shape[1] + len(hearing))
        gains_db, variances = np.full((2, len(indices)), np.nan)
        gains_db[hearing] = values[own] - np.median(values[own])
        among = covariance[own, own]  # only the differences between gains matter
        variances[hearing] = among.diagonal() - 2 * among.mean(axis=0) + among.mean() + PATTERN_DB**2
        return cls(len(pairs), values[: own.start], gains_db, variances)

    @property
    def likely_gains_db(self) -> Array:
        """Shrink each gain by the share of it that may be error: to nothing where the boards are alike."""
        squared = self.gains_db**2
        spread = (2 * np.nanmean(squared) + squared) / 3  # as under Student's t, so that one odd board keeps its gain
        likely: Array = np.nan_to_num(self.gains_db * (1 - self.variances / np.maximum(spread, self.variances)))
        return likely


def _paths(site: Site, starts: Array, anchor: Array) -> tuple[Array, Array]:
    """Return each link's terms, and its level by the textbook."""
    ends, terms, dbm = stated_places(site), np.zeros((len(anchor), len(LOSS_SPREAD_DB))), np.zeros(len(anchor))
    for index in np.unique(anchor):
        own = anchor == index
        rise_m = ends[index, 3] + site.tag_height - starts[own, 3]
        terms[own] = View.of(site, ends[index], starts[own, :3], rise_m).terms
        dbm[own] = terms[own] @ textbook_losses_db(site, ends[index])
    return terms, dbm


def _one_hot(index: Array) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(index)), (np.arange(len(index)), index)))


def _solve(
    design: sparse.csr_array, spreads: Array, dbm: Array, textbook_dbm: Array, readings: Array
) -> tuple[Array, Array]:
    """Return the posterior mean and covariance of a linear model of how far the levels are from the textbook's.

    Links below the radios' sensitivity are missing, so the weak ones that are there were lucky. Each round takes
    off the luck that a truncated normal expects, or the loss would seem too small and deaf boards too keen.
    """
    luck_db, shadow_db = np.zeros(len(dbm)), SHADOW_DB
    weights = 1 / (1 + (FADING_DB / SHADOW_DB) ** 2 / readings)
    normal = (design.T @ (design * weights[:, None])).toarray()
    for number in range(ROUNDS):
        if number % 4 == 0:  # a large site's factors take a while, and hardly change
            factors, scale = cho_factor(normal / shadow_db**2 + np.diag(spreads**-2.0)), shadow_db**-2
            covariance = cho_solve(factors, np.eye(len(spreads)))
            free = len(dbm) - len(spreads) + (covariance.diagonal() / spreads**2).sum()
        values = covariance @ (design.T @ (weights * (dbm - luck_db - textbook_dbm))) * scale
        expected_dbm = textbook_dbm + design @ values
        margin = ((expected_dbm - dbm.min() + 1) / shadow_db).clip(-1)
        luck_db = shadow_db * np.exp(-(margin**2) / 2 - log_ndtr(margin)) / np.sqrt(2 * np.pi)
        squares = weights @ (dbm - luck_db - expected_dbm) ** 2
        shadow_db = np.sqrt((squares + SHADOW_WEIGHT * SHADOW_DB**2) / (free + SHADOW_WEIGHT))
    return values, covariance


def with_links(site: Site, fitted: Fitted, links: Links) -> Fitted:
    if not (fit := LinkFit.of(site, links)):
        return fitted
    if fitted.levels is None:
        return _textbook_corrected(site, fitted, fit)
    return _survey_corrected(site, fitted, fit, _shifts_db(site, links))


def _textbook_corrected(site: Site, fitted: Fitted, fit: LinkFit) -> Fitted:
    old, gains_db = fitted.map, fit.likely_gains_db
    places, cells, more_db = old.places, len(old.grid), LOSS_SHARE * fit.losses_db
    # With no shadowing on it, a flatter map can locate worse than the textbook's, even where it is the truer.
    more_db[SLOPE] = min(more_db[SLOPE], 0)
    dbm = np.full((len(places), len(old.used)), float(QUIETEST_DBM))
    for index in np.flatnonzero(old.used):
        anchor = fitted.placement.anchors[index]
        losses_db = np.minimum(textbook_losses_db(site, anchor) + more_db, 0)
        dbm[:, index] = View.of(site, anchor, places).terms @ losses_db
    # Links don't show how strong tags are, so the nearest anchor stays as loud as the textbook has it.
    level_db = np.median(old.dbm.max(axis=1)) - np.median(dbm[:cells, old.used].max(axis=1))
    dbm[:, old.used] += level_db + gains_db[old.used]
    radio_map = replace(old.with_dbm(dbm), noise=replace(old.noise, strongest_dbm=usual_strongest_dbm(dbm[:cells])))
    span_db = np.nanmax(fit.gains_db) - np.nanmin(fit.gains_db)
    note = (
        f"Fitted the path loss and the anchors' gains, which span {span_db:.0f} dB, "
        f"to {counted(fit.links, 'link')} from anchors and fixed tags."
    )
    return replace(fitted, map=radio_map, from_links=True, notes=(*fitted.notes, note))


def _survey_corrected(site: Site, fitted: Fitted, fit: LinkFit, shifts_db: Array) -> Fitted:
    """A survey knows the building better than links do. They only show a board that has been changed since.

    Shifts are exact, but may be older than the survey. The gains are rough, but good enough to tell whether they are.
    """
    old, changes_db = fitted.map, np.zeros(len(shifts_db))
    compared = np.flatnonzero(old.used & ~np.isnan(fit.gains_db))
    if not (np.abs(shifts_db[compared]) > CHANGED_DB).any():
        return fitted
    apart_db = fit.gains_db[compared] - np.array([_surveyed_gain_db(site, fitted, int(one)) for one in compared])
    apart_db, shifts_db = apart_db - np.median(apart_db), shifts_db[compared]
    changes_db[compared] = shifts_db * ((np.abs(shifts_db) > CHANGED_DB) & (apart_db * shifts_db > shifts_db**2 / 2))
    notes = [
        f"Anchor {site.anchor_ids[index]} hears its links {changes_db[index]:+.0f} dB from what it did for the survey: "
        "it may have been replaced or covered. The model allows for that."
        for index in np.flatnonzero(changes_db)
    ]
    return replace(fitted, map=old.with_dbm(old.every_dbm + changes_db), notes=(*fitted.notes, *notes))


def _shifts_db(site: Site, links: Links) -> Array:
    """Return how far each anchor's gain has moved since its links were first heard, by median polish."""
    left_db = pd.Series({pair: level.dbm - level.first_dbm for pair, level in links.items()})
    left_db = left_db[left_db.groupby(level=1).transform("size") >= FEWEST_SHIFTS]
    gains_db = 0 * left_db
    for _ in range(3):
        powers_db = (left_db - gains_db).groupby(level=0).transform("median")
        gains_db = (left_db - powers_db).groupby(level=1).transform("median")
    return gains_db.groupby(level=1).first().reindex(list(site.anchor_ids), fill_value=0).to_numpy(float)


def _surveyed_gain_db(site: Site, fitted: Fitted, index: int) -> float:
    assert fitted.losses_db is not None
    path_dbm = View.of(site, fitted.placement.anchors[index], fitted.map.grid.places).terms @ fitted.losses_db
    chances = fitted.map.noise.chance_heard(path_dbm) + 1e-9
    return float(np.average(fitted.map.dbm[:, index] - path_dbm, weights=chances))
