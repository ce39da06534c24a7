"""Figures of distributions and curves."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, PercentFormatter

from rayfix.evaluation.figures.style import INK, RANGING_STYLES, Styles, named, panels
from rayfix.evaluation.tables import SWEEP_AXES
from rayfix.radio.pathloss import NEAREST_M, fit_path_loss

_MOST_DOTS = 4000
_MOST_ROOMS = 25


def cdf(title: str, errors: pd.DataFrame, table: pd.DataFrame, styles: Styles) -> Figure:
    figure, (axes,) = panels(title, 1, 1, max(3.0, 0.19 * len(table)))
    shares = np.linspace(0, 1, 401)
    for rank, (method, arithmetic) in enumerate(zip(table["method"], table["arithmetic"], strict=True)):
        best_on_top = 3 - rank / len(table)
        error_m = errors.loc[errors["method"] == method, "error_m"]
        axes.plot(
            error_m.quantile(shares), shares, label=named(method, arithmetic), zorder=best_on_top, **styles[method]
        )
    axes.set(xlabel="Position error (m)", ylabel="Share of positions within it", ylim=(0, 1))
    axes.set_xlim(0, max(1.1 * table["p90_m"].max(), 0.1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1.02))
    return figure


def boxes(title: str, errors: pd.DataFrame, table: pd.DataFrame, styles: Styles, quantity: str) -> Figure:
    figure, (axes,) = panels(title, 1, 1, 0.4 + 0.22 * len(table))
    for place, method in enumerate(table["method"]):
        colour = styles[method]["color"]
        axes.boxplot(
            errors.loc[errors["method"] == method, "error_m"].dropna(),
            positions=[place],
            orientation="horizontal",
            whis=(5, 95),
            widths=0.6,
            showfliers=False,
            showmeans=True,
            patch_artist=True,
            boxprops={"facecolor": (colour, 0.45), "edgecolor": colour},
            whiskerprops={"color": colour},
            capprops={"color": colour},
            medianprops={"color": INK},
            meanprops={"marker": "D", "markersize": 3.5, "markerfacecolor": "white", "markeredgecolor": INK},
        )
    axes.set_yticks(range(len(table)), list(map(named, table["method"], table["arithmetic"])))
    axes.set(xlabel=f"{quantity} (m)", xlim=(0, None), ylim=(len(table) - 0.4, -0.6))
    axes.grid(axis="x")
    return figure


def signals(title: str, surveyed: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(title, 1, 1, 3.2)
    shown = surveyed.iloc[:: len(surveyed) // _MOST_DOTS + 1]
    blocked = shown["walls"] + shown["floors"] > 0
    kinds = {"no wall on the plan": (~blocked, "#6699cc"), "through walls or floors": (blocked, "#bbbbbb")}
    for kind, (rows, colour) in kinds.items():
        if rows.any():
            label = f"survey, {kind}" if blocked.any() else "survey"
            dots = shown[rows]
            axes.scatter(dots["distance_m"], dots["rssi_dbm"], s=5, color=colour, alpha=0.6, linewidths=0, label=label)
    farthest_m = 1.03 * surveyed["distance_m"].max()
    nearest_m = max(0.9 * surveyed["distance_m"].min(), NEAREST_M)
    axes.set_xscale("log")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_locator=NullLocator())
    axes.set(xlim=(nearest_m, farthest_m), ylim=axes.get_ylim(), xlabel="Distance (m)", ylabel="RSSI (dBm)")

    distance_m = np.array([nearest_m, farthest_m])
    loss = fit_path_loss(*(surveyed[[name]] for name in ("rssi_dbm", "distance_m", "walls", "floors")))
    axes.plot(distance_m, loss.expected_dbm(distance_m), color=INK, lw=0.8, label=f"path loss, n = {loss.exponent:.1f}")
    for name, curve in curves.groupby("method", sort=False):
        label = f"{name!s} ranging"
        axes.plot(curve["distance_m"], curve["rssi_dbm"], label=label, **RANGING_STYLES[label])
    axes.grid()
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1.02), markerscale=2)
    return figure


def sweep(title: str, name: str, rows: pd.DataFrame, styles: Styles) -> Figure:
    figure, (axes,) = panels(title, 1, 1, 2.6)
    for (method, arithmetic), line in rows.groupby(["method", "arithmetic"]):
        style, label = styles[str(method)], named(str(method), str(arithmetic))
        axes.fill_between(line["value"], line["least_m"], line["most_m"], color=style["color"], alpha=0.15, lw=0)
        axes.plot(line["value"], line["mean_m"], marker="o", markersize=3.5, label=label, **style)
    values = np.unique(rows["value"])
    axes.set(xlabel=SWEEP_AXES[name], ylabel="Mean error (m)", xscale="linear" if name == "k" else "log")
    axes.set_xticks(values, list(map(str, values)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylim(0, 1.08 * rows["most_m"].max() or 1)
    axes.grid()
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1.02))
    return figure


def confusion(title: str, errors: pd.DataFrame) -> Figure:
    """Where one method puts the tags of each of the most visited rooms."""
    rooms = errors["zone"].value_counts().index[:_MOST_ROOMS].sort_values()
    found = errors["zone_fix"].where(errors["zone_fix"].isin(rooms), "(other or none)")
    shares = pd.crosstab(errors["zone"], found, normalize="index")
    shares = shares.reindex(index=rooms, columns=[*rooms, *shares.columns.difference(rooms)], fill_value=0)
    figure, (axes,) = panels(title, 1, 1, min(1.2 + 0.5 * len(rooms), 6.5))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    for (row, column), share in np.ndenumerate(shares.to_numpy()):
        if share >= 0.005:
            colour = "white" if share > 0.55 else INK
            axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour, fontsize=7.5)
    axes.set_xticks(range(shares.shape[1]), shares.columns, rotation=35, ha="right")
    axes.set_yticks(range(len(rooms)), rooms)
    axes.set(xlabel="Estimated zone", ylabel="True zone")
    return figure
