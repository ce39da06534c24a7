"""Write an evaluation as one HTML page, or as a folder of figures and tables."""

import base64
import io
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import jinja2

from rayfix.evaluation.figures.catalogue import Plate, position_plates, range_plates, survey_plates, sweep_plates
from rayfix.evaluation.figures.style import house_style, save
from rayfix.evaluation.results import Results
from rayfix.evaluation.scoring import OLDEST_FIX_S
from rayfix.evaluation.statistics import FEWEST_UNITS, SIGNIFICANCE, against_best
from rayfix.evaluation.tables import (
    TEXT_COLUMNS,
    Table,
    position_table,
    range_table,
    significance_table,
    skipped_by_reason,
    sweep_tables,
)
from rayfix.files import replacing
from rayfix.site.tables import write_table

TEMPLATE = Path(__file__).with_name("report.html.jinja")


def write_report(results: Results, path: Path) -> None:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["data_address"] = _data_address
    environment.tests["plate"] = lambda item: isinstance(item, Plate)
    with house_style():
        page = environment.from_string(TEMPLATE.read_text(encoding="utf-8")).render(
            results=results,
            site=results.site,
            sections={split: list(filter(None, _section(results, split))) for split in results.splits},
            survey_plates=list(survey_plates(results)),
            findings={split: _finding(results, split) for split in results.splits},
            skipped=skipped_by_reason(results),
            text_columns=TEXT_COLUMNS,
            oldest_fix_s=max(OLDEST_FIX_S, results.site.period),
            version=version("rayfix"),
        )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def write_figures(results: Results, folder: Path) -> None:
    with house_style():
        plates = {plate.name: plate for plate in survey_plates(results)}
        for split in results.splits:
            plates |= {f"{split}-{one.name}": one for one in _section(results, split) if isinstance(one, Plate)}
        for name, plate in plates.items():
            for kind in ("pdf", "svg"):
                with replacing(folder / f"{name}.{kind}") as draft:
                    save(plate.figure, draft, kind)
    for name in ("errors", "table", "tests", "range_errors", "ranges", "range_tests", "sweeps"):
        if len(rows := getattr(results, name)):
            labelled = rows.assign(site=results.site_name)
            write_table(labelled[["site", *rows.columns]], folder / f"{name.replace('_', '-')}.csv")


def _section(results: Results, split: str) -> Iterator[Table | Plate | None]:
    yield position_table(results, split)
    yield from position_plates(results, split)
    yield significance_table(results, split)
    yield range_table(results, split)
    yield from range_plates(results, split)
    yield significance_table(results, split, ranges=True)
    tables = sweep_tables(results, split).values()
    for plate, table in zip(sweep_plates(results, split), tables, strict=True):
        yield from (plate, table)


def _finding(results: Results, split: str) -> str:
    """Name the best method, and those that the data can't tell from it."""
    rows = results.table[results.table["split"] == split]
    best = rows.iloc[0]
    name = f"{best['method']} ({best['arithmetic']})"
    if rows["mean_m"].notna().any():
        finding = f"{name} has the least mean error, {best['mean_m']:.2f} m."
    else:
        finding = f"{name} finds the right zone most often, {best['zone_hit']:.1%} of the time."
    if len(rows) == 1:
        return finding
    if best["units"] < FEWEST_UNITS:
        return f"{finding} Testing the differences needs at least {FEWEST_UNITS} points or walks."
    close = list(rows["method"][against_best(rows, results.tests) >= SIGNIFICANCE])
    if not close:
        return f"{finding} The paired t-test separates it from every other method."
    return f"{finding} The paired t-test doesn't separate it from {', '.join(close)}."


def _data_address(plate: Plate) -> str:
    picture = io.BytesIO()
    save(plate.figure, picture, "svg")
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
