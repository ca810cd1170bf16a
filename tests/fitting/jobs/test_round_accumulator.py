"""A finite number of rounds adds no spurious bias."""

import pytest
from sklearn.neighbors import KNeighborsClassifier

import biasvar as bv


@pytest.mark.slow
def test_zero_one_loss_has_no_spurious_bias():
    # By symmetry the nearest row is on the right side more often than not, so the true bias is 0.
    problem = bv.Problem(lambda X: (X[:, 0] > 0.5) * 1.0, x_range=[(0, 1)] * 20, classes=2)
    row = bv.simulate(KNeighborsClassifier(1), problem, 80, loss="zero_one", n_jobs=1).rows[0]
    assert row.bias_sq_low == 0
    assert row.bias_sq < 0.015
