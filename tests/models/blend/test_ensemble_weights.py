"""The blend's weights, against a general constrained optimizer."""

import numpy as np
import pytest
from scipy import optimize

from biasvar.models.blend.ensemble_weights import PRIOR_ROW_COUNT, fit_ensemble_weights


@pytest.mark.parametrize("seed", range(5))
def test_weights_equal_constrained_least_squares(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=60)
    residuals = rng.normal(size=(4, 4)) @ rng.normal(size=(4, 60))
    penalty = PRIOR_ROW_COUNT / 60 * (residuals**2).sum(axis=1).min()
    expected = optimize.minimize(
        lambda weights: ((weights @ residuals) ** 2).sum() + penalty * weights @ weights,
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-10,
    )
    np.testing.assert_allclose(fit_ensemble_weights(y + residuals, y, None), expected.x, atol=1e-4)
