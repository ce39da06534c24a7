import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, PolynomialFeatures, RobustScaler, StandardScaler

from rayfix_codegen.errors import CodegenError
from rayfix_codegen.mlp.network import Network
from rayfix_codegen.storage import decode, encode
from support.mlps import fit, mlp, standardised, weather, weather_mlp

INPUTS, OUTPUTS = weather(100)


def quick(**options):
    return mlp(max_iter=3, **options)


@pytest.mark.parametrize(
    "estimator",
    [
        *(quick(activation=activation, hidden=(7, 5, 3)) for activation in ("relu", "tanh", "logistic", "identity")),
        quick(hidden=()),
        make_pipeline(MinMaxScaler(), quick()),
        make_pipeline(MaxAbsScaler(), RobustScaler(), make_pipeline(StandardScaler(with_mean=False), quick())),
        make_pipeline(StandardScaler(), PCA(3, whiten=True), quick()),
        make_pipeline(make_pipeline(StandardScaler(), PCA(3)), quick()),
        make_pipeline(quick()),
        TransformedTargetRegressor(quick(), transformer=make_pipeline(RobustScaler(), MinMaxScaler())),
        Pipeline([("nothing", "passthrough"), ("mlp", quick())]),
        standardised(quick()),
        TransformedTargetRegressor(quick()),
        GridSearchCV(make_pipeline(StandardScaler(), quick()), {"mlpregressor__alpha": [0.1]}, cv=2),
    ],
)
@pytest.mark.parametrize("outputs", [OUTPUTS, OUTPUTS[:, 0]], ids=["two outputs", "one"])
@pytest.mark.filterwarnings("error")
def test_a_network_predicts_as_its_estimator_does(estimator, outputs):
    table = pd.DataFrame(INPUTS, columns=list("abcde"))
    network = Network.from_estimator(fit(estimator, table, outputs))
    np.testing.assert_allclose(network.predict(INPUTS), estimator.predict(table).reshape(100, -1), 1e-7, 1e-9)


@pytest.mark.parametrize(("classes", "outputs"), [(2, 1), (3, 3)])
def test_a_classifier_gives_the_network_of_its_logits(classes, outputs):
    estimator = make_pipeline(StandardScaler(), MLPClassifier((6,), max_iter=3, random_state=0))
    logits = Network.from_estimator(fit(estimator, INPUTS, np.arange(100) % classes)).predict(INPUTS)
    assert logits.shape == (100, outputs)
    logits = np.pad(logits, ((0, 0), (classes - outputs, 0)))
    np.testing.assert_allclose(softmax(logits, axis=1), estimator.predict_proba(INPUTS))


def test_importing_needs_no_compiler_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    assert Network.from_estimator(weather_mlp()).shape == (5, 12, 2)
    assert list(tmp_path.iterdir()) == []


def test_a_network_can_be_stored():
    network, arrays = Network.from_estimator(weather_mlp()), {}
    restored = decode(encode(network, arrays), arrays)
    np.testing.assert_array_equal(restored.predict(INPUTS), network.predict(INPUTS))


def test_rescaling_changes_the_units_on_both_sides():
    network = Network.from_estimator(weather_mlp())
    rescaled = network.rescaled(input_scale=2, input_offset=[1, 2, 0, 4, 5], output_scale=[3, 4], output_offset=7)
    expected = network.predict(INPUTS * 2 + [1, 2, 0, 4, 5]) * [3, 4] + 7
    np.testing.assert_allclose(rescaled.predict(INPUTS), expected)


@pytest.mark.parametrize(
    ("estimator", "outputs", "message"),
    [
        (Ridge(), OUTPUTS, "can't compile a Ridge"),
        (make_pipeline(PolynomialFeatures(), quick()), OUTPUTS, "can't fold a PolynomialFeatures"),
        (make_pipeline(MinMaxScaler(clip=True), quick()), OUTPUTS, "clip=True"),
        (TransformedTargetRegressor(quick(), func=np.log, inverse_func=np.exp), OUTPUTS[:, 0], "FunctionTransformer"),
        (quick(), None, "isn't fitted"),
        (standardised(quick()), None, "isn't fitted"),
    ],
)
def test_what_cannot_be_compiled_is_refused(estimator, outputs, message):
    with pytest.raises(CodegenError, match=message):
        Network.from_estimator(estimator if outputs is None else fit(estimator, INPUTS, outputs))
