"""`vary` on boosters' keyword parameters and aliases, and the order of parameter values."""

import numpy as np
import pytest
from helpers import get_column
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

import biasvar as bv

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 2))
Y = X[:, 0] + RNG.normal(0, 0.3, 100)
FOLDS = KFold(2)
LIGHTGBM = LGBMRegressor(n_estimators=3, min_child_samples=5, verbose=-1, n_jobs=1)
XGBOOST = XGBRegressor(n_estimators=3, n_jobs=1)
pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.mark.parametrize(
    ("model", "preset", "name", "standard_name", "values"),
    [
        (LIGHTGBM, {}, "max_bin", "max_bin", [3, 50]),
        (LIGHTGBM, {}, "eta", "learning_rate", [0.05, 0.5]),
        (LIGHTGBM, {"min_data_in_leaf": 9}, "min_child_samples", "min_child_samples", [2, 20]),
        (LIGHTGBM, {"num_iterations": 9}, "n_estimators", "n_estimators", [1, 4]),
        (XGBOOST, {}, "eta", "learning_rate", [0.05, 0.5]),
        (XGBOOST, {"learning_rate": 0.2}, "eta", "learning_rate", [0.05, 0.5]),
        (XGBOOST, {"min_split_loss": 1}, "gamma", "gamma", [0, 20]),
    ],
)
def test_vary_takes_effect_under_any_name(model, preset, name, standard_name, values):
    grid = bv.vary(make_pipeline(clone(model).set_params(**preset)), **{name: values})
    candidates = (clone(model).set_params(**{standard_name: value}) for value in values)
    expected = [np.mean((cross_val_predict(c, X, Y, cv=FOLDS) - Y) ** 2) for c in candidates]
    assert expected[0] != expected[1]
    assert get_column(bv.cross_validate(grid, X, Y, FOLDS, n_jobs=1), "error") == pytest.approx(
        expected
    )


@pytest.mark.parametrize("model", [LIGHTGBM, XGBOOST])
def test_misspelled_and_repeated_parameters_are_rejected(model):
    with pytest.raises(bv.InputError, match="no parameter 'max_binn'"):
        bv.cross_validate(bv.vary(model, max_binn=[3, 9]), X, Y)
    with pytest.raises(bv.InputError, match="name one parameter"):
        bv.cross_validate(bv.vary(model, eta=[0.1], learning_rate=[0.2]), X, Y)


@pytest.mark.parametrize(
    ("model", "simplest_first", "simpler"),
    [
        (LIGHTGBM, {"min_data_in_leaf": [30, 2]}, None),
        (XGBOOST, {"eta": [0.01, None, 0.5]}, None),
        (XGBOOST, {"min_split_loss": [5, 0]}, None),
        (RandomForestRegressor(), {"min_samples_split": [1.0, 5, 2]}, None),
        (RandomForestRegressor(), {"max_features": [1, 2, 1.0]}, "low"),
    ],
)
def test_values_are_ordered_by_their_meaning(model, simplest_first, simpler):
    grid = bv.vary(model, simpler=simpler, **simplest_first).prepare_for_table(
        "regression", X, None
    )
    sizes = [candidate.complexity.sizes for candidate in grid.candidates]
    assert sizes == sorted(set(sizes))


@pytest.mark.parametrize("constant", ["a", "b"])
def test_builtin_label_parameter_uses_original_labels(constant):
    y = np.where(Y > 0.5, "a", "b")
    grid = bv.vary("baseline", strategy=["constant"], constant=[constant])
    result = bv.cross_validate(grid, X, y, FOLDS, loss="zero_one", n_jobs=1)
    assert result.rows[0].error == pytest.approx(np.mean(y != constant))
