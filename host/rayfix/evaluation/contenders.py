"""The methods to compare, as the user names them, and one run of one of them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any

import pandas as pd

from rayfix.errors import RayfixError
from rayfix.evaluation.regressor import Regressor
from rayfix.evaluation.scoring import pair
from rayfix.evaluation.splits import Fold
from rayfix.methods import METHODS, find_method
from rayfix.methods.base import Locator
from rayfix.methods.options import METHOD_OPTIONS, NUMBERS, WHOLE_NUMBERS, Options
from rayfix.model.training import fit_model
from rayfix.site.schema import Site

Methods = str | Iterable[Any] | Mapping[str, Any]

# Every method as `train` gives it, and the variants that the papers set against those.
DEFAULT_METHODS = (
    *METHODS,
    "cascade:ranging=log",
    "trilateration:ranging=mlp",
    "inductive:density=histogram",
    "hybrid:density=histogram",
)
_SETTING = r"\s*[\w-]+\s*="


@dataclass(frozen=True)
class MethodRun:
    pairs: pd.DataFrame
    """Each true position, with its fix."""
    choice: str | None
    """The method that was trained, if the one asked for picks another."""


@dataclass(frozen=True)
class Contender:
    label: str
    method: str | None = None
    options: Options = field(default_factory=Options)
    estimator: Any = None
    """A scikit-learn regressor, in place of a method."""
    window: int = 1

    def run(self, site: Site, fold: Fold, floating: bool) -> MethodRun:
        """Train on the fold, and pair the truth of each of its holdouts with fixes."""
        if self.method is None:
            regressor = Regressor(self.estimator, site, fold.training, self.window)
            fixes, integer, choice = [regressor.locate(holdout) for holdout in fold.holdouts], False, None
        else:
            model = fit_model(site, fold.training, self.method, self.options)
            fixes = [model.locate(holdout.readings, floating=floating) for holdout in fold.holdouts]
            integer = model.program is not None and not floating
            choice = _choice(self.method, model.locator)
        tables = [
            pair(site, holdout.truth, found).assign(split=holdout.split)
            for holdout, found in zip(fold.holdouts, fixes, strict=True)
        ]
        pairs = pd.concat(tables).assign(method=self.label, arithmetic="integer" if integer else "float")
        return MethodRun(pairs, choice)

    def takes(self, option: str) -> bool:
        return self.method is not None and option in METHOD_OPTIONS.get(self.method, ())

    def with_options(self, **changes: Any) -> "Contender":
        return replace(self, options=replace(self.options, **changes))


def contenders(methods: Methods, shared: Options, window: int = 1) -> list[Contender]:
    """Read names such as "knn" or "cascade:k=3,n=10", and regressors. A mapping gives each its label."""
    if isinstance(methods, str):
        methods = _split_list(methods)
    elif hasattr(methods, "fit"):
        methods = [methods]
    labelled = list(methods.items()) if isinstance(methods, Mapping) else [(_label(one), one) for one in methods]
    labels = [label for label, _ in labelled]
    if not labels:
        raise RayfixError(f"there are no methods to compare: choose from {', '.join(METHODS)}")
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise RayfixError(f"{repeated[0]} is listed twice: remove one, or in Python pass a dict of label to method")
    return [
        _named(label, one, shared) if isinstance(one, str) else _regressor(label, one, window)
        for label, one in labelled
    ]


def _choice(method: str, locator: Locator) -> str | None:
    return None if locator.name == method else locator.name


def _split_list(text: str) -> list[str]:
    """A comma starts another method, unless a setting follows it."""
    return [part.strip() for part in re.split(rf",(?!{_SETTING})", text) if part.strip()]


def _label(method: Any) -> str:
    if isinstance(method, str):
        return method
    return type(method.steps[-1][1] if hasattr(method, "steps") else method).__name__


def _regressor(label: str, estimator: Any, window: int) -> Contender:
    if isinstance(estimator, type) or not all(hasattr(estimator, name) for name in ("fit", "predict", "get_params")):
        raise RayfixError(f"{estimator!r} is neither a method's name nor a scikit-learn regressor, such as Ridge()")
    if window < 1:
        raise RayfixError(f"a regressor's window must be at least 1 period, not {window}")
    return Contender(label, estimator=estimator, window=window)


def _named(label: str, text: str, shared: Options) -> Contender:
    method, *rest = (part.strip() for part in re.split("[:,]", text, maxsplit=1))
    find_method(method)
    # A value may hold a colon, as a path does on Windows.
    settings = re.split(rf"[:,](?={_SETTING})", rest[0]) if rest else []
    values: dict[str, Any] = {}
    known = [option.name for option in fields(Options)]
    for setting in settings:
        name, _, value = (part.strip() for part in setting.partition("="))
        name = name.replace("-", "_")
        if not value or name not in known:
            raise RayfixError(f"{text}: write {setting!r} as OPTION=VALUE, with one of {', '.join(known)}")
        values[name] = _number_or_text(value) if name in WHOLE_NUMBERS | NUMBERS else value
    try:
        options = replace(shared, **values)
        options.check_applies(method)
    except RayfixError as error:
        raise RayfixError(f"{text}: {error}") from error
    return Contender(label, method, options)


def _number_or_text(value: str) -> float | str:
    """`Options` says what is wrong with text."""
    for kind in int, float:
        with suppress(ValueError):
            return kind(value)
    return value
