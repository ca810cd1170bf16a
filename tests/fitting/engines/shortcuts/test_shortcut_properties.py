"""For random valid parameters, every shortcut equals a loop that refits each candidate."""

import numpy as np
import pytest
from parameter_spaces import SPACES
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

import biasvar as bv

DRAW_COUNT, ROW_COUNT = 3, 90
FOLDS = KFold(2)


def draw_estimator(space, rng):
    indices = rng.choice(len(space.choices), rng.integers(min(4, len(space.choices) // 2)), False)
    parameters = dict(space.fixed)
    for index in indices:
        parameters |= space.choices[index][rng.integers(len(space.choices[index]))]
    return space.estimator_class(**parameters)


def draw_table(estimator, rng):
    """Draw correlated features, which may have ties, differ in scale, or outnumber the rows."""
    is_wide = "linear_model" in type(estimator).__module__ and rng.random() < 0.2
    X = rng.normal(size=(ROW_COUNT, 60 if is_wide else 4)) + rng.normal(size=(ROW_COUNT, 1))
    signal = X[:, 0] - X[:, 1] + rng.choice([0.1, 1]) * rng.normal(size=ROW_COUNT)
    X = X.round() if rng.random() < 0.2 else X
    X = X * np.geomspace(0.05, 20, X.shape[1]) if rng.random() < 0.2 else X
    if not is_classifier(estimator):
        return X, signal - signal.min() + 0.5
    is_binary = rng.random() < 0.6 or estimator.get_params().get("objective") == "binary:logitraw"
    indices = np.digitize(signal, np.quantile(signal, [0.6] if is_binary else [0.33, 0.66]))
    return X, np.array(["b", "a", "c"])[indices]


def compute_refit_error(estimator, is_scaled, X, y, weights, loss):
    losses, labels = np.empty(len(y)), np.unique(y)
    target = np.searchsorted(labels, y) if type(estimator).__name__ == "XGBClassifier" else y
    for train, test in FOLDS.split(X):
        features = StandardScaler().fit(X[train]).transform(X) if is_scaled else X
        is_weighted = weights is not None and has_fit_parameter(estimator, "sample_weight")
        keywords = {"sample_weight": weights[train]} if is_weighted else {}
        fitted = clone(estimator).fit(features[train], target[train], **keywords)
        if loss == "brier":
            residuals = fitted.predict_proba(features[test]) - (y[test, None] == labels)
            losses[test] = (residuals**2).sum(axis=1) / (2 if len(labels) == 2 else 1)
        elif loss == "zero_one":
            losses[test] = fitted.predict(features[test]) != target[test]
        else:
            losses[test] = (fitted.predict(features[test]) - y[test]) ** 2
    return np.average(losses, weights=weights)


def check_draw(space, rng):
    """Assert that the errors equal those of refitting, and return whether a shortcut ran."""
    estimator = draw_estimator(space, rng)
    X, y = draw_table(estimator, rng)
    weights = rng.uniform(0.2, 3, ROW_COUNT) if rng.random() < 0.25 else None
    loss = str(rng.choice(["brier", "brier", "zero_one"])) if is_classifier(estimator) else None
    is_scaled = rng.random() < 0.25
    model = make_pipeline(StandardScaler(), estimator) if is_scaled else estimator
    candidates = [estimator]
    if space.varied:
        name = str(rng.choice(list(space.varied)))
        values = [space.varied[name][i] for i in rng.permutation(len(space.varied[name]))[:2]]
        model = bv.vary(model, **{name: values})
        candidates = [clone(estimator).set_params(**{name: value}) for value in values]
    result = bv.cross_validate(model, X, y, FOLDS, loss=loss, sample_weight=weights, n_jobs=1)
    expected = [compute_refit_error(c, is_scaled, X, y, weights, loss) for c in candidates]
    # Within a solver's tolerance, a row on the decision boundary may fall on either side.
    atol = 3 / ROW_COUNT if loss == "zero_one" and space.rtol > 1e-4 else 1e-12
    actual = [row.error for row in result.rows]
    np.testing.assert_allclose(actual, expected, space.rtol, atol, err_msg=repr(candidates))
    return "path" in f"{result.run.engine} {result.run.engine_reason}" and not result.run.fallbacks


@pytest.mark.parametrize("space", SPACES, ids=lambda space: space.estimator_class.__name__)
@pytest.mark.falls_back("path: ")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("one_thread")
def test_shortcut_equals_refitting(space):
    seeds = ([SPACES.index(space), draw] for draw in range(DRAW_COUNT))
    shared_count = sum(check_draw(space, np.random.default_rng(seed)) for seed in seeds)
    assert shared_count >= DRAW_COUNT / 3
