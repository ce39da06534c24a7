"""rayfix evaluate"""

import logging
from pathlib import Path
from typing import Annotated

import typer

METHODS_HELP = "Methods to compare, such as knn,hybrid,cascade:ranging=log. Default: all."


def command(
    site: Annotated[Path, typer.Argument(help="A site's folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The HTML report to write.")] = Path("report.html"),
    methods: Annotated[list[str] | None, typer.Option(help=METHODS_HELP)] = None,
    sweep: Annotated[list[str] | None, typer.Option(help="Also vary k, anchors or points. May be repeated.")] = None,
    figures: Annotated[
        Path | None, typer.Option(help="A folder for figures as PDF and SVG, and errors as CSV.")
    ] = None,
    survey: Annotated[Path | None, typer.Option(help="Train on this file, not the site's survey.csv.")] = None,
    cross_validate: Annotated[bool, typer.Option("--cross-validate", help="Use the survey, not the trials.")] = False,
    folds: Annotated[int, typer.Option(min=2, max=100, help="Folds of cross-validation.")] = 5,
    floating: Annotated[bool, typer.Option("--float", help="Run every method as it was before quantisation.")] = False,
    board: Annotated[
        str, typer.Option(metavar="NAME", help="What the default method must fit, as for train.")
    ] = "auto",
    seed: Annotated[int, typer.Option(min=0, help="Seeds training, folds and sweeps.")] = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes to use. Default: one a core.")] = None,
) -> None:
    """Compare methods on a site's trials, or by cross-validation, and write a report."""
    from rayfix.evaluation import evaluate
    from rayfix.progress import progress_bar

    _check_outputs(output, figures)
    with progress_bar() as progress:
        evaluation = evaluate(
            site,
            ",".join(methods) if methods else None,
            survey=survey,
            cross_validate=cross_validate,
            folds=folds,
            sweeps=",".join(sweep).split(",") if sweep else (),
            floating=floating,
            board=board,
            seed=seed,
            jobs=jobs or -1,
            progress=progress,
        )
    try:
        evaluation.write_report(output)
        if figures:
            evaluation.write_figures(figures)
    finally:  # A full disk doesn't cost the table, and a closed pipe doesn't cost the report.
        print(evaluation)
    logging.getLogger(__name__).info("Wrote %s%s", output, f" and {figures}" if figures else "")


def _check_outputs(report: Path, figures: Path | None) -> None:
    """Fail before the work is done, and never put results in the place of a survey or a trial."""
    from rayfix.errors import RayfixError
    from rayfix.site.loading import SITE_FILE

    if report.suffix.lower() not in (".html", ".htm") or report.is_dir():
        raise RayfixError(f"the report can't be written to {report}: give -o a file name that ends in .html")
    if figures and (figures.is_file() or (figures / SITE_FILE).exists()):
        raise RayfixError(f"{figures} is a file or a site: give --figures a folder of its own")
