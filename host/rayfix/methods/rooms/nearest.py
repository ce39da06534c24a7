"""Put a tag in the room whose anchors hear it best. A classifier's logits may add to that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rayfix.methods.base import State
from rayfix.methods.following.buffers import COUNT, FIX, MOVING, SILENCE, scalar, table
from rayfix.methods.following.listening import COUNT_SILENCE, MOVING_STEPS, Heard, Listener, by_moving, second_periods
from rayfix.methods.following.locator import StagedLocator
from rayfix.methods.following.reporting import Reporter
from rayfix_codegen.ops.labels import AccumulateLeads, FavourRises, FollowEnvelopes, ScoreLabels
from rayfix_codegen.ops.rest import FRACTION_BITS
from rayfix_codegen.program import Buffer, Op
from rayfix_codegen.storage import Array, Stored

SCORE_DB = 2.0**-FRACTION_BITS
"""What one step of a score is worth."""
MARGIN_DB = 3.0
"""A room that leads by no more than this never takes a moving tag over."""
RESTING_MARGIN = 1 / 3
"""The share of that for a resting tag, whose levels are smoothed for longer."""
EVIDENCE_DB_S = 20.0
"""What its lead beyond the margin must add up to."""
LONGEST_STEP_S = 2.0
"""A slow tag's packet counts for the time since the last, up to this."""
LOWEST_DB = -15
"""However weak a room's anchors are, a classifier that is sure can overrule them."""
NO_ANCHOR_DB = -4
"""A room with no anchor, or none that is up, scores as if it had one this much under the strongest."""


@dataclass(frozen=True, eq=False)
class Scoring(Stored):
    anchor_zones: Array
    """Each anchor's zone, or -1."""
    margin_db: float = MARGIN_DB
    evidence_db_s: float = EVIDENCE_DB_S
    sources: Array | None = None
    """Which of a classifier's logits each room takes."""
    resting_weight: float = 1.0
    """What time at rest counts for."""

    def ops(self, listener: Listener, labels: Array, logits: Buffer | None = None) -> list[Op]:
        """Return what chooses the room. `labels` has each one's floor and zone. `logits` are in steps of SCORE_DB."""
        hold, period_s, anchors = listener.hold, listener.period_s, len(self.anchor_zones)
        rows = {zone: row for row, zone in enumerate(labels[:, 1].tolist()) if zone >= 0}
        owners = table("anchor_rooms", "int16", np.array([rows.get(zone, -1) for zone in self.anchor_zones.tolist()]))
        sources = None if self.sources is None else table("room_logits", "uint16", self.sources)
        missed, favoured = Buffer("missed", "uint8", anchors, "state"), Buffer("favoured", "uint16", anchors)
        envelopes, means = (Buffer(name, "uint16", anchors, "state") for name in ("envelopes", "envelope_means"))
        scores, tick = Buffer("scores", "int32", len(labels)), second_periods(period_s)
        lowest, no_anchor = (round(db / SCORE_DB) for db in (LOWEST_DB, NO_ANCHOR_DB))
        margins_db = self.margin_db * np.interp(MOVING_STEPS, (0, 1), (RESTING_MARGIN, 1))
        margin = by_moving("lead_margin", "uint16", margins_db / SCORE_DB)
        weight = by_moving("lead_weight", "uint16", 256 * np.interp(MOVING_STEPS, (0, 1), (self.resting_weight, 1)))
        return [
            FollowEnvelopes(hold.values, hold.live, COUNT, SILENCE, MOVING, tick, missed, envelopes),
            FavourRises(envelopes, COUNT, SILENCE, MOVING, tick, means, favoured),
            ScoreLabels(favoured, hold.live, owners, lowest, no_anchor, logits, sources, scores),
            margin,
            weight,
            AccumulateLeads(
                count=COUNT,
                silence=SILENCE,
                scores=scores,
                margin=margin.result,
                weight=weight.result,
                most_runs=max(round(LONGEST_STEP_S / period_s), 1),
                threshold=round(self.evidence_db_s / period_s / SCORE_DB),
                labels=table("room_labels", "int16", labels),
                evidence=Buffer("evidence", "uint16", len(labels), "state"),
                chosen=scalar("room", "state"),
                point=FIX,
            ),
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class NearestRoom(StagedLocator):
    """Chooses the room by its anchors alone. Nothing is learnt, so it has no floating-point core."""

    name = "nearest room"

    has_position: bool = False
    period_s: float
    enough_levels: int
    scoring: Scoring
    labels: Array
    """Rows of a floor and a zone."""

    @cached_property
    def listener(self) -> Listener:
        return Listener(self.period_s, tuple((self.scoring.anchor_zones >= 0).tolist()))

    def core(self, origin_m: tuple[int, int]) -> list[Op]:
        return []

    def run_core(self, state: State, heard: Heard) -> None:
        pass

    def reporting(self, origin_m: tuple[int, int]) -> list[Op]:
        withholding = Reporter(self.period_s, self.enough_levels).withholding()
        return [*self.scoring.ops(self.listener, self.labels), withholding, COUNT_SILENCE]
