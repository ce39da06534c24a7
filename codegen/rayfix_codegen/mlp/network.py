"""A multi-layer perceptron in floating point, taken from scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rayfix_codegen.mlp.estimator import Parts, take_apart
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
        return Network.from_parts(take_apart(estimator))

    @staticmethod
    def from_parts(parts: Parts) -> "Network":
        weights = tuple(array.astype(float) for array in parts.mlp.coefs_)
        biases = tuple(array.astype(float) for array in parts.mlp.intercepts_)
        network = Network(weights, biases, parts.mlp.activation)
        for affine in reversed(parts.input_maps):
            network = network.after(*affine)
        for affine in parts.output_maps:
            network = network.before(*affine)
        return network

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
