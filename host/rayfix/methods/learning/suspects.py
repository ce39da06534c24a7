"""Which anchors may have been moved or swapped, going by what each heard."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rayfix.methods.learning.hearing import FEWEST_PIECES, Hearing
from rayfix.methods.radiomap.area import spacing_m
from rayfix.methods.radiomap.fitting import Fitted
from rayfix.methods.radiomap.stays import OTHER_FLOOR_M
from rayfix_codegen.storage import Array

SUSPECTS = 4
MISFIT = 1.8
"""An anchor may be elsewhere if its levels' variance about its map is this many times the usual, and the least."""
SWAP_MISFIT = 1.5
"""Two may have been swapped if that divides the product of their variances by this much."""
LEAST_MOVE_M = 3.0
TEXTBOOK_SPACINGS = 2.0
"""Where nothing shows how things were, an antenna's pattern looks like a move of up to this many anchors' spacings."""
FEWEST_PASSES = 3
"""Tags must also have come near its drawn place this often. Heard only from afar, any anchor may fit another place."""
OTHER_GAIN_DB = 12.0
"""A reader that has moved is about as keen as the others. A far place with a huge gain only mimics a flatter slope."""
SCALE = np.array([1, 1, OTHER_FLOOR_M])


@dataclass(frozen=True, eq=False)
class Suspect:
    """An anchor that may have been at a `place`, or at its `partner`'s, from one of its pieces on."""

    hearing: Hearing
    piece: int
    gain_db: float = 0.0
    partner: int | None = None
    place: tuple[float, ...] | None = None


def moves(fitted: Fitted, heard: list[Hearing], places: Array, level_db: float) -> Iterator[Suspect]:
    """`level_db` is how much louder the usual anchor's map is than that of one of the `places`."""
    anchors = fitted.placement.anchors[:, :3] * SCALE
    usual = np.median([own.variances[0, own.anchor] for own in heard] or [0])
    pieces = {own: int(_first_pieces(own, own.variances.min(axis=1, keepdims=True))[0]) for own in heard}
    for own in sorted(heard, key=lambda own: -own.variances[pieces[own], own.anchor])[:SUSPECTS]:
        piece = pieces[own]
        gains_db, variances = own.gains_db(piece)[len(anchors) :], own.variances[piece, len(anchors) :]
        variances = np.where(np.abs(gains_db - level_db) < OTHER_GAIN_DB, variances, np.inf)
        best, least_m = variances.argmin(), LEAST_MOVE_M
        if not _knows_before(fitted, own, piece):
            least_m = max(least_m, TEXTBOOK_SPACINGS * spacing_m(anchors[fitted.map.used]))
        is_far = np.linalg.norm(places[best, :3] * SCALE - anchors[own.anchor]) > least_m
        is_misfit = own.variances[piece, own.anchor] >= MISFIT * max(usual, variances[best])
        if is_far and is_misfit and _can_tell(fitted, own, piece):
            yield Suspect(own, piece, gains_db[best], place=tuple(places[best]))


def swaps(fitted: Fitted, heard: list[Hearing]) -> list[Suspect]:
    """Return the pairs that fit each other's maps best."""
    anchors, misfits = fitted.placement.anchors[:, :3] * SCALE, {}
    for own in heard:
        is_far = np.linalg.norm(anchors - anchors[own.anchor], axis=1) > LEAST_MOVE_M
        others = [other for other in heard if is_far[other.anchor]]
        pieces = _first_pieces(own, own.variances[:, [other.anchor for other in others]])
        for other, piece in zip(others, pieces.tolist(), strict=True):
            theirs = min(int(np.searchsorted(other.scan, own.since(piece))), len(other.scan) - 1)
            misfit = own.misfit(piece, other.anchor) * other.misfit(theirs, own.anchor)
            if misfit > SWAP_MISFIT and _can_tell(fitted, own, piece) and _can_tell(fitted, other, theirs):
                misfits[Suspect(own, piece, partner=other.anchor)] = misfit
    return sorted(misfits, key=lambda suspect: -misfits[suspect])[:SUSPECTS]


def _first_pieces(own: Hearing, variances: Array) -> Array:
    """For each column of variances, return the piece from which on they beat those about its own map most clearly."""
    weight = own.weight_since * (own.weight_since >= 2 * FEWEST_PIECES)
    pieces: Array = (weight * np.log(own.variances[:, [own.anchor]] / variances)).argmax(axis=0)
    return np.where(pieces >= FEWEST_PIECES, pieces, 0)


def _knows_before(fitted: Fitted, own: Hearing, piece: int) -> bool:
    """Whether a survey, or older traffic at the same spots, shows how things were."""
    return fitted.is_well_surveyed or bool(own.is_comparable[piece])


def _can_tell(fitted: Fitted, own: Hearing, piece: int) -> bool:
    return _knows_before(fitted, own, piece) or bool((own.passes >= own.since(piece)).sum() >= FEWEST_PASSES)
