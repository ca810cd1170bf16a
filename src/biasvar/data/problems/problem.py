"""A known truth, from which fresh training sets can be drawn."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from biasvar.data.containers import as_table, copy_for_model, take_rows
from biasvar.data.problems.distributions import DISTRIBUTIONS
from biasvar.data.target import as_labels, as_probabilities
from biasvar.utils.arrays import Array, Floats, Table
from biasvar.utils.checks import check_choice, check_integer, check_non_negative
from biasvar.utils.errors import InputError
from biasvar.utils.seeds import make_rng, seed_global_rngs

GRID_TEST_POINT_COUNT = 100
RANDOM_TEST_POINT_COUNT = 2000


@dataclass(frozen=True, eq=False)
class Problem:
    """A data-generating process: a true function, its noise, and the distribution of x.

    Give exactly one of `x_range`, `sampler` and `design`.

    Parameters
    ----------
    f : callable
        The true function. It takes the features, as a 1-D array if there is only one. For
        regression it returns the mean target of each row. For classification it returns a row of
        class probabilities for each row or, for two classes, the second class's probability.

    noise_std : float or callable, default=0.0
        The standard deviation of the noise, or a function of x that returns it for each row.

    x_range : tuple of (float, float) or list of such tuples, default=None
        `(low, high)` of a uniformly distributed feature, or one such pair for each feature.

    sampler : callable, default=None
        `sampler(rng, n)` returns `n` rows of features, drawn with the
        `numpy.random.Generator` `rng`.

    design : array-like or dataframe of shape (n_samples, n_features), default=None
        Fixed features for every training set, so that only the noise is redrawn.

    classes : int or sequence, default=None
        For classification, the class labels or their number.

    distribution : {"normal", "poisson", "gamma"}, default="normal"
        The distribution of a regression target, whose mean is `f`. Use "poisson" for counts,
        without `noise_std`, and "gamma" for positive amounts.

    name : str, default="custom"
        The name of the problem in results.

    Attributes
    ----------
    labels : ndarray of shape (n_classes,) or None
        The class labels, in the order of the columns of `truth`. None for regression.

    See Also
    --------
    simulate : Decompose a model's error over many training sets drawn from a problem.

    Examples
    --------
    >>> import numpy as np
    >>> import biasvar as bv
    >>> problem = bv.Problem(np.sin, noise_std=0.5, x_range=(-3, 3))
    >>> X, y = problem.sample(200)
    >>> X.shape, y.shape
    ((200, 1), (200,))
    """

    f: Callable[[Any], Any]
    noise_std: float | Callable[[Any], Any] = 0.0
    x_range: Sequence[float] | Sequence[Sequence[float]] | None = None
    _: KW_ONLY
    sampler: Callable[[np.random.Generator, int], Any] | None = None
    design: Table = None
    classes: int | Sequence[Any] | None = None
    distribution: str = "normal"
    name: str = "custom"

    def __post_init__(self) -> None:
        if not callable(self.f):
            raise InputError(f"f must be a function of x, not a {type(self.f).__name__}.")
        if sum(source is not None for source in (self.x_range, self.sampler, self.design)) != 1:
            raise InputError(
                "Specify the distribution of x: give either x_range or sampler, or a design."
            )
        if self.design is not None:
            object.__setattr__(self, "design", copy_for_model(as_table(self.design, "design")))
        if self.x_range is not None:
            self._bounds  # noqa: B018
        if not callable(self.noise_std):
            check_non_negative(self.noise_std, "noise_std")
        if self.labels is not None and self.noise_std:
            raise InputError("With classes, the probabilities set the noise. Drop noise_std.")
        check_choice(self.distribution, "distribution", DISTRIBUTIONS)
        if self.distribution == "poisson" and self.noise_std:
            raise InputError("With counts, the mean sets the noise. Drop noise_std.")
        if self.distribution != "normal" and self.labels is not None:
            raise InputError("Classes have no distribution but their probabilities. Drop it.")

    @cached_property
    def labels(self) -> Array | None:
        if self.classes is None:
            return None
        is_count = not isinstance(self.classes, Iterable)
        labels = as_labels(
            range(check_integer(self.classes, "classes", 2)) if is_count else self.classes
        )
        check_integer(len(labels), "The number of classes", 2)
        return labels

    @cached_property
    def _bounds(self) -> Floats:
        try:
            bounds = np.array(self.x_range, dtype=float, ndmin=2)
            low, high = bounds.T
            if np.isfinite(bounds).all() and (low < high).all():
                return bounds
        except TypeError, ValueError:
            pass
        raise InputError(
            f"x_range must be (low, high) with low below high, or a list of such pairs, "
            f"not {self.x_range!r}."
        )

    @property
    def design_row_count(self) -> int:
        return 0 if self.design is None else int(self.design.shape[0])

    def sample(self, n: int, seed: int = 0) -> tuple[Table, Array]:
        """Draw a random dataset.

        Parameters
        ----------
        n : int
            The number of rows.

        seed : int, default=0
            The random seed. The same seed gives the same dataset.

        Returns
        -------
        X : ndarray, sparse matrix or dataframe of shape (n, n_features)
            The features, in the type that `sampler` or `design` has.

        y : ndarray of shape (n,)
            The noisy targets, or the class labels.

        Examples
        --------
        >>> import biasvar as bv
        >>> X, y = bv.PROBLEMS["wave"].sample(50, seed=1)
        >>> X.shape, sorted(set(y.tolist()))
        ((50, 2), ['above', 'below'])
        """
        X = self.draw_x(make_rng(seed, "sample x"), check_integer(n, "n", 1))
        y = self.draw_y(make_rng(seed, "sample y"), X)
        return X, y if self.labels is None else self.labels[y]

    def draw_x(self, rng: np.random.Generator, n: int) -> Table:
        """Draw features.

        Parameters
        ----------
        rng : numpy.random.Generator
            The source of randomness.

        n : int
            The number of rows. A `design` is repeated or truncated to this length.

        Returns
        -------
        X : ndarray, sparse matrix or dataframe of shape (n, n_features)
            The features.

        Examples
        --------
        >>> import numpy as np
        >>> import biasvar as bv
        >>> bv.PROBLEMS["sine"].draw_x(np.random.default_rng(0), 5).shape
        (5, 1)
        """
        if self.design is not None:
            return take_rows(self.design, np.arange(n) % self.design_row_count)
        if self.sampler is None:
            low, high = self._bounds.T
            return low + (high - low) * rng.random((n, len(low)))
        # A sampler may ignore the generator that it is given.
        with seed_global_rngs(int(rng.spawn(1)[0].integers(2**32))):
            X = as_table(self.sampler(rng, n), "The sampler's result")
        if X.shape[0] != n:
            raise InputError(f"sampler(rng, n) must give n rows, but gave {X.shape[0]} for {n}.")
        return X

    def draw_y(self, rng: np.random.Generator, X: Table) -> Array:
        """Draw a target for each row of `X`.

        Parameters
        ----------
        rng : numpy.random.Generator
            The source of randomness.

        X : ndarray, sparse matrix or dataframe of shape (n_samples, n_features)
            The features.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The noisy targets. For classification, indices into `labels`.

        Examples
        --------
        >>> import numpy as np
        >>> import biasvar as bv
        >>> bv.PROBLEMS["sine"].draw_y(np.random.default_rng(0), np.zeros((5, 1))).shape
        (5,)
        """
        truth = self.truth(X)
        if self.labels is None:
            return DISTRIBUTIONS[self.distribution].draw(rng, truth, self.compute_noise_std(X))
        return np.asarray((rng.random((len(truth), 1)) >= truth.cumsum(axis=1)[:, :-1]).sum(axis=1))

    def make_test_points(self, seed: int) -> tuple[Table, bool]:
        """Return the points at which a simulation scores models by default.

        Parameters
        ----------
        seed : int
            The random seed.

        Returns
        -------
        X : ndarray, sparse matrix or dataframe of shape (n_points, n_features)
            An even grid over one numeric feature of `x_range` or an array `design`. Otherwise the
            `design` itself, or a random sample.

        is_random : bool
            Whether `X` is a random sample.

        Examples
        --------
        >>> import biasvar as bv
        >>> X, is_random = bv.PROBLEMS["sine"].make_test_points(seed=0)
        >>> X.shape, is_random
        ((100, 1), False)
        """
        if (X := self.design) is not None:
            if not isinstance(X, np.ndarray) or X.shape[1:] != (1,) or X.dtype.kind not in "iuf":
                return X, False
            return np.linspace(X.min(), X.max(), GRID_TEST_POINT_COUNT)[:, None], False
        if self.sampler is None and len(self._bounds) == 1:
            low, high = self._bounds[0]
            return np.linspace(low, high, GRID_TEST_POINT_COUNT)[:, None], False
        return self.draw_x(make_rng(seed, "test points"), RANDOM_TEST_POINT_COUNT), True

    def truth(self, X: Table) -> Floats:
        """Evaluate the true function, without noise.

        Parameters
        ----------
        X : ndarray, sparse matrix or dataframe of shape (n_samples, n_features)
            The features. A single feature may be a 1-D array.

        Returns
        -------
        truth : ndarray of shape (n_samples,) or (n_samples, n_classes)
            The mean target of each row, or its class probabilities in the order of `labels`.

        Examples
        --------
        >>> import numpy as np
        >>> import biasvar as bv
        >>> problem = bv.Problem(lambda x: x**2, noise_std=0.1, x_range=(0, 3))
        >>> problem.truth(np.array([1.0, 2.0]))
        array([1., 4.])
        """
        if self.labels is None:
            return _evaluate(self.f, "f", X, (X.shape[0],))
        shapes = [(X.shape[0], len(self.labels))] + [(X.shape[0],)] * (len(self.labels) == 2)
        values = _evaluate(self.f, "f", X, *shapes)
        probabilities = np.column_stack([1 - values, values]) if values.ndim == 1 else values
        return as_probabilities(probabilities, "The values of f")

    def compute_noise_std(self, X: Table) -> Floats:
        """Compute the standard deviation of a regression target at each row.

        Parameters
        ----------
        X : ndarray, sparse matrix or dataframe of shape (n_samples, n_features)
            The features. A single feature may be a 1-D array.

        Returns
        -------
        std : ndarray of shape (n_samples,)
            `noise_std` at each row. For a Poisson target, the square root of the mean.

        Examples
        --------
        >>> import numpy as np
        >>> import biasvar as bv
        >>> counts = bv.Problem(lambda x: x, x_range=(1, 9), distribution="poisson")
        >>> counts.compute_noise_std(np.array([4.0, 9.0]))
        array([2., 3.])
        """
        if self.distribution == "poisson":
            return DISTRIBUTIONS["poisson"].compute_std(self.truth(X), np.zeros(X.shape[0]))
        if not callable(self.noise_std):
            return np.full(X.shape[0], float(self.noise_std))
        std = _evaluate(self.noise_std, "noise_std", X, (X.shape[0],))
        check_non_negative(std.min(), "noise_std(x)")
        return std


def _evaluate(
    function: Callable[[Any], Any], name: str, X: Table, *shapes: tuple[int, ...]
) -> Floats:
    if isinstance(X, np.ndarray):
        X = (X[:, 0] if X.shape[1:] == (1,) else X).copy()
    values = np.asarray(function(X), dtype=float)
    if values.ndim == 0:
        values = np.full(X.shape[0], values)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape not in shapes:
        raise InputError(f"{name} must give an array of shape {shapes[0]}, not {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError(f"{name} gave NaN or infinity. Keep x to where it is defined.")
    return values
