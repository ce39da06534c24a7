"""Recognise readers that were replaced, covered, moved or swapped, and bring the map and older traffic up to date.

From some moment on, a changed anchor's levels fit another map than its own, or its own with another gain.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rayfix.methods.learning.beliefs import WALK_TRUST, Beliefs
from rayfix.methods.learning.hearing import FEWEST_PIECES, Hearing, hearings
from rayfix.methods.learning.scans import Scans
from rayfix.methods.learning.walking import Walker
from rayfix.methods.lesson import AnchorChange
from rayfix.methods.radiomap.area import spacing_m
from rayfix.methods.radiomap.field import View
from rayfix.methods.radiomap.fitting import Fitted, textbook_losses_db
from rayfix.methods.radiomap.stays import OTHER_FLOOR_M
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array

FEWEST_ANCHORS = 5
"""With fewer, the others can't say where a tag is."""
PASSES = 4
SUSPECTS = 4
MOST_PLACES = 400
MISFIT = 1.8
"""An anchor may be elsewhere if its levels' variance about its map is this many times the usual, and the least."""
TRIED_STRETCHES = 40
LIKELIER = 0.3
"""It is, if that raises the log likelihood of the traffic by this much for each of its levels."""
LEAST_MOVE_M = 3.0
TEXTBOOK_DOUBT = 2.0
"""Against a textbook, an antenna's pattern looks like a move. So it takes this many times the likelihood, and this
many spacings of the anchors."""
EVIDENCE = 12.0
"""The log odds that a change of gain needs."""
STEP_DB = 3.0
NAMED_DB = 5.0
"""A gain that changes by the first is allowed for at once, and by the second is worth the user's knowing."""


@dataclass(frozen=True)
class _Change:
    anchor: int
    since: int
    """The first scan after it."""
    gain_db: float = 0.0
    partner: int | None = None
    place: tuple[float, ...] | None = None

    def in_map(self, site: Site, fitted: Fitted) -> Fitted:
        dbm, anchors = fitted.map.every_dbm, fitted.placement.anchors.copy()
        if self.partner is not None:
            pair = [self.anchor, self.partner]
            dbm[:, pair], anchors[pair] = dbm[:, pair[::-1]], anchors[pair[::-1]]
        elif self.place:
            anchors[self.anchor] = self.place
            dbm[:, self.anchor] = _path_dbm(site, fitted, anchors[self.anchor], fitted.map.places)
        dbm[:, self.anchor] += self.gain_db
        return replace(fitted, map=fitted.map.with_dbm(dbm), placement=replace(fitted.placement, anchors=anchors))

    def in_scans(self, scans: Scans) -> Scans:
        """Return the older scans as they would be heard now, or without the anchor where that can't be known."""
        dbm, heard, missed = columns = np.array([scans.dbm, scans.heard, scans.missed])
        older = columns[:, : self.since]
        if self.partner is not None:
            older[..., [self.anchor, self.partner]] = older[..., [self.partner, self.anchor]]
        elif self.place:
            older[1:, :, self.anchor] = 0
        else:
            older[0, :, self.anchor] += self.gain_db
        return replace(scans, dbm=dbm, heard=heard, missed=missed)

    def described(self, site: Site) -> AnchorChange | None:
        anchor, allowed = site.anchor_ids[self.anchor], "The model allows for that"
        if self.partner is not None:
            first, second = (site.anchor_ids[index] for index in sorted((self.anchor, self.partner)))
            return AnchorChange(anchor, "swapped", f"Anchors {first} and {second} have changed places. {allowed}.")
        if self.place:
            where = site.describe_place(*np.round(self.place[:3]))
            message = f"Anchor {anchor} seems to be at about {where}. {allowed}, but draw it where it is."
            return AnchorChange(anchor, "moved", message)
        if abs(self.gain_db) < NAMED_DB:
            return None
        louder = self.gain_db > 0
        how = "more than before: it may have been" if louder else "less than before: it may have been covered or"
        message = f"Anchor {anchor} hears {abs(self.gain_db):.0f} dB {how} replaced. {allowed}."
        return AnchorChange(anchor, "replaced" if louder else "covered", message)


def with_changes(site: Site, fitted: Fitted, scans: Scans) -> tuple[Fitted, Scans, list[AnchorChange]]:
    """An anchor that is elsewhere makes its neighbours fit worse, so such anchors are mended first, one at a time."""
    if fitted.map.used.sum() < FEWEST_ANCHORS:
        return fitted, scans, []
    grid = fitted.map.grid
    named: dict[int, AnchorChange] = {}
    walker, some = Walker(grid, site.period), np.random.default_rng(0).permutation(grid.places)[:MOST_PLACES]
    places = np.insert(some, 3, np.median(fitted.placement.anchors[fitted.map.used, 3]), axis=1)
    place_dbm = np.column_stack([_path_dbm(site, fitted, place, grid.places) for place in places]).astype(np.float32)
    if fitted.levels is None:  # a textbook knows no gains, so those that it lacks aren't changes
        for change in _odd_gains(hearings(fitted.map, scans, walker, place_dbm)):
            excess_db = change.gain_db - np.copysign(NAMED_DB, change.gain_db)  # its shadows can explain the rest
            fitted = replace(change, gain_db=excess_db).in_map(site, fitted)
    for _ in range(PASSES):
        heard = hearings(fitted.map, scans, walker, place_dbm)
        suspected = list(_suspected_moves(site, fitted, heard, places))
        gains = [_likelier(site, fitted, scans, walker, *pair) for pair in suspected]
        moved = max(gains, default=0) > LIKELIER
        if not (changes := [suspected[np.argmax(gains)][0]] if moved else _changed_gains(fitted, heard)):
            break
        for change in changes:
            fitted, scans = change.in_map(site, fitted), change.in_scans(scans)
            if description := change.described(site):
                named.setdefault(change.anchor, description)
    return fitted, scans, list(named.values())


