"""A correction that is fitted to all rows, and applied to the predictions of new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from biasvar.data.containers import as_table, is_pandas
from biasvar.data.row_values import check_index_order
from biasvar.data.schema.table_schema import SchemaHints, TableSchema
from biasvar.diagnostics.predictions.correction_models import (
    RECALIBRATION,
    Calibrator,
    CorrectionModels,
    prepare_response,
)
from biasvar.diagnostics.predictions.cross_fitting import CrossFittedModels, limit_native_threads
from biasvar.diagnostics.predictions.formats import NAME, PredictionFormat, ProbabilityMatrixFormat
from biasvar.models.blend.ensemble_weights import combine_predictions
from biasvar.utils.arrays import Floats, Table
from biasvar.utils.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Corrector:
    """Corrects the predictions of the diagnosed model. It pickles, and holds no training rows."""

    format: PredictionFormat
    # None if no correction was recommended.
    models: CorrectionModels | Calibrator | None = None
    weights: Floats | None = None
    # None unless the correction reads features.
    schema: TableSchema | None = None

    def correct(self, X: Table, y_pred: Any) -> Any:
        """Return `y_pred` corrected, in its own form. See `PredictionDiagnosis.correct`."""
        check_index_order(y_pred, NAME, X)
        corrected = self.format.format_response(self.compute_response(X, y_pred))
        if not is_pandas(y_pred):
            return corrected
        if corrected.ndim == 1:
            return pd.Series(corrected, y_pred.index, name=getattr(y_pred, "name", None))
        assert isinstance(self.format, ProbabilityMatrixFormat)
        names = self.format.column_names
        by_name = {str(column): column for column in y_pred.columns}
        columns = [by_name[name] for name in names] if names else y_pred.columns
        return pd.DataFrame(corrected, y_pred.index, columns)

    def compute_response(self, X: Table, y_pred: Any) -> Floats:
        """Return the corrected values, or the probabilities in the order of `format.labels`."""
        if self.schema is not None:
            converted = self.schema.transform(X)
            converted.warn_of_anomalies()
            X = converted.get_input()
        X = as_table(X)
        response = self.format.parse_response(y_pred, X.shape[0])
        if (is_absent := np.isnan(response.reshape(len(response), -1)).any(axis=1)).any():
            raise InputError(
                f"{NAME} has no prediction for {is_absent.sum():,} rows, the first in row "
                f"{is_absent.argmax()}. Drop those rows."
            )
        if self.models is None or self.weights is None:
            return response
        if isinstance(self.models, CorrectionModels):
            return combine_predictions(self.models.predict(X, response), self.weights)
        response = prepare_response(response, self.models.loss)
        return combine_predictions(
            np.stack([response, self.models.predict(response)]), self.weights
        )


def fit_corrector(
    cross_fitted: CrossFittedModels,
    models: slice,
    prediction_format: PredictionFormat,
    hints: SchemaHints,
) -> Corrector:
    """Fit the correction that combines `models` to all rows, with its out-of-fold weights."""
    data = cross_fitted.data
    predictions, rows = data.predictions, np.arange(len(data.predictions))
    weights = cross_fitted.fit_weights(models, rows)
    with limit_native_threads():
        if models == RECALIBRATION:
            response = prepare_response(predictions.response, data.loss)
            calibrator = Calibrator(data.loss).fit(predictions.with_response(response))
            return Corrector(prediction_format, calibrator, weights)
        ignored = [column.name for column in data.columns if not column.is_used_by_builtin]
        schema = TableSchema.fit(data.X, hints, data.columns, ignored)
        return Corrector(prediction_format, data.fit_models(rows), weights, schema)
