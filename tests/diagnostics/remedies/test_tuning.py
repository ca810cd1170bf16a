"""A remedy's snippet builds the returned model, whose error on new rows matches the stated gain."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import f1_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import biasvar as bv
from biasvar.diagnostics.remedies.proposals import boosting
from biasvar.evaluation.decomposition import subset_splits
from biasvar.evaluation.decomposition.subset_fitter import SubsetFitter
from biasvar.results.text import build_text

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:Values outside the training range"),
    pytest.mark.usefixtures("one_thread", "small_ensembles"),
]

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(5000, 3)), RNG.normal(size=5000)
Y_LINEAR, Y_INTERACTION = X[:, 0] + NOISE, X[:, 0] * X[:, 1] + NOISE / 2
Y_EXPONENTIAL = np.exp(X[:, 0] + NOISE / 10)
FRAME = pd.DataFrame({"width": np.exp(X[:, 0] / 2), "net mass": np.exp(X[:, 1] / 2), "z": X[:, 2]})
TOWNS = FRAME.assign(town=np.where(X[:, 2] > 0, "a", "b"))
Y_RATIO = np.tanh(X[:, 0] - X[:, 1]) + NOISE / 20
LABELS = np.where(RNG.random(5000) < expit(2 * X[:, 0] - 3), "yes", "no")
N_TRAIN = 400


@pytest.fixture
def without_blend(monkeypatch):
    """Skip the blend and the repeats, and shorten boosting, to test the search alone."""
    original = SubsetFitter.from_comparison

    def build_fitter(*arguments, **keywords):
        return original(*arguments, **keywords | {"with_blend": False})

    monkeypatch.setattr(SubsetFitter, "from_comparison", build_fitter)
    monkeypatch.setattr(subset_splits, "count_repeats", lambda *_: 1)
    monkeypatch.setattr(boosting, "FAST_ROUND_COUNT", 40)
    return {"noise": 0.001, "n_jobs": 1}


def run_snippet(advice, model):
    variables = {"model": model}
    exec(advice.snippet, variables)
    return variables["improved_model"]


def build_named_pipeline():
    encoder = make_column_transformer(
        (StandardScaler(), ["width", "net mass", "z"]), (OneHotEncoder(), ["town"])
    )
    return make_pipeline(encoder, Ridge())


# The model, X, y, the verdict, the first remedy's code, and a part of its message or snippet.
CASES = {
    "xgboost": (
        XGBRegressor(n_estimators=10, n_jobs=1),
        X,
        Y_LINEAR,
        "variance",
        "simpler",
        "max_depth=",
    ),
    "lightgbm": (
        LGBMRegressor(n_estimators=2, verbose=-1, n_jobs=1),
        X,
        Y_LINEAR,
        "bias",
        "more_flexible",
        "learning_rate=",
    ),
    "neighbors": (KNeighborsRegressor(1), X, Y_LINEAR, "variance", "simpler", "n_neighbors="),
    "penalty": (
        make_pipeline(StandardScaler(), Ridge(1e4)),
        X,
        Y_LINEAR,
        "bias",
        "more_flexible",
        "ridge__alpha=",
    ),
    "wrapper": (
        TransformedTargetRegressor(Ridge(1e4)),
        X,
        Y_LINEAR,
        "bias",
        "more_flexible",
        "regressor__alpha=",
    ),
    "interaction": (LinearRegression(), X, Y_INTERACTION, "bias", "more_flexible", "x0 * x1"),
    "log target": (LinearRegression(), X, Y_EXPONENTIAL, "bias", "transform_target", "np.log"),
    "unscaled": (
        KNeighborsRegressor(),
        X * [1, 1, 1e3],
        X[:, 0] + NOISE / 9,
        None,
        "other_model",
        "features are unscaled",
    ),
    "unscaled target": (
        make_pipeline(StandardScaler(), SVR()),
        X,
        1e3 * Y_LINEAR,
        "bias",
        "transform_target",
        "target is unscaled",
    ),
    "named columns": (
        build_named_pipeline(),
        TOWNS,
        (FRAME["width"] * FRAME["z"]).to_numpy() + NOISE / 5,
        "bias",
        "more_flexible",
        "width * z",
    ),
    "built-in": ("tree", FRAME, Y_LINEAR, "variance", "simpler", "DecisionTreeRegressor"),
}


@pytest.mark.parametrize("name", CASES)
def test_first_remedy_is_plain_code_and_achieves_its_gain(name, without_blend):
    model, X, y, verdict, code, expected_text = CASES[name]
    result = bv.diagnose(X[:N_TRAIN], y[:N_TRAIN], model, **without_blend)
    advice = result.advice[0]
    assert (advice.code, advice.tried, result.best_remedy) == (code, True, advice)
    assert result.verdict == verdict or verdict is None
    assert expected_text in advice.message + advice.snippet
    assert build_text(result).summary_paragraphs[1].startswith(advice.action)
    assert advice.snippet in str(result)

    pickled = pickle.dumps(result.tuned_model)
    assert b"biasvar" not in pickled + advice.snippet.encode()
    expected = run_snippet(advice, model).fit(X[:N_TRAIN], y[:N_TRAIN]).predict(X[N_TRAIN:])
    np.testing.assert_allclose(pickle.loads(pickled).predict(X[N_TRAIN:]), expected)
    assert result.model.estimator_ is result.tuned_model
    original = DecisionTreeRegressor(random_state=0) if model == "tree" else clone(model)
    original = original.fit(X[:N_TRAIN], y[:N_TRAIN]).predict(X[N_TRAIN:])
    after, before = (np.mean((one - y[N_TRAIN:]) ** 2) for one in (expected, original))
    assert 0 < advice.gain_low <= 1 - after / before <= advice.gain_high + 0.02


@pytest.mark.parametrize(
    "model", ["neighbours", XGBRegressor(n_estimators=20, n_jobs=1)], ids=["built-in", "booster"]
)
def test_snippet_encodes_text_as_the_diagnosis_did(model, without_blend):
    X = TOWNS.assign(z=np.where(NOISE > 1, np.nan, TOWNS["z"]), row=[f"r{i}" for i in range(5000)])
    y = Y_RATIO if model == "neighbours" else Y_LINEAR
    result = bv.diagnose(X[:N_TRAIN], y[:N_TRAIN], model, **without_blend)
    improved = run_snippet(result.advice[0], model).fit(X[:N_TRAIN], y[:N_TRAIN])
    np.testing.assert_allclose(result.tuned_model.predict(X[:50]), improved.predict(X[:50]))


def test_snippet_applies_the_best_candidate_of_a_grid(without_blend):
    model = make_pipeline(StandardScaler(), Ridge(1e5))
    result = bv.diagnose(X[:200], Y_LINEAR[:200], bv.vary(model, with_std=[False]), **without_blend)
    assert run_snippet(result.advice[0], model)[0].with_std is False


def test_miscalibration_is_named_and_corrected(without_blend):
    # Naive Bayes counts each copy of a column as new evidence.
    X_repeated = np.tile(X[:, :1], 8) + np.random.default_rng(2).normal(size=(5000, 8)) / 100
    true_probabilities = expit(X[:, 0])
    y = np.where(np.random.default_rng(1).random(5000) < true_probabilities, "yes", "no")
    model = make_pipeline(StandardScaler(), GaussianNB(var_smoothing=0))
    result = bv.diagnose(X_repeated[:800], y[:800], model, **without_blend)
    advice = result.advice[0]
    assert (result.verdict, result.fault, advice.code) == ("bias", "miscalibration", "recalibrate")
    assert "overconfident" in advice.message
    calibrated, original, returned = (
        one.predict_proba(X_repeated[800:])[:, 1]
        for one in (
            run_snippet(advice, model).fit(X_repeated[:800], y[:800]),
            clone(model).fit(X_repeated[:800], y[:800]),
            result.tuned_model,
        )
    )
    np.testing.assert_allclose(returned, calibrated)
    after, before = (np.mean((p - true_probabilities[800:]) ** 2) for p in (calibrated, original))
    assert after < before / 10


def test_class_weights_are_named_as_the_cause(without_blend):
    model = LogisticRegression(class_weight="balanced")
    result = bv.diagnose(X[:600], LABELS[:600], model, **without_blend)
    assert result.fault == "miscalibration"
    assert "class_weight distorts" in result.advice[0].message
    improved = run_snippet(result.advice[0], model).fit(X[:600], LABELS[:600])
    np.testing.assert_array_equal(improved.predict(X), result.tuned_model.predict(X))


def test_remedies_are_chosen_by_the_users_metric(without_blend):
    y = np.where(np.random.default_rng(3).random(5000) < expit(X[:, 0] - 2.5), "yes", "no")
    options = without_blend | {"by": "f1", "metrics": ["roc_auc"]}
    result = bv.diagnose(X[:900], y[:900], LogisticRegression(), **options)
    advice = result.advice[0]
    assert (result.by, advice.code) == ("f1", "threshold")
    auc, f1 = advice.metrics
    assert (auc.metric, auc.change) == ("roc_auc", pytest.approx(0, abs=0.02))
    assert f1.before == pytest.approx(result.rows[0].f1)
    actual = f1_score(y[900:], result.model.predict(X[900:]), pos_label="yes")
    assert 0 < f1.change_low <= actual - f1.before <= f1.change_high
    assert f1.describe() in build_text(result).summary_paragraphs[1]


def test_correct_model_is_returned_with_the_unsuccessful_remedies():
    y = (Y_LINEAR[:700] > 0).astype(int)
    result = bv.diagnose(X[:700], y, LogisticRegression())
    assert (result.verdict, result.fault) == ("noise", None)
    assert not any(advice.tried for advice in result.advice)
    assert {"recalibrate", "other_model"} <= {advice.code for advice in result.unhelpful}
    assert "Evaluated, but not recommended" in str(result)
    assert "A search of the residuals found no" in str(result)
    np.testing.assert_allclose(result.tuned_model.coef_, LogisticRegression().fit(X[:700], y).coef_)


def test_blend_leads_only_where_it_beats_the_tuned_model():
    result = bv.diagnose(
        X[:300], np.sin(3 * X[:300, 0]) + NOISE[:300] / 20, KNeighborsRegressor(60)
    )
    blend, tuned = result.advice[:2]
    assert (blend.code, blend.snippet, tuned.tried) == ("other_model", None, True)
    assert type(result.model.estimator_).__name__ == "BlendRegressor"
    improved = run_snippet(tuned, KNeighborsRegressor(60))
    assert repr(result.tuned_model) == repr(improved)

    result = bv.diagnose(X[:300], Y_LINEAR[:300], Ridge(1e4))
    assert result.advice[0].snippet
    assert type(result.model.estimator_) is Ridge


def test_gain_of_the_search_is_not_optimistic(without_blend):
    """No model predicts pure noise, so the best setting's own gain would always be positive."""
    gains = []
    for seed in range(6):
        y = np.random.default_rng(seed).normal(size=100)
        result = bv.diagnose(X[:100], y, KNeighborsRegressor(20), **without_blend)
        assert not any(advice.tried for advice in result.advice)
        gains.append(result.unhelpful[0].gain)
    assert np.mean(gains) < 0.01


