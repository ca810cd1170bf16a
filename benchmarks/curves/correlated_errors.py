"""Coverage of a curve's 95% intervals when its rows are correlated within groups or over time.

python benchmarks/curves/correlated_errors.py [--tuning] [--rounds N] [WORD ...]
"""

import argparse
from functools import partial

import numpy as np
from scipy import signal, stats

import biasvar as bv
from biasvar.data.dataset import Dataset
from biasvar.models.curves.inference.uncertainty import CurveFit

UNEQUAL_SIZES = [80, 40, 20, 10, 10, 5, 5, 3, 3, 2, 1, 1]


def draw_series(rng, shape, *phi):
    """A stationary autoregressive series of variance 1 along the last axis."""
    burn_in, polynomial = 300, [1, *np.negative(phi)]
    *leading, length = np.atleast_1d(shape)
    series = signal.lfilter([1], polynomial, rng.normal(size=(*leading, length + burn_in)))
    impulse_response = signal.lfilter([1], polynomial, np.eye(1, burn_in)[0])
    return series[..., burn_in:] / np.linalg.norm(impulse_response)


# Each design returns x, errors of variance 1, group IDs and times.
def draw_groups(rng, sizes, correlation, x_correlation=0.9):
    ids = np.repeat(np.arange(len(sizes)), sizes)
    x, errors = (
        fraction**0.5 * rng.normal(size=len(sizes))[ids]
        + (1 - fraction) ** 0.5 * rng.normal(size=len(ids))
        for fraction in (x_correlation, correlation)
    )
    return x, errors, ids, None


def draw_random_slopes(rng):
    ids, x = np.repeat(np.arange(8), 10), np.tile(np.linspace(-1.6, 1.6, 10), 8)
    return x, 0.7 * x * rng.normal(size=8)[ids] + 0.7 * rng.normal(size=80), ids, None


def draw_trend(rng, length, *phi, white=0.0):
    errors = (1 - white) ** 0.5 * draw_series(rng, length, *phi) + white**0.5 * rng.normal(
        size=length
    )
    return np.linspace(-1.7, 1.7, length), errors, None, np.arange(length)


def draw_covariate(rng, length, phi, x_phi):
    return draw_series(rng, length, x_phi), draw_series(rng, length, phi), None, np.arange(length)


def draw_irregular(rng):
    time = np.sort(rng.choice(600, 100, replace=False))
    return time / 175 - 1.7, draw_series(rng, 600, 0.95)[time], None, time


def draw_panel(rng, group_count, length, group, common, serial):
    """The last three are the variances of a group effect, a common AR(1) and each group's AR(1)."""
    shape = (group_count, length)
    errors = (
        group**0.5 * rng.normal(size=(group_count, 1))
        + common**0.5 * draw_series(rng, length, 0.7)
        + serial**0.5 * draw_series(rng, shape, 0.7)
        + (1 - group - common - serial) ** 0.5 * rng.normal(size=shape)
    )
    x = 0.7 * rng.normal(size=(group_count, 1)) + np.linspace(-1.2, 1.2, length)
    ids, time = np.indices(shape).reshape(2, -1)
    return x.ravel(), errors.ravel(), ids, time


# fmt: off
TUNING = {
    "groups: 10 of 20": partial(draw_groups, sizes=[20] * 10, correlation=0.9),
    "groups: 6 of 5, independent": partial(draw_groups, sizes=[5] * 6, correlation=0),
    "groups: unequal": partial(draw_groups, sizes=[50, 20, 10, 5, 5, 2, 2, 2], correlation=0.6),
    **{f"time: {n} rows, AR(1) {phi}": lambda rng, n=n, phi=phi: draw_trend(rng, n, phi)
       for n in (25, 200) for phi in (0, 0.6, 0.9)},
    "time: x autocorrelated": partial(draw_covariate, length=150, phi=0.7, x_phi=0.7),
    "both: 8 by 25": lambda rng: draw_panel(rng, 8, 25, 0.3, 0.3, 0.2),
    "both: independent": lambda rng: draw_panel(rng, 8, 25, 0, 0, 0),
}
HELD_OUT = {
    "groups: 4 of 15": partial(draw_groups, sizes=[15] * 4, correlation=0.5),
    "groups: 30 of 6": partial(draw_groups, sizes=[6] * 30, correlation=0.5),
    "groups: 12 of 1 to 80 rows": partial(draw_groups, sizes=UNEQUAL_SIZES, correlation=0.5),
    "groups: 8 with their own slopes": draw_random_slopes,
    "groups: 12, independent errors": partial(draw_groups, sizes=[10] * 12, correlation=0),
    **{f"time: {n} rows, AR(1) {phi}": lambda rng, n=n, phi=phi: draw_trend(rng, n, phi)
       for n, phis in ((40, (0, 0.5, 0.8)), (120, (-0.5, 0, 0.5, 0.8, 0.95)), (1000, (0.8, 0.98)))
       for phi in phis},
    "time: AR(2)": lambda rng: draw_trend(rng, 150, 0.5, 0.3),
    "time: AR(1) 0.9 under white noise": lambda rng: draw_trend(rng, 150, 0.9, white=0.6),
    "time: irregular": draw_irregular,
    "time: x and errors AR(1) 0.9": partial(draw_covariate, length=100, phi=0.9, x_phi=0.9),
    "time: x independent": partial(draw_covariate, length=100, phi=0.9, x_phi=0),
    "both: group effects, own series": lambda rng: draw_panel(rng, 12, 15, 0.4, 0, 0.4),
    "both: a common series": lambda rng: draw_panel(rng, 5, 60, 0, 0.6, 0),
    "both: all three": lambda rng: draw_panel(rng, 15, 40, 0.3, 0.3, 0.3),
    "both: independent errors": lambda rng: draw_panel(rng, 12, 15, 0, 0, 0),
}
# fmt: on


def measure_coverage(rng, draw, round_count):
    """The true curve is 0. A new reading has a new group, at a distant time."""
    covered, new_x = [], np.array([[-1.0], [0.0], [1.0]])
    for _ in range(round_count):
        x, errors, ids, time = draw(rng)
        data = Dataset(x[:, None], errors, group_ids=ids, time=time)
        fit = CurveFit.from_curve(bv.polynomials(1).fit_curve(0, data), data)
        parameters = fit.curve.get_parameters(["x"])
        t_value = abs(parameters.values[1]) / fit.compute_covariance(parameters)[1, 1] ** 0.5
        uncertainty, predicted = fit.compute_uncertainty(new_x), fit.curve.predict(new_x)
        reading = stats.norm.cdf(
            predicted + np.outer([-1, 1], uncertainty.compute_prediction_half_width())
        )
        covered.append(
            [
                t_value < stats.t.ppf(0.975, fit.compute_dof(parameters)[1]),
                t_value < 2.2,
                np.mean(np.abs(predicted) < uncertainty.compute_confidence_half_width()),
                np.mean(reading[1] - reading[0]),
            ]
        )
    return np.mean(covered, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("words", nargs="*")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--rounds", type=int, default=1000)
    arguments = parser.parse_args()
    print("| Design | Slope | Slope ± 2.2 SE | Band | New reading |\n|---|--:|--:|--:|--:|")
    for name, draw in (TUNING if arguments.tuning else HELD_OUT).items():
        if all(word in name for word in arguments.words):
            rng = np.random.default_rng(int(not arguments.tuning))
            coverage = measure_coverage(rng, draw, arguments.rounds)
            print(f"| {name} |", *(f"{100 * value:.1f} |" for value in coverage), flush=True)
