"""Fitting of one law: a user's function, or a named law in its scaled coordinates."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from biasvar.data.dataset import Sample
from biasvar.models.curves.base import Curve, CurveParameters, compute_sqrt_weights
from biasvar.models.curves.law_function import LawFunction, format_fixed
from biasvar.models.curves.named_laws import NAMED_LAWS, InputScaling
from biasvar.models.curves.solver import (
    Bounds,
    LeastSquaresProblem,
    ModelFunction,
    Solution,
    approximate_jacobian,
)
from biasvar.utils.arrays import Array, Floats
from biasvar.utils.errors import InputError


@dataclass(frozen=True, eq=False)
class LawFit(Curve):
    has_classical_errors = True

    function: LawFunction
    solution: Solution
    bounds: Bounds | None = None

    @property
    def converged(self) -> bool:
        return self.solution.converged

    def _bind(self, x: Floats) -> ModelFunction:
        return self.function.bind(x)

    @np.errstate(all="ignore")
    def predict(self, x: Floats) -> Floats:
        return np.array(self._bind(x)(self.solution.parameters))

    @np.errstate(all="ignore")
    def compute_jacobian(self, x: Floats) -> Floats:
        return approximate_jacobian(self._bind(x), self.solution.parameters, self.solution.scales)

    def get_parameters(self, columns: list[str]) -> CurveParameters:
        function = self.function
        names = function.all_names
        values = dict(zip(function.free_names, self.solution.parameters, strict=True))
        values |= function.fixed
        jacobian = np.eye(len(names))[:, [name not in function.fixed for name in names]]
        return CurveParameters(names, np.array([values[name] for name in names]), jacobian)

    def get_free_values(self) -> Floats:
        parameters = self.get_parameters([])
        return parameters.values[[name not in self.function.fixed for name in parameters.names]]

    @np.errstate(all="ignore")
    def compute_loss(self, sample: Sample) -> float:
        """Return the weighted residual sum of squares, or infinity if it is undefined."""
        residuals = (sample.y - self.predict(sample.X)) * compute_sqrt_weights(sample)
        return float(np.fmin(residuals @ residuals, np.inf))

    @np.errstate(all="ignore")
    def compute_sensitivities(self, x: Floats) -> Floats:
        """Return the largest change in the curve per relative change in each free parameter."""
        values = self.get_free_values()
        changes = (
            approximate_jacobian(self.function.bind(x), values, np.abs(values)) * values[:, None]
        )
        return np.asarray(np.abs(np.nan_to_num(changes)).max(axis=1))

    def is_at_bound(self) -> Array:
        values = self.solution.parameters
        if self.bounds is None:
            return np.zeros(len(values), bool)
        distance = np.minimum(values - self.bounds.low, self.bounds.high - values)
        return np.asarray(distance <= 1e-7 * self.solution.scales)

    @np.errstate(all="ignore")
    def find_unidentified(self, sample: Sample, standard_errors: Floats) -> Array:
        """Return a mask of the free parameters that the data do not determine.

        A parameter is unidentified if its standard error exceeds it, and a change of one standard
        error moves the curve non-linearly or by more than the range of y. So 0 ± 0.001 is not.
        """
        values = self.get_free_values()
        evaluate = self.function.bind(sample.X)
        tolerance = 1e-9 * np.abs(sample.y).max()
        fitted = evaluate(values)
        y_range = np.ptp(sample.y) + tolerance
        changes_curve = ~(standard_errors <= np.abs(values))
        changes_shape = changes_curve.copy()
        for index in np.flatnonzero(changes_curve & np.isfinite(standard_errors)):
            step = standard_errors[index] * np.eye(len(values))[index]
            up, down = evaluate(values + step) - fitted, evaluate(values - step) - fitted
            change = (up - down) / 2
            change_rms = np.sqrt(np.mean(change**2))
            is_linear = np.sqrt(np.mean((up + down) ** 2)) <= change_rms + tolerance
            changes_curve[index] = not (is_linear and change_rms <= y_range)
            changes_shape[index] = not (is_linear and change.std() <= y_range)
        # If the parameters are additive, a vertical shift only indicates that x is far from 0.
        interaction = evaluate(values + standard_errors) - fitted
        interaction -= sum(evaluate(values + step) - fitted for step in np.diag(standard_errors))
        is_additive = np.abs(interaction).max() <= 0.01 * y_range
        return np.asarray(changes_curve & (changes_shape.any() or not is_additive))


@dataclass(frozen=True, eq=False, kw_only=True)
class NamedLawFit(LawFit):
    name: str
    scaling: InputScaling

    def _bind(self, x: Floats) -> ModelFunction:
        return partial(
            NAMED_LAWS[self.name].evaluate, self.scaling.transform(x[:, 0]), self.scaling.span
        )

    @np.errstate(all="ignore")
    def get_parameters(self, columns: list[str]) -> CurveParameters:
        def to_parameters(coordinates: Floats) -> Floats:
            return np.array(NAMED_LAWS[self.name].to_parameters(self.scaling, *coordinates))

        solution_values, scales = self.solution.parameters, self.solution.scales
        return CurveParameters(
            self.function.names,
            to_parameters(solution_values),
            approximate_jacobian(to_parameters, solution_values, scales).T,
        )


@np.errstate(all="ignore")
def fit_function(
    function: LawFunction, start: Floats, bounds: Bounds | None, sample: Sample
) -> LawFit:
    function = function.infer_input_layout(sample.X, start)
    problem = LeastSquaresProblem(
        function.bind(sample.X), sample.y, compute_sqrt_weights(sample), bounds
    )
    if not np.isfinite(problem.compute_residuals(start)).all():
        remedy = f"Check {format_fixed(function.fixed)}, or give" if function.fixed else "Give"
        raise InputError(
            f"The law gives NaN or infinity at its starting values. {remedy} a p0 at which it is "
            "defined for every x."
        )
    scales = np.where(start == 0, 1.0, np.abs(start))
    return LawFit(function, problem.solve(start, scales, retry=True), bounds)


@np.errstate(all="ignore")
def fit_named_law(name: str, names: tuple[str, ...], sample: Sample) -> list[NamedLawFit]:
    """Return a fit from each of the law's grids."""
    law = NAMED_LAWS[name]
    sqrt_weights = compute_sqrt_weights(sample)
    scaling = InputScaling.from_data(sample.X[:, 0], law.is_log)
    t = scaling.transform(sample.X[:, 0])
    problem = LeastSquaresProblem(partial(law.evaluate, t, scaling.span), sample.y, sqrt_weights)
    fits = []
    for grid in law.grids:
        start = law.find_start(grid, t, scaling.span, sample.y, sqrt_weights**2)
        scales = np.ones(len(start))
        scales[: 1 + law.has_offset] = abs(start[0]) or 1.0
        solution = problem.solve(start, scales, retry=False)
        f, formula = law.forms[-1 if solution.parameters[0] < 0 else 0]
        function = LawFunction(f, names, formula, scaling.x_offset * law.is_shifted)
        fits.append(NamedLawFit(function, solution, name=name, scaling=scaling))
    return fits
