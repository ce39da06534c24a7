"""The first paper's two networks: histories to ranges, then ranges and the anchors' positions to a fix."""

from dataclasses import dataclass

import numpy as np

from rayfix.errors import RayfixError
from rayfix.methods.assessment import fit_and_assess
from rayfix.methods.base import Locator, Progress, locating_arguments, no_progress
from rayfix.methods.history import HistoryLocator, Window, centimetres, surveyed
from rayfix.methods.learning.traffic import is_kept
from rayfix.methods.options import Options
from rayfix.methods.perceptron import fit_perceptron
from rayfix.methods.ranging import MlpRanging, Ranging, Strongest, fit_ranging, ranging_window, training_rows
from rayfix.methods.trilateration import Trilateration
from rayfix.methods.unlabelled import name_of, read_visits
from rayfix.site.samples import Samples
from rayfix.site.schema import Site
from rayfix.site.tables import TableSource
from rayfix_codegen.mlp.network import Network
from rayfix_codegen.mlp.quantise import quantise
from rayfix_codegen.ops.history import GatherHistory, NewestLevels, to_levels
from rayfix_codegen.ops.points import GatherPoints, OffsetPoint, relative_points
from rayfix_codegen.ops.ranking import SortByKey, TopK, sort_by_key
from rayfix_codegen.program import Buffer, Op, Program, constant
from rayfix_codegen.storage import Array

MOST_UNLABELLED = 3000
UNLABELLED_SHARE = 1.5
"""At most this many rows labelled by trilateration to each surveyed one, as in the paper."""
CALIBRATION_ROWS = 400
CENTIMETRE = 0.01


