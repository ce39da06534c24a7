"""Turn a classifier's logits into labels and probabilities, as scikit-learn does."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rayfix_codegen.errors import CodegenError
from rayfix_codegen.mlp.network import Network
from rayfix_codegen.storage import Array


@dataclass(frozen=True)
class Classes:
    labels: Array
    kind: Literal["binary", "multiclass", "multilabel"]

    @staticmethod
    def of(mlp: Any) -> "Classes | None":
        """Return a fitted MLP's classes, or None for a regressor."""
        if not hasattr(mlp, "classes_"):
            return None
        if len(mlp.classes_) < 2:
            raise CodegenError("the classifier was fitted on a single class: train it on two or more")
        if mlp.out_activation_ == "softmax":
            return Classes(mlp.classes_, "multiclass")
        return Classes(mlp.classes_, "binary" if mlp.n_outputs_ == 1 else "multilabel")

    @property
    def exclusive(self) -> bool:
        return self.kind != "multilabel"

    @property
    def numeric(self) -> bool:
        """Whether the labels are all whole numbers that fit 32 bits. Generated code holds any others as text."""
        return self.labels.dtype.kind in "biuf" and all(abs(label) < 2**31 for label in self.labels.tolist())

    @property
    def constants(self) -> list[int | str]:
        """The labels as generated code holds them."""
        return [int(label) if self.numeric else str(label) for label in self.labels]

    def centred(self, network: Network) -> Network:
        """Take out the mean of the logits, which softmax ignores and which would only use up their range."""
        count = len(self.labels)
        return network.before(np.eye(count) - 1 / count, np.zeros(count)) if self.kind == "multiclass" else network

    def probabilities(self, logits: Array) -> Array:
        from scipy.special import expit, softmax

        if self.kind == "multiclass":
            return np.asarray(softmax(logits, axis=1))
        return np.asarray(expit(np.hstack([-logits, logits]) if self.kind == "binary" else logits))

    def choose(self, probabilities: Array) -> Array:
        """Return each row's label, or for a multilabel classifier a 0 or 1 for each class."""
        return self.labels.take(probabilities.argmax(axis=1)) if self.exclusive else (probabilities > 0.5).astype(int)

    def agreement(self, first: Array, second: Array) -> float:
        """Return the share of rows that two sets of probabilities label alike."""
        return float((self.choose(first) == self.choose(second)).reshape(len(first), -1).all(axis=1).mean())