class CountingRidge(Ridge):
    rows = []  # noqa: RUF012

    def fit(self, X, y):
        CountingRidge.rows.append(len(y))
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("row_count", "is_time_series", "max_fit_count"),
    [(300, False, 35), (1000, False, 20), (5200, False, 6), (300, True, 8)],
)
def test_search_of_an_unknown_model_keeps_to_its_budget(
    row_count, is_time_series, max_fit_count, without_blend, monkeypatch
):
    # The refit without the useless feature is no part of the search.
    monkeypatch.setattr(
        "biasvar.diagnostics.importance.workflow.evaluate_dropping", lambda *_: None
    )
    X_large = np.random.default_rng(1).normal(size=(row_count, 2))
    y = X_large[:, 0] + np.resize(NOISE, row_count)
    options = without_blend | {"time": np.arange(row_count) if is_time_series else None}
    counts = []
    for remedies in (False, True):
        CountingRidge.rows.clear()
        result = bv.diagnose(X_large, y, CountingRidge(1e5), remedies=remedies, **options)
        counts.append(len(CountingRidge.rows))
    assert result.advice[0].tried
    assert 0 < counts[1] - counts[0] <= max_fit_count


def test_a_tuned_xgboost_keeps_the_users_labels(without_blend):
    model = XGBClassifier(n_estimators=10, learning_rate=1, n_jobs=1)
    y = np.where(Y_LINEAR[:N_TRAIN] > 0, "up", "down")
    result = bv.diagnose(X[:N_TRAIN], y, model, **without_blend)
    assert result.advice[0].tried
    assert result.tuned_model.predict([[2, 0, 0], [-2, 0, 0]]).tolist() == ["up", "down"]


