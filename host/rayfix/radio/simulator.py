"""Simulated readings for a site."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.radio.movement import FloorPlan, Track, stand
from rayfix.radio.pathloss import NEAREST_M
from rayfix.radio.paths import paths
from rayfix.radio.physics import Polarisation, friis_dbm, two_ray_dbm
from rayfix.site.schema import Anchor, Site
from rayfix_codegen.storage import Array

MOST_READINGS = 50_000_000
_MARGIN_M = 1.0  # How far a floor with no outline reaches beyond what the site names.
_SHADOW_WAVES = 256
_CHUNK_PLACES = 512
_SURVEY_GAP_S = 10


@dataclass(frozen=True)
class Radio:
    """How signals behave. The defaults are textbook values for 2.4 GHz in an office."""

    power_dbm: float = 0.0
    """Transmitted power plus both antennas' gains."""
    tag_offset_db: float = 0.0
    """How much stronger this tag is than that."""
    exponent: float = 2.6
    permittivity: float = 18.0
    """Of the ground. 1 turns its reflection off."""
    polarisation: Polarisation = "vertical"
    wall_loss_db: float = 5.0
    floor_loss_db: float = 15.0
    shadowing_db: float = 4.0
    shadowing_m: float = 3.0
    """The distance over which shadowing's correlation falls to 1/e."""
    anchor_spread_db: float = 2.0
    boards_apart_db: float = 0.0
    """Mixed boards' gains are also spread evenly over this range, and so, independently, are their powers."""
    pattern_db: float = 2.0
    """How much an anchor's gain towards the other anchors differs from that towards tags."""
    rice_k: float = 4.0
    """Steady power over scattered power: 0 is Rayleigh fading, and infinity is none."""
    sensitivity_dbm: float = -95.0
    loss: float = 0.1
    """The share of packets that an anchor misses however strong they are."""


