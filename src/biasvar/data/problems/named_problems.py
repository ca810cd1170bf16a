"""The built-in problems, by name."""

import numpy as np

from biasvar.data.problems.problem import Problem
from biasvar.utils.arrays import Floats
from biasvar.utils.checks import check_choice


def compute_sine(x: Floats) -> Floats:
    return np.asarray(np.sin(1.5 * x) + 0.5 * x)


def compute_cubic(x: Floats) -> Floats:
    return x - x**3


def _compute_friedman1(X: Floats) -> Floats:
    a, b, c, d, e = X.T[:5]
    return np.asarray(10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e)


def _compute_increasing_noise_std(x: Floats) -> Floats:
    return 0.1 + 0.15 * (x + 3)


def _compute_wave_probability(X: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-3 * (X[:, 1] - np.sin(2 * X[:, 0])))))


def _compute_pinwheel_probabilities(X: Floats) -> Floats:
    radius, angle = np.hypot(*X.T)[:, None], np.arctan2(X[:, 1], X[:, 0])[:, None]
    odds = np.exp(2.5 * radius * np.cos(angle + 0.8 * radius - 2 * np.pi * np.arange(3) / 3))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


PROBLEMS = {
    problem.name: problem
    for problem in (
        Problem(compute_sine, 0.5, (-3, 3), name="sine"),
        Problem(compute_cubic, 0.1, (-1, 1), name="cubic"),
        Problem(_compute_friedman1, 1.0, [(0, 1)] * 10, name="friedman1"),
        Problem(compute_sine, _compute_increasing_noise_std, (-3, 3), name="uneven"),
        Problem(
            _compute_wave_probability,
            x_range=[(-2, 2)] * 2,
            classes=("below", "above"),
            name="wave",
        ),
        Problem(
            _compute_pinwheel_probabilities,
            x_range=[(-2, 2)] * 2,
            classes=("a", "b", "c"),
            name="pinwheel",
        ),
    )
}


def as_problem(problem: Problem | str) -> Problem:
    if isinstance(problem, Problem):
        return problem
    return PROBLEMS[check_choice(problem, "problem", PROBLEMS)]
