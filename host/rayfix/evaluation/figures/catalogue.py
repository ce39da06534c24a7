"""Which figures an evaluation gets, and what their captions say."""

from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib.figure import Figure

from rayfix.evaluation.figures import charts, maps
from rayfix.evaluation.figures.style import RANGING_STYLES, Styles, line_styles, named
from rayfix.evaluation.results import Results
from rayfix.evaluation.sweeps import DRAWS

MAPPED_METHODS = 3
_BOXES = (
    "Boxes span the quartiles and whiskers the 5th to 95th percentile. The bar is the median, the diamond the mean."
)
_SWEEPS = {
    "k": "Mean error against k, the number of neighbours or anchors that make a fix.",
    "anchors": f"Mean error with fewer anchors. Bands span {DRAWS} random choices of the anchors that are kept.",
    "points": f"Mean error with fewer surveyed points, spread evenly. Bands span {DRAWS} choices of the points.",
}


@dataclass(frozen=True)
class Plate:
    """A figure, with its caption and a name for its file."""

    name: str
    caption: str
    figure: Figure


def position_plates(results: Results, split: str) -> Iterator[Plate]:
    site, title, styles = results.site, results.title(split), _styles(results)
    errors, table = (rows[rows["split"] == split] for rows in (results.errors, results.table))
    if table["mean_m"].isna().all():
        best = table.iloc[0]
        caption = f"Zones found by {named(best['method'], best['arithmetic'])}, as a percentage of each true zone."
        yield Plate("zones", caption, charts.confusion(title, errors[errors["method"] == best["method"]]))
        return
    errors, table = errors.dropna(subset="error_m"), table.dropna(subset="mean_m")
    caption = "Cumulative distribution of the position error. The legend is in order of mean error."
    yield Plate("cdf", caption, charts.cdf(title, errors, table, styles))
    yield Plate("boxes", f"Position error. {_BOXES}", charts.boxes(title, errors, table, styles, "Position error"))
    distinct = table.drop_duplicates(["mean_m", "sd_m"])  # auto may simply have picked another method.
    mapped = distinct[: MAPPED_METHODS if errors["floor"].nunique() == 1 else 1]
    caption = f"Mean error by place, for the best method{'s' * (len(mapped) > 1)}. Triangles are anchors."
    yield Plate("error-map", caption, maps.error_map(title, site, errors, mapped))
    walking, standing = errors[errors["walking"]], errors[~errors["walking"]]
    if len(walking):
        caption = "The longest walks, each starting at its dot, and the tracks of the best methods."
        yield Plate("tracks", caption, maps.tracks(title, site, walking, distinct, styles))
    if len(standing):
        caption = "Each true point (filled) is joined to the mean of its fixes (open)."
        if standing["unit"].nunique() > maps.MOST_POINTS:
            caption += f" At most {maps.MOST_POINTS} points of a floor are shown, chosen at random."
        yield Plate("offsets", caption, maps.offsets(title, site, standing, mapped, styles))


def range_plates(results: Results, split: str) -> Iterator[Plate]:
    errors, table = (rows[rows["split"] == split] for rows in (results.range_errors, results.ranges))
    if len(table):
        errors, table = (rows.assign(method=rows["method"] + " ranging") for rows in (errors, table))
        figure = charts.boxes(results.title(split), errors, table, RANGING_STYLES, "Range error")
        yield Plate("range-boxes", f"Error of the distances to the strongest anchors. {_BOXES}", figure)


def sweep_plates(results: Results, split: str) -> Iterator[Plate]:
    for name, rows in results.sweeps[results.sweeps["split"] == split].groupby("sweep"):
        figure = charts.sweep(results.title(split), str(name), rows, _styles(results))
        yield Plate(f"sweep-{name}", _SWEEPS[str(name)], figure)


def survey_plates(results: Results) -> Iterator[Plate]:
    if len(results.signals):
        fitted_on = "the first fold's part of the survey" if results.folds > 1 else "the survey"
        caption = (
            "RSSI against distance, with a dot for each anchor's mean at each surveyed place. The thin line is the "
            "log-distance law fitted to the dots, for a clear path. The others show the distance that each ranging "
            f"model (float) gives for a steady reading; they were fitted to the strongest anchors in {fitted_on}."
        )
        title = f"{results.site_name}, survey"
        figure = charts.signals(title, results.signals, results.curves)
        yield Plate("rssi-distance", caption, figure)


def _styles(results: Results) -> Styles:
    return line_styles([*results.table["method"], *results.sweeps["method"]])
