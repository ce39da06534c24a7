"""Small trained MLPs."""

import warnings
from functools import cache

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def weather(rows=600, seed=0):
    """Return inputs of wildly different units, and two outputs likewise."""
    hidden = np.random.default_rng(seed).normal(size=(rows, 5))
    inputs = hidden * [8, 900, 0.002, 15, 1] + [20, 101_300, 0.01, 50, 0]
    outputs = np.column_stack([np.sin(hidden[:, 0]) + hidden[:, 1] * hidden[:, 2], hidden[:, 3] ** 2 - hidden[:, 4]])
    return inputs, outputs * [0.01, 500] + [3, -20_000]


def fit(estimator, inputs, outputs):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return estimator.fit(inputs, outputs)


def mlp(hidden=(12,), activation="relu", **options):
    settings = {"max_iter": 60, "learning_rate_init": 0.02, "random_state": 0} | options
    return MLPRegressor(hidden_layer_sizes=hidden, activation=activation, **settings)


def standardised(regressor):
    return TransformedTargetRegressor(make_pipeline(StandardScaler(), regressor), transformer=StandardScaler())


@cache
def weather_mlp(hidden=(12,), activation="relu"):
    return fit(standardised(mlp(hidden, activation)), *weather())


@cache
def digits():
    return load_digits(return_X_y=True)


DIGIT_TARGETS = {
    "multiclass": lambda digit: digit,
    "binary": lambda digit: np.where(digit % 2, 7, -3),
    "multilabel": lambda digit: np.column_stack([digit % 2, digit > 4, digit == 3]),
    "text": lambda digit: np.array(["zéro", 'a"b\\ */ ??/ %s', "{{ it's }}\n"])[digit % 3],
}


@cache
def digits_mlp(kind="multiclass", activation="relu"):
    """Return a classifier fitted on the first half of the digits."""
    pixels, digit = digits()
    classifier = MLPClassifier((24,), activation, max_iter=30, learning_rate_init=0.005, random_state=0)
    return fit(classifier, pixels[:900], DIGIT_TARGETS[kind](digit[:900]))
