"""A line through the origin: three identities, with each side from a separate simulation."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from biasvar.api.lab_result import Lab
from biasvar.labs.shared import build_run_info
from biasvar.metrics.stats import moments
from biasvar.results.formatting import format_number
from biasvar.results.lab_record import (
    IdentityRow,
    LabSettings,
    LabTable,
    SlopeDistribution,
    SlopeVarianceRow,
)
from biasvar.results.profile_record import Points
from biasvar.utils import limits
from biasvar.utils.arrays import Floats, iter_chunks
from biasvar.utils.checks import check_integer, check_non_negative
from biasvar.utils.seeds import make_rng

# The number of new points on which each round's loss is measured.
TEST_POINTS = 50
# Two sides agree if they differ by at most this many standard errors.
MAX_Z_SCORE = 3.0
# For each identity: its number, and the name and the key in `simulate`'s output of each side.
IDENTITIES = (
    (1, "E[Θ*]", "mean_theta", "θ_true", "theta"),
    (2, "θ_best", "theta_best", "θ_true", "theta"),
    (2, "L(θ_best)", "bias_loss", "L(E[Θ*])", "mean_theta_loss"),
    (3, "E[L_var(Θ*)]", "variance_loss", "Var[Θ*] E[X²]", "var_theta_times_x2"),
)
# The figures show this many fitted lines, and at most this many samples of one training set.
PLOTTED_LINE_COUNT = 40
MAX_PLOTTED_SAMPLES = 200
# Odd, so that the true slope is the centre of a bin.
BIN_COUNT = 41
# The values of m that the run's own is compared with, and the limit on the rounds of each.
COMPARED_SIZES = (5, 10, 20, 50, 100)
MAX_COMPARED_ROUNDS = 5_000
# Θ* is a scaled Student's t with m degrees of freedom, so its moment of order k needs m > k.
MIN_SIZE_FOR_MEAN, MIN_SIZE_FOR_VARIANCE, MIN_SIZE_FOR_VARIANCE_ERROR = 2, 3, 5

type _DrawValues = Callable[[np.random.Generator, int], Floats]


class _MonteCarloMean(NamedTuple):
    value: float
    standard_error: float


@dataclass(frozen=True)
class _Simulation:
    """The lab's model. Each `_draw_*` method returns one value for each of `round_count` rounds."""

    theta: float
    m: int
    noise_std: float
    n_rounds: int
    seed: int

    def estimate_slope_moments(self) -> tuple[_MonteCarloMean, _MonteCarloMean]:
        """Estimate the mean and the variance of the fitted slope."""
        mean = self._estimate_mean("slopes", self._draw_slopes)

        def draw_squared_deviations(rng: np.random.Generator, round_count: int) -> Floats:
            deviations = self._draw_slopes(rng, round_count) - mean.value
            return deviations**2 * self.n_rounds / (self.n_rounds - 1)

        return mean, self._estimate_mean("slopes", draw_squared_deviations)

    def estimate_mean_x_squared(self) -> _MonteCarloMean:
        def draw_squares(rng: np.random.Generator, round_count: int) -> Floats:
            x, _ = self._sample(rng, round_count, TEST_POINTS)
            return np.asarray((x**2).mean(axis=1))

        return self._estimate_mean("population", draw_squares)

    def estimate_best_slope(self, mean_x_squared: float) -> _MonteCarloMean:
        """Estimate E[XY] / E[X²], with a standard error from the delta method."""
        products = self._estimate_mean("population", partial(self._draw_residual_products, 0.0))
        slope = products.value / mean_x_squared
        residuals = self._estimate_mean("population", partial(self._draw_residual_products, slope))
        return _MonteCarloMean(slope, residuals.standard_error / mean_x_squared)

    def estimate_loss(self, seed_key: str, slope: float) -> _MonteCarloMean:
        def draw_losses(rng: np.random.Generator, round_count: int) -> Floats:
            return _compute_losses(*self._sample(rng, round_count, TEST_POINTS), slope)

        return self._estimate_mean(seed_key, draw_losses)

    def estimate_excess_loss(self, best_slope: float) -> _MonteCarloMean:
        """Estimate the fitted slope's loss minus that of `best_slope`, on the same test points."""

        def draw_differences(rng: np.random.Generator, round_count: int) -> Floats:
            slopes = self._draw_slopes(rng, round_count)
            x, y = self._sample(rng, round_count, TEST_POINTS)
            return _compute_losses(x, y, slopes) - _compute_losses(x, y, best_slope)

        return self._estimate_mean("excess", draw_differences)

    def compute_exact_variance(self) -> float:
        if self.m < MIN_SIZE_FOR_VARIANCE:
            return math.inf if self.noise_std else 0.0
        return self.noise_std**2 / (self.m - 2)

    def compute_histogram(self) -> tuple[Floats, Floats]:
        """Bin the slopes of `estimate_slope_moments`. Return the edges and each bin's fraction."""
        scale = min(math.sqrt(self.compute_exact_variance()), 2 * self.noise_std)
        # If `noise_std` is 0 or negligible, the edges must still be distinct.
        half_width = 4 * scale if scale > 1e-9 * abs(self.theta) else abs(self.theta) or 1.0
        edges = self.theta + np.linspace(-half_width, half_width, BIN_COUNT + 1)
        chunks = self._iter_values("slopes", self._draw_slopes)
        counts = reduce(np.add, (np.histogram(slopes, edges)[0] for slopes in chunks))
        return edges, counts / self.n_rounds

    def fit_example_lines(self) -> tuple[Floats, Points]:
        """Return the slopes of a few training sets, and the samples of the first."""
        x, y = self._sample(make_rng(self.seed, "lines"), PLOTTED_LINE_COUNT, self.m)
        sample = Points(x[0, :MAX_PLOTTED_SAMPLES].copy(), y[0, :MAX_PLOTTED_SAMPLES].copy())
        return _fit_slopes(x, y), sample

    def _iter_values(self, seed_key: str, draw_values: _DrawValues) -> Iterator[Floats]:
        """Yield all rounds' values, in chunks. The same `seed_key` gives the same numbers."""
        rng = make_rng(self.seed, seed_key)
        for chunk in iter_chunks(self.n_rounds, self.m + TEST_POINTS):
            yield draw_values(rng, chunk.stop - chunk.start)

    def _estimate_mean(self, seed_key: str, draw_values: _DrawValues) -> _MonteCarloMean:
        summaries = (
            moments.summarize_moments(values, None, None)
            for values in self._iter_values(seed_key, draw_values)
        )
        means = moments.finalize_moments(reduce(moments.merge_moments, summaries), self.n_rounds)
        return _MonteCarloMean(float(means.mean), float(means.standard_error))

    def _sample(
        self, rng: np.random.Generator, round_count: int, size: int
    ) -> tuple[Floats, Floats]:
        x, noise = rng.standard_normal((2, round_count, size))
        return x, self.theta * x + self.noise_std * noise

    def _draw_slopes(self, rng: np.random.Generator, round_count: int) -> Floats:
        return _fit_slopes(*self._sample(rng, round_count, self.m))

    def _draw_residual_products(
        self, slope: float, rng: np.random.Generator, round_count: int
    ) -> Floats:
        x, y = self._sample(rng, round_count, TEST_POINTS)
        return np.asarray(np.vecdot(x, y - slope * x) / TEST_POINTS)


