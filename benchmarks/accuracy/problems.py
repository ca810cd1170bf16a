"""Problems with known components. Constants are set on TUNING, and reported on HELD_OUT."""

from functools import cache

import numpy as np
from scipy.special import softmax
from sklearn import datasets

import biasvar as bv


def make_uniform_sampler(n_features, low=0.0, high=1.0):
    return lambda rng, n: rng.uniform(low, high, (n, n_features))


def make_normal_sampler(n_features, correlation=0.0):
    def draw(rng, n):
        independent, shared = rng.normal(size=(n, n_features)), rng.normal(size=(n, 1))
        return np.sqrt(1 - correlation) * independent + np.sqrt(correlation) * shared

    return draw


def make_categorical_sampler(n_features, *category_counts):
    """Sample normal features, followed by one-hot encoded categorical ones."""

    def draw(rng, n):
        probabilities = [1 / np.arange(2, count + 2) for count in category_counts]
        indicators = [np.eye(len(p))[rng.choice(len(p), n, p=p / p.sum())] for p in probabilities]
        return np.hstack([rng.normal(size=(n, n_features)), *indicators])

    return draw


@cache
def load_standardized(name):
    X = getattr(datasets, f"load_{name}")().data
    return (X - X.mean(axis=0)) / X.std(axis=0)


def make_real_sampler(name):
    """Sample a real table's rows, jittered so that no two draws are equal."""

    def draw(rng, n):
        X = load_standardized(name)
        return X[rng.integers(len(X), size=n)] + 0.3 * rng.normal(size=(n, X.shape[1]))

    return draw


def draw_coef(count, seed):
    return np.random.default_rng(seed).normal(size=count)


def make_regression(name, f, sampler, noise_fraction, shape=None):
    """`noise_fraction` of the target's variance is noise. `shape` makes it heteroscedastic."""
    X = bv.Problem(f, sampler=sampler).sample(20_000)[0]
    x = X[:, 0] if X.shape[1] == 1 else X
    noise_std = np.sqrt(f(x).var() * noise_fraction / (1 - noise_fraction))
    if shape is None:
        return bv.Problem(f, noise_std, sampler=sampler, name=name)
    noise_std /= np.sqrt(np.mean(shape(x) ** 2))
    return bv.Problem(f, lambda x: noise_std * shape(x), sampler=sampler, name=name)


def make_classification(name, logits, sampler):
    def compute_probabilities(X):
        return softmax(np.column_stack([np.zeros(len(X)), *logits(X)]), axis=1)

    count = compute_probabilities(sampler(np.random.default_rng(0), 2)).shape[1]
    return bv.Problem(compute_probabilities, sampler=sampler, classes=count, name=name)


def make_positive_regression(name, loss, logarithm, sampler, variation=0.6):
    """Counts, or amounts whose standard deviation is `variation` times their mean."""

    def compute_mean(X):
        return np.exp(logarithm(X))

    noise_std = (lambda X: variation * compute_mean(X)) if loss == "gamma" else 0.0
    return bv.Problem(
        compute_mean, noise_std, sampler=sampler, distribution=loss, name=f"{loss}, {name}"
    )


sin, cos, tanh, exp, pi = np.sin, np.cos, np.tanh, np.exp, np.pi

