"""Integer columns that are IDs, row numbers or features."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    FOLDS,
    compute_cv_error,
    get_note_codes,
    get_note_text,
    make_linear_data,
    predict_out_of_fold,
)
from sklearn.linear_model import LinearRegression

import biasvar as bv
from biasvar.results.text import build_text

pytestmark = pytest.mark.usefixtures("small_diagnosis")

X, Y = make_linear_data()
FRAME = pd.DataFrame(X, columns=["a", "b"])
SORTED_CLASSES = np.repeat(["case", "control"], 100)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("heat index", np.random.default_rng(0).integers(10, 300, 200)),
        ("NO", np.random.default_rng(0).permutation(5000)[:200]),
        ("Reynolds number", np.arange(200) * 500 + 1000),
        ("dose", np.arange(200)),
        ("distance", np.arange(200)[::-1] + 7),
        ("run", np.arange(200)),
    ],
)
def test_measurements_are_kept_whatever_their_name(name, values):
    table, y = FRAME.assign(**{name: values}), Y + 5 * values / values.std()
    assert compute_cv_error("linear", table, y) == pytest.approx(
        compute_cv_error(LinearRegression(), table, y)
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Unnamed: 0", np.arange(200) * 7),
        ("__index_level_0__", np.arange(200)),
        ("index", np.arange(200) * 3),
        ("order number", np.arange(200) * 11 + 5000),
        ("customerID", np.arange(200)),
        ("X", np.arange(200) + 1),
    ],
)
def test_row_numbers_do_not_leak_a_sorted_target(name, values):
    error = compute_cv_error("tree", FRAME.assign(**{name: values}), SORTED_CLASSES)
    assert error == compute_cv_error("tree", FRAME, SORTED_CLASSES) > 0.35


@pytest.mark.parametrize(
    ("y", "treatment"), [(np.sort(Y), "left out"), (Y + np.arange(200) / 20, "kept")]
)
def test_ambiguous_counter_is_reported_first_in_a_diagnosis(y, treatment):
    table = FRAME.assign(seq=np.arange(200))
    result = bv.diagnose(
        table,
        y,
        "linear",
        remedies=False,
        noise=0.97 * compute_cv_error("linear", table, y),
        n_jobs=1,
    )
    assert f"It was {treatment}" in build_text(result).alerts[0]
    assert (
        "whether seq is a measurement or a row number" in build_text(result).summary_paragraphs[0]
    )
    assert result.verdict == "unclear"
    assert [advice.code for advice in result.advice if "columns" in advice.code] == [
        "check_columns"
    ]
    table.attrs["not_ids"] = ["seq"]
    assert "doubtful_column" not in get_note_codes(bv.cross_validate("linear", table, y))


@pytest.mark.parametrize("is_sorted", [False, True])
def test_years_of_schooling_are_not_groups_but_schools_are(is_sorted):
    rng = np.random.default_rng(0)
    school = np.sort(rng.integers(6, 19, 200)) if is_sorted else rng.integers(6, 19, 200)
    for effect, is_reported in [(school / 2, False), (2 * rng.normal(size=19)[school], True)]:
        result = bv.diagnose(
            FRAME.assign(school=school), Y + effect, "baseline", remedies=False, noise=0, n_jobs=1
        )
        assert ("--groups school" in get_note_text(result, "likely_groups")) == is_reported


@pytest.mark.parametrize(("name", "n"), [("area", 200), ("day_of_year", 2000)])
def test_zero_padded_quantities_are_numbers(name, n):
    (X, y), days = make_linear_data(n=n), np.random.default_rng(1).integers(1, 366, n)
    y = y + days / 30
    padded = pd.DataFrame({"a": X[:, 0], name: [f"{day:03}" for day in days]})
    expected = np.mean(
        (predict_out_of_fold(LinearRegression(), np.column_stack([X[:, 0], days]), y) - y) ** 2
    )
    assert compute_cv_error("linear", padded, y, FOLDS) == pytest.approx(expected)