def simulate(
    theta: float, m: int, noise_std: float, n_rounds: int, seed: int = 0
) -> dict[str, float]:
    """Simulate least-squares fits of the slope in Y = theta·X + ξ, for standard normal X.

    Parameters
    ----------
    theta : float
        The true slope.
    m : int
        The number of rows in each training set.
    noise_std : float
        The standard deviation of the noise ξ.
    n_rounds : int
        The number of training sets.
    seed : int, default=0
        The seed of the random number generator.

    Returns
    -------
    estimates : dict of str to float
        Each of these keys, and its Monte Carlo standard error under the key plus "_error":

        - "mean_theta" and "var_theta": the mean and the variance of the fitted slope Θ*.
        - "theta_best": the slope with the lowest loss, E[XY] / E[X²].
        - "bias_loss": the loss of that slope.
        - "mean_theta_loss": the loss of the mean fitted slope.
        - "variance_loss": the expected loss of Θ*, minus "bias_loss".
        - "var_theta_times_x2": Var[Θ*] E[X²].

    Examples
    --------
    >>> from biasvar.labs import slope
    >>> estimates = slope.simulate(theta=2.0, m=12, noise_std=1.0, n_rounds=2000)
    >>> round(estimates["mean_theta"], 1), round(estimates["var_theta"], 1)
    (2.0, 0.1)
    """
    check_non_negative(abs(theta), "theta")
    check_non_negative(noise_std, "noise_std")
    limits.ROUNDS.check(check_integer(n_rounds, "n_rounds", 2))
    limits.LAB_ROWS.check(check_integer(m, "m", 1))
    check_integer(seed, "seed", 0)

    simulation = _Simulation(theta, m, noise_std, n_rounds, seed)
    mean_theta, var_theta = simulation.estimate_slope_moments()
    mean_x_squared = simulation.estimate_mean_x_squared()
    theta_best = simulation.estimate_best_slope(mean_x_squared.value)
    estimates = {
        "mean_theta": mean_theta,
        "var_theta": var_theta,
        "theta_best": theta_best,
        "bias_loss": simulation.estimate_loss("best loss", theta_best.value),
        "mean_theta_loss": simulation.estimate_loss("mean loss", mean_theta.value),
        "variance_loss": simulation.estimate_excess_loss(theta_best.value),
        "var_theta_times_x2": _compute_product(var_theta, mean_x_squared),
    }
    values = {}
    for name, estimate in estimates.items():
        values[name], values[f"{name}_error"] = estimate
    return values