def test_returned_models_accept_rows_with_a_saved_index(without_blend):
    frame = pd.DataFrame({"Unnamed: 0": np.arange(N_TRAIN), "x": X[:N_TRAIN, 0]})
    result = bv.diagnose(frame, Y_LINEAR[:N_TRAIN], Ridge(1e4), **without_blend)
    assert "without these columns: ['Unnamed: 0']" in result.advice[0].snippet
    improved = run_snippet(result.advice[0], Ridge(1e4)).fit(frame[["x"]], Y_LINEAR[:N_TRAIN])
    for model in (result.model, result.tuned_model):
        np.testing.assert_allclose(model.predict(frame), improved.predict(frame[["x"]]))


def test_saved_diagnosis_has_its_advice_but_no_model(tmp_path, without_blend):
    result = bv.diagnose(X[:100], Y_INTERACTION[:100], "linear", metrics=["mae"], **without_blend)
    result.save(tmp_path / "saved.json")
    reopened = bv.load(tmp_path / "saved.json")
    assert (reopened.advice, reopened.unhelpful) == (result.advice, result.unhelpful)
    assert reopened.advice[0].metrics[0].describe() in reopened.advice[0].message
    for name in ("model", "tuned_model"):
        with pytest.raises(bv.InputError, match="holds no model"):
            getattr(reopened, name)


class PlainTree:
    """A model without get_params, and so without hyperparameters."""

    def fit(self, X, y):
        self.tree = DecisionTreeRegressor(random_state=0).fit(X, y)

    def predict(self, X):
        return self.tree.predict(X)


def test_plain_object_is_returned_as_an_estimator():
    model = bv.diagnose(X[:50], Y_LINEAR[:50], PlainTree(), noise=1, remedies=False).model
    np.testing.assert_allclose(
        clone(model).fit(X[50:99], Y_LINEAR[50:99]).predict(X[50:99]), Y_LINEAR[50:99]
    )


def test_a_text_pipeline_is_tuned(without_blend):
    documents = [f"{'good' if x > 0 else 'bad'} item{i}" for i, x in enumerate(X[:100, 0])]
    model = make_pipeline(CountVectorizer(), Ridge(1e3))
    result = bv.diagnose(documents, Y_LINEAR[:100], model, **without_blend)
    assert "ridge__alpha" in result.advice[0].snippet