def _path_dbm(site: Site, fitted: Fitted, anchor: Array, places: Array) -> Array:
    losses_db = textbook_losses_db(site, anchor) if fitted.losses_db is None else fitted.losses_db
    dbm: Array = View.of(site, anchor, places).terms @ losses_db
    return dbm


def _suspected_moves(
    site: Site, fitted: Fitted, heard: list[Hearing], places: Array
) -> Iterator[tuple[_Change, _Change]]:
    """Yield moves and swaps of the anchors that fit worst, each with the mere change of gain that it must beat."""
    anchors, scale = fitted.placement.anchors, np.array([1, 1, OTHER_FLOOR_M])
    usual = np.median([own.variances[0, own.anchor] for own in heard] or [0])
    misfits = sorted(((*_worst_since(own, usual), own) for own in heard), key=lambda found: -found[0])[:SUSPECTS]
    for misfit, piece, own in misfits:
        anchor, since = own.anchor, int(own.scan[piece]) if piece else 0
        best = len(anchors) + int(own.variances[piece, len(anchors) :].argmin())
        if min(misfit, own.variances[piece, anchor] / own.variances[piece, best]) < MISFIT:
            continue
        least_m, place = LEAST_MOVE_M, places[best - len(anchors)]
        if not _knows_before(fitted, since):
            least_m = max(least_m, TEXTBOOK_DOUBT * spacing_m(anchors[fitted.map.used, :3] * scale))
        changes = [_Change(anchor, since, own.gain_db(best, piece), place=tuple(place))]
        changes += [_Change(anchor, since, partner=other.anchor) for *_, other in misfits]
        for change, where in zip(changes, [place, *(anchors[other.anchor] for *_, other in misfits)], strict=True):
            if np.linalg.norm((where - anchors[anchor])[:3] * scale) > least_m:
                yield change, _Change(anchor, since, own.gain_db(anchor, piece))


def _knows_before(fitted: Fitted, since: int) -> bool:
    """Whether a survey or older traffic shows how things were."""
    return fitted.levels is not None or since > 0


def _worst_since(own: Hearing, usual: float) -> tuple[float, int]:
    """Return how many times the usual variance the anchor has had, and since which piece."""
    misfit = own.variances[:, own.anchor] / usual
    weight = own.weight_since[:, 0]
    gain = np.log(own.variances[:, own.anchor] / own.variances.min(axis=1))
    piece = int((weight * gain * (weight >= 2 * FEWEST_PIECES)).argmax())
    piece *= piece >= FEWEST_PIECES
    return float(misfit[piece]), piece


def _likelier(site: Site, fitted: Fitted, scans: Scans, walker: Walker, change: _Change, rival: _Change) -> float:
    later = scans.number >= scans.number[change.since]
    scans = scans[later & (scans.number % (len(np.unique(scans.number[later])) // TRIED_STRETCHES + 1) == 0)]
    after, before = (Beliefs.of(own.in_map(site, fitted).map, scans, walker).surprise.sum() for own in (change, rival))
    levels = scans.heard[:, change.anchor] @ np.where(scans.walking, WALK_TRUST, 1)
    return float(
        (before - after) / max(levels, FEWEST_PIECES) / (1 if _knows_before(fitted, change.since) else TEXTBOOK_DOUBT)
    )


def _changed_gains(fitted: Fitted, heard: list[Hearing]) -> list[_Change]:
    """Find steps within the traffic, or else since the survey."""
    steps = {own.anchor: own.step() for own in heard}
    clearest = max((odds for *_, odds in steps.values()), default=0)
    changes = [
        _Change(anchor, since, step_db)
        for anchor, (since, step_db, odds) in steps.items()
        if odds > max(EVIDENCE, clearest / 3) and abs(step_db) > STEP_DB
    ]
    return changes if changes or fitted.levels is None else _odd_gains(heard)


def _odd_gains(heard: list[Hearing]) -> list[_Change]:
    """The tags' strength takes up what all anchors share."""
    gains_db = [own.gain_db(own.anchor) for own in heard]
    return [
        _Change(own.anchor, 0, gain_db)
        for own, gain_db in zip(heard, np.subtract(gains_db, np.median(gains_db or [0])).tolist(), strict=True)
        if abs(gain_db) > NAMED_DB and own.spots * gain_db**2 / 2 / own.variances[0, own.anchor] > EVIDENCE
    ]
