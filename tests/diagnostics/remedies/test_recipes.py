"""Names from the user stay text in a snippet, and new rows cannot break a derived feature."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.diagnostics.remedies.proposals.formulas import propose_formulas
from biasvar.diagnostics.remedies.recipes.edits import MODEL, Statement
from biasvar.diagnostics.remedies.recipes.expressions import Symbol
from biasvar.diagnostics.remedies.recipes.recipe import Origin, Recipe
from biasvar.metrics.prediction_set import PredictionSet

VALUES = np.exp(np.random.default_rng(0).normal(size=(300, 2)))
RATIO = (VALUES[:, 0] / VALUES[:, 1] > 3) * 1.0
ODD_NAMES = ["my step", "a=1)\nraise SystemExit #", 'it\'s "quoted" \\', "`a`; @b"]


def make_origin(model):
    return Origin(model, (Statement(Symbol("sklearn.base", "clone").call(MODEL)),))


def run_snippet(recipe):
    variables = {"model": recipe.origin.model}
    exec(recipe.format_snippet(), variables)
    return variables["improved_model"]


def propose_ratio(names):
    X = pd.DataFrame(VALUES, columns=names)
    predictions = PredictionSet.from_arrays(RATIO, np.zeros(300))
    return X, list(propose_formulas(Ridge(), X, predictions, ()))


@pytest.mark.parametrize("name", ODD_NAMES)
def test_step_and_column_names_stay_text(name):
    model = Pipeline([("scaler", StandardScaler()), (name, Ridge())])
    origin = replace(make_origin(model), omitted_columns=(name,))
    improved = run_snippet(Recipe(origin).with_parameters({"alpha": 3.0}))
    assert (improved[name].alpha, model[name].alpha) == (3.0, 1.0)


@pytest.mark.parametrize("name", [*ODD_NAMES[1:], 0])
def test_unsafe_name_is_never_an_operand(name):
    assert propose_ratio([name, "b"])[1] == []


@pytest.mark.parametrize("name", ["b", "class", "net mass (kg)", "a.b", "x-y/z%"])
def test_ratio_is_found_and_survives_a_zero_denominator(name):
    X, changes = propose_ratio(["a", name])
    model = run_snippet(Recipe(make_origin(Ridge())).with_change(changes[0])).fit(X, RATIO)
    np.testing.assert_allclose(model[0].transform(X)["derived_1"], X["a"] / X[name])
    assert np.isfinite(model.predict(0 * X[:1])).all()


def test_parameters_reach_the_estimator_inside_wrappers():
    model = Pipeline([("calibrated", CalibratedClassifierCV(RandomForestClassifier(2)))])
    improved = run_snippet(Recipe(make_origin(model)).with_parameters({"min_samples_leaf": 7}))
    assert improved[0].estimator.min_samples_leaf == 7
