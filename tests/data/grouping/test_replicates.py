"""Detection of replicated designs."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    compute_cv_error,
)


@pytest.mark.parametrize("unused", [range(32), "mg", [f"W{well}" for well in range(32)]])
def test_unused_column_does_not_hide_replicates(unused):
    rng, x = np.random.default_rng(0), np.repeat(np.arange(8.0), 4)
    y = 2 * x + np.repeat(rng.normal(0, 0.5, 8), 4) + rng.normal(0, 0.03, 32)
    expected = np.mean([(np.polyval(np.polyfit(x[x != v], y[x != v], 1), v) - y[x == v]) ** 2
                        for v in range(8)])  # fmt: skip
    assert compute_cv_error("linear", pd.DataFrame({"id": unused, "x": x}), y) == pytest.approx(
        expected
    )
