"""The decomposition of a small design's error from its replicates.

The components are those of a new observation at the design's levels of x. The noise is the pure
error, the variance is that noise propagated through the fit, and bias² is the lack of fit.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from biasvar.evaluation.cross_validation import CrossValidationResults
from biasvar.evaluation.curve_sizes import FORECAST_FACTORS
from biasvar.evaluation.decomposition.base import TableDecomposition
from biasvar.evaluation.decomposition.small_design import SmallDesign
from biasvar.evaluation.full_fits import FullFits
from biasvar.evaluation.prediction_store import PredictionStore
from biasvar.evaluation.result_rows import build_components_row
from biasvar.evaluation.scoring.metric_set import NO_METRICS, MetricSet
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.metrics.stats.intervals import ErrorComponents, Estimate
from biasvar.metrics.stats.one_standard_error import Choice
from biasvar.results.decomposition_record import DecompositionRecord
from biasvar.results.rows import ComponentsRow, Forecast, LearningCurveRow, ValidationRow
from biasvar.utils.arrays import Floats
from biasvar.utils.errors import Note

_INTERVAL_SUFFIXES = ("", "_low", "_high")


class _LevelStatistics(NamedTuple):
    bias_sq: Estimate
    # At each level: the variance of the fitted value, over that of the level's mean.
    variance_factors: Floats


@dataclass(frozen=True, eq=False)
class DesignDecomposition(TableDecomposition):
    design: SmallDesign
    # Cross-validation over the levels selects a candidate and gives out-of-fold predictions.
    validation: CrossValidationResults

    @classmethod
    def compute(
        cls,
        comparison: TableComparison,
        design: SmallDesign,
        stage: str,
        metrics: MetricSet = NO_METRICS,
    ) -> DesignDecomposition:
        validation = CrossValidationResults.compute(comparison, None, stage, metrics=metrics)
        return cls(comparison, design, validation)

    @property
    def full_fits(self) -> FullFits:
        return self.validation.full_fits

    @cached_property
    def components(self) -> dict[str, ErrorComponents]:
        best = self._level_statistics[self.select_best().best]
        return {
            label: self._combine_components(
                statistics.bias_sq, self._estimate_variance(statistics, best)
            )
            for label, statistics in self._level_statistics.items()
        }

    def select_best(self) -> Choice:
        return self.validation.select_best()

    def compute_error_fraction(self, label: str, component: Estimate) -> Estimate:
        """Compute `component` over the error, with the other components at their estimates."""
        remainder = max(self.components[label].error.value - component.value, 1e-300)
        return Estimate(*(value / (value + remainder) for value in component))

    def forecast(self, label: str) -> Iterator[Forecast]:
        variance_fraction = self.compute_error_fraction(label, self.components[label].variance)
        for factor in FORECAST_FACTORS:
            ratio, high, low = (1 - value * (1 - 1 / factor) for value in variance_fraction)
            error = self._scale_replicates(label, factor).error
            yield Forecast(label, factor, ratio, low, high, factor * self.design.row_count, *error)

    def build_curve(self, label: str) -> Iterator[LearningCurveRow]:
        """Yield the components with fewer replicates, down to one at each level."""
        min_factor = self.design.replicates.n_levels / self.design.row_count
        factors = sorted({max(factor, min_factor) for factor in (0.25, 0.5, 1.0)})
        return (self._build_row(label, factor).to_learning_curve_row(None) for factor in factors)

    def build_predictions(self) -> PredictionStore:
        replicates, variances = self.design.replicates, {}
        for label, (_, variance_factors) in self._level_statistics.items():
            by_row = (variance_factors / replicates.level_weights)[replicates.replicate_ids]
            total = variance_factors.sum() or 1.0
            variances[label] = by_row * len(by_row) * self.components[label].variance.value / total
        return replace(self.validation.predictions, variances=variances)

    def build_record(self, entry_point: str) -> DecompositionRecord:
        record = self.validation.build_record(entry_point)
        is_known = self.design.is_noise_known
        lowest = min(self.components, key=lambda label: self.components[label].error.value)
        notes = [note for note in record.notes if note.code != "splitting"]
        return DecompositionRecord(
            loss=record.loss,
            rows=tuple(self._convert_row(row, record.run.metrics or ()) for row in record.rows),
            notes=(*notes, _build_method_note(self.design)),
            run=replace(record.run, splitting=f"{self.design.replicates.n_levels} levels of x"),
            baseline=record.baseline,
            noise_source="given" if is_known else "repeats",
            lack_of_fit=None if is_known else self.full_fits.compute_lack_of_fit(lowest),
        )

    @cached_property
    def _level_statistics(self) -> dict[str, _LevelStatistics]:
        return {
            label: _compute_level_statistics(self.design, self.full_fits, label)
            for label in self.validation.scores
        }

    def _estimate_variance(self, candidate: _LevelStatistics, best: _LevelStatistics) -> Estimate:
        factor = candidate.variance_factors.sum() / self.design.row_count
        best_factor = best.variance_factors.sum() / self.design.row_count
        variance = Estimate(*(factor * value for value in self.design.noise_estimate))
        if factor > 1.01 * best_factor and best.bias_sq.low > 0:
            # A more flexible curve that fits better here, but not out-of-fold, is overfitting.
            overfit = max(best.bias_sq.value - candidate.bias_sq.value, 0.0)
            return variance.add(Estimate(overfit, 0.0, max(overfit, best.bias_sq.high)))
        return variance

    def _combine_components(self, bias_sq: Estimate, variance: Estimate) -> ErrorComponents:
        noise = self.design.noise_estimate
        # The variance is a multiple of the noise, so their interval bounds add linearly.
        variance_plus_noise = Estimate(*(a + b for a, b in zip(variance, noise, strict=True)))
        return ErrorComponents(variance_plus_noise.add(bias_sq), bias_sq, variance, noise)

    def _scale_replicates(self, label: str, factor: float) -> ErrorComponents:
        """Return the components with `factor` times the replicates at each level."""
        components = self.components[label]
        variance = Estimate(*(value / factor for value in components.variance))
        return self._combine_components(components.bias_sq, variance)

    def _build_row(self, label: str, factor: float = 1.0) -> ComponentsRow:
        return build_components_row(
            self.comparison.candidates[label],
            factor * self.design.row_count,
            self._scale_replicates(label, factor),
        )

    def _convert_row(self, row: ValidationRow, metric_names: tuple[str, ...]) -> ComponentsRow:
        """Return the components of the candidate in `row`, with its metrics and p-value."""
        keys = [name + suffix for name in metric_names for suffix in _INTERVAL_SUFFIXES]
        values = {key: row.get(key) for key in (*keys, "lack_of_fit_p")}
        return self._build_row(row.model).with_values(**values)


def _compute_level_statistics(
    design: SmallDesign, full_fits: FullFits, label: str
) -> _LevelStatistics:
    replicates = design.replicates
    smoother = _compute_smoother_matrix(design, full_fits, label)
    if (coef_count := full_fits.count_coefficients(label)) is None:
        df = float(np.square(np.eye(replicates.n_levels) - smoother).sum())
    else:
        # The classical F test counts every parameter, even one that the data do not identify.
        df = replicates.n_levels - coef_count
    residuals = full_fits.data.y - full_fits.get_fitted_values(label)
    bias_sq = design.estimate_bias_sq(replicates.compute_lack_of_fit_ss(residuals), df)
    return _LevelStatistics(bias_sq, np.square(smoother).sum(axis=0))


def _compute_smoother_matrix(design: SmallDesign, full_fits: FullFits, label: str) -> Floats:
    """Compute the derivative of each level's fitted value by each level's mean.

    Both are in standard errors of the level means. A curve has it from its Jacobian; any other
    model is refitted with one level perturbed at a time.
    """
    replicates, data = design.replicates, full_fits.data
    sqrt_weights = np.sqrt(replicates.level_weights)
    if full_fits.is_curve(label):
        fit = full_fits.get_curve_fit(label)
        first_rows = np.unique(replicates.replicate_ids, return_index=True)[1]
        jacobian = fit.curve.compute_jacobian(data.numeric.X[first_rows])
        basis = fit.directions.T @ jacobian * sqrt_weights
        return np.asarray(basis.T @ basis)
    noise_std = math.sqrt(design.noise or data.y.var() or 1)
    fitted_values = full_fits.get_fitted_values(label)
    changes = []
    for level, sqrt_weight in enumerate(sqrt_weights):
        perturbed = data.y + noise_std / sqrt_weight * (replicates.replicate_ids == level)
        change = full_fits.refit_with_target(label, perturbed) - fitted_values
        changes.append(replicates.compute_level_means(change))
    return np.asarray(np.array(changes) * sqrt_weights / noise_std)


def _build_method_note(design: SmallDesign) -> Note:
    noise = "as given" if design.is_noise_known else "the pure error of the replicates"
    message = (
        f"The components are those of a new observation at these {design.replicates.n_levels} "
        f"levels of x. The noise is {noise}, and bias² is the lack of fit."
    )
    return Note("noise_given" if design.is_noise_known else "noise_repeats", message)
