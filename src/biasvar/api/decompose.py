"""`decompose`: the components of the error, from one table."""

from os import PathLike

from biasvar.api.result_types import Decomposition
from biasvar.evaluation.decomposition.method_selection import decompose_table
from biasvar.evaluation.table_comparison import MIN_CURVE_POINT_COUNT, TableComparison
from biasvar.utils.arrays import Table
from biasvar.utils.options import Options
from biasvar.utils.timing.progress import Progress


def decompose(
    models: object,
    X: Table,
    y: object,
    *,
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
) -> Decomposition:
    """Decompose each candidate's error on a table into bias², variance and noise.

    The components refer to a model that is fitted to all of the table's rows, and equal those of
    `diagnose`. The variance is measured from fits to disjoint subsets of each fold's training rows,
    and bias² is the error that variance and noise leave. On a small design with replicates, bias²
    is the lack of fit.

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
        Whether to show progress, or a function to call with (done, total). If None, progress is
        shown on a terminal.
    checkpoint : str or path-like, default=None
        A directory in which to save finished work. Repeating the call resumes from it.
    client : dask.distributed.Client or str, default=None
        A Dask client, or the address of its scheduler, to run the fits on. If None, they run on
        this machine.

    Returns
    -------
    result : Decomposition
        The error and components of each candidate, with 95% confidence intervals.

    See Also
    --------
    diagnose : Decompose the error, and find and evaluate remedies.
    learning_curve : Estimate the error at several training set sizes.
    simulate : Decompose the error on a problem whose truth is known.

    Examples
    --------
    >>> import biasvar as bv
    >>> X, y = bv.PROBLEMS["sine"].sample(200)
    >>> result = bv.decompose(bv.polynomials([1, 5]), X, y, noise=0.25)
    >>> result.to_frame()[["model", "error", "bias_sq"]].round(1)
          model  error  bias_sq
    0  degree 1    0.7      0.5
    1  degree 5    0.3      0.0
    """
    options = Options.from_arguments(locals())
    comparison = TableComparison.from_table(models, X, y, options, MIN_CURVE_POINT_COUNT)
    decomposition = decompose_table(comparison, noise)
    return Decomposition(
        **vars(decomposition.build_record("decompose")),
        _predictions=decomposition.build_predictions(),
        _full_fits=decomposition.full_fits,
    )
