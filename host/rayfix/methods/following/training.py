"""Train a scikit-learn network on a schedule."""

import warnings
from collections.abc import Iterable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from rayfix_codegen.mlp.network import Network
from rayfix_codegen.storage import Array

BATCH = 256


def train_network(
    mlp: MLPRegressor | MLPClassifier, inputs: Array, targets: Array, schedule: Iterable[tuple[float, int]]
) -> Network:
    """`schedule` gives learning rates, and the epochs at each. The network takes the inputs as they are given."""
    spread = inputs.std() + 1
    mlp.set_params(batch_size=min(BATCH, len(inputs)), warm_start=True, n_iter_no_change=1000)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # scikit-learn turns Ctrl-C into this warning, and would hand back a half-trained network.
        warnings.filterwarnings("error", "Training interrupted")
        for rate, epochs in schedule:
            mlp.set_params(learning_rate_init=rate, max_iter=epochs)
            try:
                mlp.fit((inputs / spread).astype(np.float32), targets)
            except UserWarning:
                raise KeyboardInterrupt from None
    return Network.from_estimator(mlp).rescaled(input_scale=1 / spread)
