"""`cross_validate`: each candidate's out-of-fold error."""

from os import PathLike

from biasvar.api.result_types import CrossValidation
from biasvar.evaluation.cross_validation import CrossValidationResults
from biasvar.evaluation.scoring.metric_set import MetricSet
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.utils.arrays import Table
from biasvar.utils.options import Options
from biasvar.utils.timing.progress import Progress


def cross_validate(
    models: object,
    X: Table,
    y: object,
    cv: object = None,
    *,
    metrics: object = None,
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
) -> CrossValidation:
    """Estimate each candidate's error on new rows, with a 95% confidence interval.

    The error is the mean loss of the out-of-fold predictions. All candidates are scored on the same
    folds, so their differences are paired.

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
    metrics : list or dict, default=None
        Metrics to report beside the loss. Each is "roc_auc", "average_precision", "f1",
        "balanced_accuracy", "mae", "rmse", a scikit-learn scorer or its name, or a function of
        (y_true, y_pred). A dict gives them names. If None, binary classification with probabilities
        gets "roc_auc" and "average_precision".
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
    result : CrossValidation
        The out-of-fold error, training error and metrics of each candidate.

    See Also
    --------
    select : Select a candidate by cross-validation.
    decompose : Decompose the error on a table into bias², variance and noise.
    vary : Build a grid of hyperparameter values for an estimator.

    Examples
    --------
    >>> import biasvar as bv
    >>> from sklearn.linear_model import Ridge
    >>> X, y = bv.PROBLEMS["sine"].sample(200)
    >>> result = bv.cross_validate({"line": Ridge(), "quintic": bv.polynomials(5)}, X, y)
    >>> result.to_frame()[["model", "error"]].round(1)
         model  error
    0     line    0.7
    1  quintic    0.3
    """
    options = Options.from_arguments(locals())
    comparison = TableComparison.from_table(models, X, y, options)
    metric_set = MetricSet.from_arguments(comparison, metrics)
    comparison = metric_set.prepare_comparison(comparison)
    validation = CrossValidationResults.compute(comparison, cv, metrics=metric_set)
    record = validation.build_record("cross_validate")
    return CrossValidation(**vars(record), _predictions=validation.predictions)
