"""Every proposed setting is valid, and takes effect whichever alias the user's model has set."""

import json
import re

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn import ensemble, linear_model, svm
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from biasvar.data.dataset import Dataset
from biasvar.diagnostics.remedies.proposals.context import ProposalContext
from biasvar.diagnostics.remedies.proposals.hyperparameters import propose_settings, refine_settings
from biasvar.diagnostics.remedies.recipes.edits import MODEL, Statement
from biasvar.diagnostics.remedies.recipes.expressions import Symbol
from biasvar.diagnostics.remedies.recipes.recipe import Origin, Recipe
from biasvar.metrics.losses import SQUARED

X = np.random.default_rng(0).normal(size=(60, 3))
CONTEXT = ProposalContext(Dataset(X, X[:, 0]), SQUARED, "", is_overfitting=True, is_fast=False)


def build_models(model, settings):
    origin = Origin(model, (Statement(Symbol("sklearn.base", "clone").call(MODEL)),))
    return [Recipe(origin).with_parameters(one.parameters).build_model() for one in settings]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize(
    "model",
    [
        KNeighborsRegressor(1),
        DecisionTreeRegressor(max_leaf_nodes=3, min_samples_leaf=0.3),
        ensemble.ExtraTreesRegressor(1, max_features=1),
        ensemble.GradientBoostingRegressor(n_estimators=2, max_leaf_nodes=3),
        ensemble.HistGradientBoostingRegressor(max_iter=2, max_depth=1),
        LGBMRegressor(n_estimators=2, boosting_type="goss", max_depth=1, verbose=-1),
        XGBRegressor(n_estimators=2, max_depth=0, max_leaves=3, n_jobs=1),
        linear_model.Ridge(np.float32(0.2)),
        svm.SVR(gamma=0.3),
        MLPRegressor(hidden_layer_sizes=2, max_iter=3),
    ],
    ids=lambda model: type(model).__name__,
)
def test_settings_are_valid_and_distinct(model):
    models = build_models(model, propose_settings(model, CONTEXT))
    assert len({repr(one.get_params()) for one in models}) == len(models) > 1
    for one in models + build_models(models[0], refine_settings(models[0], CONTEXT)):
        assert np.isfinite(one.fit(X, X[:, 0]).predict(X)).all()


def test_settings_override_lightgbm_aliases():
    model = LGBMRegressor(num_round=2, eta=0.005, min_data_in_leaf=80, lambda_l2=30, verbose=-1)
    setting, *_ = propose_settings(model, CONTEXT)
    [fitted] = (one.fit(X, X[:, 0]) for one in build_models(model, [setting]))
    values = dict(re.findall(r"\[(\w+): (.*)\]", fitted.booster_.model_to_string()))
    actual = [float(values[name]) for name in ("learning_rate", "min_data_in_leaf", "lambda_l2")]
    names = ("learning_rate", "min_child_samples", "reg_lambda")
    assert actual == [setting.parameters[name] for name in names]


def test_settings_override_xgboost_aliases():
    model = XGBRegressor(n_estimators=2, eta=0.005, n_jobs=1)
    setting, *_ = propose_settings(model, CONTEXT)
    [fitted] = (one.fit(X, X[:, 0]) for one in build_models(model, [setting]))
    config = json.loads(fitted.get_booster().save_config())["learner"]["gradient_booster"]
    learning_rate = float(config["tree_train_param"]["eta"])
    assert learning_rate == pytest.approx(setting.parameters["learning_rate"])


def test_early_stopping_keeps_its_rounds_and_learning_rate():
    settings = propose_settings(XGBRegressor(early_stopping_rounds=5), CONTEXT)
    assert {(one.path, "learning_rate" in one.parameters) for one in settings} == {(None, False)}


def test_only_the_penalty_in_use_is_tuned():
    def get_first(model):
        return [setting.parameters for setting in propose_settings(model, CONTEXT)[:1]]

    assert get_first(linear_model.LogisticRegression()) == [{"alpha": 10}]
    assert get_first(linear_model.LogisticRegression(C=2)) == [{"C": 0.2}]
    assert get_first(GridSearchCV(linear_model.Ridge(), {"alpha": [1, 2]})) == []
