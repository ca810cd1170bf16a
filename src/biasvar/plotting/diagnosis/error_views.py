"""The views of an error analysis, and of out-of-fold predictions against the actual values."""

from dataclasses import replace
from functools import partial

import numpy as np

from biasvar.evaluation.agreement import compute_agreement
from biasvar.evaluation.prediction_store import PredictionsMixin
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.plotting.candidates.fitted_curve import build_curve_view
from biasvar.plotting.diagnosis import pattern_plots, prediction_plots
from biasvar.plotting.view import VIEW_HEIGHT, View, compute_list_height, format_view_name
from biasvar.results.base import AnyResult
from biasvar.results.error_patterns import Agreement, BinnedComponents, MissedPattern
from biasvar.results.findings_record import AnyFindings, FindingsRecord
from biasvar.results.prediction_record import PredictionRecord
from biasvar.results.text.discrepancy_text import (
    describe_binned_components,
    describe_matrix_accuracy,
)

BIN_HEIGHT = 0.3


def build_error_views(result: AnyFindings, label: str) -> list[View]:
    """Return the views of where the error lies. Only the best candidate has an error analysis."""
    if label != result.primary_model:
        return build_fit_views(result, label)
    return [
        *_build_segment_views(result),
        *build_fit_views(result, label),
        *(_build_binned_view(result, binned, i) for i, binned in enumerate(result.along or ())),
        *(_build_pattern_view(pattern, i) for i, pattern in enumerate(result.missed or ())),
    ]


def build_fit_views(result: AnyResult, label: str) -> list[View]:
    """Return the views of one candidate's predictions.

    With one feature, "fit" is the curve over the data. With more, "predicted" is named "fit".
    """
    views = [replace(view, model=label) for view in _build_prediction_views(result, label)]
    if curve_view := build_curve_view(result, label):
        return [curve_view, *views]
    return [replace(view, name="fit") if view.name == "predicted" else view for view in views]


def _build_prediction_views(result: AnyResult, label: str) -> list[View]:
    """Use the binned means that a diagnosis saves for its best candidate, or else the rows."""
    store = result.get_prediction_store() if isinstance(result, PredictionsMixin) else None
    if isinstance(result, FindingsRecord) and label == result.primary_model and result.agreement:
        agreement = result.agreement
    elif store:
        agreement = compute_agreement(store.get_predictions(label))
    else:
        return []
    source = "Your predictions" if isinstance(result, PredictionRecord) else "Out-of-fold"
    if agreement.classes:
        accuracy_text = describe_matrix_accuracy(agreement, result, label)
        return _build_classification_views(agreement, label, source, accuracy_text)
    predictions = store.get_predictions(label) if store else None
    return [_build_regression_view(agreement, label, source, result.run.target or "y", predictions)]


def _build_regression_view(
    agreement: Agreement, label: str, source: str, target: str, predictions: PredictionSet | None
) -> View:
    points = None if predictions is None else np.array([predictions.y_pred, predictions.y_true])
    caption = f"{source}. A mean off the dashed line shows predictions too high or too low."
    draw = partial(
        prediction_plots.draw_actual_vs_predicted, agreement=agreement, target=target, points=points
    )
    return View("predicted", f"Actual and predicted: {label}", caption, draw)


def _build_classification_views(
    agreement: Agreement, label: str, source: str, accuracy_text: str
) -> list[View]:
    views = []
    if agreement.predicted:
        caption = (
            f"{source}, with 95% confidence intervals. Below the dashed line, the predicted "
            "probability is too high."
        )
        draw = partial(prediction_plots.draw_calibration, agreement=agreement)
        views.append(View("calibration", f"Calibration: {label}", caption, draw))
    caption = f"{source}. The shade is a count's fraction of its actual class. {accuracy_text}"
    draw = partial(prediction_plots.draw_confusion_matrix, agreement=agreement)
    height = compute_list_height(len(agreement.classes), BIN_HEIGHT)
    return [*views, View("confusion", f"Confusion matrix: {label}", caption, draw, height)]


def _build_segment_views(result: AnyFindings) -> list[View]:
    if not result.segments:
        return []
    caption = "Segments with a significantly higher error than the other rows, and its cause."
    draw = partial(pattern_plots.draw_segments, result=result)
    height = 0.5 + float(pattern_plots.compute_segment_heights(result.segments).sum())
    return [View("segments", "High-error segments", caption, draw, height)]


def _build_binned_view(result: AnyFindings, binned: BinnedComponents, index: int) -> View:
    bins = binned.stretches
    caption = "The mean error in each bin of n rows."
    if pattern_plots.list_highlighted_labels(result, binned):
        caption += " Values in bold define a high-error segment."
    if isinstance(result, PredictionRecord):
        caption += " The split is approximate: the rest may be noise, variance or undetected bias²."
    else:
        caption += f" {describe_binned_components(binned, result.row(result.primary_model))}"
    return View(
        format_view_name("along", index),
        f"The error along {bins.title}",
        caption,
        partial(pattern_plots.draw_binned_components, result=result, binned=binned),
        compute_list_height(len(bins.labels), BIN_HEIGHT),
    )


def _build_pattern_view(pattern: MissedPattern, index: int) -> View:
    caption = f"Above 0, {pattern.quantity} is too low; below 0, too high."
    height = compute_list_height(max(len(bins.labels) for bins in pattern.stretches), BIN_HEIGHT)
    if len(pattern.stretches) == 2:
        title = "A missed interaction"
        height += 0.5
        caption += " A blank cell has too few rows." * (None in pattern.residuals)
    else:
        title = f"Residuals along {pattern.stretches[0].title}"
        caption += " With 95% confidence intervals."
        height = VIEW_HEIGHT if pattern_plots.is_curve(pattern) else height
    draw = partial(pattern_plots.draw_missed_pattern, pattern=pattern)
    return View(format_view_name("missed", index), title, caption, draw, height)
