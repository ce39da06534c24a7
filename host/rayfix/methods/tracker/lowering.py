"""The filter as integer operations, which follow only the anchors and the cells near a tag."""

from dataclasses import replace

import numpy as np

from rayfix.methods.following import buffers
from rayfix.methods.following.buffers import ARRIVED, COUNT, MOVING, SILENCE, scalar, table
from rayfix.methods.following.listening import LONGEST_SILENCE, MOVING_STEPS, Listener, by_moving, second_periods
from rayfix.methods.tracker import model as physics
from rayfix.methods.tracker import strength
from rayfix.methods.tracker.atlas import Atlas
from rayfix.methods.tracker.model import TrackerModel
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.ops import centres, grid, levels, motion, nearby, offsets, outside
from rayfix_codegen.ops.grid import COSTS_PER_NAT, EXCESS_PER_LEVEL, LARGEST_OFFSET, LEVEL_ROWS, MOST_COST, MOST_EXCESS
from rayfix_codegen.program import Buffer, Op, constant

EVERY_COST = np.arange(MOST_COST + 1) / COSTS_PER_NAT
EDGE_COST = 1.0
"""The cells round a tag's belief are taken to be less likely than any in it, by these log odds."""
CELL = scalar("likeliest_cell", "state")
CHOSEN = scalar("group", "state")
GUIDE = scalar("guide")


def listening_ops(atlas: Atlas, listener: Listener) -> list[Op]:
    return _listening(atlas, listener)[0]


def tracker_ops(atlas: Atlas, listener: Listener, origin_m: tuple[int, int]) -> list[Op]:
    lowering = _Lowering(atlas, *_listening(atlas, listener)[1:])
    return [
        *lowering.gathering(),
        *lowering.predicting(),
        *lowering.correcting(),
        *lowering.following(),
        *lowering.writing(origin_m),
        *lowering.trying_outside(),
    ]


def outside_ops(model: TrackerModel, listener: Listener) -> list[Op]:
    """Return what tries the places outside for the floating-point filter, which has no form of its own for that."""
    if not model.map.outside:
        return []
    lowering = _Lowering(Atlas(model), listener, _every_anchor(listener))
    return [lowering.finding_guide(), *lowering.trying_outside()]


def _every_anchor(listener: Listener) -> Buffer:
    return constant("anchor_numbers", "uint16", np.arange(len(listener.used)))


def _listening(atlas: Atlas, listener: Listener) -> tuple[list[Op], Listener, Buffer]:
    """Return the first stage, the listener to the anchors that a tag follows, and the buffer that names those."""
    anchors, channels, every = len(listener.used), atlas.channels, listener.hold
    if channels == anchors:
        return list(listener.ops), listener, _every_anchor(listener)
    listener = replace(listener, used=(True,) * channels)
    follow = nearby.FollowInputs(
        *atlas.fields,
        values=every.values,
        enabled=every.enabled,
        wanted=every.wanted,
        known=CHOSEN,
        cell=CELL,
        ranks=Buffer("ranks", "int32", anchors),
        inputs=Buffer("followed", "uint8" if anchors <= 256 else "uint16", channels, "state"),
        recent=listener.hold.recent,
        held=listener.hold.held,
        blocks=listener.peaks,
        usual=listener.usual,
        channel_values=Buffer("followed_rssi", "int8", channels),
        channel_enabled=Buffer("followed_up", "uint8", channels),
    )
    up = follow.channel_enabled
    hold = replace(listener.hold, values=follow.channel_values, enabled=up, wanted=up)
    return [follow, hold, *listener.ops[1:]], listener, follow.inputs


