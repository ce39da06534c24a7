"""What an evaluation found."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from rayfix.evaluation.statistics import compare, summarise
from rayfix.site.schema import Site
from rayfix.text import counted


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    site: Site
    errors: pd.DataFrame
    """A row for each method and true position, with the fix that was compared with it."""
    range_errors: pd.DataFrame
    sweeps: pd.DataFrame
    """sweep, split, method, arithmetic, value, then mean_m over the draws, with their least_m and most_m."""
    skipped: dict[str, str]
    """What couldn't be run on this site, and why."""
    choices: dict[str, list[str]]
    """For each method that picks another, as `auto` does, its pick on each fold."""
    signals: pd.DataFrame
    """The survey's mean RSSI against distance."""
    curves: pd.DataFrame
    """The fitted ranging models."""
    surveyed_places: int
    folds: int
    seed: int

    @cached_property
    def table(self) -> pd.DataFrame:
        """Position errors and hit rates, a row for each split and method, best first."""
        return summarise(self.errors)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Mann-Whitney and paired t-tests between each two methods."""
        return compare(self.errors)

    @cached_property
    def ranges(self) -> pd.DataFrame:
        """As `table`, for the ranging models' errors of distance."""
        return summarise(self.range_errors) if len(self.range_errors) else self.table.iloc[:0]

    @cached_property
    def range_tests(self) -> pd.DataFrame:
        return compare(self.range_errors)

    @property
    def splits(self) -> list[str]:
        return list(self.table["split"].unique())

    @property
    def site_name(self) -> str:
        return self.site.name + (" (simulated)" if self.site.simulated else "")

    def title(self, split: str) -> str:
        name = f"{self.folds}-fold cross-validation by place" if self.folds > 1 else f"trial {split}"
        return f"{self.site_name}, {name}"

    def describe(self, split: str) -> str:
        """Say what the methods were trained and tested on."""
        rows = self.errors[self.errors["split"] == split]
        units = rows.drop_duplicates("unit")
        walks, points = units["walking"].sum(), (~units["walking"] & units["x"].notna()).sum()
        counts = {"walked section" if self.folds > 1 else "walk": walks, "point": points}
        counts["room visit"] = len(units) - walks - points
        tested = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
        positions = counted(len(rows) // rows["method"].nunique(), "true position")
        if self.folds > 1:
            return f"Each of the survey's {tested} is held out once ({positions})."
        trained = f"on {counted(self.surveyed_places, 'surveyed place')}" if self.surveyed_places else "with no survey"
        return f"Trained {trained}, and tested on {tested} ({positions})."

    def describe_choices(self) -> str:
        """Say which method each `auto` chose."""
        sentences = []
        for label, chosen in self.choices.items():
            counts = Counter(chosen).most_common()
            parts = [f"{name} in {counted(count, 'fold')}" if self.folds > 1 else name for name, count in counts]
            sentences.append(f"{label} chose {' and '.join(parts)}.")
        return " ".join(sentences)
