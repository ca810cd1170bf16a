"""`diagnose`: what limits a model, where its error lies, and which remedies improve it."""

from collections.abc import Mapping, ValuesView
from operator import length_hint
from os import PathLike

from biasvar.evaluation.worker_startup import start_blend_workers
from biasvar.models.curves.base import CurveGrid
from biasvar.utils.arrays import Table
from biasvar.utils.options import Options
from biasvar.utils.timing.deadline import Deadline
from biasvar.utils.timing.progress import Progress

# These load scikit-learn and pandas, which the workers should be importing at the same time.
lazy from biasvar.api.result_types import Diagnosis
lazy from biasvar.diagnostics.diagnosis import DiagnosisOutput, DiagnosisRequest
lazy from biasvar.diagnostics.workflow import run_diagnosis
lazy from biasvar.evaluation.cross_validation import MAX_SMALL_TABLE_ROWS
lazy from biasvar.results.diagnosis_record import DiagnosisRecord


def diagnose(
    X: Table,
    y: object,
    models: object = None,
    *,
    remedies: bool = True,
    metrics: object = None,
    by: object = None,
    costs: object = None,
    time_limit: float | None = None,
    noise: float | None = None,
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
) -> Diagnosis:
    """Find out what limits a model, where its error lies, and which remedies improve it.

    The error of each candidate is decomposed into bias² (underfitting), variance (overfitting) and
    noise (irreducible error). For the best candidate, the out-of-fold residuals are searched for
    segments with a high error and for missed patterns, and remedies are evaluated and ranked. The
    table is also checked for leakage, missing-value codes, groups and time order.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The features. A 1-D array is one feature. pandas, polars and Arrow tables are accepted, and
        the built-in models take raw columns with categories, dates and missing values.
    y : array-like of shape (n_samples,)
        The target: numbers for regression, or class labels of any type for classification.
    models : estimator, str, callable, grid or dict, default=None
        The candidates: any object with `fit` and `predict`; a function without arguments that
        builds one; the name of a built-in model ("baseline", "linear", "ridge", "neighbours",
        "tree", "forest", "boosting" or "blend"); a grid from `vary`, `polynomials`, `splines` or
        `law`; or a dict that maps labels to any of these. Each fit gets a fresh copy. If None,
        "baseline", "linear", "neighbours", "forest", "boosting" and "blend" are compared; on a
        small design with one feature, polynomials and common laws are compared instead of the
        blend.
    remedies : bool, default=True
        Whether to search for a better version of the model: other hyperparameters, derived
        features, a transformed target or recalibration. If False, the diagnosis is faster and the
        gains in `advice` are only forecasts.
    metrics : list or dict, default=None
        Metrics to report beside the loss. Each is "roc_auc", "average_precision", "f1",
        "balanced_accuracy", "mae", "rmse", a scikit-learn scorer or its name, or a function of
        (y_true, y_pred). A dict gives them names. If None, binary classification with probabilities
        gets "roc_auc" and "average_precision".
    by : str, scorer or callable, default=None
        A metric, in any form that `metrics` takes, by which to select the candidate, search its
        variants and rank the remedies. If None, the loss is used. The verdict is always about the
        loss.
    costs : dict, array-like of shape (n_classes, n_classes) or data frame, default=None
        The costs of a classifier's errors. The remedies are then ranked by cost, and `model`
        predicts the class with the lowest expected cost. For two classes, pass
        `{"false_negative": 10, "false_positive": 1}`, optionally with "true_positive",
        "true_negative", and the label of the "positive" class. That class is otherwise one such as
        1 or "yes", or else the rarer. A matrix has a row for each actual class and a column for
        each predicted class: an array in sorted-label order, a labelled frame or a nested dict. It
        cannot be combined with `by`.
    time_limit : float, default=None
        The seconds that the call may take. If the full diagnosis would take longer, it uses fewer
        folds, rows or models, and the note "time_limit" says what was left out. A fit that has
        started in this process is never interrupted. `model` is fitted on first use, outside the
        limit. If None, the result does not depend on the clock.
    noise : float, default=None
        The irreducible error, if it is known: the variance of the noise for squared loss, and in
        classification the loss of the true probabilities. If None, it is measured from repeated
        values of X, or else estimated from reference models.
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
        Whether to show the stage and the time left, or a function to call with the (done, total)
        blocks of each stage. If None, progress is shown on a terminal.
    checkpoint : str or path-like, default=None
        A directory in which to save finished work. Repeating the call resumes from it.
    client : dask.distributed.Client or str, default=None
        A Dask client, or the address of its scheduler, to run the fits on. If None, they run on
        this machine.

    Returns
    -------
    result : Diagnosis
        The `verdict`, the `reducible` fraction of the error, the components and the ranked
        `advice`. Its `model` has the first remedy applied, and is fitted to all rows.

    See Also
    --------
    decompose : Decompose the error on a table into bias², variance and noise.
    select : Select a candidate by cross-validation.
    learning_curve : Estimate the error at several training set sizes.

    Examples
    --------
    >>> import biasvar as bv
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = bv.PROBLEMS["cubic"].sample(200)
    >>> diagnosis = bv.diagnose(X, y, LinearRegression(), noise=0.01, remedies=False)
    >>> diagnosis.verdict
    'bias'
    >>> diagnosis.advice[0].code
    'more_flexible'
    """
    arguments = locals()
    deadline = Deadline.from_time_limit(time_limit)
    options = Options.from_arguments(arguments, deadline)
    if _will_fit_blend(models, y, remedies or noise is None):
        start_blend_workers(options)
    try:
        request = DiagnosisRequest(models, options, noise, remedies, metrics, by, costs)
        record, output, cleaned_output = run_diagnosis(X, y, request, deadline)
    finally:
        options.meter.clear_line()
    cleaned = _build_result(cleaned_output.record, cleaned_output) if cleaned_output else None
    return _build_result(record, output, cleaned)


def _will_fit_blend(models: object, y: object, is_reference_needed: bool) -> bool:
    """Predict this from the arguments alone. With curves or few rows, it may be a small design."""
    if length_hint(y) <= MAX_SMALL_TABLE_ROWS:
        return False
    grids = models.values() if isinstance(models, Mapping) else models
    grids = grids if isinstance(grids, list | tuple | ValuesView) else [grids]
    has_only_curves = all(isinstance(grid, CurveGrid) for grid in grids)
    return models is None or (is_reference_needed and not has_only_curves)


def _build_result(
    record: DiagnosisRecord, output: DiagnosisOutput, cleaned: Diagnosis | None = None
) -> Diagnosis:
    return Diagnosis(
        **vars(record),
        _predictions=output.predictions,
        _final_fit=output.findings.final_fit,
        _intervals=output.intervals,
        _tuned_fit=output.findings.tuned_fit,
        _worst_row_indices=output.findings.error_analysis.outlier_rows,
        _group_errors=output.group_errors,
        _cleaned=cleaned,
        _full_fits=output.full_fits,
    )
