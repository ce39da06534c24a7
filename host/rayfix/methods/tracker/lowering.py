"""The filter as integer operations."""

import numpy as np

from rayfix.methods.following import buffers
from rayfix.methods.following.buffers import ARRIVED, COUNT, MOVING, SILENCE, scalar, table
from rayfix.methods.following.listening import LONGEST_SILENCE, MOVING_STEPS, Listener, by_moving, second_periods
from rayfix.methods.tracker import model as physics
from rayfix.methods.tracker import strength
from rayfix.methods.tracker.model import TrackerModel
from rayfix.site.stream import NOT_HEARD
from rayfix_codegen.ops import centres, grid, levels, motion, offsets, outside
from rayfix_codegen.ops.grid import COSTS_PER_NAT, EXCESS_PER_LEVEL, LARGEST_OFFSET, LEVEL_ROWS, MOST_COST, MOST_EXCESS
from rayfix_codegen.program import Buffer, Op, constant
from rayfix_codegen.storage import Array

EVERY_COST = np.arange(MOST_COST + 1) / COSTS_PER_NAT
LARGEST_SUM = 2**15 - 1
CELL = scalar("likeliest_cell", "state")


def tracker_ops(model: TrackerModel, listener: Listener, origin_m: tuple[int, int]) -> list[Op]:
    lowering = _Lowering(model, listener)
    return [*lowering.predicting(), *lowering.correcting(), *lowering.following(), *lowering.writing(origin_m)]