TUNING = [
    make_regression("friedman 1", bv.PROBLEMS["friedman1"].f, make_uniform_sampler(10), 0.05),
    make_regression("sine", bv.PROBLEMS["sine"].f, make_uniform_sampler(1, -3, 3), 0.2),
    make_regression(
        "steps",
        lambda X: 2.0 * (X[:, 0] > 0.4) + (X[:, 1] > 0.7) * (X[:, 2] > 0.3) * 3,
        make_uniform_sampler(5),
        0.05,
    ),
    make_regression("dense linear", lambda X: X @ draw_coef(30, 1), make_normal_sampler(30), 0.3),
    make_regression(
        "sparse wide",
        lambda X: 2 * tanh(X[:, 0]) + X[:, 1] * X[:, 2] + abs(X[:, 3]),
        make_normal_sampler(40, 0.2),
        0.2,
    ),
    make_regression(
        "shops",
        lambda X: X[:, 3:] @ draw_coef(11, 2) + X[:, 0] * (1 + 2 * X[:, 3]) + sin(2 * X[:, 1]),
        make_categorical_sampler(3, 3, 8),
        0.25,
    ),
    make_regression(
        "wine",
        lambda X: X[:, 0] + 0.5 * X[:, 6] ** 2 - tanh(X[:, 9] * X[:, 12]),
        make_real_sampler("wine"),
        0.35,
    ),
    make_regression("weak", lambda X: X[:, 0] + cos(2 * X[:, 1]), make_normal_sampler(8), 0.8),
    make_regression(
        "disc",
        lambda X: 1.0 * (np.hypot(X[:, 0], X[:, 1]) < 0.7) + 0.5 * X[:, 2],
        make_uniform_sampler(3, -1, 1),
        0.1,
    ),
    make_regression(
        "fanning",
        lambda X: X[:, 0] * exp(X[:, 1]) + sin(4 * X[:, 2]),
        make_uniform_sampler(4, -1, 1),
        0.3,
        lambda X: 1.3 + X[:, 0],
    ),
    make_regression(
        "chirp",
        lambda x: sin(12 * x**2) * (1 + x) + (x > 0.5),
        make_uniform_sampler(1, 0, 1.5),
        0.06,
    ),
    make_regression(
        "many small",
        lambda X: np.sin(1.5 * X) @ (1 / np.arange(1, 13) ** 0.7) + 0.5 * X[:, 0] * X[:, 5],
        make_normal_sampler(12, 0.3),
        0.15,
    ),
]

HELD_OUT = [
    make_regression(
        "friedman 3",
        lambda X: np.arctan((0.2 + 3 * X[:, 1] * X[:, 2]) / (0.1 + X[:, 0])),
        make_uniform_sampler(4),
        0.15,
    ),
    make_regression(
        "two peaks",
        lambda x: exp(-200 * (x - 0.3) ** 2) + 0.6 * exp(-20 * (x - 0.7) ** 2),
        make_uniform_sampler(1),
        0.25,
        lambda x: 0.6 + x,
    ),
    make_regression(
        "terraces",
        lambda X: np.floor(3 * X[:, 0]) + 2 * X[:, 1] * (X[:, 2] > 0.5),
        make_uniform_sampler(6),
        0.08,
    ),
    make_regression(
        "clinics",
        lambda X: X[:, 4:] @ draw_coef(17, 5) + X[:, 0] ** 2 / 2 + X[:, 1] * (X[:, 4] - X[:, 5]),
        make_categorical_sampler(4, 5, 12),
        0.3,
    ),
    make_regression(
        "fading slopes",
        lambda X: X @ (draw_coef(35, 6) * 0.85 ** np.arange(35)) + np.maximum(X[:, 1], 0),
        make_normal_sampler(35, 0.3),
        0.25,
    ),
    make_regression(
        "tumours",
        lambda X: tanh(X[:, 0] + X[:, 7]) + 0.5 * X[:, 1] + sin(X[:, 24]),
        make_real_sampler("breast_cancer"),
        0.2,
    ),
    make_regression(
        "diabetes",
        lambda X: X[:, 2] + 0.7 * X[:, 8] + 0.4 * X[:, 2] * X[:, 3] - 0.3 * X[:, 6],
        make_real_sampler("diabetes"),
        0.5,
    ),
    make_regression(
        "ripples",
        lambda X: sin(pi * X[:, 0]) * cos(pi * X[:, 1]) + X[:, 2] / 2,
        make_uniform_sampler(5, -1, 1),
        0.12,
    ),
]

