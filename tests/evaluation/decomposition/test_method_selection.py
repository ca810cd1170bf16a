"""`decompose`, `diagnose` and `learning_curve` report one decomposition of a table."""

from functools import cache

import numpy as np
import pytest
from helpers import get_note_codes
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv
from biasvar.evaluation.decomposition import subset_splits

pytestmark = [pytest.mark.xdist_group("methods"), pytest.mark.usefixtures("small_ensembles")]

COMPONENT_KEYS = [
    name + suffix
    for name in ("error", "bias_sq", "variance", "noise")
    for suffix in ("", "_low", "_high")
]
ROW_COUNT = 64
INDEX = np.arange(ROW_COUNT)
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROW_COUNT, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1] + RNG.normal(0, 0.3, ROW_COUNT)
LARGE_X = RNG.normal(size=(12_000, 2))
LARGE_Y = LARGE_X[:, 0] ** 2 + RNG.normal(size=12_000)
DESIGN_X = np.repeat(np.arange(6.0), 3)
DESIGN_Y = DESIGN_X**2 + RNG.normal(size=18)
# Its fits depend on their seeds.
TREE = DecisionTreeRegressor(max_features=1)
SEVERAL = {"tree": TREE, "ridge": bv.vary(Ridge(), alpha=[1, 30])}

# Each is the models, X, y and options. Most give the noise, as estimating it is slow.
SUBSET_CASES = {
    "estimated noise": (TREE, X, Y, {}),
    "given noise": (TREE, X, Y, {"noise": 0.09}),
    "noise from repeats": (TREE, X[INDEX % 32], Y[INDEX % 32] + X[:, 0] / 4, {}),
    "groups": (TREE, X, Y, {"groups": INDEX // 4, "noise": 0.09}),
    "weights": (TREE, X, Y, {"sample_weight": 1 + INDEX % 3, "noise": 0.09}),
    "time": (TREE, X, Y, {"time": INDEX, "noise": 0.09}),
    "drift": (Ridge(), X, Y + INDEX / 8, {"time": INDEX}),
    "two classes": (DecisionTreeClassifier(), X, Y > 0, {}),
    "three classes": (
        LogisticRegression(),
        X,
        np.digitize(Y, [-0.5, 0.5]),
        {"loss": "zero_one", "noise": 0.1},
    ),
    "several models": (SEVERAL, X, Y, {"noise": 0.09}),
    "large table": (LinearRegression(), LARGE_X, LARGE_Y, {"noise": 1}),
}
OTHER_CASES = {
    "blend": ({"blend": "blend", "linear": "linear", "tree": TREE}, X, Y, {}),
    "small design": (bv.polynomials([1, 2]), DESIGN_X, DESIGN_Y, {}),
    "small design, any model": (Ridge(), DESIGN_X, DESIGN_Y, {"noise": 1}),
}


def get_components(rows):
    return [{key: row[key] for key in ("model", "n_train", *COMPONENT_KEYS)} for row in rows]


@pytest.fixture
def case(request, monkeypatch):
    """The name of a case. Only one has the whole blend, and the folds are repeated twice."""
    if request.param != "estimated noise":
        request.getfixturevalue("small_diagnosis")
    monkeypatch.setattr(subset_splits, "count_repeats", count_repeats)
    return request.param


def count_repeats(row_count, is_builtin):
    return 1 if is_builtin or row_count > ROW_COUNT else 2


@cache
def decompose_case(case):
    models, X, y, options = (SUBSET_CASES | OTHER_CASES)[case]
    return bv.decompose(models, X, y, seed=3, **options)


@pytest.mark.parametrize("case", [*SUBSET_CASES, *OTHER_CASES], indirect=True)
def test_decompose_and_diagnose_give_the_same_components(case):
    models, X, y, options = (SUBSET_CASES | OTHER_CASES)[case]
    decomposition = decompose_case(case)
    # Remedies add fits of the blend, which are needed anyway unless the noise is known.
    has_remedies = case in ("estimated noise", "given noise", "small design")
    diagnosis = bv.diagnose(X, y, models, remedies=has_remedies, seed=3, **options)
    assert get_components(decomposition.rows) == get_components(diagnosis.rows)
    assert decomposition.noise_source == diagnosis.noise_source
    assert ("subsample" in get_note_codes(decomposition)) == (case == "large table")
    assert ("drift" in get_note_codes(decomposition)) == (case == "drift")


@pytest.mark.parametrize(
    "case", [case for case in SUBSET_CASES if case != "two classes"], indirect=True
)
def test_a_learning_curve_at_the_full_size_gives_the_components_of_decompose(case):
    models, X, y, options = SUBSET_CASES[case]
    decomposition = decompose_case(case)
    full_size = decomposition.rows[0].n_train
    curve = bv.learning_curve(models, X, y, [10, full_size], seed=3, **options)
    at_full_size = [row for row in curve.rows if row.n_train == full_size]
    expected = [pytest.approx(row) for row in get_components(decomposition.rows)]
    assert get_components(at_full_size) == expected


def test_a_learning_curve_contains_the_curve_and_forecast_of_a_diagnosis():
    X, y = LARGE_X[:300], LARGE_Y[:300]
    curve = bv.learning_curve(TREE, X, y, noise=1)
    diagnosis = bv.diagnose(X, y, TREE, noise=1, remedies=False)
    assert [row.n_train for row in curve.rows] == [15, 30, 60, 120, 240]
    assert get_components(curve.rows[2:]) == get_components(diagnosis.curve)
    assert curve.forecast == diagnosis.forecast


def test_sizes_above_the_folds_are_extrapolated():
    X, y = LARGE_X[:100], LARGE_Y[:100]
    half, fold, between, full = bv.learning_curve(TREE, X, y, [40, 80, 90, 100], noise=0).rows
    assert half.error > fold.error > between.error > full.error
    model = DecisionTreeRegressor(max_depth=3)
    fold, full = bv.learning_curve(model, X, y, [80, 100], noise=0).rows
    assert fold.train_error < full.train_error < 1.2 * fold.train_error
