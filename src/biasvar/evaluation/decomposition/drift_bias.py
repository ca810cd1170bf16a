"""The part of a candidate's error that is due to drift, and the note that describes it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.evaluation.decomposition.component_estimator import ComponentEstimator
from biasvar.evaluation.decomposition.shared_fits import SharedFits
from biasvar.evaluation.noise.drift import Drift, DriftTerm
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.metrics.stats.intervals import Z_95, Estimate
from biasvar.metrics.stats.stationarity import estimate_correlation_length
from biasvar.results.formatting import format_number
from biasvar.utils.arrays import Floats, Ints
from biasvar.utils.errors import Note, format_list

# A candidate lags behind the drift if that accounts for at least this fraction of its error.
MIN_DRIFT_FRACTION = 0.03
# Each fold's test rows are divided into this many periods, if they have enough rows for each term.
PERIODS_PER_FOLD = 2
MIN_ROWS_PER_TERM = 10
# If a feature encodes the time, the mean F ratio of the periods must exceed this.
MIN_F_RATIO = 3.0
# Detrending shortens the measured correlation length, more so when that is long for the series.
DETRENDING_ALLOWANCE = 250
MAX_DESCRIBED_TERMS = 2
# Checked by benchmarks/accuracy/drift.py. They widen the drift's interval for the sampling error
# of the fits, and for a drift that is not constant within a period.
DRIFT_ERROR_FACTOR, APPROXIMATION_ERROR = 1.5, 0.1


class _PeriodSums(NamedTuple):
    """Weighted sums of squared residuals. The arrays have one element for each fold."""

    folds: Ints
    explained: Floats
    null_expectation: Floats
    total: float
    term_count: int


def estimate_drift_fractions(fits: SharedFits, estimator: ComponentEstimator) -> dict[str, float]:
    """Estimate the fraction of the error due to drift, for each candidate that lags behind it."""
    if (drift := fits.drift) is None:
        return {}
    fractions = {}
    for label, scores in fits.scores.items():
        error, bias_sq, variance, _ = estimator.components[label]
        if bias_sq.value < MIN_DRIFT_FRACTION * error.value:  # drift is reported as part of bias²
            continue
        max_drift_error = bias_sq.high
        if drift.has_time_feature:
            # An extrapolation in time can miss a whole period by its variance alone.
            is_unstable = estimator.at_full_size[label].unstable
            max_drift_error = error.value - variance.high if is_unstable else bias_sq.value
        sums = _fit_periods(drift, fits.data, scores.out_of_fold)
        fraction = _compute_explained_fraction(drift, sums)
        fractions[label] = min(fraction, max_drift_error / (error.value or 1.0))
    return {label: value for label, value in fractions.items() if value >= MIN_DRIFT_FRACTION}


def estimate_drift_error(fits: SharedFits, label: str, fraction: float, error: float) -> Estimate:
    """Return `fraction` of the candidate's `error`, with a confidence interval.

    If no drift was detected, the upper bound is for one in the level.
    """
    drift = fits.drift or _build_level_drift(fits.data, fits.scores[label].out_of_fold)
    sums = _fit_periods(drift, fits.data, fits.scores[label].out_of_fold)
    explained, null = sums.explained.sum() / sums.total, sums.null_expectation.sum() / sums.total
    # The root of a non-central chi-squared variable has about the noise's standard deviation.
    half_width = Z_95 * DRIFT_ERROR_FACTOR * math.sqrt(null / max(sums.term_count, 1))
    low = max(math.sqrt(explained) - half_width, 0.0) ** 2 - null
    high = (math.sqrt(explained) + half_width) ** 2 - null
    bounds = (
        min(max(low * (1 - APPROXIMATION_ERROR), 0.0), fraction),
        high * (1 + APPROXIMATION_ERROR),
    )
    return Estimate(fraction * error, bounds[0] * error, max(bounds[1], fraction) * error)


def _build_level_drift(data: Dataset, out_of_fold: OutOfFoldLosses) -> Drift:
    assert data.time is not None
    order = np.argsort(data.time[out_of_fold.row_indices], stable=True)
    residuals = out_of_fold.get_predictions().residuals[order, -1]
    length = estimate_correlation_length(residuals)
    level = DriftTerm(0.0, None, None, np.zeros(0), np.ones(len(order)))
    return Drift([level], out_of_fold.row_indices[order], length, round(length), False)


def _fit_periods(drift: Drift, data: Dataset, out_of_fold: OutOfFoldLosses) -> _PeriodSums:
    """Regress the residuals on the drifting terms within each period."""
    predictions = out_of_fold.get_predictions()
    assert predictions.fold_ids is not None
    rows, positions, tests = np.intersect1d(
        drift.rows, out_of_fold.row_indices, return_indices=True
    )
    by_time = np.argsort(positions)
    rows, positions, tests = rows[by_time], positions[by_time], tests[by_time]
    residuals = predictions.residuals[tests]
    regressors = {term.feature_name: term.regressor[positions] for term in drift.terms}
    sqrt_weights = np.ones(len(rows)) if data.weights is None else np.sqrt(data.weights[rows])
    design = np.column_stack([*regressors.values()]) * sqrt_weights[:, None]
    residuals = residuals * sqrt_weights[:, None]

    folds = np.unique(predictions.fold_ids[tests])
    masks = (predictions.fold_ids[tests] == fold for fold in folds)
    sums = [_compute_sums_of_squares(design[mask], residuals[mask]) for mask in masks]
    explained, null_expectation, term_counts = np.reshape(sums, (-1, 3)).T
    null_expectation = null_expectation * drift.correlation_length
    total = float(np.sum(residuals**2)) or 1.0
    return _PeriodSums(folds, explained, null_expectation, total, int(term_counts.sum()))


def _compute_explained_fraction(drift: Drift, sums: _PeriodSums) -> float:
    """Compute the fraction of squared residuals that refitting the drift by period removes."""
    folds, explained, null_expectation, total, _ = sums
    if drift.has_time_feature:
        # Even a model that follows a trend has extrapolation error, more so after a short history.
        leverages = 1 / (folds + 1) + 3 * (folds + 2) ** 2 / (folds + 1) ** 3
        expected = null_expectation * (1 + leverages / PERIODS_PER_FOLD)
        ratios = np.divide(explained, expected, np.zeros(len(folds)), where=expected > 0)
        allowance = 1 + DETRENDING_ALLOWANCE * (drift.correlation_length - 1) / len(drift.rows)
        if ratios.sum() <= MIN_F_RATIO * allowance * len(folds):
            return 0.0
    return float(max(np.sum(explained - null_expectation), 0.0) / total)


def _compute_sums_of_squares(design: Floats, residuals: Floats) -> tuple[float, float, int]:
    """Compute the sum of squares explained in a fold's periods, its null expectation and rank."""
    period_count = min(len(design) // (MIN_ROWS_PER_TERM * design.shape[1]), PERIODS_PER_FOLD)
    explained, term_count = 0.0, 0
    for period in np.array_split(np.arange(len(design)), max(period_count, 1)):
        coefficients, _, rank, _ = np.linalg.lstsq(design[period], residuals[period])
        explained += float(np.sum((design[period] @ coefficients) ** 2))
        term_count += int(rank)
    unexplained = float(np.sum(residuals**2)) - explained
    return explained, unexplained * term_count / max(len(design) - term_count, 1), term_count


def build_drift_note(
    drift: Drift, fractions: Mapping[str, float], data: Dataset, target: str
) -> Note:
    """Describe the drift. The keys of `fractions` are the candidates that lag behind it."""
    changes = [_describe_term(term, data, target) for term in drift.terms[:MAX_DESCRIBED_TERMS]]
    message = (
        f"Drift: {'; '.join(changes)}. Fits to earlier rows lag behind it, which counts as bias² "
        f"for {format_list(fractions)}. A longer history would not remove it."
    )
    return Note("drift", message)


def _describe_term(term: DriftTerm, data: Dataset, target: str) -> str:
    subject = target
    if term.class_index is not None and data.labels is not None:
        subject = f"class {data.labels[term.class_index]}"
    direction, points = _summarize_path(term.path)
    if term.feature_name is not None:
        return f"the slope of {subject} on {term.feature_name} {direction} over time"
    if term.class_index is None:
        size = format_number(float(np.ptp(points)), 2)
        return f"the level of {subject} {direction} over time, by about {size} at equal features"
    rates = " to ".join(f"{rate:.0%}" for rate in points.clip(0, 1))
    return f"the base rate of {subject} {direction} over time, from about {rates}"


def _summarize_path(path: Floats) -> tuple[str, Floats]:
    """Return the direction in words, and the values at the start, any turning point and the end."""
    change = path[-1] - path[0]
    if abs(change) >= np.ptp(path) / 2:
        return "rises" if change > 0 else "falls", path[[0, -1]]
    if path.max() - path[0] > path[0] - path.min():
        return "rises and then falls", path[[0, int(path.argmax()), -1]]
    return "falls and then rises", path[[0, int(path.argmin()), -1]]
