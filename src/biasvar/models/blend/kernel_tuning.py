"""Tuning the kernel's scales by the marginal likelihood of small independent blocks of rows.

scikit-learn's implementation needs memory and time of rows² x features for each gradient. This one
uses matrix products.
"""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import linalg

from biasvar.models.blend.kernel import JITTER, MATERN, NOISE, Kernel, KernelInputs, compute_matern
from biasvar.models.compute_budget import ComputeBudget
from biasvar.utils.arrays import Floats

# The maximum size of one block of the likelihood.
BLOCK_ROWS = 340
# Of the Gaussian prior on each log scale, which is centred on its initial value.
PRIOR_STD = 1.3
# Rprop: a step size grows while its gradient keeps its sign, and shrinks when the sign changes.
INITIAL_STEP_SIZE, MAX_STEP_SIZE, STEP_INCREASE, STEP_DECREASE = 0.5, 1.2, 1.3, 0.5


def tune_kernel(
    initial: Kernel,
    inputs: KernelInputs,
    targets: Floats,
    noise_ratios: Floats,
    budget: ComputeBudget,
) -> Kernel:
    """Return `initial` after a few steps towards the maximum a posteriori scales.

    Only the first rows are read, so they must be shuffled. `targets` is standardized.
    """
    row_count = budget.get_tuning_row_count(len(inputs), len(initial.linear_groups))
    edges = np.linspace(0, row_count, math.ceil(row_count / BLOCK_ROWS) + 1).astype(int)
    blocks = [
        _LikelihoodBlock(inputs[start:stop], targets[start:stop], noise_ratios[start:stop])
        for start, stop in pairwise(edges)
    ]
    prior_stds = np.full(len(initial.log_scales), PRIOR_STD)
    prior_stds[[MATERN, NOISE]] *= 2

    optimizer = _Rprop(initial.log_scales)

    def take_step(batch: list[_LikelihoodBlock]) -> None:
        kernel = replace(initial, log_scales=optimizer.position)
        gradient = np.mean([block.compute_gradient(kernel) for block in batch], axis=0)
        prior_gradient = (kernel.log_scales - initial.log_scales) / prior_stds**2
        optimizer.update(len(blocks) * gradient + prior_gradient)

    # Far from the optimum, one block shows the direction. A target that is nearly a function
    # of the features needs more steps, because its noise keeps falling.
    for step in range(budget.max_coarse_steps):
        if step >= budget.min_coarse_steps and optimizer.has_reversed[NOISE]:
            break
        take_step([blocks[step % len(blocks)]])
    for _ in range(budget.get_fine_step_count(len(inputs))):
        take_step(blocks)
    return replace(initial, log_scales=optimizer.position)


class _Rprop:
    """Gradient descent with a step size for each parameter, which suits a few noisy steps."""

    def __init__(self, position: Floats) -> None:
        self.position = position
        self.has_reversed = np.zeros(len(position), bool)
        self._step_sizes = np.full(len(position), INITIAL_STEP_SIZE)
        self._previous_gradient = np.zeros(len(position))

    def update(self, gradient: Floats) -> None:
        agreement = gradient * self._previous_gradient
        self.has_reversed |= agreement < 0
        factors = np.select([agreement > 0, agreement < 0], [STEP_INCREASE, STEP_DECREASE], 1.0)
        self._step_sizes = (self._step_sizes * factors).clip(max=MAX_STEP_SIZE)
        self.position = self.position - self._step_sizes * np.tanh(2 * gradient)
        self._previous_gradient = gradient


class _LikelihoodBlock:
    """Rows whose marginal likelihood is computed jointly."""

    def __init__(self, inputs: KernelInputs, targets: Floats, noise_ratios: Floats) -> None:
        self.inputs = inputs
        self.targets = targets
        self.noise_ratios = noise_ratios
        self.grams = [(block @ block.T).toarray() for block in inputs.sparse_blocks]

    def compute_gradient(self, kernel: Kernel) -> Floats:
        """Return the gradient of the negative log likelihood with respect to its `log_scales`."""
        scales = np.exp(kernel.log_scales)
        dtype = kernel.select_dtype(self.inputs, self.noise_ratios)
        coordinates = (self.inputs.coordinates * scales[kernel.coordinate_groups]).astype(dtype)
        terms = (self.inputs.linear_terms * np.sqrt(scales[kernel.linear_groups])).astype(dtype)
        scales = scales.astype(dtype)
        matern, distance_gradient = compute_matern(coordinates, coordinates)
        covariance = terms @ terms.T
        covariance += scales[MATERN] * matern
        for group, gram in zip(kernel.sparse_groups, self.grams, strict=True):
            covariance += scales[group] * gram
        jitter = JITTER * covariance.diagonal().max()
        covariance.flat[:: len(covariance) + 1] += scales[NOISE] * self.noise_ratios + jitter
        covariance_gradient = self._compute_covariance_gradient(covariance)

        # The chain rule, for each term of the kernel.
        distance_gradient *= covariance_gradient
        by_coordinate = _compute_column_dots(coordinates, distance_gradient @ coordinates)
        by_coordinate -= distance_gradient.sum(axis=1) @ coordinates**2
        by_term = _compute_column_dots(terms, covariance_gradient @ terms)
        gradient = np.zeros(len(scales))
        np.add.at(gradient, kernel.coordinate_groups, 2 * scales[MATERN] * by_coordinate)
        np.add.at(gradient, kernel.linear_groups, by_term)
        for group, gram in zip(kernel.sparse_groups, self.grams, strict=True):
            gradient[group] = scales[group] * np.vdot(covariance_gradient, gram)
        gradient[MATERN] = scales[MATERN] * np.vdot(covariance_gradient, matern)
        gradient[NOISE] = scales[NOISE] * (covariance_gradient.diagonal() @ self.noise_ratios)
        return gradient

    def _compute_covariance_gradient(self, covariance: Floats) -> Floats:
        """Return the gradient with respect to each entry of `covariance`, which is overwritten."""
        precision = _invert_covariance(covariance)
        dual_coef = precision @ self.targets.astype(precision.dtype)
        # One-hot classes sum to 1, so they have one independent output fewer than columns.
        output_count = max(self.targets.shape[1] - 1, 1)
        gradient = np.multiply(precision, output_count / 2, out=precision)
        gradient -= dual_coef @ (dual_coef.T / 2)
        return gradient


def _compute_column_dots(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", first, second))


def _invert_covariance(covariance: Floats) -> Floats:
    factor = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
    invert: Any = linalg.get_lapack_funcs("potri", [factor])
    lower = invert(factor, lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return np.asarray(inverse)
