"""The packed forest, against scikit-learn's own predictions."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

from biasvar.models.blend import packed_forest
from biasvar.models.blend.packed_forest import PackedForest, fit_forest

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 4))
Y = np.column_stack([X[:, 0] ** 2, X[:, 1]])


def pack_forest(forest):
    return PackedForest.from_trees([tree.tree_ for tree in forest.estimators_])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_predictions_equal_those_of_the_trees(convert, monkeypatch):
    monkeypatch.setattr(packed_forest, "CHUNK_ROWS", 7)
    regressor = ExtraTreesRegressor(5, random_state=0).fit(X[:60], Y[:60])
    np.testing.assert_allclose(
        pack_forest(regressor).predict(convert(X)), regressor.predict(X), atol=1e-6
    )
    classes = np.digitize(X[:60, 2], [-0.5, 0.5])
    classifier = RandomForestClassifier(5, min_samples_leaf=3, random_state=0).fit(X[:60], classes)
    np.testing.assert_allclose(
        pack_forest(classifier).predict(convert(X)), classifier.predict_proba(X), atol=1e-6
    )


def test_adjacent_float32_values_stay_on_their_sides_of_a_threshold():
    values = (2.0**23 + np.arange(40))[:, None]
    tree = DecisionTreeRegressor().fit(values, np.arange(40))
    predictions = PackedForest.from_trees([tree.tree_]).predict(values)
    assert predictions[:, 0].tolist() == list(range(40))


def test_trees_without_splits_predict_their_constant():
    forest, importances = fit_forest(
        DecisionTreeRegressor(), X, np.full(120, 3.0), None, tree_count=2, sample_count=50, seed=0
    )
    assert forest.predict(X[:2]).tolist() == [[3], [3]]
    assert forest.predict(X[:0]).shape == (0, 1)
    assert not importances.any()


def test_rows_of_zero_weight_are_never_sampled():
    weights = np.arange(120) < 10
    y = np.where(weights, X[:, 1] > 0, 100.0)
    forest, importances = fit_forest(
        DecisionTreeRegressor(), X, y, weights * 1.0, tree_count=20, sample_count=8, seed=0
    )
    assert forest.predict(X).max() <= 1
    assert importances.argmax() == 1