def report(
    theta: float = 2.0, m: int = 10, noise_std: float = 1.0, n_rounds: int = 20_000, seed: int = 0
) -> Lab:
    """Run the lab, as `biasvar lab slope` does.

    Parameters
    ----------
    theta : float, default=2.0
        The true slope.
    m : int, default=10
        The number of rows in each training set.
    noise_std : float, default=1.0
        The standard deviation of the noise ξ.
    n_rounds : int, default=20000
        The number of training sets.
    seed : int, default=0
        The seed of the random number generator.

    Returns
    -------
    result : Lab
        The distribution of the fitted slope, and both sides of each identity, with their Monte
        Carlo standard errors.
    """
    values = simulate(theta, m, noise_std, n_rounds, seed)
    values |= {"theta": float(theta), "theta_error": 0.0}
    rows = tuple(
        IdentityRow(
            identity=f"{number}. {left_name} = {right_name}",
            left_name=left_name,
            right_name=right_name,
            left=values[left_key],
            left_error=values[f"{left_key}_error"],
            right=values[right_key],
            right_error=values[f"{right_key}_error"],
        )
        for number, left_name, left_key, right_name, right_key in IDENTITIES
    )
    simulation = _Simulation(float(theta), m, float(noise_std), n_rounds, seed)
    variance = _MonteCarloMean(values["var_theta"], values["var_theta_error"])
    variance_rows = _compare_sizes(simulation, variance)
    return Lab(
        name="slope",
        loss="squared",
        rows=rows,
        tables=(_build_table(rows), _build_variance_table(variance_rows, m)),
        conclusions=(
            f"{_describe_mean(simulation, rows[0])} {_describe_variance(simulation, variance)}",
            _describe_agreement(simulation, rows),
        ),
        notes=(),
        run=build_run_info(f"{n_rounds:,} rounds of {m:,} samples", seed),
        settings=LabSettings(n_rounds, simulation.noise_std),
        slope_distribution=SlopeDistribution(
            simulation.theta,
            m,
            values["mean_theta"],
            *simulation.fit_example_lines(),
            *simulation.compute_histogram(),
            variance_rows,
        ),
    )


def _compare_sizes(
    simulation: _Simulation, variance: _MonteCarloMean
) -> tuple[SlopeVarianceRow, ...]:
    """Estimate Var[Θ*] at each of `COMPARED_SIZES`. At `simulation.m`, reuse `variance`."""
    estimates = {simulation: variance} if simulation.m >= MIN_SIZE_FOR_VARIANCE else {}
    for m in set(COMPARED_SIZES) - {simulation.m}:
        resized = replace(simulation, m=m, n_rounds=min(simulation.n_rounds, MAX_COMPARED_ROUNDS))
        _, estimates[resized] = resized.estimate_slope_moments()
    rows = (
        SlopeVarianceRow(run.m, run.n_rounds, *estimate, run.compute_exact_variance())
        for run, estimate in estimates.items()
    )
    return tuple(sorted(rows, key=lambda row: row.m))


