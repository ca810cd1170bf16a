"""The default budget gives the sizes that the manual states."""

import pytest

from biasvar.models.compute_budget import DEFAULT_BUDGET


@pytest.mark.parametrize(
    ("row_count", "table_row_count", "expected"),
    [(2800, 3500, 2800), (2800, 3501, 714), (700, 3501, 700), (80_000, 100_000, 400)],
)
def test_table_size_sets_the_inducing_points(row_count, table_row_count, expected):
    assert DEFAULT_BUDGET.get_inducing_point_count(row_count, table_row_count) == expected


@pytest.mark.parametrize(
    ("column_count", "expected"), [(0, 80_000), (20, 80_000), (1000, 20_000), (10**6, 500)]
)
def test_width_limits_the_training_rows(column_count, expected):
    assert DEFAULT_BUDGET.get_max_train_rows(column_count) == expected


@pytest.mark.parametrize(("class_count", "expected"), [(1, 10_000), (100, 5000), (1000, 2000)])
def test_class_count_limits_the_test_rows(class_count, expected):
    assert DEFAULT_BUDGET.get_max_test_rows(class_count) == expected
