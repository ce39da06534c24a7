"""Recognise readers that were replaced, covered, moved or swapped, and bring the map and older traffic up to date.

From some moment on, a changed anchor's levels fit another map than its own, or its own with another gain.
"""

from dataclasses import dataclass, replace

import numpy as np

from rayfix.methods.learning import suspects
from rayfix.methods.learning.beliefs import WALK_TRUST, Beliefs
from rayfix.methods.learning.hearing import FEWEST_PIECES, Hearing, hearings
from rayfix.methods.learning.scans import Scans
from rayfix.methods.learning.walking import Walker
from rayfix.methods.lesson import AnchorChange
from rayfix.methods.radiomap.field import View
from rayfix.methods.radiomap.fitting import Fitted, textbook_losses_db
from rayfix.site.schema import Site
from rayfix_codegen.storage import Array

FEWEST_ANCHORS = 5
"""With fewer, the others can't say where a tag is."""
PASSES = 4
MOST_PLACES = 400
TRIED_STRETCHES = 40
LIKELIER = 0.3
TEXTBOOK_LIKELIER = 0.7
"""A suspect is elsewhere if that raises the traffic's log likelihood by this much for each of its levels."""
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

    @classmethod
    def of(cls, suspect: suspects.Suspect) -> "_Change":
        own = suspect.hearing
        return cls(own.anchor, own.since(suspect.piece), suspect.gain_db, suspect.partner, suspect.place)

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
    level_db = float(np.median(fitted.map.dbm.max(axis=0)[fitted.map.used]) - np.median(place_dbm.max(axis=0)))
    if not fitted.is_well_surveyed:  # a textbook knows no gains, so those that it lacks aren't changes
        for change in _odd_gains(hearings(fitted.map, scans, walker, place_dbm)):
            excess_db = change.gain_db - np.copysign(NAMED_DB, change.gain_db)  # its shadows can explain the rest
            fitted = replace(change, gain_db=excess_db).in_map(site, fitted)
    for _ in range(PASSES):
        heard = hearings(fitted.map, scans, walker, place_dbm)
        suspected = [*suspects.moves(fitted, heard, places, level_db), *suspects.swaps(fitted, heard)]
        gains = [_likelier(site, fitted, scans, walker, suspect) for suspect in suspected]
        moved = max(gains, default=0) > (LIKELIER if fitted.is_well_surveyed else TEXTBOOK_LIKELIER)
        if not (changes := [_Change.of(suspected[np.argmax(gains)])] if moved else _changed_gains(fitted, heard)):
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


def _likelier(site: Site, fitted: Fitted, scans: Scans, walker: Walker, suspect: suspects.Suspect) -> float:
    """Return the log likelihood, for each of the anchor's levels, by which it beats a mere change of gain."""
    change = _Change.of(suspect)
    rival = _Change(change.anchor, change.since, suspect.hearing.gains_db(suspect.piece)[change.anchor])
    later = scans.number >= scans.number[change.since]
    scans = scans[later & (scans.number % (len(np.unique(scans.number[later])) // TRIED_STRETCHES + 1) == 0)]
    after, before = (Beliefs.of(own.in_map(site, fitted).map, scans, walker).surprise.sum() for own in (change, rival))
    levels = scans.heard[:, change.anchor] @ np.where(scans.walking, WALK_TRUST, 1)
    return float((before - after) / max(levels, FEWEST_PIECES))


def _changed_gains(fitted: Fitted, heard: list[Hearing]) -> list[_Change]:
    """Find steps within the traffic, or else since the survey."""
    steps = {own.anchor: own.step() for own in heard}
    clearest = max((odds for *_, odds in steps.values()), default=0)
    changes = [
        _Change(anchor, since, step_db)
        for anchor, (since, step_db, odds) in steps.items()
        if odds > max(EVIDENCE, clearest / 3) and abs(step_db) > STEP_DB
    ]
    return changes if changes or not fitted.is_well_surveyed else _odd_gains(heard)


def _odd_gains(heard: list[Hearing]) -> list[_Change]:
    """The tags' strength takes up what all anchors share."""
    gains_db = [own.gains_db()[own.anchor] for own in heard]
    return [
        _Change(own.anchor, 0, gain_db)
        for own, gain_db in zip(heard, np.subtract(gains_db, np.median(gains_db or [0])).tolist(), strict=True)
        if abs(gain_db) > NAMED_DB and own.spots * gain_db**2 / 2 / own.variances[0, own.anchor] > EVIDENCE
    ]
