"""The class that `diagnose_shift` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from biasvar.api.base_result import Result
from biasvar.results.shift_record import ShiftRecord, ShiftRow
from biasvar.utils.errors import InputError


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShiftDiagnosis(ShiftRecord, Result[ShiftRow]):
    """Why a model's error changed on new rows, as returned by `diagnose_shift`.

    A result is immutable. It prints as text, renders in a notebook, and has the methods `plot`,
    `save`, `to_frame`, `to_dict` and `to_json`. Each estimate `q` has its 95% confidence interval
    in `q_low` and `q_high`.

    Attributes
    ----------
    verdict : str
        The main cause of a significant increase in error: "covariate_shift", "concept_shift",
        "extrapolation" or "data_quality". It is "none" if the error did not rise significantly,
        and "unclear" if the data cannot tell.
    error : float
        The out-of-fold error on the old rows.
    error_new : float
        The error on the new rows of the model fitted to all old rows. Without `y_new` it is an
        estimate, which assumes that there is no concept shift.
    increase : float
        `error_new - error`, and the sum of the next three.
    covariate_shift : float
        The increase because the new table has more of the rows that the model predicts badly.
    concept_shift : float or None
        The increase among rows with the same features. None without `y_new`.
    extrapolation : float
        The increase due to new rows that are unlike any old ones.
    data_quality : float
        The increase due to broken inputs. It is part of `concept_shift`, or without `y_new`, of
        `covariate_shift`.
    outside_fraction : float
        The fraction of the new rows that are unlike any old ones.
    features : tuple of FeatureShift
        The columns that explain the increase, the most responsible first. Each has its `column`,
        the `kind` of change, a `message`, and the `increase` that it explains.
    advice : tuple of Advice
        The remedies, the best first. `gain` is the fraction of `error_new` that one removes, and
        `tried` is True if that was measured on held-out new rows.
    unhelpful : tuple of Advice
        The evaluated remedies that are not recommended.
    model : estimator
        The model with the first remedy applied, fitted on first access. It takes rows in the form
        of the new table, and repairs their broken inputs. A loaded result has none.
    rows : tuple of ShiftRow
        For the old and the new `table`: its `row_count`, `error`, `mean_actual`, `mean_predicted`
        and, in classification, `accuracy`.
    loss : str
        The name of the loss that `error` measures.
    baseline : float
        The error of the best constant prediction on the old rows.
    notes : tuple of Note
        Warnings and remarks, each with a `code` and a `message`.
    run : RunInfo
        The settings of the run, such as `seed`, `splitting` and the library `versions`.

    See Also
    --------
    diagnose_shift : Compute this result.

    Examples
    --------
    >>> import biasvar as bv
    >>> X, y = bv.PROBLEMS["friedman1"].sample(600)
    >>> shift = bv.diagnose_shift(X[:300], y[:300], X[300:], y[300:] + 5, "linear")
    >>> shift.concept_shift_low > 0
    True
    >>> shift.model.predict(X[:3]).shape
    (3,)
    """

    _fit_model: Callable[[], Any] | None = None

    @cached_property
    def model(self) -> Any:
        """The model with the first remedy applied, as a fitted scikit-learn estimator."""
        if self._fit_model is None:
            raise InputError("A saved result holds no model or data. Run diagnose_shift() again.")
        return self._fit_model()

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the fitted `model`, since the state of the run that would fit it cannot be."""
        fitted = {} if self._fit_model is None else {"model": self.model}
        return vars(self) | fitted | {"_fit_model": None}
