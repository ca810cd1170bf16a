"""The input of the built-in linear model: its format, and its equality within the blend."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from biasvar.data.columns.profiles import profile_columns
from biasvar.models.preprocessing.column_encoder import ColumnEncoder, FeatureLayout
from biasvar.models.preprocessing.numeric_encoding import select_informative_indicators

ROW_COUNT, CATEGORY_COUNT = 300, 50


def make_table(number_count):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROW_COUNT, number_count))).add_prefix("x")
    X["town"] = [f"town {index % CATEGORY_COUNT}" for index in rng.permutation(ROW_COUNT)]
    y = X["x0"].to_numpy() + rng.normal(size=ROW_COUNT)
    X.loc[:59, "x1"] = np.nan
    y[:60] += 5
    return X, y, FeatureLayout(profile_columns(X))


@pytest.mark.parametrize(("number_count", "is_sparse"), [(2, True), (40, False)])
def test_linear_input_is_sparse_only_if_most_values_are_zero(number_count, is_sparse):
    X, y, layout = make_table(number_count)
    matrix = ColumnEncoder(layout, for_linear=True).fit_transform(X, y)
    assert sparse.issparse(matrix) == is_sparse
    assert matrix.shape == (ROW_COUNT, number_count + 1 + CATEGORY_COUNT)
    one_hot = sparse.csr_matrix(matrix).toarray()[:, -CATEGORY_COUNT:]
    towns = X["town"].to_numpy(object)
    np.testing.assert_array_equal(one_hot @ one_hot.T, towns[:, None] == towns)


def test_linear_input_from_shared_blocks_equals_that_of_a_separate_encoder():
    X, y, layout = make_table(2)
    encoder = ColumnEncoder(layout)
    assembler = encoder.fit_linear_assembler(encoder.fit_blocks(X, y), y)
    new_rows = X.iloc[55:65].assign(town=["unseen", *X["town"][:9]])
    expected = ColumnEncoder(layout, for_linear=True).fit(X, y).transform(new_rows)
    actual = assembler.assemble(encoder.transform_blocks(new_rows))
    np.testing.assert_array_equal(actual.toarray(), expected.toarray())


def test_indicator_that_collinear_features_explain_is_not_selected():
    rng = np.random.default_rng(0)
    indicators = rng.random((ROW_COUNT, 3)) < 0.3
    proxy = indicators[:, 0] - indicators[:, 0].mean()
    features = np.column_stack([proxy, -2 * proxy, np.zeros(ROW_COUNT)])
    targets = indicators @ [[3], [3], [0]] + rng.normal(size=(ROW_COUNT, 1))
    selected = select_informative_indicators(indicators, features, lambda: targets - targets.mean())
    assert selected.tolist() == [1]
