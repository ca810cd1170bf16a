"""The coverage of confidence intervals from the estimated covariance."""

import numpy as np
import pytest
from scipy import stats

from biasvar.models.curves.regressors import PolynomialRegressor

DOSES = np.repeat([0.5, 1, 2, 5, 10, 20, 50, 100], 3)
UNIFORM = np.linspace(0, 10, 1000)


@pytest.mark.parametrize(
    ("x", "draw_errors", "min_coverage"),
    [
        (DOSES, lambda rng: rng.normal(0, 0.03 + 0.02 * DOSES), 0.89),
        (DOSES, lambda rng: rng.normal(0, 1, 24), 0.92),
        (DOSES, lambda rng: rng.normal(0, 1, 8).repeat(3) + rng.normal(0, 0.3, 24), 0.86),
        (UNIFORM[::40], lambda rng: rng.normal(0, 0.1 + UNIFORM[::40] ** 2), 0.9),
        (UNIFORM, lambda rng: rng.normal(0, np.exp(UNIFORM)), 0.92),
    ],
)
def test_confidence_interval_covers_the_slope(x, draw_errors, min_coverage):
    rng = np.random.default_rng(0)
    fits = [PolynomialRegressor(1).fit(x, x + draw_errors(rng)) for _ in range(250)]
    quantile = stats.t.ppf(0.975, len(x) - 2)
    coverage = np.mean([abs(fit.coef_[1] - 1) < quantile * fit.coef_stderr_[1] for fit in fits])
    assert min_coverage <= coverage <= 0.985
