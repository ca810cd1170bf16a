"""Grids of several hyperparameters."""

import numpy as np
import pytest
from helpers import FOLDS, get_note_codes, make_linear_data
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.metrics.stats.one_standard_error import Score, choose_candidate
from biasvar.models.candidate_grid import Complexity

X, Y = make_linear_data()


@pytest.mark.parametrize(
    ("model", "grid", "engine"),
    [
        (KNeighborsRegressor(), {"n_neighbors": [3, 9, 1], "p": [1, 2]}, "neighbours path"),
        (Ridge(), {"fit_intercept": [True, False], "alpha": [1, 90]}, "ridge path, refit"),
        (
            make_pipeline(PolynomialFeatures(), Ridge()),
            {"ridge__alpha": [1, 90], "polynomialfeatures__degree": [1, 2, 3]},
            "shared steps",
        ),
    ],
)
def test_grid_equals_grid_search_cv(model, grid, engine):
    result = bv.cross_validate(bv.vary(model, **grid), X, Y, FOLDS, n_jobs=1)
    search = (
        GridSearchCV(model, grid, cv=FOLDS, scoring="neg_mean_squared_error").fit(X, Y).cv_results_
    )
    for row in result.rows:
        assert row.error == pytest.approx(
            -search["mean_test_score"][search["params"].index(row.params)]
        )
    assert result.run.engine == engine
    first, second = grid
    frame = result.to_frame()
    assert frame[first].tolist() == np.repeat(grid[first], len(grid[second])).tolist()
    assert "params" not in frame


def test_simplicity_is_a_partial_order():
    sizes = {"a": (1, 2), "b": (2, 1), "c": (2, 2), "d": (1, 1)}
    errors = {"a": 1.05, "b": 1.03, "c": 1.0, "d": 2.0}
    scores = {k: Score(errors[k], 0.1, None, Complexity("grid", sizes[k])) for k in sizes}
    assert choose_candidate(scores, 5.0).best == "b"


def test_unordered_parameter_partitions_the_grid():
    grid = {"degree": [1, 2], "solver": ["svd", "cholesky"], "alpha": [1e-3, 0.1]}
    result = bv.select(
        bv.vary(make_pipeline(PolynomialFeatures(), Ridge()), **grid), X, Y, n_jobs=1
    )
    assert (result.row(result.best).params["degree"], result.model[-1].alpha) == (1, 0.1)
    assert [note.message for note in result.notes if note.code == "edge"] == [
        f"{result.best} has the simplest alpha scored. Extend the grid past it."
    ]


def test_two_parameters_are_plotted_as_heatmaps(tmp_path):
    grid = bv.vary(DecisionTreeRegressor(), max_depth=[1, 3, None], min_samples_leaf=[1, 20])
    bv.simulate(grid, "sine", 60, 6, n_jobs=1).save(tmp_path / "saved.json")
    result = bv.load(tmp_path / "saved.json")
    for view, key in [(None, "error"), ("grid_bias", "bias_sq"), ("grid_variance", "variance")]:
        ax = result.plot(Figure().add_subplot(), view=view)
        annotations = [float(text.get_text()) for text in ax.texts]
        np.testing.assert_allclose(annotations, [row[key] for row in result.rows], rtol=0.006)
        assert [label.get_text() for label in ax.get_yticklabels()] == ["1", "3", "None"]
    assert "edge" not in get_note_codes(result)


def test_invalid_grid_is_rejected():
    with pytest.raises(bv.InputError, match="simpler is a dict"):
        bv.vary(Ridge(), simpler="low", alpha=[1], tol=[1])
    with pytest.raises(bv.InputError, match="2,000"):
        bv.vary(Ridge(), alpha=range(1000), tol=range(1000))
    with pytest.raises(bv.InputError, match="name one parameter"):
        bv.cross_validate(bv.vary(make_pipeline(Ridge()), alpha=[1], ridge__alpha=[2]), X, Y)
