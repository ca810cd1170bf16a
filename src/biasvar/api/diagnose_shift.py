"""`diagnose_shift`: why a model's error changed on new rows, and which remedies lower it."""

from dataclasses import replace

from biasvar.api.shift_result import ShiftDiagnosis
from biasvar.diagnostics.shift.tables import NewRows, ShiftTables
from biasvar.diagnostics.shift.workflow import run_shift_diagnosis
from biasvar.utils.arrays import Table
from biasvar.utils.options import Options
from biasvar.utils.timing.progress import Progress


def diagnose_shift(
    X: Table,
    y: object,
    X_new: Table,
    y_new: object = None,
    model: object = None,
    *,
    remedies: bool = True,
    loss: str | None = None,
    task: str | None = None,
    groups: object = None,
    groups_new: object = None,
    time: object = None,
    time_new: object = None,
    sample_weight: object = None,
    sample_weight_new: object = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> ShiftDiagnosis:
    """Explain why a model that was trained on an old table does worse on a new one.

    The increase in error is decomposed into covariate shift, concept shift and extrapolation. The
    features are ranked by the error that they explain, broken inputs are identified, and remedies
    are evaluated on held-out new rows.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The features of the old rows, on which the model was trained.
    y : array-like of shape (n_samples,)
        Their target: numbers for regression, or class labels of any type for classification.
    X_new : array-like, sparse matrix or data frame of shape (n_samples_new, n_features)
        The features of the new rows. The columns of a frame are matched by name.
    y_new : array-like of shape (n_samples_new,), default=None
        Their target. Rows in which it is missing are left out. If None, the new error is
        estimated, and concept shift cannot be seen.
    model : estimator, str or callable, default=None
        Any object with `fit` and `predict`, a function without arguments that builds one, or the
        name of a built-in model. A fresh copy is fitted to the old rows. If None, it is "boosting".
    remedies : bool, default=True
        Whether to evaluate remedies, which refits the model. If False, or without `y_new`, the only
        remedy is the repair of any broken inputs.
    loss : {"squared", "poisson", "gamma", "brier", "log", "zero_one"}, default=None
        The loss that defines the error. If None, it is "squared" in regression and "brier" in
        classification, or "zero_one" for a classifier without `predict_proba`.
    task : {"regression", "classification"}, default=None
        The kind of problem. If None, it is inferred from the model, or else from `y`.
    groups : array-like of shape (n_samples,), default=None
        A group label for each old row. Folds keep each group whole, and intervals allow for the
        correlation within it.
    groups_new : array-like of shape (n_samples_new,), default=None
        The same for the new rows.
    time : array-like of shape (n_samples,), default=None
        A number or date for each old row. The old error is then measured on expanding windows.
    time_new : array-like of shape (n_samples_new,), default=None
        The same for the new rows. A remedy is then tested only on rows later than it learned from.
    sample_weight : array-like of shape (n_samples,), default=None
        A non-negative weight for each old row, used in both fitting and scoring.
    sample_weight_new : array-like of shape (n_samples_new,), default=None
        The same for the new rows.
    seed : int, default=0
        The seed of the splits, and of any `random_state` that the model leaves unset.
    n_jobs : int, default=None
        The maximum number of cores, or -1 for all. If None, all are used once the run is long
        enough to benefit. It does not affect the result.
    progress : bool or callable, default=None
        Whether to show the stage and the time left, or a function to call with the (done, total)
        blocks of each stage. If None, progress is shown on a terminal.

    Returns
    -------
    result : ShiftDiagnosis
        The `verdict`, both errors, the components of their difference, the responsible `features`
        and the ranked `advice`. Its `model` has the first remedy applied.

    See Also
    --------
    diagnose : Find what limits a model on one table.

    Examples
    --------
    >>> import biasvar as bv
    >>> X, y = bv.PROBLEMS["friedman1"].sample(600)
    >>> X_new = X[300:].copy()
    >>> X_new[:, 3] *= 1000
    >>> shift = bv.diagnose_shift(X[:300], y[:300], X_new, y[300:], "linear")
    >>> shift.verdict, shift.features[0].column, shift.features[0].kind
    ('data_quality', 'x3', 'unit')
    """
    # Shortcut engines need finite numbers, which new rows may not have.
    options = replace(Options.from_arguments(locals()), engine="refit")
    new_rows = NewRows(X_new, y_new, groups_new, time_new, sample_weight_new)
    try:
        tables = ShiftTables.from_input(X, y, new_rows, model, options)
        record, fit_model = run_shift_diagnosis(tables, remedies)
    finally:
        options.meter.clear_line()
    return ShiftDiagnosis(**vars(record), _fit_model=fit_model)
