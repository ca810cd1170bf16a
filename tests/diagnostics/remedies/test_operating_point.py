"""A remedy keeps the decisions of a classifier that has a threshold or class weights."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import biasvar as bv
from biasvar.diagnostics.remedies.operating_point import fit_decision_weights

pytestmark = [
    pytest.mark.usefixtures("one_thread", "small_ensembles"),
    pytest.mark.filterwarnings("ignore"),
]

RNG = np.random.default_rng(0)
X = RNG.normal(size=(5000, 2))
Y = np.where(X[:, 0] + RNG.normal(0, 1.2, 5000) > 1.7, "churn", "stay")
SAMPLE_SIZE = 610


class OversamplingClassifier(LogisticRegression):
    """No parameter shows that it favours the rare class."""

    def fit(self, X, y):
        return super().fit(X, y, sample_weight=np.where(y == "churn", 8, 1))


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(GaussianNB(var_smoothing=12), threshold=0.14, pos_label="churn"),
        LogisticRegression(class_weight="balanced"),
        OversamplingClassifier(),
    ],
)
def test_remedy_keeps_recall_and_the_predicted_rate(model):
    result = bv.diagnose(X[:SAMPLE_SIZE], Y[:SAMPLE_SIZE], model, n_jobs=1)
    original = clone(model).fit(X[:SAMPLE_SIZE], Y[:SAMPLE_SIZE])
    actual, expected = (m.predict(X[SAMPLE_SIZE:]) for m in (result.model, original))
    assert "operating point" in result.advice[0].message
    assert np.mean(actual == "churn") == pytest.approx(np.mean(expected == "churn"), rel=0.2)
    recalls = [recall_score(Y[SAMPLE_SIZE:], p, pos_label="churn") for p in (actual, expected)]
    # Above a probability of 0.5, the remedy would recall under half as many.
    assert recalls[0] > 0.75 * recalls[1] > 0.3


@pytest.mark.slow
def test_unweighted_classifier_predicts_the_most_probable_class():
    model = bv.diagnose(X[:120], Y[:120], DecisionTreeClassifier(), n_jobs=1).model
    expected = model.classes_[model.predict_proba(X[:500]).argmax(axis=1)]
    np.testing.assert_array_equal(model.predict(X[:500]), expected)


@pytest.mark.parametrize("class_count", [2, 3, 6])
def test_decision_weights_give_the_requested_frequencies(class_count):
    rng = np.random.default_rng(class_count)
    for _ in range(5):
        probabilities = rng.dirichlet(rng.uniform(0.3, 5, class_count), 1000)
        frequencies = rng.dirichlet(np.full(class_count, 2.0))
        y_pred = (probabilities * fit_decision_weights(probabilities, frequencies)).argmax(axis=1)
        actual = np.bincount(y_pred, minlength=class_count) / 1000
        np.testing.assert_allclose(actual, frequencies, atol=0.01)
