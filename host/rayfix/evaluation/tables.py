"""Results as rows of text, for the terminal and the report alike."""

from dataclasses import dataclass

import pandas as pd

from rayfix.evaluation.results import Results
from rayfix.evaluation.statistics import FEWEST_UNITS, SIGNIFICANCE, against_best
from rayfix.text import counted, printable

METRES = {"mean_m": "Mean", "ci95_m": "± 95%", "sd_m": "SD", "median_m": "Median", "p90_m": "P90", "p95_m": "P95"}
SHARES = {"floor_hit": "Floor", "zone_hit": "Zone", "missed": "Missed"}
TEXT_COLUMNS = ("Method", "Ranging", "Arithmetic")
MEASURES = {"error_m": "position error", "zone_hit": "zone hit rate"}
SWEEP_AXES = {"k": "k", "anchors": "Anchors", "points": "Surveyed points"}


@dataclass(frozen=True)
class Table:
    caption: str
    cells: pd.DataFrame


def position_table(results: Results, split: str) -> Table:
    rows = _of(results.table, split)
    subject = "Position error in metres" if rows["mean_m"].notna().any() else "Share of fixes in the right zone"
    cells = _summary_cells(rows, _of(results.tests, split), "Method")
    return Table(f"{subject}: {results.title(split)}.", cells)


def range_table(results: Results, split: str) -> Table | None:
    rows = _of(results.ranges, split)
    if rows.empty:
        return None
    cells = _summary_cells(rows, _of(results.range_tests, split), "Ranging")
    return Table(f"Range error in metres: {results.title(split)}.", cells)


def sweep_tables(results: Results, split: str) -> dict[str, Table]:
    tables = {}
    for sweep, rows in _of(results.sweeps, split).groupby("sweep"):
        means = rows.pivot_table(index=["method", "arithmetic"], columns="value", values="mean_m")
        cells = means.map(_metres).rename(columns=str).rename_axis(["Method", "Arithmetic"]).reset_index()
        caption = f"Mean error in metres against {SWEEP_AXES[str(sweep)].lower()}: {results.title(split)}."
        tables[str(sweep)] = Table(caption, cells)
    return tables


def significance_table(results: Results, split: str, ranges: bool = False) -> Table | None:
    """A square of adjusted p-values: Mann-Whitney above the diagonal, and the paired t-test below it."""
    summary, tests = (results.ranges, results.range_tests) if ranges else (results.table, results.tests)
    summary, tests = _of(summary, split), _of(tests, split)
    if tests.empty:
        return None
    numbers = {method: str(number) for number, method in enumerate(summary["method"], 1)}
    square = pd.DataFrame("", index=list(numbers.values()), columns=list(numbers.values()))
    for test in tests.to_dict("records"):
        better, worse = sorted([numbers[test["first"]], numbers[test["second"]]], key=int)
        for name, cell in {"mann_whitney": (better, worse), "paired_t": (worse, better)}.items():
            p = test[f"{name}_holm_p"]
            square.loc[cell] = p_value(p).replace("0.", ".") + "*" * (p < SIGNIFICANCE)
    square.insert(0, "Method", [f"{number}. {method}" for method, number in numbers.items()])
    square.insert(1, "Arithmetic", list(summary["arithmetic"]))
    caption = (
        f"Holm p-values for differences in {'range error' if ranges else MEASURES[tests['measure'].iloc[0]]}: "
        f"{results.title(split)}. Mann-Whitney U above the diagonal, paired t-test below; both are two-sided, on "
        f"one mean for each of {tests['units'].iloc[0]} points or walks, and adjusted for "
        f"{counted(len(tests), 'comparison')}. A star marks those below {SIGNIFICANCE}."
    )
    return Table(caption, square)


def skipped_by_reason(results: Results) -> dict[str, str]:
    """Return each reason, after the names of everything that it kept from running."""
    names: dict[str, list[str]] = {}
    for name, reason in results.skipped.items():
        names.setdefault(reason.removeprefix(name.partition(":")[0] + " "), []).append(name)
    return {", ".join(group): reason for reason, group in names.items()}


def p_value(p: float) -> str:
    return "" if pd.isna(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def as_text(results: Results) -> str:
    blocks = []
    for split in results.splits:
        blocks.append(_lined_up(position_table(results, split)) + "\n" + results.describe(split))
        others = [range_table(results, split), *sweep_tables(results, split).values()]
        blocks += [_lined_up(table) for table in others if table]
    if results.choices:
        blocks.append(results.describe_choices())
    if len(results.tests) or len(results.range_tests):
        blocks.append(
            "Holm p: paired t-test against the first row, on one mean a point or walk, adjusted for all pairs."
        )
    if (results.table["units"] < FEWEST_UNITS).any():
        blocks.append(f"Intervals and tests need at least {FEWEST_UNITS} points or walks.")
    if skipped := skipped_by_reason(results):
        blocks.append("\n".join(f"Skipped {names}: {reason}" for names, reason in skipped.items()))
    return printable("\n\n".join(blocks))


def _of(table: pd.DataFrame, split: str) -> pd.DataFrame:
    return table[table["split"] == split]


def _metres(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.2f}"


def _summary_cells(rows: pd.DataFrame, tests: pd.DataFrame, heading: str) -> pd.DataFrame:
    cells = pd.DataFrame({heading: rows["method"], "Arithmetic": rows["arithmetic"]})
    for column, title in METRES.items():
        if rows[column].notna().any():
            cells[title] = rows[column].map(_metres)
    for column, title in SHARES.items():
        if column in rows and rows[column].notna().any():
            cells[title] = rows[column].map("{:.1%}".format)
    if len(tests):
        cells["Holm p"] = against_best(rows, tests).map(p_value)
    return cells


def _lined_up(table: Table) -> str:
    columns = []
    for title, cells in table.cells.items():
        texts = [str(title), *cells]
        pad = str.ljust if title in TEXT_COLUMNS else str.rjust
        columns.append([pad(text, max(map(len, texts))) for text in texts])
    return "\n".join([table.caption, *("  ".join(row).rstrip() for row in zip(*columns, strict=True))])
