"""The returned model on new rows, against the same estimator fitted by scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge, LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import biasvar as bv

pytestmark = [
    pytest.mark.usefixtures("one_thread", "small_diagnosis"),
    pytest.mark.filterwarnings("error::biasvar.ExtrapolationWarning"),
]

RNG = np.random.default_rng(0)
X = pd.DataFrame({"size": RNG.uniform(1, 10, 120), "depth": RNG.uniform(0, 1, 120)})
Y = 3 * X["size"] - 4 * X["depth"] + 2 + RNG.normal(0, 0.1, 120)
PLANS = RNG.choice(["basic", "basic", "pro"], 120)
LOG_LINEAR = TransformedTargetRegressor(LinearRegression(), func=np.log, inverse_func=np.exp)


def fit_model(estimator, X=X, y=Y, **options):
    return bv.select(estimator, X, y, 2, n_jobs=1, **options).model


def predict_with_warning(model, rows, match):
    with pytest.warns(bv.ExtrapolationWarning, match=match):
        return model.predict(rows)


def test_model_equals_the_direct_fit_in_and_near_the_training_range():
    model, reference = fit_model(LinearRegression()), LinearRegression().fit(X, Y)
    np.testing.assert_allclose(model.predict(X.iloc[:, ::-1]), reference.predict(X))
    rows = X[:3].assign(size=[2, 11, 13])
    actual = predict_with_warning(model, rows, r"range: size \(2 of 3 rows\)\.$")
    np.testing.assert_allclose(actual, reference.predict(rows))
    np.testing.assert_allclose(model.coef_, reference.coef_)


@pytest.mark.parametrize("estimator", [LinearRegression(), LOG_LINEAR, "linear"])
def test_mistyped_value_has_the_influence_of_the_nearest_training_value(estimator):
    model = fit_model(estimator)
    actual = predict_with_warning(model, X[:3].assign(size=[580, 1e300, np.inf]), "far.*: size")
    np.testing.assert_allclose(actual, model.predict(X[:3].assign(size=X["size"].max())))


def test_predictions_stay_near_the_targets_range_and_keep_its_sign():
    rows = pd.DataFrame({"size": [-5.0, 18.0], "depth": [1.0, 0.0]})
    assert predict_with_warning(fit_model(LinearRegression()), rows, "size")[0] == 0
    assert predict_with_warning(fit_model(LinearRegression(), y=-Y), rows, "size")[0] == 0
    assert predict_with_warning(fit_model(LOG_LINEAR), rows, "size.*Limited")[1] < 2 * Y.max()


def test_row_that_is_large_in_several_heavy_tailed_columns_is_no_entry_error():
    rng = np.random.default_rng(2)
    staff = rng.lognormal(3, 1.2, 120)
    frame = pd.DataFrame({"staff": staff, "offices": staff / rng.uniform(5, 9, 120)})
    model = fit_model(LinearRegression(), frame, 2 * frame["staff"] + 7 * frame["offices"])
    largest = frame.loc[[staff.argmax()]]
    rows = pd.concat([100 * largest, largest.assign(staff=100 * staff.max())])
    expected = [100, 1] * (largest.to_numpy() @ [2, 7])
    np.testing.assert_allclose(predict_with_warning(model, rows, "staff"), expected)


@pytest.mark.parametrize("is_date", [True, False])
def test_trend_in_time_is_followed(is_date):
    steps = np.array([*range(120), 400])
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(steps, "D") if is_date else steps
    frame, y = pd.DataFrame({"when": times}), 10.0 + 2 * steps
    model = fit_model("linear", frame[:120], y[:120], time=frame["when"][:120])
    assert predict_with_warning(model, frame[120:], "when") == pytest.approx(810)
    model = fit_model("linear", frame[:120], y[:120])
    assert predict_with_warning(model, frame[120:], "when") == pytest.approx(810)


def test_pipeline_needs_only_the_columns_that_it_selects():
    frame = X.assign(plan=PLANS, comment="none")
    columns = make_column_transformer((OneHotEncoder(), ["plan"]), ("passthrough", ["size"]))
    pipeline = make_pipeline(columns, LinearRegression())
    model, reference = fit_model(pipeline, frame), clone(pipeline).fit(frame, Y)
    rows = frame.drop(columns="comment").assign(depth="unknown value")
    np.testing.assert_allclose(model.predict(rows), reference.predict(frame))
    # This pipeline rejects both anomalies, so they get the commonest category and the median.
    rows = frame[:2].assign(plan=["academic", "pro"], size=[5, np.nan])
    expected = reference.predict(
        rows.assign(plan=["basic", "pro"], size=[5, np.sort(X["size"])[60]])
    )
    np.testing.assert_allclose(predict_with_warning(model, rows, "plan.*size|size.*plan"), expected)


@pytest.mark.parametrize("handle_unknown", ["ignore", "error"])
def test_unseen_integer_code_is_a_new_category_and_not_the_nearest_one(handle_unknown):
    frame = pd.DataFrame({"store": [1, 1, 2, 5] * 10})
    pipeline = make_pipeline(OneHotEncoder(handle_unknown=handle_unknown), LinearRegression())
    model = fit_model(pipeline, frame, frame["store"] ** 2)
    actual = predict_with_warning(model, pd.DataFrame({"store": [3, 20]}), "Categories.*store")
    # The mean of the three stores, or else the commonest one.
    np.testing.assert_allclose(actual, 10 if handle_unknown == "ignore" else 1, rtol=1e-5)


def test_values_that_the_estimator_handles_are_passed_on():
    frame = X.assign(comment=[f"word{index % 9} and note {index}" for index in range(120)])
    columns = make_column_transformer(
        (SimpleImputer(missing_values=-999), ["size"]), (CountVectorizer(min_df=5), "comment")
    )
    pipeline = make_pipeline(columns, LinearRegression())
    rows = frame[:1].assign(size=-999.0, comment="")
    expected = clone(pipeline).fit(frame, Y).predict(rows)
    actual = predict_with_warning(fit_model(pipeline, frame), rows.assign(comment=None), "Missing")
    np.testing.assert_allclose(actual, expected)


def test_parameters_of_the_estimator_are_the_models():
    model = fit_model(LinearRegression())
    assert model.get_params()["fit_intercept"] is True
    by_attribute, by_method = clone(model), clone(model).set_params(fit_intercept=False)
    by_attribute.fit_intercept = False
    expected = LinearRegression(fit_intercept=False).fit(X, Y).coef_
    for changed in (by_attribute, by_method):
        np.testing.assert_allclose(changed.fit(X, Y).coef_, expected)


def test_booster_takes_text_for_categoricals_and_missing_booleans():
    is_open = pd.array([None, *(RNG.random(119) < 0.5)], "boolean")
    frame = pd.DataFrame({"plan": pd.Categorical(PLANS), "is_open": is_open})
    y = 20.0 * (PLANS == "pro") + 5 * is_open.to_numpy(float, na_value=0)
    model = fit_model(LGBMRegressor(learning_rate=0.5, min_child_samples=5, verbose=-1), frame, y)
    rows = pd.DataFrame({"is_open": ["true", "FALSE"], "plan": ["pro", "basic"]})
    np.testing.assert_allclose(model.predict(rows), [25, 0], atol=0.1)


def test_wrapped_booster_takes_text():
    booster = LGBMRegressor(learning_rate=0.5, verbose=-1)
    wrapped = TransformedTargetRegressor(booster, func=np.log, inverse_func=np.exp)
    model = fit_model(wrapped, pd.DataFrame({"plan": PLANS}), 1 + 20.0 * (PLANS == "pro"))
    np.testing.assert_allclose(model.predict(pd.DataFrame({"plan": ["pro"]})), 21, rtol=1e-3)


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, np.array, pl.from_pandas])
def test_later_changes_of_the_arguments_do_not_affect_the_model(convert):
    table, y, weights = convert(X), Y.to_numpy(copy=True), np.linspace(1, 2, 120)
    estimator = LinearRegression()
    expected = clone(estimator).fit(X, Y, weights).coef_
    result = bv.select(estimator, table, y, 2, sample_weight=weights, n_jobs=1)
    if isinstance(table, pd.DataFrame):
        table["residual"], table.loc[:50, "size"] = y, 0
    else:
        table[0, 0] = 1e3
    y[:50], weights[:50] = 0, 100
    estimator.set_params(fit_intercept=False)
    np.testing.assert_allclose(result.model.coef_, expected)


def test_model_can_be_pickled_cloned_and_refitted():
    model = pickle.loads(pickle.dumps(fit_model(BayesianRidge())))
    refitted, reference = clone(model).fit(X[:40], -Y[:40]), BayesianRidge().fit(X[:40], -Y[:40])
    actual, expected = (m.predict(X[:40], return_std=True) for m in (refitted, reference))
    np.testing.assert_allclose(actual, expected)


def test_classifier_has_the_methods_of_its_estimator():
    labels = np.where(Y > 15, "high", "low")
    model, reference = fit_model(LinearSVC(), y=labels), LinearSVC().fit(X, labels)
    actual = model.decision_function(X.iloc[:, ::-1].astype(str))
    np.testing.assert_allclose(actual, reference.decision_function(X), atol=1e-3)
    assert not hasattr(model, "predict_proba")
    assert fit_model(LogisticRegression(), y=labels).classes_.tolist() == ["high", "low"]


def test_model_leaves_out_a_suspected_leak():
    y = Y + np.random.default_rng(1).normal(0, 4, 120)
    table = np.column_stack([X["size"], 0.2 * y, X["depth"]])
    result = bv.diagnose(table, y, LinearRegression(), noise=0, remedies=False, n_jobs=1)
    expected = LinearRegression().fit(X, y).predict(X).clip(0 if y.min() >= 0 else None)
    np.testing.assert_allclose(result.model.predict(table), expected)
    np.testing.assert_allclose(result.model_with_leak.predict(table), y)
    assert "best model without x1 is the .model" in " ".join(str(result).split())


def test_model_without_missing_codes_reads_them_as_missing():
    frame = X.assign(size=X["size"].mask(X.index % 15 == 0, -999))
    result = bv.diagnose(frame, Y, "linear", noise=0, remedies=False, n_jobs=1)
    model = result.code_free().model
    np.testing.assert_array_equal(model.predict(frame), model.predict(frame.replace(-999, np.nan)))


@pytest.mark.parametrize("name", ["tree", "forest", "boosting"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e-20, 0), (1, 1e9)])
def test_units_and_origin_of_the_target_change_nothing(name, scale, offset):
    # With one feature, rounding cannot break a tie between two features' splits.
    x = X[["size"]]
    expected, actual = (bv.select(name, x, y, 2, n_jobs=1) for y in (Y, Y * scale + offset))
    assert actual.rows[0].error / scale**2 == pytest.approx(expected.rows[0].error, rel=1e-3)
    predictions = (actual.model.predict(x) - offset) / scale
    np.testing.assert_allclose(predictions, expected.model.predict(x), atol=1e-3)


def test_word_among_numeric_labels_is_missing():
    X = pd.DataFrame({"grade": ["9", "10", "11"] * 10})
    model = bv.select("linear", X, X["grade"].astype(float) + np.arange(30) / 1e3).model
    with pytest.warns(bv.ExtrapolationWarning, match="grade"):
        other, median = model.predict(pd.DataFrame({"grade": ["other", "10"]}))
    assert other == pytest.approx(median)
