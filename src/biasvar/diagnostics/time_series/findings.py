"""What a time series adds to the findings: the size of the drift, and the naive forecasts."""

from collections.abc import Sequence

from biasvar.diagnostics.remedies.ranking import RankedRemedy
from biasvar.diagnostics.time_series.naive_forecasts import NaiveForecaster
from biasvar.evaluation.decomposition.drift_bias import estimate_drift_error
from biasvar.evaluation.decomposition.subset_decomposition import SubsetDecomposition
from biasvar.evaluation.final_estimator.input_schema import find_trending_columns
from biasvar.metrics.stats.intervals import Estimate
from biasvar.results.breakdown_records import NaiveForecast


def estimate_drift(
    decomposition: SubsetDecomposition, label: str, remedies: Sequence[RankedRemedy]
) -> Estimate | None:
    """Estimate the part of the candidate's bias² that is due to drift. None without `time`."""
    if not decomposition.is_time_series:
        return None
    error, bias_sq, _, _ = decomposition.components[label]
    fraction = decomposition.drift_fractions.get(label, 0.0)
    drift = estimate_drift_error(decomposition.fits, label, fraction, error.value)
    # A window also removes drift that is neither in the level nor in a slope.
    for entry in remedies:
        remedy = entry.remedy
        if entry.is_improvement and remedy.window and not (remedy.recipe or remedy.is_blend):
            drift = Estimate(
                *map(max, drift, (error.value * gain for gain in entry.gain), strict=True)
            )
    return Estimate(*map(min, drift, (bias_sq.value, bias_sq.value, bias_sq.high), strict=True))


def compare_naive_forecasts(
    decomposition: SubsetDecomposition, label: str
) -> tuple[NaiveForecast, ...] | None:
    if not decomposition.is_time_series:
        return None
    table = decomposition.comparison.original.table.data
    return tuple(NaiveForecaster.from_fits(decomposition.fits, table).compare(label))


def list_drifting_features(decomposition: SubsetDecomposition, label: str) -> tuple[str, ...]:
    """Return the features that encode the time, and those with a slope that the fit lags behind."""
    fits = decomposition.fits
    terms = fits.drift.terms if fits.drift and label in decomposition.drift_fractions else []
    slopes = (term.feature_name for term in terms if term.feature_name)
    return *find_trending_columns(fits.data), *slopes