@dataclass(frozen=True, eq=False, kw_only=True)
class Cascade(HistoryLocator):
    ranging: Ranging
    position: Network
    """From `_position_inputs` to the tag's offset from the nearest anchor."""
    anchor_xy: Array
    anchor_floors: Array
    calibration_anchors: Array
    calibration_dbm: Array
    """Some of the training rows, from which the quantiser learns the size of each value."""

    @classmethod
    def fit(cls, site: Site, samples: Samples | None, options: Options, progress: Progress = no_progress) -> Locator:
        window, k = ranging_window(site, options, "cascade")
        samples = surveyed(samples, "cascade")
        unlabelled = None
        if options.unlabelled is not None:
            unlabelled = Strongest.of(read_unlabelled(site, options.unlabelled, window, options.seed), k)
        return fit_and_assess(
            lambda part: cls._learn(site, part, unlabelled, options), site, samples, options, progress
        )

    @classmethod
    def _learn(cls, site: Site, samples: Samples, unlabelled: Strongest | None, options: Options) -> "Cascade":
        ranging = fit_ranging(site, samples, options, default="mlp")
        teacher = Trilateration.around(ranging, site, samples)
        rows, strongest = training_rows(samples, ranging.window, ranging.k, options.seed)
        xy, places = rows.xy, rows.place
        units = 2 * 3 * ranging.k + 1
        notes = [_describe(ranging, options, units)]
        if unlabelled is not None:
            extra = Strongest(*(part[: int(UNLABELLED_SHARE * len(rows))] for part in unlabelled))
            strongest = Strongest(*map(np.concatenate, zip(strongest, extra, strict=True)))
            xy, places = np.vstack([xy, teacher.solve(extra)[0]]), np.append(places, np.full(len(extra.found), -1))
            notes.append(f"{len(rows):,} surveyed rows, and {len(extra.found):,} labelled by trilateration")
        anchor_xy = teacher.positions[:, :2]
        inputs, nearest = _position_inputs(ranging, anchor_xy, strongest.anchors, strongest.rssi_dbm)
        calibration = slice(None, None, 1 + len(xy) // CALIBRATION_ROWS)
        return cls(
            window=ranging.window,
            boxes=teacher.boxes,
            ranging=ranging,
            position=fit_perceptron(inputs, xy - anchor_xy[nearest], places, units, options.seed),
            anchor_xy=anchor_xy,
            anchor_floors=teacher.floors,
            calibration_anchors=strongest.anchors[calibration].astype(np.int16),
            calibration_dbm=strongest.rssi_dbm[calibration].astype(np.int8),
            notes=tuple(notes),
        )

    def estimate(self, history: Array, up: Array) -> tuple[Array, Array]:
        strongest = Strongest.of(history, self.ranging.k)
        inputs, nearest = _position_inputs(self.ranging, self.anchor_xy, strongest.anchors, strongest.rssi_dbm)
        floor = self.anchor_floors[nearest]
        xy = self.anchor_xy[nearest] + self.position.predict(inputs)
        return np.clip(xy, self.boxes[floor, 0], self.boxes[floor, 1]), floor

    def lower(self, origin_m: tuple[int, int]) -> Program | None:
        if not isinstance(self.ranging, MlpRanging):
            return None
        rssi, up, fix = locating_arguments(self.window.site_anchors)
        k, periods = self.ranging.k, self.window.periods
        shift = self.window.lower(rssi, up)
        newest = Buffer("newest", "uint8", len(self.window.anchors))
        chosen, found = Buffer("chosen", "int16", k), Buffer("found", "uint8", 1)
        histories, ranges = Buffer("histories", "int8", k * periods), Buffer("ranges", "int16", k)
        typical = self.calibration_dbm.reshape(-1, k * periods)
        ops = [
            shift,
            NewestLevels(shift.history, newest, periods),
            TopK(newest, chosen, found),
            GatherHistory(shift.history, chosen, histories, periods),
            *quantise(self.ranging.network, typical, histories, ranges, output_scale=CENTIMETRE),
            SortByKey(ranges, chosen),
            *self._lower_position(ranges, chosen, found, fix, origin_m),
        ]
        return Program("locate", (rssi, up, fix), tuple(ops))

    def _lower_position(
        self, ranges: Buffer, chosen: Buffer, found: Buffer, fix: Buffer, origin_m: tuple[int, int]
    ) -> list[Op]:
        geometry, offset = Buffer("geometry", "int16", 3 * ranges.size), Buffer("offset", "int16", 2)
        points = constant("anchor_xy", "int16", centimetres(self.anchor_xy, origin_m))
        typical, _ = _position_inputs(self.ranging, self.anchor_xy, self.calibration_anchors, self.calibration_dbm)
        origin = np.zeros(geometry.size)
        origin[ranges.size : ranges.size + 2] = origin_m
        network = self.position.rescaled(input_offset=origin)
        floors = constant("anchor_floors", "uint8", self.anchor_floors)
        boxes = constant("floor_boxes", "int16", centimetres(self.boxes, origin_m))
        return [
            GatherPoints(ranges, chosen, points, geometry),
            *quantise(network, typical - origin, geometry, offset, input_scale=CENTIMETRE, output_scale=CENTIMETRE),
            OffsetPoint(chosen, offset, points, floors, boxes, fix),
            self.lower_radius(found, fix, origin_m),
        ]


def _position_inputs(ranging: Ranging, anchor_xy: Array, anchors: Array, rssi_dbm: Array) -> tuple[Array, Array]:
    """Return the inputs of the second network, and the nearest anchor.

    The inputs are the ranges, nearest first; the nearest anchor's x and y; and the others' offsets from it.
    """
    ranges_m, anchors = sort_by_key(ranging.distances_m(rssi_dbm), anchors)
    return np.hstack([ranges_m, relative_points(anchor_xy[anchors])]), anchors[:, 0]


def _describe(ranging: Ranging, options: Options, units: int) -> str:
    first = f"{options.ranging} ranging"
    if isinstance(ranging, MlpRanging):
        first = "-".join(map(str, ranging.network.shape)) + " ranging network"
    return f"k = {ranging.k}, n = {ranging.window.periods}: {first}, then {3 * ranging.k}-{units}-2 position network"


def read_unlabelled(site: Site, source: TableSource, window: Window, seed: int) -> Array:
    """Return the histories of randomly chosen periods in which one of the window's anchors heard a tag."""
    if is_kept(source):
        raise RayfixError("the cascade can't learn from kept traffic: give --unlabelled readings, or a log")
    visits = read_visits(site, source)
    if not np.isin(visits.reading_anchor, window.anchors).any():
        raise RayfixError(
            f"{name_of(source)}: no reading is from an anchor with a position: check that they are of this site"
        )
    heard_rows = np.unique(visits.reading_row[np.isin(visits.reading_anchor, window.anchors)])
    rows = np.random.default_rng(seed).permutation(heard_rows)[:MOST_UNLABELLED]
    visit_starts = visits.bounds[np.searchsorted(visits.bounds, rows, "right") - 1]
    history = np.zeros((len(rows), len(window.anchors), window.periods), np.uint8)
    for index, (start, row) in enumerate(zip(visit_starts, rows, strict=True)):
        newest_first = visits.heard(max(start, row + 1 - window.periods), row + 1)[::-1, window.anchors]
        history[index, :, : len(newest_first)] = to_levels(newest_first).T
    return history


METHOD = Cascade