class Simulator:
    """One imaginary building. `seed` fixes its shadowing and its anchors' gains, and starts its random draws."""

    def __init__(self, site: Site, radio: Radio | None = None, seed: int = 0) -> None:
        if not site.anchors:
            raise RayfixError(f"site {site.name} has no anchors to simulate: add [[anchors]] tables to its site.toml")
        self.radio = radio or Radio()
        building, self.rng, boards, self._link_rng = np.random.default_rng(seed).spawn(4)
        self.site = site
        self._placed_site = site.model_copy(update={"anchors": [self._placed(one, building) for one in site.anchors]})
        self._gains_db = building.normal(0, self.radio.anchor_spread_db, len(site.anchors))
        self._powers_db, mixed_db = boards.uniform(-0.5, 0.5, (2, len(site.anchors))) * self.radio.boards_apart_db
        self._gains_db += mixed_db
        # Waves whose wave vectors are Cauchy-distributed add up to a field with exponential correlation.
        scale = self.radio.shadowing_m * np.abs(building.normal(size=_SHADOW_WAVES))
        self._wave_vectors = building.normal(size=(2, _SHADOW_WAVES)) / scale
        self._wave_phases = building.uniform(0, 2 * np.pi, (len(site.floors), _SHADOW_WAVES))
        self._wave_heights = building.normal(0, np.sqrt(2 / _SHADOW_WAVES), (_SHADOW_WAVES, len(site.anchors)))

    @cached_property
    def plans(self) -> list[FloorPlan]:
        return [
            FloorPlan(floor.outline or _inferred_outline(self.site), floor.walls, floor.obstacles, index)
            for index, floor in enumerate(self.site.floors)
        ]

    def walk(self, duration_s: float, floor: int = 0, speed_m_s: float = 1.0, pause_s: float = 0.0) -> Track:
        """A walk between random places, with a pause at each."""
        return self.plans[floor].walk(self.rng, duration_s, speed_m_s, pause_s)

    def route(self, waypoints: ArrayLike, floor: int = 0, speed_m_s: float = 1.0, pause_s: float = 0.0) -> Track:
        return self.plans[floor].route(waypoints, speed_m_s, pause_s)

    def mean_dbm(self, xy: ArrayLike, floor: ArrayLike = 0) -> Array:
        """The power before fading, as [places, anchors]. It is the same at every call."""
        radio, points = self.radio, np.asarray(xy, dtype=float).reshape(-1, 2)
        phases = points @ self._wave_vectors + self._wave_phases[np.asarray(floor)]
        shadowing_db = radio.shadowing_db * np.cos(phases) @ self._wave_heights
        gains_db = radio.power_dbm + radio.tag_offset_db + self._gains_db + shadowing_db
        return self._received_dbm(self._placed_site, points, floor, gains_db)

    @cached_property
    def link_dbm(self) -> Array:
        """The power before fading at which the anchors hear each other, as [senders, anchors].

        A link's shadowing is the same both ways, and has nothing in common with that of tags, which are lower down.
        """
        radio, site, count = self.radio, self._placed_site, len(self.site.anchors)
        shadowing_db = np.triu(self._link_rng.normal(0, radio.shadowing_db, (count, count)))
        pattern_db, power_db = self._link_rng.normal(0, [[radio.pattern_db], [radio.anchor_spread_db]], (2, count))
        sent_dbm = radio.power_dbm + self._powers_db + power_db + pattern_db
        gains_db = sent_dbm[:, None] + self._gains_db + pattern_db + shadowing_db + shadowing_db.T
        places, dbm = site.anchor_positions(), np.zeros((count, count))
        for height_m in np.unique(places[:, 2]):
            own, raised = places[:, 2] == height_m, site.model_copy(update={"tag_height": height_m})
            dbm[own] = self._received_dbm(raised, places[own, :2], site.anchor_floors()[own], gains_db[own])
        return np.where(np.eye(count), -np.inf, dbm)

    def links(self, duration_s: float = 60.0, interval_s: float = 2.0, start_s: float = 0.0) -> pd.DataFrame:
        """What the anchors hear of each other: readings whose tags are anchors."""
        self._check_size(duration_s * len(self.site.anchors), interval_s)
        tables = [
            self._record(anchor, stand((0, 0), duration_s), interval_s, start_s, dbm)
            for anchor, dbm in zip(self.site.anchor_ids, self.link_dbm, strict=True)
        ]
        return _in_order(tables)

    def _received_dbm(self, site: Site, points: Array, floor: ArrayLike, gains_db: Array) -> Array:
        radio = self.radio
        distance_m, walls, floors = paths(site, points, floor)
        distance_m = np.maximum(distance_m, NEAREST_M)
        # The two rays cancel exactly for an antenna that lies on the ground, and no real one does.
        tag_m, anchor_m = max(site.tag_height, 0.05), np.maximum(site.anchor_positions()[:, 2], 0.05)
        ground_m = np.sqrt(np.maximum(distance_m**2 - (anchor_m - tag_m) ** 2, 0))
        same_floor_dbm = two_ray_dbm(
            ground_m,
            site.frequency_mhz,
            tag_m,
            anchor_m,
            permittivity=radio.permittivity,
            polarisation=radio.polarisation,
            exponent=radio.exponent,
        )
        other_floor_dbm = friis_dbm(distance_m, site.frequency_mhz, exponent=radio.exponent)
        losses_db = walls * radio.wall_loss_db + floors * radio.floor_loss_db
        mean_dbm: Array = np.where(floors == 0, same_floor_dbm, other_floor_dbm) + gains_db - losses_db
        return mean_dbm

    def hear(self, xy: ArrayLike, floor: ArrayLike = 0) -> Array:
        """One packet from each place: whole dBm as [places, anchors], and NaN where it wasn't heard."""
        return self._faded(self.mean_dbm(xy, floor))

    def readings_at(self, x: float, y: float, floor: int = 0) -> dict[str, int]:
        """One packet from one place: the RSSI at each anchor that hears it."""
        heard = zip(self.site.anchor_ids, self.hear([x, y], floor)[0], strict=True)
        return {anchor: int(rssi) for anchor, rssi in heard if not np.isnan(rssi)}

    def readings(self, tracks: Mapping[str, Track], interval_s: float = 0.5, start_s: float = 0.0) -> pd.DataFrame:
        """What the anchors hear of tags that all set off at `start_s`: time, tag, anchor, rssi."""
        self._check_size(sum(track.duration_s for track in tracks.values()), interval_s)
        tables = [self._record(tag, track, interval_s, start_s) for tag, track in tracks.items()]
        return _in_order(tables)

    def truth(self, tracks: Mapping[str, Track], start_s: float = 0.0) -> pd.DataFrame:
        """Where those tags are at the end of each period: time, tag, x, y, floor."""
        tables = []
        for tag, track in tracks.items():
            first, last = np.floor(np.round(np.array([start_s, start_s + track.duration_s]) / self.site.period, 6))
            times = np.round(np.arange(first + 1, last + 1) * self.site.period, 3)
            tables.append(pd.DataFrame({"time": times, "tag": tag, **self._places(*track.at(times - start_s))}))
        return pd.concat(tables).sort_values(["time", "tag"], ignore_index=True)

    def survey(self, spacing_m: float = 2.0, dwell_s: float = 20.0, interval_s: float = 0.5) -> pd.DataFrame:
        """A survey that stands at each point of a grid, on every floor."""
        points = sum(plan.walkable.envelope.area for plan in self.plans) / spacing_m**2
        self._check_size(max(1, points * self._share_in_range()) * max(dwell_s, interval_s), interval_s)
        stays = [stand(xy, dwell_s, plan.floor) for plan in self.plans for xy in plan.grid(spacing_m)]
        if not stays:
            raise RayfixError(f"no point of a {spacing_m:g} m grid is free of walls and obstacles: use a finer spacing")
        means_dbm = self._mean_along(
            np.array([stay.xy[0] for stay in stays]), np.array([stay.floor[0] for stay in stays])
        )
        step_s = dwell_s + _SURVEY_GAP_S
        tables = [
            self._record("surveyor", stay, interval_s, number * step_s, means_dbm[number])
            for number, stay in enumerate(stays)
        ]
        return pd.concat(tables, ignore_index=True)

    def survey_along(self, track: Track, interval_s: float = 0.5) -> pd.DataFrame:
        """A survey made while walking."""
        self._check_size(track.duration_s, interval_s)
        return self._record("surveyor", track, interval_s, 0.0)

    def _record(
        self, tag: str, track: Track, interval_s: float, start_s: float, mean_dbm: Array | None = None
    ) -> pd.DataFrame:
        """`mean_dbm` is for a tag that stands still, where it is known already."""
        first_s = self.rng.uniform(0, min(interval_s, self.site.period))
        times = np.floor(np.arange(first_s, track.duration_s, interval_s) * 1000) / 1000
        xy, floor = track.at(times)
        rssi = self._faded(self._mean_along(xy, floor) if mean_dbm is None else np.tile(mean_dbm, (len(times), 1)))
        packet, anchor = np.nonzero(~np.isnan(rssi))
        columns = {
            "time": np.round(start_s + times[packet], 3),
            "tag": tag,
            "anchor": np.array(self.site.anchor_ids, object)[anchor],
            "rssi": rssi[packet, anchor].astype(int),
        }
        return pd.DataFrame({**columns, **self._places(xy[packet], floor[packet])})

    def _mean_along(self, xy: Array, floor: Array) -> Array:
        """`mean_dbm` in bounded memory, and only once for a place that repeats."""
        moved = np.ones(len(xy), bool)
        moved[1:] = (xy[1:] != xy[:-1]).any(axis=1) | (floor[1:] != floor[:-1])
        chunks = np.array_split(np.flatnonzero(moved), moved.sum() // _CHUNK_PLACES + 1)
        mean_dbm = np.concatenate([self.mean_dbm(xy[rows], floor[rows]) for rows in chunks])
        return np.asarray(mean_dbm[np.cumsum(moved) - 1])

    def _share_in_range(self) -> float:
        """Roughly how many of the anchors hear a packet, judged beside some of them."""
        some = slice(None, None, len(self.site.anchors) // 50 + 1)
        mean_dbm = self.mean_dbm(
            self._placed_site.anchor_positions()[some, :2], self._placed_site.anchor_floors()[some]
        )
        return float(np.mean(mean_dbm >= self.radio.sensitivity_dbm))

    def _faded(self, mean_dbm: Array) -> Array:
        scattered = 1 / (1 + self.radio.rice_k)
        in_phase, quadrature = self.rng.normal(0, np.sqrt(scattered / 2), (2, *mean_dbm.shape))
        rssi = np.rint(mean_dbm + 10 * np.log10((np.sqrt(1 - scattered) + in_phase) ** 2 + quadrature**2))
        heard = (rssi >= self.radio.sensitivity_dbm) & (self.rng.random(rssi.shape) >= self.radio.loss)
        return np.where(heard, rssi.clip(limits.WEAKEST_DBM, limits.STRONGEST_DBM), np.nan)

    def _places(self, xy: Array, floor: Array) -> dict[str, Array]:
        return {"x": xy[:, 0].round(3), "y": xy[:, 1].round(3), "floor": np.array(self.site.floor_ids, object)[floor]}

    def _placed(self, anchor: Anchor, rng: np.random.Generator) -> Anchor:
        """An anchor whose position the site doesn't know is still somewhere."""
        if anchor.x is not None:
            return anchor
        floor = anchor.floor or self.site.floor_ids[rng.integers(len(self.site.floors))]
        x, y = self.plans[self.site.floor_index(floor)].random_points(1, rng)[0]
        return anchor.model_copy(update={"x": x, "y": y, "floor": floor})

    def _check_size(self, duration_s: float, interval_s: float) -> None:
        if not interval_s > 0:
            raise RayfixError(f"a tag can't send every {interval_s:g} s: give an interval above 0")
        if duration_s / interval_s * len(self.site.anchors) > MOST_READINGS:
            raise RayfixError(
                f"that is more than the {MOST_READINGS:,} readings that can be simulated at once: "
                "use fewer points or tags, a shorter time, or a longer interval"
            )


def _in_order(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).sort_values("time", kind="stable", ignore_index=True)[["time", "tag", "anchor", "rssi"]]


def _inferred_outline(site: Site) -> Array:
    if not len(site.points()):
        raise RayfixError(f"site {site.name} has no size: in its site.toml, give a floor an outline or anchors x and y")
    hull = shapely.MultiPoint(site.points()).convex_hull.buffer(_MARGIN_M, cap_style="square", join_style="bevel")
    outline: Array = shapely.get_coordinates(hull)
    return outline
