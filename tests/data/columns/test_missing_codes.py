"""Sentinel numbers, such as -999, that encode missing values."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import (
    ENTRY_POINTS,
    get_note_codes,
    get_note_text,
    make_linear_data,
)
from sklearn.linear_model import Ridge

import biasvar as bv

pytestmark = pytest.mark.usefixtures("small_diagnosis")

X, Y = make_linear_data()
FRAME = pd.DataFrame(X, columns=["a", "b"])
IS_CODED = np.arange(200) % 12 == 0


@pytest.fixture
def clean_diagnosis(small_diagnosis):
    return ENTRY_POINTS["diagnose"](Ridge(), X[~IS_CODED], Y[~IS_CODED], n_jobs=1)


@pytest.mark.parametrize(
    ("entry_point", "code"),
    [
        ("cross_validate", -200),
        ("cross_validate", 9999),
        ("cross_validate", -99.9),
        ("select", -99.9),
        ("decompose", 9999),
        ("learning_curve", -99.9),
        ("diagnose", -200),
    ],
)
@pytest.mark.falls_back("ill-conditioned")
def test_missing_code_is_the_first_note(entry_point, code):
    for table, y in [(FRAME, np.where(IS_CODED, code, Y)), (FRAME.mask(FRAME.a > 1.5, code), Y)]:
        result = ENTRY_POINTS[entry_point](Ridge(), table, y, n_jobs=1)
        assert result.notes[0].code == "missing_code"
        assert f"--missing {code}" in " ".join(str(result).split("\n\n")[1].split())


def test_diagnosis_is_repeated_without_the_codes(clean_diagnosis, tmp_path):
    result = ENTRY_POINTS["diagnose"](Ridge(), FRAME, np.where(IS_CODED, -200, Y), n_jobs=1)
    assert (result.verdict, result.advice[0].code) == ("unclear", "check_missing")
    assert result.code_free().rows == clean_diagnosis.rows
    assert "Without -200\n" in str(result)
    result.save(tmp_path / "saved.json")
    assert bv.load(tmp_path / "saved.json") == result


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, lambda t: pd.DataFrame(t).values])
def test_coded_value_is_masked_or_its_row_is_dropped(frame, clean_diagnosis):
    coded, masked = ({"a": np.where(IS_CODED, v, X[:, 0]), "b": X[:, 1]} for v in (9999, np.nan))
    diagnose, options = ENTRY_POINTS["diagnose"], {"n_jobs": 1, "groups": np.arange(200) % 8}
    builtin = diagnose("linear", frame(coded), Y, **options).code_free()
    assert builtin.rows == diagnose("linear", frame(masked), Y, **options).rows
    error = diagnose(Ridge(), frame(coded), Y, n_jobs=1).code_free().rows[0].error
    assert error == pytest.approx(clean_diagnosis.rows[0].error)


def test_code_that_is_valid_elsewhere_is_reported_with_its_column():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"Age": np.where(IS_CODED, 99, rng.integers(18, 45, 200))})
    result = bv.cross_validate(Ridge(), table.assign(kg=np.arange(200) % 80 + 50), Y)
    assert "--missing Age=99," in get_note_text(result, "missing_code")


@pytest.mark.parametrize(
    "draw_values",
    [
        lambda rng: rng.integers(-1, 2, 200),
        lambda rng: rng.integers(-1, 9, 200),
        lambda rng: rng.integers(40, 100, 200),
        lambda rng: np.minimum(rng.lognormal(6, 1, 200).round(), 999),
        lambda rng: rng.choice([99, 199, 299, 399, 499, 999], 200),
        lambda rng: rng.choice([0, 1, 10, 100, 1000], 200),
    ],
)
def test_valid_values_are_not_codes(draw_values):
    column = draw_values(np.random.default_rng(0))
    assert "missing_code" not in get_note_codes(
        bv.cross_validate(Ridge(), FRAME.assign(c=column), Y)
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_run_of_nines_is_a_code_but_a_round_million_is_not(dtype):
    X, y = make_linear_data()
    for value, is_code in {1e6: False, 1e8: False, 999.9: True, 999_999: True}.items():
        table = X.astype(dtype)
        table[:3, 0] = value
        assert ("missing_code" in get_note_codes(bv.cross_validate("linear", table, y))) == is_code


@pytest.mark.parametrize("code", [-999, -99, -1])
def test_only_negative_value_of_a_wide_column_is_a_code(code):
    X, y = make_linear_data()
    incomes = np.where(np.arange(len(y)) % 8, np.exp(10 + y / 3).round(), code)
    assert f"--missing {code}," in get_note_text(
        bv.cross_validate("linear", X, incomes), "missing_code"
    )


def test_float32_code_is_reported_as_typed(tmp_path):
    X, y = make_linear_data()
    X[::12, 0] = -999.9
    pd.DataFrame({"a": X[:, 0], "y": y}, dtype="float32").to_parquet(file := tmp_path / "t.parquet")
    table = bv.read_table(file)
    assert "--missing -999.9," in get_note_text(
        bv.cross_validate("linear", table[["a"]], y), "missing_code"
    )
    assert bv.read_table(file, missing=["-999.9"]).a.isna().sum() == len(y[::12])
