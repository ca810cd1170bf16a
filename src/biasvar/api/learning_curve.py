"""`learning_curve`: the error and its components by training set size."""

from collections.abc import Iterable
from os import PathLike

from biasvar.api.result_types import LearningCurve
from biasvar.data.problems.problem import Problem
from biasvar.evaluation.decomposition.subset_fitter import MIN_SUBSET_TABLE_ROWS
from biasvar.evaluation.decomposition.table_curve import compute_table_curve
from biasvar.evaluation.simulation.problem_comparison import ProblemComparison
from biasvar.evaluation.simulation.problem_curve import compute_problem_curve
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.utils.arrays import Table
from biasvar.utils.errors import InputError
from biasvar.utils.options import Options
from biasvar.utils.timing.progress import Progress


def learning_curve(
    models: object,
    X: Table,
    y: object = None,
    sizes: Iterable[float] | None = None,
    *,
    noise: float | None = None,
    n_rounds: int = 200,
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
) -> LearningCurve:
    """Estimate the error and its components at several training set sizes.

    The result also forecasts the error with 2 and 4 times the data. For a table, the sizes are
    subsets of each fold's training rows. For a known problem, each size is simulated.

    Parameters
    ----------
    models : estimator, str, callable, grid or dict
        The candidates: any object with `fit` and `predict`; a function without arguments that
        builds one; the name of a built-in model ("baseline", "linear", "ridge", "neighbours",
        "tree", "forest", "boosting" or "blend"); a grid from `vary`, `polynomials`, `splines` or
        `law`; or a dict that maps labels to any of these. Each fit gets a fresh copy.
    X : array-like, sparse matrix, data frame, Problem or str
        The features, of shape (n_samples, n_features); or a `Problem`, or the name of one in
        `PROBLEMS`. A problem takes no `y`, `noise`, `groups`, `time`, `gap`, `sample_weight` or
        `sigma`.
    y : array-like of shape (n_samples,), default=None
        The target: numbers for regression, or class labels of any type for classification. It is
        required unless `X` is a problem.
    sizes : iterable of int or float, default=None
        The training set sizes, as numbers of rows. For a table, they may instead be fractions of a
        fold's training rows, and a size between that and the table's own is extrapolated. If None,
        they halve from a fold's training rows down to a sixteenth; for a problem they are 25, 50,
        100 and 200, or multiples of its design.
    noise : float, default=None
        The irreducible error, if it is known: the variance of the noise for squared loss, and in
        classification the loss of the true probabilities. If None, it is measured from repeated
        values of X, or else estimated from reference models. For a large table it is then left
        unknown, and reported together with bias².
    n_rounds : int, default=200
        For a problem, the number of training sets at each size. It is ignored for a table.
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
    result : LearningCurve
        The error and components of each candidate at each size, and the `forecast`.

    See Also
    --------
    decompose : Decompose the error on a table into bias², variance and noise.
    simulate : Decompose the error on a problem whose truth is known.

    Examples
    --------
    >>> import biasvar as bv
    >>> X, y = bv.PROBLEMS["cubic"].sample(200)
    >>> curve = bv.learning_curve(bv.polynomials(3), X, y, sizes=[20, 80, 160], noise=0.01)
    >>> [row.n_train for row in curve.rows]
    [20, 80, 160]
    >>> curve.rows[0].variance > curve.rows[-1].variance
    True
    """
    options = Options.from_arguments(locals())
    if isinstance(X, Problem | str):
        if any(value is not None for value in (y, noise, groups, time, gap, sample_weight, sigma)):
            raise InputError(
                "A Problem defines its own rows and noise, so it takes no y, noise, groups, time, "
                "gap, sample_weight or sigma. Pass the sizes as sizes=."
            )
        problem_comparison = ProblemComparison.from_problem(models, X, None, options)
        return LearningCurve(**vars(compute_problem_curve(problem_comparison, sizes, n_rounds)))
    if y is None:
        raise InputError("y is missing. Pass X and y, or a Problem in place of both.")
    comparison = TableComparison.from_table(models, X, y, options, MIN_SUBSET_TABLE_ROWS)
    curve, predictions = compute_table_curve(comparison, sizes, noise)
    return LearningCurve(**vars(curve), _predictions=predictions)
