"""Arrow tables, record arrays and sparse matrices as input."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import (
    compute_cv_error,
    make_linear_data,
)
from scipy import sparse
from sklearn.linear_model import Ridge

X, Y = make_linear_data()
FRAME = pd.DataFrame(X, columns=["a", "b"])


@pytest.mark.parametrize("model", ["linear", Ridge()])
def test_arrow_tables_and_record_arrays_are_frames(model):
    expected = pytest.approx(compute_cv_error(model, FRAME, Y))
    assert compute_cv_error(model, pa.Table.from_pandas(FRAME), pa.chunked_array([Y])) == expected
    assert compute_cv_error(model, FRAME.to_records(index=False), Y) == expected


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.coo_matrix])
def test_sparse_table_with_repeated_rows(container):
    table = np.random.default_rng(0).integers(2, size=(200, 5)) * 1.0
    y, model = table[:, 0] + 2 * table[:, 1], Ridge(tol=1e-10)
    assert compute_cv_error(model, container(table), y) == pytest.approx(
        compute_cv_error(model, table, y)
    )
