"""Dates stored as text."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    compute_cv_error,
    get_note_text,
    make_linear_data,
)

import biasvar as bv

pytestmark = pytest.mark.usefixtures("small_ensembles")

X, Y = make_linear_data()
FRAME = pd.DataFrame(X, columns=["a", "b"])


@pytest.mark.parametrize(
    "date_format", ["%Y %b", "%b %Y", "%m/%d/%Y", "%d.%m.%Y", "%d %B %Y", "%b-%y"]
)
def test_text_dates_are_parsed(date_format, tmp_path):
    days = pd.date_range("1990-01-01", periods=len(Y), freq="ME" if "%d" in date_format else "MS")
    y = Y + np.arange(len(Y)) / 20
    text_table = FRAME.assign(day=days.strftime(date_format))
    text_table.to_csv(tmp_path / "days.csv", index=False)
    for is_time_series in (False, True):
        expected, *errors = (
            compute_cv_error("linear", table, y, 2, time=table.day if is_time_series else None)
            for table in (FRAME.assign(day=days), text_table, bv.read_table(tmp_path / "days.csv"))
        )
        assert errors == pytest.approx([expected] * 2)


def test_ambiguous_date_order_is_not_guessed():
    days = pd.date_range("2001-01-01", periods=len(Y), freq="MS").strftime("%m/%d/%Y")
    result = bv.cross_validate("linear", FRAME.assign(day=days), Y)
    assert "day (free text" in get_note_text(result, "columns_encoded")
    with pytest.raises(bv.InputError, match="Convert it to dates"):
        bv.cross_validate("linear", FRAME, Y, time=days)


def test_days_of_months_are_not_parsed_as_years():
    days = pd.date_range("2001-01-01", periods=len(Y)).strftime("%b-%d")
    result = bv.cross_validate("linear", FRAME.assign(day=days), Y)
    assert "day (free text" in get_note_text(result, "columns_encoded")
