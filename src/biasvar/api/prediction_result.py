"""The class that `diagnose_predictions` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

lazy import pandas as pd

from biasvar.api.result_types import TableResult, WorstRowsMixin
from biasvar.results.prediction_record import CORRECTED_LABEL, PredictionRecord
from biasvar.results.rows import Row
from biasvar.utils.arrays import Table
from biasvar.utils.errors import InputError
lazy from biasvar.diagnostics.predictions.corrector import Corrector


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PredictionDiagnosis(WorstRowsMixin, PredictionRecord, TableResult[Row]):
    """The error of given predictions and where it lies, as returned by `diagnose_predictions`.

    A result is immutable. It prints as text, renders in a notebook, and has the methods `correct`,
    `predictions`, `plot`, `save`, `to_frame`, `to_dict` and `to_json`. Each estimate `q` has its
    95% confidence interval in `q_low` and `q_high`.

    Attributes
    ----------
    error : float
        The mean loss of the predictions.
    reducible : float
        The fraction of `error` that the best correction removes in cross-validation. A better model
        of more rows may remove more. It means nothing if the predictions are in-sample.
    variance : None
        The model's variance is unknown, since it cannot be refitted.
    advice : tuple of Advice
        Any warnings to resolve, then the corrections that are significant improvements, and then
        changes to the model. Each has a `code` and a `message`, and may have a `gain`.
    unhelpful : tuple of Advice
        The corrections that are not recommended.
    correction : Advice or None
        The first correction in `advice`, which `correct` applies.
    corrector : object
        That correction, fitted on first access. It has the method `correct`, can be pickled, and
        holds no training rows. A loaded result has none.
    segments : tuple of Segment or None
        Up to three subsets of the rows, defined by one or two features, with a significantly higher
        error. None if X has no features to search, as with documents.
    missed : tuple of MissedPattern
        Up to three patterns in the residuals, such as a curve or an interaction.
    few_rows : HighLossRows or None
        A few rows that account for much of the error, if there are any.
    along : tuple of BinnedComponents
        The error in bins of the features that `segments` and `missed` involve. Its `bias_sq` is the
        error that could be corrected, and its `noise` is the rest.
    agreement : Agreement
        The calibration curve and, in classification, the confusion matrix.
    rows : tuple of Row
        One row, with the `error`, any metrics and, in classification, `accuracy`.
    gain : BaselineGain
        The fraction of a constant prediction's error that the predictions remove.
    loss : str
        The name of the loss that `error` measures.
    baseline : float
        The error of the best constant prediction.
    notes : tuple of Note
        Warnings and remarks, each with a `code` and a `message`. The code "in_sample" warns that
        the model may have been trained on these rows.
    run : RunInfo
        The settings of the run, such as `seed`, `splitting` and the library `versions`.

    See Also
    --------
    diagnose_predictions : Compute this result.

    Examples
    --------
    >>> import biasvar as bv
    >>> X, y = bv.PROBLEMS["cubic"].sample(200)
    >>> result = bv.diagnose_predictions(X, y, 0.5 * X[:, 0])
    >>> result.missed[0].columns
    ('x',)
    >>> result.correct(X[:3], 0.5 * X[:3, 0]).shape
    (3,)
    """

    _fit_corrector: Callable[[], Corrector] | None = None

    @cached_property
    def corrector(self) -> Corrector:
        """The first correction, fitted on first access. It has the method `correct`."""
        if self._fit_corrector is None:
            raise InputError(
                "A saved diagnosis holds no correction or data. Run diagnose_predictions() again."
            )
        return self._fit_corrector()

    def correct(self, X: Table, y_pred: Any) -> Any:
        """Apply the first recommended correction to the same model's predictions of new rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The features of the new rows.
        y_pred : array-like of shape (n_samples,) or (n_samples, n_classes)
            The model's predictions for them, in the form of those that were diagnosed.

        Returns
        -------
        corrected : ndarray, pandas.Series or pandas.DataFrame
            The corrected predictions, in the form of `y_pred`. If `correction` is None, their
            values are unchanged.
        """
        return self.corrector.correct(X, y_pred)

    def predictions(self, model: str | None = None) -> pd.DataFrame:
        """Return the prediction, loss and correction for each row of X.

        Parameters
        ----------
        model : str, default=None
            The label of the only row, or None.

        Returns
        -------
        predictions : pandas.DataFrame
            The columns `predicted`, `actual` and `loss`, on the index of X, and any probabilities
            as `p_<label>`. If a correction is recommended, `corrected` and `corrected_p_<label>`
            hold its out-of-fold result, for the rows that it was tested on.
        """
        frame = super().predictions(model).drop(columns="fold")
        if self._predictions is None or self.correction is None:
            return frame
        corrected = self._predictions.to_frame(CORRECTED_LABEL).filter(regex="^predicted$|^p_")
        corrected = corrected.add_prefix("corrected_")
        return pd.concat(
            [frame, corrected.rename(columns={"corrected_predicted": "corrected"})], axis=1
        )
