"""The plausible limits of a feature."""

import numpy as np
import pytest

from biasvar.data.schema.ranges import ValueRange


@pytest.mark.parametrize("distribution", ["uniform", "normal", "exponential", "lognormal"])
def test_limits_include_new_values_and_exclude_a_shifted_decimal_point(distribution):
    draw, exceeded = getattr(np.random.default_rng(1), distribution), []
    for _ in range(40):
        training, new_values = draw(size=300), draw(size=3000)
        bounds = ValueRange.from_values(training, min_margin=1.0)
        exceeded.append(
            np.mean((new_values < bounds.lower.limit) | (new_values > bounds.upper.limit))
        )
        assert bounds.upper.limit < 100 * training.max()
    # The training range alone would be exceeded by 2 values in 301.
    assert np.mean(exceeded) < 1e-4
