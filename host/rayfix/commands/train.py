"""rayfix train"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from rayfix.errors import RayfixError
from rayfix.methods import DEFAULT_METHOD, METHODS

if TYPE_CHECKING:
    from rayfix.model.model import Model


def command(
    site: Annotated[Path, typer.Argument(help="The site's folder.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    method: Annotated[str, Option(metavar="NAME", help=", ".join(METHODS) + ".")] = DEFAULT_METHOD,
    survey: Annotated[Path | None, Option(metavar="FILE", help="Use this in place of the site's survey.csv.")] = None,
    no_survey: Annotated[bool, Option("--no-survey", help="Use only the plan, and the anchors' places.")] = False,
    board: Annotated[
        str, Option(metavar="NAME", help="The board to fit. auto: a picow if that costs little, or else a computer.")
    ] = "auto",
    tags: Annotated[
        int | None, Option(help="How many tags at once. Default: 20, or more if the site lists more.")
    ] = None,
    k: Annotated[int | None, Option("--k", "-k", help="How many anchors, or surveyed spots, make a fix.")] = None,
    n: Annotated[int | None, Option("--n", "-n", help="How many periods of history make a fix.")] = None,
    ranging: Annotated[str | None, Option(metavar="linear|log|svr|mlp", help="trilateration, cascade.")] = None,
    unlabelled: Annotated[
        Path | None, Option(metavar="FILE", help="Also learn from these readings, or this log, with no positions.")
    ] = None,
    density: Annotated[str | None, Option(metavar="histogram|kernel", help="inductive, hybrid.")] = None,
    combine: Annotated[str | None, Option(metavar="sum|product", help="hybrid: of the k spots' likelihoods.")] = None,
    grid_m: Annotated[float | None, Option(help="deductive, hybrid: the size of a cell. Default: 0.5.")] = None,
    reference_dbm: Annotated[float | None, Option(help="The RSSI at 1 m, in place of a fitted one.")] = None,
    exponent: Annotated[float | None, Option(help="The path-loss exponent, in place of a fitted one.")] = None,
    wall_loss_db: Annotated[float | None, Option(help="The loss of one wall, in place of a fitted one.")] = None,
    folds: Annotated[int, Option(help="Groups of places held out to estimate the error; 0 for none.")] = 5,
    seed: Annotated[int, Option(help="For every random choice.")] = 0,
) -> None:
    """Train a model for a site, and say what error to expect."""
    given = dict(locals())
    from rayfix import train
    from rayfix.methods.options import Options
    from rayfix.progress import progress_bar

    _check_output(output)
    with progress_bar() as progress:
        options = {name: value for name, value in given.items() if name in Options.__dataclass_fields__}
        model = train(site, method, survey=survey, no_survey=no_survey, progress=progress, **options)
    model.save(output)
    _report(model, output)


def _check_output(output: Path) -> None:
    """Fail before the work is done, and never put a model in the place of a survey or a site."""
    if output.is_dir():
        raise RayfixError(f"{output} is a folder: give -o a file, such as {output / 'model.rayfix'}")
    if not output.parent.is_dir():
        raise RayfixError(f"{output.parent} isn't a folder: create it, or give -o another place")
    if output.exists() and output.stat().st_size and output.suffix != ".rayfix" and not _is_model(output):
        raise RayfixError(f"{output} exists and isn't a model: give -o another name, such as model.rayfix")


def _is_model(path: Path) -> bool:
    """Spreadsheets and documents are zip files too."""
    import zipfile

    from rayfix.model.archive import MANIFEST

    return zipfile.is_zipfile(path) and zipfile.Path(path, MANIFEST).exists()


def _report(model: "Model", output: Path) -> None:
    import logging

    lines = [f"Trained {model.method} for {model.site.name}: {output}", *(f"  {note}" for note in model.locator.notes)]
    if model.expected_error_m is not None:
        source = "the simulated survey" if model.site.simulated else "the survey"
        lines.append(f"Expect a mean error of about {model.expected_error_m:.1f} m, going by {source}.")
    elif model.locator.has_position:
        lines.append("No error estimate: that takes a survey of several places, to hold some out.")
    lines.append(_next_step(model, output))
    logging.getLogger(__name__).info("\n".join(lines))


def _next_step(model: "Model", output: Path) -> str:
    from rayfix.methods.options import HOST_BOARD, Options
    from rayfix.methods.radiomap.budget import memory_used
    from rayfix.text import counted

    on_host = f"rayfix monitor --on-host {output}"
    if model.program is None:
        return f"This model runs on the host only. Next: {on_host}"
    if model.board == HOST_BOARD:
        return f"Next: {on_host}, with --port PORT for a gateway that passes readings through, or with --mqtt"
    options = Options(board=model.board, tags=model.tags)
    used, for_one = (memory_used(model.program, model.site, one) for one in (options, replace(options, tags=1)))
    share = f"With {counted(model.tags, 'tag')} it takes about {used:.0%} of the {model.board}'s free memory."
    if used <= 1:
        return f"{share} Next: rayfix flash {output}"
    fewer = "fewer --tags, " if for_one <= 1 else ""
    return f"{share} Use {fewer}a larger --board or the default method, or else: {on_host}"
