"""The importance of the features in a diagnosis, and the advice that follows from it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import sparse, special
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import biasvar as bv
from biasvar.data.columns.profiles import profile_columns
from biasvar.diagnostics.importance.bases import build_bases
from biasvar.diagnostics.importance.dropping import make_columns_constant
from biasvar.diagnostics.importance.similarity import compute_r_squared, group_duplicates

pytestmark = pytest.mark.usefixtures("small_diagnosis")
ROW_COUNT = 400


def make_features(names="abcde"):
    rng = np.random.default_rng(3)
    return pd.DataFrame(rng.normal(size=(ROW_COUNT, len(names))), columns=list(names)), rng


def diagnose_quickly(X, y, model, **options):
    return bv.diagnose(X, y, model, noise=0, remedies=False, **options)


def index_by_column(result):
    return {entry.column: entry for entry in result.importance}


def list_significant(result):
    return [entry.column for entry in result.importance if entry.importance_low > 0]


def get_message(result, code):
    [message] = (advice.message for advice in result.advice if advice.code == code)
    return message


@pytest.mark.parametrize("loss", ["squared", "poisson", "brier", "log"])
def test_importance_matches_refitting_without_each_feature(loss):
    X, rng = make_features()
    X["c"] = 0.9 * X.a + 0.436 * X.c
    X["d"] = X.b**2  # a linear model cannot derive it from b
    signal = X.a + 0.7 * X.b - 0.7 * X.d
    if loss == "squared":
        model, y = LinearRegression(), signal + rng.normal(size=ROW_COUNT)
    elif loss == "poisson":
        model, y = PoissonRegressor(alpha=1e-4), rng.poisson(np.exp(1 + 0.6 * signal))
    else:
        model, y = LogisticRegression(), rng.random(ROW_COUNT) < special.expit(2 * signal)
    result = diagnose_quickly(X, y, model, loss=loss)

    def compute_error(features):
        return bv.cross_validate(model, features, y, cv=5, loss=loss).rows[0].error

    error = compute_error(X)
    for entry in result.importance:
        expected = compute_error(X.drop(columns=entry.column)) / error - 1
        assert entry.importance == pytest.approx(expected, rel=0.3, abs=0.03)
    assert sorted(list_significant(result)) == ["a", "b", "d"]


def test_only_what_the_model_uses_is_important():
    X, rng = make_features("abc")
    y = 2 * X.a * X.b + X.c + 0.5 * rng.normal(size=ROW_COUNT)
    assert list_significant(diagnose_quickly(X, y, LinearRegression())) == ["c"]
    assert set(list_significant(diagnose_quickly(X, y, KNeighborsRegressor()))) == set("abc")


def test_near_duplicates_are_grouped_but_correlated_features_are_not():
    X, rng = make_features("abc")
    codes = rng.integers(5, size=ROW_COUNT)
    X = X.assign(b=np.exp(X.a), c=0.9 * X.a + 0.436 * X.c, d=codes, e=np.array([*"vzxyw"])[codes])
    bases = list(build_bases(X, profile_columns(X)).values())
    assert group_duplicates(compute_r_squared(bases)) == [[0, 1], [2], [3, 4]]


def test_advice_to_drop_is_evaluated_printed_drawn_and_saved(tmp_path):
    X, rng = make_features()
    X["c"] = 2 * X.a + 0.01 * X.c
    y = X.a + X.b + rng.normal(size=ROW_COUNT)
    named = make_pipeline(make_column_transformer(("passthrough", list("abcd"))), Ridge())
    result = bv.diagnose(X, y, named, noise=1)
    entries = index_by_column(result)
    assert entries["a"].group == entries["c"].group == ("a", "c")
    assert entries["c"].importance_low < 1 < entries["c"].importance_high
    assert result.without_features.columns == ("c", "d", "e")
    assert abs(result.without_features.rise) < 0.02
    assert "3 of the 5 features: c, d, e." in get_message(result, "drop_features")
    assert result.advice[0].code != "drop_features"
    assert "a + c" in str(result)
    ax = result.plot(Figure().subplots(), view="importance")
    widths = [entry.importance for entry in result.importance if entry.column != "c"]
    assert [bar.get_width() for bar in ax.patches] == widths
    result.save(tmp_path / "result.json")
    loaded = bv.load(tmp_path / "result.json")
    assert (loaded.importance, str(loaded)) == (result.importance, str(result))


def test_gain_from_missing_values_matches_the_complete_table():
    X, rng = make_features("abc")
    y = X.a + X.b + rng.normal(size=ROW_COUNT)
    incomplete = X.mask(rng.random(X.shape) < [0.4, 0, 0.4])
    result = diagnose_quickly(incomplete, y, "linear")
    expected = 1 - diagnose_quickly(X, y, "linear").rows[0].error / result.rows[0].error
    assert index_by_column(result)["a"].missing_gain == pytest.approx(expected, abs=0.1)
    assert index_by_column(result)["c"].missing_gain is None
    assert get_message(result, "fill_missing").startswith("Record a ")


def test_dominant_feature_is_suspicious():
    X, rng = make_features()
    y = X.a + X.b + rng.normal(size=ROW_COUNT)
    assert all(a.code != "dominant_feature" for a in diagnose_quickly(X, y, Ridge()).advice)
    X["e"] = y + 0.4 * X.e
    message = get_message(diagnose_quickly(X, y, Ridge()), "dominant_feature")
    assert message.startswith("Check that e ")


def test_categories_dates_and_text_with_several_classes():
    X, rng = make_features("a")
    X["kind"] = rng.choice([*"uvw"], ROW_COUNT)
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(ROW_COUNT), "D")
    words = rng.choice(["good", "bad"], ROW_COUNT)
    X["review"] = [f"it was {word} on visit number {i} today" for i, word in enumerate(words)]
    X["constant"] = 1.0
    score = 2.0 * (X.kind == "u") + 2.0 * (words == "good") + X.day.rank() / 120
    y = pd.qcut(score + 0.5 * rng.normal(size=ROW_COUNT), 3, labels=[*"lmh"]).astype(str)
    result = diagnose_quickly(X, y, "linear")
    assert set(list_significant(result)) == {"kind", "day", "review"}
    assert index_by_column(result)["constant"].estimate == (0, 0, 0)


@pytest.mark.parametrize("variant", ["sample_weight", "groups", "time", "sparse"])
def test_options_and_sparse_input(variant):
    X, rng = make_features("abc")
    is_first_half = np.arange(ROW_COUNT) < ROW_COUNT / 2
    effect = np.where(is_first_half | (variant != "sample_weight"), X.a, X.b)
    y = effect + 0.7 * rng.normal(size=ROW_COUNT)
    values = {
        "sample_weight": is_first_half + 1e-3,
        "groups": np.arange(ROW_COUNT) // 8,
        "time": np.arange(ROW_COUNT),
    }
    if variant == "sparse":
        result = diagnose_quickly(sparse.csr_array(X), y, Ridge())
    else:
        result = diagnose_quickly(X, y, Ridge(), **{variant: values[variant]})
    assert list_significant(result) == ["x0" if variant == "sparse" else "a"]


def test_single_feature_is_compared_with_a_constant():
    X, y = bv.PROBLEMS["cubic"].sample(20)
    result = diagnose_quickly(X, y, bv.polynomials(3))
    [entry] = result.importance
    assert entry.importance == pytest.approx(1 / (1 - result.gain.gain) - 1)
    assert "each feature" not in str(result)


@pytest.mark.parametrize("convert", [np.array, pd.DataFrame, pl.DataFrame])
def test_constant_columns_keep_the_table_type(convert):
    X = convert(np.array([[1.0, np.nan], [2.0, 5.0], [3.0, 6.0]]))
    result = make_columns_constant(X, [1])
    assert type(result) is type(X)
    assert np.asarray(result).tolist() == [[1, 5], [2, 5], [3, 5]]
    assert np.asarray(X)[2, 1] == 6
