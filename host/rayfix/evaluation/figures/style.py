"""What all figures share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rayfix.methods import METHODS

PAGE_WIDTH_IN = 7.0
INK = "#222222"
# Paul Tol's vibrant and muted schemes, which stay distinct to colour-blind readers.
COLOURS = (
    *("#0077bb", "#33bbee", "#009988", "#cc3311", "#ee7733", "#999999"),
    *("#999933", "#332288", "#ee3377", "#ddaa33", "#882255", "#117733"),
)
DASHES = ("solid", "dashed", "dotted", "dashdot")

Styles = dict[str, dict[str, Any]]
# No method has these colours, so a colour means one thing throughout a report.
RANGING_STYLES: Styles = {
    "linear ranging": {"color": "#666633", "linestyle": "dotted"},
    "log ranging": {"color": "#cc6677", "linestyle": "solid"},
    "svr ranging": {"color": "#663333", "linestyle": "dashed"},
    "mlp ranging": {"color": "#aa4499", "linestyle": "dashdot"},
}

_SETTINGS: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 8.5,
    "figure.titlesize": 9.5,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "savefig.dpi": 200,
    "text.parse_math": False,  # A name may hold a dollar sign.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.hashsalt": "rayfix",  # The same results give the same bytes.
}
_NO_DATE: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save inside this."""
    with matplotlib.rc_context(_SETTINGS):
        yield


def panels(title: str, count: int, columns: int, height_in: float, **sharing: Any) -> tuple[Figure, list[Axes]]:
    """Return a figure of `count` axes, in rows of the given height."""
    rows = -(-count // columns)
    figure = Figure(figsize=(PAGE_WIDTH_IN, rows * height_in + 0.5), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def save(figure: Figure, target: Any, kind: str) -> None:
    """Lay the figure out the first time that it is saved, which is half of the work."""
    if engine := figure.get_layout_engine():
        for _ in range(2):  # once leaves the labels of a map, with its fixed aspect, off the page
            engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(target, format=kind, metadata=_NO_DATE.get(kind))


def line_styles(labels: Iterable[str]) -> Styles:
    """Give a method the same colour in every report. Its variants differ in their dashes."""
    families: dict[str, list[str]] = {}
    for label in sorted(set(labels)):
        families.setdefault(label.partition(":")[0], []).append(label)
    colours = dict(zip(METHODS, cycle(COLOURS)))
    taken = {colours[family] for family in families if family in colours}
    spare = cycle([colour for colour in COLOURS[::-1] if colour not in taken] or [INK])
    styles: Styles = {}
    for family, variants in families.items():
        colour = colours.get(family) or next(spare)
        styles |= {label: {"color": colour, "linestyle": dash} for label, dash in zip(variants, cycle(DASHES))}
    return styles


def named(method: str, arithmetic: str) -> str:
    return f"{method} ({arithmetic})"
