"""Reference implementations, data and estimators that several test files use."""

import mpmath
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import KFold, cross_val_predict

import biasvar as bv

FOLDS = KFold(4, shuffle=True, random_state=1)


def get_column(result, key):
    return np.array([row[key] for row in result.rows])


def get_note_codes(result):
    return [note.code for note in result.notes]


def get_note_text(result, code):
    return " ".join(note.message for note in result.notes if note.code == code)


def predict_exact_polynomial(x, y, degree, x_new):
    """Fit by least squares on raw powers with 400 digits of precision, and predict `x_new`."""
    with mpmath.workdps(400):
        columns = [[mpmath.mpf(float(v)) ** k for v in x] for k in range(degree + 1)]
        # Each entry of the Gram matrix depends only on the sum of its two powers.
        sums = [mpmath.fdot(columns[k // 2], columns[k - k // 2]) for k in range(2 * degree + 1)]
        gram = [sums[k : k + degree + 1] for k in range(degree + 1)]
        coefficients = mpmath.lu_solve(gram, [mpmath.fdot(column, y) for column in columns])
        values = [
            sum(c * mpmath.mpf(float(v)) ** k for k, c in enumerate(coefficients)) for v in x_new
        ]
        return np.array(values, dtype=float)


class Spy(RegressorMixin, BaseEstimator):
    """Appends to `calls` the first feature of each training and test set, and the weights."""

    calls = []  # noqa: RUF012

    def fit(self, X, y, sample_weight=None):
        self.train_ = np.asarray(X)[:, 0].copy()
        self.weights_ = sample_weight
        return self

    def predict(self, X):
        test_values = np.asarray(X)[:, 0]
        if not np.isin(test_values, self.train_).all():
            Spy.calls.append((self.train_, test_values.copy(), self.weights_))
        return np.zeros(len(test_values))


def compute_cv_error(*arguments, **options):
    return bv.cross_validate(*arguments, **{"n_jobs": 1} | options).rows[0].error


def make_linear_data(seed=0, n=200):
    """Return two features, and a y that is twice the first plus noise of variance 0.25."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    return X, 2 * X[:, 0] + rng.normal(0, 0.5, n)


def predict_out_of_fold(model, X, y, method="predict", **keywords):
    """Return scikit-learn's out-of-fold predictions on `FOLDS`."""
    return cross_val_predict(model, X, y, cv=FOLDS, method=method, params=keywords)


# The entry points for a table, all called as (model, X, y). A given noise keeps them fast.
ENTRY_POINTS = {
    "cross_validate": lambda *a, **k: bv.cross_validate(*a, **k),
    "select": lambda *a, **k: bv.select(*a, outer_cv=2, **k),
    "decompose": lambda *a, **k: bv.decompose(*a, noise=0.1, **k),
    "learning_curve": lambda *a, **k: bv.learning_curve(*a, noise=0.1, **k),
    "diagnose": lambda model, X, y, **k: bv.diagnose(X, y, model, noise=0.1, remedies=False, **k),
}
