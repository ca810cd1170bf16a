"""The error analysis of a candidate, with the auxiliary predictions that its subset fits give."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import take_rows
from biasvar.data.splitters.subset_splitter import FOLD_LEVEL, QUARTER_LEVEL
from biasvar.diagnostics.error_analysis.analysis import ErrorAnalysis, analyze_errors
from biasvar.diagnostics.error_analysis.binning import TableBinner
from biasvar.diagnostics.error_analysis.row_errors import AuxiliaryPredictions
from biasvar.evaluation.decomposition import extrapolation
from biasvar.evaluation.decomposition.shared_fits import SharedFits
from biasvar.fitting.jobs.subset_accumulator import SubsetScores
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.intervals import ErrorComponents


def analyze_candidate_errors(
    fits: SharedFits,
    label: str,
    components: ErrorComponents,
    columns: Sequence[ColumnProfile] | None,
    search_patterns: bool,
    drifting_features: Collection[str] = (),
    row_count: int | None = None,
) -> ErrorAnalysis:
    """Analyze the out-of-fold errors of the candidate `label`.

    `columns` is None if X holds pairwise distances or kernel values, which are not features. With
    `row_count`, only a random sample of that many tested rows is analyzed.
    """
    # Drift that the reference ensemble does not follow would be counted as noise.
    fits = fits.with_drift_ensemble()
    predictions = _add_variances(fits.scores[label], fits.loss)
    rows = np.unique(predictions.row_indices)
    if row_count is not None and row_count < len(rows):
        rows = np.sort(np.random.default_rng(0).choice(rows, row_count, replace=False))
        predictions = predictions.take(np.isin(predictions.row_indices, rows))
    features = []
    if columns is not None:
        X = take_rows(fits.data.X, rows)
        features = TableBinner(columns).fit_transform(X)
    ensemble = fits.reference_ensemble
    return analyze_errors(
        features,
        predictions,
        fits.loss,
        auxiliary=_collect_auxiliary_predictions(fits, label),
        # A noise that the user gave is not measured, so a segment may well have more.
        overall=None if fits.noise_source == "given" else components,
        rivals=_generate_rivals(fits, label),
        is_time_series=fits.data.time is not None,
        has_unused_features=bool(ensemble and ensemble.find_unread_columns()),
        search_patterns=search_patterns,
        drifting_features=drifting_features,
    )


def _add_variances(scores: SubsetScores, loss: Loss) -> PredictionSet:
    """Return the predictions of `scores`, with row variances for the training size of a fold."""
    variance = extrapolation.estimate_at_level(scores, FOLD_LEVEL, loss).variance.value
    return scores.out_of_fold.estimate_row_variances(max(variance, 0.0))


def _collect_auxiliary_predictions(fits: SharedFits, label: str) -> AuxiliaryPredictions:
    loss = fits.loss
    all_fits = np.concatenate(fits.get_subset_predictions(label).subset_levels)[:, 0]
    mean_link = np.nanmean(loss.apply_link(loss.prepare(all_fits)), axis=0)
    predictions = fits.scores[label].out_of_fold.get_predictions()
    central = predictions.with_response(loss.apply_inverse_link(mean_link))
    auxiliary = AuxiliaryPredictions(central=central)
    ensemble = fits.reference_ensemble
    if ensemble is None or not ensemble.blend_scores.is_finite:
        return auxiliary
    blend = _add_variances(ensemble.blend_scores, loss)
    if len(ensemble.blend.subset_levels) <= QUARTER_LEVEL:
        return replace(auxiliary, reference=blend)
    quarter_fits = ensemble.blend.subset_levels[QUARTER_LEVEL][:, 0]
    on_quarter = PredictionSet.concatenate([blend.with_response(fit) for fit in quarter_fits])
    return replace(auxiliary, reference=blend, reference_on_quarter=on_quarter)


def _generate_rivals(fits: SharedFits, label: str) -> Iterator[PredictionSet]:
    """Yield the other models' predictions, except the constant's, which are right by chance."""
    named_scores = list(fits.scores.items())
    if fits.reference_ensemble:
        named_scores += fits.reference_ensemble.scores.items()
    for name, scores in named_scores:
        if name != "baseline" and scores is not fits.scores[label] and scores.is_finite:
            yield scores.out_of_fold.get_predictions()