TUNING_CLASSES = [
    make_classification(
        "2, wave", lambda X: [3 * (X[:, 1] - sin(2 * X[:, 0]))], make_uniform_sampler(2, -2, 2)
    ),
    make_classification(
        "2, linear", lambda X: [X @ draw_coef(15, 3) * 0.5], make_normal_sampler(15)
    ),
    make_classification(
        "2, rare", lambda X: [2 * X[:, 0] + X[:, 1] * X[:, 2] - 3], make_normal_sampler(6)
    ),
    make_classification(
        "2, boxes", lambda X: [4 * ((X[:, 0] > 0.4) & (X[:, 1] > 0.3)) - 2], make_uniform_sampler(4)
    ),
    make_classification(
        "3, bowls", lambda X: [2 * X[:, 0] ** 2 - 2, 3 * X[:, 1] - X[:, 2]], make_normal_sampler(5)
    ),
    make_classification(
        "3, uneven",
        lambda X: [X[:, 3:] @ draw_coef(6, 4) + 2 * X[:, 0] - 1, 2 * X[:, 1] - 3],
        make_categorical_sampler(3, 6),
    ),
    make_classification(
        "5, linear", lambda X: (X @ draw_coef((8, 4), 5)).T, make_normal_sampler(8)
    ),
    make_classification(
        "5, uneven",
        lambda X: [3 * sin(X[:, k] * 1.5) + X[:, k + 1] - 0.8 * k for k in range(4)],
        make_normal_sampler(6),
    ),
]

HELD_OUT_CLASSES = [
    make_classification(
        "2, ring", lambda X: [4 * (np.hypot(X[:, 0], X[:, 1]) - 1.2)], make_normal_sampler(4)
    ),
    make_classification(
        "2, rare",
        lambda X: [1.6 * X[:, 2] + X[:, 8] + 0.5 * X[:, 3] ** 2 - 3],
        make_real_sampler("diabetes"),
    ),
    make_classification(
        "3, saddle",
        lambda X: [2.5 * X[:, 0] + X[:, 2], 2.5 * X[:, 1] * tanh(X[:, 0])],
        make_normal_sampler(6, 0.2),
    ),
    make_classification(
        "3, uneven",
        lambda X: [2 * X[:, 0] + 2 * X[:, 4] - 2, 2.5 * abs(X[:, 1]) - 4.5 + X[:, 2]],
        make_categorical_sampler(4, 4),
    ),
    make_classification(
        "5, sectors",
        lambda X: [
            2 * (X[:, 0] * (cos(a) - 1) + X[:, 1] * sin(a)) for a in 2 * pi * np.arange(1, 5) / 5
        ],
        make_normal_sampler(4),
    ),
    make_classification(
        "5, uneven",
        lambda X: [1.5 * X[:, 2 * k] + tanh(2 * X[:, 2 * k + 1]) - 0.7 * k for k in range(1, 5)],
        make_real_sampler("wine"),
    ),
]

TUNING_POSITIVE = [
    make_positive_regression(
        "plane", "poisson", lambda X: 0.5 + X @ draw_coef(6, 7) / 4, make_normal_sampler(6)
    ),
    make_positive_regression(
        "rare", "poisson", lambda X: sin(2 * X[:, 0]) + X[:, 1] / 2 - 1.5, make_normal_sampler(4)
    ),
    make_positive_regression(
        "bends",
        "gamma",
        lambda X: 5 + sin(3 * X[:, 0]) + X[:, 1] * X[:, 2],
        make_uniform_sampler(5, -1, 1),
    ),
]

HELD_OUT_POSITIVE = [
    make_positive_regression(
        "visits",
        "poisson",
        lambda X: 1 + tanh(X[:, 0] * X[:, 1]) + X[:, 2] / 3,
        make_normal_sampler(5),
    ),
    make_positive_regression(
        "claims",
        "poisson",
        lambda X: X[:, 3:] @ draw_coef(6, 8) / 2 + abs(X[:, 0]) / 2 - 1.6,
        make_categorical_sampler(3, 6),
    ),
    make_positive_regression(
        "traffic",
        "poisson",
        lambda X: 3 + sin(6 * X[:, 0]) / 2 + (X[:, 1] > 0.6),
        make_uniform_sampler(4),
    ),
    make_positive_regression(
        "costs", "gamma", lambda X: 7 + X @ draw_coef(10, 9) / 5, make_normal_sampler(10, 0.3), 0.9
    ),
    make_positive_regression(
        "waits",
        "gamma",
        lambda X: cos(4 * X[:, 0]) + 2 * X[:, 1] * X[:, 2],
        make_uniform_sampler(5),
        0.3,
    ),
    make_positive_regression(
        "sizes", "gamma", lambda X: tanh(X[:, 2]) + X[:, 8] ** 2 / 5, make_real_sampler("diabetes")
    ),
]
