"""`diagnose_predictions`: the diagnosis of a model that cannot be refitted, from its output."""

from biasvar.utils.arrays import Table
from biasvar.utils.options import Options
from biasvar.utils.timing.progress import Progress
lazy from biasvar.api.prediction_result import PredictionDiagnosis
lazy from biasvar.diagnostics.predictions.workflow import run_prediction_diagnosis


def diagnose_predictions(
    X: Table,
    y: object,
    y_pred: object,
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
    progress: Progress = None,
) -> PredictionDiagnosis:
    """Find out where a model's predictions are wrong, and how much of their error is reducible.

    The model itself is not needed. The residuals are searched for segments with a high error,
    missed patterns and outliers, and corrections of the predictions are cross-validated. The
    model's variance cannot be measured from one set of predictions, so it is reported as unknown.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The features, as raw columns: numbers, categories, dates and text, with missing values. They
        need not be those that the model reads.
    y : array-like of shape (n_samples,)
        The target: numbers for regression, or class labels of any type for classification.
    y_pred : array-like of shape (n_samples,) or (n_samples, n_classes)
        The predictions, of rows that the model was not trained on. They are values, class labels,
        the probability of the positive class of two, an array with a column of probabilities for
        each class in sorted order, or a data frame with the labels in its column names, as in
        "p_yes". Rows with a missing prediction are left out.
    metrics : list or dict, default=None
        Metrics to report beside the loss, as in `diagnose`. If None, binary classification with
        probabilities gets "roc_auc" and "average_precision".
    loss : {"squared", "poisson", "gamma", "brier", "log", "zero_one"}, default=None
        The loss that defines the error. If None, it is "squared" for values, "brier" for
        probabilities and "zero_one" for class labels.
    task : {"regression", "classification"}, default=None
        The kind of problem. If None, it is classification if `y_pred` has several columns, and is
        otherwise inferred from `y`.
    groups : array-like of shape (n_samples,), default=None
        A group label for each row. A correction is tested on other groups than it was fitted to,
        and the confidence intervals count each group once.
    time : array-like of shape (n_samples,), default=None
        A number or date for each row of a time series. A correction is then fitted only to rows
        earlier than those that it is tested on.
    gap : int, str or timedelta, default=None
        With `time`, the gap between those rows: a number of distinct times, or a duration such as
        "7D".
    sample_weight : array-like of shape (n_samples,), default=None
        A non-negative weight for each row, used in scoring and in fitting the corrections.
    sigma : float, array-like of shape (n_samples,) or "replicates", default=None
        The standard deviation of `y`, for all rows or for each, or "replicates" to estimate it from
        repeated values of X. Rows are weighted by 1 / sigma².
    seed : int, default=0
        The seed of the folds and of the corrections.
    n_jobs : int, default=None
        The maximum number of cores, or -1 for all. If None, all are used on a table that is large
        enough to benefit. It does not affect the result.
    progress : bool or callable, default=None
        Whether to show the stage, or a function to call with the (done, total) folds. If None,
        progress is shown on a terminal.

    Returns
    -------
    result : PredictionDiagnosis
        The `error`, its `reducible` fraction, the `segments`, `missed` patterns, outlying
        `few_rows` and `advice`. Its method `correct` applies the first correction to new rows.

    See Also
    --------
    diagnose : Diagnose a model that can be refitted, including its variance.
    from_predictions : Decompose the error of predictions from many training sets.

    Examples
    --------
    >>> import biasvar as bv
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = bv.PROBLEMS["cubic"].sample(400)
    >>> model = LinearRegression().fit(X[:200], y[:200])
    >>> result = bv.diagnose_predictions(X[200:], y[200:], model.predict(X[200:]))
    >>> result.reducible > 0.5, result.variance
    (True, None)
    >>> result.advice[0].code
    'correct'
    """
    options = Options.from_arguments(locals())
    try:
        output = run_prediction_diagnosis(X, y, y_pred, metrics, options)
    finally:
        options.meter.clear_line()
    return PredictionDiagnosis(
        **vars(output.record),
        _predictions=output.predictions,
        _worst_row_indices=output.outlier_rows,
        _fit_corrector=output.fit_corrector,
    )
