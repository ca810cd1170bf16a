"""K-fold cross-validation: choosing the degree of a cubic, at increasing sample sizes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from biasvar.api.lab_result import Lab
from biasvar.data.dataset import Sample
from biasvar.data.problems.named_problems import compute_cubic
from biasvar.evaluation.simulation.pointwise_profile import build_profile
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.labs.shared import (
    MAX_SIMILAR_RATIO,
    build_engine,
    build_run_info,
    check_x_y,
    require_success,
    simulate_degrees,
)
from biasvar.metrics.stats.moments import estimate_mean
from biasvar.metrics.stats.one_standard_error import Score, choose_candidate
from biasvar.metrics.stats.pairing import BucketLosses
from biasvar.results.formatting import format_number
from biasvar.results.lab_record import LabSettings, LabTable, SampleSizeRow
from biasvar.results.profile_record import Profile
from biasvar.utils import limits
from biasvar.utils.arrays import Array, Floats
from biasvar.utils.checks import check_integer
from biasvar.utils.errors import InputError

SIZES = (30, 100, 300, 1000, 3000)
DEGREES = tuple(range(9))
NOISE_STD = 0.1
TRUE_DEGREE = 3
PROFILE_ROUND_COUNT = 200


def sample(n_samples: int, seed: int = 0) -> tuple[Floats, Floats]:
    """Draw X uniform on [-1, 1], and Y = X - X³ + 0.1ξ for standard normal ξ.

    Parameters
    ----------
    n_samples : int
        The number of rows.
    seed : int, default=0
        The seed of the random number generator.

    Returns
    -------
    X : ndarray of shape (n_samples,)
        The feature.
    Y : ndarray of shape (n_samples,)
        The target.
    """
    limits.LAB_ROWS.check(check_integer(n_samples, "n_samples", 1))
    rng = np.random.default_rng(check_integer(seed, "seed", 0))
    X = rng.uniform(-1, 1, n_samples)
    return X, compute_cubic(X) + NOISE_STD * rng.standard_normal(n_samples)


def features(x: ArrayLike, n: int) -> Floats:
    """Build the Vandermonde matrix of `x`.

    Parameters
    ----------
    x : array-like of shape (n_samples,)
        The points.
    n : int
        The highest power.

    Returns
    -------
    V : ndarray of shape (n_samples, n + 1)
        The powers 0 to `n` of each point.
    """
    powers = np.arange(check_integer(n, "n", 0) + 1)
    column = np.asarray(x, dtype=float)[..., None]
    return np.asarray(column**powers)


def optimise_loss(V: ArrayLike, y: ArrayLike) -> Floats:
    """Solve a linear least-squares problem.

    Parameters
    ----------
    V : array-like of shape (n_samples, n_features)
        The design matrix, such as the output of `features`.
    y : array-like of shape (n_samples,)
        The target.

    Returns
    -------
    coef : ndarray of shape (n_features,)
        The coefficients that minimise the squared loss of `V @ coef` against `y`.
    """
    design, y = np.asarray(V, dtype=float), np.asarray(y, dtype=float)
    if design.ndim != 2 or len(design) != len(y):
        raise InputError(
            f"V must have shape ({len(y)}, n_features) to match y, not {design.shape}."
        )
    # Unit norms keep the solver from treating a column of small numbers as zero.
    norms = np.linalg.norm(design, axis=0)
    norms[norms == 0] = 1
    return np.asarray(np.linalg.lstsq(design / norms, y)[0] / norms)


def split_data(X: ArrayLike, Y: ArrayLike, K: int, k: int) -> tuple[Array, Array, Array, Array]:
    """Split the rows, without shuffling, into K consecutive folds and hold one out.

    Parameters
    ----------
    X : array-like of shape (N,)
        The feature.
    Y : array-like of shape (N,)
        The target.
    K : int
        The number of folds, from 2 to N.
    k : int
        The index of the test fold, from 0 to K - 1.

    Returns
    -------
    X_train, Y_train, X_test, Y_test : ndarray
        The rows outside fold `k`, and the rows in it.
    """
    X, Y = np.asarray(X), np.asarray(Y)
    if len(Y) != (N := len(X)) or not check_integer(k, "k", 0) < check_integer(K, "K", 2) <= N:
        raise InputError(
            f"X and Y must have the same length N, with k < K <= N. Got len(X)={N}, "
            f"len(Y)={len(Y)}, k={k} and K={K}."
        )
    is_test = np.zeros(N, bool)
    is_test[k * N // K : (k + 1) * N // K] = True
    return X[~is_test], Y[~is_test], X[is_test], Y[is_test]


def cv(X: ArrayLike, Y: ArrayLike, K: int, n: int, seed: int = 0) -> float:
    """Compute the K-fold cross-validation loss of a polynomial.

    Parameters
    ----------
    X : array-like of shape (N,)
        The feature.
    Y : array-like of shape (N,)
        The target.
    K : int
        The number of folds, from 2 to N.
    n : int
        The degree of the polynomial.
    seed : int, default=0
        The seed with which the rows are shuffled once.

    Returns
    -------
    loss : float
        The unweighted mean of the K folds' mean squared errors.

    Examples
    --------
    >>> from biasvar.labs import kfold
    >>> X, Y = kfold.sample(300)
    >>> [round(kfold.cv(X, Y, K=5, n=degree), 2) for degree in (1, 3)]
    [0.03, 0.01]
    """
    losses, _ = _cross_validate_degrees(*check_x_y(X, Y), K, [n], seed)
    return float(losses[0])


def report(
    sizes: Iterable[int] = SIZES,
    degrees: Iterable[int] = DEGREES,
    folds: int = 5,
    n_rounds: int = 100,
    seed: int = 0,
) -> Lab:
    """Run the lab, as `biasvar lab kfold` does.

    Parameters
    ----------
    sizes : iterable of int, default=(30, 100, 300, 1000, 3000)
        The sample sizes.
    degrees : iterable of int, default=0 to 8
        The polynomial degrees.
    folds : int, default=5
        The number of folds.
    n_rounds : int, default=100
        The number of runs at each size, each on a new sample.
    seed : int, default=0
        Run b uses the seed `seed + b`.

    Returns
    -------
    result : Lab
        The losses at each size, and how often each selection rule finds the true degree.
    """
    sizes, degrees = limits.SIZES.to_list(sizes), limits.CANDIDATES.to_list(degrees)
    limits.ROUNDS.check(check_integer(n_rounds, "n_rounds", 1))
    seeds = range(seed, seed + n_rounds)
    results = [_run_size(size, degrees, folds, seeds) for size in sizes]
    rows = tuple(row for result in results for row in result.rows)
    median_title = f"The median {folds}-fold loss of {n_rounds:,} runs, by sample size"
    return Lab(
        name="kfold",
        loss="squared",
        rows=rows,
        tables=(
            _build_loss_table(median_title, results, "typical_error"),
            _build_loss_table(
                f"The {folds}-fold loss of one run, by sample size", results, "error"
            ),
            _build_selection_table(results, n_rounds),
        ),
        conclusions=(
            *(_describe_losses(rows, size, folds) for size in sorted({min(sizes), max(sizes)})),
            _describe_selection(results, degrees),
        ),
        notes=(),
        run=build_run_info(f"{folds} shuffled folds", seed, parameter="degree"),
        profile=_build_profile(min(sizes), degrees, seed),
        settings=LabSettings(n_rounds, NOISE_STD, folds, PROFILE_ROUND_COUNT),
    )


@dataclass(frozen=True)
class _SizeResult:
    """All runs at one sample size."""

    size: int
    # One for each degree.
    rows: list[SampleSizeRow]
    # The degree that each run selects: with the lowest loss, and the simplest that ties with it.
    lowest_degrees: list[int]
    simplest_degrees: list[int]

    @property
    def hit_rates(self) -> Floats:
        """The fraction of runs in which each of the two rules selects the true degree."""
        selected = np.array([self.lowest_degrees, self.simplest_degrees])
        return np.asarray((selected == TRUE_DEGREE).mean(axis=1))


def _run_size(size: int, degrees: list[int], K: int, seeds: range) -> _SizeResult:
    losses, training_losses, simplest_degrees = [], [], []
    for seed in seeds:
        X, Y = sample(size, seed)
        run_losses, simplest_degree = _cross_validate_degrees(X, Y, K, degrees, seed)
        losses.append(run_losses)
        simplest_degrees.append(simplest_degree)
        training_losses.append(_compute_training_losses(X, Y, degrees))
    lowest_degrees = [degrees[run_losses.argmin()] for run_losses in losses]
    median_losses = np.median(losses, axis=0)
    median_training_losses = np.median(training_losses, axis=0)
    rows = [
        SampleSizeRow(
            model=f"degree {degree}",
            value=degree,
            n_samples=size,
            error=losses[0][index],
            lowest=degree == lowest_degrees[0],
            best=degree == simplest_degrees[0],
            typical_error=median_losses[index],
            train_error=median_training_losses[index],
        )
        for index, degree in enumerate(degrees)
    ]
    return _SizeResult(size, rows, lowest_degrees, simplest_degrees)


def _cross_validate_degrees(
    X: Floats, Y: Floats, K: int, degrees: Iterable[int], seed: int
) -> tuple[Floats, int]:
    """Return each degree's K-fold loss, and the simplest degree that ties with the lowest."""
    order = np.random.default_rng(seed).permutation(len(X))
    engine = build_engine(degrees)
    fold_losses = []
    for k in range(check_integer(K, "K", 2)):
        X_train, Y_train, X_test, Y_test = split_data(X[order], Y[order], K, k)
        log = BlockLog(f"fold {k + 1}")
        fit = engine.fit(Sample(X_train[:, None], Y_train), 0, log)
        fold_losses.append((fit.predict(X_test[:, None]) - Y_test) ** 2)
        require_success(log)
    errors = np.mean([losses.mean(axis=1) for losses in fold_losses], axis=0)
    row_losses = np.hstack(fold_losses)
    standard_errors = estimate_mean(row_losses, None, None).standard_error
    weights = np.ones(len(X))
    scores = {
        candidate.label: Score(
            errors[i],
            standard_errors[i],
            BucketLosses(row_losses[i], weights),
            candidate.complexity,
        )
        for i, candidate in enumerate(engine.grid.candidates)
    }
    best_label = choose_candidate(scores, float(Y.var())).best
    return errors, engine.grid.values[list(scores).index(best_label)]


