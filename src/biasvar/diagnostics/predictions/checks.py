"""Warnings that the predictions, or the gain from correcting them, may not be what they seem."""

import math
from collections.abc import Iterator

import numpy as np

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.dataset import Dataset
from biasvar.diagnostics.data_quality.leakage import build_leakage_note, find_leaking_features
from biasvar.diagnostics.data_quality.row_dependence import find_dependence_columns
from biasvar.diagnostics.predictions.scoring import estimate_gain
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.metrics.stats.moments import estimate_mean
from biasvar.results.formatting import format_percent
from biasvar.utils.arrays import Floats
from biasvar.utils.errors import Note, format_list
from biasvar.utils.option_syntax import format_flag

# Tuned on the tuning tables of benchmarks/populations/predictions.py. Predictions look in-sample if
# they remove this fraction of the reference's error, with this `compute_lead_correlation`;
MIN_PARTIAL_GAIN, MIN_LEAD_CORRELATION = 0.3, 0.2
# or this fraction, with a loss in most rows below the second times the reference's error.
MIN_EXACT_GAIN, MAX_EXACT_LOSS = 0.8, 1e-6
# Predictions are related to the target if the z-score of their covariance is above the first. Below
# the second, they are inversely related.
MIN_RELATED_SCORE, MAX_INVERSE_SCORE = 2.0, -3.0
# Unrelated predictions are suspicious only if the reference has this gain over a constant.
MIN_REFERENCE_GAIN = 0.05
WINSORIZE_QUANTILE = 0.9


def check_in_sample(given: PredictionSet, reference: PredictionSet, loss: Loss) -> Iterator[Note]:
    """Warn if the model seems to have been trained on these rows.

    `reference` holds cross-validated predictions from the features alone. A model of more rows can
    be far better than it too. But only one that has seen the targets reproduces them, or moves part
    of the way from the reference to each, so that its residuals have the sign of that move.
    """
    if (gain := estimate_gain(given, reference, loss)).low <= 0 or gain.value < MIN_PARTIAL_GAIN:
        return
    max_exact_loss = MAX_EXACT_LOSS * reference.compute_losses(loss).mean()
    if gain.value >= MIN_EXACT_GAIN and np.median(given.compute_losses(loss)) <= max_exact_loss:
        evidence = "they reproduce most targets exactly"
    elif compute_lead_correlation(given, reference) >= MIN_LEAD_CORRELATION:
        evidence = "they follow what looks like noise in each target"
    else:
        return
    message = (
        f"These predictions look in-sample: their error is {format_percent(gain.value)} lower than "
        f"that of a model cross-validated on the same rows, and {evidence}. If the model was "
        "trained on these rows, every figure here is too optimistic. Rarely, a model with far more "
        "rows or other features gives this warning too."
    )
    yield Note("in_sample", message)


def compute_lead_correlation(given: PredictionSet, reference: PredictionSet) -> float:
    """Return the correlation of the residuals with the predictions' difference from `reference`."""
    residuals = _winsorize_centered(given.residuals)
    leads = _winsorize_centered(reference.residuals - given.residuals)
    scale = float(np.linalg.norm(residuals) * np.linalg.norm(leads))
    return float((residuals * leads).sum()) / scale if scale else 0.0


def _winsorize_centered(values: Floats) -> Floats:
    values = values - np.median(values, axis=0)
    limit = np.quantile(np.abs(values), WINSORIZE_QUANTILE) or np.inf
    values = values.clip(-limit, limit)
    return np.asarray(values - values.mean(axis=0))


def check_alignment(given: PredictionSet, reference: PredictionSet, loss: Loss) -> Iterator[Note]:
    """Warn if predictions that vary do not follow the targets, although the features do."""
    response = given.response.reshape(len(given), -1)
    if not np.ptp(response, axis=0).any():
        return
    targets = response + given.residuals
    products = (_winsorize_centered(response) * _winsorize_centered(targets)).sum(axis=1)
    covariance = estimate_mean(products, given.weights, given.groups)
    score = float(covariance.mean) / (float(covariance.standard_error) or math.inf)
    if score > MIN_RELATED_SCORE:
        return
    mean = np.average(targets, axis=0, weights=given.weights)
    constant = given.with_response(
        np.broadcast_to(mean, targets.shape).reshape(given.response.shape)
    )
    if score < MAX_INVERSE_SCORE:
        finding = "fall where the target rises"
    elif estimate_gain(reference, constant, loss).low > MIN_REFERENCE_GAIN:
        finding = "are unrelated to the target, although the features predict it"
    else:
        return
    cause = "be in another row order"
    if given.labels is not None:
        cause = f"belong to other classes, or {cause}"
    yield Note("misaligned", f"These predictions {finding}. They may {cause}.")


def check_features(
    data: Dataset, columns: tuple[ColumnProfile, ...], target_name: str
) -> Iterator[Note]:
    """Warn of features with which a correction would do better here than on new rows."""
    if not columns:
        return
    if leaking := find_leaking_features(data, columns):
        yield build_leakage_note(leaking, target_name, has_rerun=False)
    groups, times = find_dependence_columns(data, columns)
    if groups:
        message = (
            f"Likely groups: rows share values of {format_list(groups)}. If the model must serve "
            "new ones, the intervals here are too narrow and a correction's gain too high: use "
            f"{format_flag('groups', groups[0])} (groups=)."
        )
        yield Note("likely_groups", message)
    if times:
        message = (
            f"Time order: {format_list(times)} dates the rows. If the model must predict later "
            f"ones, shuffled folds overstate a correction's gain: use "
            f"{format_flag('time', times[0])} (time=)."
        )
        yield Note("time_order", message)