def _match_table(model: TrackerModel) -> Buffer:
    level_cost, excess_db = model.level_costs(LEVEL_ROWS // 2 - np.arange(LEVEL_ROWS))
    miss_cost = model.miss_costs(np.arange(NOT_HEARD - LARGEST_OFFSET, LARGEST_OFFSET))
    most_excess = min(LARGEST_SUM // len(model.map.used), MOST_EXCESS)
    cost = np.round(COSTS_PER_NAT * np.append(level_cost, miss_cost)).clip(0, MOST_COST)
    excess = np.round(EXCESS_PER_LEVEL * excess_db).clip(-most_excess, most_excess)
    return constant("match_table", "int32", cost * 65_536 + np.pad(excess, (0, len(miss_cost))))


def outside_ops(model: TrackerModel, listener: Listener) -> list[Op]:
    """Return what tries the places outside, if there are any. It has no floating-point form."""
    if not model.map.outside:
        return []
    counts = np.arange(1, len(model.map.used) + 1)
    misfits = [model.misfit_costs(np.arange(40), more_db) for more_db in (0, physics.OUTSIDE_SHADOW_DB)]
    op = outside.WeighOutside(
        count=COUNT,
        levels=listener.hold.levels,
        live=listener.hold.live,
        inside=_map_table("radio_map", model.map.dbm),
        outside=_map_table("outside_map", np.maximum(model.map.outside.dbm - physics.OUTER_WALL_DB, NOT_HEARD)),
        cell=CELL,
        misfits=table("misfit_costs", "uint8", np.minimum(COSTS_PER_NAT * np.array(misfits), 255)),
        matches=_match_table(model),
        penalties=_penalty_table(model),
        farther=round(COSTS_PER_NAT * physics.FARTHER_COST),
        handicaps=table("outside_handicaps", "int16", COSTS_PER_NAT * physics.outside_handicap(counts)),
        place_costs=table("place_costs", "uint8", COSTS_PER_NAT * physics.RING_COST * model.map.outside.rings),
        odds=buffers.OUTSIDE_ODDS,
        place=buffers.OUTSIDE_PLACE,
    )
    return [op]


def _map_table(name: str, dbm: Array) -> Buffer:
    return table(name, "uint8", np.round(dbm.T) - NOT_HEARD)


def _penalty_table(model: TrackerModel) -> Buffer:
    penalties = strength.penalties(model.map, (np.arange(2 * LARGEST_OFFSET) + 0.25) / 2)
    return table("strength_costs", "uint8", COSTS_PER_NAT * penalties)


def _indices(name: str, values: Array) -> Buffer:
    return constant(name, "uint8" if values.max() < 256 else "uint16", values)


class _Lowering:
    """Holds the buffers that pass from one step to the next."""

    def __init__(self, model: TrackerModel, listener: Listener) -> None:
        self.model, self.hold = model, listener.hold
        self.cells, self.anchors = model.map.dbm.shape
        self.belief = Buffer("belief", "uint8", self.cells, "state")
        self.costs = Buffer("costs", "int16", self.cells)
        self.weights = self.costs  # the predicted costs are done with by the time that cells are weighed
        self.offset, self.stride = scalar("offset"), Buffer("stride", "int32", 3, "state")
        self.chosen, self.spread = scalar("group", "state"), scalar("spread", "state")
        self.centre = Buffer("last_centre", "int32", 2, "state")
        # Tables by stride have an entry for each sixteenth of a cell, up to a brisk one.
        sixteenths = np.arange(self._parts(physics.BRISK_M_S[1] * model.period_s) // 16 + 1) + 0.5
        self.strides_m = sixteenths / 16 * model.map.grid.cell_m
        self.saving = min(round(4096 * COSTS_PER_NAT * model.trust * model.information / 2 / EXCESS_PER_LEVEL**2), 512)

    def _parts(self, length_m: float) -> int:
        """Rooms have cells of no size."""
        return max(round(length_m * centres.PARTS / (self.model.map.grid.cell_m or 1)), 1)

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
                retained=memory.result,
                chances=table("chances", "int32", grid.CERTAIN * np.exp(-EVERY_COST)),
                neighbours=_indices("neighbours", model.map.grid.neighbours),
                lean=lean,
                blurs=model.blurs,
                silence=SILENCE,
                lingering=lingering.result,
                jumping=jumping,
                logarithms=table("logarithms", "uint8", grid.logarithm_table()),
                flowing=Buffer("flowing", "int32", 2 * self.cells),
                costs=self.costs,
            ),
        ]

    def correcting(self) -> list[Op]:
        model, belief, offset = self.model, self.belief, self.offset
        sums, excess = Buffer("sums", "int32", self.cells), Buffer("excess", "int16", self.cells)
        expected = _map_table("radio_map", model.map.dbm)
        match = grid.MatchLevels(COUNT, self.hold.levels, self.hold.live, offset, expected, _match_table(model), sums)
        lowest, highest = model.map.mean_level_range_dbm - NOT_HEARD
        choose = offsets.ChooseOffset(
            count=COUNT,
            levels=self.hold.levels,
            lowest=table("lowest_mean_levels", "uint8", lowest),
            highest=table("highest_mean_levels", "uint8", highest),
            expected=expected,
            cell=CELL,
            least_step=strength.STEP_DB,
            step_squared=round((strength.STEP_SIGMAS * model.noise.sigma_db) ** 2),
            seen=scalar("levels_seen", "state"),
            mean=scalar("mean_offset", "state"),
            offset=offset,
            worth=scalar("worth"),
        )
        obstacles = by_moving("obstacle_weight", "uint16", 256 * model.obstacle_weight(MOVING_STEPS))
        cell_costs = table("cell_costs", "uint8", COSTS_PER_NAT * model.cell_costs)
        longer_side = model.map.grid.column_row.max() + 1
        heaviest = min(2047, 2**22 // (self.cells + 1), 2**30 // (self.cells * longer_side * centres.COARSE_PARTS))
        by_cost = table("weights", "uint16", heaviest * np.exp(-EVERY_COST[: offsets.WEIGHTLESS]))
        caution = round(256 * model.settings.caution)
        return [
            choose,
            match,
            obstacles,
            grid.UpdateBelief(
                COUNT, self.costs, cell_costs, obstacles.result, sums, choose.worth, self.saving, belief, excess
            ),
            offsets.WeighCells(
                COUNT, belief, caution, offset, excess, _penalty_table(model), by_cost, self.weights, CELL
            ),
            offsets.LearnOffset(COUNT, self.weights, excess, offset, choose.seen, choose.mean),
        ]

    def following(self) -> list[Op]:
        model, weights, centre = self.model, self.weights, Buffer("centre", "int32", 2)
        groups, masses = _indices("groups", model.group), Buffer("masses", "int32", len(model.group_floor))
        columns, rows = map(_indices, ("columns", "rows"), model.map.grid.column_row.T)
        hysteresis = by_moving("hysteresis", "uint8", 4 * model.hysteresis(MOVING_STEPS))
        patience = second_periods(model.period_s)
        longest = self._parts(physics.LONGEST_STRIDE_M_S * model.period_s)
        return [
            hysteresis,
            centres.LikeliestGroup(COUNT, weights, groups, hysteresis.result, masses, self.chosen, ARRIVED),
            centres.FindCentre(COUNT, weights, groups, self.chosen, columns, rows, centre, self.spread),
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
                chosen=self.chosen,
                labels=constant("group_labels", "int16", np.column_stack([model.group_floor, model.group_zone])),
                radius=radius,
                point=buffers.FIX,
            ),
        ]
