"""`select`: the simplest candidate that ties with the best."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from os import PathLike

from biasvar.api.result_types import Selection
from biasvar.diagnostics.curve_summary import CurveSummary
from biasvar.diagnostics.grid_boundary import check_grid_boundary
from biasvar.evaluation.cross_validation import CrossValidationResults
from biasvar.evaluation.final_estimator.final_fit import FinalFit
from biasvar.evaluation.nested_cross_validation import estimate_outer_error
from biasvar.evaluation.prediction_intervals.interval_model import IntervalModel
from biasvar.evaluation.scoring.metric_set import MetricSet
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.utils.arrays import Table
from biasvar.utils.checks import check_integer
from biasvar.utils.errors import InputError
from biasvar.utils.options import Options
from biasvar.utils.timing.progress import Progress


def select(
    models: object,
    X: Table,
    y: object,
    cv: object = None,
    *,
    by: object = None,
    metrics: object = None,
    outer_cv: int | None = None,
    loss: str | None = None,
    task: str | None = None,
    groups: object = None,
    time: object = None,
    gap: object = None,
    sample_weight: object = None,
    sigma: object = None,
    seed: int = 0,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = None,
    checkpoint: str | PathLike[str] | None = None,
    client: object = None,
) -> Selection:
    """Select the simplest candidate that ties with the best cross-validation score.

    A candidate is tied if it is within one standard error of the best score, and not clearly worse
    in a paired comparison on the same rows. The selected candidate's own score is optimistic,
    because it was selected for being good. Use `outer_cv` to estimate it without that bias.

    Parameters
    ----------
    models : estimator, str, callable, grid or dict
        The candidates: any object with `fit` and `predict`; a function without arguments that
        builds one; the name of a built-in model ("baseline", "linear", "ridge", "neighbours",
        "tree", "forest", "boosting" or "blend"); a grid from `vary`, `polynomials`, `splines` or
        `law`; or a dict that maps labels to any of these. Each fit gets a fresh copy.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The features. A 1-D array is one feature. pandas, polars and Arrow tables are accepted, and
        the built-in models take raw columns with categories, dates and missing values.
    y : array-like of shape (n_samples,)
        The target: numbers for regression, or class labels of any type for classification.
    cv : int, "loo", splitter or iterable of (train, test) indices, default=None
        The cross-validation scheme: a number of folds, leave-one-out, a scikit-learn splitter or
        explicit splits. If None, there are 5 folds, or one for each level if X has a few replicated
        levels. Numbered folds are shuffled, are stratified in classification, and respect `groups`
        and `time`.
    by : str, scorer or callable, default=None
        The metric that ranks the candidates, such as "roc_auc", in any form that `metrics` accepts.
        If None, the loss ranks them.
    metrics : list or dict, default=None
        Metrics to report beside the loss. Each is "roc_auc", "average_precision", "f1",
        "balanced_accuracy", "mae", "rmse", a scikit-learn scorer or its name, or a function of
        (y_true, y_pred). A dict gives them names. If None, binary classification with probabilities
        gets "roc_auc" and "average_precision".
    outer_cv : int, default=None
        The number of outer folds for nested cross-validation, which repeats the whole selection
        inside each and reports its error as `outer`. It needs a `cv` that is not a fixed list of
        splits. If None, there is no nested cross-validation.
    loss : {"squared", "poisson", "gamma", "brier", "log", "zero_one"}, default=None
        The loss that defines the error. The first three are for regression, and the others for
        classification. If None, it is "squared" in regression and "brier" in classification, or
        "zero_one" for a classifier without `predict_proba`.
    task : {"regression", "classification"}, default=None
        The kind of problem. If None, it is inferred from the models, or else from `y`.
    groups : array-like of shape (n_samples,), default=None
        A group label for each row. No group is in both the training and the test set of a split.
    time : array-like of shape (n_samples,), default=None
        A number or date for each row of a time series. The folds then use an expanding window, so
        that training rows precede test rows.
    gap : int, str or timedelta, default=None
        With `time`, the gap between the training and the test rows: a number of distinct times, or
        a duration such as "7D".
    sample_weight : array-like of shape (n_samples,), default=None
        A non-negative weight for each row, used in both fitting and scoring.
    sigma : float, array-like of shape (n_samples,) or "replicates", default=None
        The standard deviation of `y`, for all rows or for each, or "replicates" to estimate it from
        repeated values of X. Rows are weighted by 1 / sigma².
    seed : int, default=0
        The seed of the splits, and of any `random_state` that a model leaves unset.
    n_jobs : int, default=None
        The maximum number of cores, or -1 for all. If None, all are used once the run is long
        enough to benefit. It does not affect the result.
    engine : {"auto", "refit"}, default="auto"
        "auto" shares work between fits where that equals refitting. "refit" fits every candidate
        separately.
    progress : bool or callable, default=None
        Whether to show progress, or a function to call with (done, total). If None, progress is
        shown on a terminal.
    checkpoint : str or path-like, default=None
        A directory in which to save finished work. Repeating the call resumes from it.
    client : dask.distributed.Client or str, default=None
        A Dask client, or the address of its scheduler, to run the fits on. If None, they run on
        this machine.

    Returns
    -------
    result : Selection
        The scores, and the label `best`. Its `model` is that candidate fitted to all rows. For a
        polynomial, spline or law, that model also has `params_`, `predict_interval` and `invert`.

    See Also
    --------
    cross_validate : Estimate the error of each candidate.
    diagnose : Decompose the error, and find and evaluate remedies.
    vary : Build a grid of hyperparameter values for an estimator.

    Examples
    --------
    >>> import biasvar as bv
    >>> X, y = bv.PROBLEMS["cubic"].sample(200)  # y = x - x³ + noise
    >>> selection = bv.select(bv.polynomials(range(1, 8)), X, y)
    >>> selection.best
    'degree 3'
    >>> selection.model.predict([[0.5]]).round(1)
    array([0.4])
    """
    options = Options.from_arguments(locals())
    comparison = TableComparison.from_table(models, X, y, options)
    if outer_cv is not None:
        _check_nested_cv(cv, outer_cv)
    metric_set = MetricSet.from_arguments(comparison, metrics, by)
    validation = CrossValidationResults.compute(
        metric_set.prepare_comparison(comparison), cv, metrics=metric_set
    )
    choice = validation.select_best()
    record = validation.build_record("select")
    curve = CurveSummary.from_full_fits(validation.full_fits, choice.best)
    boundary_notes = check_grid_boundary(
        comparison.candidates, comparison.data, validation.scores, choice.best
    )
    outer = None if outer_cv is None else estimate_outer_error(comparison, cv, outer_cv, metric_set)
    grid, candidate_index = comparison.candidates.locate(choice.best)
    final_fit = FinalFit.from_comparison(comparison, grid.select_candidate(candidate_index))
    get_out_of_fold = partial(validation.predictions.get_predictions, choice.best)
    return Selection(
        **vars(replace(record, notes=(*record.notes, *boundary_notes, *curve.notes))),
        best=choice.best,
        tied=choice.tied,
        by=metric_set.selection_metric.name if metric_set.selection_metric else None,
        tie_threshold=choice.threshold,
        outer=outer,
        equation=curve.equation,
        fit=curve.summary,
        lack_of_fit=curve.lack_of_fit,
        _full_fits=validation.full_fits,
        _predictions=validation.predictions,
        _refit=final_fit.fit_model,
        _intervals=IntervalModel(final_fit, comparison.data, get_out_of_fold),
    )


def _check_nested_cv(cv: object, outer_cv: int) -> None:
    check_integer(outer_cv, "outer_cv", 2)
    is_list_of_splits = isinstance(cv, Iterable) and not isinstance(cv, str)
    if is_list_of_splits or hasattr(cv, "test_fold"):  # the latter is a PredefinedSplit
        raise InputError("Fixed splits cannot be reused in outer folds. Pass a splitter as cv.")
