"""Take a scikit-learn estimator apart: its MLP, and the scalers on either side."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rayfix_codegen.errors import CodegenError
from rayfix_codegen.storage import Array

Affine = tuple[Array, Array]
"""The matrix and offset of `x @ matrix + offset`."""


@dataclass(frozen=True)
class Parts:
    """The estimator applies `input_maps` in order, then `mlp`, then `output_maps`."""

    mlp: Any
    input_maps: tuple[Affine, ...] = ()
    output_maps: tuple[Affine, ...] = ()


def take_apart(estimator: Any) -> Parts:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.pipeline import Pipeline

    if hasattr(estimator, "refit") and not hasattr(estimator, "best_estimator_"):
        raise CodegenError(f"the {type(estimator).__name__} holds no fitted MLP: call its fit(), with refit=True")
    estimator = getattr(estimator, "best_estimator_", estimator)
    if isinstance(estimator, Pipeline):
        parts = take_apart(estimator[-1])
        maps = [_affine(step, "transform") for step in _steps(estimator[:-1])]
        return replace(parts, input_maps=(*maps, *parts.input_maps))
    if isinstance(estimator, TransformedTargetRegressor):
        parts = take_apart(_fitted(estimator).regressor_)
        width = len(parts.output_maps[-1][1]) if parts.output_maps else parts.mlp.n_outputs_
        for step in reversed(_steps(estimator.transformer_)):
            parts = replace(parts, output_maps=(*parts.output_maps, _affine(step, "inverse_transform", width)))
            width = len(parts.output_maps[-1][1])
        return parts
    if not isinstance(estimator, MLPRegressor | MLPClassifier):
        raise CodegenError(
            f"can't compile a {type(estimator).__name__}: give an MLPRegressor, an MLPClassifier, or a Pipeline to one"
        )
    if _fitted(estimator).out_activation_ == "exp":
        raise CodegenError("can't compile an MLP with exp outputs: train with loss='squared_error'")
    if not all(np.isfinite(array).all() for array in (*estimator.coefs_, *estimator.intercepts_)):
        raise CodegenError("the MLP's weights aren't finite: scale its inputs and train it again")
    return Parts(estimator)


def _steps(transformer: Any) -> list[Any]:
    """Unpack pipelines, however they are nested."""
    if hasattr(transformer, "steps"):
        return [step for _, inner in transformer.steps for step in _steps(inner)]
    return [] if transformer in (None, "passthrough") else [transformer]


def _fitted(estimator: Any) -> Any:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise CodegenError(f"the {type(estimator).__name__} isn't fitted: call its fit() first") from None
    return estimator


def _affine(scaler: Any, method: str, width: int | None = None) -> Affine:
    """Return the matrix and offset that one of a scaler's methods applies."""
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

    identity = isinstance(scaler, FunctionTransformer) and scaler.func is None
    if not identity and not isinstance(scaler, StandardScaler | MinMaxScaler | MaxAbsScaler | RobustScaler | PCA):
        raise CodegenError(
            f"can't fold a {type(scaler).__name__} into an MLP, only a StandardScaler, MinMaxScaler, MaxAbsScaler, "
            "RobustScaler or PCA: do that step in your own code and compile the rest"
        )
    if getattr(scaler, "clip", False):
        raise CodegenError(f"can't fold {type(scaler).__name__}(clip=True) into an MLP: clip in your own code instead")
    width = width or _fitted(scaler).n_features_in_
    # A long step keeps the difference precise for features with a large offset.
    step = 2.0**40
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        points = np.asarray(getattr(scaler, method)(np.vstack([np.zeros(width), step * np.eye(width)])), float)
    return (points[1:] - points[0]) / step, points[0]
