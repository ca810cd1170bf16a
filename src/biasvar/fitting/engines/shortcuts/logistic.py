"""A regularization path for logistic regression, warm-started from the strongest penalty down."""

from functools import cached_property, partial

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from biasvar.data.containers import count_columns
from biasvar.data.dataset import Dataset, Sample
from biasvar.fitting.engines.base import Engine, Fit, OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.shortcuts.base import NeedsRefit, Shortcut
from biasvar.fitting.engines.shortcuts.linear_path import require_float_matrix
from biasvar.fitting.engines.shortcuts.logistic_solver import NewtonSolver, compute_probabilities
from biasvar.fitting.engines.shortcuts.supported_parameters import (
    SupportedParameters,
    accept_any,
    accept_values,
    is_boolean,
    is_count,
    is_grid_supported,
    is_positive,
)
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.utils.arrays import Floats, Ints, Table

# With more coefficients, factorizing the Hessian costs more than it saves.
MAX_COEFFICIENT_COUNT = 800
# L-BFGS needs fewer iterations than `base + factor * sqrt(condition number)`.
LBFGS_BASE_ITERATIONS = 15
LBFGS_ITERATIONS_PER_SQRT_CONDITION = 4
# A solver may stop anywhere within `tol`. If that leaves more uncertainty than this in the logits,
# a refit may differ from the optimum found here.
MAX_LOGIT_UNCERTAINTY = 0.02
MAY_NOT_CONVERGE = "penalties at which the solver may not converge"
_PARAMETERS: SupportedParameters = {
    "solver": accept_values("auto", "lbfgs", "newton-cg", "newton-cholesky"),
    "class_weight": accept_values(None, "balanced"),
    "l1_ratio": accept_values(0),
    "dual": accept_values(False, "deprecated"),
    "tol": is_positive,
    "max_iter": is_count,
    "warm_start": is_boolean,
    **accept_any("random_state", "verbose"),
}


def find_engine(
    grid: EstimatorGrid, output_spec: OutputSpec, data: Dataset | None
) -> Engine | None:
    # The varied penalty is `alpha` or its deprecated inverse `C`. The other must keep its default.
    supported = {"LogisticRegression": {**_PARAMETERS, grid.parameter or "": is_positive}}
    if len(grid) < 2 or not is_grid_supported(grid, supported, ("alpha", "C")):
        return None
    if data is not None and not (
        data.is_dense_float64 and count_columns(data.X) < MAX_COEFFICIENT_COUNT
    ):
        return None
    return LogisticPath(grid, output_spec, "each penalty is warm-started from the previous one")


class LogisticPath(Shortcut):
    name = "logistic path"
    supports_weights = True
    releases_gil = True

    @cached_property
    def _alphas(self) -> Floats:
        values = np.array(self.grid.values, dtype=float)
        return values if self.grid.parameter == "alpha" else 1 / values

    def fit_shared(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        x = require_float_matrix(sample.X)
        train_classes, y = np.unique(sample.y, return_inverse=True)
        if len(train_classes) < 2:
            raise NeedsRefit("a single class")
        if x.shape[1] * (len(train_classes) - 1) > MAX_COEFFICIENT_COUNT:
            raise NeedsRefit("too many coefficients")
        coefficients, conditions = self._solve_path(x, y, self._compute_weights(sample, y))
        fit = Fit(partial(self._predict, coefficients, train_classes))
        if refit_indices := self._find_unconverged(conditions, sample, seed, log):
            return self.refit_candidates(fit, refit_indices, MAY_NOT_CONVERGE, sample, seed, log)
        return fit

    def _compute_weights(self, sample: Sample, y: Ints) -> Floats:
        if not self.get_factory(0).model.class_weight:
            return np.ones(len(y)) if sample.weights is None else sample.weights
        if sample.weights is not None:
            raise NeedsRefit("both class_weight and sample_weight")
        return np.asarray(compute_sample_weight("balanced", y))

    def _solve_path(self, x: Floats, y: Ints, weights: Floats) -> tuple[Floats, Floats]:
        """Return each candidate's coefficients, and the condition number of its Hessian.

        The condition number is infinite where the optimum was not reached or is poorly determined.
        """
        solver = NewtonSolver(x, y, weights, self.get_factory(0).model.tol)
        coefficients = np.zeros((len(self.grid), *solver.coefficients.shape))
        conditions = np.full(len(self.grid), np.inf)
        for index in np.argsort(-self._alphas):
            penalty = self._alphas[index] / weights.sum()
            has_converged = solver.solve(penalty)
            coefficients[index] = solver.coefficients
            if has_converged and solver.estimate_uncertainty(penalty) <= MAX_LOGIT_UNCERTAINTY:
                conditions[index] = solver.estimate_condition_number(penalty)
        return coefficients, conditions

    def _predict(self, coefficients: Floats, train_classes: Ints, X: Table) -> Floats:
        x = require_float_matrix(X)
        scores = coefficients[..., 1:].reshape(-1, x.shape[1]) @ x.T
        scores = scores.reshape(*coefficients.shape[:2], -1)
        scores += coefficients[..., :1]
        probabilities = compute_probabilities(scores)
        # With the class as the first axis, each class's probabilities are contiguous in memory.
        by_class = np.zeros((*self.output_spec.shape, len(coefficients), len(x)))
        by_class[train_classes[-probabilities.shape[1] :]] = probabilities.swapaxes(0, 1)
        if len(train_classes) == 2:
            first_class: Floats = by_class[int(train_classes[0])]
            np.subtract(1, probabilities[:, 0], out=first_class)
        predictions = np.moveaxis(by_class, 0, -1)
        if self.output_spec.probabilities:
            return predictions
        return self.output_spec.to_votes(predictions)

    def _find_unconverged(
        self, conditions: Floats, sample: Sample, seed: int, log: BlockLog
    ) -> list[int]:
        """Return the candidates whose own solver may stop short of the optimum found here."""
        max_iter = self.get_factory(0).model.max_iter
        is_solved = np.isfinite(conditions)
        extra_iterations = LBFGS_ITERATIONS_PER_SQRT_CONDITION * np.sqrt(conditions)
        may_hit_limit = is_solved & (LBFGS_BASE_ITERATIONS + extra_iterations >= max_iter)
        if may_hit_limit.any():
            # The weakest penalty converges slowest, so one refit can clear all of them.
            slowest_index = int(np.where(may_hit_limit, self._alphas, np.inf).argmin())
            model = self.get_factory(slowest_index).fit(sample, self.output_spec, seed, log)
            if model.n_iter_.max() < max_iter:
                may_hit_limit[:] = False
        return list(np.flatnonzero(may_hit_limit | ~is_solved).tolist())
