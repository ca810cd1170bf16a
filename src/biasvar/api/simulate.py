"""`simulate`: the components of the error when the truth is known."""

from os import PathLike

from biasvar.api.result_types import Decomposition
from biasvar.data.problems.problem import Problem
from biasvar.evaluation.outcomes import convert_log_to_notes
from biasvar.evaluation.simulation.pointwise_profile import (
    build_instability_notes,
    build_sampled_profile,
    build_seed_invariance_notes,
)
from biasvar.evaluation.simulation.problem_comparison import ProblemComparison
from biasvar.utils import limits
from biasvar.utils.arrays import Table
from biasvar.utils.checks import check_integer
from biasvar.utils.options import Options
from biasvar.utils.timing.progress import Progress


def simulate(
    models: object,
    problem: Problem | str,
    n_train: int | None = None,
    n_rounds: int = 200,
    *,
    n_seeds: int = 1,
    x_test: Table = None,
    loss: str | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    engine: str = "auto",
    progress: Progress = None,
    checkpoint: str | PathLike[str] | None = None,
    client: object = None,
) -> Decomposition:
    """Decompose each candidate's error on a problem whose truth is known.

    In each round, every candidate is fitted to a new training set and predicts the same test
    points. Bias² and variance are then computed from those predictions and the truth.

    Parameters
    ----------
    models : estimator, str, callable, grid or dict
        The candidates: any object with `fit` and `predict`; a function without arguments that
        builds one; the name of a built-in model ("baseline", "linear", "ridge", "neighbours",
        "tree", "forest", "boosting" or "blend"); a grid from `vary`, `polynomials`, `splines` or
        `law`; or a dict that maps labels to any of these. Each fit gets a fresh copy.
    problem : Problem or str
        The true function, noise and distribution of X; or the name of a problem in `PROBLEMS`, such
        as "sine".
    n_train : int, default=None
        The number of rows in each training set. If None, it is 30, or the size of the problem's
        fixed design.
    n_rounds : int, default=200
        The number of training sets, at least 2.
    n_seeds : int, default=1
        The number of fits to each training set, each with another seed. Above 1, the rows also have
        `variance_seed`, the variance that is due to the model's own randomness.
    x_test : array-like of shape (n_points, n_features), default=None
        The points at which the fits are scored. If None, they are 100 evenly spaced points for one
        feature, and otherwise the rows of the design or 2,000 random points.
    loss : {"squared", "poisson", "gamma", "brier", "log", "zero_one"}, default=None
        The loss that defines the error. The first three are for regression, and the others for
        classification. If None, it is "squared" in regression and "brier" in classification, or
        "zero_one" for a classifier without `predict_proba`.
    seed : int, default=0
        The seed of the training sets, and of any `random_state` that a model leaves unset.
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
        The error and components of each candidate. With one or two features, its `profile` has them
        at each test point.

    See Also
    --------
    Problem : Define a problem whose truth is known.
    decompose : Decompose the error on a table into bias², variance and noise.
    from_predictions : Decompose the error of predictions that were made elsewhere.

    Examples
    --------
    >>> import biasvar as bv
    >>> result = bv.simulate(bv.polynomials([1, 5]), "sine", n_train=50)
    >>> result.to_frame()[["model", "bias_sq", "noise"]].round(2)
          model  bias_sq  noise
    0  degree 1     0.48   0.25
    1  degree 5     0.00   0.25
    """
    options = Options.from_arguments(locals())
    comparison = ProblemComparison.from_problem(models, problem, x_test, options)
    sampler = comparison.build_sampler(n_train, n_rounds)
    n_seeds = check_integer(n_seeds, "n_seeds", 1)
    limits.ROUNDS.check(n_rounds * n_seeds)
    limits.PREDICTIONS.check(comparison.test_data.y.size * len(comparison.candidates) * n_seeds)
    [components_by_label], log = comparison.run_rounds([sampler], n_seeds)

    notes = (
        *convert_log_to_notes(log, bool(components_by_label)),
        *build_instability_notes(components_by_label, n_rounds, comparison.noise.value),
        *build_seed_invariance_notes(components_by_label),
    )
    rows = tuple(
        comparison.build_row(label, sampler.n_train, components)
        for label, components in components_by_label.items()
    )
    splitting = f"{n_rounds:,} training sets of {sampler.n_train:,} rows"
    if n_seeds > 1:
        splitting += f", {n_seeds} seeds each"
    return Decomposition(
        loss=comparison.candidates.loss.name,
        rows=rows,
        notes=notes,
        run=comparison.build_run_record("simulate", splitting, log),
        baseline=comparison.baseline,
        noise_source="truth",
        profile=build_sampled_profile(
            sampler, comparison.test_data, comparison.pointwise_noise, components_by_label
        ),
    )