def _compute_training_losses(X: Floats, Y: Floats, degrees: Iterable[int]) -> Floats:
    fit = build_engine(degrees).fit(Sample(X[:, None], Y), 0, BlockLog())
    return np.asarray(np.mean((fit.predict(X[:, None]) - Y) ** 2, axis=1))


def _build_loss_table(title: str, results: list[_SizeResult], key: str) -> LabTable:
    """Tabulate the loss under `key`, with a row for each degree and a column for each size."""
    header = ["degree", *(f"N = {result.size:,}" for result in results)]
    rows_by_degree = zip(*(result.rows for result in results), strict=True)
    cells = [[rows[0].value, *(row[key] for row in rows)] for rows in rows_by_degree]
    return LabTable(title, header, cells)


def _build_selection_table(results: list[_SizeResult], n_rounds: int) -> LabTable:
    title = f"The degree selected in that run, and how often in {n_rounds:,} runs it is 3"
    header = ["samples", "lowest loss", "simplest tied", "lowest finds 3", "simplest tied finds 3"]
    cells = [
        [
            f"{result.size:,}",
            result.lowest_degrees[0],
            result.simplest_degrees[0],
            *(f"{rate:.0%}" for rate in result.hit_rates),
        ]
        for result in results
    ]
    return LabTable(title, header, cells)


