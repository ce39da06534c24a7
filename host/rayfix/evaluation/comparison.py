"""Run every method on every fold."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from rayfix.errors import RayfixError
from rayfix.evaluation.contenders import DEFAULT_METHODS, MethodRun, Methods, contenders
from rayfix.evaluation.evaluation import Evaluation
from rayfix.evaluation.ranges import RANGING_MODELS, run_ranging, surveyed_signals
from rayfix.evaluation.scoring import score
from rayfix.evaluation.splits import Fold, survey_folds, trial_fold
from rayfix.evaluation.sweeps import Variation, check_sweeps, plan_sweeps
from rayfix.methods.base import Progress, no_progress
from rayfix.methods.options import Options, default_tags
from rayfix.model.training import load_samples
from rayfix.site.loading import SURVEY_FILE, load_site
from rayfix.site.samples import Samples
from rayfix.site.schema import Site
from rayfix.site.survey import find_trials
from rayfix.site.tables import TableSource
from rayfix_codegen.errors import CodegenError

Jobs = dict[Any, list[Callable[[], Any]]]
"""For each thing to measure, its run on each fold."""

ERROR_COLUMNS = [
    *("split", "method", "arithmetic", "unit", "walking", "time", "tag", "x", "y", "floor", "zone"),
    *("x_fix", "y_fix", "floor_fix", "zone_fix", "missed", "error_m", "floor_hit", "zone_hit"),
]
RANGE_COLUMNS = ["split", "method", "arithmetic", "unit", "error_m"]
SWEEP_KEYS = ["sweep", "split", "method", "arithmetic", "value"]


def evaluate(
    site: Site | str | Path,
    methods: Methods | None = None,
    *,
    survey: TableSource | None = None,
    cross_validate: bool = False,
    folds: int = 5,
    sweeps: str | Iterable[str] = (),
    ranges: bool = True,
    floating: bool = False,
    board: str = Options.board,
    window: int = 5,
    seed: int = 0,
    jobs: int = 1,
    progress: Progress = no_progress,
) -> Evaluation:
    """Compare methods on the site's trials or, if it has none, by cross-validation that holds out whole places.

    `methods` holds names, such as "knn" or "cascade:ranging=log,k=3", and scikit-learn regressors, which see each
    anchor's strongest reading of the last `window` periods. Methods that have an integer program run it, unless
    `floating`. Those that size themselves fit `board`. `ranges` also measures the ranging models. `jobs` is the number
    of processes; -1 is one a core.
    """
    site = site if isinstance(site, Site) else load_site(site)
    # A method's assessment of itself would only repeat, more slowly, what is measured here.
    shared = Options(board=board, tags=default_tags(site), seed=seed, folds=0)
    chosen = contenders(DEFAULT_METHODS if methods is None else methods, shared, window)
    sweeps = list(dict.fromkeys([sweeps] if isinstance(sweeps, str) else sweeps))
    check_sweeps(sweeps)
    site, samples, splits = _prepare(site, survey, folds, cross_validate, seed)

    swept, unswept = plan_sweeps(sweeps, site, splits, None if methods is None else chosen, shared)
    kinds = RANGING_MODELS if ranges else ()
    work: Jobs = {("method", one.label): [partial(one.run, site, fold, floating) for fold in splits] for one in chosen}
    work |= {("ranging", kind): [partial(run_ranging, site, fold, kind, seed) for fold in splits] for kind in kinds}
    work |= {one: [partial(one.contender.run, one.site, fold, floating) for fold in one.folds] for one in swept}
    done, refused = _run(work, jobs, progress)

    runs = {one.label: done["method", one.label] for one in chosen if ("method", one.label) in done}
    if not runs:
        raise RayfixError(f"no method can run on site {site.name}: {refused['method', chosen[0].label]}")
    rangings = [done["ranging", kind] for kind in kinds if ("ranging", kind) in done]
    return Evaluation(
        site=site,
        errors=pd.concat([_scored(site, own) for own in runs.values()], ignore_index=True),
        range_errors=_joined([run.errors for own in rangings for run in own], RANGE_COLUMNS),
        sweeps=_sweep_table({one: _scored(site, done[one]) for one in swept if one in done}),
        skipped=_skipped(refused) | unswept,
        choices={label: [run.choice for run in own] for label, own in runs.items() if own[0].choice},
        signals=surveyed_signals(site, samples) if samples and rangings else pd.DataFrame(),
        curves=_joined([own[0].curve for own in rangings], ["method", "rssi_dbm", "distance_m"]),
        surveyed_places=len(set(samples.place)) if samples else 0,
        folds=len(splits),
        seed=seed,
    )


def _prepare(
    site: Site, survey: TableSource | None, folds: int, cross_validate: bool, seed: int
) -> tuple[Site, Samples | None, list[Fold]]:
    trials = [] if cross_validate else find_trials(site)
    if survey is None and site.folder and not (site.folder / SURVEY_FILE).exists():
        if not trials:
            raise RayfixError(
                f"{site.folder} has no {SURVEY_FILE} to test on: record one with `rayfix survey`, "
                f"or try the layout with `rayfix simulate {site.folder} -o DIR`"
            )
        return site, None, [trial_fold(site, None, trials)]
    site, samples = load_samples(site, survey)
    return site, samples, [trial_fold(site, samples, trials)] if trials else survey_folds(site, samples, folds, seed)


def _run(work: Jobs, jobs: int, progress: Progress) -> tuple[dict[Any, list[Any]], dict[Any, str]]:
    """Return the results of whatever ran on every fold, and the reason for whatever didn't."""
    tasks = [(key, run) for key, runs in work.items() for run in runs]
    results: dict[int, Any] = {}
    progress("comparing methods", 0)
    with Parallel(jobs, batch_size=1, return_as="generator_unordered") as parallel:
        for number, result in parallel(delayed(_attempt)(number, run) for number, (_, run) in enumerate(tasks)):
            results[number] = result
            progress("comparing methods", len(results) / len(tasks))
    done: dict[Any, list[Any]] = {key: [] for key in work}
    refused: dict[Any, str] = {}
    for number, (key, _) in enumerate(tasks):
        done[key].append(results[number])
        if isinstance(results[number], str):
            refused.setdefault(key, results[number])
    return {key: runs for key, runs in done.items() if key not in refused}, refused


