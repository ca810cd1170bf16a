"""The frame of predictions for new rows: values with intervals, or labels with probabilities."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from biasvar.data.containers import as_matrix, is_pandas
from biasvar.data.schema.converted_table import ConvertedTable
from biasvar.evaluation.prediction_intervals.interval_model import IntervalModel, PredictedBounds
from biasvar.models.curves.inputs import convert_curve_table
from biasvar.models.curves.regressors import CurveRegressor
from biasvar.utils.arrays import Floats
from biasvar.utils.checks import DEFAULT_LEVEL


class RowPredictions(NamedTuple):
    frame: pd.DataFrame
    # The converted rows, with their anomalies.
    table: ConvertedTable


def predict_rows(
    model: Any, X: Any, intervals: IntervalModel | None = None, level: float = DEFAULT_LEVEL
) -> RowPredictions:
    """Predict `X` with a result's `model`. A curve has its own intervals, and needs none given."""
    if isinstance(model, CurveRegressor):
        return predict_curve_rows(model, X, level)
    predicted, table = model.predict_with_anomalies(X)
    if hasattr(model, "predict_proba_converted"):
        return _build_predictions(X, table, predicted, _predict_probabilities(model, table))
    if intervals is None:
        return _build_predictions(X, table, predicted, {})
    bounds = intervals.predict_bounds(model, table, predicted, level)
    columns = {"predicted_low": bounds.low, "predicted_high": bounds.high}
    frame, _ = _build_predictions(X, table, predicted, columns)
    if level > bounds.max_level:
        remark = f"too few independent training rows for a {format_level(level)} interval"
        frame["remark"] = (frame["remark"] + f"; {remark}").str.removeprefix("; ")
    frame.attrs.update(level=level, method="conformal", **_describe_calibration(bounds))
    return RowPredictions(frame, table)


def predict_curve_rows(
    model: CurveRegressor, X: Any, level: float, sigma: Floats | None = None
) -> RowPredictions:
    """Predict `X` with least-squares intervals. `sigma` is each new reading's, or NaN."""
    assert model.schema_ is not None
    table = convert_curve_table([X] if np.isscalar(X) else X, model.schema_)
    x = as_matrix(table.frame, "a curve")
    predicted = model.fit_.curve.predict(x)
    half_width = model.fit_.compute_uncertainty(x, sigma).compute_prediction_half_width(1, level)
    columns = {"predicted_low": predicted - half_width, "predicted_high": predicted + half_width}
    predictions = _build_predictions(X, table, predicted, columns)
    predictions.frame.attrs.update(level=level, method="least_squares")
    return predictions


def format_level(level: float) -> str:
    return f"{100 * level:.10g}%"


def _predict_probabilities(model: Any, table: ConvertedTable) -> dict[str, Floats]:
    if not hasattr(model, "predict_proba"):
        return {}
    by_class = zip(model.classes_, model.predict_proba_converted(table).T, strict=True)
    return {f"p_{label}": values for label, values in by_class}


def _build_predictions(
    X: Any, table: ConvertedTable, predicted: Any, columns: dict[str, Floats]
) -> RowPredictions:
    # A series is either one feature, or one row whose index holds the column names.
    has_index = is_pandas(X) and len(X) == len(predicted)
    if isinstance(X, pd.Series) and not table.columns.keys().isdisjoint(X.index[:1]):
        has_index = False
    values = {"predicted": predicted, **columns, "remark": table.get_remarks()}
    return RowPredictions(pd.DataFrame(values, X.index if has_index else None), table)


def _describe_calibration(bounds: PredictedBounds) -> dict[str, float | None]:
    fraction, row_count = bounds.coverage or ((None, None, None), 0)
    names = ("coverage", "coverage_low", "coverage_high")
    return {
        **dict(zip(names, fraction, strict=True)),
        "coverage_rows": row_count,
        "max_level": bounds.max_level,
    }