def _match_table(model: TrackerModel) -> Buffer:
    level_cost, excess_db = model.level_costs(LEVEL_ROWS // 2 - np.arange(LEVEL_ROWS))
    miss_cost = model.miss_costs(np.arange(NOT_HEARD - LARGEST_OFFSET, LARGEST_OFFSET))
    cost = np.round(COSTS_PER_NAT * np.concatenate([level_cost, miss_cost, np.zeros(128)])).clip(0, MOST_COST)
    excess = np.round(EXCESS_PER_LEVEL * excess_db).clip(-MOST_EXCESS, MOST_EXCESS)
    return constant("match_table", "int32", cost * 65_536 + np.pad(excess, (0, len(cost) - len(excess))))


def _penalty_table(model: TrackerModel) -> Buffer:
    penalties = strength.penalties(model.map, (np.arange(2 * LARGEST_OFFSET) + 0.25) / 2)
    return table("strength_costs", "uint8", COSTS_PER_NAT * penalties)


class _Lowering:
    """Holds the buffers that pass from one step to the next."""

    def __init__(self, atlas: Atlas, listener: Listener, inputs: Buffer) -> None:
        self.model = model = atlas.model
        self.atlas, self.hold, self.inputs = atlas, listener.hold, inputs
        self.kept, self.belief = (
            Buffer("kept", "uint16", atlas.kept, "state"),
            Buffer("belief", "uint8", atlas.kept, "state"),
        )
        self.cells, self.rows = Buffer("cells", "uint16", atlas.tried), Buffer("rows", "int32", atlas.tried)
        self.near, self.sides = scalar("near"), Buffer("sides", "uint8", 4 * atlas.near)
        self.costs = Buffer("costs", "int16", atlas.tried)
        self.weights = self.costs  # the predicted costs are done with by the time that cells are weighed
        self.offset, self.stride = scalar("offset"), Buffer("stride", "int32", 3, "state")
        self.spread, self.centre = scalar("spread", "state"), Buffer("last_centre", "int32", 2, "state")
        # Tables by stride have an entry for each sixteenth of a cell, up to a brisk one.
        sixteenths = np.arange(self._parts(physics.BRISK_M_S[1] * model.period_s) // 16 + 1) + 0.5
        self.strides_m = sixteenths / 16 * model.map.grid.cell_m
        self.saving = min(round(4096 * COSTS_PER_NAT * model.trust * model.information / 2 / EXCESS_PER_LEVEL**2), 512)

    def _parts(self, length_m: float) -> int:
        """Rooms have cells of no size."""
        return max(round(length_m * centres.PARTS / (self.model.map.grid.cell_m or 1)), 1)

    def finding_guide(self) -> Op:
        atlas, (_, pages, _) = self.atlas, self.atlas.fields
        first_page, guided = pages.size - atlas.guide_pages, atlas.tried + atlas.places
        return nearby.FindGuide(self.hold.levels, self.inputs, pages, first_page, guided, GUIDE)

    def gathering(self) -> list[Op]:
        slots, gathered = Buffer("slots", "uint8", self.atlas.cells), (self.cells, self.rows, self.near, self.sides)
        return [
            self.finding_guide(),
            nearby.GatherCells(*self.atlas.fields, COUNT, CHOSEN, self.kept, GUIDE, slots, *gathered),
        ]

    def predicting(self) -> list[Op]:
        model, lean, jumping = self.model, Buffer("lean", "int32", 2), scalar("jumping")
        lingering = by_moving("lingering", "uint8", 255 * model.lingering(MOVING_STEPS))
        memory = by_moving("memory", "uint8", 255 * model.memory(MOVING_STEPS))
        jump_chances = np.minimum(65_536 * model.jump_chance(np.arange(LONGEST_SILENCE + 1)), 65_535)
        factors = table("lingering_by_stride", "uint16", 256 * model.lingering_factor(self.strides_m))
        return [
            lingering,
            memory,
            levels.LookUp(SILENCE, table("jumping_by_silence", "uint16", jump_chances), jumping),
            motion.LeanAhead(self.stride, max(model.blurs, 1), factors, lean, lingering.result),
            grid.SpreadBelief(
                count=COUNT,
                belief=self.belief,
                edge=round(COSTS_PER_NAT * EDGE_COST),
                retained=memory.result,
                chances=table("chances", "int32", grid.CERTAIN * np.exp(-EVERY_COST)),
                near=self.near,
                sides=self.sides,
                lean=lean,
                blurs=model.blurs,
                silence=SILENCE,
                lingering=lingering.result,
                jumping=jumping,
                grid_cells=self.atlas.cells,
                logarithms=table("logarithms", "uint8", grid.logarithm_table()),
                flowing=Buffer("flowing", "int32", 2 * self.atlas.near),
                costs=self.costs,
            ),
        ]

    def correcting(self) -> list[Op]:
        model, atlas, offset, hold, tried = self.model, self.atlas.fields, self.offset, self.hold, self.atlas.tried
        sums, excess = Buffer("sums", "int32", tried), Buffer("excess", "int16", tried)
        posterior, firsts = Buffer("posterior", "uint8", tried), Buffer("firsts", "int32", hold.levels.size)
        lowest, highest = model.map.mean_level_range_dbm[:, : hold.levels.size] - NOT_HEARD
        choose = offsets.ChooseOffset(
            *atlas,
            count=COUNT,
            levels=hold.levels,
            lowest=table("lowest_mean_levels", "uint8", lowest),
            highest=table("highest_mean_levels", "uint8", highest),
            inputs=self.inputs,
            cell=CELL,
            least_step=strength.STEP_DB,
            step_squared=round((strength.STEP_SIGMAS * model.noise.sigma_db) ** 2),
            seen=scalar("levels_seen", "state"),
            mean=scalar("mean_offset", "state"),
            offset=offset,
            worth=scalar("worth"),
        )
        obstacles = by_moving("obstacle_weight", "uint16", 256 * model.obstacle_weight(MOVING_STEPS))
        longer_side = model.map.grid.column_row.max() + 1
        heaviest = min(2047, 2**30 // (tried * longer_side * centres.COARSE_PARTS))
        by_cost = table("weights", "uint16", heaviest * np.exp(-EVERY_COST[: offsets.WEIGHTLESS]))
        caution, penalties = round(256 * model.settings.caution), _penalty_table(model)
        places = Buffer("rank_places", "uint8", (MOST_COST >> grid.RANK_BITS) + 1)
        return [
            choose,
            grid.MatchLevels(
                *atlas, COUNT, hold.levels, hold.live, self.inputs, offset, self.rows, _match_table(model), firsts, sums
            ),
            obstacles,
            grid.UpdateBelief(
                *atlas,
                COUNT,
                self.costs,
                self.rows,
                obstacles.result,
                sums,
                choose.worth,
                self.saving,
                posterior,
                excess,
            ),
            grid.KeepBelief(COUNT, self.cells, self.near, posterior, places, self.kept, self.belief),
            offsets.WeighCells(
                COUNT, self.cells, posterior, caution, offset, excess, penalties, by_cost, self.weights, CELL
            ),
            offsets.LearnOffset(COUNT, self.weights, excess, offset, choose.seen, choose.mean),
        ]

    def following(self) -> list[Op]:
        model, weighed = self.model, (*self.atlas.fields, COUNT, self.weights, self.rows)
        centre, masses = Buffer("centre", "int32", 2), Buffer("masses", "int32", len(model.group_floor))
        hysteresis = by_moving("hysteresis", "uint8", 4 * model.hysteresis(MOVING_STEPS))
        patience = second_periods(model.period_s)
        longest = self._parts(physics.LONGEST_STRIDE_M_S * model.period_s)
        return [
            hysteresis,
            centres.LikeliestGroup(*weighed, hysteresis.result, masses, CHOSEN, ARRIVED),
            centres.FindCentre(*weighed, CHOSEN, centre, self.spread),
            motion.LearnStride(COUNT, centre, self.centre, MOVING, ARRIVED, SILENCE, patience, longest, self.stride),
        ]

    def writing(self, origin_m: tuple[int, int]) -> list[Op]:
        model, cells, radius = self.model, self.model.map.grid, scalar("radius")
        per_pace = round(100 * model.widening.pace_s * cells.cell_m / model.period_s)
        kept, pace = round(256 * model.pace_kept), scalar("pace", "state")
        return [
            motion.MeasurePace(COUNT, self.stride, MOVING, kept, per_pace, pace, buffers.MARGIN),
            motion.FindRadius(
                spread=self.spread,
                stride=self.stride,
                travel=buffers.TRAVEL,
                base=round(100 * model.radius_m[0]),
                per_cell=round(100 * model.radius_m[1] * cells.cell_m),
                untravelled=round(256 * model.widening.untravelled),
                per_stride=round(100 * physics.HASTE_S * cells.cell_m / model.period_s),
                radius=radius,
            ),
            motion.WritePoint(
                centre=self.centre,
                stride=self.stride,
                leads=table("lead_by_stride", "uint16", 256 * model.lead(self.strides_m)),
                lowest=constant("lowest", "int32", cells.column_row.min(axis=0) * centres.PARTS),
                highest=constant("highest", "int32", cells.column_row.max(axis=0) * centres.PARTS),
                cell_size=round(100 * cells.cell_m),
                corner=table("corner", "int32", 100 * np.subtract(cells.corner_m, origin_m)),
                chosen=CHOSEN,
                labels=constant("group_labels", "int16", np.column_stack([model.group_floor, model.group_zone])),
                radius=radius,
                point=buffers.FIX,
            ),
        ]

    def trying_outside(self) -> list[Op]:
        model, atlas = self.model, self.atlas
        if not atlas.places:
            return []
        counts = np.arange(1, self.inputs.size + 1)
        misfits = [model.misfit_costs(np.arange(40), more_db) for more_db in (0, physics.OUTSIDE_SHADOW_DB)]
        op = outside.WeighOutside(
            *atlas.fields,
            count=COUNT,
            levels=self.hold.levels,
            live=self.hold.live,
            inputs=self.inputs,
            cell=CELL,
            guide=GUIDE,
            skipped=atlas.tried,
            places=atlas.places,
            first_place=atlas.cells,
            misfits=table("misfit_costs", "uint8", np.minimum(COSTS_PER_NAT * np.array(misfits), 255)),
            matches=_match_table(model),
            penalties=_penalty_table(model),
            farther=round(COSTS_PER_NAT * physics.FARTHER_COST),
            handicaps=table("outside_handicaps", "int16", COSTS_PER_NAT * physics.outside_handicap(counts)),
            odds=buffers.OUTSIDE_ODDS,
            place=buffers.OUTSIDE_PLACE,
        )
        return [op]
