"""Each classification loss's components equal brute force."""

import numpy as np
import pytest
from helpers import get_note_text
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import biasvar as bv


class Recorder(KNeighborsClassifier):
    fits = []  # noqa: RUF012

    def predict_proba(self, X):
        probabilities = super().predict_proba(X)
        Recorder.fits += [probabilities] * (len(X) == 150)  # the test points, not the training rows
        return probabilities

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@pytest.mark.parametrize("loss", ["brier", "log", "zero_one"])
@pytest.mark.parametrize("name", ["wave", "pinwheel"])
def test_classification_losses_equal_brute_force(name, loss):
    problem, Recorder.fits = bv.PROBLEMS[name], []
    points = problem.sample(150, seed=5)[0]
    row = bv.simulate(Recorder(7), problem, 80, 41, x_test=points, loss=loss, n_jobs=1).rows[0]
    truth = problem.truth(points)[:, np.argsort(problem.labels)]
    fits, classes = np.array(Recorder.fits), np.eye(truth.shape[1])

    def compute_expected_loss(predictions):
        by_outcome = {
            "brier": lambda k: (
                ((predictions - classes[k]) ** 2).sum(-1) / (2 if len(classes) == 2 else 1)
            ),
            "log": lambda k: -np.log(predictions[..., k]),
            "zero_one": lambda k: 1 - predictions[..., k],
        }[loss]
        return np.mean(sum(truth[:, k] * by_outcome(k) for k in range(len(classes))))

    def normalize(weights):
        return weights / weights.sum(-1, keepdims=True)

    best, central, correction = truth, fits.mean(0), 41 / 40
    if loss == "log":
        fits = normalize(fits.clip(1e-6))
        central = normalize(np.exp(np.log(fits).mean(0)))
    elif loss == "zero_one":
        fits, best, correction = classes[fits.argmax(-1)], classes[truth.argmax(-1)], 1
        central = normalize(fits.sum(0) == fits.sum(0).max(-1, keepdims=True))
    assert row.error == pytest.approx(compute_expected_loss(fits))
    assert row.noise == pytest.approx(compute_expected_loss(best))
    plug_in = (compute_expected_loss(fits) - compute_expected_loss(central)) * correction
    if (
        loss == "zero_one"
    ):  # some of the mode's loss on close votes is sampling error, so it is variance
        assert row.variance_low <= plug_in <= row.variance < plug_in + 0.01
    else:
        assert row.variance == pytest.approx(plug_in)
    assert row.bias_sq == pytest.approx(row.error - row.variance - row.noise)


def test_log_loss_clipping_is_noted_only_where_it_matters():
    models = {"tree": DecisionTreeClassifier(), "smooth": LogisticRegression(alpha=10)}
    message = get_note_text(bv.simulate(models, "wave", 50, 5, loss="log"), "clipped")
    assert message.startswith("tree:")
