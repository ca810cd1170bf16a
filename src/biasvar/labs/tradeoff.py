"""The bias-variance trade-off: polynomials of increasing degree, fitted to a noisy sine."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from biasvar.api.lab_result import Lab
from biasvar.data.dataset import Sample
from biasvar.data.problems.named_problems import compute_sine
from biasvar.evaluation.result_rows import build_simulation_row
from biasvar.evaluation.simulation.pointwise_profile import build_instability_notes, build_profile
from biasvar.fitting.jobs.round_accumulator import RoundAccumulator, RoundComponents
from biasvar.labs.shared import MAX_SIMILAR_RATIO, build_run_info, check_x_y, simulate_degrees
from biasvar.metrics.losses import SQUARED
from biasvar.metrics.stats.intervals import Estimate
from biasvar.models.curves import polynomial_fit
from biasvar.models.curves.polynomial_fit import PolynomialFit
from biasvar.models.curves.polynomials import polynomials
from biasvar.results.formatting import COMPONENT_NAMES, format_number
from biasvar.results.lab_record import LabSettings, LabTable
from biasvar.results.rows import ComponentsRow
from biasvar.utils import limits
from biasvar.utils.arrays import Floats
from biasvar.utils.checks import check_integer, check_non_negative
from biasvar.utils.errors import InputError

X_TEST = np.linspace(-2.5, 2.5, 100)
DEGREES = list(range(1, 13))
N_ROUNDS = 200
N_TRAIN = 30
NOISE_STD = 0.5

Results = Mapping[int, Mapping[str, float]]


def true_function(x: ArrayLike) -> Floats:
    """Compute the lab's truth, sin(1.5x) + 0.5x.

    Parameters
    ----------
    x : array-like
        The points.

    Returns
    -------
    y : ndarray
        The noise-free target, in the shape of `x`.
    """
    return compute_sine(np.asarray(x, dtype=float))


def generate_data(n_samples: int, noise_std: float, seed: int) -> tuple[Floats, Floats]:
    """Draw a training set: first all of x, uniform on [-3, 3], and then all the normal noise.

    Parameters
    ----------
    n_samples : int
        The number of rows.
    noise_std : float
        The standard deviation of the noise.
    seed : int
        The seed of the random number generator.

    Returns
    -------
    x : ndarray of shape (n_samples,)
        The feature.
    y : ndarray of shape (n_samples,)
        `true_function(x)` plus the noise.
    """
    n_samples = check_integer(n_samples, "n_samples", 1)
    x, noise = _draw_x_and_noise(n_samples, check_integer(seed, "seed", 0))
    return x, _compute_targets(x, noise, check_non_negative(noise_std, "noise_std"))


def _draw_x_and_noise(n_samples: int, seed: int) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(seed)
    return rng.uniform(-3, 3, n_samples), rng.standard_normal(n_samples)


def _compute_targets(x: Floats, noise: Floats, noise_std: float) -> Floats:
    return compute_sine(x) + noise_std * noise


def fit_polynomial(x: ArrayLike, y: ArrayLike, degree: int) -> PolynomialFit:
    """Fit a polynomial by least squares.

    Parameters
    ----------
    x : array-like of shape (n_samples,)
        The feature.
    y : array-like of shape (n_samples,)
        The target.
    degree : int
        The degree of the polynomial.

    Returns
    -------
    fit : PolynomialFit
        The fit, for `predict_polynomial`. It prints its coefficients.
    """
    x, y = check_x_y(x, y)
    return polynomial_fit.fit_polynomial(Sample(x[:, None], y), check_integer(degree, "degree", 0))


def predict_polynomial(fit: PolynomialFit, x: ArrayLike) -> Floats:
    """Evaluate a fitted polynomial.

    Parameters
    ----------
    fit : PolynomialFit
        The output of `fit_polynomial`.
    x : array-like
        The points.

    Returns
    -------
    y_pred : ndarray
        The predictions, in the shape of `x`.
    """
    points = np.asarray(x, dtype=float)
    return fit.predict(points.reshape(-1, 1)).reshape(points.shape)


def decompose(predictions: ArrayLike, y_true: ArrayLike) -> tuple[float, float]:
    """Compute bias² and variance with the textbook's estimators.

    Parameters
    ----------
    predictions : array-like of shape (n_rounds, n_points)
        Each round's predictions at the test points.
    y_true : array-like of shape (n_points,)
        The noise-free target at the test points.

    Returns
    -------
    bias_sq : float
        The mean squared difference between the mean prediction and `y_true`.
    variance : float
        The mean variance of the predictions over the rounds, with divisor `n_rounds`.

    Examples
    --------
    >>> from biasvar.labs import tradeoff
    >>> tradeoff.decompose([[1, 2], [3, 2]], [1, 2])
    (0.5, 0.5)
    """
    rounds, truth = np.asarray(predictions, dtype=float), np.asarray(y_true, dtype=float)
    if rounds.ndim != 2 or rounds.shape[1:] != truth.shape or rounds.size == 0:
        raise InputError(
            f"predictions must have shape (n_rounds, len(y_true)), but it has {rounds.shape} and "
            f"y_true has {truth.shape}."
        )
    accumulator = RoundAccumulator(SQUARED, truth, len(rounds))
    with np.errstate(all="ignore"):  # a single round has no standard error
        summary = accumulator.update(range(len(rounds)), rounds[:, None])
        [components] = accumulator.finish(summary, corrected=False)
    return components.bias_sq.value, components.variance.value


def expected_test_error(predictions: ArrayLike, y_true: ArrayLike, noise_std: float) -> float:
    """Compute the expected squared error on new noisy observations.

    Parameters
    ----------
    predictions : array-like of shape (n_rounds, n_points)
        Each round's predictions at the test points.
    y_true : array-like of shape (n_points,)
        The noise-free target at the test points.
    noise_std : float
        The standard deviation of the noise.

    Returns
    -------
    error : float
        The mean of (prediction - y_true)², plus `noise_std`².
    """
    return sum(decompose(predictions, y_true)) + check_non_negative(noise_std, "noise_std") ** 2


def sweep_degrees(
    degrees: Iterable[int], n_rounds: int, n_train: int, noise_std: float = NOISE_STD, seed: int = 0
) -> dict[int, dict[str, float]]:
    """Decompose the error of each degree on 100 evenly spaced points from -2.5 to 2.5.

    Parameters
    ----------
    degrees : iterable of int
        The polynomial degrees.
    n_rounds : int
        The number of training sets.
    n_train : int
        The number of rows in each training set.
    noise_std : float, default=0.5
        The standard deviation of the noise.
    seed : int, default=0
        Round b fits every degree to `generate_data(n_train, noise_std, seed + b)`.

    Returns
    -------
    results : dict of int to dict
        For each degree, its "bias_sq", "variance" and "test_error".

    Examples
    --------
    >>> from biasvar.labs import tradeoff
    >>> results = tradeoff.sweep_degrees(range(1, 13), n_rounds=200, n_train=30)
    >>> tradeoff.best_degree(results), tradeoff.crossover_degree(results)
    (5, 4)
    """
    return _to_results(_simulate_components(degrees, n_rounds, n_train, noise_std, seed), noise_std)


def _simulate_components(
    degrees: Iterable[int], n_rounds: int, n_train: int, noise_std: float, seed: int
) -> dict[int, RoundComponents]:
    limits.ROUNDS.check(check_integer(n_rounds, "n_rounds", 1))
    limits.LAB_ROWS.check(check_integer(n_train, "n_train", 1))
    generate_data(1, noise_std, seed)  # validates the arguments once, not in every round

    def draw_rounds(rounds: range) -> tuple[Floats, Floats]:
        draws = [_draw_x_and_noise(n_train, seed + index) for index in rounds]
        x, noise = np.array(draws).swapaxes(0, 1)
        return x, _compute_targets(x, noise, noise_std)

    return simulate_degrees(degrees, draw_rounds, Sample(X_TEST, compute_sine(X_TEST)), n_rounds)


def _to_results(
    components_by_degree: dict[int, RoundComponents], noise_std: float
) -> dict[int, dict[str, float]]:
    return {
        degree: {
            "bias_sq": components.bias_sq.value,
            "variance": components.variance.value,
            "test_error": components.excess.value + float(noise_std) ** 2,
        }
        for degree, components in components_by_degree.items()
    }


def best_degree(results: Results) -> int:
    """Find the degree with the lowest test error.

    Parameters
    ----------
    results : dict
        The output of `sweep_degrees`.

    Returns
    -------
    degree : int
        That degree, or the lowest of them in a tie.
    """
    return int(min(results, key=lambda degree: (results[degree]["test_error"], degree)))


def crossover_degree(results: Results) -> int | None:
    """Find the lowest degree whose variance is at least its bias².

    Parameters
    ----------
    results : dict
        The output of `sweep_degrees`.

    Returns
    -------
    degree : int or None
        That degree, or None if there is none.
    """
    degrees = [degree for degree, row in results.items() if row["variance"] >= row["bias_sq"]]
    return int(min(degrees)) if degrees else None


def answers() -> dict[str, float]:
    """Compute the answers to the exercise, with the lab's default settings.

    Returns
    -------
    answers : dict of str to float
        "best_degree", "best_test_error", "crossover_degree", "bias_sq_degree_1" and
        "variance_degree_12".
    """
    results = sweep_degrees(DEGREES, N_ROUNDS, N_TRAIN, NOISE_STD)
    best, crossover = best_degree(results), crossover_degree(results)
    return {
        "best_degree": float(best),
        "best_test_error": results[best]["test_error"],
        "crossover_degree": float("nan" if crossover is None else crossover),
        "bias_sq_degree_1": results[1]["bias_sq"],
        "variance_degree_12": results[12]["variance"],
    }


def report(
    degrees: Iterable[int] = DEGREES,
    n_rounds: int = N_ROUNDS,
    n_train: int = N_TRAIN,
    noise_std: float = NOISE_STD,
    seed: int = 0,
) -> Lab:
    """Run the lab, as `biasvar lab tradeoff` does.

    Parameters
    ----------
    degrees : iterable of int, default=1 to 12
        The polynomial degrees.
    n_rounds : int, default=200
        The number of training sets.
    n_train : int, default=30
        The number of rows in each training set.
    noise_std : float, default=0.5
        The standard deviation of the noise.
    seed : int, default=0
        Round b fits every degree to `generate_data(n_train, noise_std, seed + b)`.

    Returns
    -------
    result : Lab
        The components of each degree and the conclusion, to print, plot or save.
    """
    check_integer(n_rounds, "n_rounds", 2)
    by_degree = _simulate_components(degrees, n_rounds, n_train, noise_std, seed)
    by_label = {f"degree {degree}": components for degree, components in by_degree.items()}
    results = _to_results(by_degree, noise_std)
    noise = float(noise_std) ** 2
    exact_noise = Estimate.from_exact(noise)
    rows = tuple(
        build_simulation_row(candidate, n_train, by_degree[candidate.value], exact_noise)
        for candidate in polynomials(list(by_degree)).candidates
    )
    truth = Sample(X_TEST, compute_sine(X_TEST))
    sample = Sample(*generate_data(n_train, noise_std, seed))
    splitting = f"{n_rounds:,} training sets of {n_train:,} rows"
    return Lab(
        name="tradeoff",
        loss="squared",
        rows=rows,
        tables=(_build_table(rows, list(results).index(best_degree(results))),),
        conclusions=(_describe_best_degree(results, noise), *_describe_extreme_degrees(results)),
        notes=tuple(build_instability_notes(by_label, n_rounds, noise)),
        run=build_run_info(splitting, seed, parameter="degree"),
        profile=build_profile(truth, np.full(len(X_TEST), noise), sample, by_label),
        settings=LabSettings(n_rounds, float(noise_std)),
    )


def _build_table(rows: Iterable[ComponentsRow], best_index: int) -> LabTable:
    header = ["degree", "bias²", "variance", "noise", "test error", "median round"]
    keys = ("value", "bias_sq", "variance", "noise", "error", "typical_error")
    return LabTable("", header, [[row[key] for key in keys] for row in rows], best_index)


def _describe_best_degree(results: Results, noise: float) -> str:
    best, crossover = best_degree(results), crossover_degree(results)
    if crossover is None:
        crossover_text = "Variance stays below bias²."
    elif crossover == min(results):
        crossover_text = f"Variance is already at least bias² at degree {crossover}."
    else:
        crossover_text = f"The lowest degree whose variance is at least its bias² is {crossover}."
    predicate = "has the lowest test error," if len(results) > 1 else "has a test error of"
    return (
        f"Degree {best} {predicate} {format_number(results[best]['test_error'])}, "
        f"of which {format_number(noise)} is noise (irreducible error). {crossover_text}"
    )


def _describe_extreme_degrees(results: Results) -> list[str]:
    """Compare the lowest and the highest degree with the best, unless there is only one."""
    if len(results) == 1:
        return []
    best = best_degree(results)
    sentences = []
    for degree, side in ((min(results), "below"), (max(results), "above")):
        if degree != best:
            sentences.append(_compare_with_best(results, degree, best))
        elif degree > 0:
            sentences.append(f"No degree {side} {best} was tried, and one may be better.")
    return sentences


def _compare_with_best(results: Results, degree: int, best: int) -> str:
    row, best_row = results[degree], results[best]
    error_text = f"its test error is {format_number(row['test_error'])}"
    if row["test_error"] <= MAX_SIMILAR_RATIO * best_row["test_error"]:
        return f"Degree {degree} is nearly as good as degree {best}: {error_text}."
    key = max("bias_sq", "variance", key=lambda key: row[key] - best_row[key])
    failures = {("bias_sq", True): "underfits", ("variance", False): "overfits"}
    return (
        f"Degree {degree} {failures.get((key, degree < best), 'is worse')}: {error_text}, mainly "
        f"because its {COMPONENT_NAMES[key]} is {format_number(row[key])}, against "
        f"{format_number(best_row[key])} at degree {best}."
    )
