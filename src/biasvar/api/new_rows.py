"""`predict`, for the results that return a model."""

from dataclasses import dataclass
from typing import Any

lazy import pandas as pd

from biasvar.utils.checks import DEFAULT_LEVEL, check_level
from biasvar.utils.errors import InputError
lazy from biasvar.evaluation.prediction_intervals.interval_model import IntervalModel
lazy from biasvar.evaluation.row_predictions import predict_rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NewRowsMixin:
    """Predicts new rows with the `model` of a result."""

    _intervals: IntervalModel | None = None

    def predict(self, X_new: Any, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Predict new rows with `model`, with prediction intervals or class probabilities.

        The intervals are conformal: they are calibrated on the out-of-fold residuals of `model`,
        on first use, and their width and skew depend on the row. A polynomial, spline or law has
        the least-squares intervals of its `predict_interval` instead.

        Parameters
        ----------
        X_new : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The new rows, in any form that `model.predict` accepts.
        level : float, default=0.95
            The fraction of new targets that the intervals should contain. Classification
            ignores it.

        Returns
        -------
        predictions : pandas.DataFrame
            On the index of `X_new`: `predicted`; then `predicted_low` and `predicted_high`, or
            `p_<label>` for each class; and a `remark` on rows that are unlike the training rows.
            For conformal intervals, `attrs` has the cross-validated `coverage`, and the
            `max_level` above which the training rows are too few and the bounds are infinite.

        Raises
        ------
        InputError
            If the result was loaded from a file, or `X_new` lacks a column that `model` uses.

        Examples
        --------
        >>> import biasvar as bv
        >>> X, y = bv.PROBLEMS["cubic"].sample(200)
        >>> predictions = bv.select("tree", X, y).predict(X[:3], level=0.9)
        >>> list(predictions.columns)
        ['predicted', 'predicted_low', 'predicted_high', 'remark']
        """
        level = check_level(level)
        result = self._get_model_result()
        if (intervals := result.get_interval_model()) is None:
            raise InputError(
                "A loaded result holds no model or data, so it cannot predict. Run it on the "
                "table again. To keep a result that predicts, pickle it."
            )
        return predict_rows(result.model, X_new, intervals, level).frame

    def get_interval_model(self) -> IntervalModel | None:
        return self._intervals

    def _get_model_result(self) -> Any:
        """Return the result whose own fit is `model`."""
        return self
