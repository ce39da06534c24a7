"""A multi-layer perceptron in floating point, taken from scikit-learn."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rayfix_codegen.errors import CodegenError
from rayfix_codegen.storage import Array, Stored

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda values: values,
    "relu": lambda values: np.maximum(values, 0),
    "tanh": np.tanh,
    "logistic": lambda values: 0.5 + 0.5 * np.tanh(0.5 * values),
}


@dataclass(frozen=True)
class Network(Stored):
    """Layer i computes `x @ weights[i] + biases[i]`. All but the last then apply `activation`."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]
    activation: str

    @staticmethod
    def from_estimator(estimator: Any) -> "Network":
        """Take a fitted MLP, with any scalers around it folded into its first and last layers.

        An MLPClassifier gives the network of its logits: one for each class, or only the second's if there are two.
        """
        from sklearn.compose import TransformedTargetRegressor
        from sklearn.neural_network import MLPClassifier, MLPRegressor
        from sklearn.pipeline import Pipeline

        estimator = getattr(estimator, "best_estimator_", estimator)
        if isinstance(estimator, Pipeline):
            network = Network.from_estimator(estimator[-1])
            for step in reversed(_steps(estimator[:-1])):
                network = network.after(*_affine(step, "transform"))
            return network
        if isinstance(estimator, TransformedTargetRegressor):
            network = Network.from_estimator(_fitted(estimator).regressor_)
            for step in reversed(_steps(estimator.transformer_)):
                network = network.before(*_affine(step, "inverse_transform", network.shape[-1]))
            return network
        if isinstance(estimator, MLPRegressor | MLPClassifier):
            return _import(_fitted(estimator))
        raise CodegenError(
            f"can't compile a {type(estimator).__name__}: give an MLPRegressor, an MLPClassifier, or a Pipeline to one"
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of inputs, then of each layer's units."""
        return (len(self.weights[0]), *map(len, self.biases))

    def sums(self, inputs: ArrayLike) -> list[Array]:
        """Return each layer's values before its activation, for [n, inputs] rows."""
        sums = [np.asarray(inputs, float) @ self.weights[0] + self.biases[0]]
        for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
            sums.append(ACTIVATIONS[self.activation](sums[-1]) @ weights + biases)
        return sums

    def predict(self, inputs: ArrayLike) -> Array:
        return self.sums(inputs)[-1]

    def after(self, matrix: Array, offset: Array) -> "Network":
        """Return the network of `x @ matrix + offset`."""
        weights, biases = matrix @ self.weights[0], offset @ self.weights[0] + self.biases[0]
        return replace(self, weights=(weights, *self.weights[1:]), biases=(biases, *self.biases[1:]))

    def before(self, matrix: Array, offset: Array) -> "Network":
        """Return the network whose outputs are `y @ matrix + offset`."""
        weights, biases = self.weights[-1] @ matrix, self.biases[-1] @ matrix + offset
        return replace(self, weights=(*self.weights[:-1], weights), biases=(*self.biases[:-1], biases))

    def rescaled(
        self,
        *,
        input_scale: ArrayLike = 1.0,
        input_offset: ArrayLike = 0.0,
        output_scale: ArrayLike = 1.0,
        output_offset: ArrayLike = 0.0,
    ) -> "Network":
        """Return the network `x -> self(x * input_scale + input_offset) * output_scale + output_offset`."""
        weights, biases = list(self.weights), list(self.biases)
        biases[0] = biases[0] + np.broadcast_to(np.asarray(input_offset), self.shape[0]) @ weights[0]
        weights[0] = weights[0] * np.reshape(input_scale, (-1, 1))
        weights[-1] = weights[-1] * np.asarray(output_scale)
        biases[-1] = biases[-1] * np.asarray(output_scale) + np.asarray(output_offset)
        return Network(tuple(weights), tuple(biases), self.activation)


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


def _import(mlp: Any) -> Network:
    if mlp.out_activation_ == "exp":
        raise CodegenError("can't compile an MLP with exp outputs: train with loss='squared_error'")
    weights, biases = mlp.coefs_, mlp.intercepts_
    if not all(np.isfinite(array).all() for array in (*weights, *biases)):
        raise CodegenError("the MLP's weights aren't finite: scale its inputs and train it again")
    return Network(tuple(w.astype(float) for w in weights), tuple(b.astype(float) for b in biases), mlp.activation)


def _affine(scaler: Any, method: str, width: int | None = None) -> tuple[Array, Array]:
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
