"""Polynomials against NIST's certified values, published results and exact arithmetic."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import get_column, get_note_codes, get_note_text, predict_exact_polynomial
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import biasvar as bv
from biasvar.labs import kfold
from biasvar.models.curves.regressors import PolynomialRegressor

NIST_DEGREES = {"Norris": 1, "Pontius": 2, "Filip": 10} | {f"Wampler{k}": 5 for k in range(1, 6)}
# fmt: off
AUTO_LEAVE_ONE_OUT = [
    24.231513517929, 19.248213124490, 19.334984064029, 19.424430310430, 19.033213854704,
    18.978643658225, 18.833045065318, 18.961150712053, 19.068629981460, 19.490932299329,
]
# fmt: on


def load_nist(directory, name):
    path = directory / "nist" / f"{name}.dat"
    y, x = np.loadtxt(path, skiprows=60).T
    certified = re.findall(r"^\s*B\d+\s+(\S+)\s+(\S+)", path.read_text(), re.MULTILINE)
    return x, y, *np.array(certified, dtype=float).T


def count_correct_digits(values, certified):
    return -np.log10(max(np.abs(values / certified - 1).max(), 1e-15))


@pytest.mark.parametrize(("name", "degree"), NIST_DEGREES.items())
def test_nist_coefficients_and_standard_errors(reference_data, name, degree):
    x, y, coefficients, errors = load_nist(reference_data, name)
    selection = bv.select(bv.polynomials(degree), x, y)
    numpy_coefficients = np.polynomial.Polynomial.fit(x, y, degree).convert().coef
    min_digits = count_correct_digits(numpy_coefficients, coefficients) - 0.5
    assert count_correct_digits(selection.model.coef_, coefficients) >= min_digits
    actual = [term.std_error for term in selection.equation.terms]
    np.testing.assert_allclose(actual, errors, rtol=1e-7, atol=1e-8 * (errors.max() == 0))


def test_auto_leave_one_out_is_as_published(reference_data):
    auto = pd.read_csv(reference_data / "Auto.csv")
    result = bv.cross_validate(bv.polynomials(range(1, 11)), auto.horsepower, auto.mpg, cv="loo")
    np.testing.assert_allclose(get_column(result, "error"), AUTO_LEAVE_ONE_OUT, rtol=0, atol=1e-10)


@pytest.mark.parametrize(("name", "degree"), [("Auto", 2), ("Pontius", 2), ("Norris", 1)])
def test_select_finds_the_known_degree(reference_data, name, degree):
    if name == "Auto":
        x, y = pd.read_csv(reference_data / "Auto.csv")[["horsepower", "mpg"]].to_numpy().T
    else:
        x, y, *_ = load_nist(reference_data, name)
    labels = [bv.select(bv.polynomials(range(1, 11)), x, y, seed=seed).best for seed in range(40)]
    assert labels.count(f"degree {degree}") >= 38


@pytest.mark.parametrize("n", [100, 300, 3000])
def test_select_finds_the_cubic(n):
    labels = [
        bv.select(bv.polynomials(range(9)), *kfold.sample(n, seed)).best for seed in range(40)
    ]
    assert labels.count("degree 3") >= 38


ILL_CONDITIONED_X = {
    "few rows": lambda rng: rng.uniform(-3, 3, 20),
    "skewed": lambda rng: rng.lognormal(0, 1.5, 20),
    "far outlier": lambda rng: np.append(rng.normal(size=19), 1e4),
    "two clusters": lambda rng: np.repeat([0, 50], 10) + rng.normal(size=20),
    "timestamps": lambda rng: 1.7e9 + rng.uniform(0, 1e4, 20),
}


@pytest.mark.parametrize("cv", ["loo", KFold(5, shuffle=True, random_state=0)])
@pytest.mark.parametrize("shape", ILL_CONDITIONED_X)
def test_ill_conditioned_folds_agree_with_mpmath(shape, cv):
    rng = np.random.default_rng(1)
    x, y = ILL_CONDITIONED_X[shape](rng), rng.normal(size=20)
    splits = list((KFold(20) if cv == "loo" else cv).split(x))
    result = bv.cross_validate(bv.polynomials([2, 7, 12]), x, y, cv=cv)
    assert len(result.rows) == 3
    for row in result.rows:
        residuals = [
            predict_exact_polynomial(x[a], y[a], row.value, x[b]) - y[b] for a, b in splits
        ]
        assert row.error == pytest.approx(np.mean(np.concatenate(residuals) ** 2), rel=1e-6)


def test_training_error_never_rises_with_the_degree():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 80)
    result = bv.cross_validate(bv.polynomials(range(16)), x, np.sin(x / 9) + rng.normal(size=80))
    assert (np.diff(get_column(result, "train_error")) <= 1e-12).all()


@pytest.mark.parametrize(
    "transform",
    [
        lambda t: t + 1990,
        lambda t: t * 1e-9,
        lambda t: np.datetime64("1990-01-01") + np.timedelta64(365, "D") * t,
        lambda t: pd.Series(pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(t, "h")),
    ],
)
def test_origin_and_units_of_x_change_nothing(transform):
    t = np.arange(35)
    y = (t - 17) ** 3 / 300 - t / 2 + np.random.default_rng(0).normal(size=35)
    expected, actual = (bv.select(bv.polynomials(range(1, 7)), x, y) for x in (t, transform(t)))
    np.testing.assert_allclose(
        get_column(actual, "error"), get_column(expected, "error"), rtol=1e-8
    )
    assert actual.best == "degree 3"


def test_a_pipeline_that_loses_rank_keeps_its_result_with_a_note():
    x = np.arange(1990.0, 2025)[:, None]
    y = (x[:, 0] - 2007) ** 3 / 300 + np.random.default_rng(0).normal(size=35)
    model, folds = make_pipeline(PolynomialFeatures(3), LinearRegression()), KFold(5)
    result = bv.cross_validate(model, x, y, cv=folds)
    expected = np.mean((cross_val_predict(model, x, y, cv=folds) - y) ** 2)
    assert result.rows[0].error == pytest.approx(expected)
    # Whether the solver drops a direction depends on scikit-learn's version.
    assert ("scale" in get_note_text(result, "lost_rank")) == (model.fit(x, y)[-1].rank_ < 3)


@pytest.mark.parametrize("cv", [5, "loo"])
@pytest.mark.parametrize("engine", ["auto", "refit"])
def test_an_undetermined_degree_is_left_out(cv, engine):
    x = np.tile([0.0, 1, 2, 5], 10)
    y = x + np.random.default_rng(0).normal(size=40)
    result = bv.cross_validate(bv.polynomials(range(1, 7)), x, y, cv=cv, engine=engine)
    assert list(get_column(result, "value")) == [1, 2, 3]
    assert "degree 4" in get_note_text(result, "left_out")


def test_several_columns_equal_scikit_learn_even_with_a_binary_one():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(100, 2)), rng.integers(2, size=100)])
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=100)
    selection = bv.select(bv.polynomials([1, 2, 3]), X, y, cv=KFold(5))
    for row in selection.rows:
        model = make_pipeline(PolynomialFeatures(row.value), LinearRegression())
        assert row.error == pytest.approx(np.mean((cross_val_predict(model, X, y) - y) ** 2))
    by_equation = (X[:, None] ** selection.model.powers_).prod(axis=2) @ selection.model.coef_
    np.testing.assert_allclose(by_equation, selection.model.predict(X), atol=1e-10)


@pytest.mark.parametrize("draw", ["normal", "lognormal"])
def test_many_rows_equal_refitting(draw):
    rng = np.random.default_rng(0)
    x = getattr(rng, draw)(size=40_000)
    y = 1e6 + np.tanh(x) + 0.01 * rng.normal(size=len(x))
    fast, refitted = (
        bv.cross_validate(bv.polynomials([0, 3, 8]), x, y, engine=e) for e in ("auto", "refit")
    )
    for key in ("error", "train_error", "error_high"):
        np.testing.assert_allclose(get_column(fast, key), get_column(refitted, key), rtol=1e-6)


def test_leave_one_out_on_many_rows_equals_the_hat_matrix():
    rng = np.random.default_rng(0)
    x, y, weights = rng.uniform(-1, 1, 70_000), rng.normal(size=70_000), rng.uniform(1, 3, 70_000)
    q = np.linalg.qr(np.vander(x, 4) * weights[:, None] ** 0.5)[0]
    scaled = y * weights**0.5
    residuals = (scaled - q @ (q.T @ scaled)) / (1 - (q**2).sum(axis=1))
    result = bv.cross_validate(bv.polynomials(3), x, y, cv="loo", sample_weight=weights)
    assert result.rows[0].error == pytest.approx(residuals @ residuals / weights.sum(), rel=1e-10)


def test_the_printed_equation_reproduces_the_fit_far_from_zero():
    year = pd.Series(np.arange(1990.0, 2025), name="year")
    y = pd.Series((year - 2007) ** 3 / 300 + np.random.default_rng(0).normal(size=35), name="level")
    selection = bv.select(bv.polynomials(range(1, 6)), year, y)
    target, formula = selection.equation.text.replace("·", "*").replace("^", "**").split(" = ")
    assert target == "level"
    np.testing.assert_allclose(eval(formula), selection.model.predict(year), atol=0.01)


def test_an_exact_polynomial_is_not_overfitted_to_rounding():
    x = np.linspace(0, 7, 30)
    selection = bv.select(bv.polynomials(range(9)), x, 1 + x - x**2 / 3)
    assert selection.best == "degree 2"
    assert "edge" not in get_note_codes(selection)


@pytest.mark.filterwarnings("ignore")
def test_the_regressor_passes_scikit_learns_checks():
    from sklearn.utils.estimator_checks import check_estimator

    undetermined = "with more columns than rows, it refuses to predict"
    expected = {
        "check_fit1d": "a flat x is a curve's one column",
        "check_sample_weight_equivalence_on_dense_data": undetermined,
        "check_sample_weight_equivalence_on_sparse_data": undetermined,
    }
    results = check_estimator(PolynomialRegressor(), expected_failed_checks=expected, on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []
