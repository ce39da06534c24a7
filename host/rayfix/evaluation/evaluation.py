"""What `evaluate` returns."""

from pathlib import Path

from rayfix.evaluation.results import Results
from rayfix.evaluation.tables import as_text


class Evaluation(Results):
    """Results that can be printed, or written as a report."""

    def write_report(self, path: str | Path) -> None:
        """Write one HTML file that holds every table and figure."""
        from rayfix.evaluation.report import write_report  # Matplotlib is slow to import.

        write_report(self, Path(path))

    def write_figures(self, folder: str | Path) -> None:
        """Write each figure as PDF and SVG, and the errors and tables as CSV."""
        from rayfix.evaluation.report import write_figures

        write_figures(self, Path(folder))

    def __repr__(self) -> str:
        return as_text(self)
