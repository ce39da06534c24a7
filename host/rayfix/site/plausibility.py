"""Notice a survey whose coordinates aren't the site's: other units, or x and y swapped."""

import numpy as np
import pandas as pd
import shapely

from rayfix.errors import RayfixError
from rayfix.site.cells import Cells
from rayfix.site.schema import Site, check_span, looks_like_degrees
from rayfix_codegen.storage import Array

OUTSIDE_TOLERANCE_M = 1.0
SCALES = np.geomspace(0.01, 10, 31)
ENOUGH_ROWS = 50_000
FEWEST_POINTS = 15
FEWEST_PATHS = 60
"""From a point to an anchor. With fewer, a wrong reading of the coordinates may fit by chance."""
EXPONENTS = (0.5, 5.0)
POOR_FIT, CLEAR_FIT = 0.16, 0.36
"""Five real surveys reach 0.4 to 0.7 as they are, and under 0.15 in feet or swapped."""


def check_places(rows: pd.DataFrame, cells: Cells, site: Site) -> None:
    points = rows.dropna(subset="x").drop_duplicates(["x", "y", "floor"])
    _check_inside(points, cells, site)
    check_metres(points[["x", "y"]].to_numpy(), cells, site.points())
    _check_against_anchors(rows, cells, site)


def check_metres(points: Array, cells: Cells, site_points: Array | None = None) -> None:
    if looks_like_degrees(points):
        raise RayfixError(f"{cells.origin}: x and y barely vary, as degrees would: convert them to metres")
    try:
        check_span(points if site_points is None else np.vstack([site_points, points]))
    except ValueError as error:
        raise RayfixError(f"{cells.origin}: {error}") from error


def outside_outlines(rows: pd.DataFrame, site: Site) -> "pd.Series[bool]":
    """Mark the rows whose point lies too far outside the outline of its floor."""
    outside = pd.Series(False, rows.index)
    for floor in site.floors:
        if floor.outline:
            here = rows[(rows["floor"] == floor.id) & rows["x"].notna() & rows["y"].notna()]
            codes, points = pd.factorize(here["x"].to_numpy(float) + 1j * here["y"].to_numpy(float))
            gaps_m = shapely.distance(shapely.Polygon(floor.outline), shapely.points(points.real, points.imag))
            outside[here.index] = (gaps_m > OUTSIDE_TOLERANCE_M)[codes]
    return outside


def _check_inside(points: pd.DataFrame, cells: Cells, site: Site) -> None:
    for line, point in points[outside_outlines(points, site)].iterrows():
        raise cells.error(
            line,
            f"({point['x']:g}, {point['y']:g}) lies outside the outline of floor {point['floor']}: "
            "check that x and y are in metres and not swapped, or widen the outline",
        )


def _check_against_anchors(rows: pd.DataFrame, cells: Cells, site: Site) -> None:
    """Signals weaken with distance. Refuse if they plainly do so only under another reading of x and y."""
    paths = _paths_to_placed_anchors(rows, site)
    xy, rssi = paths[["x", "y"]].to_numpy(), paths["rssi"].to_numpy()
    if len(paths) < FEWEST_PATHS or len(np.unique(xy, axis=0)) < FEWEST_POINTS:
        return
    anchors = site.anchor_positions()[paths["anchor"], :2]
    if _fit(xy - anchors, rssi) > POOR_FIT:
        return
    others = {f"multiplied by about {scale:.1g}": xy * scale for scale in SCALES} | {"swapped": xy[:, ::-1]}
    fits = {how: _fit(points - anchors, rssi) for how, points in others.items()}
    best = max(fits, key=lambda how: fits[how])
    if fits[best] > CLEAR_FIT:
        raise cells.error(
            rows["x"].first_valid_index(),
            f"from here on, the signals fit the anchors' positions only if x and y are {best}: "
            "give both on the same axes, in metres, or take wrong positions out of site.toml",
        )


def _paths_to_placed_anchors(rows: pd.DataFrame, site: Site) -> pd.DataFrame:
    """Return x, y, anchor and the mean RSSI, for anchors on the tag's own floor."""
    rows = rows.iloc[:: len(rows) // ENOUGH_ROWS + 1]
    anchor = rows["anchor"].cat.codes.to_numpy()
    usable = ~np.isnan(site.anchor_positions()[anchor, 0]) & (site.anchor_floors()[anchor] == rows["floor"].cat.codes)
    placed: pd.DataFrame = rows.assign(anchor=anchor)[usable]
    return placed.groupby(["x", "y", "anchor"])["rssi"].mean().reset_index()


def _fit(offsets_m: Array, rssi: Array) -> float:
    """Return the share of the RSSI's variance that distance explains, by a path-loss exponent that can be real."""
    spreading_db = 5 * np.log10(1 + (offsets_m**2).sum(axis=1))
    if not np.ptp(spreading_db) or not np.ptp(rssi):
        return 0.0
    exponent = np.clip(-np.cov(spreading_db, rssi)[0, 1] / np.var(spreading_db), *EXPONENTS)
    return float(1 - np.var(rssi + exponent * spreading_db) / np.var(rssi))
