"""Figures drawn on the floor plan."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.patches import Polygon

from rayfix.evaluation.figures.style import INK, PAGE_WIDTH_IN, Styles, named, panels
from rayfix.site.schema import Floor, Site

MOST_FLOORS = 6
MOST_WALKS = 6
MOST_POINTS = 100
_CELLS_ACROSS = 22
_TALLEST_IN = 6.0
_TITLE_CHARACTERS = 84
"""About so many fit across the page, beside a colour bar."""
_TRACK_WEIGHTS: list[dict[str, Any]] = [{"linewidth": 1.2, "zorder": 6}, {"linewidth": 0.7, "zorder": 3}]


def error_map(title: str, site: Site, errors: pd.DataFrame, table: pd.DataFrame) -> Figure:
    """The mean error in each cell, for the methods in `table`."""
    errors = errors[errors["method"].isin(table["method"])].dropna(subset="error_m")
    figure, views = _method_and_floor_panels(title, site, errors, table)
    cell_m = max(np.ptp(errors[["x", "y"]].to_numpy(), axis=0).max(), 1) / _CELLS_ACROSS
    scale = Normalize(0, float(errors["error_m"].quantile(0.95)))
    for axes, rows in views:
        cells = rows.groupby([rows["x"] // cell_m, rows["y"] // cell_m])[["x", "y", "error_m"]].mean()
        dots = axes.scatter(
            cells["x"], cells["y"], c=cells["error_m"], s=24, cmap="magma_r", norm=scale, ec=INK, lw=0.3, zorder=4
        )
    height_in = figure.get_figheight()
    figure.colorbar(dots, ax=figure.axes, label="Mean error (m)", extend="max", shrink=min(0.85, 2 / height_in))
    return figure


def offsets(title: str, site: Site, errors: pd.DataFrame, table: pd.DataFrame, styles: Styles) -> Figure:
    """A line from each point to the mean of its fixes."""
    figure, views = _method_and_floor_panels(title, site, errors, table)
    for axes, rows in views:
        colour = styles[rows["method"].iloc[0]]["color"]
        points = rows.groupby("unit")[["x", "y", "x_fix", "y_fix"]].mean()
        points = points.sample(min(len(points), MOST_POINTS), random_state=0)
        lines = points.dropna().to_numpy().reshape(-1, 2, 2)
        axes.add_collection(LineCollection(list(lines), colors=colour, linewidths=0.8, zorder=4))
        axes.scatter(points["x"], points["y"], s=7, color=INK, lw=0, zorder=5)
        axes.scatter(points["x_fix"], points["y_fix"], s=9, fc="white", ec=colour, lw=0.8, zorder=5)
    return figure


def tracks(title: str, site: Site, errors: pd.DataFrame, table: pd.DataFrame, styles: Styles) -> Figure:
    """The longest walks, each on the floor where it spends most time, with the two best methods' fixes."""
    table = table[: len(_TRACK_WEIGHTS)]
    errors = errors[errors["method"].isin(table["method"])]
    walks = sorted(errors.groupby("unit").size().nlargest(MOST_WALKS).index)
    columns, height_in = _layout(site, errors, len(walks))
    figure, grid = panels(title, len(walks), columns, height_in, sharex=True, sharey=True)
    for axes, walk in zip(grid, walks, strict=True):
        rows = errors[errors["unit"] == walk]
        floor = rows["floor"].mode()[0]
        rows = rows[rows["floor"] == floor]
        _draw_plan(axes, site, floor)
        truth = rows.drop_duplicates("time")
        axes.plot(truth["x"], truth["y"], color=INK, lw=1.6, marker="o", markevery=[0], ms=4, label="truth", zorder=4)
        for rank, (method, arithmetic) in enumerate(zip(table["method"], table["arithmetic"], strict=True)):
            own = rows[rows["method"] == method]
            label = named(method, arithmetic)
            axes.plot(own["x_fix"], own["y_fix"], label=label, **styles[method], **_TRACK_WEIGHTS[rank])
        axes.set_title(_panel_title(walk, site, floor, columns))
    figure.set_figheight(figure.get_figheight() + 0.4)  # Room for the legend.
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _method_and_floor_panels(
    title: str, site: Site, errors: pd.DataFrame, table: pd.DataFrame
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    busiest = errors["floor"].value_counts().index[:MOST_FLOORS]
    methods = list(zip(table["method"], table["arithmetic"], strict=True))
    shown = [(floor, *method) for floor in site.floor_ids if floor in busiest for method in methods]
    columns, height_in = _layout(site, errors, len(shown))
    figure, grid = panels(title, len(shown), columns, height_in, sharex=True, sharey=True)
    views = []
    for axes, (floor, method, arithmetic) in zip(grid, shown, strict=True):
        _draw_plan(axes, site, floor)
        axes.set_title(_panel_title(named(method, arithmetic), site, floor, columns))
        views.append((axes, errors[(errors["method"] == method) & (errors["floor"] == floor)]))
    return figure, views


def _layout(site: Site, errors: pd.DataFrame, count: int) -> tuple[int, float]:
    """Return the columns and the height of a row. A long, thin floor gets the whole width."""
    width_m, depth_m = np.ptp(np.vstack([site.points(), errors[["x", "y"]].dropna()]), axis=0) + 1
    columns = 1 if width_m > 2.2 * depth_m else min(count, 3)
    height_in = 0.82 * PAGE_WIDTH_IN / columns * depth_m / width_m
    return columns, min(height_in, 4.0, _TALLEST_IN / -(-count // columns)) + 0.45


def _panel_title(subject: str, site: Site, floor: str, columns: int) -> str:
    """Return a title that is wrapped to its column."""
    text = f"{subject}, floor {floor}" if len(site.floors) > 1 else subject
    return textwrap.fill(text, _TITLE_CHARACTERS // columns, max_lines=4, placeholder="...")


def _draw_plan(axes: Axes, site: Site, floor_id: str) -> None:
    index = site.floor_index(floor_id)
    floor = site.floors[index]
    _draw_picture(axes, site, floor)
    for zone in site.zones:
        if zone.polygon and site.floor_index(zone.floor) == index:
            axes.add_patch(Polygon(zone.polygon, fill=False, ec="#cccccc", lw=0.5, ls="dashed"))
    for obstacle in floor.obstacles:
        axes.add_patch(Polygon(obstacle, fc="#e4e4e4", lw=0))
    outline = [(*floor.outline, floor.outline[0])] if floor.outline else []
    axes.add_collection(LineCollection([*outline, *floor.walls], colors="#888888", linewidths=1.1))
    x, y, _ = site.anchor_positions()[site.anchor_floors() == index].T
    axes.scatter(x, y, marker="^", s=15, fc="white", ec="#555555", lw=0.7, zorder=3)
    axes.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
    axes.locator_params(steps=[1, 2, 5, 10], nbins="auto")
    axes.tick_params(labelsize=7.5)
    axes.label_outer()


def _draw_picture(axes: Axes, site: Site, floor: Floor) -> None:
    if floor.plan and site.folder and (path := site.folder / Path(floor.plan.image).name).is_file():
        picture, plan = imread(path), floor.plan
        depth_m, width_m = np.array(picture.shape[:2]) * plan.metres_per_pixel
        axes.imshow(picture, extent=(plan.x, plan.x + width_m, plan.y, plan.y + depth_m), alpha=0.35, cmap="gray")
