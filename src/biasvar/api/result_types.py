"""The classes that the entry points return.

Each adds to its record in `results/` what cannot be saved: predictions and the fitted model.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

lazy import pandas as pd

from biasvar.api.base_result import Result
from biasvar.api.new_rows import NewRowsMixin
from biasvar.evaluation.prediction_store import PredictionsMixin
from biasvar.results.decomposition_record import DecompositionRecord
from biasvar.results.diagnosis_record import DiagnosisRecord
from biasvar.results.learning_curve_record import LearningCurveRecord
from biasvar.results.rows import ComponentsRow, LearningCurveRow, ValidationRow
from biasvar.results.validation_record import SelectionRecord, ValidationRecord
from biasvar.utils.arrays import Ints
from biasvar.utils.errors import InputError
from biasvar.utils.record import Record
lazy from biasvar.diagnostics.group_errors import GroupErrors
lazy from biasvar.evaluation.final_estimator.final_fit import FinalFit, unwrap_if_plain

MAX_NAMED_ROWS = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableResult[RowType: Record](Result[RowType], PredictionsMixin):
    """A result that has out-of-fold predictions, if it was computed from a table."""

    def predictions(self, model: str | None = None) -> pd.DataFrame:
        """Return the out-of-fold prediction for each row of X.

        Parameters
        ----------
        model : str, default=None
            The label of the candidate. If None, it is the best candidate.

        Returns
        -------
        predictions : pandas.DataFrame
            The columns `predicted`, `actual`, `loss` and `fold`, on the index of X. Classification
            adds a column `p_<label>` of probabilities for each class, unless the loss is
            "zero_one". A decomposition adds each row's `variance`. A row that was in no test fold
            has no prediction.

        Raises
        ------
        InputError
            If the result was loaded from a file or simulated.
        """
        if self._predictions is None:
            raise InputError(
                "Only a result that was computed from a table holds predictions. A loaded or "
                "simulated one has no rows: run it on the table."
            )
        label = self.primary_model if model is None else str(self.row(model)["model"])
        return self._predictions.to_frame(label)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WorstRowsMixin(PredictionsMixin):
    """Names the outlying rows of a diagnosis. It must precede the record among the bases."""

    # The indices of the rows in `few_rows`.
    _worst_row_indices: Ints | None = None

    def format_worst_rows(self, *, for_saving: bool) -> str:
        """Return the index labels of the rows in `few_rows`, as the printed result names them.

        Parameters
        ----------
        for_saving : bool
            Whether the text goes into a file. Then only numbers and dates are named, since other
            labels may be private.

        Returns
        -------
        text : str
            The labels, or an empty string if they are not available.
        """
        if self._predictions is None or self._worst_row_indices is None:
            return ""
        user_rows = self._predictions.user_rows
        if for_saving and not user_rows.has_numeric_index:
            return ""
        return user_rows.describe_rows(self._worst_row_indices, MAX_NAMED_ROWS)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CrossValidation(ValidationRecord, TableResult[ValidationRow]):
    """The out-of-fold and training error of each candidate, as returned by `cross_validate`.

    A result is immutable. It prints as text, renders in a notebook, and has the methods `row`,
    `predictions`, `plot`, `save`, `to_frame`, `to_dict` and `to_json`. Each estimate `q` has its
    95% confidence interval in `q_low` and `q_high`.

    Attributes
    ----------
    rows : tuple of ValidationRow
        For each candidate: its label `model`, its hyperparameter `value` and `params`, `n_train`,
        the out-of-fold `error`, `train_error`, the paired `excess` over the lowest error, any
        metrics and, in classification, `accuracy`.
    loss : str
        The name of the loss that `error` measures.
    baseline : float
        The error of the best constant prediction.
    notes : tuple of Note
        Warnings and remarks, each with a `code` and a `message`.
    run : RunInfo
        The settings of the run, such as `seed`, `splitting`, `engine` and the library `versions`.

    See Also
    --------
    cross_validate : Compute this result.

    Examples
    --------
    >>> import biasvar as bv
    >>> X, y = bv.PROBLEMS["cubic"].sample(200)
    >>> result = bv.cross_validate(bv.polynomials([1, 3]), X, y)
    >>> row = result.row("degree 3")
    >>> row.error_low < row.error < row.error_high
    True
    >>> list(result.predictions().columns)
    ['predicted', 'actual', 'loss', 'fold']
    """


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Selection(NewRowsMixin, SelectionRecord, CrossValidation):
    """The simplest candidate that ties with the best score, as returned by `select`.

    A result is immutable. It prints as text, renders in a notebook, and has the methods `row`,
    `predictions`, `plot`, `save`, `to_frame`, `to_dict` and `to_json`. Each estimate `q` has its
    95% confidence interval in `q_low` and `q_high`.

    Attributes
    ----------
    best : str
        The label of the selected candidate.
    model : estimator
        That candidate, fitted to all rows on first access. A loaded result has none. The method
        `predict` adds prediction intervals to its predictions.
    tied : tuple of str
        The labels of the candidates that tie with the best score, including `best`.
    tie_threshold : float
        The score that is one standard error worse than the best.
    by : str or None
        The metric that ranked the candidates, or None if the loss did.
    outer : NestedCVError or None
        With `outer_cv`: the `error` from nested cross-validation, and the outer folds' `choices`.
    equation : Equation or None
        For a polynomial or law: its `text`, and its `terms` with coefficients and standard errors.
    fit : FitSummary or None
        For a curve: the goodness of its fit to all rows, such as `residual_sd` and `r_squared`.
    lack_of_fit : LackOfFit or None
        For a curve on replicated values of X: the lack-of-fit F test.
    unknowns : Unknowns or None
        For a curve, after `biasvar select --new`: the inverse predictions of the new readings.
    rows : tuple of ValidationRow
        For each candidate: its label `model`, its hyperparameter `value` and `params`, `n_train`,
        the out-of-fold `error`, `train_error`, the paired `excess` over the lowest error, any
        metrics and, in classification, `accuracy`.
    loss : str
        The name of the loss that `error` measures.
    baseline : float
        The error of the best constant prediction.
    notes : tuple of Note
        Warnings and remarks, each with a `code` and a `message`.
    run : RunInfo
        The settings of the run, such as `seed`, `splitting`, `engine` and the library `versions`.

    See Also
    --------
    select : Compute this result.

    Examples
    --------
    >>> import biasvar as bv
    >>> X, y = bv.PROBLEMS["cubic"].sample(200)
    >>> selection = bv.select(bv.polynomials(range(6)), X, y)
    >>> selection.best
    'degree 3'
    >>> [term.term for term in selection.equation.terms]
    ['1', 'x', 'x^2', 'x^3']
    """

    _refit: Callable[[], Any] | None = None

    @cached_property
    def model(self) -> Any:
        """The best candidate as a scikit-learn estimator, fitted to all rows on first access."""
        if self._refit is None:
            raise InputError("A saved selection holds no model or data. Run select() again.")
        return self._refit()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Decomposition(DecompositionRecord, TableResult[ComponentsRow]):
    """The error of each candidate as the sum of bias², variance and noise.

    It is returned by `decompose`, `simulate` and `from_predictions`.

    A result is immutable. It prints as text, renders in a notebook, and has the methods `row`,
    `predictions`, `plot`, `save`, `to_frame`, `to_dict` and `to_json`. Each estimate `q` has its
    95% confidence interval in `q_low` and `q_high`.

    Attributes
    ----------
    rows : tuple of ComponentsRow
        For each candidate: its label `model`, its hyperparameter `value` and `params`, `n_train`,
        the `error`, and its components `bias_sq`, `variance` and `noise` (the irreducible error).
    noise_source : {"truth", "given", "repeats", "estimated", "unknown"}
        Where the noise comes from: a known problem, the `noise` parameter, repeated values of X,
        reference models, or nowhere.
    profile : Profile or None
        For a simulation with one or two features: the fits and the components at each test point.
    lack_of_fit : LackOfFit or None
        For a curve on a small design with replicates: the lack-of-fit F test.
    loss : str
        The name of the loss that `error` measures.
    baseline : float
        The error of the best constant prediction.
    notes : tuple of Note
        Warnings and remarks, each with a `code` and a `message`.
    run : RunInfo
        The settings of the run, such as `seed`, `splitting`, `engine` and the library `versions`.

    See Also
    --------
    decompose : Compute this result from a table.
    simulate : Compute it from a known problem.
    from_predictions : Compute it from predictions that were made elsewhere.

    Examples
    --------
    >>> import biasvar as bv
    >>> result = bv.simulate(bv.polynomials(1), "sine")
    >>> row = result.row("degree 1")
    >>> round(row.bias_sq, 1), round(row.variance, 1), round(row.noise, 2)
    (0.5, 0.1, 0.25)
    >>> round(row.error, 1)
    0.8
    """


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Diagnosis(NewRowsMixin, WorstRowsMixin, DiagnosisRecord, Decomposition):
    """What limits the best model and how to improve it, as returned by `diagnose`.

    A result is immutable. It prints as text, renders in a notebook, and has the methods `row`,
    `predictions`, `plot`, `save`, `to_frame`, `to_dict` and `to_json`. Each estimate `q` has its
    95% confidence interval in `q_low` and `q_high`.

    Attributes
    ----------
    verdict : {"bias", "variance", "noise", "unclear"}
        The larger component of the reducible error: "variance" for overfitting, and "bias" for
        underfitting or miscalibration. It is "noise" if under 5% of the error is reducible, and
        "unclear" if the data cannot tell. Where `reducible` is None, it is the largest component
        of the whole error.
    reducible : float or None
        The fraction of the best candidate's error that a better model of the same rows and features
        removes in cross-validation. None if no other model was evaluated.
    fault : {"overfitting", "underfitting", "miscalibration"} or None
        The name of the fault, if the verdict is "variance" or "bias".
    train_error : float or None
        The best candidate's error on its training rows. None for the blend.
    by : str or None
        The name of the metric that ranked the candidates and remedies, if the loss did not. With
        `costs`, it is "cost per case", which ranks only the remedies.
    threshold : float or None
        With `costs` and two classes, `model` predicts the class `costs.positive` if its probability
        is at least this.
    costs : CostSummary or None
        With `costs`: the out-of-fold `cost` per row of the returned model's decisions, the `saving`
        over the best candidate's own, and the confusion matrix of each of the `policies`.
    advice : tuple of Advice
        The remedies in the recommended order. Each has a `code`, a `message`, an `action`, and its
        `gain` as a fraction of the error. `tried` is True if the gain was measured out of fold, and
        False if it is a forecast. An evaluated remedy has its effect on each of the `metrics`, and
        a change to your model has the `snippet` of code that makes it.
    unhelpful : tuple of Advice
        The evaluated remedies that are not recommended.
    model : estimator
        The result of the first remedy, or else the best candidate, fitted to all rows on first
        access. After suspected leakage it omits the suspected features. A loaded result has none.
        The method `predict` adds prediction intervals to its predictions.
    tuned_model : estimator
        Your own model with its best changes, even where `model` is the blend.
    model_with_leak : estimator
        The same as `model`, but with the features that are suspected of leakage.
    best : str
        The label of the simplest candidate that ties with the lowest error.
    tied : tuple of str
        The labels of all candidates that tie with the lowest error.
    tie_threshold : float
        The worst error, or value of the metric `by`, that still ties.
    rows : tuple of ComponentsRow
        For each candidate: its label `model`, the `error`, its components `bias_sq`, `variance` and
        `noise`, and any metrics.
    gain : BaselineGain
        The fraction of a constant prediction's error that the best candidate removes.
    curve : tuple of LearningCurveRow
        The learning curve of each candidate.
    forecast : tuple of Forecast
        For each candidate (`model`) and `factor` of 2 and 4 times the data: the forecast `error` at
        `n_train` rows, and its `ratio` to the current error.
    segments : tuple of Segment or None
        Up to three subsets of the rows, defined by one or two features, with a significantly higher
        error. None if X has no features to search, as with documents, or if `time_limit` left no
        time to search.
    missed : tuple of MissedPattern or None
        Up to three patterns in the out-of-fold residuals, such as a curve or an interaction. None
        if `time_limit` left no time to search.
    few_rows : HighLossRows or None
        A few rows that account for much of the error, if there are any.
    along : tuple of BinnedComponents or None
        The components in bins of the features that `segments` and `missed` involve.
    agreement : Agreement or None
        The mean actual value by out-of-fold prediction and, in classification, the confusion
        matrix.
    drift : float or None
        With `time`, the part of the best candidate's `bias_sq` that is due to drift.
    periods : tuple of Period or None
        With `time`, the `error` and the mean `residual` in each period from `start` to `end`.
    naive : tuple of NaiveForecast or None
        With `time`, the `error` of the last-value and seasonal-naive forecasts, and their `gain`
        over the best candidate.
    by_group : GroupSummary or None
        With `groups`, the `error` and the mean `residual` of the `worst` groups, without their
        labels. `errors_by_group` returns all groups, with labels.
    residual_class : str or None
        In classification, the class whose residual `periods` and `by_group` hold.
    importance : tuple of FeatureImportance or None
        For each feature, largest first: its `column`, and its `importance`, the estimated rise in
        the best candidate's error if it were refitted without it, as a fraction. Near-duplicates
        are dropped together, and name their `group`. None if the fit is exact, if X has no columns
        or over 1,000, or if `time_limit` left no time.
    without_features : DroppedFeatures or None
        The `columns` that seem to add nothing, and the `rise` in error from refitting without them.
    columns : tuple of ColumnTreatment
        The inferred role of each column of X, and its treatment.
    without_leak : WithoutLeak or None
        The `columns` suspected of leakage, and the `diagnosis` without them. See `leak_free`.
    without_codes : WithoutCodes or None
        The likely missing-value `codes`, and the `diagnosis` without them. See `code_free`.
    noise_source : {"truth", "given", "repeats", "estimated", "unknown"}
        Where the noise comes from: a known problem, the `noise` parameter, repeated values of X,
        reference models, or nowhere.
    lack_of_fit : LackOfFit or None
        For a curve on a small design with replicates: the lack-of-fit F test.
    loss : str
        The name of the loss that `error` measures.
    baseline : float
        The error of the best constant prediction.
    notes : tuple of Note
        Warnings and remarks, each with a `code` and a `message`.
    run : RunInfo
        The settings of the run, such as `seed`, `splitting`, `engine` and the library `versions`.

    See Also
    --------
    diagnose : Compute this result.

    Examples
    --------
    >>> import biasvar as bv
    >>> X, y = bv.PROBLEMS["cubic"].sample(200)
    >>> diagnosis = bv.diagnose(X, y, bv.polynomials(1), noise=0.01, remedies=False)
    >>> diagnosis.verdict
    'bias'
    >>> diagnosis.missed[0].columns
    ('x',)
    >>> diagnosis.model.predict(X[:3]).shape
    (3,)
    """

    _final_fit: FinalFit | None = None
    # If `_final_fit` is of another model than the tuned one.
    _tuned_fit: FinalFit | None = None
    # All groups, with their labels.
    _group_errors: GroupErrors | None = None
    # The second diagnosis, without leakage and missing-value codes.
    _cleaned: Diagnosis | None = None

    def __post_init__(self) -> None:
        """Replace the nested record of a second diagnosis with a full result."""
        if (record := self.get_cleaned()) is None:
            return
        cleaned = self._cleaned or Diagnosis(**vars(record))
        object.__setattr__(self, "_cleaned", cleaned)
        for name in ("without_leak", "without_codes"):
            if rerun := getattr(self, name):
                object.__setattr__(self, name, replace(rerun, diagnosis=cleaned))

    @property
    def model(self) -> Any:
        """The improved model as a scikit-learn estimator, fitted to all rows on first access.

        It has the first evaluated remedy in `advice` applied, or else is the best candidate. After
        suspected leakage, it is the model of `leak_free()`.
        """
        return (self.leak_free() or self).model_with_leak

    @cached_property
    def model_with_leak(self) -> Any:
        """The same as `model`, except that it keeps the features suspected of leakage."""
        if self._final_fit is None:
            raise InputError("A saved diagnosis holds no model or data. Run diagnose() again.")
        return self._final_fit.fit_model()

    @cached_property
    def tuned_model(self) -> Any:
        """The best candidate with its own best changes, fitted to all rows on first access.

        It is a plain estimator, unless it needs this library to encode or select the features.
        """
        if leak_free := self.leak_free():
            return leak_free.tuned_model
        model = self._tuned_fit.fit_model() if self._tuned_fit else self.model_with_leak
        return unwrap_if_plain(model)

    def leak_free(self) -> Diagnosis | None:
        """Return the diagnosis without the features that are suspected of leakage.

        Returns
        -------
        diagnosis : Diagnosis or None
            The second diagnosis, or None if no leakage is suspected.
        """
        return self._cleaned if self.without_leak else None

    def _get_model_result(self) -> Diagnosis:
        return self.leak_free() or self

    def code_free(self) -> Diagnosis | None:
        """Return the diagnosis with likely missing-value codes, such as -999, read as missing.

        Returns
        -------
        diagnosis : Diagnosis or None
            The second diagnosis, or None if no such code was detected.
        """
        return self._cleaned if self.without_codes else None

    def errors_by_group(self) -> pd.DataFrame:
        """Return the best candidate's out-of-fold error in every group that was tested.

        Returns
        -------
        errors : pandas.DataFrame
            The fields of `by_group.worst` as columns, indexed by group label, worst first.

        Raises
        ------
        InputError
            If the result was loaded from a file, or has no `by_group`.
        """
        if self._group_errors is None:
            raise InputError(
                "Errors by group need a diagnosis that was computed with groups of several rows. "
                "A loaded one holds no group labels."
            )
        return self._group_errors.to_frame()

    def name_worst_groups(self, *, for_saving: bool) -> list[str]:
        """Return the labels of the groups in `by_group.worst`, as the printed result names them.

        Parameters
        ----------
        for_saving : bool
            Whether the names go into a file. Then a label that is no integer or date is replaced
            by the number of one of the group's rows, since it may be private.

        Returns
        -------
        names : list of str
            One name for each group. Where no label or row can be given, it is the group's rank.
        """
        if (errors := self._group_errors) is None or self._predictions is None:
            return super().name_worst_groups(for_saving=for_saving)
        indices, user_rows = errors.select_worst(), self._predictions.user_rows
        if not for_saving or errors.has_numeric_labels:
            return errors.format_labels(indices)
        if not user_rows.has_numeric_index:
            user_rows = replace(user_rows, index=None)
        rows = errors.first_rows[indices, None]
        return [f"group of {user_rows.describe_rows(row, 1)}" for row in rows]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LearningCurve(LearningCurveRecord, TableResult[LearningCurveRow]):
    """The error and its components by training set size, as returned by `learning_curve`.

    A result is immutable. It prints as text, renders in a notebook, and has the methods `row`,
    `predictions`, `plot`, `save`, `to_frame`, `to_dict` and `to_json`. Each estimate `q` has its
    95% confidence interval in `q_low` and `q_high`.

    Attributes
    ----------
    rows : tuple of LearningCurveRow
        For each candidate (`model`) and size (`n_train`): the `error`, `train_error`, `bias_sq`,
        `variance`, `noise` and `bias_sq_plus_noise`. If the noise is unknown, `bias_sq` and `noise`
        are None.
    forecast : tuple of Forecast
        For each candidate (`model`) and `factor` of 2 and 4 times the data: the forecast `error` at
        `n_train` rows, and its `ratio` to the current error.
    noise_source : {"truth", "given", "repeats", "estimated", "unknown"}
        Where the noise comes from: a known problem, the `noise` parameter, repeated values of X,
        reference models, or nowhere.
    loss : str
        The name of the loss that `error` measures.
    baseline : float
        The error of the best constant prediction.
    notes : tuple of Note
        Warnings and remarks, each with a `code` and a `message`.
    run : RunInfo
        The settings of the run, such as `seed`, `splitting`, `engine` and the library `versions`.

    See Also
    --------
    learning_curve : Compute this result.

    Examples
    --------
    >>> import biasvar as bv
    >>> curve = bv.learning_curve(bv.polynomials(3), "cubic", sizes=[20, 80])
    >>> small, large = curve.rows
    >>> small.variance > large.variance
    True
    >>> [entry.n_train for entry in curve.forecast]
    [160, 320]
    """