def _attempt(number: int, run: Callable[[], Any]) -> tuple[int, Any]:
    try:
        return number, run()
    except (RayfixError, CodegenError) as error:
        return number, str(error)


def _scored(site: Site, runs: list[MethodRun]) -> pd.DataFrame:
    splits = pd.concat([run.pairs for run in runs], ignore_index=True).groupby("split", sort=False)
    return pd.concat([score(site, pairs) for _, pairs in splits])[ERROR_COLUMNS]


def _joined(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)[columns] if tables else pd.DataFrame(columns=columns)


def _sweep_table(errors: dict[Variation, pd.DataFrame]) -> pd.DataFrame:
    draws = [
        rows.assign(sweep=one.sweep, value=one.value).groupby(SWEEP_KEYS, as_index=False)[["error_m"]].mean()
        for one, rows in errors.items()
    ]
    means = _joined(draws, [*SWEEP_KEYS, "error_m"]).dropna().groupby(SWEEP_KEYS)["error_m"]
    return means.agg(mean_m="mean", least_m="min", most_m="max").reset_index()


def _skipped(refused: dict[Any, str]) -> dict[str, str]:
    skipped = {}
    for key, reason in refused.items():
        if not isinstance(key, Variation):
            skipped[key[1] if key[0] == "method" else f"{key[1]} ranging"] = reason
        elif ("method", key.contender.label) not in refused:
            skipped[f"{key.contender.label} at {key.sweep} = {key.value}"] = reason
    return skipped
