"""Splits that the user defines."""

import numpy as np
import pytest
from helpers import (
    compute_cv_error,
    make_linear_data,
)
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit

X, Y = make_linear_data()


@pytest.mark.parametrize("as_list", [False, True])
def test_predefined_splits_index_the_table_before_rows_are_dropped(as_list):
    fold, is_retained = np.arange(200) % 3, np.arange(200) % 12 != 0
    splits = list(PredefinedSplit(fold).split()) if as_list else PredefinedSplit(fold)
    assert compute_cv_error(Ridge(), X, Y, splits, sample_weight=is_retained) == pytest.approx(
        compute_cv_error(
            Ridge(), X[is_retained], Y[is_retained], PredefinedSplit(fold[is_retained])
        )
    )