def _fit_slopes(x: Floats, y: Floats) -> Floats:
    return np.asarray(np.vecdot(x, y) / np.vecdot(x, x))


def _compute_losses(x: Floats, y: Floats, slope: Floats | float) -> Floats:
    """Compute each round's mean squared error. `slope` is one number, or one for each round."""
    return np.asarray(((y.T - slope * x.T) ** 2).mean(axis=0))


def _compute_product(a: _MonteCarloMean, b: _MonteCarloMean) -> _MonteCarloMean:
    """Multiply two independent estimates, and propagate their standard errors."""
    standard_error = math.hypot(a.standard_error * b.value, a.value * b.standard_error)
    return _MonteCarloMean(a.value * b.value, standard_error)


def _compute_z_score(row: IdentityRow) -> float:
    return abs(row.left - row.right) / max(math.hypot(row.left_error, row.right_error), 1e-12)


def _build_table(rows: tuple[IdentityRow, ...]) -> LabTable:
    header = ["identity", "left", "left SE", "right", "right SE", "difference / SE"]
    keys = ("identity", "left", "left_error", "right", "right_error")
    cells = [[*(row[key] for key in keys), f"{_compute_z_score(row):.1f}"] for row in rows]
    return LabTable("Both sides of each identity", header, cells)


def _build_variance_table(rows: tuple[SlopeVarianceRow, ...], m: int) -> LabTable:
    header = ["m", "rounds", "simulated", "SE", "exact"]
    cells = [
        [f"{row.m:,}", f"{row.n_rounds:,}", row.variance, row.standard_error, row.exact]
        for row in rows
    ]
    marked = next((index for index, row in enumerate(rows) if row.m == m), None)
    return LabTable("The variance of the fitted slope, by sample size", header, cells, marked)


def _describe_mean(simulation: _Simulation, row: IdentityRow) -> str:
    if simulation.m < MIN_SIZE_FOR_MEAN and simulation.noise_std:
        return "With one sample, the fitted slope has no mean, so it cannot be called unbiased."
    estimate_text = (
        f"Over {simulation.n_rounds:,} training sets its mean is {format_number(row.left)} "
        f"(standard error {format_number(row.left_error, 2)}), and the true slope is {row.right:g}."
    )
    if _compute_z_score(row) > MAX_Z_SCORE:
        return f"This run's mean slope is unusually far off for an unbiased fit. {estimate_text}"
    if not simulation.noise_std:
        return "Without noise, every fitted slope is the true one, so it is unbiased."
    return f"The fitted slope is unbiased, but it varies between training sets. {estimate_text}"


def _describe_variance(simulation: _Simulation, variance: _MonteCarloMean) -> str:
    if not simulation.noise_std:
        return "Its variance is 0."
    if simulation.m < MIN_SIZE_FOR_VARIANCE:
        return "With m of 2 or less its variance is infinite, so estimates of it do not converge."
    return (
        f"With m = {simulation.m:,} samples in each, its variance is "
        f"{format_number(variance.value)}. Theory gives (noise variance) / (m - 2) = "
        f"{simulation.compute_exact_variance():.4g}."
    )


def _describe_agreement(simulation: _Simulation, rows: tuple[IdentityRow, ...]) -> str:
    is_agreement = max(map(_compute_z_score, rows)) <= MAX_Z_SCORE
    subject = "Both sides of every identity agree within"
    if not is_agreement:
        subject = "The two sides of an identity differ by more than"
    text = f"{subject} three Monte Carlo standard errors (SE)."
    if simulation.m < MIN_SIZE_FOR_VARIANCE_ERROR and simulation.noise_std:
        return f"{text} With m below 5, rare extreme slopes make the SE of a variance unreliable."
    return text if is_agreement else f"{text} Try more rounds."