def _describe_losses(rows: tuple[SampleSizeRow, ...], size: int, folds: int) -> str:
    """Describe the shape of the median loss against the degree, at one sample size."""
    rows_by_degree = {row.value: row for row in rows if row.n_samples == size}
    losses = {degree: row["typical_error"] for degree, row in rows_by_degree.items()}
    best, highest = min(losses, key=losses.__getitem__), max(losses)
    max_similar_loss = MAX_SIMILAR_RATIO * losses[best]
    prefix, loss_name = f"With {size:,} samples,", f"median {folds}-fold loss"
    best_text = f"degree {best} has the lowest {loss_name}, {format_number(losses[best])}"

    def format_change(key: str, start: int) -> str:
        first, last = (format_number(rows_by_degree[degree][key]) for degree in (start, highest))
        return f"from {first} to {last}"

    if highest < TRUE_DEGREE:
        return f"Every degree that was tried underfits the true cubic. {prefix} {best_text}."
    if losses[highest] > max_similar_loss:
        return (
            f"{prefix} high degrees overfit. From degree {best} to {highest}, the {loss_name} "
            f"rises {format_change('typical_error', best)}, while the median training loss falls "
            f"{format_change('train_error', best)}."
        )
    # The degrees that can represent the truth.
    unbiased = sorted(degree for degree in losses if degree >= TRUE_DEGREE)
    if len(unbiased) > 1 and all(losses[degree] <= max_similar_loss for degree in unbiased):
        return (
            f"{prefix} degrees {unbiased[0]} to {highest} are about equally good. The {loss_name} "
            f"changes only {format_change('typical_error', unbiased[0])}, and the noise alone "
            f"gives {NOISE_STD**2:g}."
        )
    return f"{prefix} {best_text}."


def _describe_selection(results: list[_SizeResult], degrees: list[int]) -> str:
    if TRUE_DEGREE not in degrees:
        return "The true degree, 3, was not tried, so neither selection rule can find it."
    lowest_rate, simplest_rate = np.mean([result.hit_rates for result in results], axis=0)
    rates_text = (
        f"The lowest loss found the true degree, 3, in {lowest_rate:.0%} of all runs. The "
        f"simplest tied rule found it in {simplest_rate:.0%}."
    )
    if max(degrees) == TRUE_DEGREE:
        return rates_text
    return (
        f"{rates_text} From degree 3 up, the loss tends to the noise, 0.01, so chance decides "
        "which of those is lowest, however many samples there are."
    )


def _build_profile(size: int, degrees: list[int], seed: int) -> Profile:
    """Fit new samples of `size` rows, to show the error that cross-validation estimates."""

    def draw_rounds(rounds: range) -> Floats:
        return np.array([sample(size, seed + index) for index in rounds]).swapaxes(0, 1)

    x = np.linspace(-1, 1, 100)
    truth = Sample(x, compute_cubic(x))
    by_degree = simulate_degrees(degrees, draw_rounds, truth, PROFILE_ROUND_COUNT)
    by_label = {f"degree {degree}": components for degree, components in by_degree.items()}
    return build_profile(
        truth, np.full(len(x), NOISE_STD**2), Sample(*sample(size, seed)), by_label
    )
