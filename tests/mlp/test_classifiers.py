import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

import rayfix
from support.cores.images import STRICT, run
from support.mlps import DIGIT_TARGETS, digits, digits_mlp, fit, weather, weather_mlp
from support.tools import need

SEEN, UNSEEN = np.split(digits()[0], [900])


@pytest.mark.parametrize(
    ("kind", "activation"), [*((kind, "relu") for kind in DIGIT_TARGETS), ("multiclass", "logistic")]
)
def test_labels_and_probabilities_are_scikit_learns(tmp_path, kind, activation):
    estimator = digits_mlp(kind, activation)
    compiled = rayfix.compile_mlp(estimator, SEEN, tmp_path)
    same = compiled.predict(UNSEEN) == estimator.predict(UNSEEN)
    assert same.reshape(len(UNSEEN), -1).all(axis=1).mean() >= 0.995
    errors = compiled.predict_proba(UNSEEN) - estimator.predict_proba(UNSEEN)
    assert np.sqrt(np.mean(errors**2, axis=0)).max() < 0.01
    assert compiled.against_emlearn.agreement >= 0.995
    assert f"the same label: {compiled.against_sklearn.agreement:.2%}" in str(compiled)


def test_a_hesitant_classifier_gets_the_precision_that_keeps_its_labels(tmp_path):
    estimator = MLPClassifier((8,), max_iter=20, random_state=0)
    compiled = rayfix.compile_mlp(fit(estimator, SEEN, digits()[1][:900]), SEEN, tmp_path)
    assert np.mean(compiled.predict(SEEN) == estimator.predict(SEEN)) >= 0.998


@pytest.mark.parametrize("board", ["generic", "unix"])
@pytest.mark.parametrize("kind", DIGIT_TARGETS)
def test_the_example_prints_the_label_and_the_probabilities(tmp_path, kind, board):
    sample = SEEN[2:]  # the example predicts the first row
    compiled = rayfix.compile_mlp(digits_mlp(kind), sample, tmp_path, board=board)
    if board == "generic":
        run([need("gcc"), *STRICT, "-pedantic", "-fsanitize=undefined", "mlp_example.c", "mlp.c"], tmp_path)
    printed = run([tmp_path / "a.out"] if board == "generic" else [need("micropython"), "mlp_example.py"], tmp_path)
    probabilities = compiled.predict_proba(sample[:1])[0]
    words, *numbers = printed.decode().rstrip().rsplit("\n", len(probabilities))
    label = "" if kind == "multilabel" else f"\n{digits_mlp(kind).predict(sample[:1])[0]}"
    assert words == f"8 test vectors pass{label}"
    np.testing.assert_allclose(np.array(numbers, float), probabilities, atol=1e-6)


def test_what_has_no_classes_to_choose_from_is_refused(tmp_path):
    with pytest.raises(rayfix.CodegenError, match="a single class"):
        rayfix.compile_mlp(fit(MLPClassifier(max_iter=1), SEEN, np.ones(900)), SEEN, tmp_path)
    with pytest.raises(rayfix.CodegenError, match="is a regressor"):
        rayfix.compile_mlp(weather_mlp(), weather()[0], tmp_path).predict_proba(weather()[0])
